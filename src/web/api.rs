//! The routes under `/api`. `docs/dashboard.md` describes each.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::rejection::{JsonRejection, QueryRejection};
use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::response::IntoResponse;
use axum::response::sse::{Event, KeepAlive, Sse};
use axum::routing::{get, post};
use axum::{Json, Router};
use nac::Job;
use nac::session::{Session, Summary};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::update::{Detail, Told, Update};
use super::{Refusal, report};
use crate::frontend::{CachedView, Options, Order, Paging, Places, Task, Views, Whose, page_of_steps};

/// How often a stream looks at a journal, and at the list of sessions.
const SESSION_POLL: Duration = Duration::from_millis(20);
const LIST_POLL: Duration = Duration::from_millis(500);

/// How long a run that has ended may go on holding its session.
const LETTING_GO: Duration = Duration::from_secs(30);

type Answer<T = Value> = Result<Json<T>, Refusal>;
type Body<T> = Result<Json<T>, JsonRejection>;

#[derive(Clone)]
struct Api {
    places: Places,
    views: Arc<Views>,
}

impl Api {
    fn session(&self, id: &str) -> Result<Session, Refusal> {
        Ok(self.places.sessions().find(id)?)
    }

    fn view(&self, id: &str) -> Result<Arc<CachedView>, Refusal> {
        Ok(self.views.of(&self.session(id)?)?)
    }
}

pub fn routes(places: &Places) -> Router {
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
        .fallback(async || Refusal::new(StatusCode::NOT_FOUND, "there is no such route; see docs/dashboard.md"))
        .with_state(Api { places: places.clone(), views: Arc::default() })
}

/// Runs what reads the disk where it holds up no other request.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T, Refusal> + Send + 'static) -> Result<T, Refusal> {
    tokio::task::spawn_blocking(work).await?
}

/// An `update` event for each thing that `news` finds, until it fails, which is told in a `failure` event.
fn stream<T, F>(every: Duration, news: F) -> impl IntoResponse
where
    T: Serialize,
    F: FnMut() -> Result<Option<T>, Refusal> + Send + 'static,
{
    let events = futures::stream::unfold(Some((news, Duration::ZERO)), move |state| async move {
        let (mut news, mut pause) = state?;
        loop {
            tokio::time::sleep(std::mem::replace(&mut pause, every)).await;
            let found = blocking(move || {
                let event = news()?.map(|update| Event::default().event("update").json_data(update)).transpose()?;
                Ok((event, news))
            });
            match found.await {
                Ok((None, same)) => news = same,
                Ok((Some(event), news)) => return Some((Ok::<_, Infallible>(event), Some((news, every)))),
                Err(refusal) => {
                    return Some((Ok(Event::default().event("failure").data(refusal.json().to_string())), None));
                }
            }
        }
    });
    Sse::new(events).keep_alive(KeepAlive::default())
}

async fn list(State(api): State<Api>) -> Answer<Vec<Summary>> {
    blocking(move || Ok(Json(api.places.sessions().list()?))).await
}

async fn follow_list(State(api): State<Api>) -> impl IntoResponse {
    let mut told = None;
    stream(LIST_POLL, move || {
        let list = Some(api.places.sessions().list()?);
        Ok(if list == told {
            None
        } else {
            told.clone_from(&list);
            list
        })
    })
}

async fn show(State(api): State<Api>, Path(id): Path<String>) -> Answer<Update> {
    blocking(move || Ok(api.view(&id)?.look(|view| Json(Told::default().update(view)))?)).await
}

async fn follow(State(api): State<Api>, Path(id): Path<String>) -> Result<impl IntoResponse, Refusal> {
    let cached = api.view(&id)?;
    let mut told = Told::default();
    Ok(stream(SESSION_POLL, move || Ok(cached.look(|view| told.news(view))?)))
}

#[derive(Deserialize)]
struct WhichThread {
    name: String,
    /// Leaves out the dispatches that have not changed since this revision.
    #[serde(default)]
    since: u64,
}

async fn thread(
    State(api): State<Api>,
    Path(id): Path<String>,
    query: Result<Query<WhichThread>, QueryRejection>,
) -> Answer<Vec<Detail>> {
    let Query(WhichThread { name, since }) = query?;
    blocking(move || {
        api.view(&id)?.look(|view| {
            Whose { thread: Some(name.clone()), auditor: None }.check(view)?;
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
    whose: Result<Query<Whose>, QueryRejection>,
    paging: Result<Query<Paging>, QueryRejection>,
) -> Answer {
    let Query(whose) = whose?;
    let Query(paging) = paging?;
    blocking(move || {
        let session = api.session(&id)?;
        let agents = api.views.look(&session, |view| whose.agents(view))??;
        Ok(Json(page_of_steps(&session, &agents, paging, usize::MAX)?))
    })
    .await
}

async fn diff(State(api): State<Api>, Path(id): Path<String>) -> Answer<report::Patch> {
    let diff = api.places.runtime()?.diff(&api.session(&id)?).await?;
    Ok(Json(report::Patch::of(&diff)))
}

async fn templates(State(api): State<Api>) -> Answer {
    blocking(move || {
        let templates = api.places.runtime()?.loader().templates();
        Ok(Json(json!({"directory": api.places.workspace.to_string_lossy(), "templates": templates})))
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
    fn order(self, places: &Places) -> Result<Order, Refusal> {
        let params = Vec::from_iter(self.params);
        let mut job = match (self.template, self.objective) {
            (Some(name), None) => places.runtime()?.loader().load(&name, &places.workspace, &params)?,
            (None, Some(objective)) if params.is_empty() && !objective.trim().is_empty() => Job::new(objective),
            _ => {
                let message = "give either a `template` with its `params`, or an `objective` that is not empty";
                return Err(Refusal::new(StatusCode::BAD_REQUEST, message));
            }
        };
        self.limits.iter().try_for_each(|(key, value)| job.limits.set(key, value))?;
        job.worktree |= self.worktree;
        Ok(Order { options: Options { model: self.model, ..Options::default() }, task: Task::Start(job.into()) })
    }
}

async fn start(State(api): State<Api>, body: Body<Start>) -> Answer {
    let Json(start) = body?;
    let places = api.places.clone();
    let order = blocking(move || start.order(&places)).await?;
    Ok(Json(json!({"session": order.detach(&api.places).await?})))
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
    if blocking(move || Ok(cached.look(|view| view.outcome.is_some())?)).await? {
        let _ = tokio::time::timeout(LETTING_GO, session.stopped()).await;
    }
    let task = Task::Resume { session: session.id().into(), message, limits: Vec::from_iter(limits) };
    let order = Order { options: Options { model, ..Options::default() }, task };
    Ok(Json(json!({"session": order.detach(&api.places).await?})))
}

async fn cancel(State(api): State<Api>, Path(id): Path<String>) -> Answer {
    Ok(Json(json!({"stopped": api.places.runtime()?.cancel(&api.session(&id)?).await?})))
}
