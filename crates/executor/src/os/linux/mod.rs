//! Every call and path that only Linux has.

pub mod confine;
pub mod files;
pub mod overlay;
pub mod paths;
pub mod processes;
pub mod spawner;
