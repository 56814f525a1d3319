//! `nac job`, `run`, `resume` and `verify`.

use std::path::PathBuf;

use anyhow::Result;
use futures::StreamExt;
use nac::job::{Loaded, RunsOn, Wanted, param_argument};
use nac::problem::Problem;
use nac::{Job, Outcome, Run, Watched};

use super::attend::{attend, signals};
use super::{Which, closing, junit, lines, print, template, watch};
use crate::frontend::{Options, Order, Places, Task};

/// Which job a command is about.
#[derive(clap::Args)]
pub struct Source {
    /// A job file, or a template's name
    #[arg(value_name = "FILE-or-TEMPLATE")]
    pub job: String,
    /// Set a parameter; KEY=@FILE reads the value from a file
    #[arg(long = "param", short, value_name = "KEY=VALUE")]
    pub params: Vec<String>,
    /// Approve the template sources that it uses without asking, as in CI
    #[arg(long)]
    pub approve: bool,
}

impl Source {
    pub fn load(&self, places: &Places) -> Result<Job> {
        Ok(self.resolve(places)?.into_job()?)
    }

    /// The job and its parts, once the user has been asked about the sources that it uses.
    pub fn resolve(&self, places: &Places) -> Result<Loaded> {
        let mut loaded = places.runtime()?.loader().resolve(&self.wanted(places), &self.values(places)?)?;
        for review in std::mem::take(&mut loaded.unapproved) {
            if !template::ask(&review, self.approve)? {
                loaded.unapproved.push(review);
            }
        }
        Ok(loaded)
    }

    fn wanted(&self, places: &Places) -> Wanted {
        Wanted::Named { name: self.job.clone(), from: places.current.clone() }
    }

    fn values(&self, places: &Places) -> Result<Vec<(String, String)>, Problem> {
        self.params.iter().map(|argument| param_argument(argument, &places.current)).collect()
    }
}

/// What every run can be told.
#[derive(clap::Args)]
pub struct Manner {
    #[command(flatten)]
    pub options: Options,
    /// Set a limit, such as cost=20 or time=4h
    #[arg(long = "limit", value_name = "KEY=VALUE", value_parser = pair)]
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

/// What a new session can be told besides.
#[derive(clap::Args)]
pub struct Placement {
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
    source: Source,
    #[command(flatten)]
    manner: Manner,
    #[command(flatten)]
    placement: Placement,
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
    manner: Manner,
    #[command(flatten)]
    placement: Placement,
}

#[derive(clap::Args)]
pub struct ResumeArgs {
    /// Your answer to its question, or more to do
    prompt: Option<String>,
    #[command(flatten)]
    which: Which,
    #[command(flatten)]
    manner: Manner,
}

#[derive(clap::Args)]
pub struct VerifyArgs {
    #[command(flatten)]
    source: Source,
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

pub async fn job(JobArgs { source, manner, placement, watch, fresh }: JobArgs, places: &Places) -> Result<u8> {
    let job = adjust(source.load(places)?, &manner.limits, &placement)?;
    if !watch {
        return carry_out(Task::Start(job.into()), manner, places).await;
    }
    let Manner { options, limits, json, junit, .. } = manner;
    let adjust = Box::new(move |job| adjust(job, &limits, &placement));
    let watched = Watched { job: source.wanted(places), params: source.values(places)?, adjust, fresh };
    let watch = options.or_environment().runtime(places)?.watch(watched).await?;
    watch::watch(watch, json, |run, outcome| report(junit.as_ref(), run, outcome)).await
}

pub async fn run(RunArgs { prompt, manner, placement }: RunArgs, places: &Places) -> Result<u8> {
    let job = adjust(Job::new(prompt), &manner.limits, &placement)?;
    carry_out(Task::Start(job.into()), manner, places).await
}

pub async fn resume(ResumeArgs { prompt, which, manner }: ResumeArgs, places: &Places) -> Result<u8> {
    let session = which.find(places)?.id().to_owned();
    carry_out(Task::Resume { session, message: prompt, limits: manner.limits.clone() }, manner, places).await
}

pub async fn verify(VerifyArgs { source, options, on, json, junit }: VerifyArgs, places: &Places) -> Result<u8> {
    let job = adjust(source.load(places)?, &[], &Placement { worktree: false, on })?;
    let outcome = options.or_environment().runtime(places)?.verify(job.clone()).await?;
    junit.iter().try_for_each(|file| junit::write(file, &job, &outcome))?;
    if json {
        print::json(&outcome);
    } else {
        outcome.criteria.iter().for_each(|result| print::out(closing::criterion(result)));
        print::out(lines::verdict(outcome.status, outcome.reason.as_deref()));
    }
    Ok(outcome.status.exit_code())
}

/// The process that `--detach` leaves behind.
pub async fn detached(places: &Places) -> Result<u8> {
    let mut signals = signals()?;
    let run = Order::receive(places).await?;
    tokio::select! {
        _ = run.outcome() => {}
        _ = signals.next() => run.interrupt(),
    }
    Ok(run.outcome().await.status.exit_code())
}

async fn carry_out(task: Task, Manner { options, detach, json, junit, .. }: Manner, places: &Places) -> Result<u8> {
    let order = Order { options, task };
    if !detach {
        let run = order.begin(places).await?;
        let outcome = attend(&run, json, None).await?;
        report(junit.as_ref(), &run, &outcome)?;
        return Ok(outcome.status.exit_code());
    }
    let id = order.detach(places).await?;
    print::err(format_args!("Running in the background. Follow it with: nac log -f -s {id}"));
    print::out(if json { serde_json::json!({"session": id}).to_string() } else { id });
    Ok(0)
}

/// Writes the JUnit file of a run, if one is wanted.
fn report(file: Option<&PathBuf>, run: &Run, outcome: &Outcome) -> Result<()> {
    file.map_or(Ok(()), |file| junit::write(file, &run.session().view()?.0.job, outcome))
}

/// `job` with what the command line says in place of what its file does.
pub fn adjust(
    mut job: Job,
    limits: &[(String, String)],
    Placement { worktree, on }: &Placement,
) -> Result<Job, Problem> {
    limits.iter().try_for_each(|(key, value)| job.limits.set(key, value))?;
    job.worktree |= worktree;
    if let Some(target) = on {
        job.runs_on = vec![RunsOn { target: target.clone(), description: None }];
    }
    Ok(job)
}

fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(key, value)| (key.trim().into(), value.into())).ok_or("write it as KEY=VALUE")
}
