//! Reads and writes the evidence file. A replay uses only its probe ids and verdicts. The exchanges are for people.

use mcpwarrant_document::limits;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::SafeText;
use mcpwarrant_model::probe::{Check, Exchange, Note, Probe, Topic, Verdict};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const VERSION: u64 = 1;

#[derive(Deserialize)]
pub struct Evidence {
    pub server: Server,
    pub probes: Vec<Recorded>,
    /// When the probes ran, in RFC 3339 format.
    #[serde(default)]
    pub recorded: String,
    #[serde(default)]
    pub notes: Vec<Noted>,
}

#[derive(Deserialize)]
pub struct Noted {
    pub topic: Topic,
    pub is_good: bool,
}

#[derive(Deserialize)]
pub struct Server {
    pub name: String,
    /// It is `None` for a process.
    pub url: Option<String>,
}

#[derive(Deserialize)]
pub struct Recorded {
    pub id: String,
    pub verdict: Verdict,
    #[serde(default)]
    pub reason: String,
}

impl Evidence {
    pub fn parse(text: &str) -> Result<Self, String> {
        #[derive(Deserialize)]
        struct Header {
            evidence_version: std::num::NonZeroU64,
        }
        let damaged = |error: serde_json::Error| {
            format!("it is no evidence file of `probe --evidence`: {}", shorten(&error.to_string(), 200))
        };
        limits::check_json(text).map_err(|why| format!("it is {why}"))?;
        match serde_json::from_str::<Header>(text).map_err(damaged)?.evidence_version.get() {
            VERSION => serde_json::from_str(text).map_err(damaged),
            newer => Err(format!(
                "it has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
            )),
        }
    }
}

/// What a run of `probe` sent and received, with secrets masked.
#[derive(Serialize, JsonSchema)]
#[schemars(title = "Evidence")]
struct EvidenceFile<'a> {
    evidence_version: u64,
    /// The version of mcpwarrant that wrote the file.
    version: &'a str,
    /// When the probes ran, in RFC 3339 format.
    recorded: &'a str,
    server: WrittenServer<'a>,
    probes: Vec<WrittenProbe<'a>>,
    #[schemars(default, skip_serializing_if = "<[Note]>::is_empty")]
    notes: &'a [Note],
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Server")]
struct WrittenServer<'a> {
    name: &'a SafeText,
    /// The server's URL, or null for a process.
    url: Option<&'a SafeText>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Probe")]
struct WrittenProbe<'a> {
    id: &'a str,
    verdict: Verdict,
    reason: &'a SafeText,
    checks: Vec<WrittenCheck<'a>>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Check")]
struct WrittenCheck<'a> {
    revision: Option<&'a str>,
    condition: &'a SafeText,
    verdict: Verdict,
    observed: &'a SafeText,
    exchanges: &'a [Exchange],
}

impl<'a> From<&'a Probe> for WrittenProbe<'a> {
    fn from(probe: &'a Probe) -> Self {
        let checks =
            probe.checks.iter().map(|Check { revision, condition, verdict, observed, exchanges }| {
                WrittenCheck { revision: *revision, condition, verdict: *verdict, observed, exchanges }
            });
        Self {
            id: probe.id.as_str(),
            verdict: probe.verdict,
            reason: &probe.reason,
            checks: checks.collect(),
        }
    }
}

pub fn schema() -> Value {
    schemars::schema_for!(EvidenceFile<'_>).to_value()
}

pub fn to_text(
    name: &SafeText,
    url: Option<&SafeText>,
    time: &str,
    probes: &[Probe],
    notes: &[Note],
) -> String {
    let document = EvidenceFile {
        evidence_version: VERSION,
        version: env!("CARGO_PKG_VERSION"),
        recorded: time,
        server: WrittenServer { name, url },
        probes: probes.iter().map(WrittenProbe::from).collect(),
        notes,
    };
    format!("{:#}\n", json!(document))
}
