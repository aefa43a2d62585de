//! A running `mcpwarrant lab`, and a machine that has its credentials.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::process::{Child, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::Value;

use crate::support::{BINARY, Machine, Run, Scan};

pub const SAFE_TOOLS: &str = "--safe-tool=whoami,list_tickets,get_ticket,search_tickets,lookup_customer,count_words,fetch_page,\
                              list_attachments,read_attachment,open_draft,read_draft,build_report,rate_ticket,touch_ticket";

pub struct Lab {
    child: Child,
    facts: Value,
    /// Each fact is in a variable of its name.
    pub machine: Machine,
}

impl Lab {
    pub fn start(faults: &[&str]) -> Self {
        Self::on(Machine::new(), &[], faults)
    }

    /// Also returns the flag that makes `probe` its upstream.
    pub fn observed(faults: &[&str]) -> (Self, String) {
        // Below the range from which other tests get theirs.
        static NEXT: AtomicU32 = AtomicU32::new(0);
        let ports = std::iter::repeat_with(|| {
            20_000 + (std::process::id() * 97 + NEXT.fetch_add(1, Ordering::Relaxed)) % 10_000
        });
        let address = ports
            .map(|port| format!("127.0.0.1:{port}"))
            .find(|address| TcpListener::bind(address).is_ok())
            .unwrap();
        (
            Self::on(Machine::new(), &["--upstream", &format!("http://{address}")], faults),
            format!("--observer={address}"),
        )
    }

    fn on(machine: Machine, flags: &[&str], faults: &[&str]) -> Self {
        let mut command = machine.command(&[&["lab", "--format=json"], flags].concat());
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
        Self::on(machine, &["--port", &port], faults)
    }

    pub fn fact(&self, name: &str) -> &str {
        self.facts[name].as_str().unwrap()
    }

    /// All that the probes can use, short of a second user and tool calls.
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
    format!("'{}' lab --sign-in {user}", *BINARY)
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
