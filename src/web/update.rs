//! What the page is told of a [`View`]: all of it at first, then what has changed.
//! `assets/types.d.ts` has the same shapes.

use std::collections::HashMap;

use nac::job::Criterion;
use nac::session::{self, Batch, Chat, Checked, Progress, Sample, Summary, View, Voice, Work};
use nac::text::preview;
use nac::thread::{Entry, Spent};
use nac::{Job, Outcome};
use serde::Serialize;

use super::prose;

/// How many characters of an action, a step or a reason go into a row. A thread's own route has the rest.
const PREVIEW: usize = 200;

/// What one client has been sent so far.
#[derive(Default)]
pub struct ClientState {
    revision: Option<u64>,
    job: Option<Job>,
    plan: Option<String>,
    outcome: Option<Option<Outcome>>,
    chat: usize,
    checks: HashMap<String, usize>,
    tokens: u64,
    batches: usize,
}

/// Lists add to what the client has. Whatever else is present takes the place of what it has.
#[derive(Serialize)]
pub struct Update {
    now: u64,
    summary: Summary,
    step: String,
    waiting: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    job: Option<JobBrief>,
    #[serde(skip_serializing_if = "Option::is_none")]
    plan_html: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    outcome: Option<Option<WithHtml<Outcome>>>,
    chat: Vec<WithHtml<Chat>>,
    checks: Vec<Checked>,
    spending: Vec<Sample>,
    batches: Vec<BatchUpdate>,
}

/// Something that holds a model's Markdown, with that rendered.
#[derive(Serialize)]
struct WithHtml<T> {
    #[serde(flatten)]
    plain: T,
    html: Option<String>,
}

/// What is shown of a job. The rest, such as an MCP server's variables, has no place in a report.
#[derive(Serialize)]
struct JobBrief {
    objective: String,
    constraints: Vec<String>,
    acceptance: Vec<Criterion>,
    time_limit: Option<u128>,
    parallel: usize,
}

#[derive(Serialize)]
struct BatchUpdate {
    number: u32,
    started: u64,
    critical_path: Vec<String>,
    work: Vec<Row>,
}

/// A dispatch at a glance.
#[derive(Serialize)]
struct Row {
    name: String,
    action: String,
    after: Vec<String>,
    progress: Progress,
    /// What its worker is doing or waiting for, or why it did not finish.
    note: String,
    started: Option<u64>,
    ended: Option<u64>,
    spent: Spent,
    revision: u64,
}

/// A dispatch in full.
#[derive(Serialize)]
pub struct Detail {
    batch: u32,
    dispatch: nac::thread::Dispatch,
    calls: Vec<session::ToolUse>,
    output: String,
    entries: Vec<WithHtml<Entry>>,
}

impl ClientState {
    /// What is new in `view`, if anything is.
    pub fn update_if_changed(&mut self, view: &View) -> Option<Update> {
        if self.revision == Some(view.revision) {
            return None;
        }
        Some(self.update(view))
    }

    /// What is new in `view`, which then counts as sent.
    pub fn update(&mut self, view: &View) -> Update {
        let chat = view.chat[self.chat..].iter().map(chat_with_html).collect();
        self.chat = view.chat.len();

        let mut checks = vec![];
        for (name, results) in &view.checks {
            let sent = self.checks.entry(name.clone()).or_default();
            checks.extend_from_slice(&results[*sent..]);
            *sent = results.len();
        }

        let spending = view.spending.iter().filter(|sample| sample.spent.tokens > self.tokens).copied().collect();
        self.tokens = view.summary.spent.usage.total();

        // Of the batches that were sent, only the latest can have changed.
        let settled = self.batches.saturating_sub(1);
        let revision = self.revision.unwrap_or(0);
        let batches = view.batches[settled..].iter().filter_map(|batch| BatchUpdate::since(revision, batch)).collect();
        self.batches = view.batches.len();
        self.revision = Some(view.revision);

        let job = record_if_changed(&mut self.job, &view.job).map(JobBrief::of);
        let plan_html = record_if_changed(&mut self.plan, &view.plan).map(|plan| prose::html(plan));
        let outcome =
            record_if_changed(&mut self.outcome, &view.outcome).map(|outcome| outcome.as_ref().map(outcome_with_html));

        let mut summary = view.summary.clone();
        // An address may hold credentials.
        summary.settings.base_url = None;
        Update {
            now: session::now(),
            summary,
            step: view.step.clone(),
            waiting: view.waiting.clone(),
            job,
            plan_html,
            outcome,
            chat,
            checks,
            spending,
            batches,
        }
    }
}

/// Returns `now` if it differs from what was `sent`, and records it as sent.
fn record_if_changed<'a, T: Clone + PartialEq>(sent: &mut Option<T>, now: &'a T) -> Option<&'a T> {
    if sent.as_ref() == Some(now) {
        return None;
    }
    *sent = Some(now.clone());
    Some(now)
}

fn outcome_with_html(outcome: &Outcome) -> WithHtml<Outcome> {
    let question = outcome.reason.as_deref().filter(|_| outcome.status == nac::Status::Waiting);
    WithHtml { html: question.or(outcome.answer.as_deref()).map(prose::html), plain: outcome.clone() }
}

fn chat_with_html(chat: &Chat) -> WithHtml<Chat> {
    WithHtml { html: (chat.voice == Voice::Orchestrator).then(|| prose::html(&chat.text)), plain: chat.clone() }
}

impl JobBrief {
    fn of(job: &Job) -> Self {
        Self {
            objective: job.objective.clone(),
            constraints: job.constraints.clone(),
            acceptance: job.acceptance.clone(),
            time_limit: job.limits.time.map(|time| time.as_millis()),
            parallel: job.limits.parallel,
        }
    }
}

impl BatchUpdate {
    fn since(revision: u64, batch: &Batch) -> Option<Self> {
        let changed = batch.work.values().filter(|work| work.revision > revision);
        let work: Vec<_> = changed.map(|work| Row::of(work, batch)).collect();
        if work.is_empty() {
            return None;
        }
        Some(Self {
            number: batch.number,
            started: batch.started,
            critical_path: batch.critical_path().into_iter().map(str::to_owned).collect(),
            work,
        })
    }
}

impl Row {
    fn of(work: &Work, batch: &Batch) -> Self {
        let last = work.entries.last().filter(|entry| work.progress == Progress::Ended(entry.ending));
        Self {
            name: work.dispatch.name.clone(),
            action: preview(&work.dispatch.action, PREVIEW),
            after: batch.dependencies(work).map(|source| source.dispatch.name.clone()).collect(),
            progress: work.progress,
            note: preview(last.and_then(|entry| entry.reason.as_ref()).unwrap_or(&work.step), PREVIEW),
            started: work.started,
            ended: work.ended,
            spent: work.spent,
            revision: work.revision,
        }
    }
}

impl Detail {
    pub fn of(work: &Work, batch: &Batch) -> Self {
        let entry = |entry: &Entry| WithHtml { html: entry.episode.as_deref().map(prose::html), plain: entry.clone() };
        Self {
            batch: batch.number,
            dispatch: work.dispatch.clone(),
            calls: work.calls.iter().cloned().collect(),
            output: work.output.clone(),
            entries: work.entries.iter().map(entry).collect(),
        }
    }
}
