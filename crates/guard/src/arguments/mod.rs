//! Checks a call's arguments against the allowed hosts, paths and recipients, and formats them for an approval prompt.

mod hosts;
mod paths;
mod recipients;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Mutex;

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Class, Node, Redactor, Trait};

pub(crate) use paths::{MAX_PATH_BYTES, with_home};
pub(crate) use recipients::{is_day, is_mail_address};

use crate::catalog::Entry;
use crate::message::quoted;
use crate::refusal::Refusal;
use crate::{Settings, locked};

/// One value of a call, with what is known about its argument and its tool.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    pub text: &'a str,
    /// The innermost key that leads to it.
    pub key: &'a str,
    /// The outermost key that leads to it. It is empty if the value is itself a key.
    outer_key: &'a str,
    pub is_item: bool,
    /// Whether a server may read it as several values, as in `"urls": "a,b"`.
    is_list: bool,
    pub role: Role,
    is_way_out: bool,
    writes: bool,
}

impl<'a> Value<'a> {
    /// Yields the items of a list, or else the whole text.
    pub(crate) fn items(self) -> impl Iterator<Item = &'a str> {
        let whole = (!self.is_list).then_some(self.text);
        let items =
            if self.is_list { self.text } else { "" }.split([',', ';', '|', '\n', '\r']).map(str::trim);
        whole.into_iter().chain(items).filter(|item| !item.is_empty())
    }

    /// Whether it is the body or a header of an HTTP request.
    pub(crate) fn is_request_data(self) -> bool {
        ["body", "data", "json", "payload", "headers", "cookies", "params"].contains(&self.outer_key)
    }
}

/// Whether `text` is one URL with a host, and nothing else.
pub(crate) fn is_url(text: &str) -> bool {
    !text.contains(char::is_whitespace) && url::Url::parse(text).is_ok_and(|url| url.has_host())
}

/// Visits each key and each scalar value. A value comes with the keys that lead to it, outermost first.
pub(crate) fn visit_texts<'a, E>(
    node: &'a Node,
    names: &mut Vec<&'a str>,
    visit: &mut impl FnMut(&[&'a str], &'a str) -> Result<(), E>,
) -> Result<(), E> {
    visit_values(node, names, false, &mut |names, text, _| visit(names, text))
}

/// Does the same, and also says whether each value is an item of an array.
fn visit_values<'a, E>(
    node: &'a Node,
    names: &mut Vec<&'a str>,
    is_item: bool,
    visit: &mut impl FnMut(&[&'a str], &'a str, bool) -> Result<(), E>,
) -> Result<(), E> {
    node.as_text().map_or(Ok(()), |text| visit(names, text, is_item))?;
    node.items().iter().try_for_each(|item| visit_values(item, names, true, visit))?;
    node.members().iter().try_for_each(|member| {
        visit(&[], &member.key, false)?;
        names.push(&member.key);
        visit_values(&member.value, names, false, visit)?;
        names.pop();
        Ok(())
    })
}

pub(crate) fn label(names: &[&str]) -> String {
    if names.is_empty() {
        "the name of an argument".to_owned()
    } else {
        format!("`{}`", shorten(&names.join("."), 80))
    }
}

pub(crate) fn has_allow_list(Settings { rules, .. }: &Settings) -> bool {
    rules.limits_hosts() || rules.paths.is_some() || rules.recipients.is_some()
}

/// Returns each value of a call with its role. A key that no schema declares could carry a value, so it is one too.
pub(crate) fn values<'a>(arguments: &'a Node, entry: &Entry) -> Vec<Value<'a>> {
    let (is_way_out, writes) = (entry.traits.contains(&Trait::WayOut), entry.class >= Class::Write);
    let mut values = Vec::new();
    let Ok(()) =
        visit_values::<Infallible>(arguments, &mut Vec::new(), false, &mut |names, text, is_item| {
            let is_plain_key = names.is_empty()
                && text.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-$".contains(&byte));
            if !is_plain_key && !matches!(text.trim(), "" | "true" | "false") {
                let role = entry.parameters.role_of(&entry.name, names);
                let [outer_key, key] = [names.first(), names.last()].map(|key| *key.unwrap_or(&""));
                let is_plural = key.ends_with('s') && !key.ends_with("ss");
                let is_list = !is_item && !role.is_prose() && is_plural;
                values.push(Value { text, key, outer_key, is_item, is_list, role, is_way_out, writes });
            }
            Ok(())
        });
    values
}

/// Refuses the first value that an allow list does not cover.
pub(crate) fn check_allow_lists(values: &[Value<'_>], settings: &Settings) -> Option<Refusal> {
    values.iter().find_map(|value| {
        let faults = [
            ("hosts", hosts::fault(*value, settings)),
            ("paths", paths::fault(*value, settings)),
            ("recipients", recipients::fault(*value, settings)),
        ];
        let (key, why) = faults.into_iter().find_map(|(key, fault)| Some((key, fault?)))?;
        let mut names =
            Vec::from_iter([value.outer_key, value.key].into_iter().filter(|name| !name.is_empty()));
        names.dedup();
        let next = format!("Use an allowed value, or change {}", settings.key(key));
        Some(Refusal::new(key, format!("{} {why}", label(&names)), next))
    })
}

/// A tool's input schema, and the roles that have been found with its help.
#[derive(Debug, Default)]
pub(crate) struct Parameters {
    schema: Option<Node>,
    roles: Mutex<HashMap<String, Role>>,
}

impl Parameters {
    pub(crate) fn new(schema: Option<Node>) -> Self {
        Self { schema, ..Self::default() }
    }

    fn role_of(&self, tool: &str, keys: &[&str]) -> Role {
        const MAX_ROLES: usize = 256;
        const MAX_KEY_BYTES: usize = 256;
        let (path, roles) = (keys.join("\0"), &mut *locked(&self.roles));
        if let Some(role) = roles.get(&path) {
            return *role;
        }
        let role = Role::in_call(tool, self.schema.as_ref(), keys);
        if roles.len() < MAX_ROLES && path.len() <= MAX_KEY_BYTES {
            roles.insert(path, role);
        }
        role
    }
}

/// Formats the arguments for an approval prompt. URLs, recipients and paths come first, and each value is shortened, so
/// that a long value cannot push the recipient out of sight.
pub(crate) fn for_prompt(arguments: &Node, redactor: &Redactor) -> String {
    const MAX_VALUES: usize = 24;
    let mut values = Vec::new();
    let Ok(()) = visit_texts::<Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
        let leads_somewhere = Role::in_call("", None, names).is_target();
        if !names.is_empty() || !arguments.is_object() {
            values.push((!leads_somewhere, shorten(&names.join("."), 80).into_owned(), text));
        }
        Ok(())
    });
    values.sort_by_key(|(is_plain, ..)| *is_plain);
    let one = |(_, name, text): &(bool, String, &str)| value_for_prompt(name, text, redactor);
    let more = (values.len() > MAX_VALUES).then(|| format!("… ({} more values)", values.len() - MAX_VALUES));
    Vec::from_iter(values.iter().take(MAX_VALUES).map(one).chain(more)).join("\n")
}

/// Formats one value for an approval prompt. A long one keeps its start and its end.
pub(crate) fn value_for_prompt(name: &str, text: &str, redactor: &Redactor) -> String {
    const MAX_VALUE_BYTES: usize = 800;
    let masked = redactor.mask(text);
    let head = masked.floor_char_boundary(MAX_VALUE_BYTES / 2);
    let tail = masked.floor_char_boundary(masked.len().saturating_sub(MAX_VALUE_BYTES / 2));
    let value = match tail.checked_sub(head).filter(|_| masked.len() > MAX_VALUE_BYTES) {
        Some(more) => {
            format!("{} … ({more} more bytes) … {}", quoted(&masked[..head]), quoted(&masked[tail..]))
        }
        None => quoted(&masked),
    };
    redactor.clean(&format!("{name} = {value}")).to_string()
}
