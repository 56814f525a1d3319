//! A job as a run sees it. Sessions store these types, so their serde form is part of the journal's format.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use nac_executor::Sandbox;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::limits::Limits;
use super::roles::Roles;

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
    /// Whether an auditor also judges the objective of a job that has criteria. It does unless this is `false`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub audit: Option<bool>,
    /// Shell commands that make the environment. They run before the work, and again before each check.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub setup: Vec<String>,
    /// Paths that may not be changed, deleted or added to, in gitignore syntax.
    pub protect: Vec<String>,
    /// More such lists, from the project's policy. A `!` pattern reaches no further than its own list.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub policy_protect: Vec<Vec<String>>,
    /// Lists of paths whose files may not be changed or deleted, though new ones may be added: the job's, and each
    /// policy's.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub protect_existing: Vec<Vec<String>>,
    /// Paths that only criteria see.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub hide: Vec<String>,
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
    /// Where workers work.
    pub tree: TreeKind,
    /// Where workers may run; the first is the default. Empty means this machine.
    pub runs_on: Vec<RunsOn>,
    /// The values of the parameters.
    pub params: BTreeMap<String, Value>,
    /// The files on disk that the job was made from, each with the SHA-256 of its content.
    pub inputs: BTreeMap<PathBuf, String>,
}

impl Job {
    /// A job that is only an objective.
    pub fn new(objective: impl Into<String>) -> Self {
        Self { objective: objective.into(), ..Self::default() }
    }

    /// Every list of protected paths.
    pub fn protected(&self) -> Vec<Vec<String>> {
        let lists = [&self.protect, &self.hide].into_iter().chain(&self.policy_protect);
        lists.filter(|list| !list.is_empty()).cloned().collect()
    }

    /// Gives it the criterion that its objective is met, if it is to have one.
    pub(crate) fn imply_objective(&mut self) {
        if self.acceptance.is_empty() || self.audit == Some(false) {
            return;
        }
        let mut name = String::from(Criterion::OBJECTIVE);
        while self.acceptance.iter().any(|criterion| criterion.name == name) {
            name.push_str(" (nac)");
        }
        let statement = "The objective is met in full, each constraint holds, and no check was weakened, skipped or \
            special-cased.";
        self.acceptance.push(Criterion { name, is_implied: true, ..Criterion::prose(statement) });
    }
}

/// One thing that must be true at the end.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    /// Its name in reports: the given one, or else its command, check or prose.
    pub name: String,
    /// How it is checked.
    pub test: Test,
    /// What it checks, which the models are told.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// How many more tries a command or a check gets when it fails.
    #[serde(default, skip_serializing_if = "is_zero")]
    pub retries: u32,
    /// Whether nac added it: the audit of the objective.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub is_implied: bool,
}

fn is_zero(count: &u32) -> bool {
    *count == 0
}

impl Criterion {
    /// The name of the criterion that nac adds.
    pub const OBJECTIVE: &str = "objective";

    /// A criterion with no description and no retries.
    pub fn new(name: impl Into<String>, test: Test) -> Self {
        Self { name: name.into(), test, description: None, retries: 0, is_implied: false }
    }

    /// A shell command that must exit with status 0.
    pub fn command(run: impl Into<String>) -> Self {
        let run = run.into();
        Self::new(run.clone(), Test::Command { run, expect: None, timeout: None, baseline: true })
    }

    /// Whether both have the same name and are checked in the same way.
    pub(super) fn is_same_check(&self, other: &Self) -> bool {
        (&self.name, &self.test, self.retries) == (&other.name, &other.test, other.retries)
    }

    /// The check of this name.
    pub fn check(name: impl Into<String>) -> Self {
        let name = name.into();
        Self::new(name.clone(), Test::Check(name))
    }

    /// A statement for an auditor to judge.
    pub fn prose(statement: impl Into<String>) -> Self {
        let name = statement.into();
        Self::new(name.clone(), Test::Prose(name))
    }
}

/// How a criterion is checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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

impl Source {
    /// Whether both are one script. A bundled plugin and its file on disk would register the same names twice.
    pub(super) fn is_same_script(&self, other: &Self) -> bool {
        self.path == other.path || (self.text == other.text && (self.path.is_relative() || other.path.is_relative()))
    }
}

/// The model that is named for each role. [`Roles::with_fallbacks`] tells what a role without one uses.
pub type Models = Roles<Option<ModelChoice>>;

/// A model, and how hard it should think.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ModelChoice {
    /// `PROVIDER/NAME`.
    pub name: String,
    /// The reasoning effort, such as `high`; by default the provider's.
    pub effort: Option<String>,
}

/// An MCP server. `${NAME}` in its strings stands for a variable, and is filled in only when it starts.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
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

/// Where a job's workers work.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum TreeKind {
    /// Each in a tree of its own, from which its work lands.
    #[default]
    Private,
    /// All in the workspace itself.
    Shared,
}

impl TreeKind {
    /// Whether each worker has a tree of its own.
    pub fn is_private(&self) -> bool {
        *self == Self::Private
    }
}
