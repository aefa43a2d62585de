//! The most that one input may cost. Past a limit the input is refused, and the refusal names it.

/// Bytes in one file, one message, or one server's whole catalog.
pub const BYTES: usize = 64 << 20;
/// [`BYTES`], as a message words it.
pub const BYTES_NAME: &str = "64 MiB";
/// Arrays and objects inside one another.
pub const NESTING: usize = 128;
/// Items in one list of one server.
pub const ITEMS: usize = 100_000;
/// Servers in one config.
pub const SERVERS: usize = 2_000;
/// Pages of one list.
pub const PAGES: usize = 1_000;
