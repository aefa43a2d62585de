//! Finds out which revision of the protocol a server speaks, and opens a session in it.

use std::time::Duration;

use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Cause, Gap, Process};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::timeout;

use crate::message::{Refusal, UNSUPPORTED_VERSION};
use crate::options::{declaration, declined};
use crate::peer::{Answer, Peer};
use crate::transport::Transport;
use crate::{Address, Era, Options, Remote, Result, mirror};

pub const MODERN: &str = "2026-07-28";
/// The revisions that begin with `initialize`, newest first. The last is a pre-release name for 2024-11-05.
pub const LEGACY: [&str; 5] = ["2025-11-25", "2025-06-18", "2025-03-26", "2024-11-05", "2024-10-07"];

const DISCOVER: &str = "server/discover";
const INITIALIZE: &str = "initialize";

/// How long a process may ignore `server/discover` before it is also sent `initialize`.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(3);

const MAX_INPUT_ROUNDS: usize = 8;

pub struct Session {
    pub(crate) peer: Peer,
    pub(crate) greeting: Greeting,
    pub(crate) revision: &'static str,
    options: Options,
}

/// What a server says about itself, in answer to `initialize` or `server/discover`.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub(crate) struct Greeting {
    protocol_version: Option<String>,
    supported_versions: Vec<String>,
    pub capabilities: Option<Box<RawValue>>,
    pub instructions: Option<Box<RawValue>>,
    pub server_info: Option<Box<RawValue>>,
    #[serde(rename = "_meta")]
    meta: Option<Meta>,
}

#[derive(Deserialize)]
struct Meta {
    #[serde(rename = "io.modelcontextprotocol/serverInfo")]
    server_info: Option<Box<RawValue>>,
}

/// How a server answered a handshake. After a refusal, another era or transport may still work.
enum Handshake {
    Accepted(Greeting, &'static str),
    Refused(&'static str, Refusal),
}

impl Session {
    pub async fn open(address: &Address, options: Options) -> Result<Self> {
        let (mut peer, handshake) = match address {
            Address::Process(program) => over_stdio(program, options).await?,
            Address::Http(remote) => over_either(remote, options, [false, true]).await?,
            Address::Sse(remote) => over_either(remote, options, [true, false]).await?,
        };
        match handshake {
            Handshake::Accepted(greeting, revision) => Ok(Self { peer, greeting, revision, options }),
            Handshake::Refused(method, refusal) => {
                peer.transport.close().await;
                Err(Gap::failed(Cause::ProtocolError, format!("it answered `{method}` with {refusal}")))
            }
        }
    }

    pub(crate) fn era(&self) -> Era {
        if self.revision == MODERN { Era::Modern } else { Era::Legacy }
    }

    pub(crate) async fn request(&mut self, method: &str, mut params: Value) -> Result<Answer> {
        if self.revision == MODERN {
            params["_meta"] = modern_meta(self.options);
        }
        self.peer.request(method, params, self.options.timeout).await
    }

    /// Sends a request and returns its final result. Each time the server asks for input first, we decline.
    pub async fn ask(&mut self, method: &str, mut params: Value) -> Result<Value> {
        let failed = |what: String| Gap::failed(Cause::ProtocolError, format!("`{method}` {what}"));
        for _ in 0..MAX_INPUT_ROUNDS {
            let answer = self.request(method, params.clone()).await?;
            let raw = answer.map_err(|refusal| failed(format!("failed with {refusal}")))?;
            let result: Value = serde_json::from_str(raw.get()).map_err(|error| failed(error.to_string()))?;
            let Some(next) = params.as_object_mut().filter(|_| result["resultType"] == "input_required")
            else {
                return Ok(result);
            };
            let asked = result["inputRequests"].as_object().into_iter().flatten();
            let answer = |request: &Value| {
                declined(request["method"].as_str().unwrap_or_default())
                    .unwrap_or_else(|_| json!({"action": "decline"}))
            };
            let answers = asked.map(|(key, request)| (key.clone(), answer(request)));
            next.insert("inputResponses".to_owned(), answers.collect());
            next.remove("requestState");
            next.extend(result.get("requestState").map(|state| ("requestState".to_owned(), state.clone())));
        }
        Err(failed(format!("still asks for input after {MAX_INPUT_ROUNDS} rounds")))
    }

    /// Calls a tool. `tool` is its definition, as the server listed it.
    pub async fn call(&mut self, tool: &Value, arguments: Value) -> Result<Value> {
        let headers = mirror::arguments(&tool["inputSchema"], &arguments);
        self.peer.transport.mirror(headers.map_err(|why| Gap::failed(Cause::Invalid, why))?);
        self.ask("tools/call", json!({"name": tool["name"], "arguments": arguments})).await
    }
}

/// Opens a session with a process. A process keeps to the first era that it sees, so it is restarted to try another.
async fn over_stdio(program: &Process, options: Options) -> Result<(Peer, Handshake)> {
    let start = || Transport::stdio(program).map(Peer::new);
    let mut peer = start()?;
    if let Some(era) = options.era {
        let handshake = match era {
            Era::Modern => discover(&mut peer, options).await,
            Era::Legacy => initialize(&mut peer, options).await,
        };
        return Ok((peer, handshake?));
    }
    // The other half of the time is kept for a restart, in case `server/discover` makes the process hang.
    let attempt = timeout(options.timeout / 2, try_modern(&mut peer, options)).await;
    let is_modern = match attempt {
        Ok(Ok((handshake @ Handshake::Accepted(..), false))) => return Ok((peer, handshake)),
        Ok(Ok((handshake, _))) => matches!(handshake, Handshake::Accepted(..)),
        Ok(Err(gap)) if gap.cause == Cause::OverLimit => return Err(gap),
        Ok(Err(_)) | Err(_) => false,
    };
    peer.transport.close().await;

    if !is_modern {
        let mut peer = start()?;
        match initialize(&mut peer, options).await? {
            Handshake::Refused(_, refusal) if refusal.code() == Some(UNSUPPORTED_VERSION) => {
                peer.transport.close().await
            }
            handshake => return Ok((peer, handshake)),
        }
    }
    let mut peer = start()?;
    let handshake = discover(&mut peer, options).await?;
    Ok((peer, handshake))
}

/// Sends `server/discover`, and also returns whether `initialize` had to follow. Some old servers ignore unknown
/// methods, and only a second request distinguishes them from a server that is slow to start.
async fn try_modern(peer: &mut Peer, options: Options) -> Result<(Handshake, bool)> {
    let id = peer.ask(DISCOVER, json!({"_meta": modern_meta(options)})).await?;
    let (answer, sent_initialize) = match timeout(DISCOVER_TIMEOUT, peer.next_answer()).await {
        Ok(answer) => (answer?, false),
        Err(_) => {
            peer.ask(INITIALIZE, legacy_params(options)).await?;
            (peer.next_answer().await?, true)
        }
    };
    let answer = if answer.0 == Some(id) { answer.1 } else { Err(Refusal::default()) };
    Ok((modern_handshake(answer), sent_initialize))
}

/// Tries both HTTP transports, in the order of `is_sse`. If both fail, the first one's refusal is reported.
async fn over_either(remote: &Remote, options: Options, is_sse: [bool; 2]) -> Result<(Peer, Handshake)> {
    let first = over_http(remote, options, is_sse[0]).await?;
    if let (_, Handshake::Refused(_, refusal)) = &first
        && matches!(refusal.status, Some(400 | 404 | 405 | 406))
        && refusal.code() != Some(UNSUPPORTED_VERSION)
        && let Ok(second @ (_, Handshake::Accepted(..))) = over_http(remote, options, is_sse[1]).await
    {
        return Ok(second);
    }
    Ok(first)
}

async fn over_http(remote: &Remote, options: Options, is_sse: bool) -> Result<(Peer, Handshake)> {
    let mut peer = Peer::new(Transport::http(remote, options, is_sse)?);
    if !is_sse && options.era != Some(Era::Legacy) {
        peer.transport.set_revision(Some(MODERN), true);
        match discover(&mut peer, options).await {
            Ok(handshake @ Handshake::Accepted(..)) => return Ok((peer, handshake)),
            // An old server may answer an unknown method with an empty body or a closed stream.
            Err(gap) if gap.cause != Cause::ProtocolError => return Err(gap),
            _ => peer.transport.set_revision(None, false),
        }
    }
    let handshake = initialize(&mut peer, options).await?;
    Ok((peer, handshake))
}

async fn discover(peer: &mut Peer, options: Options) -> Result<Handshake> {
    let mut ask =
        async || peer.request(DISCOVER, json!({"_meta": modern_meta(options)}), options.timeout).await;
    let names_ours = |refusal: &Refusal| {
        refusal.error["data"]["supported"]
            .as_array()
            .is_some_and(|versions| versions.contains(&MODERN.into()))
    };
    Ok(modern_handshake(match ask().await? {
        // Servers behind one address may differ during a roll-out.
        Err(refusal) if names_ours(&refusal) => ask().await?,
        answer => answer,
    }))
}

fn modern_handshake(answer: Answer) -> Handshake {
    match answer.map(|result| serde_json::from_str::<Greeting>(result.get()).unwrap_or_default()) {
        Ok(mut greeting) if greeting.supported_versions.iter().any(|version| version == MODERN) => {
            greeting.server_info =
                greeting.meta.take().and_then(|meta| meta.server_info).or(greeting.server_info);
            Handshake::Accepted(greeting, MODERN)
        }
        Ok(_) => Handshake::Refused(
            DISCOVER,
            Refusal { status: None, error: "it offers no revision that mcpwarrant speaks".into() },
        ),
        Err(refusal) => Handshake::Refused(DISCOVER, refusal),
    }
}

async fn initialize(peer: &mut Peer, options: Options) -> Result<Handshake> {
    let result = match peer.request(INITIALIZE, legacy_params(options), options.timeout).await? {
        Ok(result) => result,
        Err(refusal) => return Ok(Handshake::Refused(INITIALIZE, refusal)),
    };
    let broken =
        |what: String| Gap::failed(Cause::ProtocolError, format!("it answered `{INITIALIZE}` with {what}"));
    let greeting: Greeting =
        serde_json::from_str(result.get()).map_err(|_| broken("a malformed result".to_owned()))?;
    let named =
        greeting.protocol_version.as_deref().ok_or_else(|| broken("no protocol version".to_owned()))?;
    let revision = LEGACY.into_iter().find(|known| *known == named);
    let revision =
        revision.ok_or_else(|| broken(format!("the unknown protocol version `{}`", shorten(named, 40))))?;
    peer.transport.set_revision(Some(revision), false);
    peer.notify("notifications/initialized", options.timeout).await?;
    Ok(Handshake::Accepted(greeting, revision))
}

fn identity(options: Options) -> Value {
    json!({"name": options.client.0, "version": options.client.1})
}

pub fn legacy_params(options: Options) -> Value {
    json!({"protocolVersion": LEGACY[0], "capabilities": declaration(options.capabilities), "clientInfo": identity(options)})
}

pub fn modern_meta(options: Options) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": MODERN,
        "io.modelcontextprotocol/clientCapabilities": declaration(options.capabilities),
        "io.modelcontextprotocol/clientInfo": identity(options),
    })
}
