//! `process`: a worker's way to the run's [`Processes`].

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::processes::Entry;
use super::{Processes, TIMEOUT, noted, object, timeout};
use crate::executor::ProcessState;
use crate::executor::protocol::{Request, Watch};
use crate::message::ToolSpec;
use crate::plugin::{self, Error, Host, Tool, ToolOutput};
use crate::text;

/// How much new output the model sees at once.
const SHOWN: usize = 12_000;

/// How long `start` and `send` wait for a response, if the model names nothing to wait for.
const RESPONSE: Duration = Duration::from_secs(1);

pub struct Process {
    spec: ToolSpec,
    processes: Processes,
}

#[derive(Deserialize)]
struct Arguments {
    action: Action,
    name: Option<String>,
    command: Option<String>,
    input: Option<String>,
    pattern: Option<String>,
    timeout: Option<f64>,
    pty: Option<bool>,
    keep: Option<bool>,
}

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Action {
    Start,
    Send,
    Read,
    Wait,
    Stop,
    List,
}

/// How far one worker has read, by spool.
type Bookmarks = Mutex<HashMap<PathBuf, u64>>;

impl Process {
    pub fn new(processes: Processes) -> Self {
        let properties = json!({
            "action": {"type": "string", "enum": ["start", "send", "read", "wait", "stop", "list"]},
            "name": {"type": "string"},
            "command": {"type": "string", "description": "To start, without &"},
            "input": {"type": "string", "description": "To send; end a line with \\n"},
            "pattern": {"type": "string", "description": "Regex to wait for in new output, also on start and send"},
            "timeout": {"type": "number", "description": format!("Seconds to wait, default {}", TIMEOUT.as_secs())},
            "pty": {"type": "boolean", "description": "Give it a terminal"},
            "keep": {"type": "boolean", "description": "Let it outlive the run"},
        });
        let description = "Named background programs (servers, training, REPLs) that later workers can reach too. \
            Calls return the output you have not seen. `wait` blocks until exit or `pattern`: use it, don't poll.";
        Self { spec: ToolSpec::new("process", description, object(properties, &["action"])), processes }
    }

    async fn list(&self, host: &Host) -> String {
        let entries = self.processes.all();
        let lines = join_all(entries.iter().map(async |entry| {
            let state = entry.state(host.executor().launcher()).await;
            let state = state.map_or_else(|error| error.to_string(), |state| state.to_string());
            let kept = if entry.kept { ", kept" } else { "" };
            format!("{} ({state}{kept}): {}\n", entry.about.name, text::preview(&entry.about.command, 200))
        }));
        if entries.is_empty() { "[no processes]".into() } else { lines.await.concat() }
    }
}

#[async_trait]
impl Tool for Process {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn confined(&self) -> bool {
        true
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error> {
        let Arguments { action, name, command, input, pattern, timeout: seconds, pty, keep } = plugin::arguments(args)?;
        if action == Action::List {
            return Ok(self.list(host).await.into());
        }
        let name = name.ok_or("this action needs `name`")?;
        let seconds = timeout(seconds)?;
        let pattern = pattern.filter(|pattern| !pattern.is_empty());
        // Before anything is started or sent.
        pattern.as_deref().map(Regex::new).transpose().map_err(|error| format!("bad pattern: {error}"))?;
        let launcher = host.executor().launcher();
        let earlier = self.processes.get(&name);
        let harmless = |entry: &Entry| entry.own.as_ref().is_some_and(|own| own.launcher().is_read_only());
        let steers = matches!(action, Action::Start | Action::Send | Action::Stop);
        if steers && launcher.is_read_only() && earlier.as_ref().is_ok_and(|entry| !harmless(entry)) {
            return Err(format!("this work is read-only, so it can only read or wait on `{name}`").into());
        }
        let entry = if action == Action::Start {
            let command = command.ok_or("`start` needs `command`")?;
            self.processes.start(launcher, &name, &command, pty == Some(true), keep == Some(true)).await?
        } else {
            earlier?
        };

        let executor = entry.executor(launcher);
        let spool = entry.about.spool.clone();
        if action == Action::Send {
            let input = input.ok_or("`send` needs `input`")?;
            let own =
                entry.own.as_ref().ok_or("a process from an earlier run takes no input; stop it and start anew")?;
            own.call::<()>(Request::Send, input.as_bytes()).await?;
        } else if action == Action::Stop {
            entry.about.order(&executor, Request::Stop { spool: spool.clone() }).await?;
        }
        let waits = action == Action::Wait || pattern.is_some();
        let timeout = seconds.unwrap_or(match action {
            _ if waits => TIMEOUT,
            Action::Read => Duration::ZERO,
            _ => RESPONSE,
        });
        let bookmarks = host.local::<Bookmarks>();
        let from = bookmarks.lock().await.get(&spool).copied().unwrap_or(0);
        let watch = Watch { spool: spool.clone(), from, pattern, until_quiet: !waits, timeout, keep: SHOWN };
        let (seen, output) = entry.about.watch(&executor, watch).await?;
        bookmarks.lock().await.insert(spool, seen.end);

        let mut text = plain(&executor.trim(&output, seen.cut, false));
        if action == Action::Stop {
            self.processes.remove(&entry, launcher).await?;
        } else if seen.cut {
            text = format!("[earlier output is in {}]\n{text}", entry.about.log().display());
        }
        if let Some(advice) = &seen.advice {
            host.services().log(advice);
            text = noted(text, &format!("nac: {advice}"));
        }
        let waited = (waits || action == Action::Read) && !seen.matched && seen.state == ProcessState::Running;
        let why = match (seen.matched, waited) {
            (true, _) => "; the pattern matched".into(),
            (_, true) if waits => format!("; the wait ended after {}", text::duration(timeout)),
            _ => String::new(),
        };
        Ok(ToolOutput { text: noted(text, &format!("{name}: {}{why}", seen.state)), images: Vec::new(), waited })
    }
}

/// Output as it would end up on a screen: no escape sequences, and only the last state of a line that was redrawn.
fn plain(output: &str) -> String {
    static NOISE: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])").ok());
    let output = NOISE.as_ref().map_or(output.into(), |noise| noise.replace_all(output, ""));
    let lines = output.split('\n').map(|line| line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}
