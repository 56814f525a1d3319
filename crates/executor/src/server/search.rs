//! Finding files by name and lines by content, on ripgrep's crates.

use std::collections::BinaryHeap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use globset::GlobBuilder;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::environment::Environment;
use super::pending::PendingRequest;
use crate::error::Error;
use crate::paths::resolve;
use crate::protocol::{LARGEST, Query};
use crate::values::{Found, Match};
use crate::{disk, os};

pub fn glob(environment: &Environment, query: &Query, pending: &PendingRequest) -> Result<Found<String>, Error> {
    let scope = Scope::new(environment, query.under.as_deref(), Some(&query.pattern))?;
    let first = Mutex::new(FirstResults::new(query.limit));
    let visit = |path: &Path| {
        let name = environment.name(path);
        first.lock().add(name);
    };
    scope.walk(pending, || visit);
    Ok(first.into_inner().finish())
}

pub fn grep(environment: &Environment, query: &Query, pending: &PendingRequest) -> Result<Found<Match>, Error> {
    let matcher =
        RegexMatcherBuilder::new().multi_line(true).crlf(true).line_terminator(Some(b'\n')).build(&query.pattern);
    let invalid = |error| Error::Failed(format!("bad pattern; escape `( [ {{ . * + ?` with a backslash. {error}"));
    let matcher = matcher.map_err(invalid)?;
    let scope = Scope::new(environment, query.under.as_deref(), query.glob.as_deref())?;
    let width = query.width.unwrap_or(usize::MAX);
    let first = Mutex::new(FirstResults::new(query.limit));
    scope.walk(pending, || {
        let mut searcher =
            SearcherBuilder::new().heap_limit(Some(LARGEST)).binary_detection(BinaryDetection::quit(0)).build();
        // A matcher's scratch space is only quick for one thread.
        let matcher = matcher.clone();
        let first = &first;
        move |path: &Path| {
            let sink = sinks::Bytes(|line, text: &[u8]| {
                let text = text.trim_end_with(|end| matches!(end, '\r' | '\n'));
                let text = String::from_utf8_lossy(&text[..text.len().min(width)]).into();
                let found = Match { path: environment.name(path), line, text };
                first.lock().add(found);
                Ok(true)
            });
            // A file that vanished or cannot be read has no matches.
            let _ = searcher.search_path(&matcher, path, sink);
        }
    });
    Ok(first.into_inner().finish())
}

/// The files that a search looks at.
struct Scope {
    root: PathBuf,
    /// Matched against the path from the root.
    pattern: Option<globset::GlobMatcher>,
}

impl Scope {
    fn new(environment: &Environment, under: Option<&str>, pattern: Option<&str>) -> Result<Self, Error> {
        let under = under.unwrap_or(".");
        let mut root = resolve(&environment.path(under)).real;
        let unreadable = |error| environment.failure("read", under, &error);
        if root.metadata().map_err(unreadable)?.is_file() {
            std::fs::File::open(&root).map_err(unreadable)?;
        }
        let Some(pattern) = pattern.filter(|pattern| !pattern.is_empty()) else {
            return Ok(Self { root, pattern: None });
        };

        let mut rest = if pattern.ends_with('/') { format!("{pattern}**") } else { pattern.to_owned() };
        // The folders that a pattern begins with are where the walk starts, so they may be ignored or elsewhere.
        let literal_end = rest.find(['*', '?', '[', '{', '\\']).unwrap_or(rest.len());
        match rest[..literal_end].rfind('/') {
            Some(slash) => {
                let folders: String = rest.drain(..=slash).collect();
                root =
                    resolve(&if folders.starts_with("~/") { environment.path(&folders) } else { root.join(folders) })
                        .real;
            }
            None if !rest.contains('/') => rest.insert_str(0, "**/"),
            None => {}
        }
        let glob = GlobBuilder::new(&rest).literal_separator(true).empty_alternates(true).build();
        let glob = glob.map_err(|error| Error::Failed(format!("bad glob `{pattern}`: {}", error.kind())))?;
        Ok(Self { root, pattern: Some(glob.compile_matcher()) })
    }

    /// Visits each file, on several threads that each get a visitor of their own.
    fn walk<V: FnMut(&Path) + Send>(&self, pending: &PendingRequest, visitor: impl Fn() -> V) {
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
                let Ok(entry) = entry else { return WalkState::Continue };
                let Some(kind) = entry.file_type() else { return WalkState::Continue };
                let path = entry.path();
                if kind.is_dir() && pending.is_cancelled(Duration::ZERO) {
                    return WalkState::Quit;
                }
                if kind.is_dir() && os::ENDLESS_FOLDERS.iter().any(|folder| path == Path::new(folder)) {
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
struct FirstResults<T> {
    limit: usize,
    kept: BinaryHeap<T>,
    total: usize,
}

impl<T: Ord> FirstResults<T> {
    fn new(limit: usize) -> Self {
        Self { limit, kept: BinaryHeap::new(), total: 0 }
    }

    fn add(&mut self, result: T) {
        self.total += 1;
        self.kept.push(result);
        if self.kept.len() > self.limit {
            self.kept.pop();
        }
    }

    fn finish(self) -> Found<T> {
        Found { first: self.kept.into_sorted_vec(), total: self.total }
    }
}
