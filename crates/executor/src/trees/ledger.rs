//! The record of what has landed, what is held, and what the checkout was given. It only grows, and a record is on
//! disk, with the contents that it names, before anything is done because of it.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::PathBuf;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::disk::{self, At};
use super::name::Name;
use super::objects::Version;
use super::project::Project;
use super::work::{Author, BranchMove, Checkpoint, Edit, Work};

/// The kind of folder in which a work's outputs wait.
pub const STAGED: &str = "staged";
/// The id under which the originals of displaced files are kept there. No work has it.
pub const ORIGINALS: u64 = 0;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Record {
    /// Its edits are merged onto all that landed before.
    Landed(Work),
    /// Its edits were made in the checkout itself.
    Made(Work),
    /// It takes the place of what was held for its thread.
    Held(Work),
    Dropped(String),
    /// Outputs are about to be written to these paths for the first time; see [`Ledger::displaced`].
    Displaced(BTreeMap<Name, bool>),
    /// The checkout is about to be changed so.
    Applying(Checkpoint),
    /// That is done, but for these files and branches.
    Applied {
        files: Vec<Name>,
        branches: Vec<BranchMove>,
    },
}

/// A change that has landed and has yet to reach the checkout.
#[derive(Clone)]
pub enum Pending {
    Edit(Edit),
    /// It waits among the outputs of the work with this id.
    Output {
        work: u64,
        exists: bool,
    },
}

impl Pending {
    pub fn exists(&self) -> bool {
        match self {
            Self::Edit(edit) => edit.after.is_some(),
            Self::Output { exists, .. } => *exists,
        }
    }
}

/// Which of the landed works a tree began with, beyond the checkout.
pub type Landings = std::ops::Range<usize>;

#[derive(Default)]
pub struct Ledger {
    file: PathBuf,
    /// How much of the file is whole.
    length: u64,
    /// The ids of the works in it.
    pub recorded: HashSet<u64>,
    /// The works that were made in the checkout itself.
    pub made: Vec<Arc<Work>>,
    pub landed: Vec<Arc<Work>>,
    /// How many of those the checkout has.
    pub applied: usize,
    pub held: BTreeMap<String, Arc<Work>>,
    pub pending: BTreeMap<Name, Pending>,
    pub pending_branches: BTreeMap<(Name, String), BranchMove>,
    pub checkpoints: Vec<Checkpoint>,
    /// The paths in build caches to which the job has written, each with whether its original is kept. One without
    /// stands for all that is beneath it too.
    pub displaced: BTreeMap<Name, bool>,
    /// A change of the checkout that is under way, or that a crash cut short.
    pub applying: Option<Checkpoint>,
}

impl Ledger {
    pub fn load(project: &Project) -> io::Result<Self> {
        let file = project.state.join("ledger.jsonl");
        let checkpoints = disk::load(&imported_file(project))?.unwrap_or_default();
        let mut ledger = Self { file: file.clone(), checkpoints, ..Self::default() };
        let mut lines = match File::open(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(ledger),
            opened => BufReader::new(opened.at(&file)?),
        };
        let mut line = vec![];
        while lines.read_until(b'\n', &mut line).at(&file)? > 0 && line.ends_with(b"\n") {
            let mut record = serde_json::from_slice(&line).map_err(io::Error::from).at(&file)?;
            if let Record::Landed(work) | Record::Held(work) = &mut record {
                work.outputs = disk::load(&outputs_file(project, work.id))?.unwrap_or_default();
            }
            ledger.apply(record);
            ledger.length += line.len() as u64;
            line.clear();
        }
        Ok(ledger)
    }

    pub fn add(&mut self, project: &Project, record: Record) -> io::Result<()> {
        project.objects.sync()?;
        let mut line = serde_json::to_vec(&record)?;
        line.push(b'\n');
        crate::disk::private_folder(&project.state).at(&project.state)?;
        let mut file = File::options().append(true).create(true).open(&self.file).at(&self.file)?;
        // A full disk or a kill may have left a torn line.
        if file.metadata()?.len() != self.length {
            file.set_len(self.length).at(&self.file)?;
        }
        file.write_all(&line).at(&self.file)?;
        // Without that one, a change of the checkout is only looked over once more.
        if !matches!(record, Record::Applied { .. }) {
            file.sync_data().at(&self.file)?;
        }
        self.length += line.len() as u64;
        self.apply(record);
        Ok(())
    }

    pub fn is_behind(&self) -> bool {
        self.applied < self.landed.len()
    }

    pub fn landings(&self) -> Landings {
        self.applied..self.landed.len()
    }

    /// The edits that have yet to reach the checkout.
    pub fn pending_edits(&self) -> impl Iterator<Item = &Edit> {
        self.pending.values().filter_map(|pending| match pending {
            Pending::Edit(edit) => Some(edit),
            Pending::Output { .. } => None,
        })
    }

    /// The works that have landed, or were made in place.
    pub fn accepted(&self) -> impl Iterator<Item = &Work> {
        self.made.iter().chain(&self.landed).map(|work| &**work)
    }

    /// The latest edit of `name` among `landings`.
    pub fn landed_edit(&self, landings: &Landings, name: &Name) -> Option<&Edit> {
        self.landed.get(landings.clone())?.iter().rev().find_map(|work| work.edit(name))
    }

    /// What `name`, which is now `version`, was before the job's latest unbroken run of edits to it.
    pub fn before_the_job<'a>(&'a self, name: &Name, version: &'a Version) -> Option<&'a Version> {
        let mut version = match self.pending.get(name) {
            Some(Pending::Edit(pending)) => pending.before.as_ref(),
            Some(Pending::Output { .. }) => None,
            None => Some(version),
        };
        for edit in self.applied_edits(name).rev() {
            if edit.after.as_ref() != version {
                break;
            }
            version = edit.before.as_ref();
        }
        version
    }

    /// Whether the checkout lacked `name` until the job made it.
    pub fn was_made_by_job(&self, name: &Name) -> bool {
        self.applied_edits(name).next().is_some_and(|first| first.before.is_none())
    }

    /// The edits of `name` that the checkout was given, oldest first.
    fn applied_edits(&self, name: &Name) -> impl DoubleEndedIterator<Item = &Edit> {
        self.checkpoints.iter().filter_map(move |checkpoint| {
            let index = checkpoint.edits.binary_search_by(|edit| edit.name.cmp(name)).ok()?;
            Some(&checkpoint.edits[index])
        })
    }

    fn apply(&mut self, record: Record) {
        match record {
            Record::Landed(work) => {
                self.add_pending(&work);
                if work.owner.dispatch.is_some() {
                    self.held.remove(&work.owner.thread);
                }
                let work = Arc::new(work);
                self.landed.push(work.clone());
                self.recorded.insert(work.id);
            }
            Record::Made(work) => {
                let by = Author::Job(work.owner.batch);
                self.checkpoints.push(Checkpoint { by, edits: work.edits.clone(), branches: vec![] });
                let work = Arc::new(work);
                self.made.push(work.clone());
                self.recorded.insert(work.id);
            }
            Record::Held(work) => {
                let work = Arc::new(work);
                self.held.remove(&work.owner.thread);
                if !work.is_empty() {
                    self.held.insert(work.owner.thread.clone(), work.clone());
                }
                self.recorded.insert(work.id);
            }
            Record::Dropped(thread) => {
                self.held.remove(&thread);
            }
            Record::Displaced(names) => self.displaced.extend(names),
            Record::Applying(checkpoint) => self.applying = Some(checkpoint),
            Record::Applied { files, branches } => {
                if let Some(mut checkpoint) = self.applying.take() {
                    checkpoint
                        .edits
                        .retain(|edit| edit.before != edit.after && files.binary_search(&edit.name).is_err());
                    checkpoint.branches.retain(|moved| !branches.contains(moved));
                    self.checkpoints.push(checkpoint);
                }
                self.applied = self.landed.len();
                self.pending.clear();
                self.pending_branches.clear();
            }
        }
    }

    fn add_pending(&mut self, work: &Work) {
        for edit in &work.edits {
            let before = match self.pending.get(&edit.name) {
                Some(Pending::Edit(earlier)) => earlier.before.clone(),
                _ => edit.before.clone(),
            };
            self.pending.insert(edit.name.clone(), Pending::Edit(Edit { before, ..edit.clone() }));
        }
        for output in &work.outputs {
            // What is merged and can be undone is never replaced unseen.
            if !matches!(self.pending.get(&output.name), Some(Pending::Edit(_))) {
                self.pending.insert(output.name.clone(), Pending::Output { work: work.id, exists: output.exists });
            }
        }
        for moved in &work.branches {
            let key = (moved.repository.clone(), moved.branch.clone());
            self.pending_branches.entry(key).or_insert_with(|| moved.clone()).after.clone_from(&moved.after);
        }
    }
}

/// The checkpoints that an earlier release stored.
pub fn imported_file(project: &Project) -> PathBuf {
    project.state.join("imported.json")
}

pub fn outputs_file(project: &Project, work: u64) -> PathBuf {
    project.folder(STAGED, work).join("outputs.json")
}

/// Where an output of `work` waits.
pub fn staged_path(project: &Project, work: u64, name: &Name) -> PathBuf {
    project.folder(STAGED, work).join("files").join(name.path())
}
