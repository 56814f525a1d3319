//! All integration tests, in one binary so that they link once.

mod budget;
mod circles;
mod embedding;
mod bundled;
mod circles;
mod engine;
mod executor;
mod layers;
mod long_contexts;
mod lua;
mod mcp_client;
mod mcp_server;
mod mock;
mod models;
mod providers;
mod support;
mod wire_formats;
