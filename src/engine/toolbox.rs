//! Runs the calls of a worker or an auditor: checks them, puts them through the hooks, and bounds their results.

use std::sync::Arc;

use futures::StreamExt;
use serde_json::Value;

use super::desk::Seat;
use super::signature::{self, Signature};
use crate::message::{ToolCall, ToolResult, ToolSpec};
use crate::model::Speaker;
use crate::plugin::{Gate, Hook, Host, Tool, ToolOutput};
use crate::session::Event;
use crate::text;

/// The most bytes in one result, and in the previews that the journal keeps.
pub(super) const LONGEST_RESULT: usize = 50_000;
const PREVIEW: usize = 200;
const CALLS_AT_ONCE: usize = 16;

/// Tools in a fixed order, and the hooks around them. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Toolbox {
    tools: Vec<Arc<(Arc<dyn Tool>, Signature)>>,
    /// Shared, since a copy for each of thousands of workers adds up.
    specs: Arc<Vec<ToolSpec>>,
    hooks: Vec<Arc<dyn Hook>>,
    read_only: bool,
}

/// The results of a reply's calls so far.
#[derive(Default)]
pub(super) struct Answers {
    pub results: Vec<ToolResult>,
    pub waited: bool,
}

impl Answers {
    /// Shortens the results to about `room` bytes together.
    pub fn fit(&mut self, room: usize) {
        let texts = self.results.iter_mut().map(|result| &mut result.text).collect();
        text::share(texts, room, "Shortened to fit your context.");
    }
}

impl Toolbox {
    pub fn new(tools: &[Arc<dyn Tool>], hooks: &[Arc<dyn Hook>]) -> Self {
        let empty = Self { tools: vec![], specs: Arc::default(), hooks: hooks.to_vec(), read_only: false };
        tools.iter().cloned().fold(empty, Self::with)
    }

    pub(super) fn with(mut self, tool: Arc<dyn Tool>) -> Self {
        let signature = Signature::new(tool.spec().clone());
        Arc::make_mut(&mut self.specs).push(tool.spec().clone());
        self.tools.push(Arc::new((tool, signature)));
        self
    }

    /// For a read-only worker. It is offered the same tools as any other, so that they share a prefix.
    pub(super) fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Only the tools that change nothing.
    pub(super) fn only_reading(mut self) -> Self {
        self.tools.retain(|entry| entry.0.read_only());
        self.specs = Arc::new(self.tools.iter().map(|entry| entry.1.spec.clone()).collect());
        self
    }

    pub(super) fn specs(&self) -> Arc<Vec<ToolSpec>> {
        self.specs.clone()
    }

    /// Runs `calls` in order, neighbours that only read together. `answers` is filled as they end, so that it is
    /// of use even if this is cut short.
    pub(super) async fn run(&self, calls: &[ToolCall], speaker: &Speaker, seat: &Seat, answers: &mut Answers) {
        let reads = |call: &ToolCall| self.find(&call.name).is_ok_and(|(tool, _)| tool.read_only());
        let groups: Vec<_> = calls.chunk_by(|a, b| reads(a) && reads(b)).collect();
        for group in groups {
            let running: Vec<_> = group.iter().map(|call| self.answer(call, speaker, seat)).collect();
            let mut running = futures::stream::iter(running).buffered(CALLS_AT_ONCE);
            while let Some((result, waited)) = running.next().await {
                answers.results.push(result);
                answers.waited |= waited;
            }
        }
    }

    async fn answer(&self, call: &ToolCall, speaker: &Speaker, seat: &Seat) -> (ToolResult, bool) {
        let engine = &seat.desk.engine;
        let preview = |text: &str| text::preview(&engine.secrets.redact(text), PREVIEW);
        let tool = preview(&call.name);
        let args = preview(&gist(&call.arguments));
        engine.owner.record(Event::ToolStarted { speaker: speaker.clone(), tool: tool.clone(), args });
        let (mut result, waited) = match self.call(&call.name, &call.arguments, &seat.host).await {
            Ok(ToolOutput { text, images, waited }) => {
                (ToolResult { images, ..signature::result(call, Ok(text)) }, waited)
            }
            Err(error) => (signature::result(call, Err(error)), false),
        };
        // Redacted before it is cut, so that no half of a secret is left.
        result.text = text::shorten(&engine.secrets.redact(&result.text), LONGEST_RESULT).into();
        let failed = result.failed;
        let text = preview(&result.text);
        engine.owner.record(Event::ToolEnded { speaker: speaker.clone(), tool, failed, text });
        (result, waited)
    }

    /// Refuses a call that names no tool, or whose arguments do not fit.
    pub fn accepts(&self, name: &str, arguments: &str) -> Result<(), String> {
        self.find(name)?.1.parse::<Value>(arguments).map(drop)
    }

    /// One call, from its arguments as written to what the model is told.
    pub async fn call(&self, name: &str, arguments: &str, host: &Host) -> Result<ToolOutput, String> {
        let (tool, signature) = self.find(name)?;
        if self.read_only && !tool.read_only() && !tool.confined() {
            return Err(format!("`{name}` may change things, and this worker is read-only."));
        }
        let mut args: Value = signature.parse(arguments)?;
        if self.hooks.is_empty() {
            return tool.run(args, host).await.map_err(|error| error.to_string());
        }
        for hook in &self.hooks {
            match hook.tool_call(name, &mut args, host).await {
                Ok(Gate::Allow) => {}
                Ok(Gate::Deny(reason)) => return Err(format!("The job's policy denies this call: {reason}")),
                Err(error) => return Err(format!("This call is denied, since a `tool_call` hook failed: {error}")),
            }
        }
        signature.check(&args).map_err(|fault| format!("A `tool_call` hook changed this call. {fault}"))?;
        let mut outcome = tool.run(args.clone(), host).await.map_err(|error| error.to_string());
        let (Ok(ToolOutput { text, .. }) | Err(text)) = &mut outcome;
        for hook in &self.hooks {
            let withheld =
                |error| format!("The call ran, but a `tool_result` hook failed, so its result is withheld: {error}");
            hook.tool_result(name, &args, text, host).await.map_err(withheld)?;
        }
        outcome
    }

    fn find(&self, name: &str) -> Result<&(Arc<dyn Tool>, Signature), String> {
        let found = self.tools.iter().find(|entry| entry.1.spec.name == name).map(|entry| &**entry);
        found.ok_or_else(|| signature::unknown(name, self.tools.iter().map(|entry| &entry.1.spec)))
    }
}

/// What a person would want to see of a call's arguments: the command, the pattern or the path, if it has one.
fn gist(arguments: &str) -> String {
    let args: Value = serde_json::from_str(arguments).unwrap_or_default();
    ["command", "pattern", "path"].iter().find_map(|key| args[key].as_str()).unwrap_or(arguments).into()
}
