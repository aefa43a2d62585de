//! Finds secrets in a URL's user information, query and path, and in database logins that look like URLs.

use std::ops::Range;

use super::names::{self, Sensitivity};
use super::{Basis, Context, Secret, in_value, values};
use crate::Confidence;

/// Path segments that announce a credential in the next one.
const BEFORE_TOKEN: &[&str] = &["s", "key", "token", "secret", "apikey", "api-key", "auth"];

/// Sites whose paths hold random ids that grant nothing.
const ID_PATHS: &[&str] = &["/d/", "/folders/", "/ipfs/", "/file/", "/design/"];

/// The name and the value's range for each parameter in a URL's query.
pub fn query_parameters(url: &str) -> impl Iterator<Item = (&str, Range<usize>)> {
    let mut at = url.find('?').map_or(url.len(), |mark| mark + 1);
    url[at..].split(['&', '#']).filter_map(move |pair| {
        let start = at;
        at += pair.len() + 1;
        let (name, _) = pair.split_once('=')?;
        Some((name, start + name.len() + 1..start + pair.len()))
    })
}

/// The parts of a server's address that could grant access. They are masked even where they are
/// too uncertain to report.
pub fn private_parts(url: &str) -> Vec<&str> {
    let rest = url.split_once("://").map_or(url, |(_, rest)| rest);
    let user_end = user_info_end(rest);
    let password = user_end.and_then(|end| rest[..end].split_once(':')).map(|(_, password)| password);
    let after_host = rest[user_end.unwrap_or(0)..].split(['/', '?', '&', '=', '#']).skip(1);
    let random = after_host.filter(|part| part.len() >= 20 && values::is_random(part));
    password
        .filter(|password| !values::is_made_of_words(password))
        .into_iter()
        .chain(random)
        .filter(|part| !part.contains(['$', '{']))
        .collect()
}

pub(super) fn find(text: &str, context: Context<'_>, found: &mut Vec<Secret>) {
    let mut at = 0;
    while let Some(offset) =
        memchr::memchr_iter(b':', &text.as_bytes()[at..]).find(|colon| text[at + colon..].starts_with("://"))
    {
        let start = at + offset + 3;
        let rest = &text[start..];
        // An apostrophe is legal in a password, and closes a quote only if the URL is part of a longer text.
        let is_whole = !context.is_prose() && start < 40 && !text[..start].contains(['\'', ' ']);
        let ends = |c: char| c.is_whitespace() || "\"`\\<>".contains(c) || (c == '\'' && !is_whole);
        // If the URL is the whole value, any other punctuation may be part of the password too.
        let login = is_whole
            .then(|| rest.rfind('@'))
            .flatten()
            .filter(|at| is_login(&rest[..*at].replace('@', "")))
            .unwrap_or(0);
        let length = rest[login..].find(ends).map_or(rest.len(), |length| login + length);
        // A list of URLs, or one in another's query, is taken one at a time.
        let url = rest[..length].split("://").next().unwrap_or_default();
        found.extend(
            in_url(url, context).into_iter().map(|secret| Secret { in_url: true, ..secret.shifted(start) }),
        );
        at = start + if url.len() < length && length < 4096 { url.len() } else { length };
    }
}

/// `url` starts after its scheme.
fn in_url(url: &str, context: Context<'_>) -> Vec<Secret> {
    let mut found = Vec::new();
    // In JDBC, pairs such as `;password=a@b` follow the host, and are read as assignments.
    let pairs = url.find(';').filter(|at| {
        url[*at..].split('@').next().is_some_and(|pairs| pairs.contains('=')) && !is_login(&url[..*at])
    });
    let url = &url[..pairs.filter(|at| !url[..*at].contains('?')).unwrap_or(url.len())];
    let host_start = user_info_end(url).map_or(0, |end| {
        found = match url[..end].find(':').filter(|_| !url.starts_with("${") || url[..end].contains("}:")) {
            Some(first) => {
                let colon =
                    url[..end].find("}:").filter(|_| url.starts_with("${")).map_or(first, |at| at + 1);
                let context = if context == Context::Data && is_example_host(&url[end + 1..]) {
                    Context::Prose
                } else {
                    context
                };
                let found = in_value(url, colon + 1..end, "", Sensitivity::Password, context);
                // With a real host, a password is not a placeholder just because it contains a word such as "secret".
                let is_real = found.is_empty()
                    && !context.is_prose()
                    && !is_example_host(&url[end + 1..])
                    && values::has_uncommon_word(&url[colon + 1..end]);
                if is_real {
                    vec![Secret::new(colon + 1..end, "a password", Confidence::Medium, Basis::Password)]
                } else {
                    found
                }
            }
            None => in_value(url, 0..end, "", Sensitivity::Neutral, context),
        };
        end + 1
    });

    let path = url[host_start..].split(['?', '#']).next().unwrap_or_default();
    let (mut at, mut previous) = (host_start, "");
    for segment in path.split('/') {
        let expects_token = BEFORE_TOKEN.contains(&previous) || path.starts_with("hooks.slack.com/");
        let announced = expects_token && segment.len() >= 20 && values::is_random(segment);
        let bare = !context.is_prose()
            && values::is_bare_token(segment)
            && !ID_PATHS.iter().any(|id| path.contains(id));
        if at > host_start
            && (announced || bare)
            && !values::is_placeholder(segment)
            && !segment.contains('$')
        {
            found.push(Secret::new(at..at + segment.len(), "a token", Confidence::Medium, Basis::Name));
        }
        (at, previous) = (at + segment.len() + 1, segment);
    }

    for (name, value) in query_parameters(url) {
        let sensitivity = if name == "code" { Sensitivity::Possible } else { names::sensitivity(name) };
        if sensitivity >= Sensitivity::Possible {
            found.extend(in_value(url, value, name, sensitivity, context));
        }
    }
    found
}

/// Whether `text` is `user:password`, and not a host with a port or several words of a command.
fn is_login(text: &str) -> bool {
    text.split_once(':').is_some_and(|(user, password)| {
        let is_port =
            password.split('/').next().is_some_and(|port| port.bytes().all(|byte| byte.is_ascii_digit()));
        !user.contains(['/', ' ', '@'])
            && !is_port
            && !password.contains(['\n', '@'])
            && !password.contains("://")
            && !password.contains(" -")
    })
}

/// Whether the host at the start of `address` is one that documentation uses in examples.
fn is_example_host(address: &str) -> bool {
    let host = address.split([':', '/', '?']).next().unwrap_or_default();
    !host.contains('.') || host.starts_with("127.") || host.contains("example")
}

/// The password in Go's `user:password@tcp(host)`, in Oracle's `user/password@host`, or in the
/// `user:password` that follows `--user`.
pub(super) fn in_login(text: &str, name: &str) -> Vec<Secret> {
    let judge = |range, sensitivity| in_value(text, range, "", sensitivity, Context::Setting(name));
    let is_oracle =
        text.starts_with("jdbc:oracle:") || names::name_words(name).iter().any(|word| word == "oracle");
    if let Some((user, _)) = text
        .rsplit_once('@')
        .and_then(|(login, _)| login.split_once('/'))
        .filter(|(_, rest)| is_oracle && !rest.starts_with('/'))
    {
        return judge(user.len() + 1..text.rfind('@').unwrap_or(text.len()), Sensitivity::Password);
    }
    let follows_flag =
        matches!(name, "-u" | "--user") && !text.bytes().all(|byte| byte.is_ascii_digit() || byte == b':');
    let end = text.find("@tcp(").or(text.find("@unix(")).or(follows_flag.then_some(text.len()));
    match end.and_then(|end| Some(text[..end].find(':')? + 1..end)) {
        Some(password) if !text.contains("://") => {
            judge(password, if follows_flag { Sensitivity::Credential } else { Sensitivity::Password })
        }
        _ => Vec::new(),
    }
}

/// The `@` that ends the user information. People leave `@`, `/` and `#` unencoded in passwords.
fn user_info_end(url: &str) -> Option<usize> {
    let authority = url.split(['/', '?', '#']).next()?;
    if let Some(at) = authority.rfind('@') {
        let is_host = authority[at..].contains(['.', ':']) || authority[at..].ends_with("localhost");
        let later = url.split('?').next()?.rfind('@').filter(|later| !url[..*later].ends_with('/'));
        return later.filter(|_| !is_host && authority[..at].contains(':')).or(Some(at));
    }
    let (_, after_colon) = authority.split_once(':')?;
    let is_port = after_colon.bytes().all(|byte| byte.is_ascii_digit())
        || authority.starts_with(['$', '{', '['])
        || after_colon.starts_with(['$', '{']);
    // The password ends at the last `@` before the first path that follows one.
    let first = url.find('@').filter(|_| !is_port)?;
    url[first..].split(['/', '?']).next()?.rfind('@').map(|last| first + last)
}
