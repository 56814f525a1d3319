//! Reads and compares the files of fetched sources.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;
use std::time::Duration;

/// Each file under `root`, by its path there.
pub(in crate::job) fn contents(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten();
    let read = |path: &Path| Some((path.strip_prefix(root).ok()?.display().to_string(), fs::read(path).ok()?));
    entries.filter_map(|entry| read(entry.path())).collect()
}

/// A unified diff from the files at `old` to those at `new`.
pub(super) fn diff(old: Option<&Path>, new: &Path) -> String {
    let old = old.map(contents).unwrap_or_default();
    let new = contents(new);
    let mut diff = String::new();
    for path in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
        let before = old.get(path).map(Vec::as_slice);
        let after = new.get(path).map(Vec::as_slice);
        if before != after {
            diff += &file_diff(path, before.unwrap_or_default(), after.unwrap_or_default());
        }
    }
    diff
}

fn file_diff(path: &str, before: &[u8], after: &[u8]) -> String {
    let (Ok(before), Ok(after)) = (str::from_utf8(before), str::from_utf8(after)) else {
        return format!("Binary file {path} changed\n");
    };
    let lines = similar::TextDiff::configure().timeout(Duration::from_secs(1)).diff_lines(before, after);
    lines.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string()
}
