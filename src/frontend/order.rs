//! An order to start or resume a run, carried out in this process or in one that outlives it.

use std::io::Write;
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use nac::{Job, Resume, Run, Runtime};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::Places;

/// The hidden subcommand that takes an order on its standard input.
pub const DETACHED: &str = "detached";

#[derive(Serialize, Deserialize)]
pub struct Order {
    pub options: Options,
    pub task: Task,
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Start(Box<Job>),
    Resume { session: String, message: Option<String>, limits: Vec<(String, String)> },
}

/// How to run, as against what.
#[derive(Debug, Clone, Default, clap::Args, Serialize, Deserialize)]
pub struct Options {
    /// The model for every role, as PROVIDER/NAME [env: NAC_MODEL]
    #[arg(long, short)]
    pub model: Option<String>,
    /// The model server's address [env: NAC_BASE_URL]
    #[arg(long, value_name = "URL")]
    pub base_url: Option<String>,
    /// Write every reply to FILE, for --model replay/FILE
    #[arg(long, value_name = "FILE")]
    pub record: Option<PathBuf>,
    /// Let commands do whatever you can
    #[arg(long)]
    pub no_sandbox: bool,
}

/// An error with the exit status that goes with it. It can cross from one process to another.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub code: u8,
}

impl From<&anyhow::Error> for Failure {
    fn from(error: &anyhow::Error) -> Self {
        let code = error.downcast_ref().map(|failure: &Self| failure.code);
        let code = code.or(error.downcast_ref().map(nac::Error::exit_code));
        let code = code.or(error.downcast_ref().map(nac::session::Error::exit_code));
        Self { message: format!("{error:#}"), code: code.unwrap_or(2) }
    }
}

impl Options {
    /// With `NAC_MODEL` and `NAC_BASE_URL` in place of flags that were not given.
    pub fn or_environment(self) -> Self {
        let variable = |name| std::env::var(name).ok().filter(|value| !value.trim().is_empty());
        let model = self.model.or(variable("NAC_MODEL"));
        let base_url = self.base_url.or(variable("NAC_BASE_URL"));
        Self { model, base_url, ..self }
    }

    pub fn runtime(&self, places: &Places) -> Result<Runtime, nac::Error> {
        let mut builder = places.builder();
        if let Some(model) = &self.model {
            // The library looks for a replay file in the workspace, but the user typed its path here.
            let file = model.strip_prefix("replay/").map(|file| places.current.join(file));
            let elsewhere = file.filter(|file| places.current != places.workspace && file.exists());
            builder = builder.model(elsewhere.map_or(model.clone(), |file| format!("replay/{}", file.display())));
        }
        if let Some(url) = &self.base_url {
            builder = builder.base_url(url);
        }
        if let Some(file) = &self.record {
            builder = builder.record(places.current.join(file));
        }
        if self.no_sandbox {
            builder = builder.sandbox(false);
        }
        builder.build()
    }
}

impl Order {
    /// Begins the run in this process.
    pub async fn begin(self, places: &Places) -> Result<Run> {
        Ok(match self.task {
            Task::Start(job) => self.options.or_environment().runtime(places)?.start(*job).await?,
            // What the session has stored comes before what the environment happens to hold.
            Task::Resume { session, message, limits } => {
                let session = places.sessions().find(&session)?;
                self.options.runtime(places)?.resume(&session, Resume { message, limits, job: None }).await?
            }
        })
    }

    /// Begins the run in a process of its own, and returns the session's id once it has begun.
    pub async fn detach(&self, places: &Places) -> Result<String> {
        let mut command = tokio::process::Command::new(std::env::current_exe()?);
        command.arg(DETACHED).arg("-C").arg(&places.workspace).current_dir(&places.current);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut child = command.spawn().context("cannot start nac in the background")?;
        let (mut input, output) = child.stdin.take().zip(child.stdout.take()).context("the process has no pipes")?;
        input.write_all(&serde_json::to_vec(self)?).await?;
        drop(input);
        let answer =
            BufReader::new(output).lines().next_line().await?.context("nac's background process died at once")?;
        tokio::spawn(async move { child.wait().await });
        Ok(serde_json::from_str::<Result<String, Failure>>(&answer)??)
    }

    /// The other end of [`Order::detach`].
    pub async fn receive(places: &Places) -> Result<Run> {
        // Out of reach of the terminal, and of whoever ends the process group of the caller.
        rustix::process::setsid()?;
        let run = serde_json::from_reader::<_, Self>(std::io::stdin().lock())?.begin(places).await;
        let answer = run.as_ref().map(|run| run.session().id()).map_err(Failure::from);
        // The run goes on even if nobody is left to hear of it.
        let _ = writeln!(std::io::stdout(), "{}", serde_json::to_string(&answer)?);
        run
    }
}
