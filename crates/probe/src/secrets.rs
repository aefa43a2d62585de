//! Remembers every secret that a run handles, so that results can show a name such as `$TOKEN` in its place.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use mcpwarrant_model::{Redactor, SafeText};
use mcpwarrant_wire::web::{Exchange, Params};
use regex::Regex;

use crate::credentials::{Credentials, is_credential};
use crate::settings::Settings;

/// The prefix of the values that we invent. They are not secret, and are never masked.
pub(crate) const MADE_UP: &str = "made-up";
/// A shorter secret would match ordinary text. It is masked only where one of `PLACES` finds it.
const MIN_SECRET_BYTES: usize = 8;
const MAX_VALUE_BYTES: usize = 16 << 10;
const MAX_LINE_LENGTH: usize = 1_000;
const MAX_TOTAL_BYTES: usize = 1 << 20;

/// Patterns for the headers and fields that hold a secret. The capture group is the secret.
static PLACES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let field = |names: &str| {
        format!(r#"(?i-u)(?:^|[?&#])(?:{names})=([!$%(-:<-_a-~]+)|"(?:{names})" *: *"([ !#-~]+)""#)
    };
    let places = [
        (r"(?-u)^authorization: [!-~]+ ([ -~]+)".to_owned(), "CREDENTIAL"),
        (r"(?-u)^mcp-session-id: ([ -~]+)".to_owned(), "SESSION"),
        (r"(?-u)^cookie: ([ -~]+)|^set-cookie: [ -<>-~]*=([ -:<-~]+)".to_owned(), "COOKIE"),
        (r"(?-u)(?:^|[?&#])code=([!$%(-:<-~]+)".to_owned(), "CODE"),
        (field("access_token|token|registration_access_token"), "ACCESS_TOKEN"),
        (field("refresh_token"), "REFRESH_TOKEN"),
        (field("id_token"), "ID_TOKEN"),
        (field("client_secret|client_assertion"), "CLIENT_SECRET"),
        (field("code_verifier"), "VERIFIER"),
        (field("session_?id|session_state"), "SESSION"),
        (field("[a-z_]*[cx]srf[a-z_]*"), "CSRF"),
    ];
    places.into_iter().filter_map(|(pattern, name)| Some((Regex::new(&pattern).ok()?, name))).collect()
});

#[derive(Default)]
pub(crate) struct Secrets {
    names: RefCell<BTreeMap<String, &'static str>>,
    bytes: Cell<usize>,
}

/// Masks the secrets that were collected. It is built once the run is over.
pub(crate) struct Mask {
    known: Option<AhoCorasick>,
    names: Vec<&'static str>,
    redactor: Redactor,
}

impl Secrets {
    pub(crate) fn new(settings: &Settings, credentials: &Credentials) -> Self {
        let (secrets, tokens) = (Self::default(), &settings.tokens);
        for (name, token) in [
            ("EXPIRED_TOKEN", &tokens.expired),
            ("OTHER_AUDIENCE_TOKEN", &tokens.other_audience),
            ("WRONG_KIND_TOKEN", &tokens.wrong_kind),
            ("NARROW_TOKEN", &tokens.narrow),
            ("TOKEN", &settings.first_token),
        ] {
            token.iter().for_each(|token| secrets.keep(name, token));
        }
        let fields = credentials.user.iter().flat_map(|user| user.headers.iter().chain(&user.query.0));
        for (field, value) in fields.filter(|field| is_credential(field)) {
            let name = if field == "authorization" { "TOKEN" } else { "KEY" };
            secrets.keep(name, value.rsplit(' ').next().unwrap_or(value));
        }
        let others = settings.plan.actors.iter().filter_map(|actor| actor.token.as_ref());
        others.for_each(|token| secrets.keep("OTHER_TOKEN", token));
        secrets
    }

    /// Remembers a secret and its encoded forms. A value keeps the first name that it is given.
    pub(crate) fn keep(&self, name: &'static str, secret: &str) {
        let decoded = Params::parse(&format!("a={secret}")).0.into_iter().map(|(_, value)| value).take(1);
        let encoded = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        // With a signature, anyone can put the rest of a token together.
        let signature = secret.rsplit('.').next().filter(|_| secret.starts_with("ey")).map(str::to_owned);
        for form in [secret.to_owned(), encoded].into_iter().chain(decoded).chain(signature) {
            if form.len() >= MIN_SECRET_BYTES && !secret.starts_with(MADE_UP) {
                self.names.borrow_mut().entry(form).or_insert(name);
            }
        }
    }

    /// Remembers a secret that the server chose, up to a size limit. Beyond that, only `PLACES` can mask it.
    pub(crate) fn keep_if_room(&self, name: &'static str, secret: &str) {
        let room = MAX_TOTAL_BYTES.saturating_sub(self.bytes.get());
        if secret.len() <= MAX_VALUE_BYTES.min(room) && !self.names.borrow().contains_key(secret) {
            self.bytes.update(|bytes| bytes + secret.len());
            self.keep(name, secret);
        }
    }

    pub(crate) fn learn(&self, exchange: &Exchange) {
        let (request, response) = (&exchange.request, exchange.response.as_ref().ok());
        let headers =
            request.headers.iter().chain(response.into_iter().flat_map(|response| &response.headers));
        // The hidden fields of a form can identify a login that is in progress.
        let hidden = crate::html::Form::to_click(exchange.body()).into_iter().flat_map(|form| form.fields.0);
        hidden
            .filter(|(_, value)| value.len() >= 2 * MIN_SECRET_BYTES && !value.contains(':'))
            .for_each(|(_, value)| self.keep_if_room("FORM_VALUE", &value));
        let lines: Vec<_> = headers.map(|(name, value)| format!("{name}: {value}")).collect();
        for text in
            lines.iter().map(|line| &**line).chain([request.url.as_str(), &request.body, exchange.body()])
        {
            by_place(text).for_each(|(range, name)| self.keep_if_room(name, &text[range]));
        }
    }

    pub(crate) fn mask(&self, other_secrets: &[String]) -> Mask {
        let known = self.names.borrow();
        let all: Vec<_> = known.keys().chain(other_secrets).cloned().collect();
        Mask {
            known: AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(known.keys()).ok(),
            names: known.values().copied().collect(),
            redactor: Redactor::new(&all),
        }
    }
}

fn by_place(text: &str) -> impl Iterator<Item = (Range<usize>, &'static str)> {
    let hits = PLACES.iter().flat_map(move |(place, name)| {
        place
            .captures_iter(text)
            .filter_map(|groups| Some((groups.iter().skip(1).flatten().next()?.range(), *name)))
    });
    hits.filter(|(range, _)| !text[range.clone()].starts_with(MADE_UP))
}

impl Mask {
    /// Replaces each secret with its `$NAME`, and shortens the text to `longest`.
    pub(crate) fn text(&self, text: &str, longest: usize) -> SafeText {
        let named = self.rewrite(text, |plain| self.redactor.mask(plain), |name| format!("${name}"));
        self.redactor.clean(&mcpwarrant_document::text::shorten(&named, longest))
    }

    /// Quotes `text` as one shell word, in which only our own variables are expanded.
    pub(crate) fn word(&self, text: &str) -> String {
        let quoted = |plain: &str| format!("'{}'", self.redactor.mask(plain).replace('\'', r"'\''"));
        let plain = |plain: &str| if plain.is_empty() { String::new() } else { quoted(plain) };
        self.rewrite(text, plain, |name| format!("\"${name}\""))
    }

    pub(crate) fn line(&self, text: &str) -> SafeText {
        self.text(text, MAX_LINE_LENGTH)
    }

    /// Cleans a shell command that was built with `word`. It is never shortened.
    pub(crate) fn command(&self, line: &str) -> SafeText {
        self.redactor.clean_window(line, 0..line.len(), &[])
    }

    fn rewrite(&self, text: &str, plain: impl Fn(&str) -> String, secret: impl Fn(&str) -> String) -> String {
        let known = self.known.iter().flat_map(|known| known.find_iter(text));
        let mut hits: Vec<_> =
            known.map(|hit| (hit.range(), self.names[hit.pattern()])).chain(by_place(text)).collect();
        hits.sort_by_key(|(range, _)| range.start);
        let (mut out, mut at) = (String::new(), 0);
        for (range, name) in hits {
            if range.start >= at {
                out.extend([plain(&text[at..range.start]), secret(name)]);
            }
            at = at.max(range.end);
        }
        out + &plain(&text[at..])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_place_and_then_anywhere() {
        let secrets = Secrets::default();
        secrets.learn(&crate::content::tests::answered(200, r#"{"refresh_token": "plain/words"}"#));
        let mask = secrets.mask(&[]);
        for (text, masked) in [
            ("no plain/words or plain%2Fwords", "no $REFRESH_TOKEN or $REFRESH_TOKEN"),
            ("location: /a?code=1&state=2", "location: /a?code=$CODE&state=2"),
            ("mcp-session-id: 7", "mcp-session-id: $SESSION"),
            ("set-cookie: a=b; Path=/", "set-cookie: a=$COOKIE; Path=/"),
        ] {
            assert_eq!(&*mask.text(text, 100), masked);
        }
    }

    #[test]
    fn a_server_cannot_add_to_a_shell_line() {
        let word = Secrets::default().mask(&[]).word("http://a/';id;'$TOKEN?code=1");
        assert_eq!(word, r#"'http://a/'\'';id;'\''$TOKEN?code='"$CODE""#);
    }
}
