//! Where a worker's effects happen: a lean, confined child process that reads, writes, searches and runs commands.
//!
//! A [`Launcher`] says how to start one and what it may reach; an [`Executor`] is the handle to one. This module is
//! the owner's side, and the crate `nac-executor` the child's. The two share nothing but a byte stream, so running
//! elsewhere changes only the command that starts the child.
//!
//! Two things always hold. No key crosses the stream unless the job names it. When the stream ends, however that
//! comes about, the executor ends everything that it started, but for a process that was kept on purpose.

mod attached;
mod background;
mod child;
mod client;
mod connect;
mod connection;
mod exec;
mod files;
mod launcher;
mod namespaces;
mod observer;
mod policy;
mod remote;
mod search;

mod spawner;
mod start;
mod target;
mod tree;

pub use attached::Attached;
pub use background::{ProcessUpdate, Wait};
pub use client::Executor;
pub(crate) use client::WeakExecutor;
pub use exec::Output;
pub use files::{Page, TextPage};
pub use launcher::{Launcher, Program};
pub(crate) use nac_executor::protocol::ViewFolders;
pub(crate) use nac_executor::server::git_folders;
pub use nac_executor::{Actor, Command, Error, Found, Match, ProcessState, Replacement, Spool, enter, instructions};
pub(crate) use namespaces::Namespaces;
pub use observer::{Effect, EffectGuard, Observer};
pub use policy::Policy;
pub use search::Search;
pub use target::{Container, ContainerEngine, Slurm, Ssh, Target};
pub(crate) use tree::{Attachments, TreeSource};
