//! Adds what the model reads in a result to the note of its call.

use mcpwarrant_model::Node;

use super::{INTERNAL_FIELDS, holds_page, is_binary};
use crate::provenance::Note;

/// These members say what kind of thing a result is, and hold none of its content.
const FORM_FIELDS: &str = "type mimeType isError resultType role annotations";

/// `node` is the `result` or the `error` of a response, or a part of it.
pub(crate) fn read_into(note: &mut Note, node: &Node) {
    node.as_str().into_iter().for_each(|text| note.add_result(text));
    node.items().iter().for_each(|item| read_into(note, item));
    for member in node.members().iter().filter(|_| !holds_page(node)) {
        let is_in = |list: &str| list.split(' ').any(|key| key == member.key);
        if member.key == "structuredContent" {
            note.add_data(&member.value, "", 0);
        } else if is_binary(member, node) {
            note.add_unreadable();
        } else if !is_in(INTERNAL_FIELDS) && !is_in(FORM_FIELDS) {
            read_into(note, &member.value);
        }
    }
}
