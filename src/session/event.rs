//! What a journal holds. These types are its format: see `docs/sessions.md` before changing them.

use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::job::Job;
use crate::message::{Message, Reply};
use crate::model::Speaker;
use crate::outcome::{CheckResult, Outcome};
use crate::thread::{CommandRun, Dispatch, Entry, Spent};

/// The version of the journal's format that this release writes.
pub const FORMAT: u32 = 2;

/// One line of a journal.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Record {
    /// When it happened, in milliseconds since 1970.
    pub at: u64,
    /// The id of the dispatch that it belongs to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dispatch: Option<u64>,
    /// What happened.
    #[serde(flatten)]
    pub event: Event,
}

/// Something that happened in a session.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(tag = "event", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Event {
    /// The first line.
    #[non_exhaustive]
    SessionCreated {
        /// The format's version.
        format: u32,
        /// The session's id.
        id: String,
        /// The folder in which the user started it.
        directory: PathBuf,
    },
    /// The job, at the start and whenever it changes.
    #[non_exhaustive]
    JobLoaded {
        /// All of it.
        job: Box<Job>,
        /// How it differs from the one before, in words.
        #[serde(default, skip_serializing_if = "Vec::is_empty")]
        changes: Vec<String>,
        /// Whether nothing but criteria differ.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        criteria_only: bool,
    },
    /// A run began.
    #[non_exhaustive]
    RunStarted {
        /// What it runs with.
        settings: Settings,
    },
    /// The user said something.
    #[non_exhaustive]
    Steered {
        /// The message's id, by which it is never taken twice.
        id: String,
        /// The thread it is for; `None` for the orchestrator.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thread: Option<String>,
        /// The message.
        text: String,
    },
    /// A worker was given the user's messages to its thread.
    #[non_exhaustive]
    Heard {
        /// Its thread.
        thread: String,
        /// How many of them it has now seen.
        count: usize,
    },
    /// The orchestrator's context began, at the start or after a compaction.
    #[non_exhaustive]
    ContextOpened {
        /// The system prompt.
        system: String,
        /// The first message.
        opening: String,
        /// After a compaction, the two messages that follow it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        recap: Option<Recap>,
        /// How much of what the user said and changed it passes on.
        delivered: Delivered,
    },
    /// The orchestrator's history grew.
    #[non_exhaustive]
    Said {
        /// By this.
        message: Message,
        /// Set if it passes on what the user said or changed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        delivered: Option<Delivered>,
        /// For each thread whose unread messages it passes on, how many messages that thread has had.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        relayed: BTreeMap<String, usize>,
        /// Set if it leaves the orchestrator waiting for the answer to this question.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        question: Option<String>,
    },
    /// The orchestrator wrote down its plan.
    #[non_exhaustive]
    Planned {
        /// The whole plan.
        text: String,
    },
    /// A batch was accepted.
    #[non_exhaustive]
    BatchStarted {
        /// Counts from 1.
        batch: u32,
        /// Its dispatches, as the hooks left them and each with its id.
        dispatches: Vec<Dispatch>,
        /// Those that a hook denied, and why. They are skipped.
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        denied: BTreeMap<String, String>,
    },
    /// A worker began, or went on after an interruption.
    #[non_exhaustive]
    DispatchStarted {
        /// Its thread.
        thread: String,
        /// How many replies it has had already. Unless that is 0, its next entry replaces the interrupted one.
        #[serde(default)]
        replies: usize,
    },
    /// An auditor began, or went on after an interruption.
    #[non_exhaustive]
    AuditStarted {
        /// Unique in the session.
        audit: u64,
        /// The criterion.
        name: String,
        /// A digest of all that it is given.
        basis: String,
        /// How many replies it has had already.
        replies: usize,
    },
    /// A worker, or the run, waits on something other than its own work, or no longer does.
    #[non_exhaustive]
    Waiting {
        /// The worker's thread.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thread: Option<String>,
        /// What for, such as a queue or a rate limit; `None` when the wait is over.
        reason: Option<String>,
    },
    /// A model call began.
    #[non_exhaustive]
    CallStarted {
        /// Unique in the session.
        call: u64,
        /// Who makes it.
        speaker: Speaker,
        /// The model, as `PROVIDER/NAME`. Format 1 did not record it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        model: Option<String>,
        /// The most it can take, which counts against the limits unless it is settled.
        worst: Amount,
    },
    /// A model call ended.
    #[non_exhaustive]
    CallEnded {
        /// Which one.
        call: u64,
        /// Who made it.
        speaker: Speaker,
        /// What it took; `None` if it failed.
        spent: Option<Spent>,
        /// Why it failed.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        error: Option<String>,
        /// Whether it failed after the provider had begun to answer, and so stays unsettled.
        #[serde(default, skip_serializing_if = "std::ops::Not::not")]
        cut_off: bool,
    },
    /// A worker or an auditor called a tool.
    #[non_exhaustive]
    ToolStarted {
        /// Unique in the session.
        tool_call: u64,
        /// Who.
        speaker: Speaker,
        /// The tool.
        tool: String,
        /// A preview of the arguments.
        args: String,
    },
    /// A tool returned.
    #[non_exhaustive]
    ToolEnded {
        /// From which call.
        tool_call: u64,
        /// To whom.
        speaker: Speaker,
        /// The tool.
        tool: String,
        /// Whether it failed.
        failed: bool,
        /// A preview of the result.
        text: String,
    },
    /// The latest output of a worker's running command. Followers are given it, but the journal does not keep it.
    #[non_exhaustive]
    Output {
        /// The worker's thread.
        thread: String,
        /// The tail of the output so far.
        text: String,
    },
    /// A worker's command began.
    #[non_exhaustive]
    CommandStarted {
        /// The worker's thread.
        thread: String,
        /// A preview of the command line.
        command: String,
        /// The call of a plugin's tool that ran it; `None` if the worker wrote it.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        by: Option<ToolCaller>,
    },
    /// A worker's command ended.
    #[non_exhaustive]
    CommandEnded {
        /// The worker's thread.
        thread: String,
        /// The command.
        run: CommandRun,
    },
    /// A dispatch ended. Unless it was interrupted, it is never run again.
    #[non_exhaustive]
    DispatchEnded {
        /// What it leaves in its thread.
        entry: Entry,
    },
    /// Checking a criterion began.
    #[non_exhaustive]
    CheckStarted {
        /// The criterion.
        name: String,
    },
    /// A criterion was checked.
    #[non_exhaustive]
    Checked {
        /// Whether this was before any work.
        baseline: bool,
        /// How it turned out.
        result: CheckResult,
        /// A digest of the criterion and of all that it was checked on.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        basis: Option<String>,
    },
    /// A plugin changed the shared state.
    #[non_exhaustive]
    StateSet {
        /// Which value.
        key: String,
        /// Its new content.
        value: Value,
    },
    /// A plugin or the runtime has something to say.
    #[non_exhaustive]
    Logged {
        /// The thread concerned.
        #[serde(default, skip_serializing_if = "Option::is_none")]
        thread: Option<String>,
        /// What.
        text: String,
    },
    /// Nothing else has happened for a while, and the time counts against a limit even if the process dies.
    Ticked,
    /// The process was stopped, or the machine slept, since the event before. That time counts against no limit.
    #[non_exhaustive]
    Paused {
        /// For how long.
        millis: u64,
    },
    /// A run ended.
    #[non_exhaustive]
    RunEnded {
        /// How.
        outcome: Outcome,
    },
}

impl Event {
    /// The thread whose worker it concerns.
    pub fn thread(&self) -> Option<&str> {
        match self {
            Self::Heard { thread, .. }
            | Self::DispatchStarted { thread, .. }
            | Self::Output { thread, .. }
            | Self::CommandStarted { thread, .. }
            | Self::CommandEnded { thread, .. } => Some(thread),
            Self::Waiting { thread, .. } | Self::Logged { thread, .. } => thread.as_deref(),
            Self::CallStarted { speaker, .. }
            | Self::CallEnded { speaker, .. }
            | Self::ToolStarted { speaker, .. }
            | Self::ToolEnded { speaker, .. } => speaker.thread(),
            Self::DispatchEnded { entry } => Some(&entry.thread),
            _ => None,
        }
    }

    /// Whether it must be on disk before anyone is told of it.
    pub(super) fn is_durable(&self) -> bool {
        matches!(
            self,
            Self::Steered { .. } | Self::DispatchEnded { .. } | Self::StateSet { .. } | Self::RunEnded { .. }
        )
    }
}

/// The tool call on whose behalf a command runs.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCaller {
    /// The call's id.
    pub tool_call: u64,
    /// The tool's name.
    pub tool: String,
}

/// What stands in for the orchestrator's history after a compaction.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Recap {
    /// Its own summary of the work so far.
    pub summary: String,
    /// What it has yet to read.
    pub latest: String,
}

impl Recap {
    /// The history of a context that has just opened.
    pub(crate) fn history(opening: &str, recap: Option<&Self>) -> Vec<Message> {
        let mut history = vec![Message::user(opening)];
        if let Some(Self { summary, latest }) = recap {
            history.push(Message::Assistant(Reply { text: summary.clone(), ..Reply::default() }));
            history.push(Message::user(latest));
        }
        history
    }
}

/// What a run runs with, and what the next one falls back on.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Settings {
    /// The owning process.
    pub pid: u32,
    /// Where the work happens: the session's directory, or its worktree.
    pub workspace: PathBuf,
    /// The worktree's branch.
    pub branch: Option<String>,
    /// The model of each role.
    pub models: BTreeMap<String, String>,
    /// The server address that the user gave.
    pub base_url: Option<String>,
    /// Whether commands are confined.
    pub sandbox: bool,
    /// The cost limit in force, in dollars.
    pub cost_limit: Option<f64>,
    /// The token limit in force.
    pub token_limit: Option<u64>,
}

/// So many tokens and dollars.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    /// Input and output together.
    pub tokens: u64,
    /// Zero where the price is unknown.
    pub dollars: f64,
}

impl std::ops::Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { tokens: self.tokens.saturating_add(other.tokens), dollars: self.dollars + other.dollars }
    }
}

impl std::ops::Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        let tokens = self.tokens.saturating_sub(other.tokens);
        // No tokens cost nothing, whatever rounding has left over.
        Self { tokens, dollars: if tokens == 0 { 0.0 } else { (self.dollars - other.dollars).max(0.0) } }
    }
}

impl From<Spent> for Amount {
    fn from(spent: Spent) -> Self {
        Self { tokens: spent.usage.total(), dollars: spent.dollars }
    }
}

/// How far the orchestrator has been told of the user's doings, counted from the session's start.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Delivered {
    /// Messages to it.
    pub messages: usize,
    /// Changes to the job.
    pub changes: usize,
}
