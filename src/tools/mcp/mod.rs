//! The tools of a job's MCP servers. Each server is started once and shared by all workers.

mod server;
mod servers;
mod tool;
mod variables;

pub use servers::Error;
pub(crate) use servers::Servers;
