//! Builds all that the engine needs from a job, in two steps: what only reads and can show a mistake, and then what
//! starts processes.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexMap;
use rustix::process::{Resource, getrlimit};

use super::{Error, Runtime, hiding};
use crate::context::{Prompts, Skills};
use crate::engine::{RoleModels, Setup, Toolbox};
use crate::executor::{self, Launcher, Namespaces, Policy, Program, Target};
use crate::job::{Criterion, Files, Job, Test};
use crate::plugin::{Plugins, Tool};
use crate::problem::Problem;
use crate::tools::{self, Processes};
use crate::workspace::{Contents, Fate, Purpose, Tree, TreeOwner, Way, Workspace, Worktree};
use crate::{disk, script, text};

/// File descriptors: what a worker needs for its model call and its executor, and what is left for all else.
const FILES_PER_WORKER: u64 = 3;
const FILES_FOR_THE_REST: u64 = 100;
const LARGEST_INSTRUCTIONS: usize = 1 << 20;

/// A job in which no mistake was found.
pub(super) struct Prepared {
    pub job: Job,
    pub prompts: Prompts,
    pub skills: Skills,
    /// The embedder's, then the scripts'.
    plugins: Plugins,
    /// The names of the built-in tools and the plugins'.
    tool_names: Vec<String>,
    targets: IndexMap<String, Target>,
}

/// The folder and the programs that a run works with.
pub(super) struct RunResources {
    pub workspace: PathBuf,
    pub worktree: Option<Worktree>,
    pub namespaces: Arc<Namespaces>,
    pub processes: Processes,
    pub servers: tools::mcp::Servers,
}

impl RunResources {
    /// Ends the MCP servers, and the processes that are not kept.
    pub async fn close(&self) {
        tokio::join!(self.processes.close(), self.servers.close());
    }
}

impl Runtime {
    /// Applies the project's policy to `job`, loads its scripts, prompts and skills, and checks every name in it.
    pub(super) fn prepare(&self, mut job: Job) -> Result<Prepared, Error> {
        let given = &self.0.given;
        job.acceptance.retain(|criterion| !criterion.is_implied);
        let mut job = self.loader().apply_policy(job)?;
        if job.objective.trim().is_empty() {
            return Err(Problem::new("the objective is empty").help("say what is wanted").into());
        }
        hiding::check_settings(&job)?;
        job.imply_objective();
        let skills = Skills::find(&self.skill_folders(&job));
        let mut files = Files::default();
        for name in &job.skills {
            let skill = skills.get(name).map_err(|fault| job.locate(name, fault))?;
            skill.folder.iter().for_each(|folder| files.note(&folder.join("SKILL.md")));
        }
        job.inputs.extend(files.read);
        let mut plugins = given.plugins.clone();
        let mut tool_names = builtin_names();
        for name in names(&plugins.tools) {
            if tool_names.contains(&name) {
                return Err(Problem::new(format!("two tools are called `{name}`")).help("rename yours").into());
            }
            tool_names.push(name);
        }
        let taken: Vec<_> = tool_names.iter().chain(plugins.checks.keys()).cloned().collect();
        let scripts = script::load(&job, &given.env, &taken)?;
        tool_names.extend(names(&scripts.tools));
        plugins.extend(scripts);
        for criterion in &job.acceptance {
            if let Test::Check(name) = &criterion.test
                && !plugins.checks.contains_key(name)
            {
                let choices = text::suggest(name, plugins.checks.keys().map(String::as_str));
                let problem = job.locate(name, format!("no script registers the check `{name}`; {choices}"));
                return Err(problem.help("a script in `scripts` registers one with nac.check(name, function)").into());
            }
        }
        for Criterion { test, description, .. } in &mut job.acceptance {
            if let Test::Check(name) = test
                && description.is_none()
            {
                *description = plugins.checks.get(name).and_then(|check| check.description()).map(str::to_owned);
            }
        }
        let prompts = Prompts::new(&job)?;
        let targets = self.targets(&job)?;
        Ok(Prepared { job, prompts, skills, plugins, tool_names, targets })
    }

    /// Starts executors for `prepared` in `workspace`, which may be in a `worktree`, on its default target.
    pub(super) fn launcher(&self, prepared: &Prepared, workspace: &Path, worktree: Option<&Worktree>) -> Launcher {
        let mut policy = self.policy(&prepared.job, workspace);
        policy.readable.extend(prepared.skills.all().filter_map(|skill| skill.folder.clone()));
        if let Some(worktree) = worktree {
            worktree.keep_from_checkout(&mut policy);
        }
        let target = prepared.targets.values().next().cloned().unwrap_or_default();
        Launcher::new(self.0.given.program.clone(), target, policy)
    }

    /// What the executors of `job` may reach.
    pub(super) fn policy(&self, job: &Job, workspace: &Path) -> Policy {
        let given = &self.0.given;
        Policy {
            workspace: workspace.into(),
            confine: given.sandbox.unwrap_or(true),
            read_only: job.read_only,
            sandbox: job.sandbox.clone(),
            hidden: std::iter::once(given.home.clone()).chain(given.config.clone()).collect(),
            readable: Worktree::around(&given.home, workspace).into_iter().map(Path::to_owned).collect(),
            protect: job.protected(),
            frozen: job.inputs.keys().cloned().collect(),
            env: given.env.clone(),
            withheld: self.providers().key_variables(),
            set: job.param_variables(),
            secrets: self.secrets(),
        }
    }

    /// Starts the job's MCP servers, unless those of the setup `before` will do, and reads the instructions.
    pub(super) async fn set_up(
        &self,
        prepared: Prepared,
        models: RoleModels,
        resources: &RunResources,
        workspace: &Workspace,
        before: Option<&Setup>,
    ) -> Result<Setup, Error> {
        let launcher = self.launcher(&prepared, &resources.workspace, resources.worktree.as_ref());
        let launcher = launcher.sharing(resources.namespaces.clone());
        hiding::check_files(&prepared.job, workspace, before.map(|before| &before.job)).await?;
        if let Some(before) = before {
            super::targets::stays(before.launcher.workspace(), launcher.workspace())?;
        }
        launcher.check()?;
        let Policy { confine, read_only, hidden, .. } = launcher.policy();
        let is_written_here = *confine
            && !read_only
            && self.0.given.program != Program::InProcess
            && launcher.target().workspace().is_none();
        if let Some(own) = hidden.iter().find(|own| is_written_here && own.starts_with(&resources.workspace)) {
            let problem = Problem::new(format!("the workspace holds {}, which commands must not reach", own.display()));
            return Err(problem.help("work in a folder of its own, or set NAC_HOME to one outside it").into());
        }
        let Prepared { job, prompts, skills, plugins, tool_names, targets } = prepared;
        let served = match before.filter(|before| (&before.job.mcp, &before.job.sandbox) == (&job.mcp, &job.sandbox)) {
            Some(before) => before.served.clone(),
            None if workspace.way() == Way::Shared || job.read_only => {
                resources.servers.connect(&job.mcp, &launcher.unallocated(), &tool_names).await?
            }
            None => {
                // These only list their tools, in a tree that is thrown away. Each worker starts its own.
                let launcher = launcher.unallocated();
                let tree = Tree::new(workspace, TreeOwner::default(), Purpose::Scratch, Contents::Visible, &launcher);
                let executor = tree.executor(&launcher, "mcp", None);
                let served = resources.servers.connect(&job.mcp, executor.launcher(), &tool_names).await;
                tree.end(Fate::Discard).await?;
                served?
            }
        };
        let tools = [tools::builtin(resources.processes.clone()), plugins.tools.clone(), served.clone()].concat();
        let instructions = [self.user_instructions()?, project_instructions(&launcher).await?].concat();
        let files = getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX).saturating_sub(FILES_FOR_THE_REST);
        Ok(Setup {
            parallel: job.limits.parallel.min((files / FILES_PER_WORKER) as usize).max(1),
            toolbox: Toolbox::new(&tools, &plugins.hooks),
            targets: targets.into_iter().map(|(name, target)| (name, launcher.on(target))).collect(),
            files: if launcher.target().workspace().is_none() { top_of(&resources.workspace) } else { String::new() },
            processes: resources.processes.clone(),
            job,
            plugins,
            served,
            skills,
            prompts,
            instructions,
            models,
            launcher,
        })
    }

    /// The user's own AGENTS.md, if there is one.
    pub(super) fn user_instructions(&self) -> Result<Vec<(String, String)>, Problem> {
        let files =
            self.0.given.config.iter().flat_map(|folder| ["AGENTS.override.md", "AGENTS.md"].map(|n| folder.join(n)));
        let read = |file: PathBuf| Ok(("the user's AGENTS.md".into(), disk::read_text(&file, LARGEST_INSTRUCTIONS)?));
        files.filter(|file| file.is_file()).take(1).map(read).collect()
    }

    /// Where skills are looked for; the first of a name wins.
    pub(super) fn skill_folders(&self, job: &Job) -> Vec<PathBuf> {
        let given = &self.0.given;
        let root = disk::repository_root(&given.workspace).unwrap_or(&given.workspace);
        let up_to_root = given.workspace.ancestors().take_while(|folder| folder.starts_with(root));
        let own = |project: &Path| [".nac/skills", ".agents/skills", "skills"].map(|folder| project.join(folder));
        let mut folders = own(&given.workspace).to_vec();
        folders.extend(job.skill_folders.clone());
        folders.extend(up_to_root.clone().skip(1).flat_map(own));
        folders.extend(up_to_root.map(|project| project.join(".claude/skills")));
        folders.extend(given.config.iter().map(|config| config.join("skills")));
        if let Some(home) = given.env.get("HOME") {
            folders.extend([".agents/skills", ".claude/skills"].map(|folder| Path::new(home).join(folder)));
        }
        folders
    }
}

/// The AGENTS.md files from the repository's root down to the workspace, wherever that is.
async fn project_instructions(launcher: &Launcher) -> Result<Vec<(String, String)>, executor::Error> {
    if launcher.target().workspace().is_none() {
        return Ok(crate::blocking::on(&launcher.policy().workspace, |folder| executor::instructions(folder)).await);
    }
    let executor = launcher.executor("instructions", None);
    let found = executor.instructions().await;
    executor.close().await;
    found
}

pub(super) fn builtin_names() -> Vec<String> {
    names(&tools::builtin(Processes::new(PathBuf::new())))
}

/// The first few names in `folder`, but for hidden ones.
fn top_of(folder: &Path) -> String {
    let entries = folder.read_dir().into_iter().flatten().flatten();
    let name = |entry: std::fs::DirEntry| {
        let slash = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { "/" } else { "" };
        text::preview(&entry.file_name().to_string_lossy(), 60) + slash
    };
    let mut names: Vec<_> = entries.map(name).filter(|name| !name.starts_with('.')).collect();
    names.sort();
    text::list(&names, 40)
}

fn names(tools: &[Arc<dyn Tool>]) -> Vec<String> {
    tools.iter().map(|tool| tool.spec().name.clone()).collect()
}
