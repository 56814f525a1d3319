//! Every step of a worker can be reviewed, and stays out of the way of all else.

use super::*;
use crate::support::{has, lacks};

const REPLIES: &str = r#"
orchestrator: [{calls: [{thread: {name: a, action: Act.}}, {thread: {name: b, action: Rest.}}]}, Done., Again.]
threads:
  a:
    - text: I will look.
      calls: [{write: {path: notes, content: "one\n\e[31mtwo\n"}}, {shell: {command: "seq 4000; echo $((6 * 7))-end"}}]
    - calls: [{read: {path: missing}}]
    - The episode of a.
  b: [The episode of b.]
"#;

fn finished() -> Project {
    let project = Project::replaying(JOB, REPLIES);
    project.run().exits(0);
    project
}

#[test]
fn the_full_log_has_every_call_with_its_arguments_and_result() {
    let project = finished();
    let log = project.nac("log --thread a --full").exits(0).never_says("The episode of b.").never_says("\x1b");
    let parts =
        ["Dispatch 1, thread a", "Act.", "I will look.", "path: notes", "> 2000\n", "> 42-end", "does not exist"];
    parts.iter().for_each(|part| has(&log.stdout, part));

    let steps = events(&project.nac("log -t a --full --json").exits(0).stdout);
    let kinds: Vec<_> = steps.iter().map(|step| step["kind"].as_str().unwrap()).collect();
    assert_eq!(kinds, ["told", "said", "call", "call", "call", "said"]);
    assert_eq!(steps[4]["dispatch"], 1);
    assert_eq!(steps[4]["arguments"], r#"{"path":"missing"}"#);
    assert_eq!(steps[4]["result"]["failed"], true);
    assert_eq!(steps[4]["tool_call"], project.events("tool_ended")[2]["tool_call"]);

    project.nac("log --full").exits(0).says("The episode of a.").says("The episode of b.");
    project.nac("log -t b").exits(0).says("b finished").never_says("notes");
    project.nac("log -t aa --full").exits(2).says("there is no thread `aa`; did you mean `a`?");
}

#[test]
fn steps_are_compressed_and_nothing_else_reads_them() {
    let project = finished();
    let folder = project.session().join("steps");
    assert!(!folder.join("dispatch-1.jsonl").exists());
    assert!(fs::metadata(folder.join("ended.gz")).unwrap().len() < 16_000);
    lacks(&journal(&project.session()), "3999");

    // Any read of a step would now fail.
    fs::remove_dir_all(&folder).unwrap();
    fs::write(&folder, "").unwrap();
    for command in ["ls", "status", "log", "episodes", "report --markdown", "resume More."] {
        project.nac(command).exits(0);
    }
    project.nac("log --full").exits(4).says("steps/dispatch-");
}

#[test]
fn the_full_log_can_be_followed() {
    let (project, _mock) = held();
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    let following = project.spawn("log --full --follow");
    eventually("the first episode", || following.so_far().stdout.contains("The episode of quick."));
    project.tell("go");
    running.wait().exits(0);
    let log = following.wait().exits(0).never_says("No result yet").stdout;
    for name in ["quick", "slow", "last"] {
        assert_eq!(log.matches(&format!("command: echo {name} >> ran")).count(), 1, "{log}");
    }
}

#[test]
fn live_output_reaches_followers_but_not_the_journal() {
    let command = format!("echo $((6 * 7))-so-far; {HOLD}; echo over");
    let process = json!({"action": "start", "name": "p", "command": command, "pattern": "over"});
    for call in [json!({"shell": {"command": command}}), json!({"process": process})] {
        let dispatch = json!({"calls": [{"thread": {"name": "a", "action": "Act."}}]});
        let replies = json!({"orchestrator": [dispatch, "Done."], "threads": {"a": [{"calls": [call]}, "Did."]}});
        let project = Project::replaying(JOB, &replies.to_string());
        let running = project.spawn("job job.yaml --json");
        let is_sample = |event: &Value| event["event"] == "output" && event["text"] == "42-so-far\n";
        eventually("a sample", || events(&running.so_far().stdout).iter().any(is_sample));
        project.tell("go");
        running.wait().exits(0);
        assert_eq!(project.events("output"), [""; 0]);
        assert!(!project.session().join("output.json").exists());
    }
}

#[test]
fn programs_started_with_process_are_in_the_evidence() {
    let replies = "
orchestrator: [{calls: [{thread: {name: a, action: Act.}}, {thread: {name: b, action: Wait., threads: [a]}}]}, Done.]
threads:
  a:
    - calls:
        - process: {action: start, name: tests, command: exit 3}
        - process: {action: wait, name: tests}
        - process: {action: start, name: repl, command: echo up; read line; exit 4, pattern: up}
    - Did.
  b: [{calls: [{process: {action: send, name: repl, input: \"\\n\"}}, {process: {action: wait, name: repl}}]}, Saw.]";
    let project = Project::replaying(JOB, replies);
    project.run().exits(0);
    let commands = |thread| project.entries(thread)[0]["evidence"]["commands"].clone();
    let repl = "echo up; read line; exit 4";
    assert_eq!(commands("a"), json!([{"command": "exit 3", "code": 3}, {"command": repl, "code": null}]));
    assert_eq!(commands("b"), json!([{"command": format!("(started earlier) {repl}"), "code": 4}]));
}

#[test]
fn each_model_call_is_recorded_with_its_model_and_any_error() {
    let overloaded = mock::error(503, json!({"message": "try later"}));
    let cut = mock::Answer::Broken(mock::say("Do"), mock::Break::Cut);
    let mock = Mock::scripted(Format::Chat, [overloaded, cut, mock::say("Done.").into()]);
    let project = Project::served(JOB, &mock);
    project.run().exits(0);
    let started = project.events("call_started");
    assert_eq!(Vec::from_iter(started.iter().map(|call| &call["model"])), ["chat/mock"; 3]);
    let ended = project.events("call_ended");
    has(ended[0]["error"].as_str().unwrap(), "try later");
    assert!(ended[1]["error"].is_string() && ended[1]["cut_off"] == true && ended[2]["error"].is_null());
    assert_eq!(status(&project)["unsettled"]["tokens"], started[1]["worst"]["tokens"]);
    project.nac("log").says("A model call failed");
}
