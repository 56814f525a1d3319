//! Tells when any of a set of paths has been saved, however the editor goes about it.
//!
//! Folders are watched, not files, since a save by renaming would end a file's watch.

use std::collections::BTreeSet;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use notify::{Config, EventKindMask, RecommendedWatcher, RecursiveMode, Watcher};
use tokio::sync::mpsc;
use tokio::time::{Instant, timeout_at};

use crate::problem::Problem;

/// How long the files must rest before a burst of saves counts as over.
const REST: Duration = Duration::from_millis(150);

/// How long news of a change may take to arrive on a busy machine.
const LAG: Duration = Duration::from_secs(1);

/// A path that changed, and when that was heard of.
type Sighting = (PathBuf, SystemTime);

pub(super) struct Saves {
    paths: BTreeSet<PathBuf>,
    watcher: Option<RecommendedWatcher>,
    sender: mpsc::UnboundedSender<Sighting>,
    receiver: mpsc::UnboundedReceiver<Sighting>,
    /// The burst so far. It is kept here so that waiting can be cancelled.
    burst: Vec<Sighting>,
    rested: Instant,
}

impl Saves {
    pub fn new() -> Self {
        let (sender, receiver) = mpsc::unbounded_channel();
        Self { paths: BTreeSet::new(), watcher: None, sender, receiver, burst: Vec::new(), rested: Instant::now() }
    }

    /// Watches `paths`, which need not exist, and no others. Returns whether any of them is new.
    pub fn follow(&mut self, paths: BTreeSet<PathBuf>) -> Result<bool, Problem> {
        let grew = !paths.is_subset(&self.paths);
        if paths != self.paths {
            self.paths = paths;
            self.renew()?;
        }
        Ok(grew)
    }

    /// Watches the folders that hold the paths now. The old watch ends only once the new one stands.
    pub fn renew(&mut self) -> Result<(), Problem> {
        // A folder on the way to a path may come, go or be replaced, so the one above it is watched as well.
        let near = self.paths.iter().flat_map(|path| path.ancestors().skip(1).filter(|folder| folder.is_dir()).take(2));
        let folders: BTreeSet<&Path> = near.collect();
        let wanted: BTreeSet<PathBuf> =
            self.paths.iter().flat_map(|path| path.ancestors().map(Path::to_owned)).collect();
        let sender = self.sender.clone();
        let hear = move |event: notify::Result<notify::Event>| {
            // After an error or an overflow anything may have changed, at any time.
            let known = event.ok().filter(|event| !event.need_rescan());
            let sightings = known.map_or(vec![(PathBuf::new(), SystemTime::UNIX_EPOCH + LAG)], |event| {
                event
                    .paths
                    .into_iter()
                    .filter(|path| wanted.contains(path))
                    .map(|path| (path, SystemTime::now()))
                    .collect()
            });
            sightings.into_iter().for_each(|sighting| drop(sender.send(sighting)));
        };
        let failed = |error: notify::Error| {
            Problem::new(format!("cannot watch the job's files: {error}"))
                .help("close other programs that watch files, or raise the `fs.inotify` limits")
        };
        let mut watcher =
            RecommendedWatcher::new(hear, Config::default().with_event_kinds(EventKindMask::CORE)).map_err(failed)?;
        for folder in folders {
            match watcher.watch(folder, RecursiveMode::NonRecursive) {
                // One that has just gone shows in the folder above, and one that is private holds no job.
                Err(error) if folder.read_dir().is_ok() => return Err(failed(error)),
                _ => {}
            }
        }
        self.watcher = Some(watcher);
        Ok(())
    }

    /// Waits for a burst of saves to end, and returns the earliest time at which it may have begun.
    pub async fn next(&mut self) -> SystemTime {
        loop {
            let sighting = match self.burst.is_empty() {
                true => self.receiver.recv().await,
                false => timeout_at(self.rested, self.receiver.recv()).await.ok().flatten(),
            };
            let Some(sighting) = sighting else { break };
            if !self.burst.iter().any(|(path, _)| *path == sighting.0) {
                self.burst.push(sighting);
            }
            self.rested = Instant::now() + REST;
        }
        let began = |(path, heard): Sighting| changed_at(&path).map_or(heard - LAG, |changed| changed.min(heard));
        self.burst.drain(..).map(began).min().unwrap_or(SystemTime::UNIX_EPOCH)
    }
}

/// When the file's status last changed, which unlike its modification time cannot be set at will.
fn changed_at(path: &Path) -> Option<SystemTime> {
    let status = path.symlink_metadata().ok()?;
    Some(SystemTime::UNIX_EPOCH + Duration::new(status.ctime().try_into().ok()?, status.ctime_nsec().try_into().ok()?))
}
