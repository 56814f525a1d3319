//! The tools that tell where sessions stand.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexMap;
use nac::outcome::{Status, Verdict};
use nac::session::{Batch, Progress, Summary, View};
use nac::text::{preview, shorten};
use nac::thread::Ending;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};
use tokio_util::sync::CancellationToken;

use super::{Server, reply};
use crate::frontend::Paging;

/// Under a minute, after which some clients give a call up.
const LONGEST_WAIT: f64 = 50.0;
const POLL: Duration = Duration::from_millis(25);
/// How many criteria and threads are shown, and for how many criteria the output.
const MOST_SHOWN: usize = 20;
const MOST_OUTPUTS: usize = 5;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Listing {
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Watch {
    /// The session's id.
    session_id: String,
    /// While it runs, wait up to this many seconds (at most 50) for a change.
    wait: Option<f64>,
    /// The `version` of your last look, so that a change since then ends the wait at once.
    version: Option<usize>,
}

#[tool_router(router = status_tools, vis = "pub(super)")]
impl Server {
    /// Lists the sessions in the server's directories, however they were started, the latest first.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_sessions(&self, Parameters(Listing { paging }): Parameters<Listing>) -> CallToolResult {
        reply(self.blocking(move |server| Ok(paging.of("sessions", &server.scope.sessions()?, brief))).await)
    }

    /// Tells where a session stands: its status, criteria, latest batch, cost and, at the end, its answer. Only
    /// `accepted` means that the criteria passed; `finished` means that there were none; `waiting` has a question.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_session_status(
        &self,
        Parameters(watch): Parameters<Watch>,
        cancellation: CancellationToken,
    ) -> CallToolResult {
        reply(self.watch(watch, cancellation).await)
    }
}

/// What one poll of a session found.
enum Polled {
    Ready(Value),
    Unchanged { version: usize },
}

impl Server {
    async fn watch(
        &self,
        Watch { session_id, wait, version: mut seen }: Watch,
        cancellation: CancellationToken,
    ) -> Result<Value> {
        let deadline = Instant::now() + Duration::from_secs_f64(wait.unwrap_or_default().clamp(0.0, LONGEST_WAIT));
        let (session, _) = self.blocking(move |server| server.scope.session(&session_id)).await?;
        loop {
            let session = session.clone();
            let is_late = Instant::now() >= deadline || cancellation.is_cancelled();
            let poll = move |view: &View| {
                let version = version(view);
                let has_stopped = view.summary.status != Status::Running;
                let has_changed = seen.is_some_and(|seen| seen != version);
                if is_late || has_stopped || has_changed {
                    Polled::Ready(full(view))
                } else {
                    Polled::Unchanged { version }
                }
            };
            match self.blocking(move |server| Ok(server.views.with_view(&session, poll)?)).await? {
                Polled::Ready(status) => return Ok(status),
                Polled::Unchanged { version } => seen = Some(version),
            }
            sleep(POLL).await;
        }
    }
}

/// A number that grows with each thing worth waking for, but not with every step of a worker.
fn version(View { summary, chat, checks, .. }: &View) -> usize {
    let is_running = summary.status == Status::Running && summary.runs > 0;
    let ended_runs = if is_running { summary.runs - 1 } else { summary.runs };
    let starts_and_ends = summary.runs + ended_runs;
    let work = starts_and_ends + summary.batches + summary.dispatches;
    work as usize + chat.len() + checks.values().map(Vec::len).sum::<usize>()
}

fn brief(summary: &Summary) -> Value {
    let passed = summary.criteria.iter().filter(|(_, verdict)| *verdict == Verdict::Passed).count();
    json!({
        "session_id": summary.id,
        "title": summary.title,
        "status": summary.status,
        "directory": summary.directory,
        "branch": summary.settings.branch,
        "criteria_passed": format!("{passed} of {}", summary.criteria.len()),
        "dollars": summary.spent.cost().map(|dollars| (dollars * 1e4).round() / 1e4),
        "tokens": summary.spent.usage.total(),
        "updated": nac::text::moment(summary.updated),
    })
}

fn full(view: &View) -> Value {
    let summary = &view.summary;
    let outcome = view.outcome.as_ref();
    let text = |text: &str, most| (!text.is_empty()).then(|| shorten(text, most).into_owned());
    let notes = outcome.into_iter().flat_map(|outcome| &outcome.notes).take(MOST_SHOWN);
    let notes: Vec<_> = notes.map(|note| preview(note, 400)).collect();
    let answer = outcome.and_then(|outcome| outcome.answer.as_deref()).unwrap_or_default();
    let reason_key = if summary.status == Status::Waiting { "question" } else { "reason" };
    let mut status = brief(summary);
    status["version"] = json!(version(view));
    status[reason_key] = json!(summary.reason);
    status["answer"] = json!(text(answer, 6000));
    status["notes"] = if notes.is_empty() { Value::Null } else { json!(notes) };
    status["step"] = json!(text(view.waiting.as_ref().unwrap_or(&view.step), 200));
    status["plan"] = json!(text(&view.plan, 1500));
    status["criteria"] = criteria(view);
    status["batch"] = json!(view.batches.last().map(batch));
    status["active_seconds"] = json!(summary.active / 1000);
    status["next"] = json!(next(summary));
    status
}

/// The criteria, those that do not pass first.
fn criteria(view: &View) -> Value {
    let mut criteria: Vec<_> = view.summary.criteria.iter().collect();
    criteria.sort_by_key(|(_, verdict)| match verdict {
        Verdict::Failed | Verdict::CouldNotRun => 0,
        Verdict::NotChecked => 1,
        Verdict::Passed => 2,
    });
    let mut shown = vec![];
    for (index, (name, verdict)) in criteria.into_iter().take(MOST_SHOWN).enumerate() {
        let mut criterion = json!({"name": preview(name, 120), "verdict": verdict});
        if let Some(latest) = view.checks.get(name).and_then(|results| results.last()) {
            let passed = *verdict == Verdict::Passed;
            if !passed && index < MOST_OUTPUTS && !latest.result.output.is_empty() {
                criterion["output"] = json!(shorten(&latest.result.output, 800));
            }
            if latest.result.flaky {
                criterion["flaky"] = json!(true);
            }
            if passed && (latest.baseline || latest.result.passed_before) {
                criterion["passed_before_any_work"] = json!(true);
            }
        }
        shown.push(criterion);
    }
    Value::Array(shown)
}

/// How many dispatches have come how far, and the threads: first those that went wrong, then those at work.
fn batch(batch: &Batch) -> Value {
    let mut counts = IndexMap::<_, usize>::new();
    for work in batch.work.values() {
        *counts.entry(work.progress.as_str()).or_default() += 1;
    }
    let mut work: Vec<_> = batch.work.iter().collect();
    work.sort_by_key(|(_, work)| match work.progress {
        Progress::Ended(Ending::Failed | Ending::Unfinished) => 0,
        Progress::Running | Progress::Waiting => 1,
        _ => 2,
    });
    let threads = work.into_iter().take(MOST_SHOWN).map(|(name, work)| {
        let reason = work.entries.last().filter(|_| !work.progress.is_active()).and_then(|entry| entry.reason.as_ref());
        let detail = Some(preview(reason.unwrap_or(&work.step), 160)).filter(|detail| !detail.is_empty());
        json!({"name": name, "progress": work.progress, "detail": detail})
    });
    json!({"number": batch.number, "counts": counts, "threads": threads.collect::<Vec<_>>()})
}

fn next(summary: &Summary) -> Option<String> {
    Some(match summary.status {
        Status::Running | Status::Accepted | Status::Finished => return None,
        Status::Waiting => "Answer with send_message.".into(),
        Status::NotAccepted => "Say what to do differently with send_message.".into(),
        Status::Limit => {
            format!("If the user agrees, raise `{}` with send_message's `limits`.", summary.limit.as_ref()?)
        }
        Status::Failed | Status::Cancelled | Status::Interrupted => "send_message resumes it.".into(),
    })
}
