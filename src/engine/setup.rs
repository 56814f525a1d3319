//! A job, and all that the runtime has built from it.

use std::sync::Arc;

use indexmap::IndexMap;

use super::{Halt, Toolbox};
use crate::context::{Prompts, Skills};
use crate::executor::Launcher;
use crate::job::{Job, Limits, Roles};
use crate::model::Model;
use crate::plugin::{Host, Plugins, Prompt, Role, Tool};
use crate::session::Amount;
use crate::thread::Dispatch;
use crate::tools::Processes;

pub(crate) struct Setup {
    pub job: Job,
    pub plugins: Plugins,
    pub toolbox: Toolbox,
    /// What workers have started in the background.
    pub processes: Processes,
    /// The tools of the job's MCP servers.
    pub served: Vec<Arc<dyn Tool>>,
    pub skills: Skills,
    pub prompts: Prompts,
    /// The path and text of each AGENTS.md, the most general first.
    pub instructions: Vec<(String, String)>,
    /// The names at the top of the workspace, which spare the orchestrator a worker that only looks around.
    pub files: String,
    pub models: RoleModels,
    /// Workers at once: the job's limit, or fewer if the process could not open files for so many.
    pub parallel: usize,
    /// Starts an executor on the default target.
    pub launcher: Launcher,
    /// The same for each target that the job lists.
    pub targets: IndexMap<String, Launcher>,
}

/// The model of each role.
pub(crate) type RoleModels = Roles<Arc<dyn Model>>;

impl RoleModels {
    /// The name of a model whose prices are unknown.
    pub(crate) fn unpriced(&self) -> Option<&str> {
        let mut infos = self.iter().map(|(_, model)| model.info());
        infos.find(|info| info.prices.is_none()).map(|info| info.name.as_str())
    }
}

impl Setup {
    /// The cost limit in force.
    pub fn cost_limit(&self) -> Option<f64> {
        let priced = self.models.iter().any(|(_, model)| model.info().prices.is_some());
        self.job.limits.cost.or(priced.then_some(Limits::COST))
    }

    /// The token limit in force.
    pub fn token_limit(&self) -> Option<u64> {
        self.job.limits.tokens.or(self.models.unpriced().map(|_| Limits::TOKENS))
    }

    pub(super) fn allowance(&self) -> Amount {
        Amount { tokens: self.token_limit().unwrap_or(u64::MAX), dollars: self.cost_limit().unwrap_or(f64::INFINITY) }
    }

    pub(super) fn worker_model(&self, light: bool) -> &Arc<dyn Model> {
        if light { &self.models.light } else { &self.models.worker }
    }

    /// What starts the executor for the worker of `dispatch`.
    pub(super) fn launcher_for(&self, dispatch: &Dispatch) -> Launcher {
        let launcher = dispatch.on.as_ref().and_then(|target| self.targets.get(target)).unwrap_or(&self.launcher);
        if dispatch.read_only { launcher.read_only() } else { launcher.clone() }
    }

    /// The names of the tools beyond the built-in ones.
    pub(super) fn custom_tools(&self) -> Vec<&str> {
        self.plugins.tools.iter().chain(&self.served).map(|tool| tool.spec().name.as_str()).collect()
    }

    /// The system prompt that opens a context of `role`.
    pub(super) async fn prompt(&self, role: Role, messages: &[String], host: &Host) -> Result<String, Halt> {
        let text = self.prompts.system(role, &self.skills, &self.instructions, messages)?;
        let mut prompt = Prompt { role, thread: host.thread().map(str::to_owned), text };
        for hook in &self.plugins.hooks {
            hook.prompt(&mut prompt, host).await.map_err(|error| Halt::hook("prompt", error))?;
        }
        Ok(prompt.text)
    }
}
