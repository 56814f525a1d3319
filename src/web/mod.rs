//! The dashboard and reports: they work through the journal and the inbox, so they show any session, however that was started.

mod api;

mod guard;
mod markdown;
mod page;
mod prose;
mod refusal;
mod report;
mod update;

use axum::routing::get;
use axum::{Router, middleware};
pub use guard::Token;
use refusal::Refusal;
pub use report::Report;

use crate::frontend::Places;

/// The page, its API and the routes in `others`, all behind one guard.
pub fn router(places: &Places, token: Token, others: Router) -> Router {
    let routes = others.route("/", get(async || page::live())).nest("/api", api::routes(places));
    routes.layer(middleware::from_fn_with_state(token, guard::check))
}
