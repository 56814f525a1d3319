//! Who gets an answer.

use std::os::unix::fs::PermissionsExt;

use sha2::{Digest, Sha256};

use super::serve;
use crate::support::{Project, has, lacks};

#[test]
fn every_route_needs_the_token() {
    let project = Project::new();
    let (_server, client) = serve(&project, "0");
    let near_miss = format!("Authorization: Bearer {}", &client.token[1..]);
    let reads = ["/", "/api/sessions", "/api/events", "/api/templates", "/api/sessions/a/events", "/mcp", "/nothing"];
    let writes = ["/api/sessions", "/api/sessions/a/steer", "/api/sessions/a/resume", "/api/sessions/a/cancel", "/mcp"];
    for request in reads.map(|path| format!("GET {path}")).iter().chain(&writes.map(|path| format!("POST {path}"))) {
        for headers in [&[][..], &["Authorization: Bearer "], &[&near_miss]] {
            let response = client.send(request, headers, "");
            assert_eq!(response.status, 401, "{request}");
            lacks(&response.text(), &client.token);
        }
    }
    assert_eq!(client.send(&format!("POST /api/sessions?token={}", client.token), &[], "").status, 401);
    assert_eq!(client.send(&format!("GET /?token={}", client.token), &[], "").status, 200);
    assert_eq!(client.ask("GET /api/sessions", "").json(200), serde_json::json!([]));
}

#[test]
fn other_hosts_and_origins_are_refused_even_with_the_token() {
    let project = Project::new();
    let (_server, client) = serve(&project, "0");
    let status =
        |headers: &[&str]| client.send(&format!("GET /api/sessions?token={}", client.token), headers, "").status;
    for host in ["example.test", "localhost.example.test", "example.test@localhost", ""] {
        assert_eq!(status(&[&format!("Host: {host}")]), 403, "{host}");
    }
    for origin in ["http://example.test", "null", "http://127.0.0.1:1", "http://127.0.0.1"] {
        assert_eq!(status(&[&format!("Origin: {origin}")]), 403, "{origin}");
    }
    assert_eq!(status(&[&format!("Origin: http://{}", client.address)]), 200);
    assert_eq!(status(&["Host: LocalHost:9000", "Origin: http://localhost:9000"]), 200, "as through a tunnel");
}

#[test]
fn the_page_has_a_strict_policy_and_sets_no_cookie() {
    let project = Project::new();
    let (_server, client) = serve(&project, "0");
    let headers = client.ask("GET /", "").headers;
    for part in ["default-src 'none'", "script-src 'sha256-", "frame-ancestors 'none'", "no-referrer", "nosniff"] {
        has(&headers, part);
    }
    ["unsafe", "set-cookie", "access-control"].iter().for_each(|part| lacks(&headers, part));
}

#[test]
fn each_port_has_its_own_token_which_survives_a_restart() {
    let project = Project::new();
    let (first, before) = serve(&project, "0");
    let (_second, other) = serve(&project, "0");
    assert_ne!(before.token, other.token);
    let port = before.address.split_once(':').unwrap().1;
    project.nac(&format!("serve --port {port}")).exits(2).says("choose another with --port");
    drop(first);
    assert_eq!(serve(&project, port).1.token, before.token);
    assert_eq!(project.home().join("serve.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn the_server_proves_that_it_has_the_token() {
    let project = Project::new();
    let (_server, client) = serve(&project, "0");
    let proof = Sha256::digest(format!("1234{}", client.token));
    has(&client.send("GET /api", &["Nac-Challenge: 1234"], "").headers, &format!("nac-proof: {proof:x}"));
}

#[test]
fn a_damaged_key_is_not_used() {
    let project = Project::new();
    std::fs::write(project.home().join("serve.key"), "").unwrap();
    project.nac("serve --port 0").exits(2).says("serve.key is damaged; delete it");
}

#[test]
fn a_worker_started_from_the_page_finds_neither_key_nor_token() {
    let project = Project::new();
    let key = project.home().join("serve.key");
    let look = format!("env > seen; cat {} > key", key.display());
    let project = project.replies(&format!(
        "orchestrator: [{{calls: [{{thread: {{name: a, action: Look.}}}}]}}, Done.]\n\
         threads: {{a: [{{calls: [{{shell: {{command: '{look}'}}}}]}}, Looked.]}}"
    ));
    let (_server, client) = serve(&project, "0");
    let started = client.ask("POST /api/sessions", r#"{"objective": "Look."}"#).json(200);
    client
        .ask(&format!("GET /api/sessions/{}/events", started["session"].as_str().unwrap()), "")
        .until_status("finished");
    assert_eq!(project.read("key"), "");
    has(&project.read("seen"), "PATH=");
    lacks(&project.read("seen"), &client.token);
}
