//! Text from outside, made safe to show.

use std::borrow::Cow;

/// Escapes whatever could start a new line, reorder one or drive a terminal: control characters,
/// U+2028 to U+202E, and U+2066 to U+2069. Text with none of them is not copied.
///
/// ```
/// assert_eq!(healthz::one_line("down\n[+]db ok"), r"down\n[+]db ok");
/// ```
pub fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(needs_escape) {
        return text.into();
    }
    let mut line = String::with_capacity(text.len());
    for c in text.chars() {
        if needs_escape(c) {
            line.extend(c.escape_default());
        } else {
            line.push(c);
        }
    }
    line.into()
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn separators_and_changes_of_direction_become_visible() {
        for code in (0x2028..=0x202e).chain(0x2066..=0x2069) {
            let text = char::from_u32(code).unwrap().to_string();
            assert_eq!(one_line(&text), format!("\\u{{{code:x}}}"));
        }
    }

    #[test]
    fn their_neighbours_are_left_alone() {
        assert!(matches!(one_line("é\"\u{2027}\u{202f}\u{2065}\u{206a}"), Cow::Borrowed(_)));
    }
}
