//! How soon a client of `nac serve` has a large session, and then each event. Run it with
//! `cargo bench --bench dashboard`.

#[path = "../tests/it/dashboard/client.rs"]
mod client;

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use client::Client;
use serde_json::{Value, json};

const THREADS: usize = 1000;
const TURNS: usize = 25;

/// One batch of workers, each of which makes a model call and a tool call in each turn.
fn events() -> Vec<Value> {
    let names = || (0..THREADS).map(|number| format!("fix/{number}"));
    let dispatches: Vec<_> =
        names().zip(1..).map(|(name, id)| json!({"id": id, "name": name, "action": "Fix one warning."})).collect();
    let mut events = vec![
        json!({"event": "session_created", "format": nac::session::FORMAT, "id": "large", "directory": "/work"}),
        json!({"event": "job_loaded", "job": {"objective": "Fix every warning."}}),
        json!({"event": "run_started", "settings": {}}),
        json!({"event": "batch_started", "batch": 1, "dispatches": dispatches}),
    ];
    for (name, dispatch) in names().zip(1..) {
        let first = events.len();
        let speaker = json!({"worker": name});
        let spent = json!({"usage": {"input": 9000, "output": 400}, "dollars": 0.01});
        events.push(json!({"event": "dispatch_started", "thread": name}));
        for _ in 0..TURNS {
            let call = events.len();
            let text = "Checking the crate. ".repeat(10);
            events.extend([
                json!({"event": "call_started", "call": call, "speaker": speaker, "worst": {"tokens": 20000, "dollars": 0.2}}),
                json!({"event": "call_ended", "call": call, "speaker": speaker, "spent": spent}),
                json!({"event": "tool_started", "tool_call": call, "speaker": speaker, "tool": "shell", "args": "cargo check"}),
                json!({"event": "tool_ended", "tool_call": call, "speaker": speaker, "tool": "shell", "failed": false, "text": text}),
            ]);
        }
        let entry = json!({"thread": name, "action": "Fix.", "ending": "finished", "episode": "Fixed. ".repeat(200)});
        events.push(json!({"event": "dispatch_ended", "entry": entry}));
        for event in &mut events[first..] {
            event["dispatch"] = dispatch.into();
        }
    }
    events
}

fn line(mut event: Value) -> String {
    event["at"] = nac::session::now().into();
    format!("{event}\n")
}

fn measure(what: &str, rounds: u64, mut once: impl FnMut() -> Duration) {
    let mut times: Vec<_> = (0..rounds).map(|_| once()).collect();
    times.sort();
    println!("{what}: median {:.1?}, slowest of {rounds} {:.1?}", times[times.len() / 2], times[times.len() - 1]);
}

fn main() -> std::io::Result<()> {
    let home = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
    let folder = home.path().join("sessions/large");
    fs::create_dir_all(&folder)?;
    // This process stands in for the session's owner.
    let lock = File::create(folder.join("lock"))?;
    let mut journal = File::create(folder.join("journal.jsonl"))?;
    lock.lock()?;
    let lines: Vec<_> = events().into_iter().map(line).collect();
    journal.write_all(lines.concat().as_bytes())?;
    journal.sync_all()?;

    let mut command = Command::new(env!("CARGO_BIN_EXE_nac"));
    command.args(["serve", "--port", "0"]).env("NAC_HOME", home.path()).stdout(Stdio::piped()).stderr(Stdio::null());
    let mut server = command.spawn()?;
    let mut link = String::new();
    BufReader::new(server.stdout.take().expect("it is piped")).read_line(&mut link)?;
    let client = Client::new(&link);

    // No stream is open yet, so each of these reads the whole journal.
    measure(&format!("opening {} events", lines.len()), 5, || {
        let began = Instant::now();
        assert_eq!(client.ask("GET /api/sessions/large", "").json(200)["summary"]["dispatches"], THREADS);
        began.elapsed()
    });

    let mut stream = client.ask("GET /api/sessions/large/events", "");
    assert!(stream.headers.contains("text/event-stream"));
    stream.event();
    measure("from the journal to a client, for an event that is synced", 200, || {
        // At any point between two of the server's looks.
        std::thread::sleep(Duration::from_micros(fastrand::u64(..25_000)));
        let began = Instant::now();
        journal
            .write_all(line(json!({"event": "steered", "id": "1", "text": "Go on."})).as_bytes())
            .expect("it has room");
        assert_eq!(stream.event()["chat"][0]["text"], "Go on.");
        began.elapsed()
    });
    server.kill()?;
    server.wait()?;
    Ok(())
}
