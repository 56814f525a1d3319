//! What the job has changed outside its diff, in words.

use std::collections::HashMap;
use std::path::Path;

use indexmap::IndexMap;

use crate::text;
use crate::thread::Change;
use crate::workspace::OutsideChange;

/// How many paths an auditor is shown of one build cache, and of all files outside any.
const LISTED_IN_CACHE: usize = 40;
const LISTED_ELSEWHERE: usize = 200;
/// A cache with more changes than this stands for them in a short list.
const NAMED_IN_CACHE: usize = 3;

/// A short list of their paths.
pub(super) fn paths(changes: &[OutsideChange]) -> Vec<String> {
    let name = |(cache, changes): (Option<&str>, Vec<&OutsideChange>)| match cache {
        Some(cache) if changes.len() > NAMED_IN_CACHE => vec![format!("{cache}/")],
        _ => changes.iter().map(|change| change.path.clone()).collect(),
    };
    by_cache(changes).into_iter().flat_map(name).collect()
}

/// A list for an auditor, with a line for each cache.
pub(super) fn listing(changes: &[OutsideChange]) -> String {
    let mut lines = vec![];
    for (cache, mut changes) in by_cache(changes) {
        // The list may be cut, so what could be a patch or a plant comes first, and no folder crowds out the others.
        let mut counts = HashMap::<_, usize>::new();
        changes.sort_by_cached_key(|change| {
            let kind = (is_bytecode(change), !(change.existed && change.exists), change.path.ends_with('/'));
            let in_folder = counts.entry((kind, Path::new(&change.path).parent())).or_default();
            *in_folder += 1;
            (kind, *in_folder)
        });
        let start = cache.map(|cache| format!("{cache}/")).unwrap_or_default();
        let describe = |change: &&OutsideChange| {
            let path = change.path.strip_prefix(&start).filter(|rest| !rest.is_empty()).unwrap_or(&change.path);
            format!("{} {path}", Change::of(change.existed, change.exists).as_str())
        };
        let described: Vec<_> = changes.iter().map(describe).collect();
        lines.push(match cache {
            Some(_) => format!("- In {start}: {}", text::list(&described, LISTED_IN_CACHE)),
            None => format!("- {}", text::list(&described, LISTED_ELSEWHERE)),
        });
    }
    lines.join("\n")
}

fn is_bytecode(change: &OutsideChange) -> bool {
    change.path.contains("__pycache__/")
}

/// Files outside any cache come first, and installed packages next.
fn by_cache(changes: &[OutsideChange]) -> IndexMap<Option<&str>, Vec<&OutsideChange>> {
    let mut grouped = IndexMap::<_, Vec<_>>::new();
    for change in changes {
        grouped.entry(change.cache.as_deref()).or_default().push(change);
    }
    grouped.sort_by_cached_key(|cache, changes| (cache.is_some(), !changes[0].is_package, is_bytecode(changes[0])));
    grouped
}
