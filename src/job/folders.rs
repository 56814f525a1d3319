//! The folders that a job's files may come from.

use std::path::{Path, PathBuf};

use super::origin::Origin;
use super::paths::real;
use crate::disk;

/// A loader's folders by their true paths, so that those of files can be compared with them.
#[derive(Debug)]
pub(super) struct Folders {
    pub workspace: PathBuf,
    /// The user's config folder.
    pub user: Option<PathBuf>,
    /// nac's state.
    home: PathBuf,
}

impl Folders {
    pub fn new(workspace: &Path, user: Option<&Path>, home: &Path) -> Self {
        Self { workspace: real(workspace), user: user.map(real), home: real(home) }
    }

    /// The workspace and, if it is in a repository, the folders above it up to the repository's root.
    pub fn project(&self) -> impl Iterator<Item = &Path> {
        let root = disk::repository_root(&self.workspace).unwrap_or(&self.workspace);
        self.workspace.ancestors().take_while(move |folder| folder.starts_with(root))
    }

    /// Holds a folder for each fetched source, named for its git tree.
    pub fn source_cache(&self) -> PathBuf {
        self.home.join("sources")
    }

    /// Holds a file for each approved source, named for its git tree.
    pub fn approvals(&self) -> PathBuf {
        self.home.join("approved")
    }

    /// The root of the source that `path` lies in, if it lies in one.
    pub fn source_root<'p>(&self, path: &'p Path) -> Option<&'p Path> {
        let cache = self.source_cache();
        path.ancestors().find(|folder| folder.parent() == Some(&cache))
    }

    /// Whose the file at `path` is.
    pub fn origin(&self, path: &Path) -> Origin {
        if self.source_root(path).is_some() {
            Origin::Source
        } else if path.is_relative() {
            Origin::Bundled
        } else if self.user.as_ref().is_some_and(|user| path.starts_with(user)) {
            Origin::User
        } else if self.project().any(|folder| path.starts_with(folder)) {
            Origin::Project
        } else {
            Origin::Elsewhere
        }
    }
}
