//! The MCP server, as another agent uses it.

mod bounds;
mod client;
mod tools;

use client::Client;
use serde_json::json;

use crate::support::{CHECKOUT, NAC, Project, Running, eventually, has};

/// A worker that goes on until the file `go` exists, or its project is gone.
const HELD: &str = "
orchestrator: [{calls: [{thread: {name: a, action: Wait.}}]}, Done., Noted.]
threads:
  a: [{calls: [{shell: {command: 'touch $SIGNALS/begun; while [ -e $SIGNALS/begun -a ! -e $SIGNALS/go ]; do sleep 0.05; done'}}]}, Waited.]
";

fn connect(project: &Project) -> Client {
    Client::start(project.command("mcp"))
}

/// `nac serve`, with the address of its MCP endpoint and its token.
fn serve(project: &Project) -> (Running, String, String) {
    let server = project.spawn("serve --port 0");
    eventually("the link", || server.so_far().stdout.ends_with('\n'));
    let link = server.so_far().stdout;
    let (address, token) = link.trim().split_once("?token=").unwrap();
    (server, format!("{address}mcp"), token.into())
}

#[test]
fn http_needs_the_token_and_no_foreign_origin() {
    use std::io::{Read, Write};
    let project = Project::new();
    let (_server, url, token) = serve(&project);
    let host = url.split('/').nth(2).unwrap();
    let post = |headers: &str| {
        let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "list_sessions"}});
        let body = call.to_string();
        let mut response = String::new();
        let mut stream = std::net::TcpStream::connect(host).unwrap();
        let usual =
            "connection: close\r\ncontent-type: application/json\r\naccept: application/json, text/event-stream";
        let length = body.len();
        write!(
            stream,
            "POST /mcp HTTP/1.1\r\nhost: {host}\r\n{usual}\r\ncontent-length: {length}\r\n{headers}\r\n{body}"
        )
        .unwrap();
        // A refusal may close the connection with the body unread.
        let _ = stream.read_to_string(&mut response);
        response
    };
    has(&post(""), "HTTP/1.1 401");
    has(&post(&format!("authorization: Bearer {token}\r\norigin: http://example.com\r\n")), "HTTP/1.1 403");
    has(&post(&format!("authorization: Bearer {token}\r\n")), r#""structuredContent":{"sessions":[],"total":0}"#);
}

#[test]
fn the_server_prints_nothing_of_its_own_and_ends_with_its_input() {
    let project = Project::new();
    assert_eq!(project.nac("mcp").exits(0).all(), "");
    let mut client = connect(&project);
    client.write("this is not JSON");
    assert_eq!(client.call("list_sessions", json!({}))["total"], 0);
    assert!(client.server.wait().unwrap().success());
    project.nac("mcp --allow nowhere").exits(2).says("cannot allow nowhere");
}

#[test]
fn the_binary_gives_out_the_skill_whose_job_is_one_that_an_agent_may_send() {
    let project = Project::new().replies("orchestrator: [Done.]").env("PATH", "/usr/bin:/bin");
    let skill = project.nac("mcp --skill").exits(0).stdout;
    assert!(skill.starts_with("---\nname: nac-jobs\n"));
    let job = skill.split("```yaml\n").nth(1).and_then(|rest| rest.split("```").next()).unwrap();
    assert_eq!(connect(&project).run(json!({"job": job}))["title"], "async-client");
}

#[test]
#[ignore = "needs the Python MCP SDK: .ci/heavy/mcp-server.sh"]
fn the_official_sdk_starts_follows_steers_and_cancels() {
    let python = std::env::var("NAC_TEST_PYTHON").unwrap();
    for (mode, revision) in [("auto", "2026-07-28"), ("legacy", "2025-11-25")] {
        for over_http in [false, true] {
            let project = Project::new().replies(HELD);
            let served = over_http.then(|| serve(&project));
            let mut client = project.program(&python);
            client.args([&format!("{CHECKOUT}/tests/it/mcp_server/sdk_client.py"), mode]);
            match &served {
                Some((_, url, token)) => client.args([url, token]),
                None => client.arg(NAC),
            };
            Running::start(client).wait().exits(0).says(&format!("all went well on {revision}"));
        }
    }
}
