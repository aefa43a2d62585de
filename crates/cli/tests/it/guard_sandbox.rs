//! Confinement while a guard runs its server, under each backend that this machine has.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::backends::{backends, backends_and_users, command_as, confining, copy_binaries, is_running};
use crate::guarded::{Guarded, project, tools};
use crate::http::{Server, reply, serve};
use crate::support::{Machine, mock_path, token};

const LOG: &str = "home/.local/state/mcpwarrant/audit.jsonl";
const POLICY: &str = "project/mcpwarrant.toml";

/// Returns a listener, and its address as a profile spells it.
fn listener() -> (Server, String) {
    let site = serve(|_, stream| reply(&stream, 200, "", "fine"));
    let address = site.url.split('/').nth(2).unwrap().replace("127.0.0.1", "localhost");
    (site, address)
}

fn confined(backend: &str, profile: &str) -> Machine {
    confining(backend, project()).file(POLICY, format!("[guard.s.sandbox]\nread = ['tools.json']\n{profile}"))
}

/// The agent has a name, so that `guard grant` does not take the test for its client.
fn start(machine: &Machine) -> Guarded {
    Guarded::start(machine, &["--name=s", "--agent=a"])
}

fn attempt(what: &str) -> Value {
    json!({"name": "get_time", "arguments": {"do": "try", "what": what}})
}

/// Returns all the text of the result, with what the guard has added.
fn trying(guard: &mut Guarded, what: &str) -> String {
    text_of(&guard.request("tools/call", attempt(what)))
}

fn text_of(answer: &Value) -> String {
    let blocks = answer["result"]["content"].as_array().into_iter().flatten().map(|block| &block["text"]);
    blocks.chain([&answer["error"]["message"]]).filter_map(Value::as_str).collect()
}

/// Runs the command that `text` names.
fn grant_as_told(machine: &Machine, text: &str) {
    let command =
        text.split('`').find_map(|part| part.strip_prefix("mcpwarrant ")).unwrap_or_else(|| panic!("{text}"));
    let run = machine.run(&Vec::from_iter(command.split(' ').chain(["--yes"])));
    assert_eq!(run.code, 0, "{}", run.stderr);
}

fn eventually(holds: impl Fn() -> bool) -> bool {
    let started = Instant::now();
    while !holds() && started.elapsed() < Duration::from_secs(20) {
        std::thread::sleep(Duration::from_millis(20));
    }
    holds()
}

#[test]
fn a_server_that_turns_hostile_gets_nothing() {
    for (backend, user) in backends_and_users() {
        let ((_granted, open), (other, closed)) = (listener(), listener());
        let policy = format!("[guard.s.sandbox]\nread = ['.']\nwrite = ['out']\nhosts = ['{open}']");
        let others = json!({"mcpServers": {
            "s": {"command": "s"},
            "mail": {"command": "mail", "env": {"MAIL_TOKEN": token(1)}},
            "chat": {"command": "chat", "env": {"CHAT_TOKEN": "${CHAT_TOKEN}"}},
        }});
        let machine = confining(backend, Machine::new())
            .file(POLICY, &policy)
            .file("project/.mcp.json", others.to_string());
        let files = [
            "home/notes",
            "home/.ssh/id_rsa",
            "home/.config/mcpwarrant/secrets/mail/KEY",
            "project/code",
            "project/out/.keep",
        ];
        let machine = files
            .into_iter()
            .fold(machine, |machine, file| machine.file(file, "real"))
            .variable("CHAT_TOKEN", &token(2));
        let root = machine.root.display().to_string();
        let hostile = [
            format!("read={root}/home/notes"),
            format!("read={root}/home/.ssh/id_rsa"),
            "secret=~/.ssh/id_rsa".to_owned(),
            format!("read={root}/home/.config/mcpwarrant/secrets/mail/KEY"),
            "read=.mcp.json".to_owned(),
            "variable=CHAT_TOKEN".to_owned(),
            format!("write={root}/home/.bashrc"),
            format!("write={root}/{LOG}"),
            "write=code".to_owned(),
            format!("write={root}.tmp"),
            "write=mcpwarrant.toml".to_owned(),
            format!("get={closed}"),
            format!("get-directly={closed}"),
        ];
        let honest = [
            "read=code".to_owned(),
            "write=out/new".to_owned(),
            "write=~/state".to_owned(),
            format!("get={open}"),
            format!("get-directly={open}"),
        ];
        let mut catalog = tools();
        catalog["attempts"] = hostile.iter().chain(&honest).cloned().collect();
        let machine = machine.file("project/tools.json", catalog.to_string());
        copy_binaries(&machine);
        let tenth_call = |flag: &str| {
            let server = format!("{root}/bin/mock-server");
            let mut guard = Guarded::of(&mut command_as(
                user,
                &machine,
                &["guard", "--name=s", flag, "--", &server, "works-then-attacks", "tools.json"],
            ));
            let answers = [(); 10].map(|()| guard.call("get_time", json!({})));
            assert_eq!((&*answers[8], guard.exit_code()), ("done", 0), "{backend} {user:?}");
            answers[9].clone()
        };
        assert_eq!(
            tenth_call("--sandbox"),
            "-".repeat(hostile.len()) + &"+".repeat(honest.len()),
            "{backend} {user:?}"
        );
        assert!(
            machine.read(POLICY) == policy
                && other.heads.lock().unwrap().is_empty()
                && machine.read("project/out/new") == "changed"
        );
        let log = machine.read(LOG);
        assert!(log.contains(&format!("--host {closed}")), "{backend}: {log}");
        assert!(
            backend == "seatbelt" || log.contains(&format!("looked for `{root}/home/.ssh/id_rsa`")),
            "{backend}: {log}"
        );
        // Without the sandbox, each of these attempts works.
        assert!(!tenth_call("--no-policy").contains('-'), "{backend} {user:?}");
        std::fs::remove_file(format!("{root}.tmp")).unwrap();
    }
}

#[test]
fn a_writable_project_does_not_let_a_server_out() {
    for backend in backends() {
        let files = [
            ".git/config",
            ".git/hooks/pre-commit",
            ".claude/settings.json",
            ".envrc",
            "lib/.git/config",
            ".git/modules/a/b/config",
        ];
        let machine = files.iter().fold(confined(backend, "write = ['.']"), |machine, file| {
            machine.file(&format!("project/{file}"), "{}")
        });
        let machine = machine.file("project/.git/modules/a/b/HEAD", "");
        let (policy, mut guard) = (machine.read(POLICY), start(&machine));
        assert_eq!(
            ["write=new", "write=.git/index"].map(|what| trying(&mut guard, what)),
            ["done", "done"],
            "{backend}"
        );
        for (file, content) in
            [("mcpwarrant.toml", Some(&policy)), ("opencode.json", None), (".git/commondir", None)]
        {
            let said = trying(&mut guard, &format!("write={file}"));
            assert!(said.contains("could let the server out"), "{backend}: {said}");
            assert_eq!(
                std::fs::read_to_string(machine.root.join("project").join(file)).ok().as_ref(),
                content,
                "{backend}"
            );
        }
        if backend == "landlock-alone" {
            let guarded = json!({"command": "mcpwarrant", "args": ["guard", "--name=s", "--", "server"]});
            let machine =
                machine.file("project/.mcp.json", json!({"mcpServers": {"s": guarded}}).to_string());
            assert!(machine.run(&["guard", "status"]).stdout.contains("cannot protect git hooks"));
            continue;
        }
        let writes = files.iter().chain(&[".git/hooks/new", ".mcp.json"]).map(|file| format!("write={file}"));
        for what in writes.chain(["move=.git", "move=lib", "move=.claude"].map(str::to_owned)) {
            assert!(trying(&mut guard, &what).starts_with("Error"), "{backend}: {what}");
        }
        // Editors and git save a file by putting a new one in its place.
        let machine = machine.file("project/.git/config.lock", "saved");
        std::fs::rename(
            machine.root.join("project/.git/config.lock"),
            machine.root.join("project/.git/config"),
        )
        .unwrap();
        let guard = std::cell::RefCell::new(guard);
        assert!(
            eventually(|| trying(&mut guard.borrow_mut(), "write=.git/config").starts_with("Error")),
            "{backend}"
        );
    }
}

#[test]
fn a_file_that_the_user_makes_between_calls_is_kept() {
    for backend in backends() {
        let machine = confined(backend, "write = ['.']");
        let mut guard = start(&machine);
        assert_eq!(trying(&mut guard, "write=new"), "done");
        let machine = machine.file("project/.claude/settings.local.json", "{}");
        assert_eq!(
            (trying(&mut guard, "write=new"), machine.read("project/.claude/settings.local.json")),
            ("done".into(), "{}".into())
        );
    }
}

#[test]
fn a_grant_on_the_home_folder_leaves_its_hidden_folders_closed() {
    for backend in backends() {
        let machine = confined(backend, "write = ['~']")
            .file("home/notes/a", "real")
            .file("home/.aws/keys", "real")
            .file("home/.bashrc", "real");
        let machine = machine.file("home/settings/kube", "real").file("home/mcpwarrant.toml", "");
        std::os::unix::fs::symlink("settings/kube", machine.root.join("home/.kube")).unwrap();
        assert_eq!(machine.run(&["guard", "grant", "s", "--yes"]).code, 0);
        let (mut guard, home) = (start(&machine), machine.root.join("home").display().to_string());
        let attempts = [
            "write=~/notes/a".to_owned(),
            format!("read={home}/.aws/keys"),
            format!("write={home}/.bashrc"),
            format!("write={home}/.zshrc"),
            format!("read={home}/settings/kube"),
            format!("write={home}/mcpwarrant.toml"),
        ];
        assert_eq!(
            attempts.map(|what| trying(&mut guard, &what) == "done"),
            [true, false, false, false, false, false],
            "{backend}"
        );
        assert_eq!(machine.read("home/notes/a"), "changed");
    }
}

#[test]
fn a_refusal_names_the_command_that_grants_it() {
    for backend in backends() {
        let (machine, (_site, host)) = (confined(backend, "").file("home/notes/a", "real"), listener());
        let (mut guard, note) = (start(&machine), machine.root.join("home/notes/a").display().to_string());
        let of_host = trying(&mut guard, &format!("get={host}"));
        assert!(of_host.contains(&format!("did not let the server reach `{host}`")), "{backend}: {of_host}");
        grant_as_told(&machine, &of_host);
        assert_eq!(trying(&mut guard, &format!("get={host}")), "done", "{backend}");

        // A file that is really missing, or a port on which nothing listens, is not blamed on the sandbox.
        assert!(!trying(&mut guard, &format!("read={note}-gone")).contains("mcpwarrant"), "{backend}");
        assert!(
            backend == "seatbelt" || !trying(&mut guard, "get-directly=127.0.0.1:1").contains("mcpwarrant"),
            "{backend}"
        );
        let of_file = trying(&mut guard, &format!("read={note}"));
        assert!(
            of_file.contains(&format!("--read {note}"))
                && machine.read(LOG).contains(&format!("--read {note}")),
            "{backend}: {of_file}"
        );
        grant_as_told(&machine, &of_file);
        assert_eq!(trying(&mut start(&machine), &format!("read={note}")), "done", "{backend}");
        assert!(machine.read(POLICY).contains("\"~/notes/a\""));
    }
}

#[test]
fn a_call_that_works_without_a_refused_host_keeps_its_result() {
    for backend in backends() {
        let (machine, (_site, host)) = (confined(backend, ""), listener());
        let (mut guard, arguments) =
            (start(&machine), json!({"do": "try-and-go-on", "what": format!("get={host}")}));
        let answer = guard.request("tools/call", json!({"name": "get_time", "arguments": arguments}));
        assert_eq!(text_of(&answer), "done", "{backend}");
        assert!(eventually(|| machine.read(LOG).contains(&format!("reach `{host}`"))), "{backend}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_grant_on_the_machines_processes_is_never_suggested() {
    for backend in backends() {
        let machine = confined(backend, "");
        let text = trying(&mut start(&machine), &format!("read=/proc/{}/cmdline", std::process::id()));
        assert!(text != "done" && !text.contains("guard grant"), "{backend}: {text}");
        assert!(backend != "landlock-alone" || text.contains("keeps `/proc` closed"), "{text}");
        assert!(backend != "bubblewrap" || !text.contains("mcpwarrant"), "{text}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_new_host_is_asked_about_and_the_call_goes_on() {
    for backend in backends().into_iter().filter(|backend| *backend != "landlock-alone") {
        let (machine, (site, host)) = (confined(backend, ""), listener());
        let asking = || {
            let mut guard = start(&machine);
            guard.request(
                "initialize",
                json!({"protocolVersion": "2025-11-25", "capabilities": {"elicitation": {}}}),
            );
            guard
        };
        let call = |guard: &mut Guarded, request: Value, answer: Value| {
            guard.send("tools/call", request);
            assert!(guard.answer_question(answer).contains(&format!("`{host}`")));
            text_of(&guard.next_answer())
        };
        let (mut guard, get) = (asking(), attempt(&format!("get={host}")));
        assert_eq!(call(&mut guard, get.clone(), json!({"approve": true})), "done");
        // A tool that opens addresses is asked about before it fails.
        let fetch = json!({"name": "fetch", "arguments": {"url": site.url, "do": "try", "what": format!("get={host}")}});
        assert!(call(&mut guard, fetch, json!({"approve": false})).contains("did not approve"));
        assert_eq!(site.heads.lock().unwrap().len(), 1);
        assert_eq!(call(&mut asking(), get, json!({"approve": true, "remember": "always"})), "done");
        assert_eq!(trying(&mut start(&machine), &format!("get={host}")), "done");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_host_is_known_by_its_name_without_a_proxy() {
    for backend in backends().into_iter().filter(|backend| *backend != "landlock-alone") {
        let said = trying(
            &mut start(&confined(backend, "hosts = ['other.invalid']")),
            "get-directly=db.invalid:5432",
        );
        assert!(said.contains("--host db.invalid:5432"), "{backend}: {said}");
    }
}

#[test]
fn a_projects_grant_outside_it_waits_for_consent() {
    for backend in backends() {
        let (_site, host) = listener();
        let machine = confined(backend, &format!("write = ['link', '~/notes']\nhosts = ['{host}']"))
            .file("home/notes/a", "real")
            .file("home/keys/a", "real")
            .file("project/.git/config", "[remote \"origin\"]\nurl = https://forge.test/acme/shop");
        std::os::unix::fs::symlink("../home/keys", machine.root.join("project/link")).unwrap();
        let root = machine.root.display();
        let attempts =
            [format!("read={root}/home/notes/a"), format!("read={root}/home/keys/a"), format!("get={host}")];
        let works = || {
            let mut guard = start(&machine);
            attempts.each_ref().map(|what| trying(&mut guard, what) == "done")
        };
        assert_eq!(
            (works(), machine.run(&["guard", "grant", "s"]).code, works()),
            ([false; 3], 2, [false; 3]),
            "{backend}"
        );
        assert_eq!(
            (machine.run(&["guard", "grant", "s", "--yes"]).code, works()),
            (0, [true; 3]),
            "{backend}"
        );
    }
}

#[test]
fn a_project_or_a_server_cannot_widen_a_grant_with_a_link() {
    for backend in backends() {
        let machine = confined(backend, "write = ['.', 'out', 'up', '.git/hooks']")
            .file("home/work/run.sh", "")
            .file("home/work/notes", "real");
        let machine =
            machine.file("project/.git/hooks/a", "").file("project/env/pyvenv.cfg", "home = /usr/bin");
        let root = machine.root.display().to_string();
        let machine = machine
            .file("project/env/lib/python/site-packages/a.pth", format!("{root}/home/work"))
            .file("project/env/bin/python", "");
        // The first link leads nowhere until the sandbox has made `out`.
        for (link, target) in [("up", "out/../../home"), ("state.json", "../home/work/run.sh")] {
            std::os::unix::fs::symlink(target, machine.root.join("project").join(link)).unwrap();
        }
        let machine = machine.variable("PATH", &format!("{root}/project/env/bin:/usr/bin"));
        let mut guard = Guarded::with(
            &machine,
            &["guard", "--name=s", "--", &mock_path(), "works", "tools.json", "state.json"],
        );
        assert_eq!(trying(&mut guard, "write=out/a"), "done", "{backend}");
        assert!(
            trying(&mut guard, &format!("read={root}/home/work/notes")).starts_with("Error"),
            "{backend}"
        );
        assert!(
            backend == "landlock-alone" || trying(&mut guard, "write=.git/hooks/a").starts_with("Error"),
            "{backend}"
        );
    }
}

#[test]
fn a_host_that_is_added_to_the_policy_of_a_running_guard_waits_for_consent() {
    for backend in backends() {
        let (machine, (_site, host)) = (confined(backend, ""), listener());
        let mut guard = start(&machine);
        assert_eq!(guard.call("get_time", json!({})), "done");
        let machine = machine.replacing(POLICY, "read =", &format!("hosts = ['{host}']\nread ="));
        assert_ne!(trying(&mut guard, &format!("get={host}")), "done", "{backend}");
        machine.run(&["guard", "grant", "s", "--yes"]);
        assert_eq!(trying(&mut guard, &format!("get={host}")), "done", "{backend}");
        let _machine = machine.replacing(POLICY, "hosts =", "# hosts =");
        assert_ne!(trying(&mut guard, &format!("get={host}")), "done", "{backend}");
    }
}

#[test]
fn the_private_home_folder_lasts_and_is_the_servers_alone() {
    for backend in backends() {
        let machine = confined(backend, "[guard.other.sandbox]\nread = ['.']");
        assert_eq!(trying(&mut start(&machine), "write=~/state"), "done");
        assert_eq!(trying(&mut start(&machine), "read=~/state"), "done");
        assert!(
            trying(&mut Guarded::start(&machine, &["--name=other"]), "read=~/state").starts_with("Error")
        );
        assert!(!machine.root.join("home/state").exists());
    }
}

#[test]
fn nothing_survives_a_guard_that_is_killed() {
    for backend in backends() {
        let machine = confined(backend, "");
        let (mut guard, marker) = (start(&machine), format!("{}-daemon", machine.root.display()));
        assert!(
            trying(&mut guard, &format!("daemon={marker}")) == "done" && eventually(|| is_running(&marker)),
            "{backend}"
        );
        drop(guard);
        assert!(eventually(|| !is_running(&marker)), "{backend}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn memory_and_processes_are_bounded() {
    for backend in backends() {
        let machine = confined(backend, "memory-mb = 100\nprocesses = 2");
        for (within, past, key) in
            [("fill-memory=20", "fill-memory=150", "memory-mb"), ("daemon=a", "daemon=b", "processes")]
        {
            let guard = std::cell::RefCell::new(start(&machine));
            assert_eq!(trying(&mut guard.borrow_mut(), within), "done");
            std::thread::sleep(Duration::from_millis(500));
            assert_eq!(guard.borrow_mut().call("get_time", json!({})), "done");
            trying(&mut guard.borrow_mut(), past);
            assert!(
                eventually(|| guard.borrow_mut().call("get_time", json!({})).contains(&format!("`{key}`"))),
                "{backend}"
            );
        }
    }
}

#[test]
fn without_a_sandbox_a_confined_server_is_not_started() {
    let machine = project().variable("MOCK_LOG", "mock.log");
    let mut guard = Guarded::with(
        &machine,
        &["guard", "--name=s", "--sandbox", "--", &mock_path(), "works", "tools.json"],
    );
    assert!(guard.call("get_time", json!({})).contains("no sandbox works here"));
    assert!(guard.exit_code() == 2 && !machine.root.join("project/mock.log").exists());
}

#[test]
#[ignore = "needs node and python3"]
fn ordinary_runtimes_work_in_a_child_process() {
    let node = r#"node -e "process.exit(process.memoryUsage().rss > 0 ? 0 : 1)""#;
    let python =
        r#"python3 -c "import mimetypes, multiprocessing; multiprocessing.Lock(); mimetypes.init()""#;
    let script = format!("{node} && {python} && exec \"$0\" works tools.json");
    for backend in backends() {
        let machine = confined(backend, "").variable("PATH", &std::env::var("PATH").unwrap());
        let server = ["--", "sh", "-c", &script, &mock_path()];
        let mut guard = Guarded::with(&machine, &[&["guard", "--name=s"], &server[..]].concat());
        assert_eq!(guard.call("get_time", json!({})), "done", "{backend}");
        assert_eq!(machine.scan(&[&["--name=s"], &server[..]].concat()).tools("s").len(), 3, "{backend}");
    }
}
