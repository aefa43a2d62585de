//! Packages come from the registry that the launch would use. The launchers are scripts, and the registries are mocks.

use serde_json::{Value, json};

use crate::backends::{backends, confining};
use crate::http::{Server, reply, serve};
use crate::support::{Machine, entry, mock_path, random};

/// The mock server asks the registry through the cell's proxy, and the cache keeps which one it was.
const NPM: &str = r#"#!/bin/sh
MOCK tries {} "needs-proxy=${npm_config_registry}asked" </dev/null || exit 1
{ echo "$npm_config_registry"; cat "$npm_config_cafile"; } > "$npm_config_cache/from"
true
"#;
const NPX: &str = r#"#!/bin/sh
grep -qxF "$npm_config_registry" "$npm_config_cache/from" && exec MOCK modern
"#;
/// It stands for a launcher that downloads as it starts.
const ASKING: &str = "#!/bin/sh\nexec MOCK tries {} \"needs-proxy=${npm_config_registry}asked\"\n";

/// It has no package, and notes who asks.
fn registry() -> Server {
    serve(|request, stream| reply(&stream, if request.head.contains("/asked") { 200 } else { 404 }, "", ""))
}

/// The requests since the last call.
fn requests(server: &Server) -> Vec<String> {
    std::mem::take(&mut server.heads.lock().unwrap())
}

fn with_launchers(backend: &str, machine: Machine) -> Machine {
    let path = format!("{}:/usr/bin:/bin", machine.root.join("tools/bin").display());
    let machine = machine.file("tools/bin/.keep", "");
    let mock = machine.root.join("tools/bin/mock");
    assert!(std::process::Command::new("cp").arg(mock_path()).arg(&mock).status().unwrap().success());
    let install = |machine: Machine, (name, script): (&str, &str)| {
        machine.program(&format!("tools/bin/{name}"), &script.replace("MOCK", mock.to_str().unwrap()))
    };
    [("npm", NPM), ("npx", NPX), ("bunx", ASKING)]
        .into_iter()
        .fold(confining(backend, machine).variable("PATH", &path), install)
}

fn with_own_server(server: Value) -> Machine {
    Machine::new().file("home/.cursor/mcp.json", json!({"mcpServers": {"a": server}}).to_string())
}

#[test]
fn a_fetch_goes_to_the_launchs_registry_and_is_cached_for_that_alone() {
    for backend in backends() {
        let (usual, private) = (registry(), registry());
        let machine = with_launchers(backend, with_own_server(entry("npx -y x@1.0.0")))
            .file("home/.npmrc", format!("registry={}", usual.url));
        let asked = |machine: &Machine| {
            assert_eq!(machine.scan(&["--connect"]).tools("a"), ["echo"], "{backend}");
            (requests(&usual).len(), requests(&private).len())
        };
        assert_eq!([asked(&machine), asked(&machine)], [(1, 0), (0, 0)]);

        let file = machine.root.join("home/.other");
        let mut machine = machine.variable("NPM_CONFIG_USERCONFIG", file.to_str().unwrap());
        assert_eq!(machine.scan(&["--connect"]).gap("a"), "failed unreadable");
        // Two registries may differ only in their paths.
        for path in ["one", "two"] {
            machine = machine.file("home/.other", format!("registry={}/{path}", private.url));
            assert_eq!(asked(&machine), (0, 1));
        }
    }
}

#[test]
fn a_projects_registry_is_not_asked_without_consent() {
    for backend in backends() {
        let private = registry();
        let setting = format!("registry={}", private.url);
        for (line, npmrc) in [("npx x".to_owned(), &*setting), (format!("npx --{setting} x"), "")] {
            let machine = with_launchers(backend, Machine::with_servers(json!({"a": entry(&line)})))
                .file("project/.npmrc", npmrc);
            for flags in [&["--connect"][..], &["--connect", "--no-sandbox"]] {
                assert_eq!(machine.scan(flags).gap("a"), "failed no-consent");
            }
            assert!(requests(&private).is_empty());
            assert_eq!(machine.scan(&["--connect", "--yes"]).tools("a"), ["echo"]);
            assert_eq!(machine.file("home/.npmrc", &setting).scan(&["--connect"]).tools("a"), ["echo"]);
            assert_eq!(requests(&private).len(), 2);
        }
    }
}

#[test]
fn a_launcher_that_downloads_as_it_starts_gets_the_users_registry() {
    for backend in backends() {
        let private = registry();
        let machine = with_launchers(backend, with_own_server(entry("bunx x")))
            .file("home/.npmrc", format!("registry={}", private.url));
        let flags = ["--connect", "--allow-host", private.url.split('/').nth(2).unwrap()];
        assert_eq!(machine.scan(&flags).tools("a"), ["needs-proxy:done"]);
        let machine = machine.file("home/.bunfig.toml", "[install]\nregistry = 'https://other.test'");
        assert_eq!(machine.scan(&flags).gap("a"), "failed unsupported");
    }
}

#[test]
fn an_unconfined_launcher_gets_the_variables_that_choose_its_registry_and_no_other() {
    let machine = with_launchers("none", with_own_server(entry("npx x")))
        .program("tools/bin/npx", &format!("#!/bin/sh\nexec {} environment\n", mock_path()))
        .file("home/other", "registry=https://private.test");
    let file = machine.root.join("home/other");
    let machine = machine.variable("NPM_CONFIG_USERCONFIG", file.to_str().unwrap()).variable("OTHER", "1");
    let scan = machine.scan(&["--connect", "--no-sandbox"]);
    assert!(scan.tools("a").contains(&"NPM_CONFIG_USERCONFIG") && !scan.tools("a").contains(&"OTHER"));
}

#[test]
fn the_fetching_cell_gets_the_certificates() {
    for backend in backends() {
        let (private, body) = (registry(), random(3, 40));
        let machine = with_launchers(backend, with_own_server(entry("npx x")))
            .file("home/.npmrc", format!("registry={}\ncafile=~/.ca", private.url))
            .file("home/.ca", format!("-----BEGIN CERTIFICATE-----\n{body}\n-----END CERTIFICATE-----"));
        assert_eq!(machine.scan(&["--connect"]).tools("a"), ["echo"]);
        let mut caches = machine.root.join("home/.cache/mcpwarrant/packages").read_dir().unwrap().flatten();
        assert!(caches.any(|cache| {
            std::fs::read_to_string(cache.path().join("from")).is_ok_and(|text| text.contains(&body))
        }));
    }
}

/// Linux connects `0.0.0.0` to loopback, and it is not among the addresses that never use a proxy.
#[test]
fn the_users_proxy_is_used_except_for_the_hosts_of_no_proxy() {
    let (private, proxy) = (registry(), registry());
    let address = proxy.url.trim_end_matches("/mcp");
    let cases = [
        (format!("proxy={address}"), ("NO_PROXY", "other.test"), true),
        (format!("https-proxy={address}"), ("no_proxy", "0.0.0.0"), false),
        (String::new(), ("HTTP_PROXY", address), true),
        ("noproxy=other.test,0.0.0.0".to_owned(), ("HTTPS_PROXY", address), false),
    ];
    let jobs = backends().into_iter().map(|backend| (backend, "--connect")).chain([("none", "--source")]);
    for (backend, flag) in jobs {
        for (setting, (name, value), is_proxied) in &cases {
            let npmrc = format!("registry={}\n{setting}", private.url.replace("127.0.0.1", "0.0.0.0"));
            let machine = with_launchers(backend, Machine::new()).file("home/.npmrc", npmrc);
            machine.variable(name, value).scan(&[flag, "npm:x"]);
            let counts = (requests(&proxy).len(), requests(&private).len());
            assert_eq!(counts, if *is_proxied { (1, 0) } else { (0, 1) }, "{backend} {setting} {name}");
        }
    }
}

#[test]
fn source_sends_a_variable_to_a_projects_registry_only_with_consent() {
    let (usual, private, token) = (registry(), registry(), random(4, 30));
    let start = private.url.trim_start_matches("http:");
    let machine = Machine::new()
        .file("home/.npmrc", format!("registry={}", usual.url))
        .file("project/.npmrc", format!("@corp:registry={}\n{start}/:_authToken=${{KEY}}", private.url))
        .variable("KEY", &token);
    assert!(machine.scan(&["--source", "npm:@corp/x"]).each("gaps", "cause").contains(&"no-consent"));
    assert!(requests(&private).is_empty());
    machine.scan(&["--source", "npm:@corp/x", "--yes"]);
    assert!(requests(&private)[0].contains(&format!("bearer {}", token.to_lowercase())));
    assert!(requests(&usual).is_empty());
    machine.assert_hides(&token, &["--source", "npm:@corp/x", "--yes"]);
}

#[test]
fn source_goes_on_to_the_next_index_only_if_the_first_lacks_the_name() {
    for (status, expected) in [(404, 1), (401, 0), (500, 0)] {
        let (first, last) = (serve(move |_, stream| reply(&stream, status, "", "")), registry());
        let settings = format!("index-url = '{}'\n[[index]]\nurl = '{}'", last.url, first.url);
        Machine::new().file("system/etc/uv/uv.toml", settings).scan(&["--source", "pypi:x==1.0"]);
        assert_eq!((requests(&first).len(), requests(&last).len()), (1, expected), "{status}");
    }
}
