//! nac carries a long engineering job to a checked result.
//!
//! A [`Job`] says what is wanted and how to tell that it is done. A [`Runtime`] starts it in a workspace, and gives a
//! [`Run`] to follow, steer and wait for. [`plugin`] and [`model`] hold the traits that extend it.
//!
//! ```no_run
//! use nac::job::Criterion;
//! use nac::{Job, Runtime};
//!
//! #[tokio::main]
//! async fn main() -> Result<(), nac::Error> {
//!     // Each worker's sandboxed executor is a copy of this program, which this call takes over.
//!     nac::executor::enter();
//!
//!     let runtime = Runtime::builder().home("../state").workspace(".").env(std::env::vars()).build()?;
//!     let job = Job { acceptance: vec![Criterion::command("cargo test")], ..Job::new("Make the tests pass.") };
//!     let run = runtime.start(job).await?;
//!     println!("{}", run.outcome().await.status.as_str());
//!     Ok(())
//! }
//! ```

pub mod executor;
pub mod job;
pub mod message;
pub mod model;
pub mod outcome;
pub mod plugin;
pub mod problem;
pub mod providers;
pub mod session;
pub mod thread;
pub mod tools;
pub mod workspace;

// For the `nac` binary, its tests and its benchmarks. These may change in any release.
#[doc(hidden)]
pub mod bundled;
#[doc(hidden)]
pub mod schema;
#[doc(hidden)]
pub mod script;
#[doc(hidden)]
pub mod yaml;

mod blocking;
mod context;
mod disk;
mod engine;
mod net;
mod runtime;
mod template;

pub use async_trait::async_trait;
pub use job::Job;
pub use nac_executor::secrets;
#[doc(hidden)]
pub use nac_executor::text;
pub use outcome::{Outcome, Status};
pub use runtime::{
    Builder, Config, Diagnosis, Edit, Error, Health, Resume, Run, Runtime, Saved, Trial, Watch, Watched,
};
