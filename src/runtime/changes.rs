//! A session's changes to its workspace: showing them, taking them back, and keeping them in a worktree.

use super::{Error, Runtime};
use crate::executor::Launcher;
use crate::job::Job;
use crate::problem::Problem;
use crate::session::{Session, Summary};
use crate::tools::Processes;
use crate::workspace::{self, Diff, Undo, Undone, Workspace, Worktree};
use crate::{blocking, text};

impl Runtime {
    /// What the job has changed, with known secrets redacted. The session may be running.
    pub async fn diff(&self, session: &Session) -> Result<Diff, Error> {
        let mut diff = workspace::diff(&session.checkpoints()).await?;
        let secrets = self.secrets();
        for file in &mut diff.files {
            secrets.scrub(&mut file.path);
            secrets.scrub(&mut file.patch);
        }
        Ok(diff)
    }

    /// Takes back changes of a session that is not running, and leaves word of it for the orchestrator.
    pub async fn undo(&self, session: &Session, what: Undo) -> Result<Undone, Error> {
        let _lock = session.lock().await?;
        let (view, _) = blocking::on(session, Session::view).await?;
        let runtime = self.for_session(&view.summary);
        let summary = &view.summary;
        if let Undo::After(batch) = what
            && batch > summary.batches
        {
            let problem = Problem::new(format!("there is no batch {batch}: the session has {}", summary.batches));
            return Err(problem.help("`nac log` shows them").into());
        }
        let job = Job { read_only: false, ..Job::clone(&view.job) };
        let target = runtime.targets(&job)?.into_values().next().unwrap_or_default();
        let worktree = summary.settings.branch.is_some().then(|| runtime.worktree(session, &job));
        let folder = runtime.folder(worktree.as_ref(), true).await?.workspace;
        super::targets::stays(&summary.settings.workspace, target.workspace().unwrap_or(&folder))?;

        let launcher = Launcher::new(self.0.given.program.clone(), target, runtime.policy(&job, &folder));
        let workspace = open_workspace(session, &launcher);
        let undone = workspace.undo(what).await;
        workspace.close().await;
        let undone = undone?;
        if !undone.files.is_empty() {
            let taken = match what {
                Undo::All => "all of the job's changes".into(),
                Undo::After(batch) => format!("the job's changes after batch {batch}"),
                Undo::Redo => "my last undo".into(),
            };
            let paths: Vec<_> = undone.files.iter().map(|file| &file.path).collect();
            let message = format!("With `nac undo` I took back {taken}, in: {}.", text::list(&paths, 30));
            blocking::on(session, move |session| session.steer(&message, None)).await?;
            if let Some(worktree) = worktree {
                worktree.commit(&format!("Take back {taken}")).await?;
            }
        }
        Ok(undone)
    }

    /// The worktree that `session` has, or would have.
    pub(super) fn worktree(&self, session: &Session, job: &Job) -> Worktree {
        let given = &self.0.given;
        Worktree::new(&given.home, session.id(), given.program.clone(), self.policy(job, &given.workspace))
    }

    /// Where a session works on this machine: in its `worktree`, which is made unless it has been `used`, or here.
    pub(super) async fn folder(&self, worktree: Option<&Worktree>, used: bool) -> Result<workspace::WorkFolder, Error> {
        match worktree {
            Some(worktree) => Ok(worktree.open(used).await?),
            None => Ok(workspace::WorkFolder { workspace: self.workspace().into(), lacks_changes: false }),
        }
    }

    /// Removes the worktree of `session` if it has one; unless `force`, only if no work is lost with it.
    pub(super) async fn remove_worktree(&self, session: &Session, force: bool) -> Result<(), Error> {
        // A session that is damaged, or never began, may have one too.
        let summary = blocking::on(session, Session::summary).await.ok().filter(|summary| summary.runs > 0);
        let runtime = summary.as_ref().map_or_else(|| self.clone(), |summary| self.for_session(summary));
        let worktree = runtime.worktree(session, &Job::default());
        if worktree.folder.exists() || summary.is_some_and(|summary| summary.settings.branch.is_some()) {
            worktree.remove(force).await?;
        }
        Ok(())
    }

    /// The same runtime in a session's directory, with the session's settings where it has none of its own.
    pub(super) fn for_session(&self, summary: &Summary) -> Self {
        self.with(|given| {
            given.workspace.clone_from(&summary.directory);
            given.base_url = given.base_url.take().or_else(|| summary.settings.base_url.clone());
            given.sandbox = given.sandbox.or(Some(summary.settings.sandbox));
        })
    }
}

/// The view that `session` has of the workspace of `launcher`.
pub(super) fn open_workspace(session: &Session, launcher: &Launcher) -> Workspace {
    let executor = launcher.nearest().executor("checkpoints", None);
    let record = session.processes();
    Workspace::open(session.checkpoints(), executor, move || Processes::last_alive(&record))
}

/// Commits a run's result to its worktree's branch, and says so for the final report.
pub(super) async fn commit_result(worktree: &Worktree, summary: &Summary, ending: &str) -> String {
    let Summary { title, id, runs, .. } = summary;
    let branch = &worktree.branch;
    match worktree.commit(&format!("{title}\n\nWritten by a model in nac session {id}. Run {runs}: {ending}.")).await {
        Ok(()) => format!("The result is on the branch {branch}. Take it with: git merge {branch}"),
        Err(error) => format!("The result is in {}, but is not committed: {error}", worktree.folder.display()),
    }
}
