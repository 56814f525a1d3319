//! All integration tests, in one binary so that they link once.

mod budget;
mod circles;
mod engine;
mod executor;
mod long_contexts;
mod layers;
mod lua;
mod mcp_client;
mod mock;
mod models;
mod providers;
mod support;
mod wire_formats;
