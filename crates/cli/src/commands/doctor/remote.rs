//! Diagnoses a remote server that does not connect (group U).

use std::time::Instant;

use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Cause, Diagnosis, Gap};
use mcpwarrant_wire::{Era, Listing, Options};

use super::{CHECK_ITS_SETTINGS, Health, Subject};

const USUAL_PATHS: [&str; 3] = ["/mcp", "/sse", "/"];

/// Each row has a diagnosis code, the words in an error that point to it, its summary and its fix.
const SIGNATURES: [(&str, &[&str], &str, &str); 5] = [
    (
        "U1",
        &["lookup address", "No such host", "dns error"],
        "its host name does not resolve",
        "correct the name, or connect to the network that has it",
    ),
    (
        "U3",
        &["does not speak TLS"],
        "the port does not speak TLS",
        "correct the port; use `http://` only for a server on this machine",
    ),
    (
        "U3",
        &["certificate", "Certificate", "tls ", "TLS", "fatal alert"],
        "its certificate or its TLS is not accepted",
        "have its certificate fixed, or add your own authority to the system's store. Do not turn the check off",
    ),
    (
        "U7",
        &["protocol version", "error -32022", "offers no revision"],
        "it speaks no revision that we know",
        "upgrade whichever side is older",
    ),
    (
        "U2",
        &["could not be reached"],
        "nothing answers at that address",
        "start the server, or correct the host and the port",
    ),
];

pub(super) async fn examine(subject: &Subject<'_>, url: &str, headers: &[(String, String)]) -> Health {
    let declared = subject.server.transport();
    let list = async |url: &str, era: Option<Era>| {
        let address = crate::remote::address(url, headers.to_vec(), declared);
        mcpwarrant_wire::list(&address, Options { era, ..Options::new(subject.timeout) }).await
    };
    let started = Instant::now();
    let gap = match list(url, None).await {
        Ok(listing) => {
            let (seconds, tools) = (started.elapsed().as_secs_f64(), counted(tools(&listing), "tool"));
            if let Some(gap) = listing.gaps.first() {
                return Err(Diagnosis::new("E6", &gap.reason, CHECK_ITS_SETTINGS));
            }
            if Some(listing.transport) != declared && subject.server.client.is_some() {
                let name = listing.transport.name();
                let summary = format!("it speaks `{name}`, which is not what the entry says");
                let fix = format!("set its `type` to this client's name for `{name}`");
                return Err(Diagnosis::new("U5", summary, fix));
            }
            if listing.era == Era::Modern
                && !subject.start_behavior.is_modern
                && let Err(gap) = list(url, Some(Era::Legacy)).await
            {
                let summary = format!(
                    "it speaks only the newest revision, and {} is not known to support it",
                    subject.client()
                );
                return Err(Diagnosis::new("U7", summary, "upgrade the client")
                    .seen(format!("retry with an older revision: {}", gap.reason)));
            }
            return Ok(format!("listed in {seconds:.1} s, {tools}"));
        }
        Err(gap) => gap,
    };
    let has_token = headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization"));
    if let Some(diagnosis) = by_reason(&gap, has_token) {
        return Err(diagnosis.seen(gap.reason));
    }
    // Only other paths on the same origin are tried, because the entry's headers are sent too.
    for other in url::Url::parse(url)
        .into_iter()
        .flat_map(|own| USUAL_PATHS.map(|path| Some(with_path(&own, path)).filter(|other| *other != own)))
        .flatten()
    {
        if list(other.as_str(), None).await.map_or_else(|gap| gap.cause == Cause::NeedsLogin, |_| true) {
            let fix = format!("change the path to `{}`", other.path());
            let diagnosis = Diagnosis::new("U4", "there is no MCP endpoint at that path", fix);
            return Err(diagnosis.seen(gap.reason).seen(format!("retry: `{}` answers", other.path())));
        }
    }
    let summary = "there is no MCP endpoint at that path, or at the usual ones";
    Err(Diagnosis::new("U4", summary, "take the address from the server's own documentation")
        .seen(gap.reason))
}

fn with_path(url: &url::Url, path: &str) -> url::Url {
    let mut other = url.clone();
    other.set_path(path);
    other
}

fn tools(listing: &Listing) -> usize {
    let catalog: serde_json::Value = listing.json.parse().unwrap_or_default();
    catalog["tools"].as_array().map_or(0, Vec::len)
}

fn by_reason(gap: &Gap, has_token: bool) -> Option<Diagnosis> {
    Some(match gap.cause {
        Cause::NeedsLogin if has_token => {
            Diagnosis::new("U6", "it refuses the token", "get a new token, with no more scopes than it needs")
        }
        Cause::NeedsLogin => Diagnosis::new(
            "U6",
            "it wants a login",
            "sign in through your client, or send a token in a header; `mcpwarrant login` lets doctor go on",
        )
        .widening(),
        Cause::TimedOut => Diagnosis::new(
            "U8",
            "it does not answer in time",
            "check your proxy and firewall. Nothing shows that a longer limit would help",
        ),
        Cause::Invalid | Cause::Unsupported => {
            Diagnosis::new("U0", "its URL or a header cannot be used", "correct the entry")
        }
        _ if gap.reason.contains("HTTP status 5") => Diagnosis::new(
            "U0",
            "the server, or a gateway in front of it, has failed",
            "try later, or tell whoever runs it",
        ),
        _ => {
            let (cause, _, summary, fix) = SIGNATURES
                .into_iter()
                .find(|(_, words, ..)| words.iter().any(|word| gap.reason.contains(word)))?;
            Diagnosis::new(cause, summary, fix)
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_to_connect_is_told_by_its_root_cause() {
        for (words, cause) in [
            ("failed to lookup address information: Name or service not known", "U1"),
            ("No such host is known. (os error 11001)", "U1"),
            ("invalid peer certificate: UnknownIssuer", "U3"),
            ("Connection refused (os error 111)", "U2"),
        ] {
            let gap = Gap::failed(Cause::Unreachable, format!("it could not be reached: {words}"));
            assert_eq!(by_reason(&gap, false).unwrap().cause, cause);
        }
    }
}
