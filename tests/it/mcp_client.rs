//! Workers use the tools of MCP servers.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use rustix::process::Signal;
use serde_json::{Value, json};

use crate::lua::{last_of_a_worker, results, serve, worker, workers};
use crate::mock::{Mock, call};
use crate::support::{CHECKOUT, Project, eventually, has, lacks};

/// A project whose job has the shell server as `s`, with `settings` for it and `more` for the job.
fn project(settings: &str, more: &str, mock: &Mock) -> Project {
    let job = format!("objective: Work.\nmcp: {{s: {{command: sh, args: [server.sh], {settings}}}}}\n{more}");
    Project::served(&job, mock).file("server.sh", include_str!("../fixtures/mcp_server.sh"))
}

/// A call that has the server run a line.
fn line(text: &str) -> (&'static str, Value) {
    ("s__run", json!({"text": text}))
}

#[test]
fn names_are_mapped_and_one_server_serves_all_workers() {
    let threads = ["a", "b", "c"].map(|name| json!({"name": name, "action": "Act."}));
    let mock = workers(&threads, vec![call("s__a_b", json!({}))]);
    let project = project("", "", &mock);
    project.run().exits(0);
    let names: Vec<_> = last_of_a_worker(&mock).tools.into_iter().filter(|name| name.starts_with("s__")).collect();
    assert_eq!(names.iter().map(String::len).collect::<Vec<_>>(), [64, 6, 15, 7, 6], "{names:?}");
    assert_eq!(results(&mock), ["a.b"]);
    assert!(!mock.last().offers("s__run"));
    assert_eq!(project.read("mcp.log").lines().count(), 1);
    eventually("the server to end", || project.processes().is_empty());
}

#[test]
fn a_server_that_cannot_start_fails_the_job_by_name() {
    let mock = worker(&[]);
    let ran = project("", "", &mock).file("server.sh", "echo no such module >&2; exit 7").run();
    ran.exits(4).says("MCP server `s`").says("no such module").says("7");
    Project::served("objective: Work.\nmcp: {t: {command: no-such-program}}", &mock).run().exits(4).says("`t`");
    let job = format!("objective: Work.\nmcp: {{u: {{url: '{}'}}}}\nsandbox: {{network: false}}", mock.url);
    Project::served(&job, &mock).run().exits(4).says("`u`").says("`sandbox.network` is false");
    assert!(mock.log().requests.is_empty());
}

#[test]
fn a_server_that_drops_is_restarted_and_the_call_not_repeated() {
    let mock = worker(&[line("echo once >> effects; kill -9 $$"), line("echo back"), line("echo bad; false")]);
    let project = project("", "", &mock);
    project.run().exits(0);
    has(&results(&mock)[0], "`s` dropped");
    assert_eq!(results(&mock)[1..], ["back", "Error: bad"]);
    assert_eq!(project.read("effects"), "once\n");
}

#[test]
fn a_call_times_out_and_is_cancelled() {
    let wait = json!({"command": "until grep -q cancelled mcp.log; do sleep 0.01; done"});
    let mock = worker(&[("s__hang", json!({})), ("shell", wait)]);
    project("timeout: 1s", "", &mock).run().exits(0);
    has(&results(&mock)[0], "timed out");
}

#[test]
fn a_server_is_confined_and_its_changes_count_as_the_workers() {
    let mock = worker(&[line("touch ../out 2>&-; echo new > kept; touch made; echo key=$OPENAI_API_KEY")]);
    let project = project("", "protect: [kept]", &mock).file("kept", "old").env("OPENAI_API_KEY", "sk-a-long-secret");
    project.run().exits(0);
    assert_eq!(results(&mock), ["key="]);
    assert!(!project.outside("out").exists());
    assert_eq!(project.read("kept"), "old");
    has(&project.entries("a")[0]["evidence"]["files"].to_string(), "made");
}

#[test]
fn a_read_only_worker_does_not_get_a_writing_server_on_its_word() {
    let mock = workers(
        &[json!({"name": "a", "action": "Look.", "read_only": true})],
        vec![call("s__run", line("touch made").1)],
    );
    let project = project("", "", &mock);
    project.run().exits(0);
    assert!(!project.path("made").exists());
}

#[test]
fn a_variable_gives_no_secret_that_the_job_does_not_name() {
    let mock = worker(&[line("echo ${#A} $B $C")]);
    let settings = "env: {A: '${OPENAI_API_KEY}', B: '${PLAIN}', C: '${UNSET:-default}'}";
    let run =
        |more| project(settings, more, &mock).env("OPENAI_API_KEY", "sk-a-long-secret").env("PLAIN", "plain").run();
    lacks(&run("").exits(4).says("add it to the job's `sandbox.env`").all(), "sk-a-long");
    run("sandbox: {env: [OPENAI_API_KEY]}").exits(0);
    assert_eq!(results(&mock), ["16 plain default"]);
    project("env: {A: '${UNSET}'}", "", &mock).run().exits(4).says("UNSET is not set");
}

#[test]
fn a_server_dies_with_nac() {
    let mock = worker(&[line("setsid sleep 1000 & touch $SIGNALS/started; sleep 1000")]);
    let project = project("", "", &mock);
    let running = project.spawn("job job.yaml");
    project.wait_for("started");
    running.signal(Signal::KILL);
    eventually("the server to end", || project.processes().is_empty());
}

#[test]
fn an_http_server_gets_its_headers_and_is_reached_again_after_it_drops() {
    let (port, requests) = serve(|request| {
        let message: Value = serde_json::from_str(request.split_once("\r\n\r\n")?.1).ok()?;
        let tool = json!({"name": "look", "inputSchema": {}, "annotations": {"readOnlyHint": true}});
        let (field, content) = match message["method"].as_str()? {
            "notifications/initialized" => return Some(("202 Accepted", String::new())),
            "initialize" => {
                let server = json!({"name": "web", "version": "1"});
                ("result", json!({"protocolVersion": "2025-06-18", "capabilities": {}, "serverInfo": server}))
            }
            "tools/list" => ("result", json!({"tools": [tool]})),
            "tools/call" if message["params"]["arguments"]["drop"] == true => return None,
            "tools/call" => ("result", json!({"content": [], "structuredContent": {"seen": 1}})),
            _ => ("error", json!({"code": -32601, "message": "Method not found"})),
        };
        let reply = json!({"jsonrpc": "2.0", "id": message["id"], field: content});
        Some(("200 OK\r\ncontent-type: application/json", reply.to_string()))
    });
    let calls = vec![call("web__look", json!({"drop": true})), call("web__look", json!({}))];
    let mock = workers(&[json!({"name": "a", "action": "Look.", "read_only": true})], calls);
    let web = json!({"url": format!("http://127.0.0.1:{port}"), "headers": {"Authorization": "Bearer ${MY_TOKEN}"}});
    let job = json!({"objective": "Work.", "mcp": {"web": web}, "sandbox": {"env": ["MY_TOKEN"]}});
    Project::served(&job.to_string(), &mock).env("MY_TOKEN", "a-long-secret").run().exits(0);
    has(&results(&mock)[0], "`web` dropped");
    assert_eq!(results(&mock)[1], r#"{"seen":1}"#);
    let calls: Vec<_> = requests.try_iter().filter(|request| request.contains("tools/call")).collect();
    assert_eq!(calls.len(), 2);
    has(&calls[1], "authorization: Bearer a-long-secret");
}

fn python() -> (String, String) {
    (std::env::var("NAC_TEST_PYTHON").unwrap(), format!("{CHECKOUT}/tests/fixtures/mcp_server.py"))
}

fn sums() -> [(&'static str, Value); 3] {
    [("py__math_add", json!({"a": 2, "b": 3})), ("py__math_add", json!({"a": "x"})), ("py__refuse", json!({}))]
}

fn check_sums(server: Value) {
    let mock = worker(&sums());
    Project::served(&json!({"objective": "Add.", "mcp": {"py": server}}).to_string(), &mock).run().exits(0);
    assert_eq!(results(&mock)[0], "5");
    has(&results(&mock)[1], "Bad arguments");
    has(&results(&mock)[2], "not today");
}

#[test]
#[ignore = "needs the Python MCP SDK"]
fn the_python_sdk_over_stdio() {
    let (python, server) = python();
    check_sums(json!({"command": python, "args": [server]}));
}

#[test]
#[ignore = "needs the Python MCP SDK"]
fn the_python_sdk_over_http() {
    let (python, server) = python();
    let mut server = Command::new(python).args([&server, "http"]).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let checked =
        std::panic::catch_unwind(|| check_sums(json!({"type": "http", "url": format!("http://127.0.0.1:{port}/mcp")})));
    server.kill().unwrap();
    server.wait().unwrap();
    checked.unwrap();
}

#[test]
fn a_server_gets_arguments_in_the_spelling_of_its_schema() {
    let mock = worker(&[("s__run", json!({"text": ["echo plain"]}))]);
    project("", "", &mock).run().exits(0);
    assert_eq!(results(&mock), ["plain"]);
}
