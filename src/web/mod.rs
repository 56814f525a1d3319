//! The dashboard and reports: they work through the journal and the inbox, so they show any session, however that was started.

mod api;
mod error;
mod guard;
mod markdown;
mod page;
mod prose;
mod report;
mod stream;
mod token;
mod update;

use axum::routing::get;
use axum::{Router, middleware};
use error::ApiError;
pub use report::Report;
pub use token::Token;

use crate::frontend::Folders;

/// The page, its API and the routes in `others`, all behind one guard.
pub fn router(folders: &Folders, token: Token, others: Router) -> Router {
    let routes = others.route("/", get(async || page::live())).nest("/api", api::routes(folders));
    routes.layer(middleware::from_fn_with_state(token, guard::check))
}
