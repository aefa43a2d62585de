//! Compares a token's scopes with what the tools need. Scopes have no standard, so this can only go by their names.

use mcpwarrant_model::Redactor;
use mcpwarrant_model::review::HeldScope;
use mcpwarrant_redact::secret::name_words;

use super::{ReviewInput, names};

const EVERYTHING: [&str; 8] = ["admin", "all", "full", "root", "sudo", "owner", "everything", "default"];
/// Each of these scopes grants access to a whole product.
const WHOLE_PRODUCTS: [&str; 5] = ["repo", "api", "cloud-platform", "drive", "mail.google.com"];
const READING: [&str; 6] = ["read", "readonly", "view", "list", "history", "search"];
const WRITING: [&str; 9] =
    ["write", "readwrite", "edit", "modify", "manage", "create", "update", "send", "delete"];
const IDENTITY: [&str; 4] = ["openid", "profile", "email", "offline_access"];

pub(super) const UNCLEAR: &str = "its name does not say what it grants";

pub(super) fn held(input: &ReviewInput<'_>, redactor: &Redactor) -> Option<Vec<HeldScope>> {
    let (scopes, _) = input.access.scopes.as_ref()?;
    let write_tools = input.write_tools();
    let each = |scope: &String| {
        let last = scope.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
        let words = name_words(last);
        let has = |list: &[&str]| words.iter().any(|word| list.contains(&word.as_str()));
        let (is_broad, note) = match () {
            () if IDENTITY.contains(&last) => (false, "is only for the login".to_owned()),
            () if scope.contains('*') || has(&EVERYTHING) || WHOLE_PRODUCTS.contains(&last) => {
                (true, "grants everything of its kind".to_owned())
            }
            () if has(&WRITING) && write_tools.is_empty() => {
                (input.is_listed(), "grants writes, but no tool is known to write".to_owned())
            }
            () if has(&WRITING) => {
                (false, format!("grants writes, such as those of {}", names(&write_tools)))
            }
            () if has(&READING) => (false, "grants reads".to_owned()),
            () => (false, UNCLEAR.to_owned()),
        };
        HeldScope { name: redactor.clean(scope), is_broad, note: redactor.clean(&note) }
    };
    Some(scopes.iter().map(each).collect())
}
