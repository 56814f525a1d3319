//! The latest output of each running command. It is of interest only for the moment, so it is kept in a small file
//! beside the journal that the owner overwrites.

use std::collections::{BTreeMap, HashSet};
use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use super::event::Record;

const FILE: &str = "output.json";
const SAVE_EVERY: Duration = Duration::from_millis(200);

/// The owner's end.
pub(super) struct Samples {
    path: PathBuf,
    /// By dispatch.
    latest: BTreeMap<u64, Record>,
    changed: bool,
    saved: Option<Instant>,
}

impl Samples {
    /// No samples, whatever an earlier owner of the session in `folder` left.
    pub fn new(folder: &Path) -> Self {
        let mut samples = Self { path: folder.join(FILE), latest: BTreeMap::new(), changed: false, saved: None };
        samples.clear();
        samples
    }

    pub fn set(&mut self, dispatch: u64, sample: Record) {
        self.latest.insert(dispatch, sample);
        self.changed = true;
    }

    pub fn remove(&mut self, dispatch: u64) {
        self.changed |= self.latest.remove(&dispatch).is_some();
    }

    pub fn clear(&mut self) {
        self.latest.clear();
        self.changed = false;
        let _ = fs::remove_file(&self.path);
    }

    /// Brings the file up to date, unless that was done just now. Readers can do without it, so failures are ignored.
    pub fn save(&mut self) {
        if !self.changed || self.saved.is_some_and(|saved| saved.elapsed() < SAVE_EVERY) {
            return;
        }
        self.changed = false;
        self.saved = Some(Instant::now());
        if let Ok(content) = serde_json::to_vec(&Vec::from_iter(self.latest.values())) {
            let next = self.path.with_extension("next");
            let _ = fs::write(&next, content).and_then(|()| fs::rename(&next, &self.path));
        }
    }
}

/// A follower's end.
#[derive(Debug, Default)]
pub(super) struct SampleReader {
    modified: Option<SystemTime>,
    /// The dispatch and the time of each sample that the file last held.
    given: HashSet<(Option<u64>, u64)>,
}

impl SampleReader {
    /// The samples beside `journal` that it has not given before.
    pub fn read(&mut self, journal: &Path) -> Vec<Record> {
        let path = journal.with_file_name(FILE);
        let modified = fs::metadata(&path).and_then(|file| file.modified()).ok();
        if modified == self.modified {
            return vec![];
        }
        self.modified = modified;
        let content = fs::read(&path).unwrap_or_default();
        let mut samples: Vec<Record> = serde_json::from_slice(&content).unwrap_or_default();
        let present = samples.iter().map(|sample| (sample.dispatch, sample.at)).collect();
        samples.retain(|sample| !self.given.contains(&(sample.dispatch, sample.at)));
        self.given = present;
        samples
    }
}
