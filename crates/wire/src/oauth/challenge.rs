//! Parses the `Bearer` challenge of a `WWW-Authenticate` header, which may hold other challenges too.

use crate::web::{Exchange, Params};

#[derive(Clone, Debug, Default)]
pub struct Challenge(Params);

impl Challenge {
    pub fn parse(header: &str) -> Option<Self> {
        let mut found: Option<Params> = None;
        let mut rest = header;
        loop {
            rest = rest.trim_start_matches([' ', '\t', ',', '=']);
            let (word, after) = rest.split_at(rest.find([' ', '\t', ',', '=']).unwrap_or(rest.len()));
            match after.trim_start().strip_prefix('=') {
                _ if word.is_empty() => break,
                Some(text) => {
                    let (value, after) = value(text.trim_start());
                    found.iter_mut().for_each(|params| params.0.push((word.to_lowercase(), value.clone())));
                    rest = after;
                }
                None if found.is_some() => break,
                None => (found, rest) = (word.eq_ignore_ascii_case("bearer").then(Params::default), after),
            }
        }
        found.map(Self)
    }

    pub fn of(exchange: &Exchange) -> Option<Self> {
        exchange.response.as_ref().ok()?.all("www-authenticate").find_map(Self::parse)
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name)
    }

    pub fn scopes(&self) -> Vec<String> {
        self.get("scope").unwrap_or_default().split_whitespace().map(str::to_owned).collect()
    }

    pub fn wants_more_scopes(&self) -> bool {
        self.get("error") == Some("insufficient_scope")
    }
}

/// Reads a quoted or bare value, and returns it with the rest of the text.
fn value(text: &str) -> (String, &str) {
    let Some(quoted) = text.strip_prefix('"') else {
        let (value, rest) = text.split_at(text.find([',', ' ']).unwrap_or(text.len()));
        return (value.to_owned(), rest);
    };
    let (mut value, mut characters) = (String::new(), quoted.chars());
    while let Some(c) = characters.next().filter(|c| *c != '"') {
        value.extend(if c == '\\' { characters.next() } else { Some(c) });
    }
    (value, characters.as_str())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_bearer_challenge_is_told_from_its_neighbours() {
        let scope = |header| Challenge::parse(header).map(|found| found.scopes().join("+"));
        for (header, expected) in [
            (r#"Bearer scope="a b""#, Some("a+b")),
            (r#"Basic realm="Bearer scope=x", bearer error="a \", b", SCOPE = c"#, Some("c")),
            (r#"Negotiate YQ==, Bearer realm=r, DPoP scope="d""#, Some("")),
            (r#"Bearer scope="cut"#, Some("cut")),
            ("Bearer", Some("")),
            (r#"Basic scope="a""#, None),
            ("", None),
        ] {
            assert_eq!(scope(header).as_deref(), expected, "{header}");
        }
    }
}
