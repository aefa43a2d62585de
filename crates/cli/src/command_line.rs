//! Splits a command line into words, and joins words into one, as the value of a flag such as `--alert`.

/// Splits a command line as a Unix shell would, except that on Windows a backslash is part of a path.
pub(crate) fn split_line(line: &str) -> Option<Vec<String>> {
    if !cfg!(windows) {
        return shlex::split(line);
    }
    // No argument can hold a NUL, so it can stand in for the backslash.
    let words = shlex::split(&line.replace('\\', "\0"))?;
    Some(words.iter().map(|word| word.replace('\0', "\\")).collect())
}

/// Returns a line that [`split_line`] turns back into `words`.
pub(crate) fn join_line(words: &[String]) -> Result<String, shlex::QuoteError> {
    if !cfg!(windows) {
        return shlex::try_join(words.iter().map(String::as_str));
    }
    Ok(Vec::from_iter(words.iter().map(|word| format!("'{}'", word.replace('\'', r#"'"'"'"#)))).join(" "))
}

#[cfg(test)]
mod tests {
    use super::{join_line, split_line};

    #[test]
    fn a_joined_line_splits_into_the_same_words() {
        let words = [r"C:\Program Files\a.exe", r"\\host\b\", "it's", "\"$c\"", ""].map(str::to_owned);
        assert_eq!(split_line(&join_line(&words).unwrap()).unwrap(), words);
    }
}
