//! All integration tests, in one binary so that they link once.

mod acceptance;
mod budget;
mod bundled;
mod circles;
mod cycles;
mod dashboard;
mod embedding;
mod engine;
mod executor;
mod jobs;
mod layers;
mod long_contexts;
mod lua;
mod mcp_client;
mod mcp_server;
mod mock;
mod models;
mod providers;
mod remote;
mod sandbox;
mod sessions;
mod support;
mod wire_formats;
mod workspace;
