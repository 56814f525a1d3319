//! Starting an executor somewhere else, through the engine that the user already has.

pub mod command;
pub mod guard;
pub mod stream;
pub mod supply;
pub mod waiting;
