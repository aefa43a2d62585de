//! Works out what each argument of a tool is for, and makes harmless values for it.

use mcpwarrant_redact::secret::name_words;
use serde_json::{Value, json};

use crate::content::as_text;
use crate::secrets::MADE_UP;

/// What an argument is for. The order matters: the argument with the earliest role selects a call's object.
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

/// The words that give a name its role. The last word counts, ignoring those in `IDENTIFYING`. The first match wins.
const ROLES: [(Role, &str); 6] = [
    (
        Role::HostOrCode,
        "host hostname domain server ip addr address proxy sql command cmd script statement expression shell",
    ),
    (Role::Url, "url uri href link endpoint webhook website"),
    (Role::Tenant, "tenant org organization organisation workspace company team account realm"),
    (Role::Person, "user username owner login sub member email"),
    (Role::Path, "path file filename filepath dir directory folder"),
    (
        Role::Text,
        "query q search text term keyword pattern filter message content body question subject title",
    ),
];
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
        let is_identifying = words(name).last().is_some_and(|last| among(IDENTIFYING, last));
        let named = nouns(name).last().and_then(|noun| ROLES.into_iter().find(|(_, list)| among(list, noun)));
        let is_barred =
            |(_, list): &(Role, &str)| !is_identifying && nouns(name).iter().any(|noun| among(list, noun));
        match ROLES.into_iter().take(2).find(is_barred).or(named).map(|(role, _)| role) {
            Some(role @ (Self::Tenant | Self::Person)) => Some(role),
            Some(role) if !is_identifying || name.to_lowercase().ends_with("name") => Some(role),
            _ => is_identifying.then_some(Self::Identifier),
        }
    }

    pub(super) fn of(definition: &Value, argument: &str) -> Self {
        let schema = item(&definition["inputSchema"]["properties"][argument]);
        let says = |described: &Value, list: &str| {
            words(described["description"].as_str().unwrap_or_default()).iter().any(|word| among(list, word))
        };
        let (named, is_text) = (Self::of_name(argument), kind(schema) == "string");
        let is_program = says(schema, "sql shell execute")
            || (among("query code", argument) && says(definition, "sql shell execute python javascript"));
        match (named, schema["format"].as_str()) {
            _ if schema["enum"].is_array() || !schema["const"].is_null() => Self::Setting,
            (_, Some("uri" | "url" | "iri")) => Self::Url,
            (_, Some("hostname" | "ipv4" | "ipv6")) => Self::HostOrCode,
            (None | Some(Self::Text), _) if is_text && is_program => Self::HostOrCode,
            (None, _) if is_text && says(schema, "url") => Self::Url,
            (None, None) if is_text => Self::Identifier,
            (Some(role), _) if is_text => role,
            (Some(role @ (Self::Identifier | Self::Tenant | Self::Person)), _)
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
