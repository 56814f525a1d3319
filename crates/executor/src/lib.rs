//! The confined child process in which nac's workers read, write, search and run commands.
//!
//! A program whose `main` begins with [`enter`] can serve as an executor. Its owner, which starts it and sends it
//! requests, is `nac::executor`; embedders use that, which re-exports what they need from here.
//!
//! There is one executor for each worker, so this crate has no async runtime, no Lua and no TLS. All that differs
//! between operating systems is in the module `os`.

pub mod secrets;

// For the `nac` crate of the same version. These may change in any release.
#[doc(hidden)]
pub mod disk;
#[doc(hidden)]
pub mod protocol;
#[doc(hidden)]
pub mod server;
#[doc(hidden)]
pub mod text;
#[doc(hidden)]
pub mod trees;

mod access;
mod command;
mod error;
mod ignored;
mod instructions;
mod os;
mod paths;
mod poll;
mod sandbox;
mod spool;
mod values;

pub use command::Command;
pub use error::Error;
pub use instructions::instructions;
#[doc(hidden)]
pub use os::{gaps, own_binary, request_fork};
pub use sandbox::Sandbox;
pub use server::enter;
pub use spool::{ProcessState, Spool};
pub use values::{Actor, Found, Match, Replacement};
