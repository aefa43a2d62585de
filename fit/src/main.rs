//! Answers each line of the standard input, which is a [`fit::Request`] in JSON, with one line of tokens.

use std::io::{BufWriter, Write, stdin, stdout};

fn main() -> anyhow::Result<()> {
    let mut output = BufWriter::new(stdout().lock());
    for line in stdin().lines() {
        serde_json::to_writer(&mut output, &fit::answer(&serde_json::from_str(&line?)?)?)?;
        writeln!(output)?;
    }
    Ok(output.flush()?)
}
