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
/// Values in one file, one message, or one server's whole catalog. Two bytes of text can cost a hundred of memory.
pub const VALUES: usize = 2_000_000;
/// Bytes of TOML or YAML, whose parsers hold everything before we can count it.
const UNCOUNTED_BYTES: usize = 2 << 20;

/// Completes "it is".
pub fn too_dense() -> String {
    format!("larger than the limit of {VALUES} values")
}

/// The values inside a JSON text, without building them. An empty array or object counts twice.
pub fn values_in(json: &str) -> usize {
    let (mut count, mut in_string, mut bytes) = (0, false, json.bytes());
    while let Some(byte) = bytes.next() {
        match byte {
            b'"' => in_string = !in_string,
            b'\\' => _ = bytes.next(),
            b',' | b'[' | b'{' if !in_string => count += 1,
            _ => {}
        }
    }
    count
}

/// For a text that `serde_json` is about to read. The error completes "it is".
pub fn check_json(text: &str) -> Result<(), String> {
    if text.len() > VALUES && values_in(text) > VALUES { Err(too_dense()) } else { Ok(()) }
}

/// The error completes "it is".
pub fn check_toml_or_yaml(text: &str) -> Result<(), String> {
    if text.len() > UNCOUNTED_BYTES {
        return Err(format!("larger than the limit of {} MiB for TOML and YAML", UNCOUNTED_BYTES >> 20));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_in_a_string_is_no_value() {
        assert_eq!(values_in(r#"{"a": [1, "\",[{", "\\"], "b,": 2}"#), 5);
    }
}
