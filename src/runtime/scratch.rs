//! What can be done with a job without running it. Any session that this needs is thrown away afterwards.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::start::CheckedJob;
use super::{Error, Runtime, models};
use crate::engine::Engine;
use crate::job::Job;
use crate::outcome::{Outcome, Status};
use crate::plugin::Role;
use crate::providers;
use crate::session::{Session, Sessions};
use crate::{blocking, executor};

impl Runtime {
    /// Finds every mistake in `job` that a run would find at its start, but needs no key and starts nothing. Returns
    /// the system prompt of each role, before any hook.
    pub fn validate(&self, job: Job) -> Result<BTreeMap<&'static str, String>, Error> {
        let ready = self.ready_without_model(job)?.prepared;
        if let Ok(models) = self.models(&ready.job.model, None) {
            models::can_be_priced(&ready.job, &models)?;
        }
        let instructions = [self.user_instructions()?, executor::instructions(self.workspace())].concat();
        let prompt = |role: Role| Ok((role.as_str(), ready.prompts.system(role, &ready.skills, &instructions, &[])?));
        [Role::Orchestrator, Role::Worker, Role::Auditor].into_iter().map(prompt).collect()
    }

    /// Checks the criteria of `job` against the workspace as it is. Only prose criteria need a model. There is no
    /// work to judge, so the objective is not audited.
    pub async fn verify(&self, job: Job) -> Result<Outcome, Error> {
        self.scratch(job, async |engine| engine.verify().await).await
    }

    /// Lends `work` an engine for `job`, in a session of its own that nobody else sees.
    pub(super) async fn scratch<T>(&self, job: Job, work: impl AsyncFnOnce(&Arc<Engine>) -> T) -> Result<T, Error> {
        let job = Job { worktree: false, ..job };
        let mut ready = blocking::on(self, |runtime| runtime.ready_without_model(job)).await?;
        ready.prepared.job.acceptance.retain(|criterion| !criterion.is_implied);
        let session = self.scratch_session().await?;
        let parts = self.create(session.clone(), ready).await?;
        let result = work(&parts.engine).await;
        parts.resources.close().await;
        // For what a process wrote. If this fails, the session's files go all the same.
        let _ = parts.engine.update_checkout().await;
        parts.engine.workspace.close().await;
        parts.resources.namespaces.close(false).await;
        parts.engine.owner.release().await;
        // Once it is released, another process may be the one to clear it away.
        let _ = self.discard(&session).await;
        Ok(result)
    }

    /// A session that no list shows.
    pub(super) async fn scratch_session(&self) -> Result<Session, Error> {
        let sessions = Sessions::new(&self.0.given.home.join("scratch"));
        // Left by a process that was killed.
        for left in sessions.list()?.iter().filter(|summary| summary.status == Status::Interrupted) {
            if let Ok(session) = sessions.find(&left.id) {
                let _ = session.delete().await;
            }
        }
        Ok(sessions.create()?)
    }

    /// As [`Runtime::ready`], where a model that is missing or has no key matters only once it is called.
    fn ready_without_model(&self, job: Job) -> Result<CheckedJob, Error> {
        use providers::Error::{NoKey, NoModel, NoModelAtAddress, Setting};
        let mut prepared = self.prepare(job)?;
        let models = match self.choose_models(&mut prepared.job).and_then(|_| self.models(&prepared.job.model, None)) {
            Err(why @ Error::Model(NoModel | NoModelAtAddress | NoKey { .. } | Setting { .. })) => models::absent(&why),
            models => models?,
        };
        Ok(CheckedJob { prepared, models, recorder: None, remarks: vec![] })
    }
}
