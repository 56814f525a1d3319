//! The paths that a job protects.

use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

/// All that is protected, as patterns.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Protection {
    /// The job's own lists, which cannot negate each other.
    pub stated: Vec<Vec<String>>,
    /// What their symbolic links lead to.
    #[serde(default)]
    pub linked: Vec<String>,
}

impl Protection {
    pub fn patterns(&self) -> Patterns {
        Patterns::new(&[&self.stated, std::slice::from_ref(&self.linked)].concat())
    }
}

/// Patterns in gitignore syntax, for paths relative to the workspace.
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

    /// Whether anything beneath `folder` may be protected.
    pub(super) fn reach(&self, folder: &Path) -> bool {
        let folder = [folder.as_os_str().as_bytes(), b"/"].concat();
        self.lines.iter().map(|line| line.trim_end().trim_end_matches('/')).any(|line| {
            let start = line.trim_start_matches('/').split(['*', '?', '[', '{', '\\']).next().unwrap_or_default();
            !line.contains('/') || folder.starts_with(start.as_bytes()) || start.as_bytes().starts_with(&folder)
        })
    }
}

impl Default for Patterns {
    fn default() -> Self {
        Self::new(&[])
    }
}
