//! Registered functions behind the public plugin traits.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value;

use super::hooks::LuaHook;
use super::registry::Declared;
use super::runner::Callback;
use super::scripts::Scripts;
use super::value::{as_text, without_nulls};
use crate::message::ToolSpec;
use crate::plugin::{Check, Error, Finding, Host, Plugins, Tool, ToolOutput};

/// The plugins that stand for what `scripts` have `declared`.
pub fn of(scripts: &Arc<Scripts>, declared: &[Declared]) -> Plugins {
    let mut plugins = Plugins::default();
    for (position, declared) in declared.iter().cloned().enumerate() {
        let callback = Callback { scripts: scripts.clone(), position };
        match declared {
            Declared::Tool { spec, read_only } => plugins.tools.push(Arc::new(LuaTool { spec, read_only, callback })),
            Declared::Hook(point) => plugins.hooks.push(Arc::new(LuaHook { point, callback })),
            Declared::Check { name, description } => {
                plugins.checks.insert(name, Arc::new(LuaCheck { description, callback }));
            }
            Declared::Test(_) => {}
        }
    }
    plugins
}

struct LuaTool {
    spec: ToolSpec,
    read_only: bool,
    callback: Callback,
}

#[async_trait]
impl Tool for LuaTool {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn read_only(&self) -> bool {
        self.read_only
    }

    fn confined(&self) -> bool {
        true
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error> {
        match self.callback.call(without_nulls(args), host).await? {
            // Lua's own way to fail without a traceback: `return nil, message`.
            [Value::Null, Value::String(message), _] => Err(message.into()),
            [Value::Null, ..] => Ok("(no output)".into()),
            [result, ..] => Ok(as_text(result).into()),
        }
    }
}

struct LuaCheck {
    description: Option<String>,
    callback: Callback,
}

#[async_trait]
impl Check for LuaCheck {
    fn description(&self) -> Option<&str> {
        self.description.as_deref()
    }

    async fn check(&self, answer: &str, host: &Host) -> Result<Finding, Error> {
        let [verdict, on_failure, on_pass] = self.callback.call(answer.into(), host).await?;
        // To Lua an exit status of 1 and an empty list are both true, so only a boolean may pass.
        let Value::Bool(pass) = verdict else {
            return Err("a check must return true or false, and then what to do if it is false".into());
        };
        let message = if pass { on_pass } else { on_failure };
        Ok(Finding { pass, message: if message.is_null() { String::new() } else { as_text(message) } })
    }
}
