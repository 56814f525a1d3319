//! A client that speaks raw JSON-RPC to `nac mcp`.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};

use serde_json::{Value, json};

pub struct Client {
    pub server: Child,
    output: BufReader<ChildStdout>,
    requests: u64,
}

impl Client {
    pub fn start(mut command: Command) -> Self {
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let mut client = Self { output: BufReader::new(server.stdout.take().unwrap()), server, requests: 0 };
        let about = json!({"name": "test", "version": "1"});
        client.request("initialize", json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": about}));
        client.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        client
    }

    pub fn write(&mut self, line: impl std::fmt::Display) {
        self.server.stdin.as_mut().unwrap().write_all(format!("{line}\n").as_bytes()).unwrap();
    }

    /// Sends a request, and returns its id.
    pub fn send(&mut self, method: &str, params: Value) -> u64 {
        self.requests += 1;
        self.write(json!({"jsonrpc": "2.0", "id": self.requests, "method": method, "params": params}));
        self.requests
    }

    pub fn result_of(&mut self, id: u64) -> Value {
        let mut messages =
            (&mut self.output).lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let mut response = messages.find(|message| message["id"] == id).expect("the server has gone");
        assert!(response["error"].is_null(), "{response}");
        response["result"].take()
    }

    pub fn request(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.result_of(id)
    }

    /// A tool's structured result, which its text must repeat.
    #[track_caller]
    pub fn call(&mut self, tool: &str, arguments: Value) -> Value {
        let mut result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_ne!(result["isError"], true, "{result}");
        assert_eq!(result["content"][0]["text"], result["structuredContent"].to_string());
        result["structuredContent"].take()
    }

    /// The text of a tool's failure.
    #[track_caller]
    pub fn refusal(&mut self, tool: &str, arguments: Value) -> String {
        let result = self.request("tools/call", json!({"name": tool, "arguments": arguments}));
        assert_eq!(result["isError"], true, "{arguments} gave {result}");
        result["content"][0]["text"].as_str().unwrap().into()
    }

    /// The status once the session has stopped.
    #[track_caller]
    pub fn end_of(&mut self, id: &Value) -> Value {
        let mut statuses = (0..100).map(|_| self.call("get_session_status", json!({"session_id": id, "wait": 5})));
        statuses.find(|status| status["status"] != "running").expect("it never stopped")
    }

    /// Starts a job, and returns the status at its end.
    #[track_caller]
    pub fn run(&mut self, arguments: Value) -> Value {
        let started = self.call("start_job", arguments);
        self.end_of(&started["session_id"])
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        let _ = self.server.kill();
        let _ = self.server.wait();
    }
}
