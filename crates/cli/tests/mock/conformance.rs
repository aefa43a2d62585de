//! The client for the official conformance suite: `conformance-client BINARY LOGIN-COMMAND URL`.
//!
//! Each login is the real `mcpwarrant login`. The calls that no command of ours makes go through our own session.

use std::error::Error;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use mcpwarrant_model::{Cause, Gap};
use mcpwarrant_wire::oauth::Challenge;
use mcpwarrant_wire::{Address, Options, Remote, Session};
use serde_json::{Value, json};

const MOST_LOGINS: usize = 3;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Box<dyn Error>> {
    let [_, binary, signer, url] = &std::env::args().collect::<Vec<_>>()[..] else {
        return Err("usage".into());
    };
    let context: Value =
        std::env::var("MCP_CONFORMANCE_CONTEXT").map_or(Ok(Value::Null), |text| text.parse())?;
    let home = tempfile::tempdir()?;
    for _ in 0..=MOST_LOGINS {
        let Err(gap) = exercise(url, home.path(), &context).await else { return Ok(()) };
        let (_, header) = *gap.challenge.ok_or(gap.reason)?;
        let mut login = Command::new(binary);
        login.env("HOME", home.path()).env("MCPWARRANT_ROOT", home.path()).env_remove("XDG_CONFIG_HOME");
        login.args(["login", url, "--login-command", signer]);
        if let Some(challenge) = Challenge::parse(&header).filter(Challenge::wants_more_scopes) {
            login.args(["--add-scope", &challenge.scopes().join(",")]);
        }
        name_client(&mut login, &context, home.path())?;
        if !login.status()?.success() {
            return Err("the login failed".into());
        }
    }
    Err("the server refuses every login".into())
}

fn name_client(login: &mut Command, context: &Value, home: &Path) -> Result<(), Box<dyn Error>> {
    let scenario = std::env::var("MCP_CONFORMANCE_SCENARIO")?;
    if scenario.ends_with("cimd") {
        login.args(["--client-metadata-url", "https://conformance-test.local/client-metadata.json"]);
    }
    login.args(scenario.contains("client-credentials").then_some("--client-credentials"));
    login.args(context["client_id"].as_str().map(|id| format!("--client-id={id}")));
    if let Some(secret) = context["client_secret"].as_str() {
        login.env("SECRET", secret).arg("--client-secret-env=SECRET");
    }
    if let Some(key) = context["private_key_pem"].as_str() {
        std::fs::write(home.join("key.pem"), key)?;
        login.arg("--client-key").arg(home.join("key.pem"));
    }
    Ok(())
}

/// Lists everything, and uses each thing once.
async fn exercise(url: &str, home: &Path, context: &Value) -> Result<(), Gap> {
    let stored = std::fs::read(home.join(".config/mcpwarrant/credentials.json")).unwrap_or_default();
    let stored: Value = serde_json::from_slice(&stored).unwrap_or_default();
    let token = stored["logins"][0]["access_token"]
        .as_str()
        .map(|token| ("authorization".to_owned(), format!("Bearer {token}")));
    let address = Address::Http(Remote { url: url.to_owned(), headers: token.into_iter().collect() });
    let mut session = Session::open(&address, Options::new(Duration::from_secs(10))).await?;

    let tools = session.ask("tools/list", json!({})).await?["tools"].as_array().cloned().unwrap_or_default();
    for tool in &tools {
        let asked =
            context["toolCalls"].as_array().into_iter().flatten().find(|call| call["name"] == tool["name"]);
        let usual = json!({"a": 1, "b": 2, "region": "north", "schema": tools[0]["inputSchema"]});
        match session.call(tool, asked.map_or(usual, |call| call["arguments"].clone())).await {
            Err(gap) if gap.cause == Cause::NeedsLogin => return Err(gap),
            _ => {}
        }
    }
    if std::env::var("MCP_CONFORMANCE_SCENARIO").is_ok_and(|name| name == "http-standard-headers") {
        for (list, method, key) in
            [("resources", "resources/read", "uri"), ("prompts", "prompts/get", "name")]
        {
            let found = session.ask(&format!("{list}/list"), json!({})).await?;
            session.ask(method, json!({key: found[list][0][key]})).await?;
        }
    }
    Ok(())
}
