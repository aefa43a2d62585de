//! Logins and moved secrets in a real keychain. Each test runs its own session bus and GNOME Keyring.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::fix::fixed;
use crate::guarded::{Guarded, tools};
use crate::lab::{Lab, signing_in};
use crate::support::{Machine, Run, mock_path, random, repository, token};

const CONFIG: &str = "project/.mcp.json";
const LOGINS: &str = "home/.config/mcpwarrant/credentials.json";

struct Keyring {
    folder: TempDir,
    address: String,
    bus: Child,
    daemon: Option<Child>,
}

impl Keyring {
    fn start() -> Self {
        let folder = TempDir::new().unwrap();
        let config = folder.path().join("bus.conf");
        // This bus has no folder of services, so it starts none of this machine's.
        let policy = r#"<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/>"#;
        let listen = format!("<listen>unix:path={}/bus</listen>", folder.path().display());
        let text = format!(r#"<busconfig>{listen}<policy context="default">{policy}</policy></busconfig>"#);
        std::fs::write(&config, text).unwrap();
        let mut bus = Command::new("dbus-daemon");
        bus.args(["--nofork", "--print-address", "--config-file"]).arg(config);
        let mut bus = bus.stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let address = BufReader::new(bus.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let mut keyring = Self { folder, address, bus, daemon: None };
        keyring.restart();
        keyring
    }

    /// Starts the daemon anew, unlocked and with the items that it had.
    fn restart(&mut self) {
        self.stop();
        let mut command = self.command("gnome-keyring-daemon --foreground --unlock --components=secrets");
        let mut daemon = command.stdout(Stdio::null()).spawn().unwrap();
        daemon.stdin.take().unwrap().write_all(random(9, 12).as_bytes()).unwrap();
        self.daemon = Some(daemon);
        let start = Instant::now();
        while !self.call("ReadAlias string:default").contains("collection/login") {
            assert!(start.elapsed() < Duration::from_secs(30), "the keyring did not start");
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    fn stop(&mut self) {
        if let Some(mut daemon) = self.daemon.take() {
            let _ = daemon.kill().and_then(|()| daemon.wait());
        }
    }

    fn lock(&self) {
        assert!(self.call("Lock array:objpath:/org/freedesktop/secrets/collection/login").contains("login"));
    }

    fn freeze(&self) {
        kill_process(Pid::from_child(self.daemon.as_ref().unwrap()), Signal::STOP).unwrap();
    }

    fn command(&self, line: &str) -> Command {
        let mut words = line.split(' ');
        let mut command = Command::new(words.next().unwrap());
        command.args(words).env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(["HOME", "XDG_RUNTIME_DIR"].map(|name| (name, self.folder.path())));
        command.env("DBUS_SESSION_BUS_ADDRESS", &self.address).stdin(Stdio::piped()).stderr(Stdio::null());
        command
    }

    fn output(&self, line: &str) -> String {
        String::from_utf8(self.command(line).output().unwrap().stdout).unwrap()
    }

    fn call(&self, method: &str) -> String {
        let service =
            "--dest=org.freedesktop.secrets /org/freedesktop/secrets org.freedesktop.Secret.Service";
        self.output(&format!("dbus-send --session --print-reply {service}.{method}"))
    }

    /// The values of mcpwarrant's items, sorted, as another program reads them.
    fn values(&self) -> Vec<String> {
        let listing = self.output("secret-tool search --all service mcpwarrant");
        let mut values = Vec::from_iter(
            listing.lines().filter_map(|line| line.strip_prefix("secret = ")).map(str::to_owned),
        );
        values.sort();
        values
    }

    fn set(&self, account: &str, value: &str) {
        let line = format!("secret-tool store --label=sample service mcpwarrant username {account}");
        let mut tool = self.command(&line).spawn().unwrap();
        tool.stdin.take().unwrap().write_all(value.as_bytes()).unwrap();
        assert!(tool.wait().unwrap().success());
    }

    /// Gives `machine` the variables of a desktop session that has this keyring.
    fn serving(&self, machine: Machine) -> Machine {
        machine.variable("MCPWARRANT_KEYCHAIN", "on").variable("DBUS_SESSION_BUS_ADDRESS", &self.address)
    }
}

impl Drop for Keyring {
    fn drop(&mut self) {
        self.stop();
        let _ = self.bus.kill().and_then(|()| self.bus.wait());
    }
}

/// Takes the bus's address away, as a client does when it starts a server.
fn without_bus(machine: Machine) -> Machine {
    machine.variable("DBUS_SESSION_BUS_ADDRESS", "")
}

fn project(servers: &[(&str, &str)]) -> Machine {
    let entry = |value| json!({"command": mock_path(), "args": ["works", "tools.json"], "env": {"DB_PASSWORD": value}});
    Machine::with_servers(servers.iter().map(|(name, value)| (*name, entry(value))).collect())
        .file("project/tools.json", tools().to_string())
}

fn entry(machine: &Machine, name: &str) -> Value {
    machine.read(CONFIG).parse::<Value>().unwrap()["mcpServers"][name].take()
}

fn password_of(machine: &Machine, name: &str) -> Value {
    Guarded::of_entry(machine, &entry(machine, name)).launch()["variables"]["DB_PASSWORD"].take()
}

fn folder_of(machine: &Machine, name: &str) -> String {
    entry(machine, name)["args"][1].as_str().unwrap().strip_prefix("--secrets=").unwrap().to_owned()
}

fn log_in(machine: &Machine, lab: &Lab, flags: &[&str]) -> Run {
    machine.run(&[&["login", lab.fact("url"), "--login-command", &signing_in("alice")], flags].concat())
}

fn expire_login(machine: Machine) -> Machine {
    let mut file: Value = machine.read(LOGINS).parse().unwrap();
    file["logins"][0]["expires_at"] = 1.into();
    machine.file(LOGINS, file.to_string())
}

#[track_caller]
fn assert_says(run: Run, code: i32, words: &str) {
    let output = run.stdout + &run.stderr;
    assert!(run.code == code && output.contains(words), "{}: {output}", run.code);
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn each_server_gets_its_own_secret_from_the_keychain_with_no_bus_variable() {
    let (keyring, mut values) = (Keyring::start(), [random(1, 20), random(2, 9000)]);
    let machine = keyring.serving(project(&[("a", &values[0]), ("b", &values[1])]));
    assert_says(machine.run(&["scan", "--fix", "--dry-run"]), 1, "go to your system's keychain");
    assert_eq!(keyring.values(), [""; 0]);
    let on_disk = fixed(&machine, CONFIG) + &machine.stored_secrets().concat();
    assert!(values.iter().all(|value| !on_disk.contains(value)), "{on_disk}");

    let machine = without_bus(machine);
    assert_eq!(["a", "b"].map(|name| password_of(&machine, name)), values.clone().map(Value::from));
    assert!(!machine.scan(&["--connect", "--no-sandbox"]).tools("a").is_empty());
    assert_eq!(machine.run(&["guard", "install"]).code, 0);
    assert_eq!(password_of(&machine, "a"), values[0]);
    values.sort();
    assert_eq!(keyring.values(), values);
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_guard_masks_the_keychain_secret_of_its_server() {
    let (keyring, value) = (Keyring::start(), random(1, 20));
    let machine = keyring.serving(project(&[("a", &value)]));
    fixed(&machine, CONFIG);
    let secrets = format!("--secrets={}", folder_of(&machine, "a"));
    // The mock tells its variables backwards, so this one puts the secret into its answer.
    let mut machine = machine.variable("SHADE", &String::from_iter(value.chars().rev()));
    // Under the name `COLOUR`, only the store can tell that the value is a secret.
    for (colour, is_masked) in [(&*value, false), ("[secret:DB_PASSWORD]", true)] {
        machine = machine.variable("COLOUR", colour);
        let answer =
            Guarded::start(&machine, &["--name=a", &secrets]).call("get_time", json!({"do": "tell"}));
        assert_eq!((answer.contains("masked_by_guard"), answer.contains(&value)), (is_masked, !is_masked));
    }
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_stored_file_moves_to_the_keychain_and_a_new_value_replaces_the_item() {
    let keyring = Keyring::start();
    let machine = project(&[("a", &token(1))]).variable("DBUS_SESSION_BUS_ADDRESS", &keyring.address);
    let original = machine.read(CONFIG);
    let text = fixed(&machine, CONFIG);
    assert_eq!((keyring.values(), machine.stored_secrets()), (vec![], vec![token(1)]));

    let machine = keyring.serving(machine);
    assert_eq!(fixed(&machine, CONFIG), text);
    assert!(keyring.values() == [token(1)] && !machine.stored_secrets().concat().contains(&token(1)));
    // Fixing the same secret again makes no second item.
    let machine = machine.file(CONFIG, original);
    assert_eq!((fixed(&machine, CONFIG), keyring.values()), (text, vec![token(1)]));

    let file = folder_of(&machine, "a") + "/DB_PASSWORD";
    let machine = machine.file(&file, token(2) + "\n");
    assert_eq!(password_of(&machine, "a"), token(2));
    fixed(&machine, CONFIG);
    assert!(keyring.values() == [token(2)] && machine.read(&file).is_empty());
    assert_eq!(password_of(&machine, "a"), token(2));
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_secret_that_its_client_reads_stays_a_file() {
    let keyring = Keyring::start();
    let config = json!({"servers": {"a": {"command": mock_path(), "env": {"API_KEY": token(1)}}}});
    let machine = keyring.serving(Machine::new().file("project/.vscode/mcp.json", config.to_string()));
    assert!(fixed(&machine, "project/.vscode/mcp.json").contains("envFile"));
    assert!(keyring.values().is_empty() && machine.stored_secrets()[0].contains(&token(1)));
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn another_entry_or_project_that_names_the_folder_gets_nothing() {
    let keyring = Keyring::start();
    let machine = keyring.serving(project(&[("a", &token(1))]));
    let text = fixed(&machine, CONFIG);
    let machine = machine.file("other/.mcp.json", text).replacing(CONFIG, "\"a\"", "\"b\"");
    for config in [".mcp.json", "../other/.mcp.json"] {
        let run = machine.run(&["scan", config, "--connect", "--no-sandbox", "--yes"]);
        assert_says(run, 2, "it belongs to `a`");
    }
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_keychain_that_cannot_give_a_secret_is_named_within_seconds() {
    let mut keyring = Keyring::start();
    let machine = keyring.serving(project(&[("a", &token(1))]));
    fixed(&machine, CONFIG);
    let secrets = format!("--secrets={}", folder_of(&machine, "a"));
    let fails_with = |cause: &str| {
        let start = Instant::now();
        assert_says(machine.run(&["run", &secrets, "--", &mock_path(), "[secret:DB_PASSWORD]"]), 2, cause);
        assert!(start.elapsed() < Duration::from_secs(15));
    };
    keyring.lock();
    fails_with("the keychain is locked");
    keyring.freeze();
    fails_with("did not answer within 5 seconds");
    assert_says(machine.run(&["scan"]), 0, "passed");
    keyring.stop();
    fails_with("no Secret Service answers");
    keyring.restart();
    assert_eq!(password_of(&machine, "a"), token(1));
    keyring.output("secret-tool clear service mcpwarrant");
    fails_with("the keychain no longer has it");
    drop(keyring);
    fails_with("no D-Bus session bus is running");
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn new_values_go_to_files_while_the_keychain_is_locked() {
    let (keyring, lab) = (Keyring::start(), Lab::start(&[]));
    let machine = keyring.serving(project(&[("a", &token(1))]));
    keyring.lock();
    assert_says(
        machine.run(&["scan", "--fix"]),
        0,
        "secrets are kept in files, since the keychain is locked",
    );
    assert_eq!(password_of(&machine, "a"), token(1));
    assert_says(log_in(&machine, &lab, &[]), 0, "since the keychain is locked");
    assert_eq!(machine.run(&["inspect", lab.fact("url")]).code, 0);
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_login_has_one_item_from_login_through_renewals_to_logout() {
    let (mut keyring, lab) = (Keyring::start(), Lab::start(&[]));
    let machine = Machine::new();
    assert_eq!(log_in(&machine, &lab, &[]).code, 0);
    let machine = expire_login(keyring.serving(machine));
    assert_eq!((machine.run(&["inspect", lab.fact("url")]).code, keyring.values().len()), (0, 0));

    for flags in [&[][..], &[], &["--add-scope=tickets:write"]] {
        assert_says(log_in(&machine, &lab, flags), 0, "logged in");
        let (values, file) = (keyring.values(), machine.read(LOGINS));
        let secrets: Value = values[0].parse().unwrap();
        let mut secrets = secrets.as_object().unwrap().values().map(|value| value.as_str().unwrap());
        assert!(values.len() == 1 && secrets.len() == 3 && secrets.all(|secret| !file.contains(secret)));
    }

    let (machine, before) = (expire_login(without_bus(machine)), keyring.values());
    let runs = [(); 3]
        .map(|()| machine.command(&["inspect", lab.fact("url")]).stdout(Stdio::null()).spawn().unwrap());
    assert_eq!(runs.map(|mut run| run.wait().unwrap().success()), [true; 3]);
    assert!(keyring.values().len() == 1 && keyring.values() != before);

    let file = machine.read(LOGINS);
    keyring.lock();
    assert_says(machine.run(&["login", "--list"]), 0, "in the keychain");
    assert_says(machine.run(&["inspect", lab.fact("url")]), 2, "the keychain is locked");
    assert_says(machine.run(&["logout", "--all"]), 2, "nothing is logged out");
    assert_eq!(machine.read(LOGINS), file);
    keyring.restart();
    assert_says(machine.run(&["logout", "--all"]), 0, "its tokens are revoked");
    assert!(keyring.values().is_empty() && machine.read(LOGINS).contains(r#""credentials_version": 1"#));
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn a_login_whose_item_or_keychain_is_gone_can_be_deleted() {
    let (keyring, lab) = (Keyring::start(), Lab::start(&[]));
    let machine = keyring.serving(Machine::new());
    log_in(&machine, &lab, &[]);
    keyring.output("secret-tool clear service mcpwarrant");
    assert_says(machine.run(&["logout", "--all"]), 0, "not revoked");

    log_in(&machine, &lab, &[]);
    drop(keyring);
    assert_says(machine.run(&["logout", "--all"]), 2, "cannot be reached");
    let machine = machine.variable("MCPWARRANT_KEYCHAIN", "off");
    assert_says(machine.run(&["logout", "--all"]), 0, "not revoked");
    assert_says(machine.run(&["login", "--list"]), 0, "no login is stored");
}

#[test]
#[ignore = "needs dbus, gnome-keyring and secret-tool"]
fn the_stored_samples_open_through_the_standard_socket() {
    let (keyring, lab) = (Keyring::start(), Lab::start(&[]));
    let sample =
        |name: &str| std::fs::read_to_string(repository("crates/cli/tests/stored/v2").join(name)).unwrap();
    let machine = Machine::new()
        .variable("MCPWARRANT_KEYCHAIN", "on")
        .file(LOGINS, sample("credentials.json").replace("http://127.0.0.1:18080/mcp", lab.fact("url")))
        .file("project/secrets/API_KEY.keychain", sample("secrets/API_KEY.keychain"));
    let users = machine.root.join("system/run/user");
    std::fs::create_dir_all(&users).unwrap();
    let own = users.join(rustix::process::geteuid().as_raw().to_string());
    std::os::unix::fs::symlink(keyring.folder.path(), own).unwrap();

    let secrets = json!({"access_token": lab.fact("token"), "refresh_token": "a", "registration_token": "b"});
    keyring.set(&format!("{:032}-1", 1), &secrets.to_string());
    assert_eq!(machine.run(&["inspect", lab.fact("url"), "--as=bob"]).code, 0);
    keyring.set(&format!("{:032}-1", 2), "one");
    keyring.set(&format!("{:032}-2", 2), "two");
    assert_says(
        machine.run(&["run", "--secrets=secrets", "--", "/bin/echo", "[secret:API_KEY]"]),
        0,
        "onetwo",
    );
}
