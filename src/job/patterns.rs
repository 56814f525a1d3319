//! The gitignore patterns under `protect`. One that quietly matches nothing would protect nothing.

use std::path::Path;

use ignore::gitignore::GitignoreBuilder;

use super::amounts::bad;
use crate::problem::Problem;

/// `filled`, which was `written` before parameters went in, in the form that gitignore understands.
pub(super) fn checked(filled: &str, written: &str, workspace: &Path) -> Result<String, Problem> {
    let wrong = |help: &str| bad(filled, "a pattern of paths in the workspace", help);
    if written.starts_with("../") || written.starts_with("~/") {
        return Err(wrong("remove it: the sandbox already keeps commands from writing outside the workspace"));
    }
    if filled.split('\\').skip(1).any(|after| after.starts_with(char::is_alphanumeric)) {
        return Err(wrong("write paths with `/`"));
    }
    if filled.starts_with('#') {
        return Err(wrong("write a leading `#` as `\\#`"));
    }
    let (negation, path) = split_negation(filled);
    // As when `/{{ folder }}` is given an absolute path.
    let path = if path.starts_with("//") { &path[1..] } else { path };
    let root = workspace.to_string_lossy();
    let inside = path.strip_prefix(&*root).or_else(|| path.strip_prefix(&globset::escape(&root)));
    let path = inside.filter(|rest| rest.starts_with('/')).unwrap_or(path);
    let names: Vec<_> = path.split('/').filter(|name| !name.is_empty() && *name != ".").collect();
    let start = if path.starts_with('/') || path.starts_with("./") { "/" } else { "" };
    let end = if path.ends_with('/') { "/" } else { "" };
    let pattern = match names.as_slice() {
        [] => format!("{negation}/**"),
        _ => format!("{negation}{start}{}{end}", names.join("/")),
    };
    match GitignoreBuilder::new("").allow_unclosed_class(false).add_line(None, &pattern) {
        Ok(_) => Ok(pattern),
        Err(error) => Err(wrong(&error.to_string())),
    }
}

/// The leading `!` of `pattern`, or nothing, and the rest.
fn split_negation(pattern: &str) -> (&str, &str) {
    match pattern.strip_prefix('!') {
        Some(path) => ("!", path),
        None => ("", pattern),
    }
}

/// `pattern` with its path taken from the root, so that a name that matches anywhere starts with `**`.
fn anchored(pattern: &str) -> (&str, String) {
    let (negation, path) = split_negation(pattern);
    let is_anchored = path.trim_end_matches('/').contains('/');
    let path = if is_anchored { path.trim_start_matches('/').into() } else { format!("**/{path}") };
    (negation, path)
}

/// The patterns that mean, in the subfolder `below`, what `pattern` means in the folder above.
pub(super) fn seen_from(pattern: &str, below: &Path) -> Vec<String> {
    let (negation, path) = anchored(pattern);
    let mut rests = vec![path.as_str()];
    for folder in below {
        let matches = |name: &str| globset::Glob::new(name).is_ok_and(|glob| glob.compile_matcher().is_match(folder));
        let mut deeper = Vec::new();
        while let Some(rest) = rests.pop() {
            match rest.split_once('/').unwrap_or((rest, "")) {
                ("**", "") => deeper.push(rest),
                ("**", after) => {
                    deeper.push(rest);
                    rests.push(after);
                }
                (name, after) if matches(name) => deeper.push(if after.is_empty() { "**" } else { after }),
                _ => {}
            }
        }
        deeper.sort_unstable();
        deeper.dedup();
        rests = deeper;
    }
    rests.iter().map(|rest| format!("{negation}/{rest}")).collect()
}
