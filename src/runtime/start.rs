//! Begins a run: in a new session, or in one that has stopped.

use std::sync::Arc;

use super::parts::{RunParts, note_job};
use super::prepare::{Prepared, RunResources};
use super::{Error, Run, Runtime};
use crate::engine::{Engine, RoleModels};
use crate::executor::{Namespaces, ViewFolders};
use crate::job::{Job, Limits};
use crate::problem::Problem;
use crate::providers::Recorder;
use crate::session::{self, Event, FORMAT, Owner, Session, Settings};
use crate::tools::Processes;
use crate::{blocking, secrets};

/// What to change when a session is resumed.
#[derive(Debug, Clone, Default)]
pub struct Resume {
    /// A message for the orchestrator: the answer to its question, or more to do.
    pub message: Option<String>,
    /// A job in place of the stored one. The orchestrator is told what differs.
    pub job: Option<Job>,
    /// Limits to set, each as a key and a value such as `cost` and `80`.
    pub limits: Vec<(String, String)>,
}

/// A job and its models, with no mistake found in either.
pub(super) struct CheckedJob {
    pub prepared: Prepared,
    pub models: RoleModels,
    pub recorder: Option<Recorder>,
    /// What the user should know of how it was read.
    pub remarks: Vec<String>,
}

impl Runtime {
    /// Starts `job` in a new session. A mistake in it is an error here, before any model call, and leaves no session.
    pub async fn start(&self, job: Job) -> Result<Run, Error> {
        let ready = self.ready(job, None).await?;
        Ok(Run::spawn(self.clone(), self.create(self.sessions().create()?, ready).await?))
    }

    /// Continues a stopped session from where it stands, in its own workspace and with its stored settings, but for
    /// what `resume` says and a model, address or sandbox that this runtime was built with.
    pub async fn resume(&self, session: &Session, Resume { message, job, limits }: Resume) -> Result<Run, Error> {
        message.as_deref().map(session::check_message).transpose()?;
        // Its own folder has the files with its secrets.
        let secrets = blocking::on(session, Session::summary).await.map(|summary| self.for_session(&summary).secrets());
        let owner = Owner::open(session.clone(), secrets.unwrap_or_else(|_| self.secrets())).await?;
        let (mut summary, stored) = {
            let state = owner.state();
            (state.summary.clone(), state.job.clone())
        };
        if summary.runs == 0 {
            return Err(session::Error::NeverBegan(session.id().into()).into());
        }
        let mut job = job.unwrap_or_else(|| Job::clone(&stored));
        if let Some(name) = secrets::still_sealed(&serde_json::json!(job).to_string()) {
            let problem =
                Problem::new(format!("the job holds the value of the secret {name}, which nac did not store"));
            return Err(problem.help(format!("set {name} again, then resume")).into());
        }
        summary.settings.base_url.take_if(|_| !self.keeps_address(&stored.model, &job));
        let runtime = self.for_session(&summary);
        let path = runtime.workspace();
        path.metadata().map_err(|cause| Error::Folder { role: "workspace", path: path.into(), cause })?;
        limits.iter().try_for_each(|(key, value)| job.limits.set(key, value))?;
        let ready = runtime.ready(job, None).await?;
        let parts = runtime.open(owner, ready).await?;
        if let Some(message) = message {
            blocking::on(session, move |session| session.steer(&message, None)).await?;
        }
        Ok(Run::spawn(runtime, parts))
    }

    /// Checks `job` and finds its models. A `recorder` that is given goes on; else one begins, if that was asked for.
    pub(super) async fn ready(&self, job: Job, recorder: Option<Recorder>) -> Result<CheckedJob, Error> {
        blocking::on(self, |runtime| runtime.read_job(job, recorder)).await
    }

    fn read_job(&self, job: Job, recorder: Option<Recorder>) -> Result<CheckedJob, Error> {
        let asked = job.limits.clone();
        let mut prepared = self.prepare(job)?;
        let mut remarks = Vec::from_iter(self.choose_models(&mut prepared.job)?);
        if asked != prepared.job.limits && asked != Limits::default() {
            remarks.push(
                "The project's .nac/policy.yaml lowers the limits that were asked for; only it can raise them.".into(),
            );
        }
        let begin = |file| Recorder::new(file, self.secrets());
        let recorder = recorder.map(Ok).or_else(|| self.0.given.record.as_ref().map(begin)).transpose()?;
        let models = self.models(&prepared.job.model, recorder.as_ref())?;
        super::models::can_be_priced(&prepared.job, &models)?;
        let skipped = prepared.skills.skipped.values().map(Problem::to_string);
        remarks.extend(skipped.map(|problem| format!("A skill was passed over: {problem}")));
        Ok(CheckedJob { prepared, models, recorder, remarks })
    }

    /// Opens a new `session`, which is deleted again if that fails.
    pub(super) async fn create(&self, session: Session, ready: CheckedJob) -> Result<RunParts, Error> {
        let opening = async { self.open(Owner::open(session.clone(), self.secrets()).await?, ready).await };
        let parts = opening.await;
        if parts.is_err() {
            let _ = self.discard(&session).await;
        }
        parts
    }

    async fn open(
        &self,
        owner: Arc<Owner>,
        CheckedJob { prepared, models, recorder, mut remarks }: CheckedJob,
    ) -> Result<RunParts, Error> {
        let given = &self.0.given;
        let session = &owner.session;
        // Whether there is a worktree is settled by the first run.
        let earlier = Some(owner.state().summary.clone()).filter(|summary| summary.runs > 0).map(|it| it.settings);
        let branched = earlier.as_ref().map_or(prepared.job.worktree, |settings| settings.branch.is_some());
        let worktree = branched.then(|| self.worktree(session, &prepared.job));
        let folder = self.folder(worktree.as_ref(), earlier.is_some()).await?;
        if folder.lacks_changes {
            remarks
                .push("The worktree starts at your last commit, without the changes that you have made since.".into());
        }
        let launcher = self.launcher(&prepared, &folder.workspace, worktree.as_ref());
        if let Some(earlier) = &earlier {
            super::targets::stays(&earlier.workspace, launcher.workspace())?;
        }
        let workspace = self.open_workspace(session, &prepared.job, &launcher);
        if let Some(worktree) = worktree.as_ref().filter(|_| folder.is_new) {
            worktree.note_borrowed(&workspace.copy_ignored(&given.workspace).await?)?;
            // Any that only an uncommitted rule ignores must not reach the branch.
            worktree.remove_untracked().await?;
        }
        let processes = Processes::new(session.processes());
        let namespaces =
            Namespaces::new(ViewFolders { session: session.folder().join("home"), caches: given.home.join("caches") });
        let resources =
            RunResources { namespaces, workspace: folder.workspace, worktree, processes, servers: Default::default() };
        let setup = self.set_up(prepared, models, &resources, &workspace, None).await?;

        if owner.opened_at().records == 0 {
            owner.record(Event::SessionCreated {
                format: FORMAT,
                id: session.id().into(),
                directory: given.workspace.clone(),
            });
        }
        note_job(&owner, &setup.job);
        let models = setup.models.iter().map(|(role, model)| (role.to_owned(), model.info().name.clone()));
        let settings = Settings {
            pid: std::process::id(),
            workspace: launcher.workspace().into(),
            branch: resources.worktree.as_ref().map(|worktree| worktree.branch.clone()),
            models: models.collect(),
            base_url: given.base_url.clone(),
            sandbox: given.sandbox.unwrap_or(true),
            cost_limit: setup.cost_limit(),
            token_limit: setup.token_limit(),
        };
        owner.record(Event::RunStarted { settings });
        owner.healthy()?;

        remarks.extend(setup.launcher.gaps()?.into_iter().map(str::to_owned));
        if setup.parallel < setup.job.limits.parallel {
            remarks.push(format!("The limit on open files allows {} workers at once.", setup.parallel));
        }
        let engine = Engine::new(owner, workspace, setup, self.secrets());
        for remark in remarks {
            engine.log(remark);
        }
        Ok(RunParts { engine, resources, recorder })
    }
}
