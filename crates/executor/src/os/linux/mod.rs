//! Every call and path that only Linux has.

pub mod confine;
pub mod connections;
pub mod files;
pub mod mounts;
pub mod namespaces;
pub mod overlay;
pub mod paths;
pub mod processes;
pub mod spawner;
