//! The evidence file. A replay takes only probe ids and verdicts from it: its exchanges are for people.

use mcpwarrant_model::SafeText;
use mcpwarrant_model::probe::{Note, Probe, Topic, Verdict};
use mcpwarrant_model::text::shorten;
use serde::Deserialize;
use serde_json::{Value, json};

const VERSION: u64 = 1;

#[derive(Deserialize)]
pub struct Evidence {
    pub server: Server,
    pub probes: Vec<Recorded>,
    /// When, as in RFC 3339.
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
    /// `None` for a process.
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
        match serde_json::from_str::<Header>(text).map_err(damaged)?.evidence_version.get() {
            VERSION => serde_json::from_str(text).map_err(damaged),
            newer => Err(format!(
                "it has format version {newer}, and this mcpwarrant reads up to {VERSION}: upgrade mcpwarrant"
            )),
        }
    }
}

pub fn to_text(
    name: &SafeText,
    url: Option<&SafeText>,
    time: &str,
    probes: &[Probe],
    notes: &[Note],
) -> String {
    let probe = |probe: &Probe| {
        let checks = probe.checks.iter().map(|check| {
            json!({
                "revision": check.revision,
                "condition": check.condition,
                "verdict": check.verdict,
                "observed": check.observed,
                "exchanges": check.exchanges,
            })
        });
        json!({"id": probe.id, "verdict": probe.verdict, "reason": probe.reason, "checks": checks.collect::<Value>()})
    };
    let document = json!({
        "evidence_version": VERSION,
        "version": env!("CARGO_PKG_VERSION"),
        "recorded": time,
        "server": {"name": name, "url": url},
        "probes": probes.iter().map(probe).collect::<Value>(),
        "notes": notes,
    });
    format!("{document:#}\n")
}
