//! The parts of requests and answers that a plugin sees as they are sent.

use serde::{Deserialize, Serialize};

/// On whose behalf a file is read or written. What one of them has read says nothing of what the other knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Actor {
    /// The worker's model, which reads files a page at a time.
    Model,
    /// A tool's, hook's or check's own code, which reads them whole.
    Plugin,
}

/// One replacement of text in a file.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Replacement {
    /// The text to find. LF also matches CRLF.
    pub old: String,
    /// What takes its place.
    pub new: String,
    /// Whether `old` is replaced wherever it stands, and so need not be unique.
    #[serde(default)]
    pub all: bool,
}

impl Replacement {
    /// Replaces the one place where `old` stands.
    pub fn new(old: impl Into<String>, new: impl Into<String>) -> Self {
        Self { old: old.into(), new: new.into(), all: false }
    }
}

/// What a search found.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Found<T> {
    /// The first results, in order of path.
    pub first: Vec<T>,
    /// How many there are in all.
    pub total: usize,
    /// If there are none, the first files and folders that were passed over because an ignore file names them.
    pub ignored: Vec<String>,
}

/// A line that a search found.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Match {
    /// The file, relative to the workspace if it is inside.
    pub path: String,
    /// The line's number, from 1.
    pub line: u64,
    /// The line, without its ending.
    pub text: String,
}
