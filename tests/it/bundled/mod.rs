//! The bundled templates, each run by name in a project of its own: on good work, and on work that it must refuse.

mod code_review;
mod experiments;
mod laundry_list;
mod optimize;
mod port_to_rust;
mod reproduce_paper;

use serde_json::{Value, json};

use crate::support::Project;

/// An orchestrator's reply that dispatches these threads.
fn dispatch(names: &[&str]) -> Value {
    json!({"calls": Vec::from_iter(names.iter().map(|name| json!({"thread": {"name": name, "action": "Do it."}})))})
}

/// The replies of a worker that runs `command`.
fn running(command: &str) -> Value {
    json!([{"calls": [{"shell": {"command": command}}]}, "Done."])
}

/// The replies of an auditor.
fn verdict(pass: bool) -> Value {
    json!([{"calls": [{"verdict": {"pass": pass, "evidence": "As read."}}]}])
}

/// A model that has one worker run `command`, and whose auditors pass `criteria`.
fn one_worker(project: Project, command: &str, criteria: &[&str]) -> Project {
    let auditors = Value::from_iter(criteria.iter().map(|name| (*name, verdict(true))));
    let threads = json!({"work": running(command)});
    let replies = json!({"orchestrator": [dispatch(&["work"]), "Done."], "threads": threads, "auditors": auditors});
    project.replies(&replies.to_string())
}
