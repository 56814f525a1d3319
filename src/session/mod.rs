//! A session is a journal: one job's durable state, as a list of [`Event`]s that only grows.
//!
//! One process owns a session, through a lock that dies with it. Everyone else reads the journal and a small
//! summary, and speaks to the owner by dropping a file into the inbox.
//!
//! The functions here that are not `async` read or write files, and take as long as those of [`std::fs`].

mod archive;
mod clock;
mod error;
mod event;
mod inbox;
mod journal;
mod migration;
mod output;
mod owner;
mod reader;
mod rewrite;
mod state;
mod steps;
mod store;
mod summary;
pub(crate) mod transcript;
mod turns;
mod view;

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

pub(crate) use clock::AwakeClock;
use error::At;
pub use error::Error;
pub use event::{Amount, Delivered, Event, FORMAT, Recap, Record, Settings, ToolCaller};
use futures::Stream;
use inbox::Survives;
pub(crate) use inbox::check_message;

pub(crate) use owner::Owner;
pub use reader::Reader;
use reader::{POLL, Position};
pub(crate) use state::State;
pub use steps::{CallResult, Step, StepKind};
pub use summary::Summary;
pub use transcript::AgentId;
pub use view::{Batch, Chat, Checked, Progress, Sample, ToolUse, View, Voice, Work};

use crate::disk;
use crate::outcome::Status;

/// The longest message that [`Session::steer`] takes, in bytes. It is repeated in every later worker's context.
pub const LONGEST_MESSAGE: usize = 100_000;

/// The sessions under one home folder.
#[derive(Debug, Clone)]
pub struct Sessions {
    folder: PathBuf,
}

impl Sessions {
    /// Those in `home/sessions`, which need not exist yet.
    pub fn new(home: &Path) -> Self {
        Self { folder: home.join("sessions") }
    }

    /// Every one, whether or not it can be read.
    pub fn all(&self) -> Result<Vec<Session>, Error> {
        Ok(names_in(&self.folder)?.into_iter().map(|id| self.named(id)).collect())
    }

    /// The summary of each that can be read, most recently started first.
    pub fn list(&self) -> Result<Vec<Summary>, Error> {
        let mut summaries: Vec<_> = self.all()?.iter().filter_map(|session| session.summary().ok()).collect();
        summaries.sort_by_key(|summary| std::cmp::Reverse(summary.started));
        Ok(summaries)
    }

    /// The one whose id starts with `prefix`.
    pub fn find(&self, prefix: &str) -> Result<Session, Error> {
        let mut found = self.starting_with(prefix)?;
        match found.len() {
            0 => Err(Error::NotFound(prefix.into())),
            1 => Ok(found.remove(0)),
            _ => Err(Error::Ambiguous { prefix: prefix.into(), ids: found.into_iter().map(|s| s.id).collect() }),
        }
    }

    /// Those whose ids start with `prefix`; none if that is empty.
    pub fn starting_with(&self, prefix: &str) -> Result<Vec<Session>, Error> {
        let wanted = prefix.trim().to_ascii_lowercase();
        let mut found = self.all()?;
        found.retain(|session| !wanted.is_empty() && session.id.starts_with(&wanted));
        Ok(found)
    }

    /// The one last started or resumed in `directory`, or in a worktree there.
    pub fn latest(&self, directory: &Path) -> Result<Session, Error> {
        let summary = self.list()?.into_iter().find(|summary| summary.belongs_to(directory));
        summary.map(|summary| self.named(summary.id)).ok_or_else(|| Error::NoneHere(directory.into()))
    }

    /// Makes the folder of a new session, which only the user can enter.
    pub(crate) fn create(&self) -> Result<Session, Error> {
        disk::private_folder(&self.folder).at(&self.folder)?;
        loop {
            let session = self.named(format!("{:08x}", fastrand::u32(..)));
            match fs::DirBuilder::new().mode(0o700).create(&session.folder) {
                Err(error) if error.kind() == std::io::ErrorKind::AlreadyExists => {}
                made => return made.at(&session.folder).map(|()| session),
            }
        }
    }

    fn named(&self, id: String) -> Session {
        Session { folder: self.folder.join(&id), id }
    }
}

/// One session, as any process may see it, whether or not it is running.
#[derive(Debug, Clone)]
pub struct Session {
    id: String,
    folder: PathBuf,
}

impl Session {
    /// Its id.
    pub fn id(&self) -> &str {
        &self.id
    }

    /// The folder that holds it.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// The record of its kept processes.
    pub fn processes(&self) -> PathBuf {
        self.folder.join("processes")
    }

    /// Whether a process owns it now.
    pub fn is_live(&self) -> bool {
        let Ok(lock) = File::open(self.folder.join("lock")) else { return false };
        matches!(lock.try_lock_shared(), Err(TryLockError::WouldBlock))
    }

    /// Where it stands, from the summary file and what little of the journal that lacks. If the journal cannot be
    /// read, it has [`Status::Failed`] and says why.
    pub fn summary(&self) -> Result<Summary, Error> {
        let summary = Summary::of(self)?;
        if summary.status != Status::Running || self.is_live() {
            return Ok(summary);
        }
        // Read again, since the run may have ended in good order between the two looks.
        let mut summary = Summary::of(self)?;
        summary.abandon();
        Ok(summary)
    }

    /// All that a person would want to see of it. [`View::apply`] keeps it current from the reader.
    pub fn view(&self) -> Result<(View, Reader), Error> {
        let mut view = View::default();
        let mut reader = self.reader()?;
        self.catch_up(&mut view, &mut reader)?;
        Ok((view, reader))
    }

    /// Brings `view` up to date with what `reader` has yet to read.
    pub fn catch_up(&self, view: &mut View, reader: &mut Reader) -> Result<(), Error> {
        let live = self.is_live();
        reader.read_with_output(|record| view.apply(&record))?;
        if !live && !self.is_live() {
            view.abandon();
        }
        Ok(())
    }

    /// Reads the journal from its start.
    pub fn reader(&self) -> Result<Reader, Error> {
        Reader::open(self.journal())
    }

    /// What a worker or an auditor was told and did, in order and with known secrets redacted. There is nothing
    /// for one that ran before nac stored steps.
    pub fn steps(&self, agent: AgentId) -> Result<Vec<Step>, Error> {
        steps::read(&self.folder, agent)
    }

    /// A number that changes whenever [`Session::steps`] would give more, and costs far less to get.
    pub fn steps_revision(&self, agent: AgentId) -> u64 {
        transcript::Transcript::of(&self.folder, agent).size()
    }

    /// What `reader` has yet to read, then each new record, until no process owns the session.
    pub fn follow(&self, reader: Reader) -> impl Stream<Item = Result<Record, Error>> + Send + use<> {
        let session = self.clone();
        reader.follow(move || session.is_live(), std::future::pending())
    }

    /// Stores a message for the orchestrator, or for `thread`. It is on disk when this returns, and joins the next
    /// model call: in this run or, if that has ended, the next.
    pub fn steer(&self, text: &str, thread: Option<&str>) -> Result<(), Error> {
        inbox::send(self, text, thread, Survives::PowerCut)
    }

    /// As [`Session::steer`], from the process that owns the session, without the wait for the disk.
    pub(crate) fn steer_own_run(&self, text: &str, thread: Option<&str>) -> Result<(), Error> {
        inbox::send(self, text, thread, Survives::Crash)
    }

    /// The messages that no run has taken yet, oldest first.
    pub fn waiting_messages(&self) -> Result<Vec<String>, Error> {
        Ok(inbox::waiting(self)?.into_iter().map(|(_, message)| message.text).collect())
    }

    /// Asks the owner to cancel its run, and returns whether there is one to ask.
    pub fn cancel(&self) -> Result<bool, Error> {
        let live = self.is_live();
        if live {
            inbox::send_cancel(self)?;
        }
        Ok(live)
    }

    /// Cancels the run, if there is one, and waits for it to end. Returns whether there was one.
    pub(crate) async fn stop(&self) -> Result<bool, Error> {
        let was_live = self.cancel()?;
        // Ask again and again, since a run that is only beginning takes a cancel for one that its forerunner missed.
        while self.cancel()? {
            tokio::time::sleep(POLL).await;
        }
        Ok(was_live)
    }

    /// Waits until no process owns the session.
    pub async fn stopped(&self) {
        while self.is_live() {
            tokio::time::sleep(POLL).await;
        }
    }

    /// Deletes its folder, unless it is live.
    pub(crate) async fn delete(&self) -> Result<(), Error> {
        let _lock = self.lock().await?;
        // A tree that a crash left has folders that even their owner cannot enter.
        crate::blocking::on(&self.folder, |folder| nac_executor::trees::remove_all(folder)).await.at(&self.folder)
    }

    /// Takes the lock, which is held until the file closes.
    pub(crate) async fn lock(&self) -> Result<File, Error> {
        let path = self.folder.join("lock");
        let file = File::create(&path).at(&path)?;
        // A reader holds the lock for an instant to see whether the session is live.
        for _ in 0..100 {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(Duration::from_millis(5)).await,
                Err(TryLockError::Error(error)) => return Err(error).at(&path),
            }
        }
        Err(Error::Live(self.id.clone()))
    }

    fn journal(&self) -> PathBuf {
        self.folder.join("journal.jsonl")
    }
}

/// The names in `folder` but for hidden ones; none if there is no such folder.
fn names_in(folder: &Path) -> Result<Vec<String>, Error> {
    let entries = match fs::read_dir(folder) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => return Ok(vec![]),
        entries => entries.at(folder)?,
    };
    let names = entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok());
    Ok(names.filter(|name| !name.starts_with('.')).collect())
}

/// Makes the names in `folder` as durable as the files that they name.
fn sync_folder(folder: &Path) -> Result<(), Error> {
    File::open(folder).and_then(|folder| folder.sync_all()).at(folder)
}

fn since_1970() -> Duration {
    SystemTime::now().duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default()
}

/// The time as a [`Record`] gives it.
pub fn now() -> u64 {
    since_1970().as_millis() as u64
}
