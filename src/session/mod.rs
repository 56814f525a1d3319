//! Sessions.

mod event;

pub use event::*;
