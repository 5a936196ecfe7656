//! Text from outside must stay text: on one line, and with no say over a terminal.

use std::borrow::Cow;
use std::error::Error;
use std::ffi::OsStr;

/// Escapes control characters, and those that separate lines or reorder them.
pub fn one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}') {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line
}

/// As it would be typed into a shell.
pub fn quoted(word: &OsStr) -> Cow<'_, str> {
    let word = word.to_string_lossy();
    let plain = |c: char| c.is_ascii_alphanumeric() || "-_=/.,:@+%".contains(c);
    if !word.is_empty() && word.chars().all(plain) {
        return word;
    }
    format!("'{}'", word.replace('\'', r"'\''")).into()
}

/// An error and each of its causes that says something new.
pub fn error_chain(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in std::iter::successors(error.source(), |&cause| cause.source()) {
        let cause = cause.to_string();
        if !text.contains(&cause) {
            text = format!("{text}: {cause}");
        }
    }
    text
}

/// An error with our own text, whose cause keeps its type.
pub fn reworded(text: String, cause: impl Into<Box<dyn Error + Send + Sync>>) -> std::io::Error {
    #[derive(Debug, thiserror::Error)]
    #[error("{0}")]
    struct Reworded(String, #[source] Box<dyn Error + Send + Sync>);
    std::io::Error::other(Reworded(text, cause.into()))
}

/// The first error of this type in a chain of causes.
pub fn cause<'a, T: Error + 'static>(error: &'a (dyn Error + 'static)) -> Option<&'a T> {
    // An I/O error gives the source of what it wraps, and skips that itself.
    let next = |error: &&'a (dyn Error + 'static)| match error.downcast_ref::<std::io::Error>() {
        Some(wrapper) => wrapper.get_ref().map(|inner| inner as &(dyn Error + 'static)),
        None => (*error).source(),
    };
    std::iter::successors(Some(error), next).find_map(|error| error.downcast_ref())
}

#[cfg(test)]
mod tests {
    #[test]
    fn line_breaks_and_escapes_become_visible() {
        assert_eq!(
            super::one_line("é\nREADY=1\r\x1b[2J\u{2028}"),
            r"é\nREADY=1\r\u{1b}[2J\u{2028}"
        );
    }
}
