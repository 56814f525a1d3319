//! The owner's end of the journal: one JSON record a line, only ever appended to.

use std::fs::{self, File};
use std::io::{BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use super::error::{At, Error};
use super::event::Record;
use super::reader::{Position, Reader};
use super::sync_folder;

pub(super) struct Journal {
    path: PathBuf,
    file: Arc<File>,
    /// Where it ended when it was opened.
    pub opened_at: Position,
    end: Arc<Mutex<Position>>,
    /// How many records are known to be on disk.
    synced: Arc<tokio::sync::Mutex<usize>>,
}

impl Journal {
    /// Opens or creates the journal, and gives `each` its records. It trims a torn tail, and rewrites a journal of
    /// an older format in the present one. A damaged one is not touched.
    pub fn open(path: PathBuf, each: impl FnMut(Record)) -> Result<Self, Error> {
        let open = || File::options().append(true).create(true).open(&path).at(&path);
        let mut file = open()?;
        let mut reader = Reader::open(path.clone())?;
        reader.read(each)?;
        let mut end = reader.position();
        if reader.has_migrated() {
            end = migrate(&path)?;
            file = open()?;
        }
        if file.metadata().at(&path)?.len() > end.offset {
            file.set_len(end.offset).at(&path)?;
        }
        Ok(Self { path, file: Arc::new(file), opened_at: end, end: Arc::new(end.into()), synced: Arc::default() })
    }

    /// Where it ends now.
    pub fn end(&self) -> Position {
        *self.end.lock()
    }

    /// Appends a line, which then survives the process though not yet the machine.
    pub fn append(&self, mut line: String) -> Result<(), Error> {
        line.push('\n');
        (&*self.file).write_all(line.as_bytes()).at(&self.path)?;
        self.end.lock().pass(line.as_bytes());
        Ok(())
    }

    /// Returns once all lines appended so far are on disk. Callers that overlap share one fsync.
    pub async fn sync(&self) -> Result<(), Error> {
        let needed = self.end().records;
        let mut synced = self.synced.clone().lock_owned().await;
        if *synced >= needed {
            return Ok(());
        }
        let covered = self.end().records;
        let file = self.file.clone();
        // The lock goes along, so that the fsync counts for the next caller even if this one is dropped.
        crate::blocking::run(move || file.sync_data().map(|()| *synced = covered)).await.at(&self.path)
    }
}

/// Replaces the journal at `path` with the same in the present format, in one step, and returns where that ends.
fn migrate(path: &Path) -> Result<Position, Error> {
    let next = path.with_extension("next");
    let migrated = copy_records(path, &next).and_then(|end| fs::rename(&next, path).at(path).map(|()| end));
    if migrated.is_err() {
        let _ = fs::remove_file(&next);
    }
    let end = migrated?;
    sync_folder(path.parent().unwrap_or(path))?;
    Ok(end)
}

fn copy_records(from: &Path, to: &Path) -> Result<Position, Error> {
    let mut copy = BufWriter::new(File::create(to).at(to)?);
    let mut end = Position::default();
    let mut write = |record: Record| -> std::io::Result<()> {
        let line = serde_json::to_string(&record)? + "\n";
        end.pass(line.as_bytes());
        copy.write_all(line.as_bytes())
    };
    let mut written = Ok(());
    Reader::open(from.into())?.read(|record| {
        if written.is_ok() {
            written = write(record);
        }
    })?;
    written.at(to)?;
    copy.flush().at(to)?;
    copy.get_ref().sync_data().at(to)?;
    Ok(end)
}
