//! Runs a recursive parser on a thread whose stack is large enough for any text of this size.
//!
//! A stack overflow would abort the process. The stack is only reserved, and ordinary code touches little of it.

use std::sync::mpsc::{RecvTimeoutError, sync_channel};
use std::time::Duration;

use crate::Parsed;
use crate::nodes::{BROKEN, unread};

/// This is enough for a lowering that goes down to `MAX_DEPTH`.
const BASE_BYTES: usize = 16 << 20;
/// The most stack that a parser needs for one opening bracket, and for any other word or sign.
const BRACKET_BYTES: usize = if cfg!(debug_assertions) { 16 << 10 } else { 3 << 10 };
const TOKEN_BYTES: usize = if cfg!(debug_assertions) { 4 << 10 } else { 1 << 10 };
const BASE_TIME: Duration = Duration::from_secs(10);
const TIME_PER_BYTE: Duration = Duration::from_micros(20);

/// Returns what `read` makes of `text`. A thread that takes far too long cannot be stopped, and is left behind.
pub fn run(text: &str, read: impl FnOnce(String) -> Parsed + Send + 'static) -> Parsed {
    let too_large = || unread(0, "is too large to parse");
    let Ok(length) = u32::try_from(text.len()) else { return too_large() };
    let ((sender, receiver), copy) = (sync_channel(1), text.to_owned());
    let thread = std::thread::Builder::new().stack_size(stack_bytes(text));
    if thread.spawn(move || drop(sender.send(read(copy)))).is_err() {
        return too_large();
    }
    match receiver.recv_timeout(BASE_TIME + TIME_PER_BYTE * length) {
        Ok(parsed) => parsed,
        Err(RecvTimeoutError::Timeout) => unread(0, "takes too long to parse"),
        Err(RecvTimeoutError::Disconnected) => unread(0, BROKEN),
    }
}

/// Assumes that every token opens a level. Strings and comments count too, so no quoting can hide a token.
fn stack_bytes(text: &str) -> usize {
    let bytes = text.as_bytes();
    let brackets = bytes.iter().filter(|byte| matches!(byte, b'(' | b'[' | b'{' | b'<')).count();
    let starts_token = |(before, byte): &(&u8, &u8)| {
        (**byte > b' ') & !(before.is_ascii_alphabetic() & byte.is_ascii_alphabetic())
    };
    let tokens = bytes.iter().zip(bytes.iter().skip(1)).filter(starts_token).count();
    BASE_BYTES
        .saturating_add(brackets.saturating_mul(BRACKET_BYTES))
        .saturating_add(tokens.saturating_mul(TOKEN_BYTES))
}
