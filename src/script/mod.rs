//! Lua scripts as [`Tool`](crate::plugin::Tool)s, [`Hook`](crate::plugin::Hook)s and
//! [`Check`](crate::plugin::Check)s. No other module knows mlua.
//!
//! A job's scripts are compiled once and run once, to learn what they register and to find their mistakes. After
//! that each context that calls one gets a VM of its own, on a thread of its own, so that no script can hold up the
//! async threads or another worker.

mod api;
mod errors;
mod fields;
mod hook_point;
mod hooks;
mod http;
mod meter;
mod natives;
mod plugins;
mod register;
mod registry;
mod runner;
mod scripts;
mod suite;
mod test_api;
mod test_runtime;
mod tool_schema;
mod value;
mod vm;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::job::Job;
use crate::plugin::Plugins;
use crate::problem::Problem;
use scripts::Scripts;
pub(crate) use suite::Suite;
pub(crate) use test_runtime::{JobTest, TestRuntime};
pub use value::without_nulls;

/// The tools, hooks and checks that the job's scripts register. `taken` holds the names that other tools and checks
/// already have. Of `env`, scripts see only what `sandbox.env` names.
///
/// It blocks while the scripts' top level runs, which may take seconds.
pub fn load(job: &Job, env: &BTreeMap<String, String>, taken: &[String]) -> Result<Plugins, Problem> {
    if job.scripts.is_empty() {
        return Ok(Plugins::default());
    }
    let scripts = Arc::new(Scripts::new(job, env, taken));
    Ok(plugins::of(&scripts, &runner::declarations(&scripts)?))
}
