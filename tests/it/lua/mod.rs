//! Lua scripts, through the binary.

mod api;
mod authoring;
mod bounds;
mod hooks;
mod mistakes;

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::{Value, json};

use crate::mock::{Format, Mock, Reply, Said, Seen, call, say};
use crate::support::{Project, Ran};

const JOB: &str = "objective: Work.\nscripts: [plugin.lua]\n";

fn plugin(script: &str) -> Project {
    Project::new().file("job.yaml", JOB).file("plugin.lua", script)
}

/// A script whose tool `try` has this body.
fn trial(body: &str) -> String {
    format!("nac.tool {{ name = 'try', description = 'Try.', run = function()\n{body}\nend }}\n")
}

/// Runs `body` as a tool.
fn attempt(body: &str) -> Ran {
    plugin(&trial(body)).nac("tool job.yaml try {}")
}

/// A model whose orchestrator dispatches `threads` once. Each worker gives `replies` in turn, then hands off.
pub fn workers(threads: &[Value], replies: Vec<Reply>) -> Mock {
    let dispatch = crate::mock::calls("thread", threads.to_vec());
    Mock::start(Format::Chat, move |seen| match (seen.offers("thread"), seen.turn()) {
        _ if seen.tools.is_empty() => say(format!("asked: {}", seen.news())).into(),
        (true, 0) => dispatch.clone().into(),
        (true, _) => say("Done.").into(),
        (false, turn) => replies.get(turn).cloned().unwrap_or_else(|| say("Handed off.")).into(),
    })
}

/// A model with one worker, in the thread `a`, that makes `calls` one after the other.
pub fn worker(calls: &[(&str, Value)]) -> Mock {
    workers(
        &[json!({"name": "a", "action": "Act."})],
        calls.iter().map(|(tool, args)| call(tool, args.clone())).collect(),
    )
}

pub fn last_of_a_worker(mock: &Mock) -> Seen {
    mock.log().requests.iter().rfind(|seen| seen.offers("shell")).expect("a worker ran").clone()
}

/// The results that the last worker got.
pub fn results(mock: &Mock) -> Vec<String> {
    let result = |said| if let Said::Result { text, .. } = said { Some(text) } else { None };
    last_of_a_worker(mock).said.into_iter().filter_map(result).collect()
}

/// Runs a job with `script` on `mock`.
#[track_caller]
fn run(script: &str, mock: &Mock) -> Project {
    let project = plugin(script).model(Format::Chat, mock);
    project.run().exits(0);
    project
}

/// An HTTP server that passes on each request. It sends the head and body that `answer` gives, or else hangs up.
pub fn serve(
    answer: impl Fn(&str) -> Option<(&'static str, String)> + Send + 'static,
) -> (u16, mpsc::Receiver<String>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    let (seen, requests) = mpsc::channel();
    std::thread::spawn(move || {
        for stream in listener.incoming() {
            let mut stream = BufReader::new(stream.unwrap());
            let mut request = String::new();
            while !request.ends_with("\r\n\r\n") && stream.read_line(&mut request).unwrap() > 0 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            stream.by_ref().take(length.unwrap_or(0)).read_to_string(&mut request).unwrap();
            let _ = seen.send(request.clone());
            if let Some((head, body)) = answer(&request) {
                let rest = format!("connection: close\r\ncontent-length: {}\r\n\r\n{body}", body.len());
                let _ = write!(stream.get_mut(), "HTTP/1.1 {head}\r\n{rest}");
            }
        }
    });
    (port, requests)
}
