//! The orchestrator's tools. None of them touches a file or runs a command.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::desk::Seat;
use super::signature::{self, Signature};
use super::{Engine, Halt, Setup, batch, recall, scheduler};
use crate::context::show;
use crate::message::{Message, ToolCall, ToolResult, ToolSpec};
use crate::outcome::Status;
use crate::plugin::Gate;
use crate::session::{Event, State};
use crate::text;
use crate::thread::Dispatch;

const THREAD: &str = "thread";
const ASKED: &str = "Asked. The user's answer follows.";
/// The plan survives every compaction whole, so it cannot be of any length.
const LONGEST_PLAN: usize = 20_000;

pub(super) struct Planning(Vec<Signature>);

/// What came of the orchestrator's calls, and how one of them ends the run.
pub(super) type Planned = (Vec<ToolResult>, Option<(Status, String)>);

impl Planning {
    pub fn new(setup: &Setup) -> Self {
        let names = json!({"type": "array", "items": {"type": "string"}});
        let mut thread = json!({
            "name": {"type": "string"}, "action": {"type": "string"}, "threads": names, "skills": names,
            "timeout": {"type": "integer"}, "read_only": {"type": "boolean"}, "light": {"type": "boolean"},
        });
        if setup.targets.len() > 1 {
            thread["on"] = json!({"type": "string"});
        }
        let text = |name: &str| json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]});
        let specs = [
            ToolSpec::new(
                THREAD,
                "Dispatch a worker on a new or existing thread, named like impl/parser. threads: its sources. \
                 timeout: seconds. light: a cheaper model, for easy work.",
                json!({"type": "object", "properties": thread, "required": ["name", "action"]}),
            ),
            ToolSpec::new("threads", "List the threads.", json!({"type": "object", "properties": {}})),
            recall::spec(),
            ToolSpec::new("plan", "Replace your plan. The user sees it, and it outlasts your context.", text("text")),
            ToolSpec::new("ask_user", "Pause the job until the user answers, maybe for hours.", text("question")),
            ToolSpec::new("give_up", "End a job that cannot be done.", text("reason")),
        ];
        Self(specs.into_iter().map(Signature::new).collect())
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.0.iter().map(|signature| signature.spec.clone()).collect()
    }

    /// Answers the calls of one reply in about `room` bytes. Its `thread` calls are one batch.
    pub async fn run(&self, calls: &[ToolCall], seat: &Seat, room: usize) -> Result<Planned, Halt> {
        let engine = &seat.desk.engine;
        let dispatches: Vec<_> = calls.iter().filter(|call| call.name == THREAD).collect();
        let mut outcomes = vec![];
        let mut end = None;
        for call in calls {
            let other = || self.other(call, engine, room / calls.len(), dispatches.is_empty(), &mut end);
            outcomes.push((call.name != THREAD).then(other));
        }
        let mut episodes = self.batch(&dispatches, seat).await?.into_iter();
        let outcomes = outcomes.into_iter().filter_map(|outcome| outcome.or_else(|| episodes.next()));
        let mut results: Vec<_> =
            calls.iter().zip(outcomes).map(|(call, said)| signature::result(call, said)).collect();
        let texts = results.iter_mut().map(|result| &mut result.text).collect();
        text::share(texts, room, "Shortened: `thread_read` gives the rest.");
        if !dispatches.is_empty() {
            let restored = engine.restore().await?;
            let notes = restored.put_back.iter().chain(&restored.stuck).take(20);
            if let Some(last) = results.last_mut() {
                last.text.extend(notes.map(|note| format!("\n{note}")));
            }
        }
        Ok((results, end))
    }

    /// The question with which `history` ends. It is read from there, since a crash may have come before the outcome.
    pub fn question(&self, history: &[Message]) -> Option<String> {
        let [.., Message::Assistant(reply), Message::Tools { results }] = history else { return None };
        let (call, _) = reply.calls.iter().zip(results).find(|(_, result)| result.text == ASKED)?;
        Some(self.parse::<Value>(call).ok()?["question"].as_str()?.into())
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, call: &ToolCall) -> Result<T, String> {
        let signature = self.0.iter().find(|signature| signature.spec.name == call.name);
        let unknown = || signature::unknown(&call.name, self.0.iter().map(|signature| &signature.spec));
        signature
            .ok_or_else(|| unknown() + " Only workers can act: dispatch one with `thread`.")?
            .parse(&call.arguments)
    }

    fn other(
        &self,
        call: &ToolCall,
        engine: &Engine,
        room: usize,
        alone: bool,
        end: &mut Option<(Status, String)>,
    ) -> Result<String, String> {
        let args: Value = self.parse(call)?;
        let said = |key: &str| args[key].as_str().unwrap_or_default().to_owned();
        let (status, text, result) = match call.name.as_str() {
            "threads" => return Ok(list(&engine.owner.state(), room).unwrap_or("There are no threads yet.".into())),
            "thread_read" => return recall::read(engine, self.parse(call)?, room.saturating_sub(100).max(500)),
            "plan" if said("text").len() > LONGEST_PLAN => return Err(format!("Keep it under {LONGEST_PLAN} bytes.")),
            "plan" => {
                engine.owner.record(Event::Planned { text: said("text") });
                return Ok("Saved.".into());
            }
            "ask_user" => (Status::Waiting, said("question"), ASKED),
            _ => (Status::NotAccepted, format!("the orchestrator gave up: {}", said("reason")), "The run has ended."),
        };
        if !alone || end.is_some() {
            return Err(format!("Ignored: call `{}` in a reply of its own, if you still want to.", call.name));
        }
        if !engine.owner.state().new_messages().is_empty() {
            return Err("Ignored, since the user has just written. Read that first.".into());
        }
        *end = Some((status, text));
        Ok(result.into())
    }

    /// Runs the batch of `calls`, or goes on with it if it began in an earlier run, and answers each.
    async fn batch(&self, calls: &[&ToolCall], seat: &Seat) -> Result<Vec<Result<String, String>>, Halt> {
        let engine = &seat.desk.engine;
        let is_new = !calls.is_empty() && engine.owner.state().batch.is_none();
        if is_new && let Err(faults) = self.open(calls, seat).await {
            let faults: Vec<_> = faults.iter().take(20).map(|fault| format!("- {fault}")).collect();
            let faults = faults.join("\n");
            engine.log(None, format!("A batch was rejected:\n{faults}"));
            let first = format!(
                "The batch was rejected, and none of it started. Fix this, then send all of it again:\n{faults}"
            );
            let others = std::iter::repeat_n("Not started: see the first `thread` result.".into(), calls.len() - 1);
            return Ok(std::iter::once(first).chain(others).map(Err).collect());
        }
        scheduler::run(engine).await?;
        latest_entries(engine)
    }

    async fn open(&self, calls: &[&ToolCall], seat: &Seat) -> Result<(), Vec<String>> {
        let engine = &seat.desk.engine;
        let mut dispatches = vec![];
        let mut denied = BTreeMap::new();
        let mut faults = vec![];
        let setup = engine.setup();
        for (number, call) in (1..).zip(calls) {
            match self.parse::<Dispatch>(call) {
                Ok(dispatch) => dispatches.push(dispatch),
                Err(fault) => faults.push(format!("Call {number}: {fault}")),
            }
        }
        if !faults.is_empty() {
            return Err(faults);
        }
        for dispatch in &mut dispatches {
            for hook in &setup.plugins.hooks {
                let gate = hook.dispatch(dispatch, &seat.host).await;
                if let Gate::Deny(reason) = gate.unwrap_or_else(|e| Gate::Deny(Halt::hook("dispatch", e).to_string())) {
                    denied.insert(dispatch.name.clone(), reason);
                    break;
                }
            }
        }
        engine.owner.record_with(|state| {
            faults = batch::faults(&dispatches, state, &setup);
            faults.is_empty().then(|| Event::BatchStarted { batch: state.summary.batches + 1, dispatches, denied })
        });
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

/// What each dispatch of the open batch left, with what any interrupted tries at it left before.
fn latest_entries(engine: &Engine) -> Result<Vec<Result<String, String>>, Halt> {
    let firsts: Vec<_> = {
        let state = engine.owner.state();
        let names = state.batch.iter().flat_map(|batch| &batch.dispatches).map(|dispatch| &dispatch.name);
        names.map(|name| (name.clone(), state.threads.get(name).map_or(0, |thread| thread.first_try))).collect()
    };
    let mut shown = vec![];
    for (name, first) in firsts {
        let entries = (first + 1..).zip(engine.owner.entries(&name, first)?);
        shown.push(Ok(entries.map(|(number, entry)| show(&entry, number, false)).collect::<Vec<_>>().join("\n")));
    }
    Ok(shown)
}

/// The threads in about `room` bytes, a line each; if they do not all fit, the newest.
pub(super) fn list(state: &State, mut room: usize) -> Option<String> {
    let mut lines = vec![];
    for (name, thread) in state.threads.iter().rev() {
        let last = thread.endings.last().map_or("dispatched", |ending| ending.as_str());
        let line = format!("- {name}: {} episodes; last {last}: {}", thread.endings.len(), thread.action);
        let Some(left) = room.checked_sub(line.len() + 1) else {
            lines.push(format!("({} older threads are not listed)", state.threads.len() - lines.len()));
            break;
        };
        room = left;
        lines.push(line);
    }
    lines.reverse();
    (!lines.is_empty()).then(|| lines.join("\n"))
}
