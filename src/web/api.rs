//! The routes under `/api`. `docs/dashboard.md` describes each.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::routing::{get, post};
use axum::{Json, Router};
use nac::Job;
use nac::session::{Session, Summary};
use serde::Deserialize;
use serde_json::{Value, json};

use super::update::{ClientState, Detail, Update};
use super::{ApiError, report, stream};
use crate::frontend::{AgentFilter, CachedView, Folders, Options, Paging, RunRequest, Task, Views, page_of_steps};

/// How often a stream looks at a journal, and at the list of sessions.
const SESSION_POLL: Duration = Duration::from_millis(20);
const LIST_POLL: Duration = Duration::from_millis(500);

/// How long a run that has ended may go on holding its session.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(30);

type Answer<T = Value> = Result<Json<T>, ApiError>;
type Body<T> = Result<Json<T>, JsonRejection>;

#[derive(Clone)]
struct Api {
    folders: Folders,
    views: Arc<Views>,
}

impl Api {
    fn session(&self, id: &str) -> Result<Session, ApiError> {
        Ok(self.folders.sessions().find(id)?)
    }

    fn view(&self, id: &str) -> Result<Arc<CachedView>, ApiError> {
        Ok(self.views.of(&self.session(id)?)?)
    }
}

pub fn routes(folders: &Folders) -> Router {
    Router::new()
        .route("/templates", get(templates))
        .route("/events", get(follow_list))
        .route("/sessions", get(list).post(start))
        .route("/sessions/{id}", get(show))
        .route("/sessions/{id}/events", get(follow))
        .route("/sessions/{id}/thread", get(thread))
        .route("/sessions/{id}/steps", get(steps))
        .route("/sessions/{id}/diff", get(diff))
        .route("/sessions/{id}/steer", post(steer))
        .route("/sessions/{id}/resume", post(resume))
        .route("/sessions/{id}/cancel", post(cancel))
        .fallback(async || ApiError::new(StatusCode::NOT_FOUND, "there is no such route; see docs/dashboard.md"))
        .with_state(Api { folders: folders.clone(), views: Arc::default() })
}

/// Runs what reads the disk where it holds up no other request.
async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ApiError> + Send + 'static,
) -> Result<T, ApiError> {
    tokio::task::spawn_blocking(work).await?
}

async fn list(State(api): State<Api>) -> Answer<Vec<Summary>> {
    blocking(move || Ok(Json(api.folders.sessions().list()?))).await
}

async fn follow_list(State(api): State<Api>) -> impl IntoResponse {
    let mut sent = None;
    stream::updates(LIST_POLL, move || {
        let list = api.folders.sessions().list()?;
        if sent.as_ref() == Some(&list) {
            return Ok(None);
        }
        sent = Some(list.clone());
        Ok(Some(list))
    })
}

async fn show(State(api): State<Api>, Path(id): Path<String>) -> Answer<Update> {
    blocking(move || Ok(api.view(&id)?.with_view(|view| Json(ClientState::default().update(view)))?)).await
}

async fn follow(State(api): State<Api>, Path(id): Path<String>) -> Result<impl IntoResponse, ApiError> {
    let cached = api.view(&id)?;
    let mut client = ClientState::default();
    Ok(stream::updates(SESSION_POLL, move || Ok(cached.with_view(|view| client.update_if_changed(view))?)))
}

#[derive(Deserialize)]
struct ThreadQuery {
    name: String,
    /// Leaves out the dispatches that have not changed since this revision.
    #[serde(default)]
    since: u64,
}

async fn thread(
    State(api): State<Api>,
    Path(id): Path<String>,
    query: Result<Query<ThreadQuery>, QueryRejection>,
) -> Answer<Vec<Detail>> {
    let Query(ThreadQuery { name, since }) = query?;
    blocking(move || {
        api.view(&id)?.with_view(|view| {
            AgentFilter { thread: Some(name.clone()), auditor: None }.check(view)?;
            let all = view.batches.iter().filter_map(|batch| Some((batch.work.get(&name)?, batch)));
            let changed = all.filter(|(work, _)| work.revision > since);
            Ok(Json(changed.map(|(work, batch)| Detail::of(work, batch)).collect()))
        })?
    })
    .await
}

async fn steps(
    State(api): State<Api>,
    Path(id): Path<String>,
    filter: Result<Query<AgentFilter>, QueryRejection>,
    paging: Result<Query<Paging>, QueryRejection>,
) -> Answer {
    let Query(filter) = filter?;
    let Query(paging) = paging?;
    blocking(move || {
        let session = api.session(&id)?;
        let view = api.views.of(&session)?;
        Ok(Json(page_of_steps(&view, &filter, paging, usize::MAX)?))
    })
    .await
}

async fn diff(State(api): State<Api>, Path(id): Path<String>) -> Answer<report::Patch> {
    let diff = api.folders.runtime()?.diff(&api.session(&id)?).await?;
    Ok(Json(report::Patch::of(&diff)))
}

async fn templates(State(api): State<Api>) -> Answer {
    blocking(move || {
        let templates = api.folders.runtime()?.loader().templates();
        Ok(Json(json!({"directory": api.folders.workspace.to_string_lossy(), "templates": templates})))
    })
    .await
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Start {
    template: Option<String>,
    objective: Option<String>,
    params: BTreeMap<String, String>,
    limits: BTreeMap<String, String>,
    model: Option<String>,
    worktree: bool,
}

impl Start {
    fn into_request(self, folders: &Folders) -> Result<RunRequest, ApiError> {
        let params = Vec::from_iter(self.params);
        let mut job = match (self.template, self.objective) {
            (Some(name), None) => folders.runtime()?.loader().load(&name, &folders.workspace, &params)?,
            (None, Some(objective)) if params.is_empty() && !objective.trim().is_empty() => Job::new(objective),
            _ => {
                let message = "give either a `template` with its `params`, or an `objective` that is not empty";
                return Err(ApiError::new(StatusCode::BAD_REQUEST, message));
            }
        };
        for (key, value) in &self.limits {
            job.limits.set(key, value)?;
        }
        job.worktree |= self.worktree;
        Ok(RunRequest { options: Options { model: self.model, ..Options::default() }, task: Task::Start(job.into()) })
    }
}

async fn start(State(api): State<Api>, body: Body<Start>) -> Answer {
    let Json(start) = body?;
    let folders = api.folders.clone();
    let request = blocking(move || start.into_request(&folders)).await?;
    Ok(Json(json!({"session": request.detach(&api.folders).await?})))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Steer {
    text: String,
    thread: Option<String>,
}

async fn steer(State(api): State<Api>, Path(id): Path<String>, body: Body<Steer>) -> Answer {
    let Json(Steer { text, thread }) = body?;
    blocking(move || {
        let session = api.session(&id)?;
        session.steer(&text, thread.as_deref())?;
        Ok(Json(json!({"running": session.is_live()})))
    })
    .await
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Resume {
    message: Option<String>,
    limits: BTreeMap<String, String>,
    model: Option<String>,
}

async fn resume(State(api): State<Api>, Path(id): Path<String>, body: Body<Resume>) -> Answer {
    let Json(Resume { message, limits, model }) = body?;
    let session = api.session(&id)?;
    let cached = api.view(&id)?;
    // A client hears of a run's end a moment before its process lets go of the session.
    let has_ended = blocking(move || Ok(cached.with_view(|view| view.outcome.is_some())?)).await?;
    if has_ended {
        let _ = tokio::time::timeout(RELEASE_TIMEOUT, session.stopped()).await;
    }
    let task = Task::Resume { session: session.id().into(), message, limits: Vec::from_iter(limits) };
    let request = RunRequest { options: Options { model, ..Options::default() }, task };
    Ok(Json(json!({"session": request.detach(&api.folders).await?})))
}

async fn cancel(State(api): State<Api>, Path(id): Path<String>) -> Answer {
    let runtime = api.folders.runtime()?;
    let stopped = runtime.cancel(&api.session(&id)?).await?;
    Ok(Json(json!({"stopped": stopped})))
}
