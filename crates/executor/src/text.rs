//! Text for people and models: decoding it, shortening it, suggesting names, and keeping it inert.

use std::borrow::Cow;
use std::time::Duration;

/// Text as [`decode`] gives it.
pub struct Decoded {
    /// Without a byte order mark, and with LF for each CRLF.
    pub text: String,
    /// Whether U+FFFD stands in for bytes that made no sense.
    pub malformed: bool,
}

/// The text in a file's `bytes`, which are UTF-8 unless a byte order mark says UTF-16.
pub fn decode(bytes: &[u8]) -> Decoded {
    let (text, _, malformed) = encoding_rs::UTF_8.decode(bytes);
    Decoded { text: text.replace("\r\n", "\n"), malformed }
}

/// `text` without a byte order mark, and with LF for each CRLF.
pub fn normalize(text: &str) -> String {
    decode(text.as_bytes()).text
}

/// `text` within about `limit` bytes: its head and tail, with a note of how much is left out between them.
pub fn shorten(text: &str, limit: usize) -> Cow<'_, str> {
    if text.len() <= limit {
        return text.into();
    }
    let head = text.floor_char_boundary(limit / 2);
    let tail = text.ceil_char_boundary(text.len() - limit / 2);
    format!("{}\n[… {} bytes left out …]\n{}", &text[..head], tail - head, &text[tail..]).into()
}

/// Fits `texts` into about `room` bytes together. Short ones stay whole; the rest are shortened to equal shares,
/// and end with `note`.
pub fn share(mut texts: Vec<&mut String>, mut room: usize, note: &str) {
    const SMALLEST: usize = 120;
    texts.sort_by_key(|text| std::cmp::Reverse(text.len()));
    while let Some(text) = texts.pop() {
        let share = (room / (texts.len() + 1)).max(SMALLEST);
        if text.len() > share {
            // `shorten` adds a note of its own.
            let kept = share.saturating_sub(note.len() + 40).max(SMALLEST / 2);
            *text = format!("{}\n{note}", shorten(text, kept));
        }
        room = room.saturating_sub(text.len());
    }
}

/// The start of `text` as one line of at most `limit` characters.
pub fn preview(text: &str, limit: usize) -> String {
    let mut spaced = text.split_whitespace().flat_map(|word| std::iter::once(' ').chain(word.chars())).skip(1);
    let mut line: String = spaced.by_ref().take(limit).collect();
    if spaced.next().is_some() {
        line.pop();
        line.push('…');
    }
    line
}

/// The valid name that `typed` most likely meant, if any is close.
pub fn nearest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let typed = preview(typed, 200).to_lowercase();
    let scored = names.into_iter().map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    scored.filter(|(score, _)| *score > 0.75).max_by(|a, b| a.0.total_cmp(&b.0)).map(|(_, name)| name)
}

/// What to try in place of the unknown name `typed`: the nearest valid name, or else the choices.
pub fn suggest<'a>(typed: &str, names: impl IntoIterator<Item = &'a str>) -> String {
    let names: Vec<_> = names.into_iter().collect();
    match nearest(typed, names.iter().copied()) {
        Some(name) => format!("did you mean `{name}`?"),
        None if names.is_empty() => "there are none".into(),
        None => format!("choose from {}", list(&names, 30)),
    }
}

/// Up to `limit` items with commas between them, then how many more there are.
pub fn list(items: &[impl AsRef<str>], limit: usize) -> String {
    let shown = items.iter().take(limit).map(AsRef::as_ref).collect::<Vec<_>>().join(", ");
    match items.len().saturating_sub(limit) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// `text` with nothing left in it that a terminal would obey. Line breaks and tabs stay.
pub fn inert(text: &str) -> Cow<'_, str> {
    let reorders = |c| matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let obeyed = |c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || reorders(c);
    if !text.contains(obeyed) {
        return text.into();
    }
    text.replace("\r\n", "\n").replace(obeyed, "\u{fffd}").into()
}

/// A count at a glance: `950`, `41.2k`, `3.5M`.
pub fn count(number: u64) -> String {
    match number {
        0..1_000 => number.to_string(),
        1_000..999_950 => format!("{:.1}k", number as f64 / 1e3),
        _ => format!("{:.1}M", number as f64 / 1e6),
    }
}

/// An amount of money, precise enough that a small one does not look free.
pub fn dollars(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("${:.4}", amount.max(0.0001)) } else { format!("${amount:.2}") }
}

/// A length of time at a glance: `0.4s`, `12s`, `3m 05s`, `2h 10m`.
pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..10 => format!("{:.1}s", time.as_secs_f64()),
        seconds @ 10..60 => format!("{seconds}s"),
        seconds @ 60..3600 => format!("{}m {:02}s", seconds / 60, seconds % 60),
        seconds => format!("{}h {:02}m", seconds / 3600, seconds / 60 % 60),
    }
}

/// A length of time as people write it: `90s`, `1h 30m`, `2 hours`.
pub fn parse_duration(typed: &str) -> Option<Duration> {
    // humantime panics on a sum near the largest that it can hold.
    let is_modest = typed.len() <= 64 && typed.split(|c: char| !c.is_ascii_digit() && c != ' ').all(|n| n.len() <= 10);
    is_modest.then(|| humantime::parse_duration(typed).ok()).flatten()
}

/// So many milliseconds after 1970, in RFC 3339.
pub fn moment(at: u64) -> String {
    let since_1970 = Duration::from_secs((at / 1000).min(u32::MAX.into()));
    humantime::format_rfc3339_seconds(std::time::UNIX_EPOCH + since_1970).to_string()
}
