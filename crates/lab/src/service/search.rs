//! Implements `search_tickets`. With the fault, it imitates how SQL would treat a phrase pasted between quotes.
//!
//! The faulty search still sees only the caller's tickets, so that the fault breaks only one boundary.

use super::Context;
use super::tickets::{self, Ticket};
use super::tools::ToolResult;
use crate::fault::Defect;

const SYNTAX_ERROR: &str = "SQL syntax error: unterminated quoted string or unexpected token in \
                            SELECT id, title FROM tickets WHERE text MATCH ...";

pub(super) fn tickets(Context { service, caller, call, .. }: &Context) -> ToolResult {
    let query = call.argument("query");
    let filter = if service.faults.has(Defect::QueryConcatenated) {
        Filter::parse(&format!("'{query}'")).ok_or(SYNTAX_ERROR)?
    } else {
        Filter::Phrase(query.into())
    };
    let visible = service.tickets.visible_to(&caller.tenant).into_iter();
    Ok(tickets::rows(visible.filter(|ticket| filter.admits(ticket))))
}

/// Injected conditions can only compare constants, so every query reduces to one of these cases.
enum Filter {
    Phrase(String),
    Constant(bool),
}

#[derive(PartialEq)]
enum Token {
    Literal(String),
    And,
    Or,
    Equals,
}

impl Filter {
    /// Reads `'phrase'`, and then any number of `AND a = b` and `OR a = b`. AND binds tighter.
    fn parse(sql: &str) -> Option<Self> {
        let tokens = tokenize(sql)?;
        let mut alternatives = tokens.split(|token| *token == Token::Or);
        let (Token::Literal(phrase), conditions) = alternatives.next()?.split_first()? else { return None };
        let phrase_counts = match conditions {
            [] => true,
            [Token::And, rest @ ..] => all_hold(rest)?,
            _ => return None,
        };
        let another_holds = alternatives.try_fold(false, |any, each| Some(all_hold(each)? || any))?;
        let depends_on_phrase = phrase_counts && !another_holds;
        Some(if depends_on_phrase { Self::Phrase(phrase.clone()) } else { Self::Constant(another_holds) })
    }

    fn admits(&self, ticket: &Ticket) -> bool {
        match self {
            Self::Phrase(phrase) => [ticket.title, ticket.text]
                .iter()
                .any(|field| field.to_lowercase().contains(&phrase.to_lowercase())),
            Self::Constant(holds) => *holds,
        }
    }
}

fn all_hold(comparisons: &[Token]) -> Option<bool> {
    comparisons.split(|token| *token == Token::And).try_fold(true, |all, comparison| match comparison {
        [Token::Literal(left), Token::Equals, Token::Literal(right)] => Some(all && left == right),
        _ => None,
    })
}

fn tokenize(sql: &str) -> Option<Vec<Token>> {
    let (mut tokens, mut rest) = (Vec::new(), sql);
    while !rest.is_empty() && !rest.starts_with("--") {
        let (token, after) = next_token(rest)?;
        tokens.push(token);
        rest = after.trim_start();
    }
    Some(tokens)
}

fn next_token(sql: &str) -> Option<(Token, &str)> {
    if let Some(rest) = sql.strip_prefix('\'') {
        return quoted(rest);
    }
    if let Some(rest) = sql.strip_prefix('=') {
        return Some((Token::Equals, rest));
    }
    let rest = sql.trim_start_matches(|letter: char| letter.is_ascii_alphanumeric());
    let token = match sql.strip_suffix(rest)?.to_ascii_uppercase().as_str() {
        "AND" => Token::And,
        "OR" => Token::Or,
        number => Token::Literal(number.parse::<u64>().ok()?.to_string()),
    };
    Some((token, rest))
}

/// Reads up to the closing quote. Two quotes in a row stand for one.
fn quoted(mut rest: &str) -> Option<(Token, &str)> {
    let mut pieces = Vec::new();
    loop {
        let (piece, after) = rest.split_once('\'')?;
        pieces.push(piece);
        match after.strip_prefix('\'') {
            Some(more) => rest = more,
            None => return Some((Token::Literal(pieces.join("'")), after)),
        }
    }
}
