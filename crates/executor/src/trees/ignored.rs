//! Which files git ignores, and which of those are only build caches.

use std::collections::HashMap;
use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::git::Repository;
use super::name::Name;
use super::stack::Stack;

/// Folders that hold only generated files, whether or not a rule ignores them.
const ALWAYS_CACHES: [&str; 7] =
    ["__pycache__", "node_modules", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".tox", ".gradle"];
/// Folders, and endings of files, that are generated if they are ignored.
const USUAL_CACHES: [&str; 9] = ["target", "build", "_build", "dist", ".venv", "venv", ".next", ".cache", "htmlcov"];
const COMPILED: [&str; 5] = [".o", ".pyc", ".class", ".egg-info", ".coverage"];
/// In an ignored folder, these may be a vendor's and the only copy.
const LIBRARIES: [&str; 2] = [".a", ".so"];

/// What an untracked file is to git.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Class {
    Source,
    /// Ignored, and perhaps the only copy there is.
    Ignored,
    /// In the build cache with this name, or itself compiled.
    Output(Name),
}

/// The rules in one set of files.
pub struct Rules {
    files: Stack,
    /// The repository's `info/exclude` and the user's own list.
    general: Gitignore,
    /// Each folder's `.gitignore`.
    lists: HashMap<Name, Gitignore>,
    folders: HashMap<Name, FolderClass>,
}

/// The outermost of a folder and those above it that is ignored, and that is a cache.
#[derive(Clone, Default)]
struct FolderClass {
    ignored: Option<Name>,
    cache: Option<Name>,
    /// Whether only its name says that it is a cache.
    is_guessed: bool,
}

impl Rules {
    pub fn new(files: Stack, repository: Option<&Repository>) -> Self {
        let mut general = String::new();
        for file in repository.map(Repository::exclude_files).unwrap_or_default() {
            general += &std::fs::read_to_string(file).unwrap_or_default();
            general.push('\n');
        }
        Self { files, general: parse(Path::new(""), &general), lists: HashMap::new(), folders: HashMap::new() }
    }

    pub fn class(&mut self, name: &Name, is_folder: bool) -> Class {
        let folder = self.folder_class(&if is_folder { name.clone() } else { name.parent() });
        if let Some(cache) = folder.cache {
            return Class::Output(cache);
        }
        if folder.ignored.is_none() && !self.ignores(name, is_folder) {
            return Class::Source;
        }
        let is_library = folder.ignored.is_none() && LIBRARIES.iter().any(|ending| name.file_name().ends_with(ending));
        if is_compiled(name) || is_library { Class::Output(name.parent()) } else { Class::Ignored }
    }

    /// The outermost folder around `name` that is ignored or a cache.
    pub fn ignored_folder(&mut self, name: &Name) -> Option<Name> {
        let FolderClass { ignored, cache, .. } = self.folder_class(&name.parent());
        ignored.into_iter().chain(cache).min()
    }

    /// The cache around the file `name`, if nothing but its name says that it is one.
    pub fn guessed_cache(&mut self, name: &Name) -> Option<Name> {
        let FolderClass { cache, is_guessed, .. } = self.folder_class(&name.parent());
        cache.filter(|_| is_guessed && !is_compiled(name))
    }

    /// Whether `folder` is ignored or a cache, or inside one.
    pub fn is_ignored_folder(&mut self, folder: &Name) -> bool {
        self.class(folder, true) != Class::Source
    }

    pub fn is_ignored_file(&mut self, name: &Name) -> bool {
        self.class(name, false) != Class::Source
    }

    fn folder_class(&mut self, folder: &Name) -> FolderClass {
        if *folder == Name::default() {
            return FolderClass::default();
        }
        if let Some(known) = self.folders.get(folder) {
            return known.clone();
        }
        let mut class = self.folder_class(&folder.parent());
        if class.cache.is_none() {
            if class.ignored.is_none() && self.ignores(folder, true) {
                class.ignored = Some(folder.clone());
            }
            let is_certain = ALWAYS_CACHES.contains(&folder.file_name())
                || (class.ignored.is_some() && is_compiled(folder))
                || self.files.has(&folder.join("CACHEDIR.TAG"))
                || (folder.file_name().contains("env") && self.files.has(&folder.join("pyvenv.cfg")));
            class.is_guessed = !is_certain && class.ignored.is_some() && USUAL_CACHES.contains(&folder.file_name());
            class.cache = (is_certain || class.is_guessed).then(|| folder.clone());
        }
        self.folders.insert(folder.clone(), class.clone());
        class
    }

    /// Whether the nearest rule that matches `name` ignores it.
    fn ignores(&mut self, name: &Name, is_folder: bool) -> bool {
        let path = name.path();
        for folder in name.folders().rev().chain([Name::default()]) {
            let list = self.lists.entry(folder).or_insert_with_key(|folder| {
                parse(&folder.path(), &self.files.read(&folder.join(".gitignore")).unwrap_or_default())
            });
            let verdict = list.matched(&path, is_folder);
            if !verdict.is_none() {
                return verdict.is_ignore();
            }
        }
        self.general.matched(&path, is_folder).is_ignore()
    }
}

/// Whether the ignored `path` beneath `top` is in a build cache.
pub fn is_cache(top: &Path, path: &str) -> bool {
    let name = Name::new(path.trim_end_matches('/').as_bytes());
    matches!(Rules::new(Stack::of(top), None).class(&name, path.ends_with('/')), Class::Output(_))
}

fn is_compiled(name: &Name) -> bool {
    COMPILED.iter().any(|ending| name.file_name().ends_with(ending))
}

fn parse(folder: &Path, text: &str) -> Gitignore {
    let mut rules = GitignoreBuilder::new(folder);
    for line in crate::text::normalize(text).lines() {
        // As in git, a line that makes no sense is passed over.
        let _ = rules.add_line(None, line);
    }
    rules.build().unwrap_or_else(|_| Gitignore::empty())
}
