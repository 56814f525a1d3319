//! Hooks: a team's policy, applied at fixed points of a run.

use async_trait::async_trait;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Error, Host};
use crate::outcome::Outcome;
use crate::thread::{Dispatch, Evidence};

/// Policy for a run. Hooks run in order, each on what the one before left, and fail closed: an error denies the
/// call or fails the dispatch. [`Host::thread`] says which thread is concerned.
#[async_trait]
#[allow(unused_variables)]
pub trait Hook: Send + Sync {
    /// May change a system prompt, once for each context.
    async fn prompt(&self, prompt: &mut Prompt, host: &Host) -> Result<(), Error> {
        Ok(())
    }

    /// May change or deny a dispatch, before its batch starts.
    async fn dispatch(&self, dispatch: &mut Dispatch, host: &Host) -> Result<Gate, Error> {
        Ok(Gate::Allow)
    }

    /// May change the arguments of a worker's or an auditor's call, or deny it.
    async fn tool_call(&self, tool: &str, args: &mut Value, host: &Host) -> Result<Gate, Error> {
        Ok(Gate::Allow)
    }

    /// May change the text of a call's result.
    async fn tool_result(&self, tool: &str, args: &Value, text: &mut String, host: &Host) -> Result<(), Error> {
        Ok(())
    }

    /// May change an episode before it is committed, or send its worker back to work.
    async fn episode(&self, episode: &mut Draft, host: &Host) -> Result<Review, Error> {
        Ok(Review::Commit)
    }

    /// Learns how the run ended. An error is noted and changes nothing.
    async fn finish(&self, outcome: &Outcome, host: &Host) -> Result<(), Error> {
        Ok(())
    }
}

/// Whose context a prompt opens.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Role {
    /// The planning model.
    Orchestrator,
    /// A worker.
    Worker,
    /// The judge of a prose criterion.
    Auditor,
}

impl Role {
    /// The word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Orchestrator => "orchestrator",
            Self::Worker => "worker",
            Self::Auditor => "auditor",
        }
    }
}

/// A system prompt.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Prompt {
    /// Who will read it.
    pub role: Role,
    /// The worker's thread.
    pub thread: Option<String>,
    /// The prompt.
    pub text: String,
}

/// An episode that is not yet committed.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Draft {
    /// Its thread.
    pub thread: String,
    /// What the worker was asked to do.
    pub action: String,
    /// The handoff. Only a change to this is kept.
    pub text: String,
    /// What the runtime saw the worker do.
    pub evidence: Evidence,
}

/// Whether a dispatch or a call goes ahead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gate {
    /// It does.
    Allow,
    /// It does not, and the model is told this.
    Deny(String),
}

/// What becomes of an episode.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Review {
    /// It is committed.
    Commit,
    /// The same worker is told this and goes on, a bounded number of times.
    Retry(String),
}
