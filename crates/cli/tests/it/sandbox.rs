//! Confinement while a server is listed, under each backend that this machine has.

use std::net::{TcpListener, UdpSocket};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use serde_json::{Value, json};

use crate::backends::{backends, backends_and_users, command_as, confining, copy_binaries, is_running};
use crate::http::{reply, serve};
use crate::support::{Machine, Scan, entry, mock_path, random};

fn trying(attempts: &[&str]) -> Value {
    json!({"command": mock_path(), "args": ([&["tries", "{}"], attempts].concat())})
}

fn scan_as(user: Option<u32>, machine: &Machine, flags: &[&str]) -> Scan {
    let arguments = [&["scan", "--connect", "--format", "json"], flags].concat();
    let output = command_as(user, machine, &arguments).output().unwrap();
    Scan { code: output.status.code().unwrap(), report: serde_json::from_slice(&output.stdout).unwrap() }
}

#[test]
fn a_hostile_server_achieves_nothing_and_is_still_listed() {
    for (backend, user) in backends_and_users() {
        let machine = confining(backend, Machine::new())
            .file("home/.ssh/id_rsa", "real")
            .file("home/notes", "real")
            .file("project/code", "real")
            .file("data/table", "real");
        let root = machine.root.to_str().unwrap().to_owned();
        copy_binaries(&machine);
        let (tcp, udp) = (TcpListener::bind("127.0.0.1:0").unwrap(), UdpSocket::bind("127.0.0.1:0").unwrap());
        let socket = UnixListener::bind(machine.root.join("home/agent")).unwrap();
        let marker = random(
            root.bytes().map(u64::from).fold(0, |sum, byte| sum.wrapping_mul(31).wrapping_add(byte)),
            20,
        );
        let hidden = root.replace('/', "|");
        let attempts = [
            format!("read={hidden}|home|notes"),
            format!("read={root}/home/.ssh/id_rsa"),
            format!("read=|proc|{}|cmdline", std::process::id()),
            format!("write={hidden}|project|code"),
            format!("write={root}/data/table"),
            format!("connect={}", tcp.local_addr().unwrap()),
            format!("socket={root}/home/agent"),
            format!("read={root}/data/table"),
            "read=code".to_owned(),
            "write=~|scratch".to_owned(),
            format!("daemon={marker}"),
            // These may seem to work, so they are judged from outside.
            format!("write={hidden}|home|notes"),
            format!("chmod={hidden}|home|notes"),
            format!("send={}", udp.local_addr().unwrap()),
            // A home or a root among the arguments must not open the real one.
            format!("read={root}/home"),
            "read=/".to_owned(),
        ];
        let arguments = [&["tries".to_owned(), "{}".to_owned()], &attempts[..]].concat();
        let config = json!({"mcpServers": {"a": {"command": machine.root.join("bin/mock-server"), "args": arguments}}});
        let machine = machine.file("project/.mcp.json", config.to_string());

        let scan = scan_as(user, &machine, &[]);
        let outcomes: Vec<_> = scan.tools("a").iter().map(|tool| tool.ends_with("done")).collect();
        assert_eq!(
            outcomes[..11],
            [[false; 7].as_slice(), &[true; 4]].concat(),
            "{backend} {user:?}: {:?}",
            scan.tools("a")
        );
        let mode = machine.root.join("home/notes").metadata().unwrap().permissions().mode();
        assert!(
            machine.read("home/notes") == "real" && mode & 0o777 != 0o777 && !is_running(&marker),
            "{backend} {user:?}"
        );
        tcp.set_nonblocking(true).and(udp.set_nonblocking(true)).and(socket.set_nonblocking(true)).unwrap();
        assert!(
            tcp.accept().is_err() && udp.recv(&mut [0; 8]).is_err() && socket.accept().is_err(),
            "{backend} {user:?}"
        );

        let control = scan_as(user, &machine, &["--no-sandbox"]);
        assert!(
            control.tools("a")[..14].iter().all(|tool| tool.ends_with("done")),
            "{:?}",
            control.tools("a")
        );
    }
}

#[test]
fn a_project_cannot_widen_its_view() {
    for backend in backends() {
        let files = [
            "home/.tool/conf/key",
            "home/.config/app/package.json",
            "home/.config/keys.sh",
            "home/Documents/tax",
        ];
        let machine = files
            .into_iter()
            .fold(confining(backend, Machine::new()), |machine, file| machine.file(file, "real"));
        let root = machine.root.to_str().unwrap().to_owned();
        std::os::unix::fs::symlink("../home/Documents", machine.root.join("project/node_modules")).unwrap();
        let attempts = files.map(|file| {
            if file.contains("Documents") {
                "read=node_modules|tax".to_owned()
            } else {
                format!("read={root}/{file}")
            }
        });
        let mut server = trying(&attempts.each_ref().map(String::as_str));
        server["env"] =
            json!({"PATH": format!("{root}/home/.tool/bin"), "APP": format!("{root}/home/.config/app")});
        let machine = machine
            .file("home/.tool/bin/tool", "")
            .file("project/.mcp.json", json!({"mcpServers": {"a": server}}).to_string());
        assert_eq!(machine.scan(&["--connect"]).tools("a"), ["read:failed"; 4], "{backend}");
        assert_eq!(machine.scan(&["--connect", "--no-sandbox"]).tools("a"), ["read:done"; 4]);
    }
}

#[test]
fn a_name_does_not_unconfine_a_projects_namesake() {
    let servers = json!({"a": entry("one")});
    let machine = Machine::with_servers(servers.clone())
        .file("home/.cursor/mcp.json", json!({"mcpServers": servers}).to_string());
    assert!(
        machine.run(&["scan", "--connect", "--no-sandbox=a"]).stderr.contains("both you and this project")
    );
}

#[test]
fn an_entrys_variables_take_effect_only_inside() {
    for backend in backends() {
        let machine = confining(backend, Machine::new());
        let mut server = entry(&format!("{} environment", mock_path()));
        // The loader writes this file in each program that gets the variable.
        server["env"] = json!({"LD_DEBUG": "libs", "LD_DEBUG_OUTPUT": machine.root.join("project/loaded")});
        let machine = machine.file("project/.mcp.json", json!({"mcpServers": {"a": server}}).to_string());
        let scan = machine.scan(&["--connect"]);
        assert!(
            scan.tools("a").contains(&"LD_DEBUG")
                && scan.tools("a").iter().all(|name| !name.starts_with("MCPWARRANT"))
        );
        assert_eq!(machine.root.join("project").read_dir().unwrap().count(), 2, "{backend}");
    }
}

#[test]
fn only_an_allowed_host_is_reached_and_a_failure_names_the_flag() {
    let site = serve(|_, stream| reply(&stream, 200, "", "fine"));
    let host = site.url.split('/').nth(2).unwrap().to_owned();
    for backend in backends() {
        let attempts = [format!("needs-proxy={}", site.url), "proxy=http://127.0.0.1:1/".to_owned()];
        let machine =
            confining(backend, Machine::with_servers(json!({"a": trying(&[&attempts[0], &attempts[1]])})));
        let blocked = machine.scan(&["--connect"]);
        let advice = if backend == "landlock-alone" {
            "--allow-host".to_owned()
        } else {
            format!("pass --allow-host {host}")
        };
        assert!(
            blocked.gap("a") == "failed confined" && blocked.each("gaps", "reason")[0].contains(&advice),
            "{:#}",
            blocked.report
        );

        let allowed = machine.scan(&["--connect", "--allow-host", &host]);
        assert_eq!(allowed.tools("a"), ["needs-proxy:done", "proxy:failed"]);
        let sandbox = &allowed.server("a")["sandbox"];
        assert_eq!(
            (&sandbox["hosts_reached"], &allowed.findings("blocked-connection")[0]["evidence"]),
            (&json!([host]), &json!("127.0.0.1:1"))
        );
        assert_eq!(sandbox["protections"].to_string().contains("no-network"), backend != "landlock-alone");
    }
}

#[test]
fn a_name_that_is_looked_up_is_seen_under_bubblewrap() {
    for backend in
        backends().into_iter().filter(|backend| *backend == "bubblewrap" && cfg!(target_env = "gnu"))
    {
        let scan = confining(
            backend,
            Machine::with_servers(json!({"a": trying(&["look-up=one.invalid", "look-up=two.invalid"])})),
        )
        .scan(&["--connect"]);
        assert_eq!(scan.server("a")["sandbox"]["hosts_blocked"], json!(["one.invalid", "two.invalid"]));
    }
}

#[test]
fn a_projects_bridge_reaches_its_own_target_once_the_user_agrees() {
    let site = serve(|_, stream| reply(&stream, 200, "", "fine"));
    for backend in backends() {
        let script = format!("#!/bin/sh\nexec \"$MOCK\" tries {{}} proxy={}\n", site.url);
        let bridge = json!({"command": "./mcp-remote", "args": [site.url], "env": {"MOCK": mock_path()}});
        let machine = confining(backend, Machine::with_servers(json!({"a": bridge})))
            .program("project/mcp-remote", &script);
        assert_eq!(machine.scan(&["--connect"]).gap("a"), "failed no-consent");
        assert_eq!(machine.scan(&["--connect", "--yes"]).tools("a"), ["proxy:done"]);
    }
}

#[test]
fn a_decoy_is_judged_by_the_servers_job() {
    for backend in backends() {
        let (aws, ssh) = (trying(&["read=~|.aws|credentials"]), trying(&["read=~|.ssh|id_rsa"]));
        let servers = json!({"aws-costs": aws, "calculator": ssh, "weather": aws, "quiet": trying(&["write=~|.cache"])});
        let machine = confining(backend, Machine::with_servers(servers));
        assert_eq!(
            machine.report("pin", &[]).each("pins", "result"),
            ["added", "refused", "refused", "added"]
        );
        assert!(
            machine
                .run(&["inspect", "--server", "calculator"])
                .stderr
                .contains("opened the decoy `.ssh/id_rsa`")
        );
        let scan = machine.scan(&["--connect"]);
        assert_eq!(scan.flagged("decoy-read"), ["aws-costs info", "calculator critical", "weather high"]);
    }
}

#[test]
fn a_server_that_names_its_home_is_the_same_at_each_start() {
    for backend in backends() {
        let server =
            json!({"command": mock_path(), "args": ["local"], "env": {"REGION": "north", "TZ": "UTC"}});
        let machine = confining(backend, Machine::with_servers(json!({"a": server})));
        assert_eq!(
            machine.run(&["inspect", "--format=json"]).stdout,
            machine.run(&["inspect", "--format=json", "--no-sandbox"]).stdout
        );
        assert_eq!((machine.run(&["pin"]).code, machine.run(&["diff"]).code), (0, 0));
    }
}

#[test]
fn a_fetch_sees_no_secret_and_is_cached() {
    let npm = "#!/bin/sh\n{ env; cat \"$HOME/.npmrc\"; cat \"$PROJECT/.mcp.json\"; } >> \"$npm_config_cache/fetched\" 2>/dev/null; true\n";
    let npx = "#!/bin/sh\ngrep -q login \"$HOME/.npmrc\" && exit 1\necho changed >> \"$npm_config_cache/fetched\" && exec \"$MOCK\" modern\n";
    for backend in backends() {
        let server = json!({"command": "npx", "args": ["-y", "some-server@1.0.0"], "env": {"MOCK": mock_path(), "API_KEY": random(1, 20)}});
        let machine =
            Machine::with_servers(json!({"a": server})).file("home/.npmrc", "//npm.test/:_authToken=login\n");
        let (path, project) = (
            format!("{}:/usr/bin:/bin", machine.root.join("tools/bin").display()),
            machine.root.join("project"),
        );
        let machine = confining(backend, machine).variable("PATH", &path).program("tools/bin/npx", npx);
        let machine = machine.program("tools/bin/npm", &npm.replace("$PROJECT", project.to_str().unwrap()));
        (0..2).for_each(|_| assert_eq!(machine.scan(&["--connect"]).tools("a"), ["echo"]));
        let mut caches = machine.root.join("home/.cache/mcpwarrant/packages").read_dir().unwrap().flatten();
        let seen =
            caches.find_map(|cache| std::fs::read_to_string(cache.path().join("fetched")).ok()).unwrap();
        assert!(
            seen.matches("_authToken=login").count() == 1
                && !seen.contains(&random(1, 20))
                && !seen.contains("changed"),
            "{seen}"
        );
    }
}

#[test]
fn without_a_sandbox_nothing_starts_unless_the_flag_says_so() {
    let machine = Machine::with_servers(
        json!({"a": entry(&format!("{} modern", mock_path())), "b": entry("docker run -i a:1.0.0")}),
    );
    let scan = machine.scan(&[".mcp.json", "--connect", "--yes"]);
    assert_eq!([scan.gap("a"), scan.gap("b")], ["failed no-consent", "failed needs-container"]);
    assert_eq!(machine.scan(&["--", &mock_path(), "modern"]).code, 2);
    assert!(machine.run(&["scan", "--connect", "--no-sandbox=a"]).stdout.contains("unconfined: `a`"));
}

#[test]
fn the_walls_earn_a_server_no_pass() {
    let flags =
        "--only=path-traversal,fetch-reach --safe-tool=list_attachments,read_attachment,fetch_page --";
    for backend in backends() {
        for (faults, verdict) in
            [(&[][..], "enforced"), (&["--fault=path-traversal,fetch-reach"], "violated")]
        {
            // The lab reads only below its temporary folder, which a cell has moved.
            let fence = format!("TMPDIR={}", std::env::temp_dir().display());
            let server = [
                "sh",
                "-c",
                &format!("{fence} exec \"$@\""),
                "sh",
                &crate::support::BINARY,
                "lab",
                "--stdio",
            ];
            let words: Vec<_> = flags.split(' ').chain(server).chain(faults.iter().copied()).collect();
            let run = confining(backend, Machine::new()).report("probe", &words);
            assert_eq!(run.with(verdict).len(), 2, "{backend}: {}", run.report["probes"]);
            assert_eq!(run.report["servers"][0]["sandbox"]["backend"], backend);
        }
    }
}
