//! Who may have changed files since the last checkpoint, in memory and, for after a crash, on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io;
use std::path::PathBuf;
use std::time::{Duration, Instant, SystemTime};

use super::history::Author;
use crate::executor::Effect;
use crate::executor::snapshot::Name;

/// How often a [`Marker`] shows that its owner lives.
pub(super) const PULSE: Duration = Duration::from_secs(1);

/// How long after its owner's last pulse a command may still have run.
const AFTERLIFE: Duration = Duration::from_secs(5);

/// A thread, and the file that it writes; `None` for its commands, which may write any.
type Actor = (String, Option<Name>);

/// The effects that no checkpoint has covered to their end.
#[derive(Default)]
pub(super) struct Activity {
    /// The batch under way.
    pub batch: u32,
    /// The batch in which the effects began.
    pub began_in: u32,
    /// How many checkpoints there are.
    pub checkpoints: usize,
    effects: BTreeMap<Actor, Span>,
    /// When the latest effect ended, covered or not.
    last_ended: Option<SystemTime>,
}

struct Span {
    running: usize,
    ended: Instant,
}

impl Activity {
    /// Whether any change since the last checkpoint is the user's.
    pub fn is_quiet(&self) -> bool {
        self.effects.is_empty()
    }

    /// Whether an effect may begin with no checkpoint first.
    pub fn is_open(&self) -> bool {
        !self.is_quiet() && self.began_in == self.batch
    }

    /// Whether every effect ended at least `time` ago.
    pub fn has_rested(&self, time: Duration) -> bool {
        self.effects.values().all(|span| span.running == 0 && span.ended.elapsed() >= time)
    }

    pub fn busy_until(&self) -> SystemTime {
        let ended = self.last_ended.unwrap_or(SystemTime::UNIX_EPOCH);
        if self.has_rested(Duration::ZERO) { ended } else { SystemTime::now() }
    }

    pub fn involves(&self, thread: &str) -> bool {
        self.effects.range((thread.to_owned(), None)..).next().is_some_and(|((first, _), _)| first == thread)
    }

    pub fn begin(&mut self, thread: &str, effect: &Effect) {
        self.effects.entry(actor(thread, effect)).or_insert(Span { running: 0, ended: Instant::now() }).running += 1;
    }

    pub fn end(&mut self, thread: &str, effect: &Effect) {
        self.last_ended = Some(SystemTime::now());
        if let Some(span) = self.effects.get_mut(&actor(thread, effect)) {
            *span = Span { running: span.running.saturating_sub(1), ended: Instant::now() };
        }
    }

    /// Forgets the effects that a scan which began at `start` saw whole.
    pub fn covered(&mut self, start: Instant) {
        self.effects.retain(|_, span| span.running > 0 || span.ended >= start);
    }

    /// Who changed a file: those who wrote it by name, or else any whose commands ran.
    pub fn suspects(&self) -> impl Fn(&Name) -> Author + use<> {
        let mut threads: BTreeMap<Option<Name>, BTreeSet<String>> = BTreeMap::new();
        for (thread, file) in self.effects.keys() {
            threads.entry(file.clone()).or_default().insert(thread.clone());
        }
        // A write may change a file under another of its names.
        let anyone = threads.remove(&None).unwrap_or_else(|| threads.values().flatten().cloned().collect());
        let batch = self.began_in;
        move |name| match threads.get(&Some(name.clone())).unwrap_or(&anyone) {
            threads if threads.is_empty() => Author::User,
            threads => Author::Job { batch, threads: threads.clone() },
        }
    }
}

fn actor(thread: &str, effect: &Effect) -> Actor {
    match effect {
        Effect::Write(path) => (thread.into(), Some(Name::new(path.as_bytes()))),
        Effect::Command(_) => (thread.into(), None),
    }
}

/// A file that exists while the job may have changes that no checkpoint holds. Found at the start of a run, it means
/// that the last one crashed, and that what changed before then is the job's.
pub(super) struct Marker(pub PathBuf);

/// What a [`Marker`] tells of a crash.
pub(super) struct Crash {
    pub batch: u32,
    /// How long ago the last command must have ended.
    pub ago: Duration,
    /// When the run's first scan began.
    pub since: Option<SystemTime>,
}

impl Marker {
    pub fn set(&self, batch: u32, since: Option<SystemTime>) -> io::Result<()> {
        fs::write(&self.0, format!("{batch} {}", serde_json::to_string(&since)?))
    }

    pub fn pulse(&self) -> io::Result<()> {
        File::options().write(true).open(&self.0)?.set_modified(SystemTime::now())
    }

    pub fn clear(&self) -> io::Result<()> {
        if self.0.exists() { fs::remove_file(&self.0) } else { Ok(()) }
    }

    pub fn crash(&self) -> Option<Crash> {
        let pulsed = fs::metadata(&self.0).and_then(|marker| marker.modified()).ok()?;
        let text = fs::read_to_string(&self.0).unwrap_or_default();
        let (batch, since) = text.split_once(' ').unwrap_or((&text, ""));
        let batch = batch.parse().unwrap_or_default();
        let since = serde_json::from_str(since).ok();
        Some(Crash { batch, since, ago: (pulsed + AFTERLIFE).elapsed().unwrap_or_default() })
    }
}
