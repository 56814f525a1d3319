//! What the job changed while nac was not watching: in a run that crashed, or through a kept process.

use std::fs;
use std::time::Duration;

use super::checkpointer::Checkpointer;
use super::history::Author;
use super::{Result, Workspace};
use crate::executor::snapshot::Seen;

/// A file in the store that was written when nac last stopped watching.
const WATCHED: &str = "watched";

/// Notes that all up to now is recorded, if it is.
pub(super) fn begin(checkpointer: &Checkpointer) {
    if checkpointer.in_step {
        // Without it, a kept process is only suspected for longer.
        let _ = fs::write(checkpointer.store.folder.join(WATCHED), "\n");
    }
}

impl Workspace {
    /// Reads the history if need be. What a crash left unrecorded is put down to `threads`, and what happened to
    /// protected paths while a kept process lived to the run itself, under the protection that held at the time.
    pub(super) async fn load(&self, checkpointer: &mut Checkpointer, threads: &[String]) -> Result<()> {
        if checkpointer.in_step {
            return Ok(());
        }
        checkpointer.read().await?;
        if !self.activity().is_quiet() {
            return Ok(());
        }
        let crash = self.0.marker.crash();
        let kept = self.kept_lived(checkpointer);
        if crash.is_none() && kept.is_none() {
            return Ok(());
        }
        let protect = checkpointer.history.protection.clone();
        let protected = protect.patterns();
        let batch = checkpointer.history.last_batch();
        let by = |seen: &Seen| {
            let predates = |ago: Duration| seen.age.is_none_or(|age| age >= ago);
            match &crash {
                Some(crash) if predates(crash.ago) => {
                    Author::Job { batch: crash.batch, threads: threads.iter().cloned().collect() }
                }
                _ if kept.is_some_and(predates) && protected.cover(&seen.name.path()) => {
                    Author::Job { batch, threads: [String::new()].into() }
                }
                _ => Author::User,
            }
        };
        checkpointer.since = crash.as_ref().and_then(|crash| crash.since);
        let files = checkpointer.scan(&protect).await?;
        checkpointer.record(&protect, files, by).await?;
        checkpointer.since = None;
        self.0.marker.clear().map_err(|error| checkpointer.store.failed(error))
    }

    /// How long ago a kept process last lived, if it may have changed protected paths unwatched.
    fn kept_lived(&self, checkpointer: &Checkpointer) -> Option<Duration> {
        if checkpointer.history.protection.stated.is_empty() {
            return None;
        }
        let watched = fs::metadata(checkpointer.store.folder.join(WATCHED)).and_then(|file| file.modified()).ok();
        let lived = (self.0.kept_alive)().filter(|lived| Some(*lived) >= watched)?;
        Some(lived.elapsed().unwrap_or_default())
    }
}
