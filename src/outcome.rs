//! How criteria turn out, and how a run ends.

use serde::{Deserialize, Serialize};

use crate::thread::Spent;

/// The result of checking one criterion once.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckResult {
    /// The criterion's name.
    pub name: String,
    /// How it turned out.
    pub verdict: Verdict,
    /// The command's output, the check's message or the auditor's evidence.
    pub output: String,
    /// How long checking took, in milliseconds.
    pub millis: u64,
    /// Whether it passed before any work was done, and so proves little.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub passed_before: bool,
    /// Whether it has both passed and failed on the same files.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub flaky: bool,
}

impl CheckResult {
    pub(crate) fn new(name: &str, verdict: Verdict, output: &str) -> Self {
        Self { name: name.into(), verdict, output: output.into(), millis: 0, passed_before: false, flaky: false }
    }
}

/// How a criterion turned out.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    /// It holds.
    Passed,
    /// It was checked and does not hold.
    Failed,
    /// Checking it went wrong, so nothing is known.
    CouldNotRun,
    /// It was not checked: prose waits until all else passes.
    NotChecked,
}

impl Verdict {
    /// The words for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Passed => "passed",
            Self::Failed => "failed",
            Self::CouldNotRun => "could not run",
            Self::NotChecked => "not checked",
        }
    }
}

/// How a run ended.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Outcome {
    /// In a word.
    pub status: Status,
    /// The orchestrator's last answer, if it gave one in this run.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub answer: Option<String>,
    /// Why the run ended without success; for [`Status::Waiting`], the question.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// For [`Status::Limit`], the limit's key in `limits`, such as `cost`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub limit: Option<String>,
    /// The results of the run's last acceptance check.
    #[serde(default)]
    pub criteria: Vec<CheckResult>,
    /// What that check was made on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub checked: Option<CheckedFiles>,
    /// What else the user should know, such as a job file that changed during the run.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    /// What the whole session has taken so far.
    pub spent: Spent,
}

/// The files on which criteria were checked.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CheckedFiles {
    /// The commit that was checked out, if there was one.
    pub commit: Option<String>,
    /// How many files differed from it, but for ignored ones.
    pub uncommitted: usize,
    /// A SHA-256 of the commit and those files, which `nac verify` gives too for as long as none of them changes.
    pub digest: String,
    /// The ignored files that the job changed, if the criteria passed only with them. A folder stands for many.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub needed_ignored: Vec<String>,
}

impl std::fmt::Display for CheckedFiles {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { commit, uncommitted, digest, .. } = self;
        let files = if *uncommitted == 1 { "file" } else { "files" };
        match commit {
            Some(commit) if *uncommitted == 0 => write!(out, "commit {commit:.12}"),
            Some(commit) => {
                write!(out, "commit {commit:.12} with {uncommitted} uncommitted {files} (digest {digest:.12})")
            }
            None => write!(out, "{uncommitted} {files} (digest {digest:.12})"),
        }
    }
}

/// Where a session stands.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// A run is under way. No [`Outcome`] has this status.
    #[default]
    Running,
    /// Every criterion passed.
    Accepted,
    /// The orchestrator answered, and the job has no criteria to check.
    Finished,
    /// The criteria do not pass, or the orchestrator gave up.
    NotAccepted,
    /// A limit was reached.
    Limit,
    /// The provider or the runtime failed.
    Failed,
    /// The orchestrator asked the user a question.
    Waiting,
    /// The user cancelled the run.
    Cancelled,
    /// The run was interrupted, or its process died.
    Interrupted,
}

impl Status {
    /// The words for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Accepted => "accepted",
            Self::Finished => "finished, not checked",
            Self::NotAccepted => "not accepted",
            Self::Limit => "stopped at a limit",
            Self::Failed => "failed",
            Self::Waiting => "waiting for an answer",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }

    /// The exit status that `nac` gives for it.
    pub fn exit_code(self) -> u8 {
        match self {
            Self::Accepted | Self::Finished | Self::Running => 0,
            Self::NotAccepted => 1,
            Self::Limit => 3,
            Self::Failed => 4,
            Self::Waiting => 5,
            Self::Cancelled | Self::Interrupted => 130,
        }
    }
}
