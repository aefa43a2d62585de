//! Diagnoses faults that show in the command itself (group A), and wrong flags for a container.

use std::io::Read;
use std::path::{Path, PathBuf};

use mcpwarrant_model::{Diagnosis, Process};
use mcpwarrant_redact::reference;

use super::{Subject, windows};

pub(super) fn fault(subject: &Subject<'_>, process: &Process) -> Option<Diagnosis> {
    let words = subject.server.connection.words();
    let client = subject.client();
    if !process.cwd.is_dir() {
        let cwd = process.cwd.display();
        let summary =
            format!("its working folder {cwd} does not exist, although the error names the program");
        let fix = "write `cwd` as an absolute path that exists, without `~`";
        return Some(Diagnosis::new("A4", summary, fix));
    }
    if matches!(words, [first, second, ..] if first.place.span == second.place.span)
        && !subject.start_behavior.expands_tilde
    {
        let summary =
            format!("`command` holds a whole command line, and {client} looks for a file of that name");
        let fix = "keep only the program in `command`, and move each argument to `args`";
        return Some(Diagnosis::new("A3", summary, fix));
    }
    let exists =
        |name: &str| find(name, process, process.variable("PATH")).is_some_and(|path| path.ends_with(name));
    let on_windows =
        cfg!(windows).then(|| windows::fault(subject.start_behavior, process, &exists)).flatten();
    on_windows.or_else(|| container(process)).or_else(|| {
        match find(&process.name, process, process.variable("PATH")) {
            Some(program) => interpreter(&program),
            None => Some(missing(subject, process)),
        }
    })
}

pub(super) fn find(name: &str, process: &Process, path: Option<&str>) -> Option<PathBuf> {
    let env = path.map(|path| ("PATH".to_owned(), path.to_owned())).into_iter().collect();
    let lookup = Process { name: name.to_owned(), arguments: Vec::new(), env, cwd: process.cwd.clone() };
    mcpwarrant_wire::locate(&lookup).ok()
}

fn missing(subject: &Subject<'_>, process: &Process) -> Diagnosis {
    let (name, client) = (&process.name, subject.client());
    if name.starts_with('~') || !reference::find(name).is_empty() {
        let home = subject.host.home.as_deref().unwrap_or(Path::new("")).to_string_lossy();
        let whole = ["~", "${HOME}", "$HOME", "%USERPROFILE%"]
            .iter()
            .find_map(|start| Some(format!(": `{home}{}`", name.strip_prefix(start)?)));
        let fix = format!("write the path out{}", whole.unwrap_or_default());
        return Diagnosis::new("A3", format!("{client} does not expand `{name}`"), fix);
    }
    if name.contains(['/', '\\']) {
        let file = process.cwd.join(name);
        if file.is_file() {
            let runs_itself = first_line(&file).starts_with(b"#!") || interpreter_for(name).is_none();
            let fix = if runs_itself { format!("run `chmod +x {name}`") } else { through_interpreter(name) };
            return Diagnosis::new("A6", format!("`{name}` is not executable"), fix);
        }
        let Some(folder) = folders(subject).find(|folder| folder.join(name).is_file()) else {
            return Diagnosis::new(
                "A1",
                format!("there is no file `{name}`"),
                "install it, or correct the path",
            );
        };
        let summary = format!("`{name}` is relative, and {client} starts it in {}", process.cwd.display());
        let fix = format!("write `{}`", folder.join(name.trim_start_matches("./")).display());
        return Diagnosis::new("B8", summary, fix);
    }
    let searched = format!("its PATH: {}", process.variable("PATH").unwrap_or_default());
    let Some(found) = find(name, process, subject.host.variable("PATH")) else {
        let summary = format!("`{name}` is not installed, or not on the PATH");
        return Diagnosis::new("A1", summary, "install it, or write its absolute path").seen(searched);
    };
    let summary = format!("`{name}` is on your terminal's PATH, and not on the one that {client} gives it");
    let fix = format!("write `{}` as the `command`, and {}", found.display(), add_to_path(&found));
    Diagnosis::new("A1", summary, fix).seen(searched)
}

fn interpreter_for(script: &str) -> Option<&'static str> {
    let known = [(".py", "python3"), (".js", "node"), (".mjs", "node"), (".cjs", "node"), (".sh", "sh")];
    known.into_iter().find(|(end, _)| script.ends_with(end)).map(|(_, interpreter)| interpreter)
}

pub(super) fn through_interpreter(script: &str) -> String {
    let interpreter =
        interpreter_for(script).map_or("its interpreter".to_owned(), |name| format!("`{name}`"));
    format!("write {interpreter} as the `command`, and `{script}` first under `args`")
}

pub(super) fn add_to_path(program: &Path) -> String {
    format!("put {} first in a `PATH` under `env`", program.parent().unwrap_or(program).display())
}

/// Returns the folders that the user may have meant a relative path to start from.
pub(super) fn folders<'a>(subject: &'a Subject<'_>) -> impl Iterator<Item = &'a Path> {
    subject
        .server
        .project
        .as_deref()
        .into_iter()
        .chain([&*subject.host.cwd])
        .chain(subject.host.home.as_deref())
}

pub(super) fn first_line(path: &Path) -> Vec<u8> {
    let mut bytes = Vec::new();
    let _ = mcpwarrant_clients::require_regular(path)
        .and_then(std::fs::File::open)
        .and_then(|file| file.take(512).read_to_end(&mut bytes));
    bytes.split(|byte| *byte == b'\n').next().unwrap_or_default().to_vec()
}

fn interpreter(program: &Path) -> Option<Diagnosis> {
    let line = String::from_utf8(first_line(program)).ok().filter(|_| cfg!(unix))?;
    let interpreter = line.strip_prefix("#!")?.split_whitespace().next()?;
    let diagnosis = if line.ends_with('\r') {
        let fix = format!("save {} with LF line ends", program.display());
        Diagnosis::new("A5", "its `#!` line ends in a carriage return", fix)
    } else if !Path::new(interpreter).exists() {
        let fix = "make the virtual environment again, or install the program again";
        Diagnosis::new("A5", format!("its interpreter {interpreter} is gone"), fix)
    } else {
        return None;
    };
    Some(diagnosis.seen(format!("{} starts with: {line}", program.display())))
}

fn container(process: &Process) -> Option<Diagnosis> {
    let is_engine =
        Path::new(&process.name).file_stem().is_some_and(|name| name == "docker" || name == "podman");
    let after = process.arguments.iter().position(|word| word == "run").filter(|_| is_engine)?;
    let words = &process.arguments[after + 1..];
    // The flags end at the image, which is the first word that no flag could have taken.
    let takes_value = |flag: &String| {
        !flag.contains('=')
            && !["--rm", "--init", "--interactive", "--tty", "--detach", "--read-only"].contains(&&**flag)
            && (flag.starts_with("--") || flag.ends_with(['e', 'v', 'p', 'w', 'u', 'm']))
    };
    let end = (0..words.len()).find(|at| {
        let is_value = words[..*at].last().is_some_and(|flag| flag.starts_with('-') && takes_value(flag));
        !words[*at].starts_with('-') && !is_value
    });
    let has = |short: char, long: &str| {
        let is_cluster = |flag: &String| {
            flag.strip_prefix('-')
                .is_some_and(|letters| letters.chars().all(|c| "itd".contains(c)) && letters.contains(short))
        };
        words[..end.unwrap_or(words.len())]
            .iter()
            .any(|flag| is_cluster(flag) || flag == long || *flag == format!("{long}=true"))
    };
    let (summary, fix) = match (has('i', "--interactive"), has('t', "--tty"), has('d', "--detach")) {
        (_, true, _) => ("`-t` asks for a terminal, and a client has none", "use `-i` without `-t`"),
        (_, _, true) => ("`-d` detaches the container from the client", "use `-i` without `-d`"),
        (false, ..) => {
            ("without `-i` the container's input is closed, so it ends at once", "add `-i` after `run`")
        }
        _ => return None,
    };
    Some(Diagnosis::new("B11", summary, fix))
}
