//! From the names in a job's `runs_on` to the targets in the user's config.

use std::path::Path;

use indexmap::IndexMap;

use super::Runtime;
use crate::executor::Target;
use crate::job::Job;
use crate::problem::Problem;

impl Runtime {
    /// The targets of `job` by name, the default first. They all work on the same files.
    pub(super) fn targets(&self, job: &Job) -> Result<IndexMap<String, Target>, Problem> {
        let named = job.runs_on.iter().map(|place| Ok((place.target.clone(), self.target(job, &place.target)?)));
        let targets: IndexMap<_, _> = named.collect::<Result<_, Problem>>()?;
        let Some((name, folder)) = targets.iter().find_map(|(name, target)| Some((name, target.workspace()?))) else {
            return Ok(targets);
        };
        let (clash, fix) = match targets.keys().find(|other| *other != name) {
            Some(other) => (
                format!("workers on `{other}` would not see the same files"),
                "run on that target alone; only local, slurm and container targets share this workspace",
            ),
            None if job.worktree => {
                ("a worktree here would be of no use".into(), "leave the worktree out, or make one there and name it")
            }
            None => return Ok(targets),
        };
        let message = format!("the target `{name}` has a workspace of its own, {}, so {clash}", folder.display());
        Err(job.locate(name, message).help(fix))
    }

    fn target(&self, job: &Job, name: &str) -> Result<Target, Problem> {
        let known = &self.0.config.targets;
        known.get(name).cloned().or((name == "local").then_some(Target::Local)).ok_or_else(|| {
            let choices = crate::text::suggest(name, known.keys().map(String::as_str).chain(["local"]));
            let problem = job.locate(name, format!("there is no target `{name}`; {choices}"));
            problem.help("targets are listed under `targets:` in your config.yaml")
        })
    }
}

/// Refuses to move a session from the workspace that its changes were made in.
pub(super) fn stays(was: &Path, is: &Path) -> Result<(), Problem> {
    if was == is {
        return Ok(());
    }
    let problem = Problem::new(format!("the session works in {}, and cannot move to {}", was.display(), is.display()));
    Err(problem.help("put its target back as it was, or start a new session"))
}
