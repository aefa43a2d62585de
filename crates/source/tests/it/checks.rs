//! A check is believed for what it proves, and no further.

use crate::arguments::{GO, PYTHON, SCRIPT};
use crate::check;

/// Puts each case before `sink`.
#[track_caller]
fn check_before(path: &str, frame: &str, sink: &str, cases: &[(&str, &str)]) {
    check(path, &frame.replace("BODY", &format!("BODY\n    {sink}")), cases);
}

#[test]
fn checks_before_a_shell_in_typescript() {
    check_before(
        "a.ts",
        SCRIPT,
        "exec('whois ' + name)",
        &[
            (r"if (!/^\w+$/.test(name)) process.exit(1);", ""),
            (r"if (!/^\w+$/m.test(name)) throw new Error();", "shell high"),
            (r"if (!/^\w+$/.test(name.slice(0, 8))) throw new Error();", "shell high"),
            (r"if (!KNOWN.includes(name.replace(/\W/g, ''))) throw new Error();", "shell high"),
            (r"if (name.replace(/\W/g, '') !== name) throw new Error();", ""),
            ("if (!['.png'].includes(name.slice(name.lastIndexOf('.')))) throw new Error();", "shell high"),
            ("if (isNaN(Number(name))) throw new Error();", ""),
            ("if (isNaN(parseInt(name))) throw new Error();", "shell high"),
            (r"name = z.string().regex(/^\w+$/).parse(name);", ""),
            ("name = Buffer.from(name).toString('hex');", ""),
            ("name = encodeURIComponent(name);", ""),
            (r#"name = "'" + encodeURIComponent(name) + "'";"#, "shell high"),
            (r"for (const part of name.split(',')) { if (!/^\w+$/.test(part)) throw new Error() }", ""),
            (r"[name].forEach((part) => { if (!/^\w+$/.test(part)) return });", "shell high"),
            ("const validateName = (text) => true; validateName(name);", "shell high"),
            ("checks.validateName(name);", "shell medium"),
        ],
    );
}

#[test]
fn checks_before_a_shell_in_python_and_go() {
    check_before(
        "a.py",
        PYTHON,
        "os.system('whois ' + name)",
        &[
            ("if not name.replace('_', '').isalnum(): raise ValueError()", ""),
            ("if not name.replace(';', '').isalnum(): raise ValueError()", "shell high"),
            ("if not name[0].isalpha(): raise ValueError()", "shell high"),
            (r"if not bool(re.fullmatch(r'\w+', name)): raise ValueError()", ""),
            (
                "for file in os.listdir('.'):\n        if not name.isalnum(): raise ValueError()",
                "shell medium",
            ),
            ("name = '\"' + shlex.quote(name) + '\"'", "option low, shell high"),
            ("name = os.path.splitext(name)[0]", "shell high"),
            ("name = str(bool(name))", ""),
        ],
    );
    let go = GO.replace("\"os\";", "\"os\"; \"strconv\";");
    check_before(
        "main.go",
        &go,
        r#"exec.Command("sh", "-c", "whois " + in.Name)"#,
        &[
            ("if _, err := strconv.Atoi(in.Name); err != nil { return nil, nil, err }", ""),
            ("strconv.Atoi(in.Name)", "shell high"),
        ],
    );
}

#[test]
fn what_is_no_string_may_be_a_list_of_strings() {
    let frame = SCRIPT.replace("name: z.string()", "name: z.union([z.string(), z.array(z.string())])");
    check(
        "a.ts",
        &frame,
        &[
            ("if (typeof name !== 'string') exec('whois ' + name.join(' '))", "shell high"),
            ("if (typeof url !== 'string') exec('whois ' + url)", ""),
        ],
    );
}

#[test]
fn the_parts_of_a_split_text_lack_its_separator_until_they_are_joined_by_it() {
    check(
        "a.ts",
        SCRIPT,
        &[
            ("fs.readFile(path.join(ROOT, name.split('.')[0]))", ""),
            ("fs.readFile(path.join(ROOT, name.split('.').slice(0, -1).join('.')))", "path high"),
            ("fs.readFile(path.join(ROOT, ...name.split('/')))", "path high"),
            (r#"exec(`echo '${name.split("'").join('')}'`)"#, ""),
        ],
    );
    check(
        "a.py",
        &format!("from psycopg.sql import Literal as Quoted{PYTHON}"),
        &[
            ("open(os.path.join('/notes', name.split('.', 1)[1]))", "path high"),
            ("db.execute(Quoted(f'CREATE INDEX ON {name}'))", ""),
        ],
    );
}
