//! The conversation of one worker or auditor, stored as it happens, so that it can be resumed and reviewed.
//!
//! From its first tool call, each has a file of its own, with one JSON step a line, which nothing reads but to resume
//! or show that one agent. Once the agent has ended, its steps move to the archive.

use std::fs::{self, File};
use std::io::{self, BufRead, BufReader, Cursor, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::archive::Archive;
use super::error::{At, Error};
use super::rewrite::rewrite;
use crate::message::{Message, ToolResult};
use crate::secrets::Secrets;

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
    /// Whether it was told of changes that never land or that destroy the user's work.
    pub was_warned: bool,
    /// How often its work failed to land.
    pub failed_landings: u32,
    /// Whether it is offered `thread_read`.
    pub can_recall: bool,
    /// The packages' instruction files that it was given.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub instruction_files: Vec<String>,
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
    /// When its last step was stored, and how much of its time had been counted by then.
    pub at: u64,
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
    fn apply(&mut self, Line { at, millis, step }: Line) {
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
        self.at = at;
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

/// The steps of one agent. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Transcript {
    /// It is opened for each step, since thousands of agents may be at work.
    path: PathBuf,
    /// Its number in the archive.
    slot: u64,
    /// The steps so far, until it has a file. Before its first call, an agent has nothing to resume.
    unwritten: Arc<Mutex<Option<String>>>,
}

impl Transcript {
    pub fn of(session_folder: &Path, agent: AgentId) -> Self {
        let (name, slot) = match agent {
            AgentId::Dispatch(id) => (format!("dispatch-{id}.jsonl"), id.saturating_mul(2)),
            AgentId::Audit(id) => (format!("audit-{id}.jsonl"), id.saturating_mul(2) + 1),
        };
        Self { path: session_folder.join("steps").join(name), slot, unwritten: Arc::new(Some(String::new()).into()) }
    }

    /// Reads the conversation so far, if there is one, and trims a torn tail so that more can follow.
    pub fn reopen(&self) -> Result<Option<Interrupted>, Error> {
        let Some(file) = found(File::options().read(true).write(true).open(&self.path)).at(&self.path)? else {
            return Ok(None);
        };
        let mut interrupted = Interrupted::default();
        let length = read_lines(&self.path, BufReader::new(&file), |line| interrupted.apply(line))?;
        file.set_len(length).at(&self.path)?;
        *self.unwritten.lock() = None;
        Ok(Some(interrupted).filter(|interrupted| interrupted.progress.replies > 0))
    }

    /// Adds a step, without any of `secrets`.
    pub(super) fn append(&self, line: Line, secrets: &Secrets) -> Result<(), Error> {
        let is_call = matches!(line.step, StoredStep::Began { .. });
        let mut text = serde_json::to_string(&line).at(&self.path)?;
        if secrets.redact(&text) != text {
            let line = rewrite(&without_reasoning(line), &|text| secrets.scrub(text)).at(&self.path)?;
            text = serde_json::to_string(&line).at(&self.path)?;
        }
        text.push('\n');
        let mut unwritten = self.unwritten.lock();
        let Some(earlier) = &mut *unwritten else {
            let mut file = File::options().append(true).open(&self.path).at(&self.path)?;
            return file.write_all(text.as_bytes()).at(&self.path);
        };
        *earlier += &text;
        if is_call {
            fs::create_dir_all(self.folder()).at(self.folder())?;
            fs::write(&self.path, earlier).at(&self.path)?;
            *unwritten = None;
        }
        Ok(())
    }

    /// Gives `each` every step. They may be growing, or moving to the archive.
    pub(super) fn read(&self, each: impl FnMut(Line)) -> Result<(), Error> {
        let archive = self.archive();
        if let Some(file) = found(File::open(&self.path)).at(&self.path)? {
            read_lines(&self.path, BufReader::new(file), each)?;
        } else if let Some(archived) = archive.open(self.slot).at(&archive.data)? {
            read_lines(&archive.data, archived, each)?;
        }
        Ok(())
    }

    /// How many bytes are stored.
    pub(super) fn size(&self) -> u64 {
        match fs::metadata(&self.path) {
            Ok(file) => file.len(),
            Err(_) => self.archive().find(self.slot).ok().flatten().map_or(0, |(start, end)| end - start),
        }
    }

    /// Moves the steps of agents that have `ended` to the archive. If that fails, their files stay.
    pub(super) fn archive_all(ended: &[Self]) -> io::Result<()> {
        let Some(first) = ended.first() else { return Ok(()) };
        let with_files: Vec<_> = ended.iter().filter(|transcript| transcript.unwritten.lock().is_none()).collect();
        fs::create_dir_all(first.folder())?;
        let transcripts = ended.iter().map(|transcript| Ok((transcript.slot, transcript.take_steps()?)));
        first.archive().add(transcripts, !with_files.is_empty())?;
        with_files.iter().try_for_each(|transcript| fs::remove_file(&transcript.path))
    }

    fn take_steps(&self) -> io::Result<Box<dyn Read>> {
        Ok(match self.unwritten.lock().take() {
            Some(steps) => Box::new(Cursor::new(steps)),
            None => Box::new(File::open(&self.path)?),
        })
    }

    fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(&self.path)
    }

    fn archive(&self) -> Archive {
        Archive::in_folder(self.folder())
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

/// Gives `each` the steps in `file` but for a torn tail, and returns how many bytes they take.
fn read_lines(path: &Path, mut file: impl BufRead, mut each: impl FnMut(Line)) -> Result<u64, Error> {
    let mut length = 0;
    let mut text = Vec::new();
    let mut line = 0;
    while file.read_until(b'\n', &mut text).at(path)? > 0 && text.ends_with(b"\n") {
        line += 1;
        each(serde_json::from_slice(&text).map_err(|_| Error::DamagedSteps { path: path.into(), line })?);
        length += text.len() as u64;
        text.clear();
    }
    Ok(length)
}
