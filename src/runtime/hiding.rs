//! Refusing a job whose `hide` would hide nothing.

use super::Error;
use crate::job::Job;
use crate::problem::Problem;
use crate::text;
use crate::workspace::Workspace;

pub(super) fn check_settings(job: &Job) -> Result<(), Problem> {
    match job.hide.first() {
        Some(pattern) if job.read_only || !job.tree.is_private() => {
            let problem = job.locate(pattern, "`hide` needs a private tree for each worker".to_owned());
            Err(problem.help("remove `hide`, or else `tree: shared` and `read_only`"))
        }
        _ => Ok(()),
    }
}

/// Looks at the files that `job` hides. The workspace is left guarded as it was `before`, if there was a job before.
pub(super) async fn check_files(job: &Job, workspace: &Workspace, before: Option<&Job>) -> Result<(), Error> {
    let Some(pattern) = job.hide.first() else { return Ok(()) };
    workspace.protect(job).await?;
    let hidden = workspace.hidden_files().await;
    workspace.protect(before.unwrap_or(job)).await?;
    let hidden = hidden?;
    if hidden.count == 0 {
        let help = "check the patterns; a worktree has only those untracked files that git ignores";
        return Err(job.locate(pattern, "`hide` matches no file".to_owned()).help(help).into());
    }
    if !hidden.in_git.is_empty() {
        let message =
            format!("git would show workers what `hide` is to keep from them: {}", text::list(&hidden.in_git, 10));
        let help = "hide only files that were never committed or staged, or use `protect` for these";
        return Err(job.locate(pattern, message).help(help).into());
    }
    Ok(())
}
