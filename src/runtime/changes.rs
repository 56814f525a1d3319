//! A session's changes to its workspace: showing them, taking them back, and keeping them in a worktree.

use super::{Error, Runtime};
use crate::executor::{Launcher, Target};
use crate::job::Job;
use crate::problem::Problem;
use crate::session::{Session, Summary, View};

use crate::workspace::{self, Diff, DiffOptions, Trees, Undo, Undone, Way, Workspace, Worktree};
use crate::{blocking, text};

impl Runtime {
    /// What the job has changed, with known secrets redacted. The session may be running.
    pub async fn diff(&self, session: &Session) -> Result<Diff, Error> {
        self.diff_with(session, &DiffOptions::default()).await
    }

    /// The same, or a part of it.
    pub async fn diff_with(&self, session: &Session, options: &DiffOptions) -> Result<Diff, Error> {
        let (view, _) = blocking::on(session, Session::view).await?;
        let threads = view.batches.iter().flat_map(|batch| &batch.work).map(|(thread, _)| thread.as_str());
        if let Some(thread) = options.thread.as_ref().filter(|thread| threads.clone().all(|known| known != *thread)) {
            return Err(
                Problem::new(format!("there is no thread `{thread}`; {}", text::suggest(thread, threads))).into()
            );
        }
        let workspace = self.stored_workspace(session, &view)?;
        let diff = workspace.diff(options).await;
        workspace.close().await;
        Ok(diff?.redacted(&self.for_session(&view.summary).secrets()))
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

        let workspace = runtime.stored_workspace(session, &view)?;
        let undone = async {
            workspace.recover().await?;
            workspace.update(summary.batches).await?;
            workspace.undo(what, summary.settings.branch.as_deref()).await
        };
        let undone = undone.await;
        workspace.close().await;
        let undone = undone?;
        if !undone.files.is_empty() || !undone.branches.is_empty() {
            let taken = match what {
                Undo::All => "all of the job's changes".into(),
                Undo::After(batch) => format!("the job's changes after batch {batch}"),
                Undo::Redo => "my last undo".into(),
            };
            let paths: Vec<_> = undone.files.iter().map(|file| &file.path).chain(&undone.branches).collect();
            let message = format!("With `nac undo` I took back {taken}, in: {}.", text::list(&paths, 30));
            blocking::on(session, move |session| session.steer(&message, None)).await?;
            if let Some(worktree) = worktree {
                worktree.commit(&format!("Take back {taken}")).await?;
            }
        }
        Ok(undone)
    }

    /// The workspace in which the session of `view` last ran.
    pub(super) fn stored_workspace(&self, session: &Session, view: &View) -> Result<Workspace, Error> {
        let runtime = self.for_session(&view.summary);
        let folder = &view.summary.settings.workspace;
        let target = match runtime.targets(&view.job) {
            Ok(targets) => targets.into_values().next().unwrap_or_default(),
            // A target that has left the config matters only if the files are there.
            Err(_) if Workspace::has_local_trees(session.folder()) => Target::Local,
            Err(problem) => return Err(problem.into()),
        };
        let local = if target.workspace().is_some() { runtime.workspace() } else { folder };
        let launcher = Launcher::new(self.0.given.program.clone(), target, runtime.policy(&view.job, local));
        Ok(runtime.open_workspace(session, &view.job, &launcher))
    }

    /// The view that `session` would have of this runtime's own workspace.
    pub(super) fn local_workspace(&self, session: &Session) -> Workspace {
        let job = Job::default();
        let launcher = Launcher::new(self.0.given.program.clone(), Target::Local, self.policy(&job, self.workspace()));
        self.open_workspace(session, &job, &launcher)
    }

    /// The view that `session` has of the workspace of `launcher`.
    pub(super) fn open_workspace(&self, session: &Session, job: &Job, launcher: &Launcher) -> Workspace {
        let workspace = Workspace::open(session.folder(), session.id(), launcher, self.way(job));
        workspace.guard(job);
        workspace
    }

    /// How the trees of `job` must be made, if that is settled.
    pub(super) fn way(&self, job: &Job) -> Option<Way> {
        match self.config().trees {
            _ if !job.tree.is_private() => Some(Way::Shared),
            Some(Trees::Overlay) => Some(Way::Overlay),
            Some(Trees::Copy) => Some(Way::Copy),
            None => None,
        }
    }

    /// The worktree that `session` has, or would have.
    pub(super) fn worktree(&self, session: &Session, job: &Job) -> Worktree {
        let given = &self.0.given;
        Worktree::new(&given.home, session, given.program.clone(), self.policy(job, &given.workspace), job.hide.clone())
    }

    /// Where a session works on this machine: in its `worktree`, which is made unless it has been `used`, or here.
    pub(super) async fn folder(&self, worktree: Option<&Worktree>, used: bool) -> Result<workspace::WorkFolder, Error> {
        match worktree {
            Some(worktree) => Ok(worktree.open(used).await?),
            None => {
                Ok(workspace::WorkFolder { workspace: self.workspace().into(), lacks_changes: false, is_new: false })
            }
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

/// Commits a run's result to its worktree's branch. It says so for the final report, or what the branch lacks.
pub(super) async fn commit_result(worktree: &Worktree, summary: &Summary, ending: &str) -> Result<String, String> {
    let Summary { title, id, runs, .. } = summary;
    let branch = &worktree.branch;
    let folder = worktree.folder.display();
    let message = format!(
        "{title}

Written by a model in nac session {id}. Run {runs}: {ending}."
    );
    let committed = worktree.commit(&message).await;
    committed.map_err(|error| format!("the result is in {folder}, but is not committed: {error}"))?;
    let nested = worktree.nested_repositories().await.unwrap_or_default();
    if !nested.is_empty() {
        let nested = text::list(&nested, 10);
        return Err(format!("the branch {branch} cannot hold the repositories that are in {folder}: {nested}"));
    }
    Ok(format!("The result is on the branch {branch}. Take it with: git merge {branch}"))
}
