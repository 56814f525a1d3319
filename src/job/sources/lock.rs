//! The lock file, and the fetching of what it pins.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use indexmap::IndexMap;

use super::diff::diff;
use super::git::{self, Revision};
use super::pin::{Pin, check_address, split_address};
use crate::job::files::Files;
use crate::job::folders::Folders;
use crate::job::template_files::{template_folder, templates_in};
use crate::problem::Problem;
use crate::{text, yaml};

const LOCK: &str = ".nac/templates.lock";

/// What adding or updating a source did.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Update {
    /// The source's name in the lock file.
    pub name: String,
    /// How it was pinned before, if it was.
    pub before: Option<Pin>,
    /// How it is pinned now.
    pub after: Pin,
    /// What changed in its files, as a unified diff. Empty for a new source.
    pub diff: String,
}

/// The lock file in force.
pub(in crate::job) struct Lock {
    /// The folder whose lock file it is.
    project: PathBuf,
    cache: PathBuf,
    pub pins: IndexMap<String, Pin>,
}

impl Lock {
    pub fn read(folders: &Folders, files: &mut Files) -> Result<Self, Problem> {
        let cache = folders.source_cache();
        let found = folders.project().find_map(|folder| Some((folder, files.find(&folder.join(LOCK))?)));
        let Some((project, path)) = found else {
            return Ok(Self { project: folders.workspace.clone(), cache, pins: IndexMap::new() });
        };
        let file = files.load(path)?;
        let document = yaml::Document::new(&file.path, &file.text);
        let mut pins = IndexMap::new();
        for (name, pin) in document.parse::<IndexMap<String, yaml::At<Pin>>>()? {
            pin.value.check().map_err(|problem| problem.or_at(document.problem(pin.position, "")))?;
            pins.insert(name, pin.value);
        }
        Ok(Self { project: project.into(), cache, pins })
    }

    fn write(&self) -> Result<(), Problem> {
        let path = self.project.join(LOCK);
        let folder = path.parent().unwrap_or(&self.project);
        let write = || -> std::io::Result<()> {
            fs::create_dir_all(folder)?;
            let mut file =
                tempfile::Builder::new().permissions(fs::Permissions::from_mode(0o666)).tempfile_in(folder)?;
            let pins = serde_yaml::to_string(&self.pins).map_err(std::io::Error::other)?;
            write!(
                file,
                "# Written by `nac template`. Commit this file; delete an entry to remove its source.\n{pins}"
            )?;
            file.persist(&path)?;
            Ok(())
        };
        write().map_err(|error| Problem::new(format!("cannot write {}: {error}", path.display())))
    }

    pub fn get(&self, name: &str) -> Result<&Pin, Problem> {
        self.pins.get(name).ok_or_else(|| {
            Problem::new(format!("there is no source `{name}`"))
                .help(text::suggest(name, self.pins.keys().map(String::as_str)))
        })
    }

    /// The folder with the pinned files, which are fetched if they are not there.
    pub fn files(&self, pin: &Pin) -> Result<PathBuf, Problem> {
        let folder = self.cache.join(&pin.tree);
        if !folder.is_dir() && self.fetch(&pin.url, &pin.commit)?.tree != pin.tree {
            let problem = Problem::new(format!("commit {} of {} is not what {LOCK} says it is", pin.commit, pin.url));
            return Err(problem.help("restore the lock file, or run `nac template update`"));
        }
        Ok(folder)
    }

    /// Fetches `GIT-URL[@REF]` and pins it under the repository's name.
    pub fn add(self, address: &str) -> Result<Update, Problem> {
        let (url, reference) = split_address(address.trim());
        let repository = url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/');
        let last = repository.rsplit(['/', ':']).next();
        let mut name = last.filter(|name| name.contains(char::is_alphanumeric)).unwrap_or("templates").to_owned();
        while self.pins.get(&name).is_some_and(|pin| pin.url != url) {
            name.push('+');
        }
        self.pin(&name, url, reference)
    }

    /// Pins the source `name` to where its ref is now.
    pub fn update(self, name: &str) -> Result<Update, Problem> {
        let Pin { url, reference, .. } = self.get(name)?.clone();
        self.pin(name, &url, reference.as_deref())
    }

    fn fetch(&self, url: &str, reference: &str) -> Result<Revision, Problem> {
        git::fetch(&self.cache, &self.project, url, reference).map_err(|problem| {
            let help = "check the address and the ref, and that git can reach it without asking for a password";
            Problem::new(format!("cannot fetch {url}: {}", problem.message())).help(help)
        })
    }

    /// Pins `name` to where `reference` is now.
    fn pin(mut self, name: &str, url: &str, reference: Option<&str>) -> Result<Update, Problem> {
        check_address(url, reference)?;
        let Revision { commit, tree } = self.fetch(url, reference.unwrap_or("HEAD"))?;
        let folder = self.cache.join(&tree);
        let templates = templates_in(&template_folder(&folder));
        if templates.is_empty() {
            return Err(Problem::new(format!("{url} holds no templates")).help("put job files in its `jobs` folder"));
        }
        let after = Pin { url: url.into(), reference: reference.map(String::from), commit, tree, templates };
        let before = self.pins.insert(name.into(), after.clone());
        let diff = match &before {
            // An old commit that is gone must not hold up the update: all the files then show as new.
            Some(before) => diff(self.files(before).ok().as_deref(), &folder),
            None => String::new(),
        };
        if before.as_ref() != Some(&after) {
            self.write()?;
        }
        Ok(Update { name: name.into(), before, after, diff })
    }
}
