//! What Lua tests need from the layers above this one.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::Value;

use super::value::as_text;
use crate::outcome::Outcome;
use crate::plugin::{Error, Host, Tool};

/// Runs tools and jobs for a test.
#[async_trait]
pub trait TestRuntime: Send + Sync {
    /// Calls a tool as the engine does for a worker, and gives its text.
    async fn call(&self, tools: &[Arc<dyn Tool>], name: &str, args: Value, host: &Host) -> Result<String, Error>;

    /// Runs a whole job in the workspace of `host`, and gives its outcome and each thread's episodes.
    async fn job(&self, test: JobTest, host: &Host) -> Result<(Outcome, BTreeMap<String, Vec<String>>), Error>;
}

/// The argument of `t.job`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobTest {
    /// A path or a template's name, or the content of a job file.
    pub job: Value,
    /// A path, or the content of a replay file.
    pub replies: Value,
    #[serde(default)]
    params: BTreeMap<String, Value>,
}

impl JobTest {
    /// The parameters, as they would be typed.
    pub fn params(&self) -> Vec<(String, String)> {
        self.params.iter().map(|(name, value)| (name.clone(), as_text(value.clone()))).collect()
    }
}
