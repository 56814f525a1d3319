//! A service that runs jobs on request, any number at once, each in a worktree of the current repository:
//! `cargo run --example service -- HOME MODEL`. It listens on a socket in its home, which it makes private.
//!
//! ```sh
//! alias ask='curl --unix-socket HOME/service.sock'
//! ask http://nac/runs --json '{"job": "job.yaml", "params": {}}'    # gives the ID
//! ask http://nac/runs/ID                                            # where it stands
//! ask http://nac/runs/ID/events                                     # JSON Lines, until the run ends
//! ask http://nac/runs/ID/messages --data 'Keep it small.'           # steers it, or resumes it
//! ask http://nac/runs/ID -X DELETE                                  # cancels it
//! ```

use std::collections::BTreeMap;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use futures::TryStreamExt;
use nac::session::Summary;
use nac::{Job, Resume, Run, Runtime};
use serde::Deserialize;
use serde_json::json;
use tokio::net::UnixListener;

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    nac::executor::enter();

    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [home, model] = &arguments[..] else { return Err("usage: service HOME MODEL".into()) };
    let runtime = Runtime::builder().home(home).workspace(".").env(std::env::vars()).model(model).build()?;
    let routes = Router::new()
        .route("/runs", post(start))
        .route("/runs/{id}", get(status).delete(cancel))
        .route("/runs/{id}/events", get(events))
        .route("/runs/{id}/messages", post(message));

    std::fs::DirBuilder::new().recursive(true).mode(0o700).create(home)?;
    let socket = PathBuf::from(home).join("service.sock");
    // One that an earlier start left behind would be in the way.
    let _ = std::fs::remove_file(&socket);
    Ok(axum::serve(UnixListener::bind(socket)?, routes.with_state(runtime)).await?)
}

#[derive(Deserialize)]
struct StartRequest {
    job: String,
    #[serde(default)]
    params: BTreeMap<String, String>,
}

async fn start(State(runtime): State<Runtime>, Json(request): Json<StartRequest>) -> Result<String, ApiError> {
    let params: Vec<_> = request.params.iter().map(|(name, value)| (name.as_str(), value.as_str())).collect();
    let job = Job { worktree: true, ..runtime.load(&request.job, &params)? };
    Ok(keep_running(runtime.start(job).await?))
}

/// Holds on to `run` until it ends, since dropping it would interrupt it. All else can be done through its session.
fn keep_running(run: Run) -> String {
    let id = run.session().id().to_owned();
    tokio::spawn(async move { run.outcome().await });
    id
}

async fn status(State(runtime): State<Runtime>, Path(id): Path<String>) -> Result<Json<Summary>, ApiError> {
    Ok(Json(runtime.sessions().find(&id)?.summary()?))
}

async fn events(State(runtime): State<Runtime>, Path(id): Path<String>) -> Result<Body, ApiError> {
    let session = runtime.sessions().find(&id)?;
    let records = session.follow(session.reader()?);
    let lines = records.map_ok(|record| format!("{}\n", json!(record)));
    Ok(Body::from_stream(lines))
}

async fn message(State(runtime): State<Runtime>, Path(id): Path<String>, text: String) -> Result<(), ApiError> {
    let session = runtime.sessions().find(&id)?;
    if session.is_live() {
        return Ok(session.steer(&text, None)?);
    }
    keep_running(runtime.resume(&session, Resume { message: Some(text), ..Resume::default() }).await?);
    Ok(())
}

async fn cancel(State(runtime): State<Runtime>, Path(id): Path<String>) -> Result<Json<bool>, ApiError> {
    Ok(Json(runtime.cancel(&runtime.sessions().find(&id)?).await?))
}

struct ApiError(nac::Error);

impl<E: Into<nac::Error>> From<E> for ApiError {
    fn from(error: E) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let status = if self.0.exit_code() == 2 { StatusCode::BAD_REQUEST } else { StatusCode::INTERNAL_SERVER_ERROR };
        (status, self.0.to_string()).into_response()
    }
}
