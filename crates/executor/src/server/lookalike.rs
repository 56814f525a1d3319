//! Finding the text that an edit meant, when the two differ only in ways that are hard to see.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use crate::text;

/// How many differences are named, and how many runs of characters in each.
const NAMED: usize = 4;

/// A piece of a file that looks like an edit's `old`.
pub struct Lookalike {
    /// The lines that it is on, from 0.
    pub lines: Range<usize>,
    /// A sentence on each way in which it differs.
    pub differences: Vec<String>,
}

/// A part of the file, at the byte `at`, and the part of `old` that stands for it.
struct Pair<'a> {
    at: usize,
    in_file: &'a str,
    in_old: &'a str,
}

/// The first piece of `file` that is `old` but for blanks and the forms of characters.
pub fn find(file: &str, old: &str) -> Option<Lookalike> {
    let wanted: String = visible(old).map(|(_, sign)| sign).collect();
    let present: String = visible(file).map(|(_, sign)| sign).collect();
    let skipped = present[..present.find(&wanted)?].chars().count();
    let mut starts: Vec<(usize, usize)> =
        visible(file).skip(skipped).zip(visible(old)).map(|((in_file, _), (in_old, _))| (in_file, in_old)).collect();
    // One character on either side may be several on the other.
    starts.dedup_by(|next, last| next.0 == last.0 || next.1 == last.1);
    let (last, _) = visible(file).nth((skipped + wanted.chars().count()).checked_sub(1)?)?;
    let end = file.ceil_char_boundary(last + 1);
    let (start, _) = *starts.first()?;
    starts.push((end, old.trim_end_matches(is_blank).len()));

    let line_of = |at: usize| file[..at].matches('\n').count();
    let mut named = Vec::new();
    let mut differences = Vec::new();
    for Pair { at, in_file, in_old } in pairs(file, old, &starts).into_iter().flat_map(unlike_parts) {
        if named.len() < NAMED && !named.contains(&(in_file, in_old)) {
            named.push((in_file, in_old));
            let line = line_of(at) + 1;
            let contrast = format!("{} where `old` has {}", describe(in_file), describe(in_old));
            differences.push(format!("Line {line} has {contrast}."));
        }
    }
    if differences.is_empty() && old.contains(char::REPLACEMENT_CHARACTER) {
        differences.push("The file has bytes that are not UTF-8 where `old` has U+FFFD; edit around them.".into());
    }
    Some(Lookalike { lines: line_of(start)..line_of(end) + 1, differences })
}

/// The pairs between each of `starts` and the next, and the blanks around them if the file lacks those of `old`.
fn pairs<'a>(file: &'a str, old: &'a str, starts: &[(usize, usize)]) -> Vec<Pair<'a>> {
    let (Some(&(start, old_start)), Some(&(end, old_end))) = (starts.first(), starts.last()) else { return Vec::new() };
    let mut pairs = Vec::new();
    let leading = &old[..old_start];
    if !file[..start].ends_with(leading) {
        let mut at = file[..start].trim_end_matches(is_blank).len();
        if !leading.contains('\n') {
            at += file[at..start].rfind('\n').map_or(0, |line_end| line_end + 1);
        }
        pairs.push(Pair { at, in_file: &file[at..start], in_old: leading });
    }
    for (&(at, old_at), &(next, old_next)) in starts.iter().zip(&starts[1..]) {
        pairs.push(Pair { at, in_file: &file[at..next], in_old: &old[old_at..old_next] });
    }
    let trailing = &old[old_end..];
    if !file[end..].starts_with(trailing) {
        let blanks_end = file.len() - file[end..].trim_start_matches(is_blank).len();
        let line_ends = file[end..blanks_end].split_inclusive('\n').take(trailing.matches('\n').count().max(1));
        let length: usize = line_ends.map(str::len).sum();
        pairs.push(Pair { at: end, in_file: &file[end..end + length], in_old: trailing });
    }
    pairs
}

/// Where the two sides of `pair` differ: in the character that they begin with, in the blanks after it, or in both.
fn unlike_parts(pair: Pair<'_>) -> impl Iterator<Item = Pair<'_>> {
    let Pair { at, in_file, in_old } = pair;
    let sign = Pair { at, in_file: in_file.trim_end_matches(is_blank), in_old: in_old.trim_end_matches(is_blank) };
    let mut blanks = Pair {
        at: at + sign.in_file.len(),
        in_file: &in_file[sign.in_file.len()..],
        in_old: &in_old[sign.in_old.len()..],
    };
    // A difference in indentation belongs to the line that is indented.
    while let (Some(in_file), Some(in_old)) = (blanks.in_file.strip_prefix('\n'), blanks.in_old.strip_prefix('\n')) {
        blanks = Pair { at: blanks.at + 1, in_file, in_old };
    }
    [sign, blanks].into_iter().filter(|part| part.in_file != part.in_old)
}

/// The characters of `text` that can be seen, each in its plainest form and with the byte that it comes from.
fn visible(text: &str) -> impl Iterator<Item = (usize, char)> {
    let signs = text.char_indices().filter(|(_, sign)| !is_blank(*sign));
    signs.flat_map(|(at, sign)| std::iter::once(plain(sign)).nfkd().map(move |part| (at, part)))
}

fn plain(sign: char) -> char {
    match sign {
        '\u{2018}'..='\u{201b}' | '\u{2032}' | '\u{2bc}' | '\u{b4}' => '\'',
        '\u{201c}'..='\u{201f}' | '\u{2033}' => '"',
        '\u{2010}'..='\u{2015}' | '\u{2212}' => '-',
        other => other,
    }
}

fn is_blank(sign: char) -> bool {
    let has_no_width = matches!(
        sign,
        '\u{ad}' | '\u{200b}'..='\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2060}'..='\u{2069}' | '\u{fe00}'..='\u{fe0f}' | '\u{feff}'
    );
    has_no_width || sign.is_whitespace() || sign.is_control()
}

/// The characters of `part` in words, such as `2 spaces, then a tab`.
fn describe(part: &str) -> String {
    let signs: Vec<char> = part.chars().collect();
    let runs = signs.chunk_by(|one, next| one == next).take(NAMED);
    let runs: Vec<_> = runs.map(|run| describe_run(run[0], run.len())).collect();
    if runs.is_empty() { "nothing".into() } else { runs.join(", then ") }
}

fn describe_run(sign: char, count: usize) -> String {
    let code = if sign.is_ascii_graphic() || " \t\n".contains(sign) {
        String::new()
    } else {
        format!(" (U+{:04X})", u32::from(sign))
    };
    match (name(sign), count) {
        (Some(name), 1) => format!("a {name}{code}"),
        (Some(name), _) => format!("{} {name}s{code}", text::count(count as u64)),
        (None, _) => format!("`{}`{code}", sign.to_string().repeat(count)),
    }
}

/// What to call a character that showing would not explain.
fn name(sign: char) -> Option<&'static str> {
    Some(match sign {
        ' ' => "space",
        '\t' => "tab",
        '\n' => "line break",
        '\r' => "carriage return",
        '\u{a0}' | '\u{2007}' | '\u{202f}' => "no-break space",
        '\u{200b}' | '\u{feff}' => "zero-width space",
        '\u{2018}'..='\u{201f}' => "curly quote",
        '\u{2010}'..='\u{2015}' | '\u{2212}' => "typographic dash",
        _ if sign.is_control() => "control character",
        _ if sign.is_whitespace() => "special space",
        _ if is_blank(sign) => "zero-width character",
        _ if unicode_normalization::char::is_combining_mark(sign) => "combining mark",
        _ => return None,
    })
}
