//! What the API tells, and what it does.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{latest_id, serve};
use crate::support::{Project, has, lacks};

/// `last` needs `quick` and `slow`, and `slow` goes on until there is a file named `go`.
const DIAMOND: &str = "
orchestrator:
  - text: Three **threads**.
    calls:
      - plan: {text: '1. Work'}
      - thread: {name: quick, action: Be quick.}
      - thread: {name: impl/slow, action: Be slow.}
      - thread: {name: last, action: Sum up., threads: [quick, impl/slow]}
  - Done.
threads:
  quick: [Quick.]
  impl/slow:
    - calls: [{shell: {command: 'echo so far; touch $SIGNALS/began; until [ -e $SIGNALS/go ]; do sleep 0.05; done; echo new > made'}}]
    - Was *slow*.
  last: [Summed.]
";

fn row<'a>(update: &'a Value, name: &str) -> &'a Value {
    let rows = update["batches"][0]["work"].as_array();
    rows.and_then(|rows| rows.iter().find(|row| row["name"] == name)).unwrap_or(&Value::Null)
}

#[test]
fn a_stream_tells_everything_and_then_only_what_changed() {
    let project = Project::replaying("objective: Work.\nacceptance: [{name: made, run: test -f made}]", DIAMOND);
    let (_server, client) = serve(&project, "0");
    let mut list = client.ask("GET /api/events", "");
    assert_eq!(list.event(), json!([]));
    let run = project.spawn("job job.yaml");
    let id = list.until(|list| list[0]["dispatches"] == 1)[0]["id"].as_str().unwrap().to_owned();
    let thread = |since: &Value| format!("GET /api/sessions/{id}/thread?name=impl%2Fslow&since={since}");
    crate::support::eventually("output", || client.ask(&thread(&json!(0)), "").json(200)[0]["output"] == "so far\n");

    let mut stream = client.ask(&format!("GET /api/sessions/{id}/events"), "");
    let first = stream.event();
    assert_eq!(first["job"]["objective"], "Work.");
    assert_eq!(first["plan_html"], "<ol>\n<li>Work</li>\n</ol>\n");
    assert_eq!(first["chat"].as_array().unwrap().last().unwrap()["html"], "<p>Three <strong>threads</strong>.</p>\n");
    assert_eq!(first["checks"][0]["baseline"], true);
    assert_eq!(
        ["quick", "impl/slow", "last"].map(|name| &row(&first, name)["progress"]),
        ["finished", "running", "pending"]
    );
    assert_eq!(row(&first, "last")["after"], json!(["quick", "impl/slow"]));

    project.tell("go");
    let last = stream.until(|update| {
        assert!(update["job"].is_null() && update["plan_html"].is_null() && row(update, "quick").is_null(), "{update}");
        update["summary"]["status"] == "accepted"
    });
    assert_eq!(last["outcome"]["html"], "<p>Done.</p>\n");
    run.wait().exits(0);

    let whole = client.ask(&format!("GET /api/sessions/{id}"), "").json(200);
    assert_eq!(whole["batches"][0]["critical_path"], json!(["impl/slow", "last"]));
    let usage = whole["summary"]["spent"]["usage"].as_object().unwrap().values();
    assert_eq!(
        whole["spending"].as_array().unwrap().last().unwrap()["tokens"],
        usage.filter_map(Value::as_u64).sum::<u64>()
    );
    let entry = &client.ask(&thread(&json!(0)), "").json(200)[0]["entries"][0];
    assert_eq!(entry["html"], "<p>Was <em>slow</em>.</p>\n");
    assert_eq!(client.ask(&thread(&row(&whole, "impl/slow")["revision"]), "").json(200), json!([]));
    has(client.ask(&format!("GET /api/sessions/{id}/diff"), "").json(200)["text"].as_str().unwrap(), "+new");
}

#[test]
fn a_stream_tells_of_a_run_that_died_and_of_a_session_that_is_removed() {
    let project = Project::replaying("objective: Work.", DIAMOND);
    let (_server, client) = serve(&project, "0");
    let run = project.spawn("job job.yaml");
    project.wait_for("began");
    let mut stream = client.ask(&format!("GET /api/sessions/{}/events", latest_id(&project)), "");
    stream.until_status("running");
    run.signal(Signal::KILL);
    assert_eq!(row(&stream.until_status("interrupted"), "impl/slow")["progress"], "interrupted");
    project.nac("rm").exits(0);
    has(stream.event()["error"].as_str().unwrap(), "no session");
}

#[test]
fn a_job_started_from_a_template_outlives_the_server_and_can_be_steered_cancelled_and_resumed() {
    let template = "params: {who: {description: Whom}}\nobjective: Greet {{ who }}.";
    let project = Project::new().file(".nac/jobs/greet.yaml", template).replies(DIAMOND);
    let (server, client) = serve(&project, "0");
    let templates = client.ask("GET /api/templates", "").json(200);
    assert_eq!(templates["templates"][0]["params"][0]["name"], "who");
    let order = r#"{"template": "greet", "params": {"who": "@all"}, "limits": {"time": "2h"}}"#;
    let id = client.ask("POST /api/sessions", order).json(200)["session"].as_str().unwrap().to_owned();
    drop(server);
    project.wait_for("began");

    let (_server, client) = serve(&project, "0");
    let post = |action: &str, body: &str| client.ask(&format!("POST /api/sessions/{id}/{action}"), body);
    let mut stream = client.ask(&format!("GET /api/sessions/{id}/events"), "");
    let job = &stream.event()["job"];
    assert_eq!((&job["objective"], &job["time_limit"]), (&json!("Greet @all."), &json!(7_200_000)));
    assert_eq!(post("steer", r#"{"text": "Hurry.", "thread": "last"}"#).json(200)["running"], true);
    stream.until(|update| update["chat"][0]["text"] == "Hurry." && update["chat"][0]["thread"] == "last");
    has(post("resume", "{}").json(400)["error"].as_str().unwrap(), "is running");
    assert_eq!(post("cancel", "").json(200)["stopped"], true);
    stream.until_status("cancelled");
    project.tell("go");
    post("resume", "{}").json(200);
    stream.until_status("finished");
}

#[test]
fn a_bad_request_is_told_what_to_change() {
    let project = Project::replaying("objective: Work.", "orchestrator: [Done.]");
    project.run().exits(0);
    let (_server, client) = serve(&project, "0");
    let session = format!("/api/sessions/{}", latest_id(&project));
    for (request, body, status, advice) in [
        ("POST /api/sessions".into(), "{", 400, "JSON"),
        ("POST /api/sessions".into(), r#"{"objectiv": "x"}"#, 400, "unknown field `objectiv`"),
        ("POST /api/sessions".into(), r#"{"objective": " "}"#, 400, "not empty"),
        ("POST /api/sessions".into(), r#"{"template": "optimise"}"#, 400, "did you mean `optimize`"),
        ("POST /api/sessions".into(), r#"{"objective": "x", "limits": {"cost": "lots"}}"#, 400, "lots"),
        ("POST /api/sessions".into(), r#"{"objective": "x", "model": "nobody/x"}"#, 400, "nobody"),
        (format!("POST {session}/steer"), r#"{"text": ""}"#, 400, "a message must have"),
        (format!("GET {session}/thread?name=a"), "", 404, "there is no thread `a`"),
        (format!("GET {session}/thread"), "", 400, "name"),
        ("GET /api/sessions/..%2F..".into(), "", 404, "no session"),
        ("GET /api/nothing".into(), "", 404, "no such route"),
    ] {
        has(client.ask(&request, body).json(status)["error"].as_str().unwrap(), advice);
    }
    assert_eq!(client.ask("GET /api/sessions", "").json(200).as_array().unwrap().len(), 1);
}

#[test]
fn rendered_markdown_has_no_tag_of_the_models_and_nothing_to_load() {
    let answer = "# Title {#id}\n\n<script>alert(1)</script>\n\nA <img src=x onerror=alert(1)> ![cat](/cat.png) \
                  [link](javascript:alert(1)) <http://example.test/> \u{202e}\n\n| a |\n|--:|\n| b |\n\n\
                  ```\"><b>\ncode\n```";
    let project = Project::replaying("objective: Work.", &json!({"orchestrator": [answer]}).to_string());
    project.run().exits(0);
    let (_server, client) = serve(&project, "0");
    let update = client.ask(&format!("GET /api/sessions/{}", latest_id(&project)), "").json(200);
    let html = update["outcome"]["html"].as_str().unwrap();
    let allowed = ["h4", "p", "pre", "code", "table", "thead", "tbody", "tr", "th", "td"];
    for tag in html.split('<').skip(1).map(|rest| rest.split('>').next().unwrap()) {
        assert!(allowed.contains(&tag.trim_start_matches('/')), "<{tag}> in {html}");
    }
    for text in ["&lt;script&gt;", "cat (/cat.png)", "link (javascript:alert(1))", "<td>b</td>"] {
        has(html, text);
    }
    lacks(html, "\u{202e}");
    lacks(html, "(http://example.test/)");
}

#[test]
fn the_steps_of_a_thread_come_in_pages_and_the_diff_holds_no_secret() {
    let replies = "
orchestrator: [{calls: [{thread: {name: impl/a, action: Act.}}]}, Done.]
threads: {impl/a: [{calls: [{shell: {command: 'cp key copy; cat key; seq 4000'}}]}, Did.]}";
    let secret = "sk-live-0123456789abcdef";
    let project = Project::replaying("objective: Copy.", replies).file("key", secret).env("SHOP_TOKEN", secret);
    project.run().exits(0);
    let (_server, client) = serve(&project, "0");
    let get = |route: &str| client.ask(&format!("GET /api/sessions/{}/{route}", latest_id(&project)), "");
    let page = get("steps?thread=impl/a&offset=1&limit=1").json(200);
    assert!(page["total"] == 3 && page["next_offset"] == 2, "{page}");
    let result = page["steps"][0]["result"]["text"].as_str().unwrap();
    assert!(result.starts_with("[redacted by nac]1\n") && result.contains("\n2000\n"), "{result}");
    get("steps?thread=other").json(404);
    get("steps?offset=x").json(400);
    for shown in [get("diff").text(), project.nac("report").exits(0).stdout] {
        assert!(shown.contains("+[redacted by nac]") && !shown.contains(secret));
    }
}
