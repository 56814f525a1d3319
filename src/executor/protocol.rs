//! What the two sides say to each other.
//!
//! The executor begins with a line that gives its version; anything before that is a login banner. All else is
//! frames: two little-endian `u32` lengths, a JSON header, and a body of raw bytes. The owner's first frame is the
//! [`Setup`], which is answered under id 0. Requests then run side by side, and each is answered once.
//!
//! To add a request: a variant of [`Request`], an arm in the server's `answer`, and `Executor::call` to send it.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::snapshot::{Kind, Name, Scan};
use super::{Command, Error};
use crate::job::Sandbox;

/// The argument that makes a program an executor.
pub const ARGUMENT: &str = "executor";

/// How the executor's first line begins. [`VERSION`] follows.
pub const GREETING: &str = "nac executor speaks ";

/// Both sides must be of the same version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The most that one frame carries, and so the largest file that is read or written whole.
pub const LARGEST: usize = 256 << 20;

/// The executor cannot tell a secret, so it sends this much beyond each cut. The owner redacts, then drops it.
pub const MARGIN: usize = 4096;

/// The file in a background program's spool that holds what it printed.
pub const OUTPUT: &str = "output";

/// The policy, as an executor is told it.
#[derive(Serialize, Deserialize)]
pub struct Setup {
    pub workspace: PathBuf,
    pub confine: bool,
    pub read_only: bool,
    pub sandbox: Sandbox,
    pub hidden: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub protect: Vec<String>,
    pub frozen: Vec<PathBuf>,
    /// The commands' environment. If there is none, it is the executor's own without its secrets.
    pub env: Option<BTreeMap<String, String>>,
    /// Variables on top of that.
    pub set: BTreeMap<String, String>,
    /// The names of the variables that were left out, to explain a command that misses one.
    pub withheld: Vec<String>,
    /// A command that takes over the stream once the setup is answered.
    pub attach: Option<Command>,
    /// How long the owner may be silent before it counts as gone.
    pub lease: Option<std::time::Duration>,
}

/// From the owner.
#[derive(Serialize, Deserialize)]
pub enum Order {
    Do(u64, Box<Request>),
    Cancel(u64),
}

/// What an executor can do, and what each answers.
#[derive(Serialize, Deserialize)]
pub enum Request {
    /// The body is the input. Answers [`Exit`].
    Exec(Command),
    /// Answers with the file as the body.
    Read { path: String },
    /// Answers whether a file or folder is there.
    Exists { path: String },
    /// Answers [`Page`], with the lines or the picture as the body.
    Page { path: String, first: u64, lines: u64, bytes: usize },
    /// Answers the name of the file that a write to `path` would change, or refuses as the write would.
    Locate { path: String },
    /// The body is the content.
    Write { path: String, by: Hand },
    /// Answers the line at which each edit was made.
    Edit { path: String, edits: Vec<Edit> },
    /// Answers [`Found`] paths.
    Glob { pattern: String, under: Option<String>, limit: usize },
    /// Answers [`Found`] matches.
    Grep(Search),
    /// Starts this executor's one background program, and answers its spool.
    Start { command: Command, pty: bool },
    /// Has the executor stay until its background program ends, even if the stream closes.
    Keep,
    /// The body is input for this executor's background program.
    Send,
    /// Answers [`Seen`], with new output as the body.
    Watch(Watch),
    /// Answers once nothing is left of the program.
    Stop { spool: PathBuf },
    /// Removes the spool of a program that has ended.
    Discard { spool: PathBuf },
    /// Answers paths with their texts.
    Instructions,
    /// Answers [`Scanned`](super::snapshot::Scanned).
    Scan(Scan),
    /// Answers each file's kind and size, with their contents as the body.
    Fetch(Vec<Name>),
    /// The body is the content; with no kind, the file is removed.
    Put(Name, Option<Kind>, u32),
    /// Answers whether anything is there.
    Has(Name),
    /// Answers at once.
    Ping,
}

/// From the executor.
#[derive(Serialize, Deserialize)]
pub enum Reply {
    /// The body is the end of a running command's output, after a margin if `cut`.
    Progress {
        cut: bool,
    },
    Done(Box<RawValue>),
    Failed(Error),
}

/// How a command ended. The body holds what was kept of its streams, one after the other.
#[derive(Serialize, Deserialize)]
pub struct Exit {
    pub code: Option<i32>,
    pub streams: Vec<Stream>,
    /// The setting that would allow what the sandbox seems to have blocked.
    pub advice: Option<String>,
    /// Whether this command or an earlier one has left a process running.
    pub background: bool,
}

/// What was kept of a command's output.
#[derive(Serialize, Deserialize)]
pub struct Stream {
    pub head: usize,
    pub left_out: u64,
    pub tail: usize,
    /// A file with more of it.
    pub log: Option<String>,
}

/// A part of a file.
#[derive(Serialize, Deserialize)]
pub enum Page {
    /// Whole lines, unless the one line is `cut`, with a margin.
    Text {
        lines: u64,
        total: u64,
        cut: bool,
    },
    Image {
        media_type: String,
    },
}

/// One replacement in a file.
#[derive(Serialize, Deserialize)]
pub struct Edit {
    pub old: String,
    pub new: String,
    /// Whether `old` is replaced wherever it stands, and so need not be unique.
    #[serde(default)]
    pub all: bool,
}

/// A search through files' contents.
#[derive(Default, Serialize, Deserialize)]
pub struct Search {
    pub pattern: String,
    pub under: Option<String>,
    pub glob: Option<String>,
    pub limit: usize,
    /// The bytes to keep of each line.
    pub width: usize,
}

/// The first results of a search in order of path, and how many there are in all.
#[derive(Serialize, Deserialize)]
pub struct Found<T> {
    pub first: Vec<T>,
    pub total: usize,
}

/// A line that a search found.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Match {
    /// The file, relative to the workspace if it is inside.
    pub path: String,
    /// The line's number, from 1.
    pub line: u64,
    /// The line, without its ending.
    pub text: String,
}

/// A wait for a background program: until it ends, prints a match of `pattern`, or the time is up.
#[derive(Default, Serialize, Deserialize)]
pub struct Watch {
    pub spool: PathBuf,
    /// Where in its output to begin.
    pub from: u64,
    pub pattern: Option<String>,
    /// Whether it is enough that it printed something and then paused.
    pub until_quiet: bool,
    pub timeout: Duration,
    /// The bytes of output to send back.
    pub keep: usize,
}

/// How a [`Watch`] ended.
#[derive(Serialize, Deserialize)]
pub struct Seen {
    pub state: ProcessState,
    pub matched: bool,
    /// The length of the output so far.
    pub end: u64,
    /// Whether there was more new output than is sent, which then begins with a margin.
    pub cut: bool,
    /// As in [`Exit`].
    pub advice: Option<String>,
}

/// How a background program is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ProcessState {
    /// It is running.
    Running,
    /// It ended with this status.
    Exited(i32),
    /// It no longer runs, and left no status: it was killed with its executor, or the machine restarted.
    Gone,
}

impl std::fmt::Display for ProcessState {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running => out.write_str("running"),
            Self::Exited(code) => write!(out, "exited with status {code}"),
            Self::Gone => out.write_str("gone, with no exit status"),
        }
    }
}

/// One frame, ready to send.
pub fn frame(header: &impl Serialize, body: &[u8]) -> Result<Vec<u8>, Error> {
    let header = serde_json::to_vec(header).map_err(|error| Error::Failed(error.to_string()))?;
    if header.len().max(body.len()) > LARGEST {
        return Err(Error::Refused(format!("more than {} MB cannot be passed at once", LARGEST >> 20)));
    }
    Ok([&(header.len() as u32).to_le_bytes(), &(body.len() as u32).to_le_bytes(), &header[..], body].concat())
}

/// Room for the header and the body of the frame that begins with `lengths`.
pub fn buffers(lengths: [u8; 8]) -> io::Result<(Vec<u8>, Vec<u8>)> {
    let both = u64::from_le_bytes(lengths);
    let header = both as u32 as usize;
    let body = (both >> 32) as usize;
    if header.max(body) > LARGEST {
        let stray = String::from_utf8_lossy(&lengths);
        return Err(io::Error::other(format!("something else wrote to its stream, beginning {stray:?}")));
    }
    Ok((vec![0; header], vec![0; body]))
}

/// Who reads or writes a file. What one of them has read says nothing of what the other knows.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Hand {
    Model,
    Plugin,
}
