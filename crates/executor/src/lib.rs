//! The confined child process in which nac's workers read, write, search and run commands.

mod sandbox;

pub use sandbox::Sandbox;
