//! What the command line, the MCP server and the dashboard share.

mod agent_filter;
mod failure;
mod folders;
mod options;
mod page;
mod run_request;
mod steps;
mod views;

pub use agent_filter::{AgentFilter, UnknownName};
pub use failure::Failure;
pub use folders::Folders;
pub use options::Options;
pub use page::{LONGEST_TEXT, Paging};
pub use run_request::{DETACHED, RunRequest, Task};
pub use steps::{AgentStep, page_of_steps};
pub use views::{CachedView, Views};
