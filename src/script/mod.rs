//! Lua scripts as [`Tool`](crate::plugin::Tool)s, [`Hook`](crate::plugin::Hook)s and
//! [`Check`](crate::plugin::Check)s. No other module knows mlua.
//!
//! A job's scripts are compiled once and run once, to learn what they register and to find their mistakes. After
//! that each context that calls one gets a VM of its own, on a thread of its own, so that no script can hold up the
//! async threads or another worker.

mod api;
mod fields;
mod hooks;
mod http;
mod meter;
mod plugins;
mod program;
mod register;
mod runner;
mod testing;
mod value;
mod vm;

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::job::Job;
use crate::plugin::Plugins;
use crate::problem::Problem;
use program::Program;
pub(crate) use testing::{JobTest, Stage, Suite};
pub use value::without_nulls;

/// The tools, hooks and checks that the job's scripts register. `taken` holds the names that other tools and checks
/// already have. Of `env`, scripts see only what `sandbox.env` names.
pub fn load(job: &Job, env: &BTreeMap<String, String>, taken: &[String]) -> Result<Plugins, Problem> {
    if job.scripts.is_empty() {
        return Ok(Plugins::default());
    }
    let program = Arc::new(Program::new(job, env, taken));
    Ok(plugins::of(&program, &runner::survey(&program)?))
}
