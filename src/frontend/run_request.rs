//! A request to start or resume a run, carried out in this process or in one that outlives it.

use std::io::Write;
use std::process::Stdio;

use anyhow::{Context, Result};
use nac::{Job, Resume, Run};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::{Failure, Folders, Options};

/// The hidden subcommand that takes a request on its standard input.
pub const DETACHED: &str = "detached";

#[derive(Serialize, Deserialize)]
pub struct RunRequest {
    pub options: Options,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Start(Box<Job>),
    Resume { session: String, message: Option<String>, limits: Vec<(String, String)> },
}

impl RunRequest {
    /// Begins the run in this process.
    pub async fn begin(self, folders: &Folders) -> Result<Run> {
        Ok(match self.task {
            Task::Start(job) => self.options.or_environment().runtime(folders)?.start(*job).await?,
            // What the session has stored comes before what the environment happens to hold.
            Task::Resume { session, message, limits } => {
                let session = folders.sessions().find(&session)?;
                self.options.runtime(folders)?.resume(&session, Resume { message, limits, job: None }).await?
            }
        })
    }

    /// Begins the run in a process of its own, and returns the session's id once it has begun.
    pub async fn detach(&self, folders: &Folders) -> Result<String> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.arg(DETACHED).arg("-C").arg(&folders.workspace).current_dir(&folders.current);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().context("cannot start nac in the background")?;
        let mut input = child.stdin.take().context("the process has no pipes")?;
        let output = child.stdout.take().context("the process has no pipes")?;
        input.write_all(&serde_json::to_vec(self)?).await?;
        drop(input);
        let answer =
            BufReader::new(output).lines().next_line().await?.context("nac's background process died at once")?;
        tokio::spawn(async move { child.wait().await });
        let started: Result<String, Failure> = serde_json::from_str(&answer)?;
        Ok(started?)
    }

    /// The other end of [`RunRequest::detach`].
    pub async fn receive(folders: &Folders) -> Result<Run> {
        // Out of reach of the terminal, and of whoever ends the process group of the caller.
        rustix::process::setsid()?;
        let request: Self = serde_json::from_reader(std::io::stdin().lock())?;
        let run = request.begin(folders).await;
        let answer = run.as_ref().map(|run| run.session().id()).map_err(Failure::from);
        // The run goes on even if nobody is left to hear of it.
        let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(&answer)?);
        run
    }
}
