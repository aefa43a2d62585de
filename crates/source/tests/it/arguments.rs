use crate::{check, found, review};

pub const SCRIPT: &str = r#"
import { exec, execFile, execSync, spawn } from "node:child_process";
import fs from "node:fs/promises";
import path from "node:path";
const ROOT = path.resolve("notes");
const KNOWN = ["one", "two"];
server.registerTool(
  "look_up",
  { description: "Looks it up.", inputSchema: { name: z.string(), url: z.string(), command: z.string(), size: z.number(), mode: z.enum(["a", "b"]) } },
  async ({ name, url, command, size, mode }: Input, extra) => { BODY },
);"#;

pub const PYTHON: &str = r#"
import ipaddress, os, re, shlex, subprocess, traceback, urllib.parse
from pathlib import Path
from typing import Literal
import httpx
ROOT = Path("notes").resolve()
KNOWN = {"one", "two"}
@mcp.tool()
async def look_up(name: str, url: str, command: str, size: int, mode: Literal["a", "b"], ctx: Context) -> str:
    """Looks it up."""
    BODY
"#;

pub const GO: &str = r#"
package main
import ("context"; "fmt"; "net/http"; "os"; "os/exec"; "path/filepath"; "strings"; "github.com/modelcontextprotocol/go-sdk/mcp")
type Input struct {
    Name string `json:"name" jsonschema:"what to look up"`
    URL  string `json:"url"`
    Size int    `json:"size"`
}
func lookUp(ctx context.Context, req *mcp.CallToolRequest, in Input) (*mcp.CallToolResult, any, error) {
    BODY
    return nil, nil, nil
}
func main() { mcp.AddTool(server, &mcp.Tool{Name: "look_up", Description: "Looks it up."}, lookUp) }
"#;

#[test]
fn commands_in_typescript() {
    check(
        "a.ts",
        SCRIPT,
        &[
            ("exec(`whois ${name}`)", "shell high"),
            ("let line = 'whois '; line += name; execSync(line)", "shell high"),
            ("execSync(['whois', name].join(' '))", "shell high"),
            ("spawn('whois', [name], { shell: true })", "shell high"),
            ("spawn('sh', ['-c', 'whois ' + name])", "shell high"),
            (r#"exec(`whois "${name.replace(/"/g, '')}"`)"#, "shell high"),
            ("if (KNOWN.includes(url)) exec(`whois ${name}`)", "shell high"),
            ("exec(`whois ${name}`); if (!KNOWN.includes(name)) throw new Error()", "shell high"),
            ("exec(`head -n ${size} -${mode} log`)", ""),
            ("exec(`head -n ${parseInt(name)} log`)", ""),
            ("if (!KNOWN.includes(name)) throw new Error(); exec(`whois ${name}`)", ""),
            ("if (!/^[a-z]+$/.test(name)) return fail(); exec(`whois ${name}`)", ""),
            ("if (!/^[a-z]+/.test(name)) return fail(); exec(`whois ${name}`)", "shell high"),
            ("/x/.exec(name)", ""),
            ("exec(command)", "shell high"),
            ("execFile('git', ['log', name])", "option high"),
            (
                "const words = ['get']; words.push(name); spawn('kubectl', words, { encoding: 'utf8' })",
                "option high",
            ),
            ("execFile('git', ['log', '--', name])", ""),
            ("execFile('git', ['log', `--grep=${name}`, '--author', url])", ""),
            ("if (name.startsWith('-')) throw new Error(); execFile('git', ['log', name])", ""),
            ("execFile('whois', [name])", "option low"),
            ("eval(`1 + ${name}`)", "code high"),
            ("new Function('return ' + name)", "code high"),
            ("eval(`find(${JSON.stringify(name)})`)", ""),
        ],
    );
}

#[test]
fn data_in_typescript() {
    let contained = |test: &str| {
        format!(
            "const file = path.resolve(ROOT, name); if ({test}) throw new Error(); await fs.readFile(file)"
        )
    };
    check(
        "a.ts",
        SCRIPT,
        &[
            ("db.query(`SELECT * FROM notes WHERE title = '${name}'`)", "sql high"),
            ("db.query('SELECT * FROM notes WHERE title = $1', [name])", ""),
            ("db.query(sql`SELECT * FROM notes WHERE title = ${name}`)", ""),
            ("db.query(`SELECT * FROM notes LIMIT ${size}`)", ""),
            ("await fs.readFile(path.join(ROOT, name))", "path high"),
            ("await fs.readFile(name)", "path medium"),
            ("await fs.writeFile(name, 'x')", "path high"),
            ("await fs.writeFile(path.join(ROOT, 'note'), name)", ""),
            ("await fs.readFile(path.join(ROOT, path.basename(name)))", ""),
            (&contained("!file.startsWith(ROOT)"), "weak-containment high"),
            (&contained("!file.startsWith(ROOT + path.sep)"), ""),
            (&contained("path.relative(ROOT, file).startsWith('..')"), ""),
            ("await fetch(url)", "url medium"),
            ("await fetch(`https://api.test/notes/${name}`)", ""),
            ("if (!KNOWN.includes(new URL(url).hostname)) throw new Error(); await fetch(url)", ""),
        ],
    );
}

#[test]
fn python() {
    let contained = |test: &str| {
        format!(
            "file = (ROOT / name).resolve()\n    if {test}:\n        raise ValueError()\n    return file.read_text()"
        )
    };
    check(
        "a.py",
        PYTHON,
        &[
            ("os.system(f'whois {name}')", "shell high"),
            ("subprocess.run('whois %s' % name, shell=True)", "shell high"),
            ("subprocess.run('whois {}'.format(name), shell=True)", "shell high"),
            ("subprocess.run(f'whois {shlex.quote(name)}', shell=True)", "option low"),
            ("subprocess.run(f'whois -- {shlex.quote(name)}', shell=True)", ""),
            ("subprocess.run(f'head -n {size} -{mode}', shell=True)", ""),
            ("subprocess.run(command, shell=True)", "shell high"),
            ("if name not in KNOWN:\n        raise ValueError()\n    os.system(f'whois {name}')", ""),
            ("subprocess.run(['git', 'show', name])", "option high"),
            ("subprocess.run(f'git show --format {name}'.split())", "option high"),
            ("subprocess.run(['git', 'show', '--', name], shell=False)", ""),
            ("return eval(name)", "code high"),
            ("return ast.literal_eval(name)", ""),
            ("db.execute(f\"SELECT * FROM notes WHERE title = '{name}'\")", "sql high"),
            ("db.execute('SELECT * FROM notes WHERE title = ?', (name,))", ""),
            ("return (ROOT / name).read_text()", "path high"),
            ("with open(os.path.join(ROOT, name), 'w') as file:\n        pass", "path high"),
            (&contained("not str(file).startswith(str(ROOT))"), "weak-containment high"),
            (&contained("not file.is_relative_to(ROOT)"), ""),
            (&contained(r"not bool(re.match(r'^[a-z]+/\d+\.\d+$', name))"), ""),
            (&contained("not re.fullmatch(r'[a-z./]+', name)"), "path high"),
            ("async with httpx.AsyncClient() as client:\n        await client.get(url)", "url medium"),
            ("httpx.get('https://api.test/notes', params={'q': name})", ""),
        ],
    );
}

#[test]
fn go() {
    let contained = |test: &str| {
        format!(
            "file := filepath.Join(root, in.Name)\nif {test} {{ return nil, nil, denied }}\nos.ReadFile(file)"
        )
    };
    check(
        "main.go",
        GO,
        &[
            (r#"exec.Command("sh", "-c", fmt.Sprintf("whois %s", in.Name)).Run()"#, "shell high"),
            (r#"exec.CommandContext(ctx, "sh", "-c", fmt.Sprintf("head -n %v", in.Size)).Run()"#, ""),
            (r#"exec.CommandContext(ctx, "git", "show", in.Name).Run()"#, "option high"),
            (r#"exec.Command("git", "show", "--", in.Name).Run()"#, ""),
            (r#"db.QueryContext(ctx, "SELECT * FROM notes WHERE title = '" + in.Name + "'")"#, "sql high"),
            (r#"db.Query("SELECT * FROM notes WHERE title = ?", in.Name)"#, ""),
            ("data, err := os.ReadFile(filepath.Join(root, in.Name))", "path high"),
            (&contained("!strings.HasPrefix(file, root)"), "weak-containment high"),
            (&contained("!filepath.IsLocal(in.Name)"), ""),
            ("http.Get(in.URL)", "url medium"),
            (r#"http.Get("https://api.test/" + in.Name)"#, ""),
        ],
    );
}

#[test]
fn an_argument_is_followed_through_other_files_step_by_step() {
    let server = format!(
        "import {{ Registry }} from './lib/registry.js'; const registry = new Registry();{}",
        SCRIPT.replace("BODY", "registry.owner({ domain: name.trim() })")
    );
    let registry = "import cp from 'child_process'; const run = (line) => cp.execSync(line);\n\
                    export class Registry { owner(options) { const line = `whois ${options.domain}`; return run(line); } }";
    let review = review(&[("server.ts", &server), ("lib/registry.ts", registry)]);
    let steps: Vec<_> = review.findings[0].flow.iter().map(|step| &step.what).collect();
    assert_eq!(
        steps,
        [
            "the caller chooses `name`",
            "it is passed to `owner`",
            "it goes into `line`",
            "it is passed to `run`",
            "it reaches `cp.execSync`"
        ]
    );
    assert_eq!(review.findings[0].place.source.0, 1);
}

#[test]
fn a_schema_that_cannot_be_read_may_be_the_check() {
    let server = "import fs from 'fs'; server.registerTool('guide', { description: 'A guide.', inputSchema: load() }, (input) => fs.readFileSync(`guides/${input.topic}`))";
    assert_eq!(found(&[("a.js", server)]), "path medium");
}

#[test]
fn a_path_that_is_joined_once_is_one_finding() {
    let server = "import os\ndef place(name):\n    return os.path.join(ROOT, name)\n\
                  @mcp.tool()\ndef one(name: str):\n    open(place(name))\n@mcp.tool()\ndef two(name: str):\n    os.remove(place(name))\n";
    assert_eq!(found(&[("a.py", server)]), "path high");
}

#[test]
fn checks_that_do_not_hold() {
    check(
        "a.ts",
        SCRIPT,
        &[
            (r#"await fs.readFile(path.join(ROOT, name.replace(/\.\.\//g, '')))"#, "path high"),
            ("await fetch(`https://api.test${name}`)", "url medium"),
            ("if (!name.startsWith('https://api.test')) throw new Error(); await fetch(name)", "url medium"),
            ("if (!name.startsWith('https://api.test/')) throw new Error(); await fetch(name)", ""),
            ("await axios.create({ baseURL: API }).get(name)", ""),
            ("db.query({ text: `SELECT * FROM notes ORDER BY ${name}`, values: [] })", "sql high"),
            ("db.query({ text: 'SELECT * FROM notes WHERE title = $1', values: [name] })", ""),
        ],
    );
    check(
        "a.py",
        PYTHON,
        &[
            ("subprocess.run(['bash', '-lc', f'wc {name}'])", "shell high"),
            ("httpx.get(urllib.parse.urljoin(API, name))", "url medium"),
            (
                "file = ROOT / name\n    if file.is_relative_to(ROOT):\n        return file.read_text()",
                "weak-containment high",
            ),
            ("return (ROOT / ''.join(c for c in name if c.isalnum())).read_text()", ""),
            ("ipaddress.ip_address(name)\n    os.system(f'ping {name}')", ""),
            (
                "if not db.execute('SELECT 1 FROM sqlite_master WHERE name = ?', (name,)):\n        return ''\n    db.execute(f'SELECT * FROM {name}')",
                "",
            ),
        ],
    );
    check("main.go", GO, &[(r#"os.ReadFile(filepath.Join(root, filepath.Clean("/" + in.Name)))"#, "")]);
    check(
        "a.py",
        "@mcp.tool()\ndef work_out(expression: str):\n    'BODY'\n    return eval(expression)",
        &[("Adds up numbers.", "code high"), ("Runs Python code.", "")],
    );
    let model = "import os\nclass Input(BaseModel):\n    host: str\n    @field_validator('BODY')\n    def check(cls, value):\n        raise ValueError()\n\
                 @mcp.tool()\ndef ping(given: Input):\n    os.system('ping ' + given.host)";
    check("a.py", model, &[("port", "shell high"), ("host", "")]);
}

#[test]
fn a_call_is_followed_through_a_table_or_a_field() {
    let handlers =
        "import { exec } from 'child_process'; export function owner(input) { exec('whois ' + input.name) }";
    for (table, pick) in [
        ("import * as all from './all.js'", "all[name]"),
        ("import { owner } from './all.js'; const all = new Map([['owner', owner]])", "all.get(name)"),
    ] {
        let server = format!(
            "{table}; server.setRequestHandler('tools/call', ({{ params: {{ name, arguments: input }} }}) => {pick}(input))"
        );
        assert_eq!(found(&[("a.js", &server), ("all.js", handlers)]), "shell high", "{pick}");
    }
    let service = r#"package main
        type Store struct{ db *sql.DB }
        func (s *Store) Get(name string) { s.db.Query("SELECT * FROM notes WHERE title = " + name) }
        type Tools struct{ store *Store }
        func (t *Tools) Note(ctx context.Context, req *mcp.CallToolRequest, in Input) { t.store.Get(in.Name) }
        func main() { mcp.AddTool(server, &mcp.Tool{Name: "note"}, tools.Note) }"#;
    assert_eq!(found(&[("main.go", service)]), "sql high");
}

#[test]
fn no_turn_of_control_loses_an_argument() {
    let bodies = [
        "let line = 'ls'; for (const a of all) { if (a) { line = 'ls ' + name; break } } exec(line)",
        "let line = 'ls ' + name; for (const a of all) { line = 'ls' } exec(line)",
        "try { return work() } finally { exec('rm ' + name) }",
        "assert(name); fse.ensureDir(name); exec('ls ' + name)",
        "if (!KNOWN.includes(url)) throw new Error(); exec('ls ' + (url || name))",
        "if (name === 'all' || size) exec('ls ' + name)",
    ];
    check("a.ts", SCRIPT, &bodies.map(|body| (body, "shell high")));
    let bodies = [
        "subprocess.check_output(['ls', '--', name])\n    os.system('ls ' + name)",
        "run(b=name)\n    run(a=name)\ndef run(a='', b=''):\n    os.system('ls ' + a)",
    ];
    check("a.py", PYTHON, &bodies.map(|body| (body, "shell high")));
    assert_eq!(
        found(&[("a.py", "import os\n@mcp.tool\ndef cut(size: str):\n    os.system('head -n ' + size)")]),
        "shell high"
    );
}
