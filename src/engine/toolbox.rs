//! The tools of a worker or an auditor: checks a call, and puts it through the hooks.

use std::sync::Arc;

use serde_json::Value;

use super::signature::{self, Signature};
use crate::message::ToolSpec;
use crate::plugin::{Gate, Hook, Host, Tool, ToolOutput};

/// Tools in a fixed order, and the hooks around them. Cloning is cheap.
#[derive(Clone)]
pub(crate) struct Toolbox {
    tools: Vec<Arc<CheckedTool>>,
    /// Shared, since a copy for each of thousands of workers adds up.
    specs: Arc<Vec<ToolSpec>>,
    hooks: Vec<Arc<dyn Hook>>,
    read_only: bool,
}

struct CheckedTool {
    tool: Arc<dyn Tool>,
    signature: Signature,
}

impl Toolbox {
    pub fn new(tools: &[Arc<dyn Tool>], hooks: &[Arc<dyn Hook>]) -> Self {
        let mut toolbox = Self { tools: vec![], specs: Arc::default(), hooks: hooks.to_vec(), read_only: false };
        for tool in tools {
            toolbox.add(tool.clone());
        }
        toolbox
    }

    pub(super) fn add(&mut self, tool: Arc<dyn Tool>) {
        let signature = Signature::new(tool.spec().clone());
        Arc::make_mut(&mut self.specs).push(tool.spec().clone());
        self.tools.push(Arc::new(CheckedTool { tool, signature }));
    }

    /// For a read-only worker. It is offered the same tools as any other, so that they share a prefix.
    pub(super) fn read_only(self, read_only: bool) -> Self {
        Self { read_only, ..self }
    }

    /// Only the tools that change nothing.
    pub(super) fn only_reading(mut self) -> Self {
        self.tools.retain(|checked| checked.tool.read_only());
        self.specs = Arc::new(self.tools.iter().map(|checked| checked.signature.spec.clone()).collect());
        self
    }

    pub(super) fn specs(&self) -> Arc<Vec<ToolSpec>> {
        self.specs.clone()
    }

    pub(super) fn only_reads(&self, name: &str) -> bool {
        self.find(name).is_ok_and(|checked| checked.tool.read_only())
    }

    pub(super) fn runs_given_commands(&self, name: &str) -> bool {
        self.find(name).is_ok_and(|checked| checked.tool.runs_given_commands())
    }

    /// The files and folders where a call works, unless it is refused.
    pub(super) fn paths(&self, name: &str, arguments: &str) -> Vec<String> {
        let Ok(CheckedTool { tool, signature }) = self.find(name) else { return vec![] };
        signature.parse(arguments).map(|args| tool.paths(args)).unwrap_or_default()
    }

    /// Refuses a call that names no tool, or whose arguments do not fit.
    pub fn accepts(&self, name: &str, arguments: &str) -> Result<(), String> {
        self.find(name)?.signature.parse::<Value>(arguments)?;
        Ok(())
    }

    /// One call, from its arguments as written to what the model is told.
    pub async fn call(&self, name: &str, arguments: &str, host: &Host) -> Result<ToolOutput, String> {
        let CheckedTool { tool, signature } = self.find(name)?;
        if self.read_only && !tool.read_only() && !tool.confined() {
            return Err(format!("`{name}` may change things, and this worker is read-only."));
        }
        let mut args: Value = signature.parse(arguments)?;
        if self.hooks.is_empty() {
            return tool.run(args, host).await.map_err(|error| error.to_string());
        }
        for hook in &self.hooks {
            match hook.tool_call(name, &mut args, host).await {
                Ok(Gate::Allow) => {}
                Ok(Gate::Deny(reason)) => return Err(format!("The job's policy denies this call: {reason}")),
                Err(error) => return Err(format!("This call is denied, since a `tool_call` hook failed: {error}")),
            }
        }
        signature.check(&args).map_err(|fault| format!("A `tool_call` hook changed this call. {fault}"))?;
        let mut outcome = tool.run(args.clone(), host).await.map_err(|error| error.to_string());
        let (Ok(ToolOutput { text, .. }) | Err(text)) = &mut outcome;
        for hook in &self.hooks {
            let withheld =
                |error| format!("The call ran, but a `tool_result` hook failed, so its result is withheld: {error}");
            hook.tool_result(name, &args, text, host).await.map_err(withheld)?;
        }
        outcome
    }

    fn find(&self, name: &str) -> Result<&CheckedTool, String> {
        let found = self.tools.iter().find(|checked| checked.signature.spec.name == name);
        found.map(Arc::as_ref).ok_or_else(|| signature::unknown(name, self.specs.iter()))
    }
}
