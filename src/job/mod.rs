//! Jobs: what is wanted, and how to tell that it is done.
//!
//! A [`Job`] is whole and plain: bases are merged, parameters filled in, and scripts and prompts read into it, so a
//! session can store it and never look at its files again. A [`Loader`] makes one in four steps: it parses the file
//! and all that it extends (`layers`), gives each parameter a value (`params`), fills in and merges the layers
//! (`merge`), and applies the project's policy (`policy`).

mod amounts;
mod bounds;
mod catalog;
mod changes;
mod criteria;
mod files;
mod fill;
mod guest;
mod layers;
mod loader;
mod merge;
mod params;
mod patterns;
mod policy;
mod resolved;
mod schema;
mod shell;
mod shown;
mod sources;
mod written;

pub use bounds::Bounds;
pub use catalog::{Origin, Template};
pub use changes::{Difference, changes};
pub(crate) use files::{Files, normalize};
pub use guest::Guest;
pub use loader::{Loaded, Loader, Part, Wanted};
pub use params::{Param, ParamType, param_argument};
pub use resolved::*;
pub use schema::schema;
pub use sources::{Pin, Review, Update};
