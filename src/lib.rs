//! nac carries a long engineering job to a checked result.

pub mod bundled;

mod context;
pub mod executor;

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

mod runtime;

pub use job::Job;
pub use outcome::{Outcome, Status};
pub use runtime::{Builder, Config, Diagnosis, Error, Health, Resume, Run, Runtime, Trial};
