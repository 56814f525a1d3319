//! Keeps a session in step with its job's files.
//!
//! A worker's commands can write those files too. So once they change while anything of the job's could have done it,
//! they are in doubt until they are in force, and no edit that loosens the job is applied without the user's word.

mod saves;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use tokio::task::JoinHandle;

use super::{Error, Resume, Run, Runtime};
use crate::blocking;
use crate::job::{self, Difference, Files, Job, McpServer, Wanted};
use crate::problem::Problem;
use crate::tools::Processes;
use saves::Saves;

/// A job to watch.
pub struct Watched {
    /// Its file or template.
    pub job: Wanted,
    /// The values of its parameters.
    pub params: Vec<(String, String)>,
    /// What the caller changes in it each time it loads, such as a limit.
    pub adjust: Box<dyn Fn(Job) -> Result<Job, Problem> + Send + Sync>,
    /// Whether each edit starts a new session, in place of continuing this one.
    pub fresh: bool,
}

/// What a save came to.
#[derive(Debug)]
pub enum Saved {
    /// The job means what it did.
    Same,
    /// The job does not load. The last good one stays in force.
    Broken(Error),
    /// The job has changed.
    Edited(Edit),
}

/// A changed job that is not in force yet.
#[derive(Debug)]
#[non_exhaustive]
pub struct Edit {
    job: Box<Job>,
    /// How it differs from the job in force.
    pub changes: Vec<Difference>,
    /// Whether it loosens the job and may be a worker's doing. Ask the user before applying it.
    pub needs_confirming: bool,
}

/// A session that follows its job's files. Dropping it interrupts the run.
pub struct Watch {
    inputs: Inputs,
    run: Arc<Run>,
    /// The job in force, as its files gave it.
    job: Job,
    /// The files when they were last read.
    seen: BTreeMap<PathBuf, String>,
    in_doubt: bool,
    /// When the save began that is being read.
    saved_at: Option<SystemTime>,
    /// Until when the runs before this one, or programs whose commands cannot be seen, may have written files.
    busy_until: SystemTime,
}

/// The files of a job, and the way from them to the job.
struct Inputs {
    runtime: Runtime,
    watched: Arc<Watched>,
    saves: Saves,
    /// A load that is under way. It outlasts a wait that is cancelled.
    loading: Option<JoinHandle<(Result<Job, Error>, Files)>>,
}

impl Runtime {
    /// Starts a job in a new session, and watches the files that it is made of.
    pub async fn watch(&self, watched: Watched) -> Result<Watch, Error> {
        let mut inputs =
            Inputs { runtime: self.clone(), watched: Arc::new(watched), saves: Saves::new(), loading: None };
        let (job, seen) = inputs.read().await;
        let job = job?;
        let run = Arc::new(self.start(job.clone()).await?);
        Ok(Watch { inputs, run, job, seen, in_doubt: false, saved_at: None, busy_until: SystemTime::UNIX_EPOCH })
    }
}

impl Inputs {
    /// The job as its files stand, and their digests. From then on, exactly the paths that it depends on are watched.
    async fn read(&mut self) -> (Result<Job, Error>, BTreeMap<PathBuf, String>) {
        loop {
            let loading = self.loading.get_or_insert_with(|| {
                let runtime = self.runtime.clone();
                let watched = self.watched.clone();
                tokio::task::spawn_blocking(move || {
                    let mut files = Files::default();
                    (watched.load(&runtime, &mut files), files)
                })
            });
            let (job, files) = blocking::join(loading).await;
            self.loading = None;
            match self.saves.follow(files.sought) {
                // A path may have changed after it was read and before it was watched.
                Ok(true) => {}
                Ok(false) => return (job, files.read),
                Err(problem) => return (Err(problem.into()), files.read),
            }
        }
    }
}

impl Watched {
    /// The job as its files stand, which are noted in `files`.
    fn load(&self, runtime: &Runtime, files: &mut Files) -> Result<Job, Error> {
        let job = (self.adjust)(runtime.loader().resolve_with(files, &self.job, &self.params)?.into_job()?)?;
        for folder in runtime.skill_folders(&job) {
            job.skills.iter().for_each(|skill| files.note(&folder.join(skill).join("SKILL.md")));
        }
        let job = runtime.prepare(job)?.job;
        job.inputs.keys().for_each(|path| files.note(path));
        Ok(job)
    }
}

impl Watch {
    /// The latest run, which may have ended. [`Watch::apply`] and [`Watch::say`] may start another.
    pub fn run(&self) -> Arc<Run> {
        self.run.clone()
    }

    /// Waits until the content of the job's files changes. Nothing is lost if this is cancelled.
    pub async fn saved(&mut self) -> Saved {
        loop {
            if self.saved_at.is_none() {
                let began = self.inputs.saves.next().await;
                if let Err(problem) = self.inputs.saves.renew() {
                    return Saved::Broken(problem.into());
                }
                self.saved_at = Some(began);
            }
            let (job, seen) = self.inputs.read().await;
            let began = self.saved_at.take().unwrap_or(SystemTime::UNIX_EPOCH);
            if std::mem::replace(&mut self.seen, seen) == self.seen {
                continue;
            }
            self.in_doubt |= self.was_busy_since(began);
            let job = match job {
                Ok(job) => Box::new(job),
                Err(error) => return Saved::Broken(error),
            };
            let changes = job::changes(&self.job, &job);
            if changes.is_empty() {
                self.in_doubt = false;
                return Saved::Same;
            }
            let needs_confirming = self.in_doubt && changes.iter().any(|change| change.loosens);
            return Saved::Edited(Edit { job, changes, needs_confirming });
        }
    }

    /// Puts the latest edit in force: in the live run, or else in a new one. After an error the old job stays.
    pub async fn apply(&mut self, Edit { job, .. }: Edit) -> Result<(), Error> {
        let runtime = self.inputs.runtime.clone();
        let job = *job;
        if self.inputs.watched.fresh {
            // A job that cannot start must not end the run that there is.
            let checked = job.clone();
            blocking::on(&runtime, |runtime| runtime.validate(checked)).await?;
            self.run.cancel();
            self.run.outcome().await;
            runtime.cancel(self.run.session()).await?;
            self.replace_run(runtime.start(job.clone()).await?);
        } else {
            let reloaded = if self.run.is_over() { Err(Error::Ended) } else { self.run.reload(job.clone()).await };
            match reloaded {
                // A run that ends during the reload may not have heard of it.
                Ok(()) | Err(Error::Ended) if self.run.is_over() => {
                    self.resume(Resume { job: Some(job.clone()), ..Resume::default() }).await?;
                }
                reloaded => reloaded?,
            }
        }
        if has_programs(&self.job) {
            self.busy_until = SystemTime::now();
        }
        self.job = job;
        self.in_doubt = false;
        Ok(())
    }

    /// Continues the session, once its run has ended, with the answer to its question or with more to do.
    pub async fn say(&mut self, message: &str) -> Result<(), Error> {
        // A run reads the project's policy afresh, so it would put a doubtful edit to that in force.
        let job = self.job.clone();
        let now = blocking::on(&self.inputs.runtime, |runtime| runtime.prepare(job)).await?.job;
        if self.in_doubt && job::changes(&self.job, &now).iter().any(|change| change.loosens) {
            let problem = Problem::new("the policy's files have changed, and that is not confirmed");
            return Err(problem.help("confirm the edit, or undo it").into());
        }
        self.resume(Resume { message: Some(message.into()), ..Resume::default() }).await
    }

    async fn resume(&mut self, resume: Resume) -> Result<(), Error> {
        self.run.outcome().await;
        let run = self.inputs.runtime.resume(self.run.session(), resume).await?;
        self.replace_run(run);
        Ok(())
    }

    fn replace_run(&mut self, run: Run) {
        self.busy_until = self.busy_until.max(self.run.busy_until());
        self.run = Arc::new(run);
    }

    /// Whether anything that the job started may have written a file at `time` or later.
    fn was_busy_since(&self, time: SystemTime) -> bool {
        let session = self.run.session();
        let Ok(summary) = session.summary() else { return true };
        let ran_since = session.is_live() || SystemTime::UNIX_EPOCH + Duration::from_millis(summary.updated) >= time;
        // Nothing shows when a shared MCP server writes, or a run that another process resumed.
        let unseen = has_programs(&self.job) || summary.settings.pid != std::process::id();
        let has_kept = !self.job.tree.is_private() && !Processes::kept(&session.processes()).is_empty();
        (unseen && ran_since) || has_kept || self.busy_until.max(self.run.busy_until()) >= time
    }
}

/// Whether `job` has MCP servers that work in the workspace itself.
fn has_programs(job: &Job) -> bool {
    !job.tree.is_private() && job.mcp.values().any(|server| matches!(server, McpServer::Stdio { .. }))
}
