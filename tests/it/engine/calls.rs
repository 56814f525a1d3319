//! Calls that are malformed, unknown or many.

use super::*;
use crate::support::{Project, has};

fn raw(calls: &[(&str, &str)]) -> Reply {
    Reply { calls: calls.iter().map(|&(tool, args)| (tool.into(), args.into())).collect(), ..Reply::default() }
}

#[test]
fn a_bad_call_is_an_error_that_the_model_can_act_on_and_is_never_run() {
    let mock = model(vec![vec![thread("a", &[])]], |seen| match seen.turn() {
        0 => raw(&[
            ("shell", r#"{"command": "touch ran"#),
            ("shel", r#"{"command": "touch ran"}"#),
            ("shell", r#"{"command": "touch ran", "timeot": 5}"#),
            ("shell", r#"{"command": ["touch", "ran"]}"#),
            ("shell", r#""touch ran""#),
            ("write", r#"{"path": "ran"}"#),
            ("thread", r#"{"name": "b", "action": "touch ran"}"#),
        ]),
        _ => brief(seen),
    });
    let project = Project::served(JOB, &mock);
    project.run().exits(0);
    let advice = [
        "invalid JSON",
        "no tool `shel`. Did you mean `shell`?",
        "unknown `timeot` (did you mean `timeout`?)",
        "`command`: ",
        "must be a JSON object",
        "content",
        "no tool `thread`",
    ];
    in_order(&workers(&mock, "a")[1].news(), &advice);
    assert!(!project.path("ran").exists());
}

#[test]
fn calls_that_change_things_run_in_the_order_given() {
    let mock = model(vec![vec![thread("a", &[])]], |seen| match seen.turn() {
        0 => raw(&[
            ("write", r#"{"path": "f", "content": "one"}"#),
            ("read", r#"{"path": "f"}"#),
            ("grep", r#"{"pattern": "^one"}"#),
            ("shell", r#"{"command": "echo two > f"}"#),
            ("read", r#"{"path": "f"}"#),
        ]),
        _ => brief(seen),
    });
    Project::served(JOB, &mock).run().exits(0);
    in_order(&workers(&mock, "a")[1].news(), &["one", "f", "one", "two"]);
}

#[test]
fn the_orchestrator_cannot_act_but_can_plan_and_read() {
    let mock = Mock::start(Format::Chat, |seen| {
        Answer::Reply(match seen.turn() {
            _ if !seen.offers("thread") => brief(seen),
            0 => raw(&[("shell", r#"{"command": "touch ran"}"#), ("plan", r#"{"text": "First a."}"#)]),
            1 => raw(&[("thread", &thread("impl/a", &[]).to_string()), ("give_up", r#"{"reason": "no"}"#)]),
            2 => raw(&[
                ("threads", "{}"),
                ("thread_read", r#"{"name": "impl/a"}"#),
                ("thread_read", r#"{"name": "impl/b"}"#),
            ]),
            _ => mock::say("Done."),
        })
    });
    let project = Project::served(JOB, &mock);
    project.run().exits(0);
    let requests = orchestrator(&mock);
    has(&requests[1].news(), "Only workers can act");
    has(&requests[2].news(), "call `give_up` in a reply of its own");
    in_order(&requests[3].news(), &["- impl/a: ", "episode of impl/a", "did you mean `impl/a`?"]);
    assert_eq!(project.events("planned")[0]["text"], "First a.");
    assert!(!project.path("ran").exists());
}

#[test]
fn arguments_whose_meaning_is_plain_are_taken_in_any_spelling() {
    let dispatch = json!({"name": "a", "action": "ACT:a", "threads": "first", "timeout": "600.0", "light": null});
    let mock = model(vec![vec![thread("first", &[]), dispatch]], |seen| match seen.turn() {
        0 if action(seen) == "a" => raw(&[
            ("write", r#"{"path": ["f"], "content": "one\ntwo\nthree\n"}"#),
            ("edit", r#"{"path": "f", "edits": "[{\"old\": \"one\", \"new\": \"1\", \"all\": \"True\"}]"}"#),
            ("edit", r#"{"path": "f", "edits": {"old": "two", "new": 3.10, "all": null}}"#),
            ("read", r#"{"path": "f", "offset": 2.0, "limit": 1}"#),
            ("read", r#""{\"path\": \"f\", \"offset\": \"3\", \"limit\": \"\", \"numbered\": 1}""#),
            ("echo", r#"{"words": "5", "count": "2"}"#),
        ]),
        _ => brief(seen),
    });
    let script = "nac.tool { name = 'echo', description = 'Echo.', params = { words = 'string[]', count = 'integer' },
        run = function(args) return `{type(args.words[1])} and {type(args.count)}` end }";
    let project = Project::served("{objective: Work., scripts: [t.lua]}", &mock).file("t.lua", script);
    project.run().exits(0);
    let requests = workers(&mock, "a");
    has(&requests[0].text(), "episode of first");
    in_order(&requests[1].news(), &["3.10\n[lines 2-2", "3\tthree", "string and number"]);
    assert_eq!(project.read("f"), "1\n3.10\nthree\n");
}
