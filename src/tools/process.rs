//! `process`: a worker's way to the run's [`Processes`].

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;
use futures::future::join_all;
use parking_lot::Mutex;
use regex::Regex;
use serde::Deserialize;
use serde_json::{Value, json};

use super::call::{TIMEOUT, object, parse_timeout, with_note};
use super::processes::{NewProcess, Process, Processes, WorkerEffect};
use super::shell::paths_in;
use crate::executor::{Executor, Launcher, ProcessState, ProcessUpdate, Spool, Wait};
use crate::message::ToolSpec;
use crate::plugin::{self, Error, Host, Tool, ToolOutput};
use crate::text;

/// How much new output the model sees at once.
const SHOWN: usize = 12_000;

/// How long `start` and `send` wait for a response, if the model names nothing to wait for.
const RESPONSE: Duration = Duration::from_secs(1);

/// How often, and with how many bytes, the user is shown the output of a program that a worker waits for.
const LIVE_EVERY: Duration = Duration::from_millis(500);
const LIVE_BYTES: usize = 1000;

pub struct ProcessTool {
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
#[derive(Default)]
struct ReadOffsets(Mutex<HashMap<Spool, u64>>);

/// The programs that are in one worker's evidence, by spool.
#[derive(Default)]
struct WorkerEffects(Mutex<HashMap<Spool, Arc<WorkerEffect>>>);

impl ProcessTool {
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

    async fn list(&self, launcher: &Launcher) -> Result<String, Error> {
        let processes = self.processes.all().await?;
        if processes.is_empty() {
            return Ok("[no processes]".into());
        }
        let lines = processes.iter().map(async |process| {
            let state = match process.state(launcher).await {
                Ok(state) => state.to_string(),
                Err(error) => error.to_string(),
            };
            let kept = if process.is_kept { ", kept" } else { "" };
            format!("{} ({state}{kept}): {}\n", process.about.name, text::preview(&process.about.command, 200))
        });
        Ok(join_all(lines).await.concat())
    }

    /// Starts or feeds the process `name` if the action says so, and gives that process.
    async fn act(&self, host: &Host, name: &str, arguments: &Arguments) -> Result<Arc<Process>, Error> {
        let launcher = host.executor().launcher();
        let earlier = self.processes.get(name).await;
        let controls = matches!(arguments.action, Action::Start | Action::Send | Action::Stop);
        if controls && launcher.is_read_only() && earlier.as_ref().is_ok_and(|process| !process.is_read_only()) {
            return Err(format!("this work is read-only, so it can only read or wait on `{name}`").into());
        }
        if arguments.action == Action::Start {
            let line = arguments.command.as_deref().ok_or("`start` needs `command`")?;
            let pty = arguments.pty.unwrap_or(false);
            let keep = arguments.keep.unwrap_or(false);
            self.processes.free_name(name, launcher).await?;
            let effect = WorkerEffect::begin(host.executor(), line).await?;
            let new = NewProcess { name, line, pty, keep, worker_effect: Arc::downgrade(&effect) };
            let process = self.processes.start(launcher, new).await?;
            host.local::<WorkerEffects>().0.lock().insert(process.about.spool.clone(), effect);
            return Ok(process);
        }
        let process = earlier?;
        if arguments.action == Action::Send {
            let input = arguments.input.as_deref().ok_or("`send` needs `input`")?;
            let no_input = "a process from an earlier run takes no input; stop it and start anew";
            let executor = process.own_executor.as_ref().ok_or(no_input)?;
            executor.send_to_process(input.as_bytes()).await?;
        }
        Ok(process)
    }
}

#[async_trait]
impl Tool for ProcessTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn confined(&self) -> bool {
        true
    }

    fn runs_given_commands(&self) -> bool {
        true
    }

    fn paths(&self, args: Value) -> Vec<String> {
        args["command"].as_str().map(paths_in).unwrap_or_default()
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error> {
        let arguments: Arguments = plugin::arguments(args)?;
        let action = arguments.action;
        let launcher = host.executor().launcher();
        if action == Action::List {
            return Ok(self.list(launcher).await?.into());
        }
        let name = arguments.name.as_deref().ok_or("this action needs `name`")?;
        let timeout = parse_timeout(arguments.timeout)?;
        let pattern = arguments.pattern.as_deref().filter(|pattern| !pattern.is_empty());
        if let Some(pattern) = pattern {
            // Before anything is started or sent.
            Regex::new(pattern).map_err(|error| format!("bad pattern: {error}"))?;
        }
        let process = self.act(host, name, &arguments).await?;
        let about = &process.about;
        let executor = process.executor(launcher);
        if action == Action::Stop {
            about.stop(&executor).await?;
        }

        let waits = action == Action::Wait || pattern.is_some();
        let timeout = timeout.unwrap_or(match action {
            _ if waits => TIMEOUT,
            Action::Read => Duration::ZERO,
            _ => RESPONSE,
        });
        let offsets = host.local::<ReadOffsets>();
        let from = offsets.0.lock().get(&about.spool).copied().unwrap_or(0);
        let mut wait = Wait::new(&about.spool, timeout).output(from, SHOWN);
        if let Some(pattern) = pattern {
            wait = wait.until_match(pattern);
        } else if !waits {
            wait = wait.until_quiet();
        }
        let update = tokio::select! {
            update = executor.wait_for_process(wait) => about.unless_vanished(update)?,
            never = show_live(&executor, &about.spool, host) => match never {},
        };
        let update = update.unwrap_or_else(|| ProcessUpdate::gone(from));
        offsets.0.lock().insert(about.spool.clone(), update.end);

        if let ProcessState::Exited(code) = update.state {
            add_exit_to_evidence(&process, code, host).await?;
        }

        let mut text = as_on_screen(&update.output);
        if action == Action::Stop {
            self.processes.remove(&process, launcher).await?;
        } else if update.cut {
            text = format!("[earlier output is in {}]\n{text}", about.log().display());
        }
        if let Some(advice) = &update.advice {
            host.services().log(advice);
            text = with_note(text, &format!("nac: {advice}"));
        }
        let is_pending = !update.matched && update.state == ProcessState::Running;
        let mut note = format!("{name}: {}", update.state);
        if update.matched {
            note += "; the pattern matched";
        } else if waits && is_pending {
            note += &format!("; the wait ended after {}", text::duration(timeout));
        }
        let mut output = ToolOutput::from(with_note(text, &note));
        output.waited = is_pending && (waits || action == Action::Read);
        Ok(output)
    }
}

/// Keeps showing the user the latest output in `spool`.
async fn show_live(executor: &Executor, spool: &Spool, host: &Host) -> Infallible {
    let mut shown_to = 0;
    loop {
        tokio::time::sleep(LIVE_EVERY).await;
        let look = Wait::new(spool, Duration::ZERO).output(0, LIVE_BYTES);
        if let Ok(update) = executor.wait_for_process(look).await
            && update.end > shown_to
        {
            shown_to = update.end;
            host.executor().show_output(&as_on_screen(&update.output));
        }
    }
}

/// A program that another worker started counts for this one too, once it has seen how that ended.
async fn add_exit_to_evidence(process: &Process, code: i32, host: &Host) -> Result<(), Error> {
    let effects = host.local::<WorkerEffects>();
    let known = effects.0.lock().get(&process.about.spool).cloned();
    let effect = match known {
        Some(effect) => effect,
        None => {
            // It may have run before this worker's changes, and must not pass for a test of them.
            let line = format!("(started earlier) {}", process.about.command);
            WorkerEffect::begin(host.executor(), &line).await?
        }
    };
    effect.end(code);
    effects.0.lock().insert(process.about.spool.clone(), effect);
    Ok(())
}

/// Output as it would end up on a screen: no escape sequences, and only the last state of a line that was redrawn.
fn as_on_screen(output: &str) -> String {
    static ESCAPES: LazyLock<Option<Regex>> =
        LazyLock::new(|| Regex::new(r"\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[ -/]*[0-~])").ok());
    let output = ESCAPES.as_ref().map_or(output.into(), |escapes| escapes.replace_all(output, ""));
    let lines = output.split('\n').map(|line| line.rsplit('\r').find(|state| !state.is_empty()).unwrap_or_default());
    lines.collect::<Vec<_>>().join("\n")
}
