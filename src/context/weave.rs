//! Puts a thread's entries into words, within the room that a context has for them.

use crate::text;
use crate::thread::{Ending, Entry};

/// Entry `number` of its thread, as a model reads it. The orchestrator wrote the action, and so can do without.
pub(crate) fn show(entry: &Entry, number: usize, with_action: bool) -> String {
    let Entry { thread, action, ending, episode, reason, evidence } = entry;
    let mut lines = vec![format!("<episode thread=\"{thread}\" number=\"{number}\" status=\"{}\">", ending.as_str())];
    if with_action {
        lines.push(format!("Action: {action}\n"));
    }
    if let Some(reason) = reason {
        lines.push(format!("The dispatch {}: {reason}", what_happened(*ending)));
    }
    if let Some(episode) = episode {
        lines.push(quote_tags(episode));
    }
    if *ending != Ending::Skipped {
        lines.push(format!("<evidence>\n{evidence}\n</evidence>"));
    }
    lines.push("</episode>".into());
    lines.join("\n")
}

/// Keeps a worker from writing evidence or episodes of its own.
fn quote_tags(text: &str) -> String {
    let tags = ["evidence", "/evidence", "episode", "/episode"];
    tags.iter().fold(text.to_owned(), |text, tag| text.replace(&format!("<{tag}"), &format!("&lt;{tag}")))
}

fn what_happened(ending: Ending) -> String {
    match ending {
        Ending::Failed => "failed".into(),
        Ending::Unfinished => "is unfinished".into(),
        ending => format!("was {}", ending.as_str()),
    }
}

/// A worker's own thread and its sources, in words.
pub(crate) struct Woven {
    pub own: Vec<String>,
    pub sources: Vec<String>,
    /// Whether anything was left out, which the worker may then ask for.
    pub cut: bool,
}

/// Weaves numbered entries into about `room` bytes. The sources and the thread's latest entry come first, shortened
/// if they must be. Earlier entries follow while they fit; the oldest become stubs, and then only a count.
pub(crate) fn weave(own: &[(usize, Entry)], sources: &[(usize, Entry)], room: usize) -> Woven {
    let whole = |(number, entry): &(usize, Entry)| show(entry, *number, true);
    let mut own_texts: Vec<_> = own.iter().map(whole).collect();
    let mut source_texts: Vec<_> = sources.iter().map(whole).collect();
    let size = |texts: &[String]| texts.iter().map(String::len).sum::<usize>();
    if size(&own_texts) + size(&source_texts) <= room {
        return Woven { own: own_texts, sources: source_texts, cut: false };
    }

    let stub_room = room / 8;
    let latest = own_texts.pop();
    let mut kept = Vec::from_iter(latest);
    let first = kept.iter_mut().chain(&mut source_texts).collect();
    text::share(first, room - stub_room, "Shortened: `thread_read` gives the rest.");
    let mut left = (room - stub_room).saturating_sub(size(&kept) + size(&source_texts));
    while let Some(text) = own_texts.pop_if(|text| text.len() <= left) {
        left -= text.len();
        kept.push(text);
    }
    left += stub_room;
    for (number, entry) in own[..own_texts.len()].iter().rev() {
        let stub = format!("Episode {number} ({}): {}", entry.ending.as_str(), text::preview(&entry.action, 100));
        let Some(rest) = left.checked_sub(stub.len()) else { break };
        left = rest;
        kept.push(stub);
    }
    if !own_texts.is_empty() {
        let cut = own_texts.len();
        kept.push(format!("Episodes 1 to {cut} are cut to stubs or left out: `thread_read` gives any of them."));
    }
    kept.reverse();
    Woven { own: kept, sources: source_texts, cut: true }
}

/// Up to `room` bytes of `text` from `offset` on, and how to get the rest.
pub(crate) fn page(text: &str, offset: usize, room: usize) -> String {
    let start = text.floor_char_boundary(offset);
    let end = text.floor_char_boundary(start.saturating_add(room));
    match text.len() - end {
        0 => text[start..].into(),
        rest => format!("{}\n[{rest} more bytes: call again with offset {end}]", &text[start..end]),
    }
}
