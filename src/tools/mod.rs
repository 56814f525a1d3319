//! The tools that nac brings. They act only through a worker's executor, as any plugin's tool would.

mod files;
pub mod mcp;
mod process;
mod processes;
mod search;
mod shell;

use std::marker::PhantomData;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
pub use processes::{Kept, Processes};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::message::ToolSpec;
use crate::plugin::{self, Error, Host, Tool, ToolOutput};

/// How long a command runs, or a wait lasts, unless the model says otherwise.
const TIMEOUT: Duration = Duration::from_secs(600);

/// `read`, `write`, `edit`, `glob`, `grep`, `shell` and `process`.
pub fn builtin(processes: Processes) -> Vec<Arc<dyn Tool>> {
    vec![
        tool::<files::Read>(),
        tool::<files::Write>(),
        tool::<files::Edits>(),
        tool::<search::Glob>(),
        tool::<search::Grep>(),
        tool::<shell::Shell>(),
        Arc::new(process::Process::new(processes)),
    ]
}

/// The arguments of a tool that needs nothing else to run.
trait Call: DeserializeOwned + Send + 'static {
    const READ_ONLY: bool = false;

    fn spec() -> ToolSpec;

    fn run(self, host: &Host) -> impl Future<Output = Result<ToolOutput, Error>> + Send;
}

fn tool<C: Call>() -> Arc<dyn Tool> {
    Arc::new(Plain::<C>(C::spec(), PhantomData))
}

struct Plain<C>(ToolSpec, PhantomData<fn(C)>);

#[async_trait]
impl<C: Call> Tool for Plain<C> {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    fn read_only(&self) -> bool {
        C::READ_ONLY
    }

    fn confined(&self) -> bool {
        true
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error> {
        plugin::arguments::<C>(args)?.run(host).await
    }
}

fn object(properties: Value, required: &[&str]) -> Value {
    serde_json::json!({"type": "object", "properties": properties, "required": required})
}

fn timeout(seconds: Option<f64>) -> Result<Option<Duration>, Error> {
    let valid = |seconds| Duration::try_from_secs_f64(seconds).ok().filter(|time| !time.is_zero());
    seconds
        .map(|seconds| valid(seconds).ok_or_else(|| "`timeout` must be a number of seconds above 0".into()))
        .transpose()
}

/// `text`, then a note from nac on a line of its own.
fn noted(mut text: String, note: &str) -> String {
    let gap = if text.is_empty() || text.ends_with('\n') { "" } else { "\n" };
    text.extend([gap, "[", note, "]"]);
    text
}
