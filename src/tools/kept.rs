//! The record of the background programs that outlive a run: a folder with a file for each.

use std::path::{Path, PathBuf};

use std::{fs, io};

use serde::{Deserialize, Serialize};

use crate::disk;
use crate::executor::{Error, Executor, ProcessState, Spool, Target};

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
    kept.stop(executor).await?;
    kept.unless_vanished(executor.discard_spool(&kept.spool).await)?;
    let _ = tokio::fs::remove_file(kept.file(record)).await;
    Ok(())
}

/// Does `work` off the async threads, since the record may be on a slow file system.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> io::Result<T> + Send + 'static) -> Result<T, Error> {
    let done = tokio::task::spawn_blocking(work).await.map_err(io::Error::other).flatten();
    done.map_err(|error| Error::Failed(error.to_string()))
}
