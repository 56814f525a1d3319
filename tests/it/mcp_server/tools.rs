//! What each tool does.

use serde_json::{Value, json};

use super::{HELD, connect};
use crate::mock::{Format, Mock, call, say};
use crate::support::{Project, has, lacks};

fn column<'a>(items: &'a Value, key: &str) -> Vec<&'a str> {
    items.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap()).collect()
}

#[test]
fn there_are_twelve_tools_and_none_for_files_or_commands() {
    let project = Project::new();
    let tools = connect(&project).request("tools/list", json!({}))["tools"].take();
    let names = "cancel get_messages get_session_status get_thread_episodes get_thread_events get_thread_steps \
        list_models list_sessions list_templates send_message start_job steer";
    assert_eq!(column(&tools, "name").join(" "), names);
    assert!(tools.to_string().len() < 10_000, "{tools}");
}

#[test]
fn a_job_outlives_the_server_and_another_server_follows_it() {
    let project = Project::new().replies(HELD);
    let job = "objective: Wait.\nacceptance: [{name: went, run: 'ls $SIGNALS/go'}, {name: always, run: 'true'}]";
    let id = connect(&project).call("start_job", json!({"job": job}))["session_id"].take();
    project.wait_for("begun");

    let mut client = connect(&project);
    let status = client.call("get_session_status", json!({"session_id": id, "wait": 0.05}));
    assert_eq!((&status["status"], &status["batch"]["counts"]), (&json!("running"), &json!({"running": 1})));
    has(status["criteria"][0]["output"].as_str().unwrap(), "go");
    let arguments = json!({"session_id": id, "wait": 1e9, "version": status["version"]});
    let waiting = client.send("tools/call", json!({"name": "get_session_status", "arguments": arguments}));
    assert_eq!(
        client.call("list_sessions", json!({}))["sessions"][0]["session_id"],
        id,
        "a wait holds up no other call"
    );
    project.tell("go");
    assert!(client.result_of(waiting)["structuredContent"]["version"].as_u64() > status["version"].as_u64());

    let status = client.end_of(&id);
    assert_eq!((&status["status"], &status["answer"]), (&json!("accepted"), &json!("Done.")));
    let always = json!({"name": "always", "verdict": "passed", "passed_before_any_work": true});
    // Its signal came from outside the workspace.
    let went = json!({"name": "went", "verdict": "passed", "flaky": true});
    assert_eq!(status["criteria"], json!([went, always, {"name": "objective", "verdict": "passed"}]));
}

#[test]
fn a_bad_call_is_an_error_that_says_what_to_change_and_starts_nothing() {
    let project = Project::new().replies("orchestrator: [Done.]");
    let mut client = connect(&project);
    for (arguments, said) in [
        (json!({"job": "objective: x\nacceptence: [y]"}), "did you mean `acceptance`?"),
        (json!({"job": "objective: x\nacceptance: [{lua: nothing}]"}), "no script registers the check `nothing`"),
        (json!({"job": "laundry-lst"}), "did you mean `laundry-list`?"),
        (json!({"job": "laundry-list"}), "missing parameter `items`"),
        (json!({"job": "Fix the bug."}), "objective:"),
        (json!({"job": ""}), "objective:"),
        (json!({"job": "objective: x", "model": "nobody/m"}), "known provider"),
        (json!({"job": "objective: x", "directory": "missing"}), "there is no directory"),
        (json!({"job": "objective: x", "no_sandbox": true}), "unknown field `no_sandbox`"),
        (json!({}), "missing field `job`"),
    ] {
        has(&client.refusal("start_job", arguments), said);
    }
    has(&client.refusal("get_messages", json!({"session_id": "x", "page": 2})), "unknown field `page`");
    assert_eq!(project.nac("ls --all --json").json(), json!([]));
}

#[test]
fn a_template_takes_values_of_any_type_and_from_files() {
    let template = "description: Greets.\nparams: {who: {type: list}, times: {default: 1}, note: {}, handle: {}}
objective: \"{{ who | join('+') }} {{ times }} {{ note }} {{ handle }}\"";
    let project =
        Project::new().replies("orchestrator: [Done.]").file("jobs/greet.yaml", template).file("sub/n", "hello\n");
    let mut client = connect(&project);
    let templates = client.call("list_templates", json!({}))["templates"].take();
    assert_eq!((&templates[0]["name"], &templates[0]["params"][0]), (&json!("greet"), &json!("who (list, required)")));
    assert!(column(&templates, "name").contains(&"port-to-rust"));
    let params = json!({"who": ["a", "b"], "times": 3, "note": "@n", "handle": "@@me"});
    for job in ["greet", "../jobs/greet.yaml"] {
        let status = client.run(json!({"job": job, "params": params, "directory": "sub"}));
        assert_eq!((&status["title"], &status["directory"]), (&json!("a+b 3 hello @me"), &json!(project.path("sub"))));
    }
}

#[test]
fn steering_reaches_the_orchestrator_and_the_thread() {
    let mock = Mock::start(Format::Chat, |seen| {
        match (seen.offers("thread"), seen.turn()) {
        (true, 0) => call("thread", json!({"name": "impl/a", "action": "Wait."})).into(),
        (false, 0) => {
            call("shell", json!({"command": "touch $SIGNALS/begun; while [ -e $SIGNALS/begun -a ! -e $SIGNALS/go ]; do sleep 0.05; done"})).into()
        }
        _ => say(seen.news()).into(),
    }
    });
    let project = Project::served("", &mock);
    let mut client = connect(&project);
    let id = client.call("start_job", json!({"job": "objective: Wait."}))["session_id"].take();
    project.wait_for("begun");
    assert!(client.call("steer", json!({"session_id": id, "text": "For a.", "thread": "impl/a"}))["note"].is_null());
    client.call("steer", json!({"session_id": id, "text": "For the planner."}));
    client.call("send_message", json!({"session_id": id, "text": "And this."}));
    has(&client.refusal("send_message", json!({"session_id": id})), "is running");
    has(&client.refusal("steer", json!({"session_id": id, "text": " "})), "a message must have");
    project.tell("go");

    has(client.end_of(&id)["answer"].as_str().unwrap(), "For the planner.\n\nThe user says:\nAnd this.");
    let episodes = client.call("get_thread_episodes", json!({"session_id": id, "thread": "impl/a"}));
    has(episodes["episodes"][0]["episode"].as_str().unwrap(), "For a.");
    let late = client.call("steer", json!({"session_id": id, "text": "Late.", "thread": "impl/b"}));
    has(late["note"].as_str().unwrap(), "not running");
    has(late["note"].as_str().unwrap(), "did you mean `impl/a`?");
}

#[test]
fn a_session_of_the_command_line_is_answered_and_given_more_room() {
    let replies = "orchestrator: [{calls: [{ask_user: {question: 'Which one?'}}]}, That one.]";
    let project = Project::replaying("objective: Ask.", replies);
    project.run().exits(5);
    let mut client = connect(&project);
    let id = client.call("list_sessions", json!({}))["sessions"][0]["session_id"].take();
    assert_eq!(client.call("get_session_status", json!({"session_id": id, "wait": 50}))["question"], "Which one?");
    has(&client.refusal("send_message", json!({"session_id": id, "text": "B", "limits": {"cots": 1}})), "`cost`");
    client.call("send_message", json!({"session_id": id, "text": "B", "limits": {"cost": 80}}));
    assert_eq!(client.end_of(&id)["status"], "finished");
    assert_eq!(project.nac("status --json").json()["settings"]["cost_limit"], 80.0);
    let messages = client.call("get_messages", json!({"session_id": id}))["messages"].take();
    assert_eq!(column(&messages, "text"), ["Which one?", "B", "That one."]);
    assert_eq!(column(&messages, "from"), ["orchestrator", "user", "orchestrator"]);
}

#[test]
fn cancel_leaves_no_process_and_a_dead_run_shows_as_interrupted() {
    // The resumed worker goes on with its next call.
    let held_twice = HELD.replace("a: [{calls", "a: [&hold {calls").replace("Waited.", "*hold, Waited.");
    let project = Project::replaying("objective: Wait.", &held_twice);
    let mut client = connect(&project);
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    let id = client.call("list_sessions", json!({}))["sessions"][0]["session_id"].take();
    assert_eq!(client.call("get_session_status", json!({"session_id": id}))["status"], "running");
    drop(running);
    assert_eq!(client.end_of(&id)["status"], "interrupted");

    client.call("send_message", json!({"session_id": id}));
    assert_eq!(client.call("get_session_status", json!({"session_id": id}))["status"], "running");
    assert_eq!(
        client.call("cancel", json!({"session_id": id})),
        json!({"session_id": id, "stopped": true, "status": "cancelled"})
    );
    assert_eq!(client.call("cancel", json!({"session_id": id}))["stopped"], false);
    crate::support::eventually("only the server to be left", || project.processes().len() == 1);
}

#[test]
fn results_are_paged_and_small_and_hold_no_workers_context() {
    let names: Vec<_> = (0..30).map(|number| format!("t{number}")).collect();
    let calls: Vec<_> = names.iter().map(|name| json!({"thread": {"name": name, "action": "Read."}})).collect();
    let turns = json!([{"text": "A private thought.", "calls": [{"read": {"path": "big"}}]}, "word ".repeat(1000)]);
    let threads: Value = names.iter().map(|name| (name.clone(), turns.clone())).collect();
    let replies = json!({"orchestrator": [{"calls": calls}, "long ".repeat(20_000)], "threads": threads});
    let middle = format!("{0}the-middle\n{0}", "a line of the file\n".repeat(200));
    let project = Project::new().replies(&replies.to_string()).file("big", &middle);
    let mut client = connect(&project);
    let status = client.run(json!({"job": "{objective: Read.}"}));
    assert_eq!(status["batch"]["counts"], json!({"finished": 30}));
    assert!(status.to_string().len() < 9000, "{status}");

    let id = &status["session_id"];
    for (tool, key, total) in
        [("get_thread_episodes", "episodes", 30), ("get_thread_events", "events", 120), ("get_messages", "messages", 1)]
    {
        let mut offset = json!(0);
        let mut items = Vec::new();
        while !offset.is_null() {
            let mut page = client.call(tool, json!({"session_id": id, "offset": offset, "limit": 1_000_000}));
            assert!(page.to_string().len() < 21_000 && page["total"] == total, "{page}");
            ["private thought", "the-middle"].iter().for_each(|text| lacks(&page.to_string(), text));
            items.append(page[key].as_array_mut().unwrap());
            offset = page["next_offset"].take();
        }
        assert_eq!(items.len(), total);
    }
    let mut kinds = |offset: i64| {
        let page = client.call("get_thread_events", json!({"session_id": id, "thread": "t7", "offset": offset}));
        column(&page["events"], "kind").join(" ")
    };
    assert_eq!(
        [kinds(-2), kinds(i64::MAX), kinds(i64::MIN)],
        ["tool_result finished", "", "started tool_call tool_result finished"]
    );
    let steps = client.call("get_thread_steps", json!({"session_id": id, "thread": "t7", "offset": 1, "limit": 2}));
    assert_eq!(column(&steps["steps"], "kind"), ["said", "call"]);
    assert!(steps["total"] == 4 && steps["next_offset"] == 3 && steps["steps"][1]["result"]["text"].is_string());
    for tool in ["get_thread_events", "get_thread_episodes", "get_thread_steps"] {
        has(&client.refusal(tool, json!({"session_id": id, "thread": "t77"})), "there is no thread `t77`");
    }
}

#[test]
fn models_are_those_with_a_key_and_the_key_is_not_shown() {
    let project = Project::new().env("ANTHROPIC_API_KEY", "sk-ant-not-a-real-key");
    let mut client = connect(&project);
    let page = client.call("list_models", json!({}));
    assert_eq!(page["providers"], json!(["anthropic"]));
    let names = column(&page["models"], "name");
    assert!(
        !names.is_empty()
            && names.iter().chain([&page["default"].as_str().unwrap()]).all(|it| it.starts_with("anthropic/"))
    );
    lacks(&page.to_string(), "not-a-real-key");
    has(&client.call("list_models", json!({"search": "OpenAI/"})).to_string(), "openai/gpt");
}
