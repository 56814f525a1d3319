//! The tools of a job's MCP servers. A worker with a private tree starts a stdio server of its own there, and all
//! others are shared.

mod server;
mod servers;
mod tool;
mod variables;

pub use servers::Error;
pub(crate) use servers::Servers;
