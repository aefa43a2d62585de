//! The places where a caller's value does harm, and the ways in which it arrives.

use crate::arguments::{PYTHON, SCRIPT};
use crate::{check, found, review};

#[test]
fn programs_that_start_a_shell_or_run_their_input() {
    check(
        "a.ts",
        SCRIPT,
        &[
            ("spawn('sudo', ['sh', '-c', 'whois ' + name])", "shell high"),
            ("spawn('docker', ['exec', 'box', 'sh', '-c', 'whois ' + name])", "shell high"),
            ("spawn('ssh', ['box', 'whois ' + name])", "shell high"),
            ("spawn('ssh', ['-l', name, 'box', 'uptime'])", ""),
            ("spawn(process.env.SHELL, ['-c', 'whois ' + name])", "shell high"),
            ("spawn('npm', ['view', '--', name], { shell: process.platform === 'win32' })", "shell high"),
            ("spawn('npm', ['view', '--', name], { shell: false })", ""),
            ("spawn('adb', ['-s', name, 'reboot'])", ""),
            ("spawn('python3').stdin.write(`print('${name}')`)", "code high"),
            ("spawn('python3', ['count.py']).stdin.write(name)", ""),
        ],
    );
}

#[test]
fn browsers_clients_and_other_query_languages() {
    check(
        "a.ts",
        &format!("import axios from 'axios';{SCRIPT}"),
        &[
            ("await page.goto(url)", "url medium"),
            ("await page.goto('https://a.test/' + url)", ""),
            ("axios.create({ baseURL: url })", "url medium"),
            ("axios.create({ baseURL: 'https://a.test' }).get('/notes/' + name)", ""),
            ("session.run(`MATCH (n {name: '${name}'}) RETURN n`)", "sql high"),
            ("session.run('MATCH (n {name: $name}) RETURN n', { name })", ""),
            ("kusto.execute(db, `${name} | take 10`)", "sql high"),
        ],
    );
}

#[test]
fn a_library_that_converts_files() {
    check(
        "a.py",
        &format!("import pypandoc{PYTHON}"),
        &[
            ("pypandoc.convert_text('a', 'pdf', outputfile=name)", "path high"),
            ("pypandoc.convert_text(name, 'html')", ""),
        ],
    );
}

#[test]
fn only_a_tool_whose_job_it_is_may_run_any_command() {
    let server = "import cp from 'child_process'; server.tool(BODY, { command: z.string() }, ({ command }) => cp.exec(command))";
    check(
        "a.ts",
        server,
        &[("'run', 'Runs a shell command.'", ""), ("'status', 'Shows the status.'", "shell high")],
    );
}

#[test]
fn resources_prompts_and_headers_are_sources() {
    let frame = "import os\nfrom fastmcp.server.dependencies import get_http_headers\nBODY";
    check(
        "a.py",
        frame,
        &[
            (
                "@mcp.resource('notes://{name}')\ndef note(name: str): return open('/notes/' + name).read()",
                "path high",
            ),
            (
                "@mcp.resource('notes://{page}')\ndef note(page: int): return open(f'/notes/{page}').read()",
                "",
            ),
            (
                "@mcp.prompt()\ndef review(branch: str): return os.popen('git diff ' + branch).read()",
                "shell high",
            ),
            ("@mcp.tool()\ndef status(): os.system('ls ' + get_http_headers()['x-folder'])", "shell high"),
        ],
    );
}

#[test]
fn a_finding_names_each_argument_that_reaches_its_place() {
    let server = SCRIPT.replace("BODY", "exec(`whois ${name} ${url}`)");
    assert_eq!(found(&[("a.ts", &server)]), "shell high");
    let message = review(&[("a.ts", &server)]).findings.remove(0).message;
    assert_eq!(message, "the argument `name` of `look_up` (as well as `url`) reaches a shell");
}
