//! The one process that may write a session.
//!
//! State changes only by an event that the journal has taken. After one failed write the owner takes no more, so
//! the journal never has a gap and the next owner can go on from its end.

use std::fs::File;
use std::sync::{Arc, OnceLock};

use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::journal::Journal;
use super::rewrite::rewrite;
use super::store::Store;
use super::{At, Error, Event, Position, Record, Session, State, inbox, now, sync_folder};
use crate::job::Job;
use crate::secrets::Secrets;
use crate::thread::Entry;

pub(crate) struct Owner {
    pub session: Session,
    journal: Journal,
    state: Mutex<State>,
    store: Store,
    secrets: Secrets,
    failure: OnceLock<Error>,
    failed: CancellationToken,
    /// Whether the folders that lead to the journal are on disk.
    anchored: tokio::sync::OnceCell<()>,
    /// Held while the summary is written; how much of the journal the last one covers.
    published: Mutex<Position>,
    lock: File,
}

impl Owner {
    /// Takes the session's lock and reads its journal, if it has one yet.
    pub fn open(session: Session, secrets: Secrets) -> Result<Self, Error> {
        let lock = session.lock()?;
        inbox::create(&session)?;
        // A cancel that came too late for the last run is not meant for this one.
        inbox::take_cancel(&session);
        let store = Store::new(session.folder.join("sled"));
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
        let (failure, failed, anchored, published) = Default::default();
        Ok(Self { session, journal, state: state.into(), store, secrets, failure, failed, anchored, published, lock })
    }

    /// Where this owner's events begin.
    pub fn opened_at(&self) -> Position {
        self.journal.opened_at
    }

    /// What is known so far. Never hold it across an await or a call to the owner.
    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    /// Adds an event. A failure shows in [`Owner::failed`] and in the next [`Owner::commit`].
    pub fn record(&self, event: Event) {
        self.record_locked(&mut self.state(), event);
    }

    /// Adds the event that `decide` makes of the state, with no other in between.
    pub fn record_with(&self, decide: impl FnOnce(&State) -> Option<Event>) {
        let mut state = self.state();
        if let Some(event) = decide(&state) {
            self.record_locked(&mut state, event);
        }
    }

    /// Adds an event, and returns once it is on disk.
    pub async fn commit(&self, event: Event) -> Result<(), Error> {
        self.record(event);
        self.sync().await
    }

    /// Returns once all events so far are on disk.
    pub async fn sync(&self) -> Result<(), Error> {
        let anchor = || async { self.session.folder.ancestors().take(2).try_for_each(sync_folder) };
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
    pub async fn take_mail(&self) -> Result<(), Error> {
        let mut ids = vec![];
        for (id, inbox::Letter { thread, text }) in inbox::letters(&self.session)? {
            ids.push(id.clone());
            self.record_with(|state| (!state.letters.contains(&id)).then_some(Event::Steered { id, thread, text }));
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

    /// Rewrites the summary file if it is behind.
    pub fn publish(&self) {
        let mut published = self.published.lock();
        let (summary, end) = {
            let state = self.state();
            (state.summary.clone(), self.journal.end())
        };
        // Readers can do without it, so a failure here does not stop a run.
        if *published != end && summary.save(&self.session, end).is_ok() {
            *published = end;
        }
    }

    /// Gives up the session at once, whoever still holds a reference to the owner.
    pub fn release(&self) {
        let _state = self.state();
        self.fail(Error::NotFound(self.session.id.clone()));
        self.store.close();
        let _ = self.lock.unlock();
    }

    fn record_locked(&self, state: &mut State, event: Event) {
        if self.failure.get().is_none()
            && let Err(error) = self.write(state, Record { at: now(), event })
        {
            self.fail(error);
        }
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
        let stored = self.store.apply(&record.event, |thread| state.entries(thread));
        state.apply(record);
        state.job = true_job.unwrap_or_else(|| state.job.clone());
        stored
    }

    fn fail(&self, error: Error) {
        let _ = self.failure.set(error);
        self.failed.cancel();
    }
}
