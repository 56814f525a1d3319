//! All integration tests, in one binary so that they link once.

mod engine;
mod executor;
mod mock;
mod providers;
mod support;
