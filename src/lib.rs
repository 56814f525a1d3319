//! nac carries a long engineering job to a checked result.

pub mod bundled;

pub mod executor;
mod context;

mod engine;

pub mod job;

pub mod message;

pub mod model;

mod net;

pub mod outcome;

pub mod problem;

pub mod plugin;

pub mod providers;

pub mod script;

pub mod secrets;

pub mod session;

pub mod template;

pub mod text;

pub mod thread;

pub mod tools;

pub mod workspace;

pub mod yaml;
