//! Exit status 0 means that the delivered change does the job.

mod audit;
mod commands;
mod fixed_tree;
mod guards;
mod ignored;

use serde_json::{Value, json};

use crate::mock::{self, Answer, Mock, Seen};
use crate::support::Project;

/// A model whose one worker makes `calls`, a turn each, and whose auditors pass what `passes` does.
fn model(calls: &[Value], passes: impl Fn(&Seen) -> bool + Send + Sync + 'static) -> Mock {
    let calls = calls.to_vec();
    Mock::auditing(move |seen| {
        Answer::Reply(if seen.offers("verdict") {
            mock::call("verdict", json!({"pass": passes(seen), "evidence": "As the request shows."}))
        } else if seen.offers("thread") {
            let dispatch = json!({"name": "w", "action": "Work."});
            if seen.turn() == 0 { mock::call("thread", dispatch) } else { mock::say("Done.") }
        } else {
            let call = calls.get(seen.turn()).and_then(|call| call.as_object()?.iter().next());
            call.map_or(mock::say("Did it."), |(tool, arguments)| mock::call(tool, arguments.clone()))
        })
    })
}

/// The same, with a worker that runs `command` and auditors that pass anything.
fn lenient(command: &str) -> Mock {
    model(&[crate::workspace::shell(command)], |_| true)
}

/// All that the first auditor of the objective was told.
#[track_caller]
fn audit_request(mock: &Mock) -> String {
    mock.log().requests.iter().find(|seen| seen.audits_objective()).expect("nobody audited the objective").text()
}

/// A project whose job has `keys` beside an objective.
fn job(keys: &str, mock: &Mock) -> Project {
    Project::served(&format!("objective: Do it.\n{keys}\n"), mock)
}
