//! The conversation of one worker or auditor, stored as it happens, so that it can be resumed and reviewed.
//!
//! Each has a file of its own, with one JSON step a line, which nothing reads but to resume or show that one agent.
//! Once the agent has ended, the file is compressed.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};

use super::error::{At, Error};
use super::rewrite::rewrite;
use crate::message::{Message, ToolResult};
use crate::secrets::Secrets;

/// A shorter file would free a block or two at most.
const WORTH_COMPRESSING: u64 = 16 << 10;

/// One worker or auditor of a session.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum AgentId {
    /// The worker of the dispatch with this id.
    Dispatch(u64),
    /// The auditor of the audit with this id.
    Audit(u64),
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Line {
    pub at: u64,
    /// How much of the agent's time had been counted.
    pub millis: u64,
    #[serde(flatten)]
    pub step: StoredStep,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub(crate) enum StoredStep {
    /// A context began, in place of any before it.
    Opened { system: String },
    /// A reply, or a message from the runtime.
    Said { message: Message, progress: AgentProgress },
    /// The call with this `id` is about to run. It is never run again.
    Began { id: String, tool_call: u64 },
    /// The next call of the last reply has its result.
    Returned { result: ToolResult },
    /// All but the first `keep` messages were replaced, to make the context fit.
    Rewritten { keep: usize, messages: Vec<Message> },
}

/// What an agent must know to go on, beside its messages.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct AgentProgress {
    /// How many model calls it has prepared, and how many replies it has had, unusable ones included.
    pub turns: u32,
    pub replies: usize,
    pub counted: Option<Counted>,
    /// How many it has been told of: the user's messages to its thread, those to the orchestrator, changes to the job.
    pub thread_messages: usize,
    pub job_messages: usize,
    pub job_changes: usize,
    /// How often its episode was sent back.
    pub sent_back: u32,
    /// Whether it is offered `thread_read`.
    pub can_recall: bool,
    /// Why it was asked to end.
    pub stopping: Option<String>,
}

/// The provider's count of a conversation's last call.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Counted {
    /// How many messages its request held.
    pub messages: usize,
    pub prompt: u64,
    /// The reply's tokens, which may include reasoning that its bytes do not show.
    pub reply: u64,
}

/// A conversation as it stood when its agent was interrupted.
#[derive(Default)]
pub(crate) struct Interrupted {
    pub system: String,
    pub messages: Vec<Message>,
    pub progress: AgentProgress,
    pub millis: u64,
    pub calls: BegunCalls,
}

/// How far the calls of the last reply had come, if they are not all answered.
#[derive(Default)]
pub(crate) struct BegunCalls {
    /// The results of the first few.
    pub results: Vec<ToolResult>,
    /// For each that began, the id that the model gave it and its id in the journal.
    pub ids: Vec<(String, u64)>,
}

impl Interrupted {
    fn apply(&mut self, Line { millis, step, .. }: Line) {
        match step {
            StoredStep::Opened { system } => *self = Self { system, ..Self::default() },
            StoredStep::Said { message, progress } => {
                self.messages.push(message);
                self.progress = progress;
            }
            StoredStep::Began { id, tool_call } => self.calls.ids.push((id, tool_call)),
            StoredStep::Returned { result } => self.add_result(result),
            StoredStep::Rewritten { keep, messages } => {
                self.messages.truncate(keep);
                self.messages.extend(messages);
                self.progress.counted.take_if(|counted| counted.messages > keep);
            }
        }
        self.millis = millis;
    }

    fn add_result(&mut self, result: ToolResult) {
        self.calls.results.push(result);
        if let Some(Message::Assistant(reply)) = self.messages.last()
            && reply.calls.len() == self.calls.results.len()
        {
            let results = std::mem::take(&mut self.calls).results;
            self.messages.push(Message::Tools { results });
        }
    }
}

/// The file of one agent. It is opened for each step, since thousands of agents may be at work.
#[derive(Clone)]
pub(crate) struct Transcript {
    path: PathBuf,
}

impl Transcript {
    pub fn of(session_folder: &Path, agent: AgentId) -> Self {
        let name = match agent {
            AgentId::Dispatch(id) => format!("dispatch-{id}.jsonl"),
            AgentId::Audit(id) => format!("audit-{id}.jsonl"),
        };
        Self { path: session_folder.join("steps").join(name) }
    }

    /// Makes it empty.
    pub fn create(&self) -> Result<(), Error> {
        let folder = self.path.parent().unwrap_or(&self.path);
        fs::create_dir_all(folder).at(folder)?;
        File::create(&self.path).at(&self.path)?;
        Ok(())
    }

    /// Reads the conversation so far, if there is one, and trims a torn tail so that more can follow.
    pub fn reopen(&self) -> Result<Option<Interrupted>, Error> {
        let Some(file) = found(File::options().read(true).write(true).open(&self.path)).at(&self.path)? else {
            self.create()?;
            return Ok(None);
        };
        let mut interrupted = Interrupted::default();
        let length = read_lines(BufReader::new(&file), |line| interrupted.apply(line)).at(&self.path)?;
        file.set_len(length).at(&self.path)?;
        Ok(Some(interrupted).filter(|interrupted| interrupted.progress.replies > 0))
    }

    /// Adds a step, without any of `secrets`.
    pub(super) fn append(&self, line: Line, secrets: &Secrets) -> Result<(), Error> {
        let mut text = serde_json::to_string(&line).at(&self.path)?;
        if secrets.redact(&text) != text {
            let line = rewrite(&without_reasoning(line), &|text| secrets.scrub(text)).at(&self.path)?;
            text = serde_json::to_string(&line).at(&self.path)?;
        }
        text.push('\n');
        let mut file = File::options().append(true).open(&self.path).at(&self.path)?;
        file.write_all(text.as_bytes()).at(&self.path)
    }

    /// Gives `each` every step. It may be growing, or being compressed.
    pub(super) fn read(&self, each: impl FnMut(Line)) -> Result<(), Error> {
        if let Some(file) = found(File::open(&self.path)).at(&self.path)? {
            read_lines(BufReader::new(file), each).at(&self.path)?;
        } else if let Some(file) = found(File::open(self.compressed())).at(&self.compressed())? {
            read_lines(BufReader::new(GzDecoder::new(file)), each).at(&self.compressed())?;
        }
        Ok(())
    }

    pub fn is_worth_compressing(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.len() >= WORTH_COMPRESSING)
    }

    /// Compresses the file of an agent that has ended. If that fails, it stays as it is.
    pub fn compress(&self) {
        // Readers prefer the plain file, so nobody sees half of the compressed one.
        let redundant = if self.write_compressed().is_ok() { self.path.clone() } else { self.compressed() };
        let _ = fs::remove_file(redundant);
    }

    fn write_compressed(&self) -> io::Result<()> {
        let mut encoder = GzEncoder::new(File::create(self.compressed())?, Compression::fast());
        io::copy(&mut File::open(&self.path)?, &mut encoder)?;
        encoder.finish()?.sync_data()
    }

    fn compressed(&self) -> PathBuf {
        self.path.with_extension("jsonl.gz")
    }
}

/// A provider signs its blocks, and would refuse them once they are redacted.
fn without_reasoning(mut line: Line) -> Line {
    let messages = match &mut line.step {
        StoredStep::Said { message, .. } => std::slice::from_mut(message),
        StoredStep::Rewritten { messages, .. } => messages,
        _ => &mut [],
    };
    for message in messages {
        if let Message::Assistant(reply) = message {
            reply.raw = None;
        }
    }
    line
}

fn found(opened: io::Result<File>) -> io::Result<Option<File>> {
    match opened {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        opened => opened.map(Some),
    }
}

/// Gives `each` the steps up to the first that is not whole, and returns how many bytes they take.
fn read_lines(mut file: impl BufRead, mut each: impl FnMut(Line)) -> io::Result<u64> {
    let mut length = 0;
    let mut text = Vec::new();
    while file.read_until(b'\n', &mut text)? > 0 && text.ends_with(b"\n") {
        let Ok(line) = serde_json::from_slice(&text) else { break };
        each(line);
        length += text.len() as u64;
        text.clear();
    }
    Ok(length)
}
