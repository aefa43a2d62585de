//! Parses a JSON file and does nothing else: the least that any scanner must do.

fn main() -> anyhow::Result<()> {
    let text = std::fs::read_to_string(std::env::args().nth(1).unwrap_or_default())?;
    std::hint::black_box(text.parse::<serde_json::Value>()?);
    Ok(())
}
