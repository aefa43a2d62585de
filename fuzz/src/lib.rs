//! What the fuzz targets do with their bytes. Each function feeds one reader of hostile input, and panics
//! if something that must always hold does not. None reads a file, starts a process or uses the network.

mod code;
mod configs;
mod extensions;
mod hiding;
mod protocol;
mod session;
mod stored;

pub use code::code;
pub use configs::{config, launcher};
pub use extensions::{binary, extension, markdown, script};
pub use hiding::hidden_text;
pub use protocol::{challenge, json_rpc, sse};
pub use session::guard;
pub use stored::{evidence, lockfile, policy};
