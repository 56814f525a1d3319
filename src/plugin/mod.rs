//! How a run is extended: [`Tool`]s for workers, [`Hook`]s for policy and [`Check`]s for acceptance.
//!
//! Built-in tools, MCP servers and Lua scripts implement these traits and have no other way in, so an embedder can
//! do whatever they can.

mod hook;
mod host;
mod tool;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
pub use hook::{Draft, Gate, Hook, Prompt, Review, Role};
pub use host::{Host, Services};
pub use tool::{Tool, ToolOutput, arguments};

/// Why a tool, hook or check failed, in words for a model or a person. Any error converts into it with `?`.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// A criterion that code decides. A job names it with `lua: NAME`.
#[async_trait]
pub trait Check: Send + Sync {
    /// Decides, given the orchestrator's `answer`. An error counts as "could not run".
    async fn check(&self, answer: &str, host: &Host) -> Result<Finding, Error>;

    /// What it tests, which the models are told.
    fn description(&self) -> Option<&str> {
        None
    }
}

/// What a [`Check`] found.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// Whether the criterion holds.
    pub pass: bool,
    /// What was seen or, on a failure, what to do about it.
    pub message: String,
}

/// The tools, hooks and checks of a run.
#[derive(Clone, Default)]
pub struct Plugins {
    /// Offered to workers in this order.
    pub tools: Vec<Arc<dyn Tool>>,
    /// Run in this order.
    pub hooks: Vec<Arc<dyn Hook>>,
    /// By the name that criteria use.
    pub checks: BTreeMap<String, Arc<dyn Check>>,
}

impl Plugins {
    /// Adds `later` after what is here.
    pub fn extend(&mut self, later: Plugins) {
        self.tools.extend(later.tools);
        self.hooks.extend(later.hooks);
        self.checks.extend(later.checks);
    }
}
