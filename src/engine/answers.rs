//! Answers the calls in one reply of a worker or an auditor. The start and the result of each are stored at once, so
//! that no call is made twice, whenever nac stops.

use futures::StreamExt;
use serde_json::Value;

use super::conversation::Conversation;
use super::environment::Environment;
use super::signature;
use super::toolbox::Toolbox;
use crate::message::{Message, ToolCall, ToolResult};
use crate::plugin::ToolOutput;
use crate::secrets::REDACTED;
use crate::session::transcript::{BegunCalls, StoredStep};
use crate::session::{Event, ToolCaller};
use crate::text;

/// The most bytes in one result, and in the previews that the journal keeps.
pub(super) const LONGEST_RESULT: usize = 50_000;
const PREVIEW: usize = 200;
const CALLS_AT_ONCE: usize = 16;
/// How full the window may be with a reply's results.
const FULL_WITH_RESULTS: f64 = 0.85;

const CUT_OFF: &str = "This call was cut off when nac stopped, and its result is lost. It may have done none, some or \
                       all of its work: look before you repeat it.";
const NOT_STORED: &str = "This call was not run: nac stopped first, and does not store the secret in its arguments.";

/// The results of a reply's calls so far. They stay of use if running the rest is cut short.
pub(super) struct Answers<'a> {
    caller: Caller<'a>,
    calls: &'a [ToolCall],
    results: Vec<ToolResult>,
    /// Whether a call waited on something that still runs.
    pub waited: bool,
}

/// The agent that makes the calls.
#[derive(Clone, Copy)]
struct Caller<'a> {
    conversation: &'a Conversation,
    environment: &'a Environment,
    /// Whether the calls were read back from the transcript.
    is_resumed: bool,
}

impl<'a> Answers<'a> {
    /// Begins to answer `calls`, or goes on from those that had `begun` in an earlier run.
    pub fn new(
        calls: &'a [ToolCall],
        begun: Option<BegunCalls>,
        conversation: &'a Conversation,
        environment: &'a Environment,
    ) -> Self {
        let caller = Caller { conversation, environment, is_resumed: begun.is_some() };
        let BegunCalls { results, ids } = begun.unwrap_or_default();
        let mut answers = Self { caller, calls, results, waited: false };
        for call in answers.unanswered() {
            let Some((_, tool_call)) = ids.iter().find(|(id, _)| *id == call.id) else { break };
            let result = signature::result(call, Err(CUT_OFF.into()));
            caller.record_end(*tool_call, call, &result);
            answers.add(result);
        }
        answers
    }

    pub fn unanswered(&self) -> &'a [ToolCall] {
        self.calls.get(self.results.len()..).unwrap_or_default()
    }

    /// Answers the next call.
    pub fn add(&mut self, result: ToolResult) {
        self.caller.conversation.store(|| StoredStep::Returned { result: result.clone() });
        self.results.push(result);
    }

    pub fn refuse_the_rest(&mut self, why: &str) {
        for call in self.unanswered() {
            self.add(signature::result(call, Err(why.into())));
        }
    }

    /// Runs the next `count` calls in order, neighbours that only read together.
    pub async fn run(&mut self, count: usize, toolbox: &Toolbox) {
        let caller = self.caller;
        let both_read = |a: &ToolCall, b: &ToolCall| toolbox.only_reads(&a.name) && toolbox.only_reads(&b.name);
        let groups: Vec<_> = self.unanswered()[..count].chunk_by(both_read).collect();
        for group in groups {
            let running: Vec<_> = group.iter().map(|call| caller.run(call, toolbox)).collect();
            let mut running = futures::stream::iter(running).buffered(CALLS_AT_ONCE);
            while let Some((result, waited)) = running.next().await {
                self.add(result);
                self.waited |= waited;
            }
        }
    }

    /// All results, shortened together if the context has no room for them.
    pub fn finish(mut self) -> Vec<ToolResult> {
        let conversation = self.caller.conversation;
        let room = conversation.room(FULL_WITH_RESULTS);
        if self.results.iter().map(|result| result.text.len()).sum::<usize>() > room {
            let texts = self.results.iter_mut().map(|result| &mut result.text).collect();
            text::share(texts, room, "Shortened to fit your context.");
            let messages = vec![Message::Tools { results: self.results.clone() }];
            conversation.store(|| StoredStep::Rewritten { keep: conversation.length(), messages });
        }
        self.results
    }
}

impl Caller<'_> {
    /// The result of `call`, and whether it waited.
    async fn run(self, call: &ToolCall, toolbox: &Toolbox) -> (ToolResult, bool) {
        let monitor = &self.environment.monitor;
        let tool_call = self.record_start(call);
        if !toolbox.runs_given_commands(&call.name) {
            *monitor.caller.lock() = Some(ToolCaller { tool_call, tool: self.preview(&call.name) });
        }
        let output = self.output(call, toolbox).await;
        monitor.caller.lock().take_if(|caller| caller.tool_call == tool_call);

        let waited = output.as_ref().is_ok_and(|output| output.waited);
        let mut result = match output {
            Ok(ToolOutput { text, images, .. }) => ToolResult { images, ..signature::result(call, Ok(text)) },
            Err(error) => signature::result(call, Err(error)),
        };
        // Redacted before it is cut, so that no half of a secret is left.
        result.text = text::shorten(&monitor.engine.secrets.redact(&result.text), LONGEST_RESULT).into();
        self.record_end(tool_call, call, &result);
        (result, waited)
    }

    async fn output(self, call: &ToolCall, toolbox: &Toolbox) -> Result<ToolOutput, String> {
        // A call whose start could not be stored would be made again.
        self.environment.engine().owner.healthy().map_err(|error| error.to_string())?;
        if self.is_resumed && call.arguments.contains(REDACTED) {
            return Err(NOT_STORED.into());
        }
        toolbox.call(&call.name, &call.arguments, &self.environment.host).await
    }

    /// Returns the call's id.
    fn record_start(self, call: &ToolCall) -> u64 {
        let tool_call = self.environment.engine().next_tool_call();
        let speaker = self.conversation.speaker.clone();
        let tool = self.preview(&call.name);
        let args = self.preview(&gist(&call.arguments));
        self.environment.monitor.record(Event::ToolStarted { tool_call, speaker, tool, args });
        self.conversation.store(|| StoredStep::Began { id: call.id.clone(), tool_call });
        tool_call
    }

    fn record_end(self, tool_call: u64, call: &ToolCall, result: &ToolResult) {
        let speaker = self.conversation.speaker.clone();
        let tool = self.preview(&call.name);
        let text = self.preview(&result.text);
        self.environment.monitor.record(Event::ToolEnded { tool_call, speaker, tool, failed: result.failed, text });
    }

    fn preview(self, text: &str) -> String {
        text::preview(&self.environment.engine().secrets.redact(text), PREVIEW)
    }
}

/// What a person would want to see of a call's arguments: the command, the pattern or the path, if it has one.
fn gist(arguments: &str) -> String {
    let args: Value = serde_json::from_str(arguments).unwrap_or_default();
    ["command", "pattern", "path"].iter().find_map(|key| args[key].as_str()).unwrap_or(arguments).into()
}
