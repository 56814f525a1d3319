//! The executor's own side: it confines itself, then answers requests until its input ends.
//!
//! It is lean on purpose, since there is one for each worker: plain threads, and nothing made before it is needed.

mod advice;
mod attach;
mod background;
mod bounds;
mod capture;
mod confinement;
mod connections;
mod descendants;
mod dispatch;
mod edit;
mod entry;
mod environment;
mod files;
mod home;
mod known;
mod lookalike;
mod mounts;
mod notices;
mod pattern;
mod pause;
mod pending;
mod run;
mod search;
mod spawn;
mod stream;
mod tree;
mod variables;
mod wait;

pub use entry::{can_fork, enter, has_entered, serve_in_process};
pub use known::git_folders;
