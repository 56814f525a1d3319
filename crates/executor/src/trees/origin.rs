//! The checkout as it was when trees began to be made from it, which is the base for merging with the user's edits.
//!
//! Almost nothing is copied. A file that has not changed since is its own base, and git has the base of one that was
//! committed. Only uncommitted files need a copy, which is made while the model is thinking.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::fs::Metadata;
use std::io;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use bstr::ByteSlice;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::disk;
use super::git::{self, Repository};
use super::ignored::{Class, Rules};
use super::name::Name;
use super::objects::{Kind, Objects, Version, permissions};
use super::project::{Project, main_repository};

pub const ORIGINS: &str = "origins";

/// The largest uncommitted file that is copied, and the most bytes of all. For others, any edit of the user's to a
/// file that the job changes counts as an overlap.
const LARGEST_COPY: u64 = 4 << 20;
const ALL_COPIES: u64 = 64 << 20;

/// What is noted at once.
#[derive(Clone, Serialize, Deserialize)]
pub struct Start {
    pub id: u64,
    pub time: SystemTime,
    /// The content of `HEAD`, and the commit that it led to.
    pub head: String,
    pub commit: Option<String>,
}

/// What takes longer.
#[derive(Default, Serialize, Deserialize)]
struct Survey {
    /// The tracked files that may differ from `HEAD`, each with its id there.
    modified: HashMap<Name, String>,
    copies: BTreeMap<Name, Version>,
    /// Those, and the untracked ones.
    uncommitted: BTreeSet<Name>,
}

pub struct Origin {
    project: Arc<Project>,
    pub start: Start,
    pub repository: Option<Repository>,
    copies: Objects,
    survey: OnceLock<Survey>,
    tracked: OnceLock<HashSet<Name>>,
    unchecked: OnceLock<HashSet<Name>>,
}

impl Origin {
    /// The checkout as it is now.
    pub fn take(project: &Arc<Project>) -> Arc<Self> {
        let time = SystemTime::now();
        let repository = project.repository(&main_repository());
        let head = repository.as_ref().map(Repository::head).unwrap_or_default();
        let branches = repository.as_ref().map(Repository::branches).unwrap_or_default();
        let start = Start { id: project.new_id(), time, commit: git::commit_of(&head, &branches), head };
        let origin = Arc::new(Self::new(project, start, repository));
        let surveyed = origin.clone();
        let (began, has_begun) = std::sync::mpsc::channel();
        let _ = std::thread::Builder::new().spawn(move || {
            surveyed.survey.get_or_init(|| {
                let _ = began.send(());
                surveyed.make_survey()
            });
        });
        // Whoever asks first must wait for this survey, and not look for a saved one.
        let _ = has_begun.recv();
        origin
    }

    /// One that was taken earlier, perhaps by another process.
    pub fn load(project: &Arc<Project>, start: Start) -> Arc<Self> {
        Arc::new(Self::new(project, start, project.repository(&main_repository())))
    }

    fn new(project: &Arc<Project>, start: Start, repository: Option<Repository>) -> Self {
        let copies = Objects::new(project.folder(ORIGINS, start.id));
        Self {
            project: project.clone(),
            start,
            repository,
            copies,
            survey: OnceLock::new(),
            tracked: OnceLock::new(),
            unchecked: OnceLock::new(),
        }
    }

    /// Returns once the uncommitted files are copied.
    pub fn wait(&self) {
        self.survey();
    }

    pub fn rules(&self) -> Rules {
        Rules::new(self.project.files(), self.repository.as_ref())
    }

    pub fn tracked(&self) -> &HashSet<Name> {
        self.tracked.get_or_init(|| {
            let Some(repository) = &self.repository else { return HashSet::new() };
            let listed = repository.run(&["ls-files", "-z", "--recurse-submodules"]);
            git::names(&listed.or_else(|_| repository.run(&["ls-files", "-z"])).unwrap_or_default()).collect()
        })
    }

    /// How many files differ from the commit, and a digest of the commit and of them. A file that is too large to have
    /// been copied counts by its size and its time.
    pub fn digest(&self) -> (usize, String) {
        let Survey { modified, copies, uncommitted } = self.survey();
        let mut hasher = Sha256::new_with_prefix(self.start.commit.as_deref().unwrap_or_default());
        let mut count = 0;
        for name in uncommitted {
            let state = match copies.get(name) {
                Some(copy) if modified.get(name) == Some(&copy.id) => continue,
                Some(copy) => copy.id.clone(),
                None => format!("{:?}", self.project.files().find(name).map(|(_, it)| (it.len(), it.modified().ok()))),
            };
            hasher.update(format!("{name}\0{state}\0"));
            count += 1;
        }
        (count, format!("{:x}", hasher.finalize()))
    }

    /// Whether git has the content of `version` for the file `name`.
    pub fn is_committed(&self, name: &Name, version: &Version) -> bool {
        match self.survey().modified.get(name) {
            Some(id) => self.is_stored_as(version, id),
            None => self.start.commit.is_some() && self.tracked().contains(name) && !self.unchecked().contains(name),
        }
    }

    /// The tracked files in which git was told to look for no change.
    fn unchecked(&self) -> &HashSet<Name> {
        self.unchecked.get_or_init(|| {
            let listed = self.repository.as_ref().and_then(|repository| repository.run(&["ls-files", "-z", "-v"]).ok());
            let listed = listed.unwrap_or_default();
            let entries = listed.split_str("\0").filter_map(|entry| entry.split_once_str(" "));
            entries.filter(|(tag, _)| matches!(*tag, b"S" | b"s" | b"h")).map(|(_, name)| Name::new(name)).collect()
        })
    }

    /// Whether `version` is that in `HEAD` of a file that the user had modified.
    pub fn is_reset(&self, name: &Name, version: &Version) -> bool {
        self.survey().modified.get(name).is_some_and(|id| self.is_stored_as(version, id))
    }

    fn is_stored_as(&self, version: &Version, id: &str) -> bool {
        let has_lfs = self.repository.as_ref().is_some_and(|repository| repository.common.join("lfs").exists());
        self.project.objects.is_stored_as(version, id, has_lfs)
    }

    /// Where `name` is in the checkout, if it has not changed since.
    pub fn unchanged(&self, name: &Name) -> Option<(PathBuf, Metadata)> {
        let (path, metadata) = self.project.files().find(name)?;
        (metadata.is_dir() || disk::changed_at(&metadata) <= self.start.time).then_some((path, metadata))
    }

    /// What `name` was. Its content is stored.
    pub fn version(&self, name: &Name) -> io::Result<Option<Version>> {
        let objects = &self.project.objects;
        if let Some((path, _)) = self.unchanged(name) {
            let version = objects.store(&path)?;
            // The user may have written it just now.
            if self.unchanged(name).is_some() {
                return Ok(version);
            }
        }
        let now = self.project.files().find(name).map(|(_, metadata)| metadata);
        if now.is_none() && self.was_missing(name) {
            return Ok(None);
        }
        if let Some(copy) = self.survey().copies.get(name)
            && let Ok(Some(content)) = self.copies.read(copy)
        {
            return Ok(Some(Version { id: objects.store_bytes(&content)?, ..copy.clone() }));
        }
        match self.committed(name, now.as_ref())? {
            Some(version) => Ok(Some(version)),
            None => Ok(now.map(|_| Version::unknown())),
        }
    }

    /// Whether `name`, which is missing, cannot have been deleted since.
    fn was_missing(&self, name: &Name) -> bool {
        let mut folders = name.folders().rev().chain([Name::default()]);
        let nearest = folders.find_map(|folder| self.project.root.join(folder.path()).symlink_metadata().ok());
        nearest.is_some_and(|folder| disk::changed_at(&folder) <= self.start.time)
    }

    /// `name` as it was in `HEAD`, with the permissions that it has `now`.
    fn committed(&self, name: &Name, now: Option<&Metadata>) -> io::Result<Option<Version>> {
        let Some((repository, commit)) = self.repository.as_ref().zip(self.start.commit.as_ref()) else {
            return Ok(None);
        };
        let mut list = repository.command(&["--literal-pathspecs", "ls-tree", commit, "--"]);
        list.arg(name.path());
        let listed = git::run(list, &[]).unwrap_or_default();
        let fields: Vec<_> = listed.fields().take(3).map(|field| field.to_str_lossy()).collect();
        let [mode, kind, id] = &fields[..] else { return Ok(None) };
        // A file that the user had deleted before is as missing as one that never was.
        if kind != "blob" || (now.is_none() && self.survey().modified.contains_key(name)) {
            return Ok(None);
        }
        let Ok(content) = repository.run(&["cat-file", "blob", id]) else { return Ok(None) };
        let id = self.project.objects.store_bytes(&content)?;
        if mode == "120000" {
            return Ok(Some(Version { kind: Kind::Link, id, mode: 0 }));
        }
        let readable = now.filter(|now| now.is_file()).map_or(0o644, permissions) & 0o666;
        let executable = if mode == "100755" { (readable & 0o444) >> 2 } else { 0 };
        Ok(Some(Version { kind: Kind::File, id, mode: readable | executable }))
    }

    fn survey(&self) -> &Survey {
        self.survey.get_or_init(|| disk::load(&self.survey_file()).ok().flatten().unwrap_or_default())
    }

    fn survey_file(&self) -> PathBuf {
        self.project.folder(ORIGINS, self.start.id).join("survey.json")
    }

    /// What fails here only makes a merge with the user's edits more cautious.
    fn make_survey(&self) -> Survey {
        let mut survey = Survey::default();
        let uncommitted = match self.repository.as_ref().zip(self.start.commit.as_ref()) {
            Some((repository, commit)) => self.survey_repository(&Name::default(), repository, commit, &mut survey),
            None => self.sources(),
        };
        let mut room = ALL_COPIES;
        survey.uncommitted.extend(uncommitted);
        for name in survey.uncommitted.clone() {
            let Some((path, metadata)) = self.unchanged(&name) else { continue };
            if metadata.len() <= LARGEST_COPY.min(room)
                && let Ok(Some(copy)) = self.copies.store(&path)
                && self.unchanged(&name).is_some()
            {
                // An empty file takes room too.
                room = room.saturating_sub(metadata.len().max(4096));
                survey.copies.insert(name, copy);
            }
        }
        let _ = disk::save(&self.survey_file(), &survey);
        survey
    }

    /// Notes the modified files of the repository at `top` and of its submodules, and gives all that is uncommitted.
    fn survey_repository(&self, top: &Name, repository: &Repository, commit: &str, survey: &mut Survey) -> Vec<Name> {
        let mut uncommitted = vec![];
        let words = ["diff-index", "--raw", "-z", "--no-renames", "--no-abbrev", "--ignore-submodules", commit];
        for change in git::raw_changes(&git::run(repository.unfiltered(&words), &[]).unwrap_or_default()) {
            let name = top.join(change.name.path());
            uncommitted.push(name.clone());
            survey.modified.insert(name, change.old_id);
        }
        let untracked = repository.run(&["ls-files", "-z", "--others", "--exclude-standard"]).unwrap_or_default();
        uncommitted.extend(git::names(&untracked).map(|name| top.join(name.path())));
        for folder in repository.submodules().iter().map(|folder| top.join(folder.path())) {
            if let Some(submodule) = self.project.repository(&folder.join(".git"))
                && let Some(commit) = git::commit_of(&submodule.head(), &submodule.branches())
            {
                uncommitted.extend(self.survey_repository(&folder, &submodule, &commit, survey));
            }
        }
        uncommitted
    }

    /// The files that are not ignored.
    pub fn sources(&self) -> Vec<Name> {
        let mut rules = self.rules();
        let mut sources = vec![];
        disk::walk(&self.project.root, &Name::default(), &mut |name, metadata| {
            let is_source = name.file_name() != ".git" && rules.class(name, metadata.is_dir()) == Class::Source;
            if is_source && !metadata.is_dir() {
                sources.push(name.clone());
            }
            is_source
        });
        sources
    }
}
