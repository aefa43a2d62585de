//! The limits on the size of one input. An input past a limit is refused with a message that names the limit.

/// Bytes in one file, one message, or one server's whole catalog.
pub const BYTES: usize = 64 << 20;
/// [`BYTES`] as it is written in messages.
pub const BYTES_NAME: &str = "64 MiB";
/// How deeply arrays and objects may be nested.
pub const NESTING: usize = 128;
/// Items in one list of one server.
pub const ITEMS: usize = 100_000;
/// Servers in one config.
pub const SERVERS: usize = 2_000;
/// Pages of one list.
pub const PAGES: usize = 1_000;
/// Values in one file, one message, or one server's whole catalog. Two bytes of text can take a hundred in memory.
pub const VALUES: usize = 2_000_000;
/// Bytes of TOML or YAML, whose parsers hold everything before we can count it.
const TOML_OR_YAML_BYTES: usize = 2 << 20;

/// A phrase that names the limit, such as "larger than the limit of 100 values".
pub fn too_many_values() -> String {
    format!("larger than the limit of {VALUES} values")
}

/// Counts the values in a JSON text without building them. An empty array or object counts twice.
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

/// Checks that a text has few enough values to be given to `serde_json`. The error is [`too_many_values`].
pub fn check_json(text: &str) -> Result<(), String> {
    if text.len() > VALUES && values_in(text) > VALUES { Err(too_many_values()) } else { Ok(()) }
}

/// Checks that a text is short enough to be parsed. The error is a phrase that starts with "larger than".
pub fn check_toml_or_yaml(text: &str) -> Result<(), String> {
    if text.len() > TOML_OR_YAML_BYTES {
        return Err(format!("larger than the limit of {} MiB for TOML and YAML", TOML_OR_YAML_BYTES >> 20));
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
