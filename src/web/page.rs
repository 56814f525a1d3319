//! The page.

use axum::response::{Html, IntoResponse};

/// The page that follows the server.
pub fn live() -> impl IntoResponse {
    Html("<!doctype html><title>nac</title>")
}
