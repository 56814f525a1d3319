//! Finding files by name and lines by content, on ripgrep's crates.

use std::collections::{BinaryHeap, VecDeque};
use std::path::{Path, PathBuf};
use std::time::Duration;

use bstr::ByteSlice;
use grep_regex::RegexMatcherBuilder;
use grep_searcher::{BinaryDetection, SearcherBuilder, sinks};
use ignore::{WalkBuilder, WalkState};
use parking_lot::Mutex;

use super::environment::Environment;
use super::pattern::Pattern;
use super::pending::PendingRequest;
use crate::error::Error;
use crate::paths::resolve;
use crate::protocol::{LARGEST, Query};
use crate::values::{Found, Match};
use crate::{ignored, os};

/// How many ignored paths a search that finds nothing names.
const IGNORED_NAMED: usize = 8;

pub fn glob(environment: &Environment, query: &Query, pending: &PendingRequest) -> Result<Found<String>, Error> {
    let scope = Scope::new(environment, query.under.as_deref(), Some(&query.pattern))?;
    let first = Mutex::new(FirstResults::new(query.limit));
    let visit = |path: &Path| {
        let name = environment.name(path);
        first.lock().add(name);
    };
    scope.walk(pending, || visit);
    scope.conclude(first.into_inner(), environment, pending)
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
    scope.conclude(first.into_inner(), environment, pending)
}

/// The files that a search looks at. No ignore rule hides what the search itself names.
struct Scope {
    root: PathBuf,
    pattern: Option<Pattern>,
    /// Whether the root is ignored, so that all in it is searched.
    is_ignored: bool,
}

impl Scope {
    fn new(environment: &Environment, under: Option<&str>, pattern: Option<&str>) -> Result<Self, Error> {
        let under = under.unwrap_or(".");
        let place = resolve(&environment.path(under)).real;
        let unreadable = |error| environment.failure("read", under, &error);
        if place.metadata().map_err(unreadable)?.is_file() {
            std::fs::File::open(&place).map_err(unreadable)?;
        }
        let pattern = pattern.filter(|pattern| !pattern.is_empty());
        let pattern = pattern.map(|pattern| Pattern::new(environment, &place, pattern));
        let root = pattern.as_ref().map_or(place, |pattern| pattern.root.clone());
        let is_ignored = ignored::is_ignored(&root, &environment.workspace);
        Ok(Self { root, pattern, is_ignored })
    }

    /// Visits each file, on several threads that each get a visitor of their own.
    fn walk<V: FnMut(&Path) + Send>(&self, pending: &PendingRequest, visitor: impl Fn() -> V) {
        let mut walk = ignored::walk_from(&self.root);
        if self.is_ignored {
            walk.standard_filters(false);
        }
        self.run(walk, pending, &visitor);
        if self.pattern.as_ref().is_some_and(Pattern::has_names) {
            for path in self.ignored_paths(pending).iter().filter(|path| self.spells_out(path)) {
                let mut walk = WalkBuilder::new(path);
                walk.standard_filters(false);
                self.run(walk, pending, &visitor);
            }
        }
    }

    fn run<V: FnMut(&Path) + Send>(&self, mut walk: WalkBuilder, pending: &PendingRequest, visitor: impl Fn() -> V) {
        walk.filter_entry(|entry| entry.file_name() != ".git");
        walk.build_parallel().run(|| {
            let mut visit = visitor();
            Box::new(move |entry| {
                let Ok(entry) = entry else { return WalkState::Continue };
                let Some(kind) = entry.file_type() else { return WalkState::Continue };
                let path = entry.path();
                if kind.is_dir() && pending.is_cancelled(Duration::ZERO) {
                    return WalkState::Quit;
                }
                if kind.is_dir() && is_endless(path) {
                    return WalkState::Skip;
                }
                if (kind.is_file() || (kind.is_symlink() && path.is_file())) && self.wants(path) {
                    visit(path);
                }
                WalkState::Continue
            })
        });
    }

    /// Whether the file `path` matches the pattern.
    fn wants(&self, path: &Path) -> bool {
        let from_root = match path.strip_prefix(&self.root) {
            Ok(inside) if inside.file_name().is_some() => inside,
            _ => path.file_name().map_or(path, Path::new),
        };
        self.pattern.as_ref().is_none_or(|pattern| pattern.matches(from_root))
    }

    /// Whether the pattern has the name of `path` as one of its parts.
    fn spells_out(&self, path: &Path) -> bool {
        self.pattern.as_ref().zip(path.file_name()).is_some_and(|(pattern, name)| pattern.spells_out(name))
    }

    /// The outermost ignored folders, and the ignored files that match the pattern, those nearest the root first.
    fn ignored_paths(&self, pending: &PendingRequest) -> Vec<PathBuf> {
        let mut found = Vec::new();
        let rules = ignored::walk_from(&self.root).build_matchers().pop();
        let Some(mut rules) = rules.filter(|_| !self.is_ignored && !is_endless(&self.root)) else { return found };
        let mut folders = VecDeque::from([self.root.clone()]);
        while let Some(folder) = folders.pop_front().filter(|_| !pending.is_cancelled(Duration::ZERO)) {
            let mut entries: Vec<_> = folder.read_dir().into_iter().flatten().flatten().collect();
            entries.sort_by_cached_key(std::fs::DirEntry::file_name);
            for entry in entries {
                let path = entry.path();
                let is_folder = entry.file_type().is_ok_and(|kind| kind.is_dir());
                if entry.file_name() == ".git" || is_endless(&path) || !(is_folder || self.wants(&path)) {
                    continue;
                }
                if rules.matched(path.strip_prefix(&self.root).unwrap_or(&path), is_folder).is_ignore() {
                    found.push(path);
                } else if is_folder {
                    folders.push_back(path);
                }
            }
        }
        found
    }

    /// The answer to a search that gave `results`. If there are none, it says what may be the cause.
    fn conclude<T: Ord>(
        &self,
        results: FirstResults<T>,
        environment: &Environment,
        pending: &PendingRequest,
    ) -> Result<Found<T>, Error> {
        let mut found = results.finish();
        if found.total > 0 {
            return Ok(found);
        }
        if let Some(fault) = self.pattern.as_ref().and_then(Pattern::fault) {
            return Err(fault);
        }
        let passed_over = self.ignored_paths(pending).into_iter().filter(|path| !self.spells_out(path));
        let name = |path: PathBuf| environment.name(&path) + if path.is_dir() { "/" } else { "" };
        found.ignored = passed_over.take(IGNORED_NAMED).map(name).collect();
        Ok(found)
    }
}

fn is_endless(folder: &Path) -> bool {
    os::ENDLESS_FOLDERS.iter().any(|endless| folder == Path::new(endless))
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
        Found { first: self.kept.into_sorted_vec(), total: self.total, ignored: Vec::new() }
    }
}
