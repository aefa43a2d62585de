//! Tracks progress through a paginated list. It does no I/O: the caller sends each request.

use std::collections::HashSet;

use mcpwarrant_document::limits;
use serde_json::Value;

/// Decides whether to request another page, so that a server cannot keep a client paging for ever.
pub struct Pager {
    pages_left: usize,
    /// The cursors that were followed so far. It is `None` if a cursor may be followed twice.
    cursors: Option<HashSet<String>>,
}

/// What to do after a page.
#[derive(Debug, PartialEq, Eq)]
pub enum Next {
    /// Request the next page with this `cursor`.
    Page(Value),
    Done,
    TooManyItems,
    RepeatedCursor,
    TooManyPages,
}

impl Default for Pager {
    fn default() -> Self {
        Self { pages_left: limits::PAGES, cursors: Some(HashSet::new()) }
    }
}

impl Pager {
    /// Makes a pager that reads up to `max_pages`, even if the server repeats a cursor.
    pub fn allowing_repeats(max_pages: usize) -> Self {
        Self { pages_left: max_pages, cursors: None }
    }

    /// Counts a page that has arrived. `cursor` is its `nextCursor`, and `items` is how many the caller now holds.
    pub fn advance(&mut self, cursor: Option<Value>, items: usize) -> Next {
        self.pages_left = self.pages_left.saturating_sub(1);
        if items > limits::ITEMS {
            return Next::TooManyItems;
        }
        let Some(cursor) = cursor else { return Next::Done };
        if self.cursors.as_mut().is_some_and(|followed| !followed.insert(cursor.to_string())) {
            return Next::RepeatedCursor;
        }
        if self.pages_left == 0 { Next::TooManyPages } else { Next::Page(cursor) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_without_an_end_is_stopped() {
        let twice = |mut pager: Pager| [0, 0].map(|items| pager.advance(Some("a".into()), items));
        assert_eq!(twice(Pager::default()), [Next::Page("a".into()), Next::RepeatedCursor]);
        assert_eq!(twice(Pager::allowing_repeats(2)), [Next::Page("a".into()), Next::TooManyPages]);
        assert_eq!(Pager::allowing_repeats(1).advance(None, limits::ITEMS), Next::Done);
        assert_eq!(Pager::default().advance(None, limits::ITEMS + 1), Next::TooManyItems);
    }
}
