//! Sessions: their commands, their steering, and what they survive.

mod commands;
mod crashes;
mod damage;
mod format;
mod resuming;
mod signals;
mod soak;
mod steering;
mod steps;

use std::fs;
use std::path::Path;

use serde_json::{Value, json};

use crate::mock::{self, Format, Mock, Reply, Seen};
use crate::support::{Project, eventually};

const JOB: &str = "objective: Do the work.";
const DONE: &str = "orchestrator: [Done.]";

/// Goes on until the file `go` exists, or the project is gone.
const HOLD: &str = "touch $SIGNALS/begun; while [ -e $SIGNALS/begun -a ! -e $SIGNALS/go ]; do sleep 0.05; done";

fn shell(command: &str) -> Reply {
    mock::call("shell", json!({"command": command}))
}

/// Dispatches whose actions are `Be NAME.`, each with the one before as its source.
fn chain(names: &[&str]) -> Reply {
    let source = |index: usize| &names[index.saturating_sub(1)..index];
    let dispatch = |(index, name)| json!({"name": name, "action": format!("Be {name}."), "threads": source(index)});
    mock::calls("thread", names.iter().enumerate().map(dispatch))
}

fn is_orchestrator(seen: &Seen) -> bool {
    seen.offers("thread")
}

/// The thread of a worker's request.
fn thread(seen: &Seen) -> Option<String> {
    let action = seen.text().rsplit_once("# Your action\nBe ")?.1.to_owned();
    Some(action.split_once('.')?.0.into())
}

/// A model with one batch: `quick`, then `slow`, which is held and leaves a process astray, then `last`.
fn model(format: Format) -> Mock {
    Mock::start(format, |seen| {
        mock::Answer::Reply(match (thread(seen).as_deref(), seen.turn()) {
            (None, 0) => chain(&["quick", "slow", "last"]),
            (None, _) => mock::say("Done."),
            (Some("slow"), 0) => shell(&format!("echo slow >> ran; setsid sleep 1000 & {HOLD}")),
            (Some(name), 0) => shell(&format!("echo {name} >> ran")),
            (Some(name), _) => mock::say(format!("The episode of {name}.")),
        })
    })
}

/// A project with [`model`].
fn held() -> (Project, Mock) {
    let mock = model(Format::Chat);
    (Project::served(JOB, &mock), mock)
}

fn requests(mock: &Mock, of: Option<&str>) -> Vec<Seen> {
    mock.log().requests.iter().filter(|seen| thread(seen).as_deref() == of).cloned().collect()
}

#[track_caller]
fn status(project: &Project) -> Value {
    project.nac("status --json").exits(0).json()
}

#[track_caller]
fn id(project: &Project) -> String {
    status(project)["id"].as_str().unwrap().into()
}

fn endings(project: &Project, thread: &str) -> Vec<Value> {
    project.entries(thread).iter().map(|entry| entry["ending"].clone()).collect()
}

#[track_caller]
fn all_processes_end(project: &Project) {
    eventually("every process to end", || project.processes().is_empty());
}

fn journal(session: &Path) -> String {
    fs::read_to_string(session.join("journal.jsonl")).unwrap()
}

/// The whole lines of JSON in `text`.
fn events(text: &str) -> Vec<Value> {
    let whole = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
    whole.map(|line| serde_json::from_str(line).unwrap()).collect()
}
