//! Private trees and all that rests on them, through `nac` itself.

mod evidence;
mod history;
mod landing;
mod protect;
mod random;
mod repositories;
mod toolchains;
mod undo;
mod worktree;

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::support::{Project, Ran};

pub const JOB: &str = "objective: Do it.\n";

pub fn shell(command: &str) -> Value {
    json!({"shell": {"command": command}})
}

/// Replies in which each of `batches` is one worker, `t1` and so on, that makes its calls one by one.
pub fn replies(batches: &[&[Value]]) -> String {
    let mut orchestrator = vec![];
    let mut threads = serde_json::Map::new();
    for (index, calls) in batches.iter().enumerate() {
        let name = format!("t{}", index + 1);
        orchestrator.push(json!({"calls": [{"thread": {"name": name, "action": "Act."}}]}));
        threads.insert(name, calls.iter().map(|call| json!({"calls": [call]})).chain([json!("Acted.")]).collect());
    }
    orchestrator.push(json!("Done."));
    json!({"orchestrator": orchestrator, "threads": threads}).to_string()
}

/// A project in which each of `commands` is run by a batch of its own.
pub fn running(job: &str, commands: &[&str]) -> Project {
    let calls: Vec<_> = commands.iter().map(|command| [shell(command)]).collect();
    Project::replaying(job, &replies(&calls.iter().map(|calls| &calls[..]).collect::<Vec<_>>()))
}

pub fn thread(name: &str, more: Value) -> Value {
    let mut dispatch = json!({"name": name, "action": "Act."});
    dispatch.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    json!({"thread": dispatch})
}

/// A project whose orchestrator makes each of `rounds` of calls in one reply. In the workers' `turns`, a text that
/// ends in a full stop is an answer, and any other a command.
pub fn scripted(job: &str, rounds: &[&[Value]], turns: &[(&str, &[&str])]) -> Project {
    let orchestrator: Vec<_> = rounds.iter().map(|calls| json!({"calls": calls})).chain([json!("Done.")]).collect();
    let turn = |text: &&str| if text.ends_with('.') { json!(text) } else { json!({"calls": [shell(text)]}) };
    let threads: serde_json::Map<_, _> =
        turns.iter().map(|(name, turns)| (name.to_string(), turns.iter().map(turn).collect())).collect();
    Project::replaying(job, &json!({"orchestrator": orchestrator, "threads": threads}).to_string())
}

/// The same project, with all its files committed.
pub fn committed(project: Project) -> Project {
    sh(&project, "git config user.name Test; git config user.email test@example.com; git add .; git commit -qm Start");
    project
}

/// A command that waits for the file `name` in `$SIGNALS`.
pub fn until(name: &str) -> String {
    format!("until [ -e $SIGNALS/{name} ]; do sleep .02; done")
}

/// Waits until the dispatch of `thread` has ended.
#[track_caller]
fn has_ended(project: &Project, thread: &str) {
    let is_its = |event: &Value| event["entry"]["thread"] == thread;
    crate::support::eventually(thread, || project.events("dispatch_ended").iter().any(is_its));
}

/// The files in the evidence of a thread's first entry, each as `added PATH` and the like.
pub fn files(project: &Project, thread: &str) -> Vec<String> {
    let entry = project.entries(thread).remove(0);
    let describe = |file: &Value| format!("{} {}", file["change"].as_str().unwrap(), file["path"].as_str().unwrap());
    entry["evidence"]["files"].as_array().unwrap().iter().map(describe).collect()
}

/// Runs a line as the user, in the workspace.
#[track_caller]
pub fn sh(project: &Project, line: &str) -> String {
    Ran::from(project.program("bash").args(["-ec", line]).output().unwrap()).exits(0).stdout
}

/// Starts the job, and kills nac once a command has made the file `ready` in `$SIGNALS`.
fn crash(project: &Project) {
    let run = project.spawn("job job.yaml");
    project.wait_for("ready");
    run.signal(Signal::KILL);
    run.wait();
    crate::support::eventually("its processes to end", || project.processes().is_empty());
}
