//! The owner's bulky working state, in sled: the entries of every thread, and the plugins' shared state.
//!
//! sled does not promise to survive a kill, so no owner trusts what another left: each fills a new one from the
//! journal, and removes it at the end.

use std::path::PathBuf;
use std::sync::{Arc, OnceLock};

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{At, Error, Event};
use crate::thread::Entry;

const CACHE_BYTES: u64 = 8 << 20;

#[derive(Clone)]
pub(super) struct EntryStore {
    path: PathBuf,
    db: Arc<Db>,
}

/// A sled, once it is open. Dropping one flushes it, which nobody needs and which on a full disk may never return.
#[derive(Default)]
struct Db(OnceLock<Result<sled::Db, Error>>);

impl Drop for Db {
    fn drop(&mut self) {
        let db = self.0.take();
        let _ = std::thread::Builder::new().spawn(move || drop(db));
    }
}

impl EntryStore {
    /// An empty store, which opens on first use.
    pub fn new(path: PathBuf) -> Self {
        Self { path, db: Arc::default() }
    }

    /// Opens it in the background, so that the first episode need not wait.
    pub fn open_early(&self) {
        let store = self.clone();
        let _ = std::thread::Builder::new().spawn(move || drop(store.db()));
    }

    /// Keeps what `event` adds. `entries` says how many a thread has so far.
    pub fn apply(&self, event: &Event, entries: impl Fn(&str) -> usize) -> Result<(), Error> {
        match event {
            Event::DispatchEnded { entry } => self.put(entry_key(&entry.thread, entries(&entry.thread)), entry),
            Event::StateSet { key, value } => self.put(state_key(key), value),
            _ => Ok(()),
        }
    }

    pub fn entry(&self, thread: &str, index: usize) -> Result<Option<Entry>, Error> {
        self.get(entry_key(thread, index))
    }

    pub fn state(&self, key: &str) -> Result<Value, Error> {
        Ok(self.get(state_key(key))?.unwrap_or_default())
    }

    /// Removes the store's files. sled would do so only on drop, by when they may be the next owner's.
    pub fn close(&self) {
        // This waits for an opening that is under way, and keeps another from beginning.
        let _ = self.db.0.set(Err(Error::NotFound(String::new())));
        self.remove();
    }

    fn remove(&self) {
        let _ = std::fs::remove_dir_all(&self.path).or_else(|_| std::fs::remove_file(&self.path));
    }

    fn put(&self, key: String, value: &impl Serialize) -> Result<(), Error> {
        self.db()?.insert(key, serde_json::to_vec(value).at(&self.path)?).map(drop).at(&self.path)
    }

    fn get<T: DeserializeOwned>(&self, key: String) -> Result<Option<T>, Error> {
        let bytes = self.db()?.get(key).at(&self.path)?;
        bytes.map(|bytes| serde_json::from_slice(&bytes)).transpose().at(&self.path)
    }

    fn db(&self) -> Result<&sled::Db, Error> {
        let open = || {
            self.remove();
            sled::Config::new().path(&self.path).cache_capacity(CACHE_BYTES).flush_every_ms(None).open().at(&self.path)
        };
        self.db.0.get_or_init(open).as_ref().map_err(Error::clone)
    }
}

fn entry_key(thread: &str, index: usize) -> String {
    format!("entry {index} {thread}")
}

fn state_key(key: &str) -> String {
    format!("state {key}")
}
