//! Finding files by name and lines by content, on ripgrep's crates.

use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use globset::GlobBuilder;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::Asked;
use super::paths::resolve;
use super::place::Place;
use crate::disk;
use crate::executor::Error;
use crate::executor::protocol::{Found, LARGEST, Match, Search};

pub fn glob(
    place: &Place,
    pattern: &str,
    under: Option<&str>,
    limit: usize,
    asked: &Asked,
) -> Result<Found<String>, Error> {
    let first = First::new(limit);
    Scope::new(place, under, Some(pattern))?.walk(asked, || |path: &Path| first.add(place.name(path)));
    Ok(first.finish())
}

pub fn grep(place: &Place, search: &Search, asked: &Asked) -> Result<Found<Match>, Error> {
    let matcher =
        RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&search.pattern);
    let invalid = |error| Error::Failed(format!("bad pattern; escape `( [ {{ . * + ?` with a backslash. {error}"));
    let matcher = matcher.map_err(invalid)?;
    let first = &First::new(search.limit);
    Scope::new(place, search.under.as_deref(), search.glob.as_deref())?.walk(asked, || {
        let mut searcher =
            SearcherBuilder::new().heap_limit(Some(LARGEST)).binary_detection(BinaryDetection::quit(0)).build();
        // A matcher's scratch space is only quick for one thread.
        let matcher = matcher.clone();
        move |path: &Path| {
            let found = sinks::Bytes(|line, text: &[u8]| {
                let text = bstr::ByteSlice::trim_end_with(text, |end| matches!(end, '\r' | '\n'));
                let text = String::from_utf8_lossy(&text[..text.len().min(search.width)]).into();
                first.add(Match { path: place.name(path), line, text });
                Ok(true)
            });
            // A file that vanished or cannot be read has no matches.
            let _ = searcher.search_path(&matcher, path, found);
        }
    });
    Ok(first.finish())
}

/// The files that a search looks at.
struct Scope {
    root: PathBuf,
    /// Matched against the path from the root.
    pattern: Option<globset::GlobMatcher>,
}

impl Scope {
    fn new(place: &Place, under: Option<&str>, pattern: Option<&str>) -> Result<Self, Error> {
        let under = under.unwrap_or(".");
        let mut root = resolve(&place.path(under)).real;
        let opens = if root.is_file() { std::fs::File::open(&root).map(drop) } else { root.metadata().map(drop) };
        opens.map_err(|error| place.failure("read", under, &error))?;
        let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else {
            return Ok(Self { root, pattern: None });
        };

        let mut rest = if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.to_owned() };
        // The folders that a pattern begins with are where the walk starts, so they may be ignored or elsewhere.
        match rest[..rest.find(['*', '?', '[', '{', '\\']).unwrap_or(rest.len())].rfind('/') {
            Some(slash) => {
                let folders: String = rest.drain(..=slash).collect();
                root = resolve(&if folders.starts_with("~/") { place.path(&folders) } else { root.join(folders) }).real;
            }
            None if !rest.contains('/') => rest.insert_str(0, "**/"),
            None => {}
        }
        let glob = GlobBuilder::new(&rest).literal_separator(true).empty_alternates(true).build();
        let glob = glob.map_err(|error| Error::Failed(format!("bad glob `{pattern}`: {}", error.kind())))?;
        Ok(Self { root, pattern: Some(glob.compile_matcher()) })
    }

    /// Visits each file, on several threads that each get a visitor of their own.
    fn walk<V: FnMut(&Path) + Send>(&self, asked: &Asked, visitor: impl Fn() -> V) {
        let base = if self.root.is_file() { self.root.parent().unwrap_or(&self.root) } else { &self.root };
        let wanted = |path: &Path| {
            self.pattern.as_ref().is_none_or(|pattern| pattern.is_match(path.strip_prefix(base).unwrap_or(path)))
        };
        // Outside a repository `.gitignore` counts too, but inside one none above its root does.
        let in_repository = disk::repository_root(&self.root).is_some();
        let mut walk = WalkBuilder::new(&self.root);
        walk.hidden(false).require_git(in_repository).current_dir(base).filter_entry(|it| it.file_name() != ".git");
        walk.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                let Some((kind, entry)) = entry.ok().and_then(|entry| Some((entry.file_type()?, entry))) else {
                    return WalkState::Continue;
                };
                let path = entry.path();
                if kind.is_dir() && asked.is_cancelled(Duration::ZERO) {
                    return WalkState::Quit;
                }
                // Some of the kernel's files never end.
                if kind.is_dir() && ["/proc", "/sys"].map(Path::new).contains(&path) {
                    return WalkState::Skip;
                }
                if (kind.is_file() || (kind.is_symlink() && path.is_file())) && wanted(path) {
                    visit(path);
                }
                WalkState::Continue
            })
        });
    }
}

/// The least `limit` of any number of results, so that a search that is cut short is the same each time.
struct First<T> {
    limit: usize,
    kept: Mutex<(BinaryHeap<T>, usize)>,
}

impl<T: Ord> First<T> {
    fn new(limit: usize) -> Self {
        Self { limit, kept: Mutex::new((BinaryHeap::new(), 0)) }
    }

    fn add(&self, result: T) {
        let (first, total) = &mut *self.kept.lock();
        *total += 1;
        first.push(result);
        if first.len() > self.limit {
            first.pop();
        }
    }

    fn finish(&self) -> Found<T> {
        let (first, total) = std::mem::take(&mut *self.kept.lock());
        Found { first: first.into_sorted_vec(), total }
    }
}
