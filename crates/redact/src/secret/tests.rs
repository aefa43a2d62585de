use proptest::prelude::*;

use super::{Context, certain, find, possible};
use crate::Redactor;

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
            ("", "jdbc:mysql://db.test/app?user=a&password=§&useSSL=true"),
            ("", "jdbc:sqlserver://db.test:1433;user=a;password=§;encrypt=true"),
            ("", "jdbc:oracle:thin:scott/§@//db.test:1521/app"),
            ("", "host=db.test password='§' sslmode=require"),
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
    assert_eq!(found("Server=db;PWD={Summer;2024};UID=sa", Context::Setting("")), ["Summer;2024"]);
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
    assert_eq!(found(&format!("{header}{body}{}", header.replace("BEGIN", "END")), Context::Prose), [&body]);
    assert_eq!(found(&format!("{header}{body}and so on"), Context::Prose), [body.trim_end()]);
    assert_eq!(found(&format!("Starts with {header}\n...\n"), Context::Prose), [""; 0]);
}

fn pem(label: &str, headers: &str, lines: &[String]) -> String {
    format!("-----BEGIN {label}-----\n{headers}{}\n-----END {label}-----\n", lines.join("\n"))
}

/// `text` with what is certainly a secret taken out.
fn rest(text: &str, name: &str) -> String {
    let mut rest = text.to_owned();
    certain(text, name, &Redactor::new(&[]))
        .into_iter()
        .rev()
        .for_each(|secret| rest.replace_range(secret.range, ""));
    rest
}

#[test]
fn a_private_key_is_found_in_any_layout_and_a_certificate_in_none() {
    let lines = [random(64, 1), random(64, 2), random(64, 3), random(18, 4) + "=="];
    let private = |kind: &str| format!("{kind}{} KEY", "PRIVATE");
    let layouts: [fn(&str) -> String; 9] = [
        str::to_owned,
        |key| key.lines().zip(1..).map(|(line, number)| format!("{number:6}\t{line}\r\n")).collect(),
        |key| key.lines().map(|line| format!("+{line}\n")).collect(),
        |key| key.lines().map(|line| format!("deploy/keys/server.pem:7:{line}\n")).collect(),
        |key| key.lines().map(|line| format!("  \"{line}\\n\" +\n")).collect(),
        |key| format!("{key:?}"),
        |key| key.replace('\n', " "),
        |key| key.replace('\n', "<br>"),
        |key| key.lines().skip(1).map(|line| format!("# {line}\n")).collect(),
    ];
    for layout in layouts {
        for (label, headers) in [
            (private(""), ""),
            (private("OPENSSH "), ""),
            (private("RSA "), "Proc-Type: 4,ENCRYPTED\nDEK-Info: AES-128-CBC,0A1B2C3D\n\n"),
            (private("PGP ") + " BLOCK", "Version: 2\n\n"),
        ] {
            let left = rest(&layout(&pem(&label, headers, &lines)), "");
            assert!(lines.iter().all(|line| !left.contains(&line[2..16])), "{left}");
        }
        let certificate = layout(&pem("CERTIFICATE", "", &lines));
        assert_eq!(rest(&certificate, ""), certificate);
        let both = layout(
            &(pem("CERTIFICATE", "", &lines[..2]) + &pem(&private(""), "", &[random(64, 8), random(64, 9)])),
        );
        assert!(rest(&both, "").contains(&lines[1]) && !rest(&both, "").contains(&random(64, 9)), "{both}");
    }
}

#[test]
fn a_private_key_is_found_with_no_marker_and_code_that_names_a_marker_holds_none() {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let der = |start: &[u8]| BASE64_STANDARD.encode([start, random(90, 1).as_bytes()].concat());
    let file = pem(&format!("{} KEY", "PRIVATE"), "", &[random(64, 1)]);
    for key in
        [der(&[0x30, 0x82, 4, 0xbd, 2, 1, 0, 0x30]), der(b"openssh-key-v1\0"), BASE64_STANDARD.encode(file)]
    {
        assert_eq!(rest(&format!("DATA={key}\n"), ""), "DATA=\n");
    }
    let putty = format!("Private-Lines: 2\n{}\n{}\nPrivate-MAC: 0a", random(64, 1), random(64, 2));
    assert_eq!(rest(&putty, ""), "Private-Lines:Private-MAC: 0a");
    let code = format!(
        "if (text.startsWith('-----BEGIN {} KEY-----')) {{\n  check('{}');\n}}",
        "PRIVATE",
        random(64, 3)
    );
    for honest in [code, der(&[0x30, 0x82, 4, 0xbd, 0x30, 0x82])] {
        assert_eq!(rest(&honest, ""), honest);
    }
}

#[test]
fn data_loses_only_what_is_certainly_a_secret() {
    let (value, key_name) = (random(32, 1), format!("{}{}", "AKIA", random(16, 2).to_uppercase()));
    let web_token = format!("{0}{1}.{0}{1}.{1}", "eyJ", random(30, 3));
    for (name, text) in [
        ("doc_token", value.clone()),
        ("", format!(r#"{{"resumeToken": "{value}", "idempotency_key": "{value}"}}"#)),
        ("", format!("UPLOAD_TOKEN={value}")),
        ("", format!("https://a.test/f?X-Amz-Credential={key_name}%2F20260101%2Fs3&X-Amz-Signature={value}")),
        ("", format!("https://a.test/f?AWSAccessKeyId={key_name}&Signature={value}")),
        ("", format!("https://a.test/f?sv=1&sig={value} and https://a.test/f?token={web_token}")),
        (
            "",
            "password = readSecret2(argv[1]); password: Option<Utf8String>; password=self.b64Pw1".to_owned(),
        ),
        ("", "DB_PASSWORD=get_value(arg1)\nSALT_PASSWORD=base64.b64encode(x)".to_owned()),
        ("", "connect(\n    password=secrets2024,\n)\npassword=config.pw12345".to_owned()),
        ("", "secret = base64UrlDecode(raw); f({apiKey: base64UrlEncode(x)})".to_owned()),
        ("", "secret: Uint8ArrayOrString;\nconst secret = ed25519PrivateKey;".to_owned()),
        ("password", "must be at least 8 characters".to_owned()),
        ("", "MSG_PASS=\"All of it is fine\"".to_owned()),
        ("", "Such as postgres://admin:hunter22@localhost/db".to_owned()),
    ] {
        assert_eq!(rest(&text, name), text);
    }
    for (name, text, left) in [
        ("client_secret", value.clone(), ""),
        ("password", format!("{}\"{}", &value[..12], &value[12..]), ""),
        ("", format!("AWS_SECRET_ACCESS_KEY={value}\nA=1"), "AWS_SECRET_ACCESS_KEY=\nA=1"),
        ("", format!("AWS_ACCESS_KEY_ID={key_name}"), "AWS_ACCESS_KEY_ID="),
        ("", format!("Cookie: {web_token}"), "Cookie: "),
        ("", format!("const secret = {value};"), "const secret = ;"),
        ("", "SMTP_PASS=\"quiet horse under lamp\"".to_owned(), "SMTP_PASS=\"\""),
        ("SMTP_PASS", "quiet horse under lamp".to_owned(), ""),
        ("dbPassword", "Summer2024!".to_owned(), ""),
        ("", "db.user=app\ndb.password=Summer2024!".to_owned(), "db.user=app\ndb.password="),
        ("", "DB_PASSWORD=Summer&(2024)\nA=1".to_owned(), "DB_PASSWORD=\nA=1"),
        ("", "Server=db;Uid=sa;Pwd=Winter 2024!;Encrypt=yes".to_owned(), "Server=db;Uid=sa;Pwd=;Encrypt=yes"),
        ("", "postgres://app:Autumn2024@db.acme.test/app".to_owned(), "postgres://app:@db.acme.test/app"),
    ] {
        assert_eq!(rest(&text, name), left);
    }
}

#[test]
fn a_key_that_is_meant_to_be_published_is_no_secret_and_its_private_twin_is() {
    use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
    let web_token = |role: &str| {
        let parts =
            [r#"{"alg":"HS256"}"#.to_owned(), format!(r#"{{"iss":"db","role":"{role}"}}"#), random(32, 1)];
        parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part)).join(".")
    };
    let prefixed = |prefix: &str| format!("{prefix}_{}", random(30, 2));
    for (public, private) in [
        (web_token("anon"), web_token("service_role")),
        (prefixed("sb_publishable"), prefixed("sb_secret")),
        (prefixed("pk_live"), prefixed("sk_live")),
    ] {
        assert_eq!(found(&public, Context::Setting("ANON_API_KEY")), [""; 0]);
        assert_eq!(found(&private, Context::Setting("ANON_API_KEY")), [&private]);
    }
}

#[test]
fn a_password_of_words_counts_beside_a_real_host_and_a_stand_in_does_not() {
    let password_in =
        |login: &str| found(&format!("postgres://app:{login}/app"), Context::Setting("")).join("");
    assert_eq!(password_in("orchard_secret@db.acme.test"), "orchard_secret");
    for login in
        ["my_db_password@db.acme.test", "mysecretpassword@db.acme.test", "orchard_secret@db.example.com"]
    {
        assert_eq!(password_in(login), "", "{login}");
    }
}

#[test]
fn a_row_of_digits_or_brackets_does_not_make_a_placeholder() {
    let random = random(14, 1);
    for password in
        [format!("{random}123456"), format!("[{random}]"), format!("<{random}>"), "Summer123456".to_owned()]
    {
        assert_eq!(found(&password, Context::Setting("--password")), [&password]);
    }
    for text in ["123456", "abcdef123456", "[password]", "<your password>", "password123456", "xxxxxxxx"] {
        assert_eq!(found(text, Context::Setting("--password")), [""; 0], "{text}");
    }
    assert_eq!(
        found(&format!("{}-{}", "sk", "1234567890abcdef".repeat(2)), Context::Setting("API_KEY")),
        [""; 0]
    );
}

#[test]
fn an_argument_that_may_be_a_secret_is_told_from_one_that_is_not() {
    let (key, hex) = (random(24, 1), "3f9a0c71".repeat(4));
    let hidden = |flag: &str, text: &str| {
        Vec::from_iter(possible(text, flag).into_iter().map(|found| text[found.range].to_owned()))
    };
    for (flag, template, value) in [
        ("", "§", &*hex),
        ("", "§", &format!("acme_{}", key.to_lowercase())),
        ("", "§", "0b9c2f6e-51d4-4c0a-9e37-7a1d8f3b6c52"),
        ("", "--connect=§", &key),
        ("-c", "cd /srv && serve § --quiet", &key),
        ("", "-p§", "Zr4kQ9#a"),
        ("-p", "§", "Zr4kQ9a1"),
        ("", "-p§", "Summer2024"),
        ("-p", "§", "Summer2024"),
        ("", "user:§@host/db", "Spring2024"),
        ("--conn", "scott/§@orcl", "tigers"),
        ("", "scott/§@db:1521/xe", "tigers"),
        ("", "§", "Winter2024"),
        ("--pin", "§", "83920174"),
        ("--hook", "https://hooks.test/send/§?wait=1", &key),
        ("--token", "§", "hunter2"),
        ("--password", "§", "$ecret99"),
        ("--auth", "§", "admin:letmein"),
    ] {
        assert_eq!(hidden(flag, &template.replace('§', value)), [value], "{template}");
    }
    for (flag, text) in [
        ("--project-id", &*hex),
        ("", &format!("/nix/store/{hex}/bin/node")),
        ("", &format!("dist/{hex}/index.js")),
        ("", "@modelcontextprotocol/server-filesystem@2026.8.31"),
        ("", "mcp-server-sqlite3-readonly"),
        ("-p", "8080:8080"),
        ("--port", "83920174"),
        ("--database", "Sales2024"),
        ("", "acme/widgets@sha256:0a1b"),
        ("", &format!("https://code.test/acme/{hex}3f9a0c71/install.sh")),
        ("", "-python3"),
        ("--repo", "Acme/Widgets2@main"),
        ("", "npm:notes-mcp2@1.0.0"),
        ("--auth", "oauth2"),
        ("--token", "${API_TOKEN}"),
        ("--token", "[secret:TOKEN]"),
    ] {
        assert_eq!(hidden(flag, text), [""; 0], "{text}");
    }
}

#[test]
fn references_placeholders_and_public_values_are_not_secrets() {
    let (id, hash) = (random(33, 3), "3f9a".repeat(10));
    let masked_token = format!("{}_{}", "ghp", "x".repeat(36));
    for (name, text) in [
        ("API_TOKEN", "${API_TOKEN}"),
        ("API_TOKEN", "${API_TOKEN:-}"),
        ("API_TOKEN", "$API_TOKEN"),
        ("API_TOKEN", "[secret:API_TOKEN_2]"),
        ("DB_PASSWORD", "${DB_PASSWORD:-[secret:DB_PASSWORD_2]}"),
        ("", "postgres://app:[secret:PASSWORD]@db.test/app"),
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
    #![proptest_config(ProptestConfig::with_cases(2_000))]

    #[test]
    fn a_password_with_any_marks_is_found_whole(marks in "[ -#%-z|~]{1,3}", seed in 0..1000_u64, place in 0..9_usize) {
        let (head, tail) = (format!("k7{}", random(6, seed)), random(10, seed + 1));
        let password = format!("{head}{marks}{tail}");
        prop_assume!(!password.contains("://") && !super::is_placeholder(&password));
        // With no quotes, a space and then a flag or a path read as the next word of a command.
        prop_assume!(![" -", " /", " ./"].iter().any(|start| marks.contains(start)) || ![2, 8].contains(&place));
        let (name, text) = match place {
            0 => ("--password", password.clone()),
            1 => ("-e", format!("DB_PASSWORD={password}")),
            2 => ("", format!("--db-password={password}")),
            3 => ("", format!("Server=db;UID=sa;PWD={{{password}}};Encrypt=yes")),
            4 => ("", format!("Server=db;User Id=sa;Password='{}';Encrypt=yes", password.replace('\'', "''"))),
            5 => ("-c", format!("cd /srv && DB_PASSWORD='{}' serve", password.replace('\'', r"'\''"))),
            6 => ("--config", format!(r#"{{"password":{password:?},"port":1}}"#)),
            7 => ("--config", format!("{:?}", format!(r#"{{"password":{password:?},"port":1}}"#))),
            _ => ("", format!("postgres://app:{password}@db.test/app")),
        };
        let found = found(&text, Context::Setting(name));
        prop_assert!(found.iter().any(|secret| secret.contains(&head) && secret.contains(&tail)), "{}: {:?}", text, found);
    }

    #[test]
    fn ranges_are_ordered_and_within_any_text(
        text in r#"(token|PASS|pwd|;|-p|-----BEGIN PRIVATE KEY|-----END |-----|\n|jdbc:oracle:|Bearer|--key|://|\$\{|:-|é|😀|[ =:@/?&"'\\{}()$%]|[a-zA-Z0-9]{1,40}){0,30}"#
    ) {
        for context in [Context::Prose, Context::Data, Context::Setting("password"), Context::Declared("")] {
            let mut end = 0;
            for secret in find(&text, context) {
                prop_assert!(secret.range.start >= end && text.get(secret.range.clone()).is_some());
                end = secret.range.end;
            }
        }
        let ranges = certain(&text, "password", &Redactor::new(&[])).into_iter().map(|secret| secret.range);
        prop_assert!(ranges.chain(possible(&text, "").into_iter().map(|found| found.range)).all(|range| text.get(range).is_some()));
    }
}
