//! A running `mcpwarrant lab`, and a machine that has its credentials.

use std::io::{BufRead, BufReader};
use std::process::{Child, Stdio};

use serde_json::Value;

use crate::support::{Machine, Run, Scan};

pub const BINARY: &str = env!("CARGO_BIN_EXE_mcpwarrant");

pub struct Lab {
    child: Child,
    facts: Value,
    /// Each fact is in a variable of its name.
    pub machine: Machine,
}

impl Lab {
    pub fn start(faults: &[&str]) -> Self {
        Self::on(Machine::new(), "0", faults)
    }

    fn on(machine: Machine, port: &str, faults: &[&str]) -> Self {
        let mut command = machine.command(&["lab", "--format=json", "--port", port]);
        let mut child = command
            .args(faults.iter().flat_map(|fault| ["--fault", fault]))
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let facts: Value =
            BufReader::new(child.stdout.take().unwrap()).lines().next().unwrap().unwrap().parse().unwrap();
        let machine = facts
            .as_object()
            .unwrap()
            .iter()
            .fold(machine, |machine, (name, value)| machine.variable(name, value.as_str().unwrap()));
        Self { child, facts, machine }
    }

    /// At the same URL, with new keys and a new issuer.
    pub fn restarted(mut self, faults: &[&str]) -> Self {
        let (port, machine) = (
            self.fact("url").split([':', '/']).nth(4).unwrap().to_owned(),
            std::mem::replace(&mut self.machine, Machine::new()),
        );
        drop(self);
        Self::on(machine, &port, faults)
    }

    pub fn fact(&self, name: &str) -> &str {
        self.facts[name].as_str().unwrap()
    }

    /// All that the probes can use.
    pub fn everything(&self) -> Vec<&str> {
        let flags = "--allow-state --token-env token --expired-token-env expired_token --other-audience-token-env other_audience_token";
        let documents = [
            "--client-metadata-url",
            self.fact("client_metadata_url"),
            "--mismatched-metadata-url",
            self.fact("mismatched_metadata_url"),
        ];
        flags.split(' ').chain(documents).chain(["--issuer", self.fact("issuer")]).collect()
    }

    pub fn run(&self, command: &str, arguments: &[&str]) -> Run {
        self.machine.run(&[&[command, self.fact("url")], arguments].concat())
    }

    pub fn probe(&self, arguments: &[&str]) -> Scan {
        self.machine.report("probe", &[&[self.fact("url")], arguments].concat())
    }

    pub fn login(&self, user: &str, arguments: &[&str]) -> Run {
        self.run("login", &[&["--login-command", &signing_in(user)], arguments].concat())
    }
}

pub fn signing_in(user: &str) -> String {
    format!("'{BINARY}' lab --sign-in {user}")
}

impl Drop for Lab {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}

impl Scan {
    pub fn probe(&self, id: &str) -> &Value {
        self.report["probes"].as_array().unwrap().iter().find(|probe| probe["id"] == id).unwrap()
    }

    /// The ids of the probes with this verdict.
    pub fn with(&self, verdict: &str) -> Vec<&str> {
        let all = self.each("probes", "id").into_iter().zip(self.each("probes", "verdict"));
        all.filter(|(_, own)| *own == verdict).map(|(id, _)| id).collect()
    }
}
