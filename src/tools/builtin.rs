//! The tools that every worker has.

use std::sync::Arc;

use super::call::tool;
use super::process::ProcessTool;
use super::processes::Processes;
use super::{files, search, shell};
use crate::plugin::Tool;

/// `read`, `write`, `edit`, `glob`, `grep`, `shell` and `process`.
pub fn builtin(processes: Processes) -> Vec<Arc<dyn Tool>> {
    vec![
        tool::<files::Read>(),
        tool::<files::Write>(),
        tool::<files::Edit>(),
        tool::<search::Glob>(),
        tool::<search::Grep>(),
        tool::<shell::Shell>(),
        Arc::new(ProcessTool::new(processes)),
    ]
}
