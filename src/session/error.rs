//! What can go wrong with a session.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::LONGEST_MESSAGE;
use super::event::FORMAT;
use crate::text;

/// Why a session cannot be found, read or written.
#[derive(Debug, Clone, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// No id starts so.
    #[error("no session's id starts with `{0}`; `nac ls --all` lists them")]
    NotFound(String),
    /// Several ids start so.
    #[error("`{prefix}` could mean {}; give more of the id", text::list(ids, 5))]
    Ambiguous {
        /// What was given.
        prefix: String,
        /// What it matches.
        ids: Vec<String>,
    },
    /// None was started in this directory.
    #[error("no session was started in {}; name one with `-s ID` (`nac ls --all` lists them)", .0.display())]
    NoneHere(PathBuf),
    /// Its process died before the job was stored.
    #[error("session {0} ended before it began; start its job again")]
    NeverBegan(String),
    /// Another process owns it.
    #[error("session {0} is running; steer it with `nac steer -s {0}`, or stop it with `nac cancel -s {0}`")]
    Live(String),
    /// A message of this many bytes is empty or too long.
    #[error("a message must have 1 to {LONGEST_MESSAGE} bytes, not {0}; put long text in a file and name that")]
    BadMessage(usize),
    /// A whole line of the journal is not an event.
    #[error(
        "{}:{line}: the journal is damaged ({cause}) and was left as it is; restore it from a backup, or cut it \
         off before that line to resume from there",
        path.display()
    )]
    Damaged {
        /// The journal.
        path: PathBuf,
        /// Counts from 1.
        line: usize,
        /// What is wrong with the line.
        cause: String,
    },
    /// A whole line of an agent's stored steps is not a step.
    #[error(
        "{}:{line}: this is not a step that nac knows, and the file was left as it is; upgrade nac, restore the file, \
         or remove it to have its worker start afresh",
        path.display()
    )]
    DamagedSteps {
        /// The file.
        path: PathBuf,
        /// Counts from 1.
        line: usize,
    },
    /// A later release wrote the journal.
    #[error("{}: the journal has format {format} and was left as it is; upgrade nac, which reads up to {FORMAT}", path.display())]
    Newer {
        /// The journal.
        path: PathBuf,
        /// Its format.
        format: u64,
    },
    /// A line of the journal is a whole event, but not one that this release knows.
    #[error(
        "{}:{line}: a newer nac wrote this event ({cause}), and the journal was left as it is; upgrade nac",
        path.display()
    )]
    NewerEvent {
        /// The journal.
        path: PathBuf,
        /// Counts from 1.
        line: usize,
        /// What is unknown about it.
        cause: String,
    },
    /// The file system failed.
    #[error("{}: {cause}; check that the disk has room and that the folder is yours", path.display())]
    Io {
        /// Where.
        path: PathBuf,
        /// How.
        cause: Arc<io::Error>,
    },
}

/// Says where an I/O error happened.
pub(super) trait At<T> {
    fn at(self, path: &Path) -> Result<T, Error>;
}

impl<T, E: Into<io::Error>> At<T> for Result<T, E> {
    fn at(self, path: &Path) -> Result<T, Error> {
        self.map_err(|cause| Error::Io { path: path.into(), cause: Arc::new(cause.into()) })
    }
}

impl Error {
    /// The exit status that `nac` gives for it: 2 if the caller asked for something wrong, else 4.
    pub fn exit_code(&self) -> u8 {
        match self {
            Self::Damaged { .. }
            | Self::DamagedSteps { .. }
            | Self::Newer { .. }
            | Self::NewerEvent { .. }
            | Self::Io { .. } => 4,
            _ => 2,
        }
    }
}
