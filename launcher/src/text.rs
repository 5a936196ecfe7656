//! Text from outside must stay text: on one line, and with no say over a terminal.

use std::error::Error;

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
