//! A job as a run sees it. Sessions store these types, so their serde form is part of the journal's format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub use nac_executor::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// An objective, constraints and acceptance criteria, with settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Job {
    /// A short name for lists.
    pub name: Option<String>,
    /// What the job is for, in a sentence.
    pub description: Option<String>,
    /// What is wanted.
    pub objective: String,
    /// What must hold on the way.
    pub constraints: Vec<String>,
    /// How to tell that it is done. Names are unique.
    pub acceptance: Vec<Criterion>,
    /// Paths that may not be changed, deleted or added to, in gitignore syntax.
    pub protect: Vec<String>,
    /// Whether nothing may change the workspace.
    pub read_only: bool,
    /// Lua scripts, in the order in which their hooks run.
    pub scripts: Vec<Source>,
    /// The modules that those scripts `require` from beside them.
    pub modules: Vec<Source>,
    /// Skills that every worker gets.
    pub skills: Vec<String>,
    /// Folders of skills that the job's templates bring.
    pub skill_folders: Vec<PathBuf>,
    /// Templates that stand in for built-in prompts, by role: `orchestrator`, `worker` or `auditor`.
    pub prompts: BTreeMap<String, Source>,
    /// The models.
    pub model: Models,
    /// When to stop.
    pub limits: Limits,
    /// What commands may reach beyond the defaults.
    pub sandbox: Sandbox,
    /// MCP servers whose tools the workers get.
    pub mcp: BTreeMap<String, McpServer>,
    /// Whether to work on a branch, in a worktree of its own.
    pub worktree: bool,
    /// Where workers may run; the first is the default. Empty means this machine.
    pub runs_on: Vec<RunsOn>,
    /// The values of the parameters.
    pub params: BTreeMap<String, Value>,
    /// The files on disk that the job was made from, each with the SHA-256 of its content.
    pub inputs: BTreeMap<PathBuf, String>,
}

impl Job {
    /// An entry of [`Job::protect`] that begins another list. A `!` pattern reaches no further than its own list.
    pub const APART: &str = "# and apart from those";

    /// A job that is only an objective.
    pub fn new(objective: impl Into<String>) -> Self {
        Self { objective: objective.into(), ..Self::default() }
    }
}

/// One thing that must be true at the end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    /// Its name in reports: the given one, or else its command, check or prose.
    pub name: String,
    /// How it is checked.
    pub test: Test,
}

impl Criterion {
    /// A shell command that must exit with status 0.
    pub fn command(run: impl Into<String>) -> Self {
        let run = run.into();
        Self { name: run.clone(), test: Test::Command { run, expect: None, timeout: None, baseline: true } }
    }

    /// The check of this name.
    pub fn check(name: impl Into<String>) -> Self {
        let name = name.into();
        Self { test: Test::Check(name.clone()), name }
    }

    /// A statement for an auditor to judge.
    pub fn prose(statement: impl Into<String>) -> Self {
        let name = statement.into();
        Self { test: Test::Prose(name.clone()), name }
    }
}

/// How a criterion is checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Test {
    /// A shell command that must exit with status 0.
    Command {
        /// The command, with parameters already quoted into it.
        run: String,
        /// A regular expression that the output must match as well.
        expect: Option<String>,
        /// How long it may take; by default, the job's `worker_time`.
        timeout: Option<Duration>,
        /// Whether it also runs before the work.
        baseline: bool,
    },
    /// A check that a script or the embedder registered under this name.
    Check(String),
    /// A statement for an auditor to judge.
    Prose(String),
}

/// The text of a script or a prompt, as it was when the job loaded.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Source {
    /// Its absolute path, or for a bundled file a relative one such as `lua/cargo.lua`.
    pub path: PathBuf,
    /// Its content.
    pub text: String,
}

/// The model of each role. A role without one uses the worker's, and the worker the orchestrator's.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Models {
    /// Plans.
    pub orchestrator: Option<ModelChoice>,
    /// Acts.
    pub worker: Option<ModelChoice>,
    /// Acts where a dispatch asks for the light model.
    pub light: Option<ModelChoice>,
    /// Judges prose criteria.
    pub auditor: Option<ModelChoice>,
}

/// A model, and how hard it should think.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// `PROVIDER/NAME`.
    pub name: String,
    /// The reasoning effort, such as `high`; by default the provider's.
    pub effort: Option<String>,
}

/// When to stop.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Limits {
    /// Dollars over the whole session; by default [`Limits::COST`].
    pub cost: Option<f64>,
    /// Tokens over the whole session; by default [`Limits::TOKENS`] where a price is unknown.
    pub tokens: Option<u64>,
    /// Active time over the whole session.
    pub time: Option<Duration>,
    /// Workers at once.
    pub parallel: usize,
    /// Failed acceptance checks in one run.
    pub attempts: u32,
    /// The time of one worker.
    pub worker_time: Duration,
    /// The model calls of one worker.
    pub worker_turns: u32,
}

impl Limits {
    /// The cost limit of a job that sets none.
    pub const COST: f64 = 50.0;
    /// The token limit of a job that sets none and has a model without prices.
    pub const TOKENS: u64 = 100_000_000;
}

impl Default for Limits {
    fn default() -> Self {
        let worker_time = Duration::from_secs(3600);
        Self { cost: None, tokens: None, time: None, parallel: 16, attempts: 5, worker_time, worker_turns: 300 }
    }
}

/// An MCP server. `${NAME}` in its strings stands for a variable, and is filled in only when it starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum McpServer {
    /// A program that speaks on its standard input and output.
    Stdio {
        /// The program.
        command: String,
        /// Its arguments.
        args: Vec<String>,
        /// Variables to set for it.
        env: BTreeMap<String, String>,
        /// How long one call may take; by default five minutes.
        timeout: Option<Duration>,
    },
    /// A server that speaks streamable HTTP.
    Http {
        /// Its endpoint.
        url: String,
        /// Headers for each request.
        headers: BTreeMap<String, String>,
        /// How long one call may take; by default five minutes.
        timeout: Option<Duration>,
    },
}

/// A place where workers may run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RunsOn {
    /// `local`, or a target in the user's config.
    pub target: String,
    /// What it is good for, which the orchestrator reads to choose.
    pub description: Option<String>,
}
