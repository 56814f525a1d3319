//! What a keeper is asked, and what it answers. Paths in answers are relative to the workspace.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::objects::Kind;
use super::work::{Checkpoint, Owner};

/// How a tree is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Way {
    /// A private layer over the checkout, mounted in its place.
    Overlay,
    /// A copy at another path.
    Copy,
    /// No tree at all: the checkout itself.
    Shared,
}

/// What a keeper is told before all else.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct KeeperSettings {
    pub workspace: PathBuf,
    /// The folder for its own files. A relative one is in the user's home.
    pub state: PathBuf,
    /// Names what it keeps in the user's repository.
    pub session: String,
}

/// What a keeper can do, and what each answers.
#[derive(Debug, Serialize, Deserialize)]
pub enum KeeperRequest {
    /// Answers the [`Owner`] of each held work.
    Held,
    /// Answers the [`Delivery`]: what the checkout holds now.
    Describe,
    /// Puts these patterns in force.
    Protect(Guarded),
    /// Answers the [`HiddenFiles`].
    Hidden,
    /// Holds the work in every tree whose worker is gone.
    Recover,
    /// Answers a [`NewTree`], with any work that is held for the owner's thread, or none if the checkout will do.
    Make { owner: Owner, way: Way, purpose: Purpose, contents: Contents },
    /// Answers a [`Review`] of a tree as it is now.
    Review(u64),
    /// Ends the use of a tree, and answers [`Ended`].
    End(u64, Fate),
    /// Answers the [`DispatchChanges`] of a dispatch.
    ChangesOf(u64),
    /// Forgets the held work of a thread.
    Drop(String),
    /// Brings the checkout up to date after `batch`, and answers [`Updated`]. What processes have written meanwhile
    /// lands first if it is to be done `with_processes`.
    Update { batch: u32, with_processes: bool },
    /// Removes what is kept only for speed.
    Tidy,
    /// Answers a [`DiffPage`].
    Diff(DiffQuery),
    /// Answers [`Undone`], unless there is nothing to redo.
    Undo(Undo),
    /// Answers why removing the keeper's files would lose something.
    Irreplaceable,
    /// Removes all of its files.
    Erase,
    /// Copies the ignored files of the checkout at this path, and answers those that it only links to.
    CopyIgnored(PathBuf),
    /// The body is a content for [`KeeperRequest::Import`].
    Store,
    /// Takes checkpoints that an earlier release stored as the start of the history.
    Import(Vec<Checkpoint>),
}

/// What a job keeps from its workers, as lists of patterns.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Guarded {
    /// Nothing in these may be changed, deleted or added. They include the hidden ones.
    pub protected: Vec<Vec<String>>,
    /// The user's files in these may not be changed or deleted.
    pub existing: Vec<Vec<String>>,
    pub hidden: Vec<String>,
}

/// Which of the checkout's files a tree has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Contents {
    /// All but the hidden ones.
    Visible,
    All,
    /// The ignored files are as they were before the work.
    UsersIgnored,
    /// The same, but for what someone who takes the branch will have.
    Branch,
}

/// What a tree is for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Purpose {
    /// Its changes are to land.
    Work,
    /// Nothing is lost if it is thrown away.
    Scratch,
    /// Its commands cannot write.
    Reading,
}

/// What becomes of a tree's changes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Fate {
    /// They land, or are held if they conflict.
    Land,
    Hold,
    /// Only its build caches land.
    KeepOutputs,
    Discard,
}

/// How an executor enters a tree.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct TreeSettings {
    /// The top of the checkout.
    pub root: PathBuf,
    /// The workspace, as the tree's commands see it.
    pub workspace: PathBuf,
    /// The tree's own folder.
    pub folder: PathBuf,
    /// What each executor in the tree holds a shared lock on.
    pub lock: PathBuf,
    pub entry: TreeEntry,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub enum TreeEntry {
    /// Mount these layers, the topmost first, over the checkout.
    Mount {
        upper: PathBuf,
        layers: Vec<PathBuf>,
    },
    /// Use the mount of the process with this id.
    Join(u32),
    /// Work in `files`, which borrow what is `readable` in the checkout.
    Copy {
        files: PathBuf,
        readable: Vec<PathBuf>,
    },
    InPlace,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct NewTree {
    pub id: u64,
    pub settings: TreeSettings,
    /// Where the held work in it conflicts with what has landed since.
    pub conflicts: Vec<String>,
    /// Why it must not be mounted, if it is an overlay.
    pub obstacle: Option<String>,
}

/// A changed file, or a changed folder of ignored ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ChangedPath {
    pub path: String,
    pub existed: bool,
    pub exists: bool,
    /// For a folder, how many files.
    pub ignored_files: Option<usize>,
}

/// What would come of landing a tree.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Review {
    pub changed: Vec<ChangedPath>,
    /// The protected paths that it changes, which never land.
    pub protected: Vec<String>,
    /// The files outside ignored ones that were there and that it changes or deletes.
    pub rewritten: Vec<String>,
    /// What else never lands, such as a hook.
    pub left_behind: Vec<String>,
    /// What git could not bring back, and it deletes or replaces.
    pub losses: Vec<String>,
}

/// The checkout, as criteria are about to judge it.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Delivery {
    pub commit: Option<String>,
    /// How many files differ from that commit, but for ignored ones.
    pub uncommitted: usize,
    /// Stands for that commit and those files.
    pub digest: String,
    /// How often a worker's changes have landed, to ignored files too.
    pub landings: usize,
    /// What the job has changed that no diff shows.
    pub outside: Vec<OutsideChange>,
}

/// A change to an ignored file, or to a folder with all that is in it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct OutsideChange {
    pub path: String,
    pub existed: bool,
    pub exists: bool,
    /// The build cache that it is in, if any.
    pub cache: Option<String>,
    /// Whether that holds installed packages.
    pub is_package: bool,
    /// Whether a commit holds it, or it can be installed.
    pub goes_with_branch: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct HiddenFiles {
    pub count: usize,
    /// Those that a worker could get from git.
    pub in_git: Vec<String>,
}

/// What a dispatch has landed or left held.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DispatchChanges {
    pub changed: Vec<ChangedPath>,
    pub is_held: bool,
}

/// What came of a tree.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Ended {
    /// What kept it from landing: where it overlaps what has landed since, or still has the markers of that.
    pub conflicts: Vec<String>,
    /// What the orchestrator should know.
    pub notes: Vec<String>,
}

/// What came of bringing the checkout up to date.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Updated {
    /// Whether any file was written.
    pub has_written: bool,
    /// What the user and the orchestrator should know.
    pub notes: Vec<String>,
    /// Whether some of the work did not reach the checkout.
    pub has_left_out: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct DiffQuery {
    /// Only this thread's changes, landed or not.
    pub thread: Option<String>,
    /// Of those, only what has not landed.
    pub only_unlanded: bool,
    /// How many files to skip.
    pub from: usize,
    /// Whether to give patches, and not only counts.
    pub with_patches: bool,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct DiffPage {
    pub files: Vec<FileDiff>,
    /// Where the next page begins, if there is one.
    pub next: Option<usize>,
    /// By thread, the files that it has changed and that have not landed.
    pub not_landed: BTreeMap<String, Vec<String>>,
}

/// The change to one file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileDiff {
    /// Relative to the workspace.
    pub path: String,
    /// Whether it was there before.
    pub existed: bool,
    /// Whether it is there now.
    pub exists: bool,
    /// Whether git ignores it. Its lines are then neither counted nor shown.
    pub ignored: bool,
    /// How many lines it gained.
    pub added: usize,
    /// How many it lost.
    pub removed: usize,
    /// Its part of the patch.
    pub patch: String,
}

/// What to take back.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Undo {
    /// All that the job changed.
    All,
    /// What it changed after this batch.
    After(u32),
    /// The latest undo.
    Redo,
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Undone {
    pub changed: Vec<ChangedPath>,
    pub branches: Vec<String>,
    /// The files and the branches that had to be left as they are, and why.
    pub left: BTreeMap<String, String>,
    pub left_branches: BTreeMap<String, String>,
    /// The folder with a copy of what was replaced or removed.
    pub saved: Option<PathBuf>,
}

/// Git's mode for a kind of file.
pub(super) fn git_mode(kind: Kind, is_executable: bool) -> &'static str {
    match kind {
        Kind::Link => "120000",
        _ if is_executable => "100755",
        _ => "100644",
    }
}
