//! The journal's file: one JSON record a line, only ever appended to.
//!
//! A line counts once its line break is written. Anything after the last one is a torn tail, which readers pass
//! over and the next owner trims.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{BufRead, BufReader, Seek, SeekFrom, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use futures::{FutureExt, Stream};
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{At, Error, FORMAT, Record};

/// How often a follower looks for more.
pub(super) const POLL: Duration = Duration::from_millis(20);

/// Reads a journal, and can go on reading as it grows.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    file: File,
    position: Position,
}

/// A place between two records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// How many records come before it.
    pub records: usize,
    pub(super) offset: u64,
}

impl Position {
    fn pass(&mut self, line: &[u8]) {
        self.records = self.records + 1;
        self.offset = self.offset + line.len() as u64;
    }
}

impl Reader {
    pub(super) fn open(path: PathBuf) -> Result<Self, Error> {
        Ok(Self { file: File::open(&path).at(&path)?, path, position: Position::default() })
    }

    /// How far it has read.
    pub fn position(&self) -> Position {
        self.position
    }

    /// Goes on from a position that another reader of this journal has reached.
    pub fn skip_to(self, position: Position) -> Self {
        Self { position, ..self }
    }

    /// Gives `each` every whole record that has not been read yet. Episodes, steering and outcomes among them are
    /// on disk by the time it returns.
    pub fn read(&mut self, mut each: impl FnMut(Record)) -> Result<(), Error> {
        (&self.file).seek(SeekFrom::Start(self.position.offset)).at(&self.path)?;
        let mut file = BufReader::new(&self.file);
        let mut line = Vec::new();
        let mut durable = false;
        while file.read_until(b'\n', &mut line).at(&self.path)? > 0 && line.ends_with(b"\n") {
            let record = self.parse(&line)?;
            durable |= record.event.is_durable();
            each(record);
            self.position.pass(&line);
            line.clear();
        }
        if durable {
            // The owner may not have got that far. Where this fails, as on a read-only disk, it cannot either.
            let _ = self.file.sync_data();
        }
        Ok(())
    }

    fn parse(&self, line: &[u8]) -> Result<Record, Error> {
        let damaged =
            |cause: String| Error::Damaged { path: self.path.clone(), line: self.position.records + 1, cause };
        if self.position.records == 0 {
            match serde_json::from_slice::<Value>(line).ok().and_then(|first| first["format"].as_u64()) {
                None => return Err(damaged("it does not begin with its format".into())),
                Some(format) if format > FORMAT.into() => return Err(Error::Newer { path: self.path.clone(), format }),
                Some(_) => {}
            }
        }
        serde_json::from_slice(line).map_err(|error| damaged(error.to_string().replace("line 1 ", "")))
    }

    /// Streams records until a read made after `growing` turned false. When `hurry` ends, it looks again at once.
    pub(crate) fn follow(
        self,
        growing: impl Fn() -> bool + Send,
        hurry: impl Future<Output = ()> + Send,
    ) -> impl Stream<Item = Result<Record, Error>> + Send {
        let start = (self, growing, Box::pin(hurry.fuse()), VecDeque::new(), Look::AtOnce);
        futures::stream::unfold(start, |(mut reader, growing, mut hurry, mut ready, mut look)| async move {
            while ready.is_empty() && look != Look::NoMore {
                if look == Look::Soon {
                    let _ = tokio::time::timeout(POLL, &mut hurry).await;
                }
                look = if growing() { Look::Soon } else { Look::NoMore };
                if let Err(error) = reader.read(|record| ready.push_back(Ok(record))) {
                    ready.push_back(Err(error));
                    look = Look::NoMore;
                }
            }
            Some((ready.pop_front()?, (reader, growing, hurry, ready, look)))
        })
    }
}

/// When a follower next looks at the journal.
#[derive(PartialEq)]
enum Look {
    AtOnce,
    Soon,
    NoMore,
}

/// The owner's end of a journal.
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
    /// Opens or creates the journal, gives `each` its records, and trims a torn tail. A damaged one is not touched.
    pub fn open(path: PathBuf, each: impl FnMut(Record)) -> Result<Self, Error> {
        let file = File::options().append(true).create(true).open(&path).at(&path)?;
        let mut reader = Reader::open(path.clone())?;
        reader.read(each)?;
        if file.metadata().at(&path)?.len() > reader.position.offset {
            file.set_len(reader.position.offset).at(&path)?;
        }
        Ok(Self {
            path,
            file: Arc::new(file),
            opened_at: reader.position,
            end: Arc::new(reader.position.into()),
            synced: Arc::default(),
        })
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
        let file = self.file.clone();
        let end = self.end.clone();
        let synced = self.synced.clone();
        // In a task of its own, since a caller that is abandoned but not dropped, as in Lua, would keep the lock.
        let task = tokio::spawn(async move {
            let mut synced = synced.lock().await;
            if *synced < needed {
                let covered = end.lock().records;
                tokio::task::spawn_blocking(move || file.sync_data()).await??;
                *synced = covered;
            }
            std::io::Result::Ok(())
        });
        task.await.at(&self.path)?.at(&self.path)
    }
}
