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
const SHOWN: usize = 20;
const OUTPUTS: usize = 5;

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

#[tool_router(router = watching, vis = "pub(super)")]
impl Server {
    /// Lists the sessions in the server's directories, however they were started, the latest first.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn list_sessions(&self, Parameters(Listing { paging }): Parameters<Listing>) -> CallToolResult {
        reply(self.off(move |server| Ok(paging.of("sessions", &server.scope.sessions()?, brief))).await)
    }

    /// Tells where a session stands: its status, criteria, latest batch, cost and, at the end, its answer. Only
    /// `accepted` means that the criteria passed; `finished` means that there were none; `waiting` has a question.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_session_status(
        &self,
        Parameters(watch): Parameters<Watch>,
        gone: CancellationToken,
    ) -> CallToolResult {
        reply(self.watch(watch, gone).await)
    }
}

impl Server {
    async fn watch(
        &self,
        Watch { session_id, wait, version: mut seen }: Watch,
        gone: CancellationToken,
    ) -> Result<Value> {
        let deadline = Instant::now() + Duration::from_secs_f64(wait.unwrap_or_default().clamp(0.0, LONGEST_WAIT));
        let (session, _) = self.off(move |server| server.scope.session(&session_id)).await?;
        loop {
            let session = session.clone();
            let is_late = Instant::now() >= deadline || gone.is_cancelled();
            let look = move |view: &View| {
                let now = version(view);
                let has_stopped = view.summary.status != Status::Running;
                (now, (is_late || has_stopped || seen.is_some_and(|seen| seen != now)).then(|| full(view)))
            };
            match self.off(move |server| Ok(server.views.look(&session, look)?)).await? {
                (_, Some(status)) => return Ok(status),
                (now, None) => seen = Some(now),
            }
            sleep(POLL).await;
        }
    }
}

/// A number that grows with each thing worth waking for, but not with every step of a worker.
fn version(View { summary, chat, checks, .. }: &View) -> usize {
    let starts_and_ends = 2 * summary.runs - u32::from(summary.status == Status::Running && summary.runs > 0);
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
    let notes = outcome.into_iter().flat_map(|outcome| &outcome.notes).take(SHOWN);
    let notes: Vec<_> = notes.map(|note| preview(note, 400)).collect();
    let details = [
        ("version", json!(version(view))),
        (if summary.status == Status::Waiting { "question" } else { "reason" }, json!(summary.reason)),
        ("answer", json!(outcome.and_then(|outcome| text(outcome.answer.as_ref()?, 6000)))),
        ("notes", json!((!notes.is_empty()).then_some(notes))),
        ("step", json!(text(view.waiting.as_ref().unwrap_or(&view.step), 200))),
        ("plan", json!(text(&view.plan, 1500))),
        ("criteria", criteria(view)),
        ("batch", json!(view.batches.last().map(batch))),
        ("active_seconds", json!(summary.active / 1000)),
        ("next", json!(next(summary))),
    ];
    let mut status = brief(summary);
    details.into_iter().for_each(|(key, value)| status[key] = value);
    status
}

/// The criteria, those that do not pass first.
fn criteria(view: &View) -> Value {
    let mut criteria: Vec<_> = view.summary.criteria.iter().collect();
    criteria.sort_by_key(|(_, verdict)| (*verdict == Verdict::Passed, *verdict == Verdict::NotChecked));
    let show = |(index, (name, verdict)): (usize, &(String, Verdict))| {
        let latest = view.checks.get(name).and_then(|results| results.last());
        let failure = latest.filter(|_| index < OUTPUTS && *verdict != Verdict::Passed);
        let passed_before = latest.filter(|latest| latest.baseline || latest.result.passed_before);
        json!({
            "name": preview(name, 120),
            "verdict": verdict,
            "output": failure.map(|latest| shorten(&latest.result.output, 800)).filter(|output| !output.is_empty()),
            "passed_before_any_work": passed_before.and((*verdict == Verdict::Passed).then_some(true)),
        })
    };
    criteria.into_iter().take(SHOWN).enumerate().map(show).collect()
}

/// How many dispatches have come how far, and the threads: first those that went wrong, then those at work.
fn batch(batch: &Batch) -> Value {
    let mut counts = IndexMap::<_, usize>::new();
    batch.work.values().for_each(|work| *counts.entry(work.progress.as_str()).or_default() += 1);
    let mut work: Vec<_> = batch.work.iter().collect();
    work.sort_by_key(|(_, work)| match work.progress {
        Progress::Ended(Ending::Failed | Ending::Unfinished) => 0,
        Progress::Running | Progress::Waiting => 1,
        _ => 2,
    });
    let threads = work.into_iter().take(SHOWN).map(|(name, work)| {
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
