//! What the built-in tools share.

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::message::ToolSpec;
use crate::plugin::{self, Error, Host, Tool, ToolOutput};

/// How long a command runs, or a wait lasts, unless the model says otherwise.
pub const TIMEOUT: Duration = Duration::from_secs(600);

/// The arguments of a tool that needs nothing else to run.
pub trait Call: DeserializeOwned + Send + 'static {
    const READ_ONLY: bool = false;
    const RUNS_GIVEN_COMMANDS: bool = false;

    fn spec() -> ToolSpec;

    /// As [`Tool::paths`].
    fn paths(self) -> Vec<String>;

    fn run(self, host: &Host) -> impl Future<Output = Result<ToolOutput, Error>> + Send;
}

/// The tool whose arguments are `C`.
pub fn tool<C: Call>() -> Arc<dyn Tool> {
    Arc::new(Stateless::<C> { spec: C::spec(), arguments: PhantomData })
}

struct Stateless<C> {
    spec: ToolSpec,
    arguments: PhantomData<fn(C)>,
}

#[async_trait]
impl<C: Call> Tool for Stateless<C> {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn read_only(&self) -> bool {
        C::READ_ONLY
    }

    fn confined(&self) -> bool {
        true
    }

    fn runs_given_commands(&self) -> bool {
        C::RUNS_GIVEN_COMMANDS
    }

    fn paths(&self, args: Value) -> Vec<String> {
        plugin::arguments(args).map(C::paths).unwrap_or_default()
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error> {
        plugin::arguments::<C>(args)?.run(host).await
    }
}

/// The schema of an object.
pub fn object(properties: Value, required: &[&str]) -> Value {
    serde_json::json!({"type": "object", "properties": properties, "required": required})
}

/// Reads the argument `timeout`.
pub fn parse_timeout(seconds: Option<f64>) -> Result<Option<Duration>, Error> {
    let Some(seconds) = seconds else { return Ok(None) };
    match Duration::try_from_secs_f64(seconds) {
        Ok(timeout) if !timeout.is_zero() => Ok(Some(timeout)),
        _ => Err("`timeout` must be a number of seconds above 0".into()),
    }
}

/// `text`, then a note from nac on a line of its own.
pub fn with_note(mut text: String, note: &str) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    text.extend([gap, "[", note, "]"]);
    text
}
