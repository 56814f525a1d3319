//! The record of the background programs that outlive a run: a folder with a file for each.

use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::executor::{Error, Executor, ProcessState, Spool, Target};

/// A file in the record whose time is the latest at which a program that is no longer on record was alive.
const FORGOTTEN: &str = "forgotten";

/// A background program, as the session remembers one that was started with `keep`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept {
    /// Its name.
    pub name: String,
    /// Its command line.
    pub command: String,
    /// Where it runs.
    #[serde(default, skip_serializing_if = "Target::is_local")]
    pub target: Target,
    /// Whether that is an allocation or a container that ends when it does.
    #[serde(default, rename = "own_place")]
    pub(super) has_own_allocation: bool,
    /// The workspace that it was started in.
    pub(super) workspace: PathBuf,
    pub(super) spool: Spool,
}

impl Kept {
    /// How it is doing, if it is on this machine.
    pub fn state(&self) -> Option<ProcessState> {
        self.target.is_local().then(|| self.spool.local_state())
    }

    /// The file, where it runs, that holds what it printed.
    pub fn log(&self) -> PathBuf {
        self.spool.log()
    }

    /// Whether it is running, or is elsewhere and so may be.
    pub(super) fn may_be_running(&self) -> bool {
        self.state().is_none_or(|state| state == ProcessState::Running)
    }

    /// The answer to a request about it, or `None` if it has ended and taken its allocation with it.
    pub(super) fn unless_vanished<T>(&self, answer: Result<T, Error>) -> Result<Option<T>, Error> {
        match answer {
            Ok(answer) => Ok(Some(answer)),
            Err(Error::Lost(_)) if self.has_own_allocation => Ok(None),
            Err(error) => Err(error),
        }
    }

    pub(super) async fn stop(&self, executor: &Executor) -> Result<(), Error> {
        self.unless_vanished(executor.stop_process(&self.spool).await)?;
        Ok(())
    }

    /// The latest time at which it may have been running, unless it is lost.
    fn last_alive(&self) -> Option<SystemTime> {
        match self.state() {
            None | Some(ProcessState::Running) => Some(SystemTime::now()),
            Some(ProcessState::Exited(_)) => modified(self.spool.folder()),
            Some(_) => None,
        }
    }

    fn file(&self, record: &Path) -> PathBuf {
        record.join(format!("{}.json", self.name.replace('/', "%")))
    }
}

/// The programs in `record`, by name.
pub(super) fn read_all(record: &Path) -> Vec<Kept> {
    let mut all: Vec<Kept> = Vec::new();
    for entry in fs::read_dir(record).into_iter().flatten().flatten() {
        let path = entry.path();
        if path.extension().is_some_and(|extension| extension == "json")
            && let Ok(bytes) = fs::read(path)
            && let Ok(kept) = serde_json::from_slice(&bytes)
        {
            all.push(kept);
        }
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

/// The latest time at which any program that was ever in `record` may have been running.
pub(super) fn last_alive(record: &Path) -> Option<SystemTime> {
    let on_record = read_all(record).iter().filter_map(Kept::last_alive).max();
    on_record.max(modified(&record.join(FORGOTTEN)))
}

pub(super) async fn load(record: &Path) -> Result<Vec<Kept>, Error> {
    let record = record.to_owned();
    blocking(move || Ok(read_all(&record))).await
}

pub(super) async fn save(record: &Path, kept: &Kept) -> Result<(), Error> {
    let file = kept.file(record);
    let kept = kept.clone();
    blocking(move || disk::replace(&file, &serde_json::to_vec(&kept)?)).await
}

/// Stops a program, then removes its spool and, if it has one, its file in `record`.
pub(super) async fn stop_and_forget(executor: &Executor, record: &Path, kept: &Kept) -> Result<(), Error> {
    let was_running = kept.may_be_running();
    kept.stop(executor).await?;
    let note = {
        let record = record.to_owned();
        let kept = kept.clone();
        move || note_last_alive(&record, &kept, was_running)
    };
    // The program has stopped, whatever becomes of its record.
    let _ = blocking(note).await;
    kept.unless_vanished(executor.discard_spool(&kept.spool).await)?;
    let _ = tokio::fs::remove_file(kept.file(record)).await;
    Ok(())
}

/// Has [`FORGOTTEN`] account for a program that is about to leave the record.
fn note_last_alive(record: &Path, kept: &Kept, was_running: bool) -> io::Result<()> {
    if !kept.file(record).exists() {
        return Ok(());
    }
    let forgotten = record.join(FORGOTTEN);
    let alive = if was_running { Some(SystemTime::now()) } else { kept.last_alive() };
    match alive.max(modified(&forgotten)) {
        Some(time) => fs::File::create(forgotten)?.set_modified(time),
        None => Ok(()),
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

/// Does `work` off the async threads, since the record may be on a slow file system.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten();
    done.map_err(|error| Error::Failed(error.to_string()))
}
