//! Background programs. An executor starts at most one; any executor on that machine can then follow or stop it.

use std::time::Duration;

use nac_executor::protocol::{Frame, Request, WaitRequest, WaitResult};
use nac_executor::{Command, Error, ProcessState, Spool};

use super::client::Executor;
use super::remote::command::CONTAINER_NAME;
use super::target::{Container, Slurm, Target};

/// A wait for a background program, which is over at the latest when the program ends.
#[derive(Debug, Clone)]
pub struct Wait(WaitRequest);

impl Wait {
    /// A wait of at most `timeout` for the program of `spool`. It gives no output.
    pub fn new(spool: &Spool, timeout: Duration) -> Self {
        Self(WaitRequest { spool: spool.clone(), from: u64::MAX, pattern: None, until_quiet: false, timeout, keep: 0 })
    }

    /// Follows the output from the offset `from`, and gives about the last `keep` bytes of that.
    pub fn output(self, from: u64, keep: usize) -> Self {
        Self(WaitRequest { from, keep, ..self.0 })
    }

    /// Also ends when the output that it follows matches this regular expression.
    pub fn until_match(self, pattern: impl Into<String>) -> Self {
        Self(WaitRequest { pattern: Some(pattern.into()), ..self.0 })
    }

    /// Also ends when the output that it follows has grown and then paused.
    pub fn until_quiet(self) -> Self {
        Self(WaitRequest { until_quiet: true, ..self.0 })
    }
}

/// What a [`Wait`] found.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct ProcessUpdate {
    /// How the program is doing.
    pub state: ProcessState,
    /// Whether the pattern matched.
    pub matched: bool,
    /// The end of the new output, redacted.
    pub output: String,
    /// Whether there was more new output than that.
    pub cut: bool,
    /// The offset from which a later wait gets only what is newer.
    pub end: u64,
    /// The setting that would allow what the sandbox seems to have blocked.
    pub advice: Option<String>,
}

impl ProcessUpdate {
    /// Stands for a program of which nothing is left to ask, and whose output was read up to `end`.
    pub fn gone(end: u64) -> Self {
        Self { state: ProcessState::Gone, matched: false, output: String::new(), cut: false, end, advice: None }
    }
}

impl Executor {
    /// Starts this executor's one background program, on a terminal if `pty`. Of `command`, only the program, the
    /// variables and the folder count. The observer is not told; see [`EffectGuard`](super::EffectGuard).
    pub async fn start_process(&self, command: Command, pty: bool) -> Result<Spool, Error> {
        self.ask(Request::Start { command, pty }).await
    }

    /// Queues `input` for the program that this executor started.
    pub async fn send_to_process(&self, input: &[u8]) -> Result<(), Error> {
        self.call::<()>(Request::Send, input).await?;
        Ok(())
    }

    /// Lets this executor outlast its owner, for as long as the program that it started runs.
    pub async fn keep_process(&self) -> Result<(), Error> {
        self.connection().leave_running();
        self.ask(Request::Keep).await
    }

    /// Waits for any program on this executor's machine.
    pub async fn wait_for_process(&self, wait: Wait) -> Result<ProcessUpdate, Error> {
        let Frame { header, body } = self.call(Request::Wait(wait.0), &[]).await?;
        let WaitResult { state, matched, end, cut, advice } = header;
        Ok(ProcessUpdate { state, matched, output: self.redact_tail(&body, cut), cut, end, advice })
    }

    /// Asks a program to end, kills it after five seconds, and returns once nothing is left of it.
    pub async fn stop_process(&self, spool: &Spool) -> Result<(), Error> {
        self.ask(Request::Stop(spool.clone())).await
    }

    /// Pauses a kept program until this executor ends.
    pub async fn pause_process(&self, spool: &Spool) -> Result<(), Error> {
        self.ask(Request::Pause(spool.clone())).await
    }

    /// Kills all that this executor's commands have left running.
    pub(crate) async fn end_leftovers(&self) -> Result<(), Error> {
        if self.was_started() { self.ask(Request::EndLeftovers).await } else { Ok(()) }
    }

    /// Removes the spool of a program that has ended.
    pub async fn discard_spool(&self, spool: &Spool) -> Result<(), Error> {
        self.ask(Request::Discard(spool.clone())).await
    }

    /// If this executor has a Slurm allocation or a container to itself, the target that starts others inside it.
    /// That lasts only as long as this executor.
    pub async fn allocation_target(&self) -> Result<Option<Target>, Error> {
        match self.launcher().target() {
            Target::Slurm(_) => {
                let job = self.variable("SLURM_JOB_ID").await?;
                Ok(Some(Target::Slurm(Slurm { args: vec![format!("--jobid={job}"), "--overlap".into()] })))
            }
            Target::Container(Container { engine, .. }) => {
                let name = self.variable(CONTAINER_NAME).await?;
                let words = vec![engine.program().into(), "exec".into(), "--interactive".into(), name];
                Ok(Some(Target::Command { words, workspace: self.launcher().policy().workspace.clone() }))
            }
            _ => Ok(None),
        }
    }

    async fn variable(&self, name: &str) -> Result<String, Error> {
        let output = self.exec(Command::shell(format!("printf %s \"${name}\""))).await?;
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }
}
