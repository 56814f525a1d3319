//! The orchestrator's tools. None of them touches a file or runs a command.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};

use super::environment::Environment;
use super::signature::{self, Signature};
use super::{Engine, Halt, Setup, batch, held, recall, repetition, scheduler};
use crate::context::show;
use crate::message::{ToolCall, ToolResult, ToolSpec};
use crate::outcome::Status;
use crate::plugin::Gate;
use crate::session::{Event, State};
use crate::text;
use crate::thread::{Dispatch, Entry};
use crate::workspace::Fate;

const THREAD: &str = "thread";

/// The plan survives every compaction whole, so it cannot be of any length.
const LONGEST_PLAN: usize = 20_000;

pub(super) struct Planning {
    signatures: Vec<Signature>,
    /// How often held work has landed in this run.
    landed: AtomicU32,
}

/// What came of the orchestrator's calls.
pub(super) struct Planned {
    pub results: Vec<ToolResult>,
    /// Equal if they came to the same as before.
    pub digest: u64,
    /// How one of them ends the run, and why.
    pub end: Option<(Status, String)>,
}

/// What came of one call.
enum Outcome {
    Said(Result<String, String>),
    /// The entries of a dispatch, each with its number in the thread.
    Entries(Vec<(usize, Entry)>),
}

impl Outcome {
    fn text(self) -> Result<String, String> {
        match self {
            Self::Said(said) => said,
            Self::Entries(entries) => {
                let shown: Vec<_> = entries.iter().map(|(number, entry)| show(entry, *number, false)).collect();
                Ok(shown.join("\n"))
            }
        }
    }

    /// Leaves out the number, the time and the cost of an entry, which differ each time.
    fn digest(&self) -> u64 {
        match self {
            Self::Said(Ok(text) | Err(text)) => repetition::digest([text]),
            Self::Entries(entries) => repetition::digest(entries.iter().flat_map(|(_, entry)| {
                let facts = json!([entry.ending, entry.evidence.files, entry.evidence.commands]).to_string();
                [Some(facts), entry.reason.clone(), entry.episode.clone()].into_iter().flatten()
            })),
        }
    }
}

impl Planning {
    pub fn new(setup: &Setup) -> Self {
        let names = json!({"type": "array", "items": {"type": "string"}});
        let mut thread = json!({
            "name": {"type": "string"}, "action": {"type": "string"}, "threads": names, "skills": names,
            "timeout": {"type": "integer"}, "read_only": {"type": "boolean"}, "light": {"type": "boolean"},
            "check": {"type": "string"},
        });
        let can_hold = setup.job.tree.is_private() && !setup.job.read_only;
        if can_hold {
            thread["hold"] = json!({"type": "boolean"});
        }
        if setup.targets.len() > 1 {
            thread["on"] = json!({"type": "string"});
        }
        let text = |name: &str| json!({"type": "object", "properties": {name: {"type": "string"}}, "required": [name]});
        let mut specs = vec![
            ToolSpec::new(
                THREAD,
                "Dispatch a worker on a new or existing thread, named like impl/parser. threads: its sources. \
                 timeout: seconds. light: a cheaper model, for easy work. check: a command that must pass on the \
                 merged work.",
                json!({"type": "object", "properties": thread, "required": ["name", "action"]}),
            ),
            ToolSpec::new("threads", "List the threads.", json!({"type": "object", "properties": {}})),
            recall::spec(),
            ToolSpec::new("plan", "Replace your plan. The user sees it, and it outlasts your context.", text("text")),
            ToolSpec::new("ask_user", "Pause the job until the user answers, maybe for hours.", text("question")),
            ToolSpec::new("give_up", "End a job that cannot be done.", text("reason")),
        ];
        if can_hold {
            specs.push(ToolSpec::new("land", "Land held work.", text("thread")));
            specs.push(ToolSpec::new("drop", "Discard held work.", text("thread")));
        }
        Self { signatures: specs.into_iter().map(Signature::new).collect(), landed: AtomicU32::default() }
    }

    pub fn landed(&self) -> u32 {
        self.landed.load(Ordering::Relaxed)
    }

    pub fn specs(&self) -> Vec<ToolSpec> {
        self.signatures.iter().map(|signature| signature.spec.clone()).collect()
    }

    /// Answers the calls of one reply in about `room` bytes. Its `thread` calls are one batch.
    pub async fn run(&self, calls: &[ToolCall], environment: &Environment, room: usize) -> Result<Planned, Halt> {
        let engine = &environment.monitor.engine;
        let dispatches: Vec<_> = calls.iter().filter(|call| call.name == THREAD).collect();
        let mut end = None;
        let mut others = vec![];
        for call in calls.iter().filter(|call| call.name != THREAD) {
            others.push(Outcome::Said(match call.name.as_str() {
                "land" | "drop" => self.decide_held(call, engine).await?,
                _ => self.other(call, engine, room / calls.len(), dispatches.is_empty(), &mut end),
            }));
        }
        let mut others = others.into_iter();
        let mut dispatched = self.batch(&dispatches, environment).await?.into_iter();
        let mut results = vec![];
        let mut digests = vec![];
        for call in calls {
            let outcomes = if call.name == THREAD { &mut dispatched } else { &mut others };
            if let Some(outcome) = outcomes.next() {
                digests.push(outcome.digest().to_string());
                results.push(signature::result(call, outcome.text()));
            }
        }
        let texts = results.iter_mut().map(|result| &mut result.text).collect();
        text::share(texts, room, "Shortened: `thread_read` gives the rest.");
        if !dispatches.is_empty() {
            let notes = engine.update_checkout().await?;
            if let Some(last) = results.last_mut() {
                last.text.extend(notes.iter().take(20).map(|note| format!("\n{note}")));
            }
        }
        Ok(Planned { results, digest: repetition::digest(digests), end })
    }

    fn parse<T: serde::de::DeserializeOwned>(&self, call: &ToolCall) -> Result<T, String> {
        let signature = self.signatures.iter().find(|signature| signature.spec.name == call.name);
        let unknown = || signature::unknown(&call.name, self.signatures.iter().map(|signature| &signature.spec));
        signature
            .ok_or_else(|| unknown() + " Only workers can act: dispatch one with `thread`.")?
            .parse(&call.arguments)
    }

    async fn decide_held(&self, call: &ToolCall, engine: &Arc<Engine>) -> Result<Result<String, String>, Halt> {
        let args: Value = match self.parse(call) {
            Ok(args) => args,
            Err(fault) => return Ok(Err(fault)),
        };
        // What is held now is the work of this reply's own batch.
        if engine.owner.state().batch.is_some() {
            return Ok(Ok("This was carried out before nac was stopped, and its result is lost.".into()));
        }
        let thread = args["thread"].as_str().unwrap_or_default();
        if call.name == "drop" {
            return held::drop(engine, thread).await;
        }
        let landed = held::land(engine, thread).await?;
        self.landed.fetch_add(landed.is_ok().into(), Ordering::Relaxed);
        Ok(landed)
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
            "ask_user" => (Status::Waiting, said("question"), "Asked. The user's answer follows."),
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
    async fn batch(&self, calls: &[&ToolCall], environment: &Environment) -> Result<Vec<Outcome>, Halt> {
        let engine = &environment.monitor.engine;
        let is_new = !calls.is_empty() && engine.owner.state().batch.is_none();
        if is_new && let Err(faults) = self.open(calls, environment).await {
            let faults: Vec<_> = faults.iter().take(20).map(|fault| format!("- {fault}")).collect();
            let faults = faults.join("\n");
            engine.log(format!("A batch was rejected:\n{faults}"));
            let first = format!(
                "The batch was rejected, and none of it started. Fix this, then send all of it again:\n{faults}"
            );
            let others = std::iter::repeat_n("Not started: see the first `thread` result.".into(), calls.len() - 1);
            return Ok(std::iter::once(first).chain(others).map(|refusal| Outcome::Said(Err(refusal))).collect());
        }
        // What a `dispatch` hook has written.
        environment.tree.end(Fate::Land).await?;
        scheduler::run(engine).await?;
        latest_entries(engine)
    }

    async fn open(&self, calls: &[&ToolCall], environment: &Environment) -> Result<(), Vec<String>> {
        let engine = &environment.monitor.engine;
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
                let gate = hook.dispatch(dispatch, &environment.host).await;
                if let Gate::Deny(reason) = gate.unwrap_or_else(|e| Gate::Deny(Halt::hook("dispatch", e).to_string())) {
                    denied.insert(dispatch.name.clone(), reason);
                    break;
                }
            }
        }
        engine.owner.record_with(|state| {
            faults = batch::faults(&dispatches, state, &setup);
            for (dispatch, id) in dispatches.iter_mut().zip(state.last_ids.dispatch + 1..) {
                dispatch.id = id;
            }
            faults.is_empty().then(|| Event::BatchStarted { batch: state.summary.batches + 1, dispatches, denied })
        });
        if faults.is_empty() { Ok(()) } else { Err(faults) }
    }
}

/// What each dispatch of the open batch left, with what any tries that were lost left before.
fn latest_entries(engine: &Engine) -> Result<Vec<Outcome>, Halt> {
    let firsts: Vec<_> = {
        let state = engine.owner.state();
        let names = state.batch.iter().flat_map(|batch| &batch.dispatches).map(|dispatch| &dispatch.name);
        names.map(|name| (name.clone(), state.threads.get(name).map_or(0, |thread| thread.first_try))).collect()
    };
    let mut outcomes = vec![];
    for (name, first) in firsts {
        let entries = engine.owner.entries(&name, first)?;
        outcomes.push(Outcome::Entries((first + 1..).zip(entries).collect()));
    }
    Ok(outcomes)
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
