//! Dispatches, what they leave in their threads, and the evidence that comes with it.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::model::Usage;
use crate::text;

/// One bounded action for one thread.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Dispatch {
    /// Unique in the session, and counts from 1. It is 0 until its batch is accepted.
    #[serde(default)]
    pub id: u64,
    /// The thread's name.
    pub name: String,
    /// What the worker is to do.
    pub action: String,
    /// The source threads, whose latest episodes the worker sees.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub threads: Vec<String>,
    /// Skills to load for this worker.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub skills: Vec<String>,
    /// Seconds that the worker may take, within the job's `worker_time`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout: Option<u64>,
    /// Whether the worker is kept from changing the workspace.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
    /// Whether the job's light model does the work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub light: bool,
    /// A command that must pass on the merged result before the work lands.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub check: Option<String>,
    /// Whether the work is held, to be landed or dropped later.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub hold: bool,
    /// The target to run on, where the job lists several.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub on: Option<String>,
}

/// What one dispatch left in its thread: an episode, or why there is none.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Entry {
    /// The thread's name.
    pub thread: String,
    /// What the worker was asked to do.
    pub action: String,
    /// How the dispatch ended.
    pub ending: Ending,
    /// The worker's handoff. Only [`Ending::Finished`] and [`Ending::Unfinished`] have one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub episode: Option<String>,
    /// Why it did not finish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// What the runtime saw the worker do.
    #[serde(default)]
    pub evidence: Evidence,
}

/// How a dispatch ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Ending {
    /// The worker handed off by its own choice.
    Finished,
    /// The worker neared a limit and handed off what it had.
    Unfinished,
    /// The worker failed or timed out.
    Failed,
    /// A source did not finish, so no worker started.
    Skipped,
    /// The run stopped under the worker. It goes on at its last step when the session is resumed.
    Interrupted,
}

impl Ending {
    /// The word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Finished => "finished",
            Self::Unfinished => "unfinished",
            Self::Failed => "failed",
            Self::Skipped => "skipped",
            Self::Interrupted => "interrupted",
        }
    }
}

/// What the runtime saw a worker do, whatever the worker says.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Evidence {
    /// The files that changed.
    pub files: Vec<FileChange>,
    /// Whether those changes were held, and did not land with the dispatch.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub held: bool,
    /// What else did not land.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// The commands that ran, in order.
    pub commands: Vec<CommandRun>,
    /// How long the worker took, in milliseconds.
    pub millis: u64,
    /// What its model calls took.
    pub spent: Spent,
}

impl Evidence {
    /// How long the worker took.
    pub fn time(&self) -> Duration {
        Duration::from_millis(self.millis)
    }
}

/// Shows the files, the latest commands, and the time and cost, a line each.
impl std::fmt::Display for Evidence {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        const FILES: usize = 40;
        const COMMANDS: usize = 8;
        const SUMMED_UP_FROM: usize = 4;
        if self.files.is_empty() {
            writeln!(out, "Files changed: none")?;
        } else {
            let files: Vec<_> = self.files.iter().map(FileChange::to_string).collect();
            let held = if self.held { " (held, not landed)" } else { "" };
            writeln!(out, "Files changed{held}: {}", text::list(&files, FILES))?;
        }
        for note in &self.notes {
            writeln!(out, "{note}")?;
        }
        // A tool may run dozens of commands, some of them meant to fail, which must not crowd out the worker's own.
        let groups: Vec<_> = self.commands.chunk_by(is_same_tool_call).collect();
        let (earlier, latest) = groups.split_at(groups.len().saturating_sub(COMMANDS));
        if !earlier.is_empty() {
            writeln!(out, "Ran {} earlier commands", earlier.iter().map(|group| group.len()).sum::<usize>())?;
        }
        for group in latest {
            if group.len() >= SUMMED_UP_FROM
                && let Some(CommandRun { tool: Some(tool), tool_said, .. }) = group.last()
            {
                let said = tool_said.as_ref().map(|said| format!(", and said: {said}")).unwrap_or_default();
                writeln!(out, "The `{tool}` tool ran {} commands{said}", group.len())?;
            } else {
                for run in *group {
                    writeln!(out, "{run}")?;
                }
            }
        }
        write!(out, "Took {}, {}", text::duration(self.time()), self.spent)
    }
}

/// Whether one call of a plugin's tool ran both. Only the last command of a call has `tool_said`.
fn is_same_tool_call(earlier: &CommandRun, later: &CommandRun) -> bool {
    earlier.tool.is_some() && earlier.tool_said.is_none() && earlier.tool == later.tool
}

impl std::fmt::Display for CommandRun {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "Ran `{}`: ", text::preview(&self.command, 120))?;
        match self.code {
            Some(code) => write!(out, "exit {code}"),
            None => write!(out, "did not end"),
        }
    }
}

impl std::fmt::Display for FileChange {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(count) = self.ignored_files {
            return write!(out, "{} ({count} ignored)", self.path);
        }
        write!(out, "{} ({}", self.path, self.change.as_str())?;
        if !self.or_by.is_empty() {
            write!(out, ", here or by {}", text::list(&self.or_by, 3))?;
        }
        write!(out, ")")
    }
}

/// A file that a worker changed, or a folder of ignored ones.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct FileChange {
    /// Relative to the workspace.
    pub path: String,
    /// What happened to it.
    pub change: Change,
    /// For a folder, how many ignored files changed in it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub ignored_files: Option<usize>,
    /// In sessions of journal format 1, other threads that may have made the change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub or_by: Vec<String>,
}

/// What happened to a file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Change {
    /// It is new.
    Added,
    /// Its content or mode differs.
    Modified,
    /// It is gone.
    Deleted,
}

impl Change {
    /// The change to a file that `existed` or not, and now `exists` or not.
    pub(crate) fn of(existed: bool, exists: bool) -> Self {
        match (existed, exists) {
            (false, _) => Self::Added,
            (_, false) => Self::Deleted,
            _ => Self::Modified,
        }
    }

    /// The word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Added => "added",
            Self::Modified => "modified",
            Self::Deleted => "deleted",
        }
    }
}

/// A command that a worker ran.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CommandRun {
    /// The command line.
    pub command: String,
    /// The plugin's tool that ran it; `None` if the worker wrote it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool: Option<String>,
    /// How that tool's result began, if this was the last command before it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub tool_said: Option<String>,
    /// Its exit status; `None` if it was stopped, or has not ended.
    pub code: Option<i32>,
}

/// What model calls took.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Spent {
    /// The tokens.
    pub usage: Usage,
    /// The dollars, over the calls whose price is known.
    pub dollars: f64,
    /// Whether any call had no known price.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub unpriced: bool,
}

impl Spent {
    /// The whole cost in dollars, unless a price is unknown.
    pub fn cost(&self) -> Option<f64> {
        if self.unpriced { None } else { Some(self.dollars) }
    }
}

impl std::ops::AddAssign for Spent {
    fn add_assign(&mut self, other: Self) {
        self.usage += other.usage;
        self.dollars += other.dollars;
        self.unpriced |= other.unpriced;
    }
}

/// Shows the tokens, the cached share and the cost: `41.2k tokens (87% cached), $0.31`.
impl std::fmt::Display for Spent {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{} tokens", text::count(self.usage.total()))?;
        if self.usage.cache_read > 0 {
            write!(out, " ({:.0}% cached)", 100.0 * self.usage.cache_read as f64 / self.usage.prompt() as f64)?;
        }
        match self.cost() {
            Some(dollars) => write!(out, ", {}", text::dollars(dollars)),
            None if self.dollars > 0.0 => write!(out, ", {} and an unknown cost", text::dollars(self.dollars)),
            None => write!(out, ", cost unknown"),
        }
    }
}
