//! The tools that nac brings. They use only nac's public API, as any plugin's tools would.

mod builtin;
mod call;
mod files;
mod kept;
pub mod mcp;
mod process;
mod processes;
mod search;
mod shell;

pub use builtin::builtin;
pub use kept::Kept;
pub use processes::Processes;
