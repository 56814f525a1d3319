//! MCP calls over stdio with 1,000 sessions, one of which holds 100,000 events: `cargo bench --bench mcp`.
//!
//! Each figure is the median time from writing a request to having read its response.

#[path = "../tests/it/mcp_server/client.rs"]
mod client;
mod support;

use client::Client;
use serde_json::json;
use support::{Fixture, measure};

fn main() -> anyhow::Result<()> {
    let fixture = Fixture::new()?;
    let start = || Client::start(fixture.command(&["mcp"]));
    let id = &fixture.large_session;
    measure("start and initialize", 21, || Ok(start()))?;
    let first_look = || Ok(start().call("get_session_status", json!({"session_id": id})));
    measure("the same and a first status, 100,000 events", 5, first_look)?;

    let mut client = start();
    for (tool, arguments) in [
        ("list_sessions", json!({})),
        ("list_templates", json!({})),
        ("get_session_status", json!({"session_id": id})),
        ("get_messages", json!({"session_id": id})),
        ("get_thread_episodes", json!({"session_id": id, "thread": "t1", "offset": -5})),
        ("get_thread_events", json!({"session_id": id, "thread": "t1", "offset": -20})),
        ("steer", json!({"session_id": id, "text": "Go on."})),
    ] {
        measure(tool, 11, || Ok(client.call(tool, arguments.clone())))?;
    }
    measure("start_job, refused", 11, || Ok(client.refusal("start_job", json!({"job": "objectiv: x"}))))?;
    measure("start_job to its end, with no work", 11, || {
        Ok(client.run(json!({"job": "objective: x", "model": "replay/idle.yaml"})))
    })
}
