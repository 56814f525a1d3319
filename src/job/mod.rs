//! Jobs: what is wanted, and how to tell that it is done.
//!
//! A [`Job`] is whole and plain: bases are merged, parameters filled in, and scripts and prompts read into it, so a
//! session can store it and never look at its files again. A [`Loader`] makes one in four steps: it parses the file
//! and all that it extends (`extends`), gives each parameter a value (`binding`), fills in and merges the layers
//! (`merge`), and applies the project's policy (`policy`).

mod amounts;
mod binding;
mod bounded;
mod bounds;
mod caller;
mod catalog;
mod changes;
mod criteria;
mod declared;
mod extends;
mod files;
mod fill;
mod folders;
mod inputs;
mod layer;
mod limits;
mod loader;
mod mcp_server;
mod merge;
mod modules;
mod origin;
mod param;
mod part;
mod paths;
mod patterns;
mod policy;
mod resolved;
mod review;
mod roles;
mod sandbox_list;
mod schema;
mod search;
mod shell;
mod shown;
mod sources;
mod template_files;
mod written;

pub(crate) use self::shell::{NOT_INSTALLABLE, strict};
pub use bounded::BoundedLoader;

pub use bounds::Bounds;
pub use catalog::Template;
pub use changes::Difference;
#[doc(hidden)]
pub use changes::changes;
pub(crate) use files::Files;
pub use limits::Limits;
pub use loader::{Loaded, Loader, Wanted};
pub use nac_executor::Sandbox;
pub use origin::Origin;
pub use param::{Param, ParamType, param_argument};
pub use part::Part;
pub(crate) use paths::normalize;
pub use resolved::{Criterion, Job, McpServer, ModelChoice, Models, RunsOn, Source, Test, TreeKind};
pub use review::Review;
pub use roles::Roles;
pub use schema::schema;
pub use sources::{Pin, Update};
