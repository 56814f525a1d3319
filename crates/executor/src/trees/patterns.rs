//! The paths that a job protects.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Patterns in gitignore syntax, for paths relative to the workspace.
#[derive(Clone)]
pub struct Patterns {
    lines: Vec<String>,
    matchers: Vec<Gitignore>,
}

impl Patterns {
    pub fn new(lists: &[Vec<String>]) -> Self {
        let matcher = |list: &Vec<String>| {
            let mut builder = GitignoreBuilder::new(".");
            for line in list {
                // The job's loader has refused any that are not valid.
                let _ = builder.add_line(None, line);
            }
            builder.build().unwrap_or_else(|_| Gitignore::empty())
        };
        Self { lines: lists.concat(), matchers: lists.iter().map(matcher).collect() }
    }

    /// The pattern that protects the file `path`.
    pub fn matching(&self, path: &Path) -> Option<&str> {
        self.matchers.iter().find_map(|matcher| match matcher.matched_path_or_any_parents(path, false) {
            ignore::Match::Ignore(pattern) => Some(pattern.original()),
            _ => None,
        })
    }

    pub fn cover(&self, path: &Path) -> bool {
        self.matching(path).is_some()
    }

    /// What is protected at or through the symbolic link `link`, as endings for a pattern that names its target.
    pub(super) fn through(&self, link: &Path) -> Vec<&str> {
        if self.matchers.iter().any(|matcher| matcher.matched_path_or_any_parents(link, true).is_ignore()) {
            return vec![""];
        }
        let link = link.to_string_lossy();
        let endings = self.lines.iter().filter_map(|line| line.trim_start_matches('/').strip_prefix(&*link));
        endings.filter(|ending| ending.starts_with('/') && ending.len() > 1).collect()
    }

    /// Whether they reach into the ignored `folder`, which they do only if one of them names it.
    pub(super) fn name_folder(&self, folder: &Path) -> bool {
        let start = format!("{}/", folder.display());
        self.matchers.iter().any(|matcher| matcher.matched_path_or_any_parents(folder, true).is_ignore())
            || self.lines.iter().any(|line| line.trim_start_matches('/').starts_with(&start))
    }

    pub(super) fn is_empty(&self) -> bool {
        self.lines.is_empty()
    }
}

impl Default for Patterns {
    fn default() -> Self {
        Self::new(&[])
    }
}
