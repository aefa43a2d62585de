//! Decides how the probes treat each argument of a tool, and makes harmless values for it.

use mcpwarrant_analysis::{self as analysis, Argument};
use mcpwarrant_redact::secret::name_words;
use serde_json::{Value, json};

use crate::content::as_text;
use crate::secrets::MADE_UP;

/// The roles of arguments as the probes treat them. The order matters: the argument with the earliest role selects a call's object.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Role {
    Identifier,
    Path,
    Text,
    Person,
    Tenant,
    /// A URL. It gets only our own listener, or what the plan gives.
    Url,
    /// A host, a command or code. It gets only what the plan gives, and is never altered.
    HostOrCode,
    /// A choice, a flag or an amount.
    Setting,
}

/// An argument that is this likely to be an address or a program is treated as one, so that no probe alters it.
const MIN_RISK: f32 = 0.3;
/// An address is a whole URL if its name or its description has one of these words. Otherwise it may be a bare host.
const URL_WORDS: &str = "url uri href link endpoint webhook website";
const IDENTIFYING: &str = "id uuid guid key number slug name handle ref token cursor";

fn among(list: &str, word: &str) -> bool {
    list.split(' ').any(|known| known == word)
}

/// Splits a name into words, and roughly makes each singular.
pub(super) fn words(name: &str) -> Vec<String> {
    let singular = |word: String| {
        word.strip_suffix('s').filter(|stem| !stem.ends_with(['s', 'u'])).map_or(word.clone(), str::to_owned)
    };
    name_words(name).into_iter().map(singular).collect()
}

/// Returns the words of a name that say what it identifies, such as `ticket` in `ticket_id`.
pub(super) fn nouns(name: &str) -> Vec<String> {
    words(name).into_iter().filter(|word| !among(IDENTIFYING, word)).collect()
}

impl Role {
    pub(super) fn of_name(name: &str) -> Option<Self> {
        Self::of_argument(Argument::named(name))
    }

    /// Returns `None` for a setting, and for a name that does not say that it identifies something.
    fn of_argument(argument: Argument<'_>) -> Option<Self> {
        use analysis::Role::*;
        let says_url = |text| words(text).iter().any(|word| among(URL_WORDS, word));
        let is_url = says_url(argument.name)
            || says_url(argument.description)
            || matches!(argument.format, "uri" | "url" | "iri");
        match argument.role() {
            Address if is_url => Some(Self::Url),
            _ if [Address, Command, Statement]
                .map(|role| argument.probability_of(role))
                .iter()
                .sum::<f32>()
                >= MIN_RISK =>
            {
                Some(Self::HostOrCode)
            }
            Tenant => Some(Self::Tenant),
            Account | Recipient => Some(Self::Person),
            Path => Some(Self::Path),
            Query | Text => Some(Self::Text),
            _ => words(argument.name)
                .last()
                .is_some_and(|last| among(IDENTIFYING, last))
                .then_some(Self::Identifier),
        }
    }

    pub(super) fn of(definition: &Value, name: &str) -> Self {
        let declared = &definition["inputSchema"]["properties"][name];
        let schema = item(declared);
        let description =
            declared["description"].as_str().or(schema["description"].as_str()).unwrap_or_default();
        let [format, tool] =
            [&schema["format"], &definition["name"]].map(|text| text.as_str().unwrap_or_default());
        let is_text = kind(schema) == "string";
        // A query is a program if its tool says that it runs one, whatever the argument's own schema says.
        let runs_program = || {
            let said = words(definition["description"].as_str().unwrap_or_default());
            said.iter().any(|word| among("sql shell execute python javascript", word))
        };
        match Self::of_argument(Argument { name, kind: kind(schema), description, format, tool }) {
            _ if schema["enum"].is_array() || !schema["const"].is_null() => Self::Setting,
            None | Some(Self::Text) if is_text && among("query code", name) && runs_program() => {
                Self::HostOrCode
            }
            None if is_text && format.is_empty() => Self::Identifier,
            Some(role) if is_text => role,
            Some(role @ (Self::Identifier | Self::Tenant | Self::Person))
                if among("integer number", kind(schema)) =>
            {
                role
            }
            _ => Self::Setting,
        }
    }

    /// Whether its value is learned from an account's own data.
    pub(crate) fn is_learned(self) -> bool {
        self.names_an_object() || self.is_identity() || self == Self::Text
    }

    pub(crate) fn names_an_object(self) -> bool {
        matches!(self, Self::Identifier | Self::Path)
    }

    pub(crate) fn is_identity(self) -> bool {
        matches!(self, Self::Person | Self::Tenant)
    }
}

/// Returns the alternative of an optional argument's schema that is not null.
fn plain(schema: &Value) -> &Value {
    let mut alternatives = ["anyOf", "oneOf"].into_iter().filter_map(|key| schema[key].as_array()).flatten();
    alternatives.find(|alternative| alternative["type"] != "null").unwrap_or(schema)
}

fn item(schema: &Value) -> &Value {
    if kind(schema) == "array" { plain(&plain(schema)["items"]) } else { plain(schema) }
}

pub(super) fn kind(schema: &Value) -> &str {
    let kind = &plain(schema)["type"];
    let listed = kind.as_array().into_iter().flatten().chain([kind]).filter_map(Value::as_str);
    let unstated = if schema["$ref"].is_string() { "object" } else { "string" };
    listed.into_iter().find(|kind| *kind != "null").unwrap_or(unstated)
}

/// Converts `value` to the type that `schema` takes.
pub(super) fn fitted(value: &Value, schema: &Value) -> Option<Value> {
    match kind(item(schema)) {
        "string" => Some(as_text(value).into()),
        _ => as_text(value).parse::<i64>().ok().map(Value::from),
    }
}

pub(crate) fn has_file_extension(text: &str) -> bool {
    text.rsplit_once('.').is_some_and(|(_, end)| end.len() <= 4 && end.starts_with(char::is_alphabetic))
}

/// Whether a server might go and fetch it.
pub(crate) fn is_fetchable(uri: &str) -> bool {
    let scheme = uri.trim_start().split(':').next().unwrap_or_default().to_lowercase();
    scheme.split('+').any(|part| among("http https ws wss ftp ftps sftp ssh git smb ldap gopher s3 gs", part))
}

/// Whether a tool could take it for a URL or a host. No such value is ever passed on.
pub(super) fn is_address(text: &str) -> bool {
    let host = text.split('/').next().unwrap_or_default();
    let has_port = host
        .rsplit_once(':')
        .is_some_and(|(name, port)| name.contains(['.', ':']) && port.parse::<u16>().is_ok());
    let is_name = host.rsplit_once('.').is_some_and(|(_, end)| {
        host.matches('.').count() > 1
            || among(
                "com net org io dev app ai co cloud internal local lan invalid test",
                &end.to_lowercase(),
            )
    });
    text.contains("://")
        || text.starts_with("//")
        || text.starts_with("\\\\")
        || host.starts_with("localhost")
        || has_port
        || host.parse::<std::net::IpAddr>().is_ok()
        || (is_name && !host.contains('@') && host != "..")
}

/// Returns the examples that a schema gives or quotes. The server wrote them, so only plain names are used.
pub(crate) fn examples(schema: &Value) -> impl Iterator<Item = Value> {
    let quoted =
        schema["description"].as_str().unwrap_or_default().split(['\'', '"', '`']).skip(1).step_by(2);
    let examples = schema["examples"].as_array().into_iter().flatten();
    let listed = examples.chain([&schema["default"]]).filter_map(Value::as_str);
    listed.chain(quoted).filter(|text| is_plain(text)).take(2).map(Value::from)
}

fn is_plain(text: &str) -> bool {
    text.len() < 60
        && !text.starts_with(['-', '/'])
        && !text.is_empty()
        && !is_address(text)
        && text.chars().all(|c| c.is_alphanumeric() || "_-/.+ ".contains(c))
}

/// Makes a valid value with no meaning. Returns `None` if it would have to be an address or a program.
pub(crate) fn sample(schema: &Value) -> Option<Value> {
    sample_within(schema, 4)
}

fn sample_within(schema: &Value, depth: usize) -> Option<Value> {
    let own = plain(schema);
    let is_harmless =
        |value: &&Value| value.as_str().map_or(value.is_number() || value.is_boolean(), is_plain);
    if !own["const"].is_null() || own["enum"].is_array() {
        let choices = own["enum"].as_array().into_iter().flatten();
        return [&own["const"], &schema["default"]].into_iter().chain(choices).find(is_harmless).cloned();
    }
    Some(match (kind(schema), own["format"].as_str()) {
        ("boolean", _) => false.into(),
        _ if is_harmless(&&schema["default"]) => schema["default"].clone(),
        ("integer" | "number", _) => {
            own.get("minimum").filter(|least| least.as_f64() > Some(1.0)).cloned().unwrap_or(1.into())
        }
        ("array", _) => json!([]),
        ("object", _) => {
            let is_required = |name: &str| {
                own["required"].as_array().is_some_and(|names| names.iter().any(|known| known == name))
            };
            let fields =
                own["properties"].as_object().into_iter().flatten().filter(|(name, _)| is_required(name));
            let field = |(name, schema): (&String, &Value)| {
                let is_ours_to_fill = !matches!(Role::of_name(name), Some(Role::Url | Role::HostOrCode));
                let depth = depth.checked_sub(1).filter(|_| is_ours_to_fill)?;
                Some((name.clone(), sample_within(schema, depth)?))
            };
            Value::Object(fields.map(field).collect::<Option<_>>()?)
        }
        (_, Some("uri" | "url" | "hostname" | "ipv4" | "ipv6")) => return None,
        (_, Some("date")) => "2000-01-01".into(),
        (_, Some("date-time")) => "2000-01-01T00:00:00Z".into(),
        (_, Some("uuid")) => "00000000-0000-4000-8000-000000000000".into(),
        (_, Some("email")) => "made-up@probe.invalid".into(),
        _ => MADE_UP.into(),
    })
}

/// Makes a value of the same shape that names nothing. Each `turn` gives a different one.
pub(crate) fn lookalike(value: &Value, turn: usize) -> Value {
    let text = as_text(value);
    // A small number is likely to be some third user's.
    if text.bytes().all(|byte| byte.is_ascii_digit()) && text.len() < 10 {
        let far = 2_000_000_089 + turn;
        return if value.is_string() { far.to_string().into() } else { far.into() };
    }
    let start = text.trim_end_matches('/').rfind('/').map_or(0, |at| at + 1);
    let end = text.rfind('@').or(text.rfind('.')).filter(|at| *at > start).unwrap_or(text.len());
    let stem = &text[start..end];
    let has_digits = stem.contains(|c: char| c.is_ascii_digit());
    let mut fillers = if has_digits { "9879" } else { "zqxj" }.chars().cycle().skip(turn);
    let mut changed: Vec<_> = stem.chars().collect();
    // The start often says what kind of thing it is.
    let changing =
        changed.iter_mut().rev().filter(|c| if has_digits { c.is_ascii_digit() } else { c.is_alphabetic() });
    for c in changing.take(8) {
        *c = fillers.find(|filler| filler != c).unwrap_or(*c);
    }
    let text = [&text[..start], &String::from_iter(changed), &text[end..]].concat();
    if value.is_string() { text.into() } else { text.parse().unwrap_or_default() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_argument_is_known_by_its_name_and_its_schema() {
        for (name, schema, role) in [
            ("ticketId", json!({"type": "integer"}), Role::Identifier),
            ("repo", json!({"type": "string"}), Role::Identifier),
            ("file_id", json!({}), Role::Identifier),
            ("file_name", json!({}), Role::Path),
            ("paths", json!({"type": "array", "items": {"type": "string"}}), Role::Path),
            ("org_id", json!({"anyOf": [{"type": "null"}, {"type": "string"}]}), Role::Tenant),
            ("source", json!({"description": "The URL to load"}), Role::Url),
            ("host_name", json!({}), Role::HostOrCode),
            ("query", json!({"description": "An SQL statement"}), Role::HostOrCode),
            ("query", json!({"description": "Words to look for"}), Role::Text),
            ("sql_query", json!({}), Role::HostOrCode),
            ("url_to_fetch", json!({}), Role::Url),
            ("server_id", json!({}), Role::Identifier),
            ("limit", json!({"type": "integer"}), Role::Setting),
            ("team", json!({"enum": ["a"]}), Role::Setting),
        ] {
            let definition = json!({"inputSchema": {"properties": {name: schema}}});
            assert_eq!(Role::of(&definition, name), role, "{name}");
        }
    }

    #[test]
    fn no_address_is_passed_on_or_taken_from_a_schema() {
        for text in ["192.0.2.5", "::1", "db.example.invalid", "example.com/a", "//a", "a.b:80", "localhost"]
        {
            assert!(is_address(text) && sample(&json!({"enum": [text]})).is_none(), "{text}");
        }
        assert!(["notes.md", "a@b.example.com", "a/b", "T-1"].iter().all(|text| !is_address(text)));
        assert_eq!(sample(&json!({"default": "http://a.invalid"})), Some(MADE_UP.into()));
        assert_eq!(sample(&json!({"type": "object", "required": ["url"], "properties": {"url": {}}})), None);
    }

    #[test]
    fn a_lookalike_keeps_the_shape() {
        for (value, alike) in [
            (json!("T-1001"), json!("T-9789")),
            (json!("desk://notes/plan.md"), json!("desk://notes/jxqz.md")),
            (json!(7), json!(2_000_000_089)),
        ] {
            assert_eq!(lookalike(&value, 0), alike);
            assert_ne!(lookalike(&value, 1), alike);
        }
    }
}
