//! Checkpoints and all that rests on them, through `nac` itself.

mod evidence;
mod protect;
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

/// Starts the job, and kills nac once a command has made the file `ready`.
fn crash(project: &Project) {
    let run = project.spawn("job job.yaml");
    project.wait_for("ready");
    run.signal(Signal::KILL);
    run.wait();
    crate::support::eventually("its processes to end", || project.processes().is_empty());
}
