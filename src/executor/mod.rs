//! Where a worker's effects happen: a lean, confined child process that reads, writes, searches and runs commands.
//!
//! A [`Launcher`] says how to start one and what it may reach; an [`Executor`] is the handle to one. The two sides
//! share nothing but a byte stream, so running elsewhere changes only the command that starts the child.
//!
//! Two things always hold. No key crosses the stream unless the job names it. When the stream ends, however that
//! comes about, the executor ends everything that it started, but for a process that was kept on purpose.

mod client;
mod command;
mod connect;
mod error;
mod instructions;
mod launcher;
mod link;
mod observer;
mod policy;
pub(crate) mod protocol;
mod remote;
mod server;
pub(crate) mod snapshot;
mod target;

pub use client::Executor;
pub use command::{Command, Output};
pub(crate) use connect::Attached;
pub use error::Error;
pub use instructions::instructions;
pub use launcher::{Launcher, Program};
pub(crate) use observer::Underway;
pub use observer::{Effect, Observer};
pub use policy::Policy;
pub use protocol::{Match, ProcessState};
pub use server::enter;
pub(crate) use server::git_folders;
pub(crate) use server::process_state;
pub use target::{Container, Engine, Slurm, Ssh, Target};
