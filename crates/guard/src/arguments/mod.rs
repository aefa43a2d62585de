//! Checks a call's arguments against the allowed hosts, paths and recipients, and formats them for an approval prompt.

mod hosts;
mod paths;
mod recipients;

use mcpwarrant_analysis::Role;
use mcpwarrant_document::text::shorten;
use mcpwarrant_model::{Class, Node, Redactor, Trait};

use crate::Settings;
use crate::catalog::Entry;
use crate::message::quoted;
use crate::refusal::Refusal;

/// One value of a call, with what is known about its argument and its tool.
#[derive(Clone, Copy)]
struct Value<'a> {
    text: &'a str,
    /// The innermost key that leads to it.
    key: &'a str,
    /// Whether a server may read it as several values, as in `"urls": "a,b"`.
    is_list: bool,
    role: Role,
    is_way_out: bool,
    writes: bool,
}

impl<'a> Value<'a> {
    /// Yields the items of a list, or else the whole text.
    fn items(self) -> impl Iterator<Item = &'a str> {
        let items = self.text.split(move |c| self.is_list && matches!(c, ',' | ';' | '|' | '\n' | '\r'));
        items.map(move |item| if self.is_list { item.trim() } else { item }).filter(|item| !item.is_empty())
    }
}

/// Whether `text` is one URL with a host, and nothing else.
fn is_url(text: &str) -> bool {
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

/// Refuses the first argument that an allow list does not cover.
pub(crate) fn check_allow_lists(arguments: &Node, entry: &Entry, settings: &Settings) -> Option<Refusal> {
    if !has_allow_list(settings) {
        return None;
    }
    let (is_way_out, writes) = (entry.traits.contains(&Trait::WayOut), entry.class >= Class::Write);
    let mut check = |names: &[&str], text: &str, is_item: bool| {
        if matches!(text.trim(), "" | "true" | "false") {
            return Ok(());
        }
        let role = Role::in_call(&entry.name, entry.parameters.as_deref(), names);
        let key = names.last().unwrap_or(&"");
        let is_list = !is_item && !role.is_prose() && key.ends_with('s') && !key.ends_with("ss");
        let value = Value { text, key, is_list, role, is_way_out, writes };
        let faults = [
            ("hosts", hosts::fault(value, settings)),
            ("paths", paths::fault(value, settings)),
            ("recipients", recipients::fault(value, settings)),
        ];
        let Some((key, Some(why))) = faults.into_iter().find(|(_, fault)| fault.is_some()) else {
            return Ok(());
        };
        let next = format!("Use an allowed value, or change {}", settings.key(key));
        Err(Refusal::new(key, format!("{} {why}", label(names)), next))
    };
    visit_values(arguments, &mut Vec::new(), false, &mut check).err()
}

/// Formats the arguments for an approval prompt. URLs, recipients and paths come first, and each value is shortened, so
/// that a long value cannot push the recipient out of sight.
pub(crate) fn for_prompt(arguments: &Node, redactor: &Redactor) -> String {
    const MAX_VALUE_BYTES: usize = 800;
    const MAX_VALUES: usize = 24;
    let mut values = Vec::new();
    let Ok(()) = visit_texts::<std::convert::Infallible>(arguments, &mut Vec::new(), &mut |names, text| {
        let leads_somewhere = Role::in_call("", None, names).is_target();
        if !names.is_empty() || !arguments.is_object() {
            values.push((!leads_somewhere, shorten(&names.join("."), 80).into_owned(), text));
        }
        Ok(())
    });
    values.sort_by_key(|(is_plain, ..)| *is_plain);
    let one = |(_, name, text): &(bool, String, &str)| {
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
    };
    let more = (values.len() > MAX_VALUES).then(|| format!("… ({} more values)", values.len() - MAX_VALUES));
    Vec::from_iter(values.iter().take(MAX_VALUES).map(one).chain(more)).join("\n")
}
