//! Globs as models write them, in projects whose folders have names such as `[id]` and `{{name}}`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use globset::{GlobBuilder, GlobMatcher};

use super::environment::Environment;
use crate::error::Error;
use crate::paths::resolve;

/// A glob, and the folder whose paths it is matched against.
pub struct Pattern {
    /// The folders that a glob begins with are where the walk starts, so they may be ignored or elsewhere.
    pub root: PathBuf,
    /// What is wrong with it as a glob. It may still be the name of a file.
    fault: Option<Error>,
    has_matched: AtomicBool,
    /// Each way to read the rest of it.
    readings: Vec<GlobMatcher>,
    /// The same for each of its parts that has no wildcard.
    names: Vec<GlobMatcher>,
}

impl Pattern {
    /// The glob `written`, for a search of the folder `under`.
    pub fn new(environment: &Environment, under: &Path, written: &str) -> Self {
        let whole = if written.ends_with('/') { format!("{written}**") } else { written.to_owned() };
        let locate = |folders: &str| {
            let is_relative = !folders.starts_with('/') && !folders.starts_with("~/");
            if is_relative { under.join(folders) } else { environment.path(folders) }
        };
        let is_literal = |folders: &str| !folders.contains(['*', '?', '[', '{', '\\']) || locate(folders).is_dir();
        let splits = whole.match_indices('/').map(|(slash, _)| whole.split_at(slash + 1));
        let (folders, rest) = splits.take_while(|(folders, _)| is_literal(folders)).last().unwrap_or(("", &whole));
        let root = if folders.is_empty() { under.to_owned() } else { resolve(&locate(folders)).real };
        let rest = if whole.contains('/') { rest.to_owned() } else { format!("**/{rest}") };

        let fault = compile(&rest).err().map(|error| Error::Failed(format!("bad glob `{written}`: {}", error.kind())));
        let names = rest.split('/').filter(|part| !has_wildcard(part)).flat_map(readings).collect();
        Self { root, fault, has_matched: AtomicBool::new(false), readings: readings(&rest), names }
    }

    /// Whether it matches `path`, which is given from the root.
    pub fn matches(&self, path: &Path) -> bool {
        let matches = self.readings.iter().any(|reading| reading.is_match(path));
        if matches && self.fault.is_some() {
            self.has_matched.store(true, Ordering::Relaxed);
        }
        matches
    }

    /// What is wrong with it, if it is not a glob and no file has matched it as a name.
    pub fn fault(&self) -> Option<Error> {
        self.fault.clone().filter(|_| !self.has_matched.load(Ordering::Relaxed))
    }

    /// Whether any part of it is a name, with no wildcard.
    pub fn has_names(&self) -> bool {
        !self.names.is_empty()
    }

    /// Whether such a part is `name`.
    pub fn spells_out(&self, name: &OsStr) -> bool {
        self.names.iter().any(|part| part.is_match(name))
    }
}

/// `glob` as it is written, with its parts that have no wildcard as plain names, and with all brackets as plain text.
fn readings(glob: &str) -> Vec<GlobMatcher> {
    let as_name = |part: &str| if has_wildcard(part) { part.to_owned() } else { escape(part, "[]{}") };
    let with_names: Vec<_> = glob.split('/').map(as_name).collect();
    let mut texts = vec![glob.to_owned(), with_names.join("/"), escape(glob, "[]")];
    texts.dedup();
    texts.iter().filter_map(|text| compile(text).ok()).collect()
}

fn has_wildcard(part: &str) -> bool {
    part.contains(['*', '?'])
}

/// `text` with a backslash before each of `signs`.
fn escape(text: &str, signs: &str) -> String {
    signs.chars().fold(text.to_owned(), |text, sign| text.replace(sign, &format!("\\{sign}")))
}

fn compile(glob: &str) -> Result<GlobMatcher, globset::Error> {
    let glob = GlobBuilder::new(glob).literal_separator(true).empty_alternates(true).build()?;
    Ok(glob.compile_matcher())
}
