//! The JSON routes.

use axum::extract::State;
use axum::routing::get;
use axum::{Json, Router};
use nac::session::Summary;

use super::Refusal;
use crate::face::Places;

pub fn routes(places: &Places) -> Router {
    Router::new().route("/sessions", get(sessions)).with_state(places.clone())
}

async fn sessions(State(places): State<Places>) -> Result<Json<Vec<Summary>>, Refusal> {
    Ok(Json(places.sessions().list()?))
}
