//! The rules of the engine, through the binary.

mod acceptance;
mod batches;
mod calls;
mod context;
mod endings;
mod terminal;

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use crate::mock::{self, Answer, Format, Mock, Reply, Said, Seen};

const JOB: &str = "objective: Do the work.";

/// A dispatch whose action is `ACT:name`.
fn thread(name: &str, sources: &[&str]) -> Value {
    json!({"name": name, "action": format!("ACT:{name}"), "threads": sources})
}

fn shell(command: &str) -> Reply {
    mock::call("shell", json!({"command": command}))
}

/// What follows the last `ACT:` in a worker's assignment.
fn action(seen: &Seen) -> String {
    let assignment = seen.said.iter().find_map(|said| if let Said::User(text) = said { Some(text) } else { None });
    assignment.and_then(|text| text.rsplit_once("ACT:")).map(|(_, action)| action.trim().into()).unwrap_or_default()
}

/// An orchestrator that sends `batches` and then says `Done.`, with `others` answering workers and auditors.
fn model(batches: Vec<Vec<Value>>, others: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Mock {
    Mock::start(Format::Chat, move |seen| {
        let plan = || batches.get(seen.turn()).map_or(mock::say("Done."), |batch| mock::calls("thread", batch.clone()));
        Answer::Reply(if seen.offers("thread") { plan() } else { others(seen) })
    })
}

/// A worker that hands off at once.
fn brief(seen: &Seen) -> Reply {
    mock::say(format!("episode of {}", action(seen)))
}

fn orchestrator(mock: &Mock) -> Vec<Seen> {
    mock.log().requests.iter().filter(|seen| seen.offers("thread")).cloned().collect()
}

fn workers(mock: &Mock, act: &str) -> Vec<Seen> {
    mock.log().requests.iter().filter(|seen| seen.offers("shell") && action(seen) == act).cloned().collect()
}

/// Names that the model's side of a test notes down, and can wait for.
#[derive(Clone, Default)]
struct Marks(Arc<Mutex<Vec<String>>>);

impl Marks {
    fn add(&self, mark: &str) {
        self.0.lock().unwrap().push(mark.into());
    }

    fn wait(&self, mark: &str) {
        crate::support::eventually(mark, || self.0.lock().unwrap().iter().any(|known| known == mark));
    }
}

/// Asserts that `parts` are in `text`, in this order.
#[track_caller]
fn in_order(text: &str, parts: &[&str]) {
    parts
        .iter()
        .fold(text, |rest, part| rest.split_once(part).unwrap_or_else(|| panic!("no {part:?} in order in:\n{text}")).1);
}
