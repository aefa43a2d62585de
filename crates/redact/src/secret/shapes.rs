//! Finds private keys, and the tokens that their issuer marks with a prefix.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};

use super::{Basis, Secret, keys, values};
use crate::Confidence;
use mcpwarrant_document::text::long_runs;

/// Each row has a prefix, the minimum length of what follows it, and the kind. Longer prefixes come first.
const TOKENS: &[(&str, usize, &str)] = &[
    ("github_pat_", 30, "a GitHub token"),
    ("ghp_", 30, "a GitHub token"),
    ("gho_", 30, "a GitHub token"),
    ("ghu_", 30, "a GitHub token"),
    ("ghs_", 30, "a GitHub token"),
    ("ghr_", 30, "a GitHub token"),
    ("glpat-", 20, "a GitLab token"),
    ("glsa_", 30, "a Grafana token"),
    ("sk-ant-", 30, "an Anthropic API key"),
    ("sk-proj-", 30, "an OpenAI API key"),
    ("sk-svcacct-", 30, "an OpenAI API key"),
    ("sk-or-", 30, "an OpenRouter API key"),
    ("sk-", 30, "an API key"),
    ("sk_live_", 16, "a Stripe key"),
    ("sk_test_", 16, "a Stripe test key"),
    ("rk_live_", 16, "a Stripe key"),
    ("whsec_", 24, "a webhook signing secret"),
    ("xoxb-", 20, "a Slack token"),
    ("xoxp-", 20, "a Slack token"),
    ("xoxc-", 20, "a Slack token"),
    ("xoxd-", 20, "a Slack token"),
    ("xapp-", 20, "a Slack token"),
    ("AKIA", 16, "an AWS access key"),
    ("ASIA", 16, "an AWS access key"),
    ("AIza", 35, "a Google API key"),
    ("GOCSPX-", 20, "a Google client secret"),
    ("ya29.", 30, "a Google access token"),
    ("hf_", 30, "a Hugging Face token"),
    ("npm_", 36, "an npm token"),
    ("pypi-", 50, "a PyPI token"),
    ("dckr_pat_", 20, "a Docker Hub token"),
    ("ntn_", 30, "a Notion token"),
    ("secret_", 40, "a Notion token"),
    ("lin_api_", 30, "a Linear API key"),
    ("figd_", 30, "a Figma token"),
    ("napi_", 60, "a Neon API key"),
    ("sbp_", 36, "a Supabase token"),
    ("sb_secret_", 20, "a Supabase key"),
    ("sntrys_", 30, "a Sentry token"),
    ("sntryu_", 30, "a Sentry token"),
    ("shpat_", 30, "a Shopify token"),
    ("dop_v1_", 40, "a DigitalOcean token"),
    ("dapi", 32, "a Databricks token"),
    ("ATATT", 40, "an Atlassian token"),
    ("PMAK-", 40, "a Postman API key"),
    ("SG.", 50, "a SendGrid key"),
    ("pplx-", 40, "a Perplexity API key"),
    ("tvly-", 24, "a Tavily API key"),
    ("gsk_", 40, "a Groq API key"),
    ("xai-", 40, "an xAI API key"),
    ("r8_", 32, "a Replicate token"),
    ("apify_api_", 30, "an Apify token"),
    ("ctx7sk-", 30, "a Context7 API key"),
    ("hvs.", 24, "a Vault token"),
    ("sk.eyJ", 40, "a Mapbox secret token"),
    ("eyJ", 40, JWT),
];

pub(super) const JWT: &str = "a JSON Web Token";
const SHORTEST_TOKEN: usize = 20;
/// Bounds the work on a long run of token characters, such as an embedded image.
const LONGEST_TOKEN: usize = 4096;

pub(super) fn find(text: &str, found: &mut Vec<Secret>) {
    let mut has_key = keys::has_marker(text);
    for run in long_runs(text, SHORTEST_TOKEN, |byte| {
        byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'-' | b'.')
    }) {
        let before = &text[..run.start];
        found.extend(
            in_run(&text[run.clone()], run.start, before.ends_with('\\')).filter(|_| !ends_in_base64(before)),
        );
        has_key = has_key || keys::starts_key(&text[run]);
    }
    if has_key {
        keys::find(text, found);
    }
}

/// Whether `key` says by its own format that it is meant to be shipped to browsers.
pub(super) fn is_published(key: &str) -> bool {
    const PREFIXES: [&str; 5] = ["sb_publishable_", "pk_live_", "pk_test_", "pk.eyJ", "phc_"];
    let is_anonymous = || {
        let claims = BASE64_URL_SAFE_NO_PAD.decode(key.strip_prefix("eyJ")?.split('.').nth(1)?).ok()?;
        Some(String::from_utf8(claims).ok()?.replace(' ', "").contains(r#""role":"anon""#))
    };
    let is_one_key = key.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte));
    is_one_key && (PREFIXES.iter().any(|prefix| key.starts_with(prefix)) || is_anonymous() == Some(true))
}

/// A token starts a run or follows punctuation in it, as in `bot-ghp_…`, or follows an escape such as `\n`.
fn in_run(run: &str, offset: usize, after_backslash: bool) -> Option<Secret> {
    let inner = run.match_indices(['_', '-', '.']).map(|(at, _)| at + 1).take(4);
    [0].into_iter().chain(after_backslash.then_some(1)).chain(inner).find_map(|start| {
        let candidate = &run[start..];
        let (prefix, min_length, kind) = TOKENS.iter().find(|(prefix, ..)| {
            prefix.as_bytes().first() == candidate.as_bytes().first() && candidate.starts_with(prefix)
        })?;
        let dotted = prefix.contains('.') || *kind == JWT;
        let token = if dotted { candidate.trim_end_matches('.') } else { candidate.split('.').next()? };
        let body = token.get(prefix.len()..token.len().min(LONGEST_TOKEN))?;
        let well_formed = match *prefix {
            "AKIA" | "ASIA" => {
                body.len() == *min_length && !body.contains(char::is_lowercase) && !body.contains(['_', '-'])
            }
            "eyJ" => body.split('.').count() == 3 && !run.starts_with("pk."),
            _ => !values::is_made_of_words(body),
        };
        (well_formed && body.len() >= *min_length && !values::is_placeholder(body)).then(|| {
            Secret::new(offset + start..offset + start + token.len(), kind, Confidence::High, Basis::Format)
        })
    })
}

/// Whether what follows is in the middle of an encoded file, where any prefix turns up by chance.
fn ends_in_base64(text: &str) -> bool {
    const MIN_BASE64_LENGTH: usize = 60;
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/');
    let tail =
        text.as_bytes().iter().rev().take(2 * MIN_BASE64_LENGTH).filter(|byte| !b"\r\n\\".contains(byte));
    let digits: String = tail.take_while(|byte| is_digit(byte)).map(|byte| char::from(*byte)).collect();
    // In a list of keys, each line is shorter.
    let has_long_line = text.as_bytes()[text.len().saturating_sub(2 * MIN_BASE64_LENGTH)..]
        .split(|byte| *byte == b'\n')
        .any(|line| line.len() >= MIN_BASE64_LENGTH);
    digits.len() >= MIN_BASE64_LENGTH
        && has_long_line
        && digits.contains(char::is_uppercase)
        && digits.contains(char::is_lowercase)
        && values::is_random(&digits)
}
