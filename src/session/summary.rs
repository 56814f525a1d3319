//! Where a session stands, in a file small enough to list thousands. It can always be rebuilt from the journal.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, ErrorKind};
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Amount, At, Error, Event, FORMAT, Position, Record, Session, Settings};
use crate::outcome::{Status, Verdict};
use crate::text;
use crate::thread::{Ending, Spent};

/// Where a session stands. Times are in milliseconds, and moments count from 1970.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Summary {
    /// The journal's format.
    pub format: u32,
    /// The session's id.
    pub id: String,
    /// The folder in which the user started it.
    pub directory: PathBuf,
    /// The job's name, or else the start of its objective.
    pub title: String,
    /// In a word.
    pub status: Status,
    /// Why the last run ended without success, or its question.
    pub reason: Option<String>,
    /// The key of the limit that it reached.
    pub limit: Option<String>,
    /// What the last run ran with.
    pub settings: Settings,
    /// When the session began.
    pub created: u64,
    /// When the last run began.
    pub started: u64,
    /// When anything last happened.
    pub updated: u64,
    /// How long its runs have taken together.
    pub active: u64,
    /// What its model calls took.
    pub spent: Spent,
    /// The most that calls can have taken which are in flight or were cut off. It counts against the limits.
    pub unsettled: Amount,
    /// How many runs it has had.
    pub runs: u32,
    /// How many batches.
    pub batches: u32,
    /// How many dispatches have ended for good.
    pub dispatches: u32,
    /// The threads whose workers are active now.
    pub workers: BTreeSet<String>,
    /// Each criterion's name and latest verdict, in the job's order.
    pub criteria: Vec<(String, Verdict)>,
    /// Those whose latest result is flaky.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub flaky: BTreeSet<String>,
    #[serde(skip)]
    in_flight: BTreeMap<u64, Amount>,
}

impl Summary {
    pub(super) fn apply(&mut self, Record { at, event, .. }: &Record) {
        let paused = match event {
            // It is no part of the journal, and arrives out of order.
            Event::Output { .. } => return,
            Event::Paused { millis } => *millis,
            _ => 0,
        };
        // A run begins with one of these, and after a crash nothing else tells that the run before it had stopped.
        let may_begin_run = matches!(event, Event::JobLoaded { .. } | Event::RunStarted { .. });
        if self.runs > 0 && self.status == Status::Running && !may_begin_run {
            self.active += at.saturating_sub(self.updated).saturating_sub(paused);
        }
        self.updated = *at;
        match event {
            Event::SessionCreated { format, id, directory } => {
                self.format = *format;
                self.id = id.clone();
                self.directory = directory.clone();
                self.created = *at;
                self.started = *at;
            }
            Event::JobLoaded { job, .. } => {
                self.title = text::preview(job.name.as_ref().unwrap_or(&job.objective), 80);
                let known: BTreeMap<_, _> = self.criteria.drain(..).collect();
                let verdict = |name| known.get(name).copied().unwrap_or(Verdict::NotChecked);
                self.criteria = job.acceptance.iter().map(|c| (c.name.clone(), verdict(&c.name))).collect();
            }
            Event::RunStarted { settings } => {
                self.status = Status::Running;
                self.reason = None;
                self.settings = settings.clone();
                self.started = *at;
                self.runs += 1;
                self.limit = None;
                self.workers.clear();
            }
            Event::BatchStarted { batch, .. } => self.batches = *batch,
            Event::DispatchStarted { thread, .. } => {
                self.workers.insert(thread.clone());
            }
            Event::DispatchEnded { entry } => {
                self.workers.remove(&entry.thread);
                self.dispatches += u32::from(entry.ending != Ending::Interrupted);
            }
            Event::CallStarted { call, worst, .. } => {
                self.in_flight.insert(*call, *worst);
                self.unsettled = self.unsettled + *worst;
            }
            Event::CallEnded { call, spent, cut_off, .. } => {
                let worst = self.in_flight.remove(call).unwrap_or_default();
                if !cut_off {
                    self.unsettled = self.unsettled - worst;
                }
                self.spent += spent.unwrap_or_default();
            }
            Event::Checked { result, .. } => {
                if let Some((_, verdict)) = self.criteria.iter_mut().find(|(name, _)| *name == result.name) {
                    *verdict = result.verdict;
                }
                self.flaky.remove(&result.name);
                self.flaky.extend(result.flaky.then(|| result.name.clone()));
            }
            Event::RunEnded { outcome } => {
                self.status = outcome.status;
                self.limit = outcome.limit.clone();
                self.workers.clear();
                self.reason = outcome.reason.as_ref().map(|reason| text::shorten(reason, 4000).into());
            }
            _ => {}
        }
    }

    /// Whether the session was started in `directory`, or works there.
    pub fn belongs_to(&self, directory: &Path) -> bool {
        self.directory == directory || self.settings.workspace == directory
    }

    /// Takes note that no process owns the session.
    pub(super) fn abandon(&mut self) {
        if self.status == Status::Running {
            self.status = Status::Interrupted;
            self.workers = BTreeSet::new();
            self.reason = Some("its process ended without a word".into());
        }
    }

    /// The summary of `session` as far as its journal goes.
    pub(super) fn of(session: &Session) -> Result<Self, Error> {
        let length = match fs::metadata(session.journal()) {
            Err(error) if error.kind() == ErrorKind::NotFound => 0,
            found => found.at(&session.journal())?.len(),
        };
        let stored = Stored::load(session);
        if let Some(summary) = stored.clone().and_then(|stored| stored.caught_up(session, length)) {
            return Ok(summary);
        }
        let mut summary = Self::default();
        let read = if length == 0 { Ok(()) } else { session.reader()?.read(|record| summary.apply(&record)) };
        if let Err(error) = read {
            // It keeps its place in lists, so that no command takes an older session for the latest.
            summary = stored.map_or_else(|| summary.with_opening(session), |stored| stored.summary);
            summary.status = Status::Failed;
            summary.reason = Some(error.to_string());
        } else if summary.runs == 0 {
            return Err(Error::NeverBegan(session.id.clone()));
        }
        Ok(Self { id: session.id.clone(), ..summary })
    }

    /// Adds where and when the session began, which the first line of a journal tells in every format.
    fn with_opening(self, session: &Session) -> Self {
        let line = File::open(session.journal()).ok().and_then(|file| BufReader::new(file).lines().next()?.ok());
        let opening: Value = line.and_then(|line| serde_json::from_str(&line).ok()).unwrap_or_default();
        let at = opening["at"].as_u64().unwrap_or_default();
        let directory = opening["directory"].as_str();
        let started = self.started.max(at);
        let updated = self.updated.max(at);
        Self { directory: directory.unwrap_or_default().into(), created: at, started, updated, ..self }
    }

    /// Writes the file, for a summary of the journal up to `covers`.
    pub(super) fn save(self, session: &Session, covers: Position) -> Result<(), Error> {
        let path = file(session);
        let next = session.folder.join(".summary.json");
        let stored = Stored { in_flight: self.in_flight.clone(), summary: self, covers };
        fs::write(&next, serde_json::to_vec(&stored).at(&path)?).and_then(|()| fs::rename(&next, &path)).at(&path)
    }
}

/// The summary file, with all that it takes to go on from where it stops.
#[derive(Clone, Serialize, Deserialize)]
struct Stored {
    summary: Summary,
    in_flight: BTreeMap<u64, Amount>,
    covers: Position,
}

impl Stored {
    fn load(session: &Session) -> Option<Self> {
        let stored: Self = serde_json::from_slice(&fs::read(file(session)).ok()?).ok()?;
        (stored.summary.format <= FORMAT && stored.summary.id == session.id).then_some(stored)
    }

    /// The summary of a journal of `length` bytes, if it follows from this one. A crash leaves the file behind the
    /// journal; a cut journal, or a lost write, leaves it ahead.
    fn caught_up(self, session: &Session, length: u64) -> Option<Summary> {
        let mut summary = Summary { in_flight: self.in_flight, ..self.summary };
        if self.covers.offset == length {
            return Some(Summary { format: FORMAT, ..summary });
        }
        // An older format can be read only from its start.
        if self.covers.offset > length || summary.format != FORMAT {
            return None;
        }
        let mut reader = session.reader().ok()?.skip_to(self.covers);
        reader.read(|record| summary.apply(&record)).ok()?;
        Some(summary)
    }
}

fn file(session: &Session) -> PathBuf {
    session.folder.join("summary.json")
}
