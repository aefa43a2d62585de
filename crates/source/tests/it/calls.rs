//! No loop, handler of errors or remembered call may lose a caller's value.

use crate::arguments::{PYTHON, SCRIPT};
use crate::{check, found, review};

#[test]
fn later_turns_and_handlers_of_errors_are_run() {
    check(
        "a.ts",
        SCRIPT,
        &[
            ("for (let i = 0; i < 3; i++) { if (i > 0) exec('ls ' + name) }", "shell high"),
            (
                "let first = true; for (const a of all) { if (first) { first = false; continue } exec('ls ' + name) }",
                "shell high",
            ),
            ("let line = ''; try { line = 'ls ' + name; return load() } catch { exec(line) }", "shell high"),
            (
                "let line = ''; try { line = 'ls ' + name; return load() } finally { exec(line) }",
                "shell high",
            ),
            ("let line = ''; try { line = 'ls ' + size; return load() } finally { exec(line) }", ""),
            ("exec('ls ' + await new Promise((resolve) => resolve(name)))", "shell high"),
            ("exec('ls ' + await new Promise((resolve) => resolve(size)))", ""),
            ("const words = ['ls', '']; words[1] = name; exec(words.join(' '))", "shell high"),
            ("const words = ['ls', name]; words[1] = 'a'; exec(words.join(' '))", ""),
        ],
    );
}

#[test]
fn a_helper_is_run_again_for_a_call_that_differs() {
    let helpers = "\
last = 'a'
class Box:
    def __init__(self): self.text = ''
def make(): return Box()
def run(text, mode):
    if mode == 9: os.system('ls ' + text)
def run_last(): os.system('ls ' + last)
def add_shell(words): words.extend(['sh', '-c'])
@mcp.tool()";
    let many = String::from_iter((0..9).map(|mode| format!("run(name, {mode}); ")));
    check(
        "a.py",
        &PYTHON.replace("@mcp.tool()", helpers),
        &[
            (&many, ""),
            (&format!("{many}run(name, 9)"), "shell high"),
            ("run_last()", ""),
            ("global last; run_last(); last = name; run_last()", "shell high"),
            ("a = make(); b = make(); a.text = name; b.text = 'b'; os.system('ls ' + a.text)", "shell high"),
            ("a = make(); b = make(); a.text = name; b.text = 'b'; os.system('ls ' + b.text)", ""),
            (
                "add_shell([]); words = []; add_shell(words); subprocess.run(words + ['ls ' + name])",
                "shell high",
            ),
        ],
    );
}

#[test]
fn the_result_of_an_unknown_function_may_hold_its_argument() {
    let frame = format!("import tidy from 'tidy'; import Tracker from 'tracker';{SCRIPT}");
    check(
        "a.ts",
        &frame,
        &[("exec('ls ' + tidy(name))", "shell medium"), ("exec('ls ' + new Tracker().idOf(name))", "")],
    );
}

#[test]
fn modules_that_all_pass_on_each_other_come_to_an_end() {
    let passes_on = String::from_iter((0..20).map(|other| format!("export * from './m{other}';\n")));
    let names = Vec::from_iter((0..20).map(|own| format!("m{own}.ts")));
    let server = "import * as all from './m0'; for (const tool of Object.values(all)) server.tool(tool.name, tool.run);";
    let last = format!("{passes_on} export const ping = {{ name: 'ping', run: () => 1 }};");
    let mut files = Vec::from_iter(names[..19].iter().map(|name| (name.as_str(), passes_on.as_str())));
    files.extend([(names[19].as_str(), last.as_str()), ("server.ts", server)]);
    assert!(review(&files).tools.contains_key("ping"));
    assert_eq!(found(&files), "");
}
