//! Keeps etcd's last error, in any of its log formats, to say why it ended.

use serde::Deserialize;

/// Enough for any of etcd's own. A longer one quotes a client.
const TEXT_LIMIT: usize = 600;
/// How far into a panic's stack the guilty library may be.
const STACK_LINES: u32 = 24;
/// How the Go runtime and its flag parser begin their last words.
const BARE: [&str; 6] = [
    "panic: ",
    "fatal error: ",
    "flag provided but not defined",
    "flag needs an argument",
    "invalid value ",
    "invalid boolean value ",
];

/// An error that etcd logged.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct LoggedError {
    /// Its message, with the fields that name the cause.
    pub text: String,
    /// etcd exits after such a line.
    pub is_fatal: bool,
    /// It is a panic in the database's library.
    pub in_bbolt: bool,
}

/// Reads the lines of one stream.
#[derive(Debug, Default)]
pub struct Errors {
    /// The one that says most about an exit that followed now.
    pub last: Option<LoggedError>,
    stack_lines_left: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Fields {
    level: String,
    msg: String,
    error: String,
    #[serde(rename = "environment-variable")]
    variable: String,
}

impl Errors {
    /// Takes a line. Returns whether `last` has changed.
    pub fn scan(&mut self, line: &[u8]) -> bool {
        let line = String::from_utf8_lossy(line);
        let line = line.trim_end();
        let in_bbolt = self.stack_lines_left > 0 && line.starts_with("go.etcd.io/bbolt");
        self.stack_lines_left = self.stack_lines_left.saturating_sub(1);
        if let Some(last) = self.last.as_mut().filter(|_| in_bbolt) {
            last.in_bbolt = true;
            return true;
        }
        let is_bare = BARE.iter().any(|start| line.starts_with(start));
        let Some((text, is_fatal)) =
            is_bare.then(|| (line.to_owned(), true)).or_else(|| record(line))
        else {
            return false;
        };
        if is_bare {
            self.stack_lines_left = STACK_LINES;
        }
        // A panic repeats the record before it without its fields, and advice can follow a fatal line.
        let says_less = |last: &LoggedError| {
            let repeats = text.strip_prefix("panic: ").is_some_and(|rest| last.text.contains(rest));
            last.is_fatal && (repeats || text.starts_with("When listening on"))
        };
        if self.last.as_ref().is_some_and(says_less) {
            return false;
        }
        let text = text.chars().take(TEXT_LIMIT).collect();
        self.last = Some(LoggedError { text, is_fatal, in_bbolt: false });
        true
    }
}

fn record(line: &str) -> Option<(String, bool)> {
    let fields = if line.starts_with('{') {
        // zap puts the level first, and most lines need not be parsed.
        Some(line).filter(|line| !line.starts_with(r#"{"level":"info""#))?;
        serde_json::from_str(line).ok()?
    } else if let Some((level, text)) = line.get(27..).and_then(|rest| rest.split_at_checked(4))
        && matches!(level, "C | " | "E | ")
    {
        let level = if level == "C | " { "fatal" } else { "error" };
        let msg = text.split_once(": ").map_or(text, |(_, message)| message);
        Fields { level: level.to_owned(), msg: msg.to_owned(), ..Fields::default() }
    } else {
        let level = line.split('\t').nth(1)?.to_owned();
        let mut rest = line.split('\t').skip_while(|field| !field.contains(".go:")).skip(1);
        let msg = rest.next()?.to_owned();
        Fields {
            level,
            msg,
            ..serde_json::from_str(rest.next().unwrap_or("{}")).unwrap_or_default()
        }
    };
    let refuses_flags = ["failed to verify flags", "error verifying flags"]
        .iter()
        .any(|s| fields.msg.starts_with(s));
    let is_fatal = refuses_flags || matches!(fields.level.as_str(), "fatal" | "panic" | "dpanic");
    // etcd says "discovery failed" of every failed start.
    let message =
        Some(fields.msg).filter(|msg| msg != "discovery failed" || fields.error.is_empty());
    let parts =
        message.into_iter().chain([fields.variable, fields.error]).filter(|part| !part.is_empty());
    (is_fatal || fields.level == "error").then(|| (parts.collect::<Vec<_>>().join(": "), is_fatal))
}
