//! What the engine asks of a model.
//!
//! A [`Model`] makes one attempt at one call. Retries, pacing and the budget are the engine's work, so every
//! model gets them, an embedder's too.

use std::ops::AddAssign;
use std::time::Duration;

use async_trait::async_trait;
use serde::{Deserialize, Serialize};

use crate::message::{Message, Reply, ToolSpec};

/// Something that continues a conversation.
#[async_trait]
pub trait Model: Send + Sync {
    /// Its name, size and prices.
    fn info(&self) -> &ModelInfo;

    /// Makes one attempt and returns a whole reply, never a partial one. Dropping the future abandons the call.
    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError>;
}

/// What the engine must know of a model to keep within its window and the budget.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct ModelInfo {
    /// `PROVIDER/NAME`. Models of one provider share its rate limits.
    pub name: String,
    /// The tokens that a request and its reply may hold together.
    pub window: u64,
    /// The most tokens in one reply.
    pub max_output: u64,
    /// The highest that any call pays. `None` where unknown, which is not the same as free.
    pub prices: Option<Prices>,
}

impl ModelInfo {
    /// A model of which nothing is known but its name: a cautious window and no prices.
    pub fn named(name: impl Into<String>) -> Self {
        Self { name: name.into(), window: 128_000, max_output: 16_000, prices: None }
    }

    /// The part of the name before the first slash.
    pub fn provider(&self) -> &str {
        self.name.split('/').next().unwrap_or_default()
    }
}

/// Dollars per million tokens.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Prices {
    /// Input that the cache neither served nor stored.
    pub input: f64,
    /// Output, reasoning included.
    pub output: f64,
    /// Input served from the cache.
    pub cache_read: f64,
    /// Input stored in the cache.
    pub cache_write: f64,
}

impl Prices {
    /// What `usage` costs, in dollars.
    pub fn cost(&self, usage: &Usage) -> f64 {
        (usage.input as f64 * self.input
            + usage.output as f64 * self.output
            + usage.cache_read as f64 * self.cache_read
            + usage.cache_write as f64 * self.cache_write)
            / 1e6
    }
}

/// The tokens of one or more calls. The four counts do not overlap.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Input that the cache neither served nor stored.
    pub input: u64,
    /// Output, reasoning included.
    pub output: u64,
    /// Input served from the cache.
    pub cache_read: u64,
    /// Input stored in the cache.
    pub cache_write: u64,
}

impl Usage {
    /// All input, cached or not.
    pub fn prompt(&self) -> u64 {
        self.input.saturating_add(self.cache_read).saturating_add(self.cache_write)
    }

    /// Input and output together.
    pub fn total(&self) -> u64 {
        self.prompt().saturating_add(self.output)
    }
}

impl AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input = self.input.saturating_add(other.input);
        self.output = self.output.saturating_add(other.output);
        self.cache_read = self.cache_read.saturating_add(other.cache_read);
        self.cache_write = self.cache_write.saturating_add(other.cache_write);
    }
}

/// On whose behalf a model is called.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Speaker {
    /// The planning model.
    Orchestrator,
    /// A worker of the named thread.
    Worker(String),
    /// The auditor of the named criterion.
    Auditor(String),
    /// The summary that replaces the orchestrator's older history.
    Compaction,
    /// A plugin's question, asked in the named thread or, if the name is empty, outside any.
    Ask(String),
}

impl Speaker {
    /// The thread on whose account it speaks.
    pub fn thread(&self) -> Option<&str> {
        match self {
            Self::Worker(thread) | Self::Ask(thread) if !thread.is_empty() => Some(thread),
            _ => None,
        }
    }
}

/// One call of a model.
#[derive(Debug, Clone, Copy)]
pub struct Request<'a> {
    /// Who is calling.
    pub speaker: &'a Speaker,
    /// How many replies this speaker has had in the session, not counting those that a crash lost.
    pub turn: usize,
    /// The system prompt. All workers of a job share it byte for byte.
    pub system: &'a str,
    /// The conversation so far, which ends with a user message or tool results.
    pub messages: &'a [Message],
    /// The tools on offer, in a fixed order.
    pub tools: &'a [ToolSpec],
    /// The most tokens that the reply may take. The budget relies on it.
    pub max_output: u64,
    /// Equal for requests that share a prefix; at most 64 characters.
    pub cache_key: &'a str,
}

/// A whole reply and what it took.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Response {
    /// What the model said.
    pub reply: Reply,
    /// Why it stopped.
    pub stop: Stop,
    /// The tokens used. If all are zero, the engine estimates them.
    pub usage: Usage,
    /// The cost in dollars, where it is known better than from [`ModelInfo::prices`].
    pub cost: Option<f64>,
}

/// Why a reply ended. Calls are run only after [`Stop::Done`].
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Stop {
    /// The model had said what it wanted to.
    #[default]
    Done,
    /// It ran into `max_output`.
    Length,
    /// The provider withheld or discarded it.
    Refused,
}

/// Why an attempt failed, which decides what the engine does next.
#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum ModelError {
    /// Worth another try: a lost connection, a cut or stalled stream, a server error.
    #[error("{message}")]
    Transient {
        /// What happened.
        message: String,
        /// How long the provider asked to wait.
        retry_after: Option<Duration>,
        /// Whether the provider had begun to answer, and so may charge for the attempt.
        began: bool,
    },
    /// No connection could be made. It is tried again, though not for long at an address that has never answered.
    #[error("{0}")]
    Unreachable(String),
    /// Too many requests: all callers of this provider slow down, then try again.
    #[error("{message}")]
    RateLimited {
        /// What happened.
        message: String,
        /// How long the provider asked to wait.
        retry_after: Option<Duration>,
    },
    /// The request does not fit the window.
    #[error("{message}")]
    Overflow {
        /// What happened.
        message: String,
        /// The real window, where the provider states it.
        window: Option<u64>,
    },
    /// This request was refused and would be again, though others may work. It fails one dispatch.
    #[error("{0}")]
    Rejected(String),
    /// No request can work until the user acts: a bad key, an exhausted quota, an unknown model. It stops the run.
    #[error("{0}")]
    Fatal(String),
}

impl ModelError {
    /// How long the provider asked to wait.
    pub fn retry_after(&self) -> Option<Duration> {
        match self {
            Self::Transient { retry_after, .. } | Self::RateLimited { retry_after, .. } => *retry_after,
            _ => None,
        }
    }
}
