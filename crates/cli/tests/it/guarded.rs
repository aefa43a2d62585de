//! A running `mcpwarrant guard`, with the test as its client.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value, json};

use crate::support::{BINARY, Machine, mock_path, tool};

pub struct Guarded {
    child: Child,
    stdout: BufReader<ChildStdout>,
    last_id: u64,
}

pub fn tools() -> Value {
    json!({"tools": [
        tool("get_time", "Returns the current time.", &["zone"]),
        tool("read_file", "Reads a file of your project.", &["path"]),
        tool("fetch", "Fetches a URL from the internet.", &["url"]),
    ]})
}

/// With the mock as the server `s`, which serves `tools.json` as it is at each request.
pub fn project() -> Machine {
    let machine = Machine::new().file("project/tools.json", tools().to_string());
    let entry = json!({"command": mock_path(), "args": ["works", machine.root.join("project/tools.json")]});
    machine.file("project/.mcp.json", format!("{:#}", json!({"mcpServers": {"s": entry}})))
}

impl Guarded {
    /// In front of the mock.
    pub fn start(machine: &Machine, flags: &[&str]) -> Self {
        Self::with(machine, &[&["guard"], flags, &["--", &mock_path(), "works", "tools.json"]].concat())
    }

    pub fn with(machine: &Machine, arguments: &[&str]) -> Self {
        Self::of(&mut machine.command(arguments))
    }

    /// Starts an entry of a config as a client would, with nothing exported.
    pub fn of_entry(machine: &Machine, entry: &Value) -> Self {
        assert_eq!(entry["command"], *BINARY, "{entry}");
        let mut command = machine.command(&Vec::from_iter(
            entry["args"].as_array().unwrap().iter().map(|word| word.as_str().unwrap()),
        ));
        let variables = entry["env"].as_object().into_iter().flatten();
        Self::of(command.envs(variables.map(|(name, value)| (name, value.as_str().unwrap()))))
    }

    /// The arguments and the variables that the mock was started with.
    pub fn launch(&mut self) -> Value {
        String::from_iter(self.call("get_time", json!({"do": "tell"})).chars().rev()).parse().unwrap()
    }

    pub fn of(command: &mut std::process::Command) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        Self { stdout: BufReader::new(child.stdout.take().unwrap()), child, last_id: 0 }
    }

    pub fn send(&mut self, method: &str, params: Value) {
        self.last_id += 1;
        let request = json!({"jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params});
        writeln!(self.child.stdin.as_mut().unwrap(), "{request}").unwrap();
    }

    /// Waits for the guard's question, gives `answer`, and returns the question's text.
    #[cfg(target_os = "linux")]
    pub fn answer_question(&mut self, answer: Value) -> String {
        let question: Value = (&mut self.stdout).lines().next().unwrap().unwrap().parse().unwrap();
        let reply = json!({"jsonrpc": "2.0", "id": question["id"], "result": {"action": "accept", "content": answer}});
        writeln!(self.child.stdin.as_mut().unwrap(), "{reply}").unwrap();
        question["params"]["message"].as_str().unwrap_or_else(|| panic!("{question}")).to_owned()
    }

    pub fn next_answer(&mut self) -> Value {
        let mut messages = (&mut self.stdout).lines().map(|line| line.unwrap().parse::<Value>().unwrap());
        messages.find(|message| message["method"].is_null()).unwrap()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        self.send(method, params);
        self.next_answer()
    }

    /// The text of its result or of its error.
    pub fn call(&mut self, name: &str, arguments: Value) -> String {
        let answer = self.request("tools/call", json!({"name": name, "arguments": arguments}));
        answer["error"]["message"]
            .as_str()
            .or(answer["result"]["content"][0]["text"].as_str())
            .unwrap()
            .to_owned()
    }

    pub fn exit_code(mut self) -> i32 {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().code().unwrap()
    }
}

impl Drop for Guarded {
    fn drop(&mut self) {
        let _ = self.child.kill().and_then(|()| self.child.wait());
    }
}
