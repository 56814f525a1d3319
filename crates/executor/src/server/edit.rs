//! Replacing pieces of a file's text, and no other byte.

use std::ops::Range;

use bstr::ByteSlice;
use memchr::memmem;

use super::lookalike;
use crate::secrets::REDACTED;
use crate::text;
use crate::values::Replacement;

/// How many lines of the closest text a failed match shows.
const SHOWN: usize = 40;

/// `content` after each of `edits` in turn, and the lines where they were made; or why one cannot be made.
pub fn apply(content: &[u8], edits: &[Replacement]) -> Result<(Vec<u8>, Vec<usize>), String> {
    if edits.is_empty() {
        return Err("`edits` is empty".into());
    }
    let mut content = content.to_vec();
    let mut lines = Vec::new();
    for (index, edit) in edits.iter().enumerate() {
        let numbered = |why| if edits.len() > 1 { format!("in edit {}, {why}", index + 1) } else { why };
        content = replace(&content, edit, &mut lines).map_err(numbered)?;
    }
    Ok((content, lines))
}

fn replace(content: &[u8], edit: &Replacement, lines: &mut Vec<usize>) -> Result<Vec<u8>, String> {
    // Models write LF whatever the file has, so matching sees every line end as that.
    let plain = content.replace("\r\n", "\n");
    let old = edit.old.replace("\r\n", "\n");
    let new = edit.new.replace("\r\n", "\n");
    let found = find(&plain, &old, edit.all)?;
    let ends: Vec<usize> = memchr::memchr_iter(b'\n', &plain).collect();
    let real_ends: Vec<usize> = memchr::memchr_iter(b'\n', content).collect();
    let line_of = |at: usize| ends.partition_point(|end| *end < at);
    let real = |at: usize| line_of(at).checked_sub(1).map_or(at, |above| at - ends[above] + real_ends[above]);

    // What both texts begin and end with stays as it is, whichever line ends it has.
    let old = old.as_bytes();
    let new = new.as_bytes();
    let same_start = old.iter().zip(new).take_while(|(old, new)| old == new).count();
    let ends_alike = old[same_start..].iter().rev().zip(new[same_start..].iter().rev());
    let same_end = ends_alike.take_while(|(old, new)| old == new).count();
    let inserted = &new[same_start..new.len() - same_end];

    let mut result = Vec::with_capacity(content.len());
    let mut copied = 0;
    for Range { start, end } in found {
        let line = line_of(start + same_start);
        let nearest_end = real_ends.get(line).or(real_ends.last());
        let crlf = nearest_end.is_some_and(|end| content[..*end].ends_with(b"\r"));
        result.extend(&content[copied..real(start + same_start)]);
        result.extend(inserted.replace("\n", if crlf { "\r\n" } else { "\n" }));
        copied = real(end - same_end);
        lines.push(line + 1);
    }
    result.extend(&content[copied..]);
    Ok(result)
}

fn find(text: &[u8], old: &str, all: bool) -> Result<Vec<Range<usize>>, String> {
    if old.is_empty() {
        return Err("`old` is empty; give the text to replace, or use write for a whole file".into());
    }
    let mut starts: Vec<usize> = memmem::find_iter(text, old).collect();
    if !all && let [only] = starts[..] {
        // A second match that overlaps the first makes it just as ambiguous.
        starts.extend(memmem::find(&text[only + 1..], old.as_bytes()).map(|next| only + 1 + next));
    }
    match starts.len() {
        0 if old.contains(REDACTED) => Err(format!("{REDACTED} stands in for a secret; leave it out of `old`")),
        0 => Err(format!("`old` was not found. {}", explain_miss(&text.to_str_lossy(), old))),
        count if count > 1 && !all => {
            let line = |at: &usize| (memchr::memchr_iter(b'\n', &text[..*at]).count() + 1).to_string();
            let lines = starts.iter().take(10).map(line).collect::<Vec<_>>().join(", ");
            Err(format!("`old` is there {count} times (lines {lines}); add text around it, or set `all`"))
        }
        _ => Ok(starts.into_iter().map(|start| start..start + old.len()).collect()),
    }
}

/// Says how `old` differs from a piece of `text` that looks the same, or else shows the closest.
fn explain_miss(text: &str, old: &str) -> String {
    let found = lookalike::find(text, old).filter(|found| !found.differences.is_empty());
    let Some(found) = found else { return closest(text, old) };
    let shown: Vec<_> = text.lines().skip(found.lines.start).take(found.lines.len().min(SHOWN)).collect();
    let differences = found.differences.join(" ");
    format!("{differences} The closest text is at line {}:\n{}", found.lines.start + 1, shown.join("\n"))
}

/// Shows the lines of `text` that are most like `old`.
fn closest(text: &str, old: &str) -> String {
    let lines: Vec<&str> = text.lines().collect();
    let wanted: Vec<&str> = old.trim_matches('\n').lines().take(SHOWN).collect();
    // The longest line tells most. Its best matches are the candidates, so that a large file is gone through once.
    let (offset, anchor) = wanted.iter().enumerate().max_by_key(|(_, line)| line.trim().len()).unwrap_or((0, &""));
    let likeness = |one: &str, other: &str| strsim::sorensen_dice(&text::preview(one, 300), &text::preview(other, 300));
    let mut candidates: Vec<_> = lines.iter().map(|line| likeness(line, anchor)).zip(0_usize..).collect();
    candidates.sort_by(|a, b| b.0.total_cmp(&a.0));
    let mut best_score = 0.3 * wanted.len() as f64;
    let mut best_start = None;
    for (_, at) in candidates.iter().take(50) {
        let start = at.saturating_sub(offset);
        let score: f64 = lines[start..].iter().zip(&wanted).map(|(line, wanted)| likeness(line, wanted)).sum();
        if score > best_score {
            best_score = score;
            best_start = Some(start);
        }
    }
    let Some(start) = best_start else { return "Nothing in the file is like it; read the file again.".into() };
    let shown = lines[start..lines.len().min(start + wanted.len())].join("\n");
    format!("It must match exactly, spaces included. The closest text is at line {}:\n{shown}", start + 1)
}
