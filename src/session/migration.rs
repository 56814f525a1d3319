//! Turns the lines of a journal of format 1 into those of the present format, one for one, and its checkpoints
//! likewise.
//!
//! Format 1 had no ids, and held some facts only as English. This is the one place that knows how it paired events
//! and how it worded them.

use std::collections::{HashMap, VecDeque};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value, json};

use super::event::FORMAT;

/// The result by which format 1 marked a question to the user.
const ASKED: &str = "Asked. The user's answer follows.";
/// The line by which format 1 kept the policy's protected paths apart from the job's.
const APART: &str = "# and apart from those";

static RELAYED: LazyLock<Option<Regex>> = LazyLock::new(|| {
    Regex::new(r"(?m)^The user wrote message (\d+) to the thread `(.+)`, and no worker has read it:$").ok()
});

/// What it takes to understand the next line, given all before it.
#[derive(Debug, Default)]
pub(super) struct Migration {
    last_dispatch: u64,
    last_tool_call: u64,
    /// The dispatches of the latest batch, by thread.
    dispatches: HashMap<String, u64>,
    /// The tool calls that have not returned, oldest first, by speaker and tool.
    open_calls: HashMap<(String, String), VecDeque<u64>>,
    /// By thread: the plugin's tool that its worker last called, unless it has run a command of its own since.
    callers: HashMap<String, Value>,
    /// The calls in the orchestrator's last reply.
    calls: Vec<Value>,
}

impl Migration {
    /// Rewrites `line`. One that makes no sense is left for the reader to refuse.
    pub fn upgrade(&mut self, line: &mut Value) {
        let Some(fields) = line.as_object() else { return };
        let kind = fields.get("event").map(text).unwrap_or_default();
        let thread = thread_of(line);
        match kind.as_str() {
            "session_created" => line["format"] = FORMAT.into(),
            "job_loaded" => split_protection(&mut line["job"]),
            "run_started" => self.open_calls.clear(),
            "batch_started" => self.number_dispatches(line),
            "dispatch_started" => {
                self.callers.remove(&thread);
            }
            "tool_started" => self.begin_tool_call(line, &thread),
            "tool_ended" => {
                let open = self.open_calls.entry(call_key(line)).or_default();
                line["tool_call"] = open.pop_front().unwrap_or_default().into();
            }
            "command_started" => line["by"] = self.callers.get(&thread).cloned().into(),
            "dispatch_ended" => {
                let speaker = json!({"worker": thread}).to_string();
                self.open_calls.retain(|(caller, _), _| *caller != speaker);
            }
            "said" => self.read_message(line),
            _ => {}
        }
        // A message to a thread is the thread's, whichever of its workers reads it.
        if let Some(id) = self.dispatches.get(&thread).filter(|_| kind != "steered") {
            line["dispatch"] = (*id).into();
        }
    }

    fn number_dispatches(&mut self, line: &mut Value) {
        self.dispatches.clear();
        for dispatch in line["dispatches"].as_array_mut().into_iter().flatten().filter(|it| it.is_object()) {
            self.last_dispatch += 1;
            dispatch["id"] = self.last_dispatch.into();
            self.dispatches.insert(text(&dispatch["name"]), self.last_dispatch);
        }
    }

    fn begin_tool_call(&mut self, line: &mut Value, thread: &str) {
        self.last_tool_call += 1;
        line["tool_call"] = self.last_tool_call.into();
        self.open_calls.entry(call_key(line)).or_default().push_back(self.last_tool_call);
        if line["tool"] == "shell" || line["tool"] == "process" {
            self.callers.remove(thread);
        } else {
            self.callers.insert(thread.into(), json!({"tool_call": self.last_tool_call, "tool": line["tool"]}));
        }
    }

    fn read_message(&mut self, line: &mut Value) {
        let message = &line["message"];
        match message["from"].as_str() {
            Some("assistant") => self.calls = message["calls"].as_array().cloned().unwrap_or_default(),
            Some("tools") => line["question"] = self.question(message).into(),
            // What passes on the user's own words may quote anything.
            _ if line["delivered"].is_null() => line["relayed"] = relayed(&text(&message["text"])).into(),
            _ => {}
        }
    }

    fn question(&self, message: &Value) -> Option<Value> {
        let index = message["results"].as_array()?.iter().position(|result| result["text"] == ASKED)?;
        let arguments: Value = serde_json::from_str(self.calls.get(index)?["arguments"].as_str()?).ok()?;
        arguments.get("question").cloned()
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().into()
}

/// The thread that `line` names; empty if there is none.
fn thread_of(line: &Value) -> String {
    let places = ["/thread", "/entry/thread", "/speaker/worker", "/speaker/ask"];
    places.iter().find_map(|place| line.pointer(place)).map(text).unwrap_or_default()
}

fn call_key(line: &Value) -> (String, String) {
    (line["speaker"].to_string(), text(&line["tool"]))
}

fn relayed(message: &str) -> Map<String, Value> {
    let notes = RELAYED.iter().flat_map(|pattern| pattern.captures_iter(message));
    notes.filter_map(|note| Some((note[2].to_owned(), note[1].parse::<usize>().ok()?.into()))).collect()
}

fn protected_lists(lines: &[Value]) -> Vec<&[Value]> {
    lines.split(|line| line == APART).collect()
}

fn split_protection(job: &mut Value) {
    let Some(lines) = job.get("protect").and_then(Value::as_array).cloned() else { return };
    let mut lists = protected_lists(&lines).into_iter();
    job["protect"] = lists.next().unwrap_or_default().into();
    job["policy_protect"] = lists.collect::<Vec<_>>().into();
}
