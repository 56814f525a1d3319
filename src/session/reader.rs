//! Reading a journal, in whichever format it is, while it grows.
//!
//! A line counts once its line break is written. Anything after the last one is a torn tail, which is passed over.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use futures::{FutureExt, Stream};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::error::{At, Error};
use super::event::{FORMAT, Record};
use super::migration::Migration;
use super::output::SampleReader;
use crate::blocking;

/// How often a follower looks for more.
pub(super) const POLL: Duration = Duration::from_millis(20);

/// Reads a journal, and can go on reading as it grows. Its records have the present format, whatever the file's is.
#[derive(Debug)]
pub struct Reader {
    path: PathBuf,
    file: File,
    inode: u64,
    position: Position,
    /// Set if the file has an older format.
    migration: Option<Migration>,
    samples: SampleReader,
}

/// A place between two records.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Position {
    /// How many records come before it.
    pub records: usize,
    pub offset: u64,
}

impl Position {
    pub(super) fn pass(&mut self, line: &[u8]) {
        self.records += 1;
        self.offset += line.len() as u64;
    }
}

impl Reader {
    pub(super) fn open(path: PathBuf) -> Result<Self, Error> {
        let file = File::open(&path).at(&path)?;
        let inode = file.metadata().at(&path)?.ino();
        Ok(Self { path, file, inode, position: Position::default(), migration: None, samples: SampleReader::default() })
    }

    pub(super) fn position(&self) -> Position {
        self.position
    }

    /// Whether what it has read had an older format.
    pub(super) fn has_migrated(&self) -> bool {
        self.migration.is_some()
    }

    /// Goes on from a position that another reader has reached in this journal, which has the present format.
    pub(crate) fn skip_to(self, position: Position) -> Self {
        Self { position, ..self }
    }

    /// Gives `each` every whole record that has not been read yet. Episodes, steering and outcomes among them are
    /// on disk by the time it returns.
    pub fn read(&mut self, mut each: impl FnMut(Record)) -> Result<(), Error> {
        let given = self.position.records;
        // A migration puts a new file in the journal's place, with as many lines.
        if fs::metadata(&self.path).is_ok_and(|file| file.ino() != self.inode) {
            *self = Self::open(self.path.clone())?;
        }
        let mut lines = BufReader::new(self.file.try_clone().at(&self.path)?);
        lines.seek(SeekFrom::Start(self.position.offset)).at(&self.path)?;
        let mut line = Vec::new();
        let mut durable = false;
        while lines.read_until(b'\n', &mut line).at(&self.path)? > 0 && line.ends_with(b"\n") {
            let record = self.parse(&line)?;
            if self.position.records >= given {
                durable |= record.event.is_durable();
                each(record);
            }
            self.position.pass(&line);
            line.clear();
        }
        if durable {
            // The owner may not have got that far. Where this fails, as on a read-only disk, it cannot either.
            let _ = self.file.sync_data();
        }
        Ok(())
    }

    /// As [`Reader::read`], and then gives the latest output of running commands, where that is new.
    pub fn read_with_output(&mut self, mut each: impl FnMut(Record)) -> Result<(), Error> {
        // Taken first, so that no sample is given before the start of its command.
        let samples = self.samples.read(&self.path);
        self.read(&mut each)?;
        samples.into_iter().for_each(each);
        Ok(())
    }

    fn parse(&mut self, line: &[u8]) -> Result<Record, Error> {
        if self.position.records == 0 {
            self.learn_format(line)?;
        }
        let parsed = match &mut self.migration {
            None => serde_json::from_slice(line),
            Some(migration) => serde_json::from_slice(line).and_then(|mut old| {
                migration.upgrade(&mut old);
                serde_json::from_value(old)
            }),
        };
        parsed.map_err(|error| self.refusal(line, error.to_string().replace("line 1 ", "")))
    }

    fn learn_format(&mut self, first_line: &[u8]) -> Result<(), Error> {
        let first: Value = serde_json::from_slice(first_line).unwrap_or_default();
        match first["format"].as_u64() {
            None => return Err(self.damage("it does not begin with its format".into())),
            Some(format) if format > FORMAT.into() => return Err(Error::Newer { path: self.path.clone(), format }),
            Some(format) if format < FORMAT.into() => self.migration = Some(Migration::default()),
            Some(_) => {}
        }
        Ok(())
    }

    /// Why `line` is no record. Damage hardly ever leaves a well-formed event, and a later release always writes one.
    fn refusal(&self, line: &[u8], cause: String) -> Error {
        let fields: Value = serde_json::from_slice(line).unwrap_or_default();
        if fields["at"].is_u64() && fields["event"].is_string() {
            Error::NewerEvent { path: self.path.clone(), line: self.position.records + 1, cause }
        } else {
            self.damage(cause)
        }
    }

    fn damage(&self, cause: String) -> Error {
        Error::Damaged { path: self.path.clone(), line: self.position.records + 1, cause }
    }

    /// Streams records until a read made after `growing` turned false. When `hurry` ends, it looks again at once.
    pub(crate) fn follow(
        self,
        growing: impl Fn() -> bool + Send,
        hurry: impl Future<Output = ()> + Send,
    ) -> impl Stream<Item = Result<Record, Error>> + Send {
        let follower = Follower { reader: self, unread: VecDeque::new(), next_look: Look::AtOnce };
        let start = (follower, growing, Box::pin(hurry.fuse()));
        futures::stream::unfold(start, |(mut follower, growing, mut hurry)| async move {
            while follower.unread.is_empty() && follower.next_look != Look::Never {
                if follower.next_look == Look::Soon {
                    let _ = tokio::time::timeout(POLL, &mut hurry).await;
                }
                follower.next_look = if growing() { Look::Soon } else { Look::Never };
                follower = blocking::run(move || follower.look()).await;
            }
            let record = follower.unread.pop_front()?;
            Some((record, (follower, growing, hurry)))
        })
    }
}

struct Follower {
    reader: Reader,
    unread: VecDeque<Result<Record, Error>>,
    next_look: Look,
}

#[derive(PartialEq)]
enum Look {
    AtOnce,
    Soon,
    Never,
}

impl Follower {
    fn look(mut self) -> Self {
        if let Err(error) = self.reader.read_with_output(|record| self.unread.push_back(Ok(record))) {
            self.unread.push_back(Err(error));
            self.next_look = Look::Never;
        }
        self
    }
}
