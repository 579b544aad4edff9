//! Users' text and numbers, made fit for a terminal.

use indicatif::HumanCount;
use mr_core::Millis;
use serde::Serialize;

/// Whether a terminal would obey this character, or turn the text around for it.
fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Replaces each active character that is not among `kept` with its spelling.
fn escape(text: &str, kept: &str, spell: impl Fn(char) -> String) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_active(c) && !kept.contains(c) {
            escaped += &spell(c)
        } else {
            escaped.push(c)
        }
    }
    escaped
}

/// Text that stays on one line.
pub fn line(text: &str) -> String {
    escape(text, "", |c| c.escape_default().collect())
}

/// Text that keeps its lines and tabs, and loses the colours that a script gave it.
pub fn printable(text: &str) -> String {
    escape(&without_colours(text), "\n\t", |c| {
        c.escape_default().collect()
    })
}

/// Drops the codes that set a colour or a style, and the one that compilers put after them. Any
/// other code is left for its reader to see.
pub(crate) fn without_colours(text: &str) -> String {
    const START: &str = "\x1b[";
    let mut pieces = text.split(START);
    let mut plain = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let after_numbers = piece.trim_start_matches(|c| matches!(c, '0'..='9' | ';' | ':'));
        match after_numbers.strip_prefix(['m', 'K']) {
            Some(rest) => plain += rest,
            None => plain.extend([START, piece]),
        }
    }
    plain
}

/// Text whose later lines are indented, so that none can pass for a message of its own.
pub fn paragraph(text: &str) -> String {
    printable(text.trim_end()).replace('\n', "\n  ")
}

/// JSON on one line. The format itself lets some active characters through.
pub fn json(value: &impl Serialize) -> String {
    let json = serde_json::to_string(value).expect("it is plain data, with strings for keys");
    escape(&json, "", |c| format!("\\u{:04x}", u32::from(c)))
}

/// A span of time, as precise as a person cares for.
pub(crate) fn duration(millis: Millis) -> String {
    match millis / 1000 {
        0 => format!("{millis} ms"),
        1..10 => format!("{:.1} s", millis as f64 / 1000.0),
        seconds @ 10..60 => format!("{seconds} s"),
        seconds @ 60..3600 => format!("{} min {} s", seconds / 60, seconds % 60),
        seconds => format!("{} h {} min", seconds / 3600, seconds / 60 % 60),
    }
}

/// How long ago something was.
pub(crate) fn ago(then: Millis, now: Millis) -> String {
    format!("{} ago", duration(now.saturating_sub(then)))
}

/// A number of things, such as `1 map` or `2,000 retries`.
pub(crate) fn count(number: u64, thing: &str) -> String {
    format!("{} {}", HumanCount(number), noun(number, thing))
}

/// A thing's name in the form that follows this number.
pub(crate) fn noun(number: u64, thing: &str) -> String {
    if number == 1 {
        return thing.into();
    }
    match thing.strip_suffix('y') {
        Some(stem) if !stem.ends_with('e') => format!("{stem}ies"),
        _ => format!("{thing}s"),
    }
}

/// Like [`count`], but nothing for zero.
pub(crate) fn nonzero_count(number: u64, thing: &str) -> Option<String> {
    (number > 0).then(|| count(number, thing))
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\x1b[2J\u{9b}\u{202e}\r\nerror: no";

    #[test]
    fn nothing_active_gets_through() {
        assert_eq!(line(HOSTILE), r"é\u{1b}[2J\u{9b}\u{202e}\r\nerror: no");
        assert_eq!(
            paragraph(HOSTILE),
            "é\\u{1b}[2J\\u{9b}\\u{202e}\\r\n  error: no"
        );
        assert!(!json(&HOSTILE).contains(is_active));
        assert_eq!(
            serde_json::from_str::<String>(&json(&HOSTILE)).unwrap(),
            HOSTILE
        );
    }

    #[test]
    fn a_message_loses_only_its_colours() {
        let message = "\x1b[01;31m\x1b[Kerror\x1b[m: [31m \x1b[2J\x1b[";
        assert_eq!(printable(message), r"error: [31m \u{1b}[2J\u{1b}[");
    }

    #[test]
    fn things_are_counted_in_english() {
        let counts = [(1, "attempt"), (2, "retry"), (1000, "key")];
        let counts = counts.map(|(number, thing)| count(number, thing));
        assert_eq!(counts, ["1 attempt", "2 retries", "1,000 keys"]);
    }

    #[test]
    fn long_spans_lose_their_small_units() {
        let spans = [999, 1250, 59_999, 61_000, 7_380_000].map(duration);
        assert_eq!(spans, ["999 ms", "1.2 s", "59 s", "1 min 1 s", "2 h 3 min"]);
    }
}
