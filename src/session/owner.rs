//! The one process that may write a session.
//!
//! State changes only by an event that the journal has taken. After one failed write the owner takes no more, so
//! the journal never has a gap and the next owner can go on from its end.

use std::fs::File;
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::output::Samples;
use super::rewrite::rewrite;
use super::store::EntryStore;
use super::transcript::{Line, StoredStep, Transcript};
use super::{At, AwakeClock, Error, Event, Position, Record, Session, State, inbox, now, sync_folder};
use crate::blocking;
use crate::job::Job;
use crate::secrets::Secrets;
use crate::thread::Entry;

/// A shorter pause is not worth an event.
const SHORTEST_PAUSE: u64 = 500;

pub(crate) struct Owner {
    pub session: Session,
    pub clock: AwakeClock,
    journal: Journal,
    state: Mutex<State>,
    store: EntryStore,
    samples: Mutex<Samples>,
    /// The transcripts that have yet to be archived. That is done for many at once, since it waits for the disk.
    ended: Mutex<Vec<Transcript>>,
    secrets: Secrets,
    failure: OnceLock<Error>,
    failed: CancellationToken,
    /// Whether the folders that lead to the journal are on disk.
    anchored: tokio::sync::OnceCell<()>,
    /// Held while the summary is written; how much of the journal the last one covers.
    published: Mutex<Position>,
    /// What `clock` showed at this owner's latest event.
    last_event: Mutex<Option<Duration>>,
    lock: File,
}

impl Owner {
    /// Takes the session's lock and reads its journal, if it has one yet.
    pub async fn open(session: Session, secrets: Secrets) -> Result<Arc<Self>, Error> {
        let lock = session.lock().await?;
        let clock = AwakeClock::start();
        blocking::run(move || Self::load(session, secrets, lock, clock)).await.map(Arc::new)
    }

    fn load(session: Session, secrets: Secrets, lock: File, clock: AwakeClock) -> Result<Self, Error> {
        inbox::create(&session)?;
        // A cancel that came too late for the last run is not meant for this one.
        inbox::take_cancel(&session);
        let store = EntryStore::new(session.folder.join("sled"));
        let mut state = State::default();
        let mut stored = Ok(());
        let journal = Journal::open(session.journal(), |record| {
            if stored.is_ok() {
                stored = store.apply(&record.event, |thread| state.entries(thread));
            }
            state.apply(record);
        })?;
        stored?;
        state.job = Arc::new(rewrite(&*state.job, &|text| secrets.unseal(text)).at(&session.folder)?);
        Ok(Self {
            samples: Mutex::new(Samples::new(&session.folder)),
            ended: Mutex::default(),
            session,
            clock,
            journal,
            state: Mutex::new(state),
            store,
            secrets,
            failure: OnceLock::new(),
            failed: CancellationToken::new(),
            anchored: tokio::sync::OnceCell::new(),
            published: Mutex::default(),
            last_event: Mutex::default(),
            lock,
        })
    }

    /// Where this owner's events begin.
    pub fn opened_at(&self) -> Position {
        self.journal.opened_at
    }

    /// What is known so far. Never hold it across an await or a call to the owner.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Adds an event. A failure shows in [`Owner::failed`] and in the next [`Owner::sync`].
    pub fn record(&self, event: Event) {
        self.record_for(None, event);
    }

    /// Adds an event that belongs to `dispatch`.
    pub fn record_for(&self, dispatch: Option<u64>, event: Event) {
        self.record_locked(&mut self.state(), dispatch, event);
    }

    /// Adds the event that `decide` makes of the state, with no other in between.
    pub fn record_with(&self, decide: impl FnOnce(&State) -> Option<Event>) {
        let mut state = self.state();
        if let Some(event) = decide(&state) {
            self.record_locked(&mut state, None, event);
        }
    }

    /// Adds a step to the transcript of an agent that has been at work for `time`. It fails as an event does.
    pub fn record_step(&self, transcript: &Transcript, time: Duration, step: StoredStep) {
        let line = Line { at: now(), millis: time.as_millis() as u64, step };
        if self.healthy().is_ok()
            && let Err(error) = transcript.append(line, &self.secrets)
        {
            self.fail(error);
        }
    }

    /// Has the transcript of an agent that has ended for good archived at the next [`Owner::publish`].
    pub fn close_transcript(&self, transcript: Transcript) {
        self.ended.lock().push(transcript);
    }

    /// Shows followers the latest output of the command that the worker of `dispatch` is running.
    pub fn show_output(&self, dispatch: u64, thread: &str, text: &str) {
        let event = Event::Output { thread: thread.into(), text: self.secrets.redact(text).into() };
        self.samples.lock().set(dispatch, Record { at: now(), dispatch: Some(dispatch), event });
    }

    /// Returns once all events so far are on disk.
    pub async fn sync(&self) -> Result<(), Error> {
        let anchor =
            || blocking::on(&self.session.folder, |folder| folder.ancestors().take(2).try_for_each(sync_folder));
        if let Err(error) = self.journal.sync().await.and(self.anchored.get_or_try_init(anchor).await) {
            self.fail(error);
        }
        self.healthy()
    }

    /// Whether every event so far was written.
    pub fn healthy(&self) -> Result<(), Error> {
        self.failure.get().cloned().map_or(Ok(()), Err)
    }

    /// Waits for a write to fail.
    pub async fn failed(&self) -> &Error {
        self.failed.cancelled().await;
        self.failure.wait()
    }

    /// Entry `index` of `thread`.
    pub fn entry(&self, thread: &str, index: usize) -> Result<Option<Entry>, Error> {
        self.store.entry(thread, index)
    }

    /// The entries of `thread` from `first` on.
    pub fn entries(&self, thread: &str, first: usize) -> Result<Vec<Entry>, Error> {
        let count = self.state().entries(thread);
        (first..count).filter_map(|index| self.entry(thread, index).transpose()).collect()
    }

    /// A value of the plugins' shared state.
    pub fn shared(&self, key: &str) -> Result<Value, Error> {
        self.store.state(key)
    }

    /// Moves the inbox's messages into the journal, each exactly once.
    pub async fn take_messages(&self) -> Result<(), Error> {
        let mut ids = vec![];
        for (id, inbox::Received { thread, text }) in inbox::waiting(&self.session)? {
            ids.push(id.clone());
            self.record_with(|state| (!state.message_ids.contains(&id)).then_some(Event::Steered { id, thread, text }));
        }
        if !ids.is_empty() {
            self.sync().await?;
            ids.iter().for_each(|id| inbox::discard(&self.session, id));
        }
        Ok(())
    }

    /// Whether another process has asked to cancel.
    pub fn take_cancel(&self) -> bool {
        inbox::take_cancel(&self.session)
    }

    /// Brings the files for other processes up to date: the summary, the output of running commands, and the archive.
    pub async fn publish(self: &Arc<Self>) {
        blocking::on(self, |owner| owner.write_for_readers()).await;
    }

    /// Gives up the session at once, whoever still holds a reference to the owner.
    pub async fn release(self: &Arc<Self>) {
        blocking::on(self, |owner| {
            owner.write_for_readers();
            let _state = owner.state();
            owner.fail(Error::NotFound(owner.session.id.clone()));
            owner.samples.lock().clear();
            owner.store.close();
            let _ = owner.lock.unlock();
        })
        .await;
    }

    fn write_for_readers(&self) {
        let mut published = self.published.lock();
        let (summary, end) = {
            let state = self.state();
            (state.summary.clone(), self.journal.end())
        };
        // Readers can do without it, so a failure here does not stop a run.
        if *published != end && summary.save(&self.session, end).is_ok() {
            *published = end;
        }
        self.samples.lock().save();
        let ended = std::mem::take(&mut *self.ended.lock());
        let _ = Transcript::archive_all(&ended);
    }

    fn record_locked(&self, state: &mut State, dispatch: Option<u64>, event: Event) {
        if let (Some(dispatch), Event::ToolEnded { .. } | Event::DispatchEnded { .. }) = (dispatch, &event) {
            self.samples.lock().remove(dispatch);
        }
        let at = now();
        let paused = self.paused_for(at.saturating_sub(state.summary.updated));
        let pause = paused.map(|millis| Record { at, dispatch: None, event: Event::Paused { millis } });
        for record in pause.into_iter().chain([Record { at, dispatch, event }]) {
            if self.healthy().is_ok()
                && let Err(error) = self.write(state, record)
            {
                self.fail(error);
            }
        }
    }

    /// For how many of the `millis` since its last event this process could not run.
    fn paused_for(&self, millis: u64) -> Option<u64> {
        let now = self.clock.now();
        let before = self.last_event.lock().replace(now)?;
        let awake = (now - before).as_millis() as u64;
        Some(millis.saturating_sub(awake)).filter(|paused| *paused >= SHORTEST_PAUSE)
    }

    fn write(&self, state: &mut State, mut record: Record) -> Result<(), Error> {
        let folder = &self.session.folder;
        let mut line = serde_json::to_string(&record).at(folder)?;
        let mut true_job = None;
        if self.secrets.redact(&line) != line {
            record = if let Event::JobLoaded { job, .. } = &record.event {
                true_job = Some(Arc::new(Job::clone(job)));
                rewrite(&record, &|text| self.secrets.seal(text)).at(folder)?
            } else {
                rewrite(&record, &|text| self.secrets.scrub(text)).at(folder)?
            };
            line = serde_json::to_string(&record).at(folder)?;
        }
        self.journal.append(line)?;
        if matches!(record.event, Event::BatchStarted { batch: 1, .. }) {
            self.store.open_early();
        }
        let stored = self.store.apply(&record.event, |thread| state.entries(thread));
        state.apply(record);
        if let Some(job) = true_job {
            state.job = job;
        }
        stored
    }

    fn fail(&self, error: Error) {
        let _ = self.failure.set(error);
        self.failed.cancel();
    }
}
