use proptest::prelude::*;

use super::{Context, find};

/// A repeatable value that looks generated, so that no token-shaped text is in the repository.
fn random(length: usize, seed: u64) -> String {
    const ALPHABET: &[u8] = b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
    let mut state = seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) | 1;
    let next = |_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        char::from(ALPHABET[(state >> 33) as usize % ALPHABET.len()])
    };
    (0..length).map(next).collect()
}

fn found<'a>(text: &'a str, context: Context<'_>) -> Vec<&'a str> {
    find(text, context).into_iter().map(|secret| &text[secret.range]).collect()
}

#[test]
fn a_secret_is_found_exactly_wherever_it_sits() {
    for seed in 0..50 {
        let secret = random(32, seed);
        for (name, template) in [
            ("SERVICE_TOKEN", "§"),
            ("apiKey", " §\n"),
            ("SERVICE_KEY_2", "§"),
            ("Authorization", "Bearer §"),
            ("UPSTREAM", "Basic §"),
            ("--key", "§"),
            ("TOKEN", "${TOKEN:-§}"),
            ("", "${DB_PASSWORD:-§}"),
            ("TOKEN", "§ ${TOKEN}"),
            ("", "--token=§"),
            ("", "serve --api-key § --quiet"),
            ("", "-Dapp.api.token=§"),
            ("", "cd /srv && PGPASSWORD='§' exec serve"),
            ("--header", "X-Api-Key: §"),
            ("--header", "Authorization: Bearer §"),
            ("--config", r#""{\"serviceApiKey\": \"§\"}""#),
            ("HEADERS", r#"{"Authorization":"Bearer §","Accept":"*/*"}"#),
            ("DSN", "Server=db;User Id=sa;Password=§;Encrypt=True"),
            ("", "redis://:§@cache.test:6379/0"),
            ("", "postgres://${DB_USER}:§@db.test/app"),
            ("url", "https://h.test/mcp?tools=web&apiKey=§"),
            ("url", "https://h.test/mcp/s/§/mcp"),
        ] {
            let text = template.replace('§', &secret);
            assert_eq!(found(&text, Context::Setting(name)), [&secret], "{name}: {template}");
        }
    }
}

#[test]
fn short_and_odd_passwords_are_found() {
    for password in ["hunter22", "correct horse battery", "p@$$w0rd!", "Zr$kQ9#a"] {
        assert_eq!(found(password, Context::Setting("MYSQL_PASS")), [password]);
    }
    assert_eq!(found("mysql://app:a@b9/Qz@db.test/app", Context::Setting("")), ["a@b9/Qz"]);
    assert_eq!(found("mysql://app:k9/Qz#1@db.test/app", Context::Setting("")), ["k9/Qz#1"]);
}

#[test]
fn a_prefix_names_the_issuer_even_in_prose() {
    let token = format!("{}_{}", "ghp", random(36, 1));
    let text = format!("see forge;{token}.");
    assert_eq!(found(&text, Context::Prose), [&token]);
    assert_eq!(find(&text, Context::Setting("UPSTREAM"))[0].kind, "a GitHub token");
}

#[test]
fn a_private_key_is_found_and_its_header_alone_is_not() {
    let (header, body) = (format!("-----BEGIN {} KEY-----", "PRIVATE"), format!("\n{}\n", random(120, 2)));
    assert_eq!(found(&format!("{header}{body}-----END"), Context::Prose), [&body]);
    assert_eq!(found(&format!("Starts with {header}\n...\n"), Context::Prose), [""; 0]);
}

#[test]
fn references_placeholders_and_public_values_are_not_secrets() {
    let (id, hash) = (random(33, 3), "3f9a".repeat(10));
    let masked_token = format!("{}_{}", "ghp", "x".repeat(36));
    for (name, text) in [
        ("API_TOKEN", "${API_TOKEN}"),
        ("API_TOKEN", "${API_TOKEN:-}"),
        ("API_TOKEN", "$API_TOKEN"),
        ("API_TOKEN", "%API_TOKEN%"),
        ("API_TOKEN", "{env:API_TOKEN}"),
        ("API_TOKEN", "${{ secrets.API_TOKEN }}"),
        ("API_TOKEN", "op://vault/item9/field"),
        ("API_TOKEN", "<paste it>"),
        ("API_TOKEN", "YOUR_TOKEN"),
        ("API_TOKEN", "my-api-token"),
        ("API_TOKEN", &masked_token),
        ("X-Api-Key", "SERVICE_API_KEY"),
        ("Authorization", "Bearer ${input:token}"),
        ("DB_PASSWORD", "password"),
        ("DB_PASSWORD", "${user_config.password}"),
        ("MAX_TOKENS", "128000"),
        ("TOKEN_FILE", "/run/secrets/a1b2c3"),
        ("APP_CREDENTIALS", "/home/me/keys/sa9"),
        ("APP_CREDENTIALS", r"C:\keys\sa9"),
        ("PWD", "/srv/app"),
        ("AUTH", "oauth2"),
        ("FOLDER_ID", &id),
        ("PUBLIC_KEY", &id),
        ("REVISION", &hash),
        ("", "TOKEN=\"$(vault read -field=t9 kv/app)\" exec serve"),
        ("", "serve --token $TOKEN --password-stdin --no-password quiet"),
        ("", "postgres://app:${DB_PASSWORD}@db.test/app"),
        ("", "postgres://user:password@localhost:5432/app"),
        ("", "https://h.test:8443/@scope/name"),
        ("", "git+ssh://git@h.test/team/tool.git"),
        ("", "@scope/auth-token@1.2.3"),
    ] {
        assert_eq!(found(text, Context::Setting(name)), [""; 0], "{name}: {text}");
    }
}

#[test]
fn documentation_about_secrets_holds_none() {
    for text in [
        "password: the account's password",
        "Use Bearer authentication, or pass token=abc123",
        "Such as postgres://admin:hunter22@localhost/db",
        "A task-runner-for-long-running-background-jobs id",
    ] {
        assert_eq!(found(text, Context::Prose), [""; 0], "{text}");
    }
}

proptest! {
    #[test]
    fn ranges_are_ordered_and_within_any_text(
        text in r#"(token|PASS|Bearer|--key|://|\$\{|:-|é|😀|[ =:@/?&"'\\{}()$%]|[a-zA-Z0-9]{1,20}){0,30}"#
    ) {
        for context in [Context::Prose, Context::Setting("password"), Context::Declared("")] {
            let mut end = 0;
            for secret in find(&text, context) {
                prop_assert!(secret.range.start >= end && text.get(secret.range.clone()).is_some());
                end = secret.range.end;
            }
        }
    }
}
