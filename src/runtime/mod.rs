//! The public entry: builds a run from a job, resumes one, and checks a job without running it.

mod authoring;
mod builder;
mod changes;
mod config;
mod doctor;
mod error;
mod hiding;
mod models;
mod parts;
mod prepare;
mod project_secrets;
mod repository;
mod run;
mod scratch;
mod start;
mod targets;
mod watch;

use std::path::Path;
use std::sync::Arc;

pub use authoring::Trial;
pub use builder::Builder;
pub use config::Config;
pub use doctor::{Diagnosis, Health};
pub use error::Error;
pub use run::Run;
pub use start::Resume;
pub use watch::{Edit, Saved, Watch, Watched};

use crate::job::{Job, Loader};
use crate::providers::{Access, Providers};
use crate::secrets::Secrets;
use crate::session::{Session, Sessions};
use crate::tools::Processes;

/// Runs jobs in one workspace. Cloning is cheap, and any number of runs may share one.
#[derive(Clone)]
pub struct Runtime(Arc<Inner>);

struct Inner {
    given: builder::BuilderSettings,
    config: Config,
}

impl Runtime {
    /// Begins to describe a runtime. It knows nothing of the process's environment but what it is told.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The folder in which jobs are carried out.
    pub fn workspace(&self) -> &Path {
        &self.0.given.workspace
    }

    /// The user's config.
    pub fn config(&self) -> &Config {
        &self.0.config
    }

    /// Finds and reads job files and templates.
    pub fn loader(&self) -> Loader {
        let given = &self.0.given;
        Loader { workspace: given.workspace.clone(), user: given.config.clone(), home: given.home.clone() }
    }

    /// Loads a job file, relative to the workspace, or a template by its name.
    pub fn load(&self, job: &str, params: &[(&str, &str)]) -> Result<Job, Error> {
        let params: Vec<_> = params.iter().map(|&(name, value)| (name.to_owned(), value.to_owned())).collect();
        Ok(self.loader().load(job, self.workspace(), &params)?)
    }

    /// All sessions in this runtime's home, whoever started them.
    pub fn sessions(&self) -> Sessions {
        Sessions::new(&self.0.given.home)
    }

    /// The providers that its keys and config reach.
    pub fn providers(&self) -> Providers {
        let Inner { given, config } = &*self.0;
        Providers::new(Access {
            env: given.env.clone(),
            keys: given.keys.clone(),
            custom: config.providers.clone(),
            base_url: given.base_url.clone(),
            home: given.home.clone(),
            directory: given.workspace.clone(),
        })
    }

    /// Cancels the session's run if it has one, waits for that to end, and stops its kept processes. Returns whether
    /// there was anything to stop.
    pub async fn cancel(&self, session: &Session) -> Result<bool, Error> {
        let was_live = session.stop().await?;
        let stopped = self.stop_kept(session).await?;
        Ok(was_live || !stopped.is_empty())
    }

    /// Deletes a session that is not running, with its worktree and branch, and stops its kept processes. It refuses
    /// if the worktree holds work that is not merged, or the session has held work or the only copy of a file.
    pub async fn remove(&self, session: &Session) -> Result<(), Error> {
        self.delete(session, false).await
    }

    /// As [`Runtime::remove`], but drops those too.
    pub async fn discard(&self, session: &Session) -> Result<(), Error> {
        self.delete(session, true).await
    }

    async fn delete(&self, session: &Session, force: bool) -> Result<(), Error> {
        let lock = session.lock().await?;
        let view = crate::blocking::on(session, Session::view).await.ok().filter(|(view, _)| view.summary.runs > 0);
        let workspace = match view.map(|(view, _)| self.stored_workspace(session, &view)) {
            Some(Ok(workspace)) => workspace,
            // That of a session which is damaged, or whose target has gone, is judged by the files that are here.
            _ => self.local_workspace(session),
        };
        if !force {
            workspace.has_nothing_irreplaceable().await?;
        }
        self.remove_worktree(session, force).await?;
        self.stop_kept(session).await?;
        // A target that cannot be reached must not keep a session from being removed.
        let _ = workspace.erase().await;
        workspace.close().await;
        drop(lock);
        Ok(session.delete().await?)
    }

    async fn stop_kept(&self, session: &Session) -> Result<Vec<String>, Error> {
        let given = &self.0.given;
        Ok(Processes::stop_kept(&session.processes(), given.program.clone(), &given.env).await?)
    }

    fn secrets(&self) -> Secrets {
        let keys = self.providers().keys();
        let of_project = project_secrets::variables(self.workspace());
        let variables = self.0.given.env.iter().chain(of_project.iter().map(|(name, value)| (name, value)));
        Secrets::new(variables.map(|(name, value)| (&**name, &**value)), keys.iter().map(String::as_str))
    }

    /// The same, but for what `change` does to it.
    fn with(&self, change: impl FnOnce(&mut builder::BuilderSettings)) -> Self {
        let mut given = self.0.given.clone();
        change(&mut given);
        Self(Arc::new(Inner { given, config: self.0.config.clone() }))
    }
}
