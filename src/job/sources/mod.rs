//! Sources: git repositories of templates, which a project pins in its lock file.
//!
//! A source's files are kept under the id of their git tree, and approvals go by that id too. So a lock file, whoever
//! wrote it, cannot make other bytes pass for approved ones.

mod git;
mod review;

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::Loader;
use super::amounts::bad;
use super::catalog::templates_in;
use super::files::Files;
use crate::problem::Problem;
use crate::{secrets, text, yaml};
use git::Fetched;
pub use review::Review;

const LOCK: &str = ".nac/templates.lock";

/// A source as the lock file pins it.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Pin {
    /// The repository. A relative path starts at the project's root.
    pub url: String,
    /// The branch, tag or commit that updates follow; by default the repository's own default branch.
    #[serde(rename = "ref", default, skip_serializing_if = "Option::is_none")]
    pub reference: Option<String>,
    /// The commit in use.
    pub commit: String,
    /// The id of that commit's content.
    pub tree: String,
    /// The names of its templates, so that it is fetched only when one is wanted.
    pub templates: Vec<String>,
}

/// What adding or updating a source did.
#[derive(Debug, Clone)]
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
pub(super) struct Lock {
    project: PathBuf,
    pub pins: IndexMap<String, Pin>,
}

impl Lock {
    pub fn read(loader: &Loader, files: &mut Files) -> Result<Self, Problem> {
        let found = loader.project_folders().find_map(|folder| Some((folder, files.find(&folder.join(LOCK))?)));
        let Some((project, path)) = found else {
            return Ok(Self { project: loader.workspace.clone(), pins: IndexMap::new() });
        };
        let file = files.load(path)?;
        let document = yaml::Document::new(&file.path, &file.text);
        let mut pins = IndexMap::new();
        for (name, pin) in document.parse::<IndexMap<String, yaml::At<Pin>>>()? {
            pin.value.check().map_err(|problem| problem.placed(document.problem(pin.position, "")))?;
            pins.insert(name, pin.value);
        }
        Ok(Self { project: project.into(), pins })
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
            file.persist(&path).map(drop).map_err(|refused| refused.error)
        };
        write().map_err(|error| Problem::new(format!("cannot write {}: {error}", path.display())))
    }

    fn get(&self, name: &str) -> Result<&Pin, Problem> {
        self.pins.get(name).ok_or_else(|| {
            Problem::new(format!("there is no source `{name}`"))
                .help(text::suggest(name, self.pins.keys().map(String::as_str)))
        })
    }

    /// The folder with the pinned files, which are fetched if they are not there.
    pub fn files(&self, loader: &Loader, pin: &Pin) -> Result<PathBuf, Problem> {
        let folder = loader.source_cache().join(&pin.tree);
        if !folder.is_dir() && self.fetch(loader, &pin.url, &pin.commit)?.1 != pin.tree {
            let problem = Problem::new(format!("commit {} of {} is not what {LOCK} says it is", pin.commit, pin.url));
            return Err(problem.help("restore the lock file, or run `nac template update`"));
        }
        Ok(folder)
    }

    /// Fetches `reference` into the cache. Returns its commit and its tree.
    fn fetch(&self, loader: &Loader, url: &str, reference: &str) -> Result<(String, String), Problem> {
        let cache = loader.source_cache();
        let fetched = Fetched::new(&cache, &self.project, url, reference).and_then(|fetched| {
            let folder = cache.join(&fetched.tree);
            if !folder.is_dir() {
                fetched.write(&folder)?;
            }
            Ok((fetched.commit, fetched.tree))
        });
        fetched.map_err(|problem| {
            let help = "check the address and the ref, and that git can reach it without asking for a password";
            Problem::new(format!("cannot fetch {url}: {}", problem.message())).help(help)
        })
    }

    /// Pins `name` to where `reference` is now.
    fn pin(mut self, loader: &Loader, name: &str, url: &str, reference: Option<&str>) -> Result<Update, Problem> {
        check_address(url, reference)?;
        let (commit, tree) = self.fetch(loader, url, reference.unwrap_or("HEAD"))?;
        let folder = loader.source_cache().join(&tree);
        let templates = templates_in(&template_folder(&folder));
        if templates.is_empty() {
            return Err(Problem::new(format!("{url} holds no templates")).help("put job files in its `jobs` folder"));
        }
        let after = Pin { url: url.into(), reference: reference.map(String::from), commit, tree, templates };
        let before = self.pins.insert(name.into(), after.clone());
        // An old commit that is gone must not hold up the update: all the files then show as new.
        let old = before.as_ref().map(|before| self.files(loader, before).ok());
        let diff = old.map(|old| review::diff(old.as_deref(), &folder)).unwrap_or_default();
        if before.as_ref() != Some(&after) {
            self.write()?;
        }
        Ok(Update { name: name.into(), before, after, diff })
    }
}

/// Where a source whose files are at `root` keeps its templates.
pub(super) fn template_folder(root: &Path) -> PathBuf {
    let folders = ["jobs", ".nac/jobs"].map(|folder| root.join(folder));
    folders.into_iter().find(|folder| folder.is_dir()).unwrap_or_else(|| root.into())
}

impl Pin {
    fn check(&self) -> Result<(), Problem> {
        check_address(&self.url, self.reference.as_deref())?;
        let is_id = |id: &&String| id.len() == 40 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        match [&self.commit, &self.tree].into_iter().find(|id| !is_id(id)) {
            Some(id) => {
                Err(bad(id, "a git id", "restore the lock file, or delete this entry and add the source again"))
            }
            None => Ok(()),
        }
    }
}

fn check_address(url: &str, reference: Option<&str>) -> Result<(), Problem> {
    if url.is_empty() || url.starts_with('-') || url.contains(char::is_control) {
        return Err(bad(url, "the address of a git repository", "give a URL or a path"));
    }
    let user = url.strip_prefix("https://").and_then(|rest| rest.split('/').next()?.split_once('@'));
    if secrets::looks_secret("URL", url) || user.is_some_and(|(user, _)| user.len() >= 32) {
        let problem =
            Problem::new("the address holds a password or a token, and the lock file is meant to be committed");
        return Err(problem.help("leave it out, and let a git credential helper or SSH supply it"));
    }
    let allowed = |character: char| character.is_alphanumeric() || "/._-+@".contains(character);
    match reference.filter(|name| !name.starts_with(char::is_alphanumeric) || !name.chars().all(allowed)) {
        Some(name) => Err(bad(name, "a branch, a tag or a commit", "write GIT-URL@REF")),
        None => Ok(()),
    }
}

/// The URL and the ref in `GIT-URL[@REF]`. An `@` before the path belongs to a user's name.
fn split_address(address: &str) -> (&str, Option<&str>) {
    let path = match address.find("://") {
        Some(scheme) => address[scheme + 3..].find('/').map_or(address.len(), |slash| scheme + 3 + slash),
        None => address.find([':', '/']).filter(|at| address[*at..].starts_with(':')).unwrap_or(0),
    };
    match address[path..].find('@') {
        Some(at) => (&address[..path + at], Some(&address[path + at + 1..])),
        None => (address, None),
    }
}

impl Loader {
    /// The project's sources, by name, in the order in which they are searched.
    pub fn sources(&self) -> Result<Vec<(String, Pin)>, Problem> {
        Ok(Lock::read(&self.absolute(), &mut Files::default())?.pins.into_iter().collect())
    }

    /// Fetches `GIT-URL[@REF]` and pins it. A source with the same URL is pinned anew. Waits for the network.
    pub fn add_source(&self, address: &str) -> Result<Update, Problem> {
        let loader = self.absolute();
        let lock = Lock::read(&loader, &mut Files::default())?;
        let (url, reference) = split_address(address.trim());
        let last = url.trim_end_matches('/').trim_end_matches(".git").trim_end_matches('/').rsplit(['/', ':']).next();
        let mut name = last.filter(|name| name.contains(char::is_alphanumeric)).unwrap_or("templates").to_owned();
        while lock.pins.get(&name).is_some_and(|pin| pin.url != url) {
            name.push('+');
        }
        lock.pin(&loader, &name, url, reference)
    }

    /// Pins the source `name` to where its ref is now. Waits for the network.
    pub fn update_source(&self, name: &str) -> Result<Update, Problem> {
        let loader = self.absolute();
        let lock = Lock::read(&loader, &mut Files::default())?;
        let Pin { url, reference, .. } = lock.get(name)?.clone();
        lock.pin(&loader, name, &url, reference.as_deref())
    }

    /// What the source `name` would run, unless the user has approved it already. Fetches it if need be.
    pub fn review_source(&self, name: &str) -> Result<Option<Review>, Problem> {
        let loader = self.absolute();
        let lock = Lock::read(&loader, &mut Files::default())?;
        Review::unless_approved(&loader, &lock.files(&loader, lock.get(name)?)?)
    }

    pub(super) fn source_cache(&self) -> PathBuf {
        self.home.join("sources")
    }
}
