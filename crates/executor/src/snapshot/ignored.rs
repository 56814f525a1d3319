//! Git's ignore rules, as they were when they were read.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use crate::disk;

/// The rules that apply to one workspace.
pub(super) struct Rules {
    /// Each folder's `.gitignore`.
    folders: HashMap<PathBuf, Gitignore>,
    /// The repository's `info/exclude`, then the user's own list.
    general: [Gitignore; 2],
}

impl Rules {
    /// The rules that reach `root` from outside it.
    pub fn around(root: &Path) -> Self {
        let within = |top: &Path| {
            let general = [read(top, ".git/info/exclude"), GitignoreBuilder::new(top).build_global().0];
            let mut rules = Self { folders: HashMap::new(), general };
            root.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).for_each(|folder| rules.add(folder));
            rules
        };
        let top = disk::repository_root(root).unwrap_or(root);
        let rules = within(top);
        // A repository that ignores the whole workspace has no say in it.
        let disowned = root.ancestors().take_while(|folder| *folder != top).any(|folder| rules.ignore(folder, true));
        if disowned { within(root) } else { rules }
    }

    /// Reads the `.gitignore` of `folder`, unless it has been read.
    pub fn add(&mut self, folder: &Path) {
        self.folders.entry(folder.into()).or_insert_with(|| read(folder, ".gitignore"));
    }

    /// Whether they ignore the file `path`, or a folder between it and `root`.
    pub fn hide(&self, root: &Path, path: &Path) -> bool {
        path.ancestors().take_while(|above| *above != root).any(|above| self.ignore(above, above != path))
    }

    /// Whether the nearest rule that matches `path` ignores it.
    pub fn ignore(&self, path: &Path, is_folder: bool) -> bool {
        let nearest_first = path.ancestors().skip(1).filter_map(|folder| self.folders.get(folder)).chain(&self.general);
        let mut verdicts = nearest_first.map(|rules| rules.matched(path, is_folder));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// Whether `folder` says of itself that it holds only generated files, as those of cargo, pytest and venv do.
pub fn is_cache(folder: &Path) -> bool {
    let own = read(folder, ".gitignore");
    let ignores_all = own.num_whitelists() == 0 && ["a", "b.c"].iter().all(|any| own.matched(any, false).is_ignore());
    ignores_all || folder.join("CACHEDIR.TAG").is_file()
}

fn read(folder: &Path, file: &str) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    let file = folder.join(file);
    if file.is_file() {
        // As in git, a line that makes no sense is passed over.
        rules.add(file);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
