//! Jobs: what is wanted, and how to tell that it is done.
//!
//! A [`Job`] is whole and plain: bases are merged, parameters filled in, and scripts and prompts read into it, so a
//! session can store it and never look at its files again.

mod resolved;

pub use resolved::*;
