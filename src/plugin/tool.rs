//! Tools: what a worker can do.

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Error, Host};
use crate::message::{Image, ToolSpec};

/// Something that a worker can call. One instance serves all workers at once.
#[async_trait]
pub trait Tool: Send + Sync {
    /// Its name, description and arguments.
    fn spec(&self) -> &ToolSpec;

    /// Whether it changes nothing. Such calls run together, and auditors and read-only workers may make them.
    fn read_only(&self) -> bool {
        false
    }

    /// Whether it acts only through [`Host::executor`], which holds a read-only worker to its limits by itself.
    fn confined(&self) -> bool {
        false
    }

    /// Whether the commands that it runs are those that the model wrote. Evidence lists each of these, and sums up
    /// the commands of other tools.
    fn runs_given_commands(&self) -> bool {
        false
    }

    /// The files and folders where a call with `args` works. The worker then gets any AGENTS.md of those folders.
    fn paths(&self, _args: Value) -> Vec<String> {
        Vec::new()
    }

    /// Runs it with arguments that fit its schema. An error goes to the model as the call's result.
    /// Dropping the future abandons the call.
    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error>;
}

/// What a tool gives back to the model.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct ToolOutput {
    /// The text.
    pub text: String,
    /// Pictures to go with it.
    pub images: Vec<Image>,
    /// Whether the call waited on something that is still running, so that asking again does not count as repetition.
    pub waited: bool,
}

impl<T: Into<String>> From<T> for ToolOutput {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// Reads a tool's arguments into a type of its own.
pub fn arguments<T: DeserializeOwned>(args: Value) -> Result<T, Error> {
    serde_json::from_value(args).map_err(|error| format!("bad arguments: {error}").into())
}
