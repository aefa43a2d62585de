//! Group U: a URL that does not connect.

use std::time::Instant;

use mcpwarrant_document::text::counted;
use mcpwarrant_model::{Cause, Diagnosis, Gap};
use mcpwarrant_wire::{Era, Listing, Options};

use super::{Case, Verdict};

const USUAL_PATHS: [&str; 3] = ["/mcp", "/sse", "/"];

/// A cause, words of which the reason must have one, what that means, and the fix.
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
        "have its certificate mended, or add your own authority to the system's store. Do not turn the check off",
    ),
    (
        "U7",
        &["protocol version", "error -32022", "no revision that we speak"],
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

pub(super) async fn examine(case: &Case<'_>, url: &str, headers: &[(String, String)]) -> Verdict {
    let declared = case.server.transport();
    let list = async |url: &str, era: Option<Era>| {
        let address = crate::remote::address(url, headers.to_vec(), declared);
        mcpwarrant_wire::list(&address, Options { era, ..Options::new(case.patience) }).await
    };
    let started = Instant::now();
    let gap = match list(url, None).await {
        Ok(listing) => {
            let detail = format!(
                "listed in {:.1} s, {}",
                started.elapsed().as_secs_f64(),
                counted(tools(&listing), "tool")
            );
            if let Some(gap) = listing.gaps.first() {
                return Err(Diagnosis::new(
                    "E6",
                    &gap.reason,
                    "that is the server's own error: check its credentials and settings",
                ));
            }
            if Some(listing.transport) != declared && case.server.client.is_some() {
                let name = listing.transport.name();
                return Err(Diagnosis::new(
                    "U5",
                    format!("it speaks `{name}`, which is not what the entry says"),
                    format!("set its `type` to this client's name for `{name}`"),
                ));
            }
            if listing.era == Era::Modern
                && !case.habits.is_modern
                && let Err(gap) = list(url, Some(Era::Legacy)).await
            {
                let summary =
                    format!("it speaks only the newest revision, and {} is not known to", case.client());
                return Err(Diagnosis::new("U7", summary, "upgrade the client")
                    .seen(format!("retry in the older era: {}", gap.reason)));
            }
            return Ok(detail);
        }
        Err(gap) => gap,
    };
    if let Some(diagnosis) =
        by_reason(&gap, headers.iter().any(|(name, _)| name.eq_ignore_ascii_case("authorization")))
    {
        return Err(diagnosis.seen(gap.reason));
    }
    // Only the same origin is tried, since the entry's headers go along.
    for other in url::Url::parse(url)
        .into_iter()
        .flat_map(|own| USUAL_PATHS.map(|path| Some(with_path(&own, path)).filter(|other| *other != own)))
        .flatten()
    {
        if list(other.as_str(), None).await.map_or_else(|gap| gap.cause == Cause::NeedsLogin, |_| true) {
            let diagnosis = Diagnosis::new(
                "U4",
                "there is no MCP endpoint at that path",
                format!("change the path to `{}`", other.path()),
            );
            return Err(diagnosis.seen(gap.reason).seen(format!("retry: `{}` answers", other.path())));
        }
    }
    Err(Diagnosis::new(
        "U4",
        "there is no MCP endpoint at that path, or at the usual ones",
        "take the address from the server's own documentation",
    )
    .seen(gap.reason))
}

fn with_path(url: &url::Url, path: &str) -> url::Url {
    let mut other = url.clone();
    other.set_path(path);
    other
}

fn tools(listing: &Listing) -> usize {
    serde_json::from_str::<serde_json::Value>(&listing.json)
        .ok()
        .and_then(|all| Some(all["tools"].as_array()?.len()))
        .unwrap_or(0)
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
            "the server, or a gateway before it, has failed",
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
