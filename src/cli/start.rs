//! `nac job`, `run`, `resume` and `verify`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use futures::StreamExt;
use nac::job::RunsOn;
use nac::problem::Problem;
use nac::{Job, Outcome, Run, Watched};

use super::foreground::follow_run;
use super::job_source::JobSource;
use super::signals::stop_signals;
use super::{SessionArg, junit, lines, print, summary, watch};
use crate::frontend::{Folders, Options, RunRequest, Task};

/// The flags of every run.
#[derive(clap::Args)]
pub struct RunFlags {
    #[command(flatten)]
    pub options: Options,
    /// Set a limit, such as cost=20 or time=4h
    #[arg(long = "limit", value_name = "KEY=VALUE", value_parser = key_and_value)]
    pub limits: Vec<(String, String)>,
    /// Run in the background, and print the session's id
    #[arg(long, short)]
    pub detach: bool,
    /// Print events as JSON Lines, in place of the answer
    #[arg(long)]
    pub json: bool,
    /// Write the criteria's results to FILE as JUnit XML
    #[arg(long, value_name = "FILE", conflicts_with = "detach")]
    pub junit: Option<PathBuf>,
}

/// The flags that say where a new session works.
#[derive(clap::Args)]
pub struct PlacementFlags {
    /// Work on a branch, in a worktree of its own
    #[arg(long)]
    worktree: bool,
    /// Run workers on a target from your config
    #[arg(long, value_name = "TARGET")]
    on: Option<String>,
}

#[derive(clap::Args)]
pub struct JobArgs {
    #[command(flatten)]
    source: JobSource,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    placement: PlacementFlags,
    /// Go on in the same session whenever the job's files change
    #[arg(long, short, conflicts_with_all = ["detach", "record"])]
    watch: bool,
    /// With --watch, start a new session on each edit
    #[arg(long, requires = "watch")]
    fresh: bool,
}

#[derive(clap::Args)]
pub struct RunArgs {
    /// What is wanted
    prompt: String,
    #[command(flatten)]
    flags: RunFlags,
    #[command(flatten)]
    placement: PlacementFlags,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Your answer to its question, or more to do
    prompt: Option<String>,
    #[command(flatten)]
    session_arg: SessionArg,
    #[command(flatten)]
    flags: RunFlags,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    source: JobSource,
    #[command(flatten)]
    options: Options,
    /// Check on a target from your config
    #[arg(long, value_name = "TARGET")]
    on: Option<String>,
    /// Print the outcome as JSON
    #[arg(long)]
    json: bool,
    /// Write the results to FILE as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

pub async fn job(JobArgs { source, flags, placement, watch, fresh }: JobArgs, folders: &Folders) -> Result<u8> {
    let job = apply_flags(source.load(folders)?, &flags.limits, &placement)?;
    if !watch {
        return launch(Task::Start(job.into()), flags, folders).await;
    }
    let RunFlags { options, limits, json, junit, .. } = flags;
    let adjust = Box::new(move |job| apply_flags(job, &limits, &placement));
    let watched = Watched { job: source.wanted(folders), params: source.values(folders)?, adjust, fresh };
    let watch = options.or_environment().runtime(folders)?.watch(watched).await?;
    watch::watch(watch, json, |run, outcome| write_junit(junit.as_deref(), run, outcome)).await
}

pub async fn run(RunArgs { prompt, flags, placement }: RunArgs, folders: &Folders) -> Result<u8> {
    let job = apply_flags(Job::new(prompt), &flags.limits, &placement)?;
    launch(Task::Start(job.into()), flags, folders).await
}

pub async fn resume(ResumeArgs { prompt, session_arg, flags }: ResumeArgs, folders: &Folders) -> Result<u8> {
    let session = session_arg.find(folders)?.id().to_owned();
    let task = Task::Resume { session, message: prompt, limits: flags.limits.clone() };
    launch(task, flags, folders).await
}

pub async fn verify(VerifyArgs { source, options, on, json, junit }: VerifyArgs, folders: &Folders) -> Result<u8> {
    let job = apply_flags(source.load(folders)?, &[], &PlacementFlags { worktree: false, on })?;
    let outcome = options.or_environment().runtime(folders)?.verify(job.clone()).await?;
    if let Some(file) = &junit {
        junit::write(file, &job, &outcome)?;
    }
    if json {
        print::json(&outcome);
    } else {
        summary::criteria(&outcome).for_each(print::out);
        print::out(lines::verdict(outcome.status, outcome.reason.as_deref()));
    }
    Ok(outcome.status.exit_code())
}

/// The process that `--detach` leaves behind.
pub async fn detached(folders: &Folders) -> Result<u8> {
    let mut signals = stop_signals()?;
    let run = RunRequest::receive(folders).await?;
    tokio::select! {
        _ = run.outcome() => {}
        _ = signals.next() => run.interrupt(),
    }
    Ok(run.outcome().await.status.exit_code())
}

/// Runs `task` in the foreground or, with `--detach`, in a process of its own.
async fn launch(task: Task, RunFlags { options, detach, json, junit, .. }: RunFlags, folders: &Folders) -> Result<u8> {
    let request = RunRequest { options, task };
    if !detach {
        let run = request.begin(folders).await?;
        let outcome = follow_run(&run, json, None).await?;
        write_junit(junit.as_deref(), &run, &outcome)?;
        return Ok(outcome.status.exit_code());
    }
    let id = request.detach(folders).await?;
    print::err(format_args!("Running in the background. Follow it with: nac log -f -s {id}"));
    print::out(if json { serde_json::json!({"session": id}).to_string() } else { id });
    Ok(0)
}

/// Writes the JUnit file of a run, if one is wanted.
fn write_junit(file: Option<&Path>, run: &Run, outcome: &Outcome) -> Result<()> {
    let Some(file) = file else { return Ok(()) };
    let (view, _) = run.session().view()?;
    junit::write(file, &view.job, outcome)
}

/// `job` with what the command line says in place of what its file does.
fn apply_flags(
    mut job: Job,
    limits: &[(String, String)],
    PlacementFlags { worktree, on }: &PlacementFlags,
) -> Result<Job, Problem> {
    for (key, value) in limits {
        job.limits.set(key, value)?;
    }
    job.worktree |= worktree;
    if let Some(target) = on {
        job.runs_on = vec![RunsOn { target: target.clone(), description: None }];
    }
    Ok(job)
}

fn key_and_value(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').ok_or("write it as KEY=VALUE")?;
    Ok((key.trim().into(), value.into()))
}
