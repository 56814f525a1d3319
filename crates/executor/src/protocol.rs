//! What the two sides say to each other.
//!
//! The executor begins with a line that gives its version; anything before that is a login banner. All else is
//! frames: two little-endian `u32` lengths, a JSON header, and a body of raw bytes. The owner's first frame is the
//! [`Settings`], which are answered under [`NO_REQUEST`]. Requests then run side by side, and each is answered once.
//!
//! Slurm passes bytes on in small pieces, over TCP with Nagle's algorithm: each piece waits until the last one is
//! acknowledged, and a receiver with nothing to send puts that off for 40 ms. So across a network, whichever end has
//! read all that has come, and has nothing of its own under way, sends a *nudge*: a frame that means nothing. The owner
//! does so only while it awaits an answer, and the executor only while it owes none, so the two never keep each other
//! talking.
//!
//! To add a request: a variant of [`Request`], an arm in the server's `answer`, and a method of `Executor`.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::time::{Duration, SystemTime};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::command::Command;
use crate::error::Error;
use crate::sandbox::Sandbox;

use crate::spool::{ProcessState, Spool};
use crate::trees::{KeeperRequest, KeeperSettings, TreeSettings};
use crate::values::{Actor, Replacement};

/// The argument that makes a program an executor.
pub const ARGUMENT: &str = "executor";

/// The argument that makes it a process from which executors are forked.
pub const SPAWNER_ARGUMENT: &str = "executors";

/// How the executor's first line begins. [`VERSION`] follows.
pub const GREETING: &str = "nac executor speaks ";

/// Both sides must be of the same version.
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

/// The most that one frame carries, and so the largest file that is read or written whole.
pub const LARGEST: usize = 256 << 20;

/// The executor cannot tell a secret, so it sends this much beyond each cut. The owner redacts, then drops it.
pub const MARGIN: usize = 4096;

/// The id of no request. The settings are answered under it, and nudges use it.
pub const NO_REQUEST: u64 = 0;

/// The policy, as an executor is told it.
#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub workspace: PathBuf,
    /// The tree to work in, in place of the checkout.
    pub tree: Option<TreeSettings>,
    /// Set if this executor keeps a session's trees.
    pub keeper: Option<KeeperSettings>,
    /// Makes it the holder of a run's namespaces.
    pub holds: Option<ViewFolders>,
    /// What it joins, and whether it is to leave out all that workers have written there but to caches.
    pub view: Option<View>,
    pub is_for_criteria: bool,
    pub confine: bool,
    pub read_only: bool,
    pub sandbox: Sandbox,
    pub hidden: Vec<PathBuf>,
    pub readable: Vec<PathBuf>,
    pub protect: Vec<Vec<String>>,
    pub frozen: Vec<PathBuf>,
    /// For a resumed worker, the time after which it has seen no change to a file.
    pub resumed_from: Option<SystemTime>,
    /// The commands' environment. If there is none, it is the executor's own without its secrets.
    pub env: Option<BTreeMap<String, String>>,
    /// Variables on top of that.
    pub set: BTreeMap<String, String>,
    /// The names of the variables that were left out, to explain a command that misses one.
    pub withheld: Vec<String>,
    /// A command that takes over the stream once the settings are answered.
    pub attach: Option<Command>,
    /// How long the owner may be silent before it counts as gone.
    pub lease: Option<Duration>,
}

/// Where what is written to the places of tools is kept: for one session, and the caches for all.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ViewFolders {
    pub session: PathBuf,
    pub caches: PathBuf,
}

/// The namespaces that a run's executors share.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct View {
    /// The id of the process that has them.
    pub holder: u32,
    pub has_loopback: bool,
    /// The folders that it has claimed.
    pub session: PathBuf,
    pub caches: PathBuf,
    /// What it shows copy-on-write, unless it cannot.
    pub places: Option<Places>,
}

/// Where tools keep their things, as real paths, each list with folders before what is in them.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Places {
    pub home: PathBuf,
    /// What tools download or compile for later.
    pub caches: Vec<PathBuf>,
    /// Their other folders.
    pub settings: Vec<PathBuf>,
    /// The rest of what is directly in the home folder.
    pub others: Vec<PathBuf>,
}

/// From the owner.
#[derive(Serialize, Deserialize)]
pub enum OwnerMessage {
    Request(u64, Box<Request>),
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
    /// Answers [`PageHeader`], with the lines or the picture as the body.
    Page { path: String, range: PageRange },
    /// The body is the content.
    Write { path: String, actor: Actor },
    /// Answers the line at which each replacement was made.
    Edit { path: String, replacements: Vec<Replacement> },
    /// Answers [`Found`](crate::Found) paths.
    Glob(Query),
    /// Answers [`Found`](crate::Found) matches.
    Grep(Query),
    /// Starts this executor's one background program, and answers its spool.
    Start { command: Command, pty: bool },
    /// Has the executor stay until its background program ends, even if the stream closes.
    Keep,
    /// The body is input for this executor's background program.
    Send,
    /// Answers [`WaitResult`], with new output as the body.
    Wait(WaitRequest),
    /// Answers once nothing is left of the program.
    Stop(Spool),
    /// Answers once the kept program is paused. It goes on when this executor ends.
    Pause(Spool),
    /// Kills all that earlier commands have left running.
    EndLeftovers,
    /// Removes the spool of a program that has ended.
    Discard(Spool),
    /// Answers paths with their texts.
    Instructions,
    /// Answers the same for the folders below the workspace's top that hold these paths.
    PackageInstructions { paths: Vec<String> },
    /// Answers the id of a process through which other executors can join this one's overlay.
    ShareTree,
    /// Answers the [`View`] that it holds.
    View,
    /// Answers as the request says.
    Keeper(KeeperRequest),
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
    pub streams: Vec<CapturedStream>,
    /// The setting that would allow what the sandbox seems to have blocked.
    pub advice: Option<String>,
}

/// What was kept of a command's output.
#[derive(Serialize, Deserialize)]
pub struct CapturedStream {
    pub head: usize,
    pub left_out: u64,
    pub tail: usize,
    /// A file with more of it.
    pub log: Option<String>,
}

/// Up to `lines` lines from line `first` on, within about `bytes`.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct PageRange {
    pub first: u64,
    pub lines: u64,
    pub bytes: usize,
}

/// A part of a file.
#[derive(Serialize, Deserialize)]
pub enum PageHeader {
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

/// A search for files or lines.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Query {
    pub pattern: String,
    pub under: Option<String>,
    pub glob: Option<String>,
    pub limit: usize,
    /// The bytes to keep of each line, if not all.
    pub width: Option<usize>,
}

/// A wait for a background program: until it ends, prints a match of `pattern`, or the time is up.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct WaitRequest {
    pub spool: Spool,
    /// Where in its output to begin.
    pub from: u64,
    pub pattern: Option<String>,
    /// Whether it is enough that it printed something and then paused.
    pub until_quiet: bool,
    pub timeout: Duration,
    /// The bytes of output to send back.
    pub keep: usize,
}

/// How a [`WaitRequest`] ended.
#[derive(Serialize, Deserialize)]
pub struct WaitResult {
    pub state: ProcessState,
    pub matched: bool,
    /// The length of the output so far.
    pub end: u64,
    /// Whether there was more new output than is sent, which then begins with a margin.
    pub cut: bool,
    /// As in [`Exit`].
    pub advice: Option<String>,
}

/// A header and a body.
pub struct Frame<T> {
    pub header: T,
    pub body: Vec<u8>,
}

impl Frame<Vec<u8>> {
    /// Room for the frame that begins with `lengths`.
    pub fn with_lengths(lengths: [u8; 8]) -> io::Result<Self> {
        let both = u64::from_le_bytes(lengths);
        let header = both as u32 as usize;
        let body = (both >> 32) as usize;
        if header.max(body) > LARGEST {
            let stray = String::from_utf8_lossy(&lengths);
            return Err(io::Error::other(format!("something else wrote to its stream, beginning {stray:?}")));
        }
        Ok(Self { header: vec![0; header], body: vec![0; body] })
    }

    /// Parses the header, once it has been read.
    pub fn decode<T: DeserializeOwned>(self) -> io::Result<Frame<T>> {
        Ok(Frame { header: serde_json::from_slice(&self.header)?, body: self.body })
    }
}

/// One frame, ready to send.
pub fn encode(header: &impl Serialize, body: &[u8]) -> Result<Vec<u8>, Error> {
    let header = serde_json::to_vec(header).map_err(|error| Error::Failed(error.to_string()))?;
    if header.len().max(body.len()) > LARGEST {
        return Err(Error::Refused(format!("more than {} MB cannot be passed at once", LARGEST >> 20)));
    }
    Ok([&(header.len() as u32).to_le_bytes(), &(body.len() as u32).to_le_bytes(), &header[..], body].concat())
}

/// The frame that asks for `command` to be run.
pub fn exec_request(mut command: Command) -> Frame<Request> {
    let body = std::mem::take(&mut command.stdin);
    Frame { header: Request::Exec(command), body }
}
