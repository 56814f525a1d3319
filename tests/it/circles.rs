//! Agents that get nowhere: circles and empty replies.

use serde_json::{Value, json};

use crate::mock::{Format, Mock, Reply, Seen, call, say};
use crate::support::{Project, has, lacks};

const WARNING: &str = "going round in circles";

/// Runs one worker that replies as `worker` does. Gives what it last saw, and what the orchestrator heard of it.
fn dispatched(worker: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> (Seen, String) {
    let mock = Mock::start(Format::Chat, move |seen| match (seen.action(), seen.turn()) {
        (Some(_), _) => worker(seen).into(),
        (None, 0) => call("thread", json!({"name": "a", "action": "Act."})).into(),
        _ => say("Done.").into(),
    });
    Project::served("objective: Go.", &mock).run().exits(0);
    let last = mock.log().requests.iter().rfind(|seen| seen.action().is_some()).unwrap().clone();
    (last, mock.last().news())
}

fn shell(command: &str) -> Reply {
    call("shell", json!({"command": command}))
}

#[test]
fn a_worker_in_a_circle_is_warned_then_stopped_and_the_orchestrator_is_told_why() {
    let circles: [fn(&Seen) -> Reply; 5] = [
        |_| shell("false"),
        |_| shell("echo fine"),
        |_| call("no_such_tool", json!({})),
        |_| shell("echo \"1 failed in 0.$(date +%N)s\""),
        |seen| shell(["echo a > file", "cat file", "echo b > file"][seen.turn() % 3]),
    ];
    for circle in circles {
        let (last, heard) = dispatched(circle);
        has(&last.text(), WARNING);
        assert!(last.turn() <= 15);
        has(&heard, "it went round in circles");
    }
}

#[test]
fn a_worker_that_heeds_the_warning_finishes() {
    let (_, heard) = dispatched(|seen| if seen.news().contains(WARNING) { say("Blocked.") } else { shell("false") });
    has(&heard, "status=\"finished\"");
}

#[test]
fn polling_and_real_progress_are_no_circle() {
    fn process(seen: &Seen, poll: Value) -> Reply {
        call(
            "process",
            if seen.turn() == 0 { json!({"action": "start", "name": "p", "command": "sleep 600"}) } else { poll },
        )
    }
    let honest: [fn(&Seen) -> Reply; 5] = [
        |seen| process(seen, json!({"action": "wait", "name": "p", "timeout": 0.05})),
        |seen| process(seen, json!({"action": "read", "name": "p"})),
        |_| shell("true || sleep 30; echo PENDING"),
        |_| shell("echo line >> file; wc -l file"),
        |seen| if seen.turn() % 2 == 0 { shell("false") } else { shell(&format!("echo {} > file", seen.turn())) },
    ];
    for worker in honest {
        let (last, heard) = dispatched(move |seen| if seen.turn() < 14 { worker(seen) } else { say("Over.") });
        lacks(&last.text(), WARNING);
        has(&heard, "Over.");
    }
}

#[test]
fn an_empty_reply_gets_one_nudge() {
    let (_, heard) = dispatched(|seen| say(if seen.news().contains("was empty") { "Here." } else { " " }));
    has(&heard, "Here.");
    let (last, heard) = dispatched(|_| say(""));
    assert_eq!(last.text().matches("was empty").count(), 1);
    has(&heard, "also after a nudge");
}

#[test]
fn the_orchestrator_has_the_same_guards() {
    let again = call("thread", json!({"name": "a", "action": "Act."}));
    for (reply, warning, reason) in
        [(again, WARNING, "circles"), (call("threads", json!({})), WARNING, "circles"), (say(""), "was empty", "nudge")]
    {
        let mock =
            Mock::start(Format::Chat, move |seen| seen.action().map_or(reply.clone(), |_| say("No luck.")).into());
        Project::served("objective: Go.", &mock).run().exits(1).says(reason);
        assert!(mock.log().requests.iter().any(|seen| seen.news().contains(warning)));
    }
}
