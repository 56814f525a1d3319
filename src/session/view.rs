//! A session as people see it. The terminal, the dashboard, reports and MCP all fold the journal into this one view.

use std::cmp::Reverse;
use std::collections::{HashMap, VecDeque};

use indexmap::IndexMap;
use serde::Serialize;

use super::{AgentId, Amount, Event, Record, Summary};
use crate::job::Job;
use crate::message::Message;
use crate::model::Speaker;
use crate::outcome::{CheckResult, Outcome, Status};
use crate::thread::{Dispatch, Ending, Entry, Spent};

/// How many samples of spending are kept at most.
const SAMPLES: usize = 400;

/// How many of an active worker's tool calls are kept.
const RECENT_CALLS: usize = 12;

/// All that a person would want to see of a session. Moments are milliseconds since 1970.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct View {
    /// Where it stands.
    pub summary: Summary,
    /// The job in force.
    pub job: Job,
    /// The orchestrator's latest plan.
    pub plan: String,
    /// What the user, the orchestrator and the runtime said to each other.
    pub chat: Vec<Chat>,
    /// Every batch, oldest first.
    pub batches: Vec<Batch>,
    /// Every result of each criterion, oldest first.
    pub checks: IndexMap<String, Vec<Checked>>,
    /// What the run is doing outside any worker.
    pub step: String,
    /// What the run is waiting for.
    pub waiting: Option<String>,
    /// How the last run ended, unless another has begun.
    pub outcome: Option<Outcome>,
    /// How spending grew, oldest first. A long session's samples are thinned out evenly.
    pub spending: Vec<Sample>,
    /// Grows with every change, so that a follower can tell what it has yet to show.
    pub revision: u64,
    /// Every worker and auditor, in the order in which they began. [`Session::steps`](super::Session::steps) tells what
    /// each did.
    #[serde(skip)]
    pub agents: IndexMap<AgentId, Speaker>,
    /// By a dispatch's id, the index of its batch and its index there.
    #[serde(skip)]
    indices: HashMap<u64, (usize, usize)>,
}

/// What a session had spent at one point.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Sample {
    /// How long its runs had taken by then, in milliseconds.
    pub active: u64,
    /// How much.
    #[serde(flatten)]
    pub spent: Amount,
}

/// One thing said.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Chat {
    /// When.
    pub at: u64,
    /// By whom.
    pub voice: Voice,
    /// The thread that the user spoke to.
    pub thread: Option<String>,
    /// What.
    pub text: String,
}

/// Who speaks in the chat.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Voice {
    /// The user.
    User,
    /// The orchestrator.
    Orchestrator,
    /// nac itself, or a plugin.
    Runtime,
}

/// The dispatches of one orchestrator reply.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Batch {
    /// Counts from 1.
    pub number: u32,
    /// When it began.
    pub started: u64,
    /// By thread, in the orchestrator's order.
    pub work: IndexMap<String, Work>,
}

/// One dispatch and how far it has come.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Work {
    /// What was asked.
    pub dispatch: Dispatch,
    /// How far it has come.
    pub progress: Progress,
    /// When its latest worker began.
    pub started: Option<u64>,
    /// When it ended.
    pub ended: Option<u64>,
    /// What its worker is doing or waiting for.
    pub step: String,
    /// The latest output of its running command.
    pub output: String,
    /// What its model calls took.
    pub spent: Spent,
    /// What it left in its thread: an entry for each try that was lost, then its own.
    pub entries: Vec<Entry>,
    /// The latest tool calls of its active worker, oldest first.
    pub calls: VecDeque<ToolUse>,
    /// The view's revision when this last changed.
    pub revision: u64,
    /// When a tool last returned. A sample of output from before then is out of date.
    #[serde(skip)]
    tool_ended: u64,
}

/// A worker's call of a tool.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ToolUse {
    /// The call's id.
    pub tool_call: u64,
    /// The tool.
    pub tool: String,
    /// A preview of the arguments.
    pub args: String,
    /// Whether it failed; `None` until it returns.
    pub failed: Option<bool>,
}

/// How far a dispatch has come. It serializes as one word: its own, or its ending's.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Progress {
    /// It waits for its sources or for a slot.
    #[default]
    Pending,
    /// Its worker is at work.
    Running,
    /// Its worker waits for a queue, a provider or the budget.
    Waiting,
    /// It has ended.
    #[serde(untagged)]
    Ended(Ending),
}

impl Progress {
    /// The word for it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Pending => "pending",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Ended(ending) => ending.as_str(),
        }
    }

    /// Whether a worker is active.
    pub fn is_active(self) -> bool {
        matches!(self, Self::Running | Self::Waiting)
    }
}

/// One result of a criterion.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Checked {
    /// When.
    pub at: u64,
    /// Whether this was before any work.
    pub baseline: bool,
    /// How it turned out.
    pub result: CheckResult,
}

impl View {
    /// Takes in the journal's next record.
    pub fn apply(&mut self, record: &Record) {
        let Record { at, dispatch, event } = record;
        self.revision += 1;
        if matches!(event, Event::RunStarted { .. } | Event::RunEnded { .. }) {
            self.stop_work();
        }
        self.summary.apply(record);
        self.chat.extend(Chat::of(record));
        if let Event::CallEnded { spent: Some(_), .. } = event {
            self.sample_spending();
        }
        if let Some(id) = dispatch {
            self.apply_to_work(*id, record);
        }
        if event.thread().is_some() {
            return;
        }
        match event {
            Event::JobLoaded { job, .. } => self.job = (**job).clone(),
            Event::RunStarted { .. } => self.outcome = None,
            Event::RunEnded { outcome } => self.outcome = Some(outcome.clone()),
            Event::Planned { text } => self.plan = text.clone(),
            Event::Waiting { reason, .. } => self.waiting = reason.clone(),
            Event::CallStarted { speaker: Speaker::Orchestrator, .. } => self.step = "planning".into(),
            Event::CallStarted { speaker: Speaker::Compaction, .. } => self.step = "compacting".into(),
            Event::CheckStarted { name } => self.step = format!("checking {name}"),
            Event::AuditStarted { audit, name, .. } => {
                self.agents.insert(AgentId::Audit(*audit), Speaker::Auditor(name.clone()));
            }
            Event::BatchStarted { batch, dispatches, .. } => self.begin_batch(*batch, *at, dispatches),
            Event::Checked { baseline, result, .. } => {
                let checked = Checked { at: *at, baseline: *baseline, result: result.clone() };
                self.checks.entry(result.name.clone()).or_default().push(checked);
            }
            _ => {}
        }
    }

    /// Takes note that no process owns the session, so that nothing in it is still running.
    pub fn abandon(&mut self) {
        if self.summary.status == Status::Running {
            self.revision += 1;
            self.stop_work();
            self.summary.abandon();
        }
    }

    /// Each thread's entries, oldest first.
    pub fn threads(&self) -> IndexMap<&str, Vec<&Entry>> {
        let mut threads = IndexMap::<_, Vec<_>>::new();
        for (name, work) in self.batches.iter().flat_map(|batch| &batch.work) {
            threads.entry(name.as_str()).or_default().extend(&work.entries);
        }
        threads
    }

    /// The dispatch with this id, and its batch.
    pub fn work(&self, id: u64) -> Option<(&Work, &Batch)> {
        let (batch, index) = *self.indices.get(&id)?;
        let batch = self.batches.get(batch)?;
        Some((batch.work.get_index(index)?.1, batch))
    }

    fn begin_batch(&mut self, number: u32, started: u64, dispatches: &[Dispatch]) {
        let mut batch = Batch { number, started, work: IndexMap::new() };
        for dispatch in dispatches {
            let work = Work { dispatch: dispatch.clone(), revision: self.revision, ..Work::default() };
            let (index, _) = batch.work.insert_full(dispatch.name.clone(), work);
            self.indices.insert(dispatch.id, (self.batches.len(), index));
        }
        self.batches.push(batch);
        self.step = format!("batch {number}");
    }

    fn apply_to_work(&mut self, id: u64, record: &Record) {
        let Some(&(batch, index)) = self.indices.get(&id) else { return };
        let Some((thread, work)) = self.batches.get_mut(batch).and_then(|batch| batch.work.get_index_mut(index)) else {
            return;
        };
        work.apply(record);
        work.revision = self.revision;
        if matches!(record.event, Event::DispatchStarted { .. }) {
            self.agents.insert(AgentId::Dispatch(id), Speaker::Worker(thread.clone()));
        }
    }

    fn stop_work(&mut self) {
        self.step.clear();
        self.waiting = None;
        let latest = self.batches.last_mut().into_iter().flat_map(|batch| batch.work.values_mut());
        for work in latest.filter(|work| work.progress.is_active()) {
            work.end(Ending::Interrupted, self.summary.updated);
            work.revision = self.revision;
        }
    }

    fn sample_spending(&mut self) {
        let active = self.summary.active;
        if self.spending.len() >= SAMPLES {
            let grain = active / (SAMPLES as u64 / 2) + 1;
            self.spending.dedup_by_key(|sample| sample.active / grain);
        }
        self.spending.push(Sample { active, spent: self.summary.spent.into() });
    }
}

impl Batch {
    /// What `work` depends on: those of its sources that are dispatched in this batch. They are its graph's edges.
    pub fn dependencies<'a>(&'a self, work: &'a Work) -> impl Iterator<Item = &'a Work> {
        work.dispatch.threads.iter().filter_map(|source| self.work.get(source))
    }

    /// The chain that decides how long the batch takes, first to last: the dispatch that ended last, the dependency
    /// that it waited for longest, and so on. While workers are active, it leads to the one that began first.
    pub fn critical_path(&self) -> Vec<&str> {
        fn last<'a>(among: impl Iterator<Item = &'a Work>) -> Option<&'a Work> {
            let begun = among.filter(|work| work.started.is_some());
            begun.max_by_key(|work| (work.ended.unwrap_or(u64::MAX), Reverse(work.started)))
        }
        let chain = std::iter::successors(last(self.work.values()), |work| last(self.dependencies(work)));
        let mut path: Vec<_> = chain.take(self.work.len()).map(|work| work.dispatch.name.as_str()).collect();
        path.reverse();
        path
    }
}

impl Chat {
    /// What `record` adds to the chat.
    pub fn of(Record { at, event, .. }: &Record) -> Option<Self> {
        let (voice, thread, text) = match event {
            Event::Steered { thread, text, .. } => (Voice::User, thread.clone(), text.clone()),
            Event::Logged { thread, text } => (Voice::Runtime, thread.clone(), text.clone()),
            Event::Said { message: Message::Assistant(reply), .. } => (Voice::Orchestrator, None, reply.text.clone()),
            Event::Said { message: Message::User { text }, delivered: None, .. } => {
                (Voice::Runtime, None, text.clone())
            }
            Event::JobLoaded { changes, .. } if !changes.is_empty() => {
                (Voice::Runtime, None, format!("The job changed:\n- {}", changes.join("\n- ")))
            }
            Event::RunEnded { outcome } if outcome.status == Status::Waiting => {
                (Voice::Orchestrator, None, outcome.reason.clone()?)
            }
            _ => return None,
        };
        (!text.trim().is_empty()).then_some(Self { at: *at, voice, thread, text })
    }
}

impl Work {
    fn apply(&mut self, Record { at, event, .. }: &Record) {
        match event {
            Event::DispatchStarted { replies, .. } => {
                if *replies > 0 {
                    self.entries.pop_if(|entry| entry.ending == Ending::Interrupted);
                }
                self.progress = Progress::Running;
                self.started = Some(*at);
                self.ended = None;
            }
            Event::Waiting { reason, .. } if self.progress.is_active() => {
                self.progress = if reason.is_some() { Progress::Waiting } else { Progress::Running };
                self.step = reason.clone().unwrap_or_default();
            }
            Event::CallStarted { .. } => self.step = "thinking".into(),
            Event::CallEnded { spent, .. } => self.spent += spent.unwrap_or_default(),
            Event::ToolStarted { tool_call, tool, args, .. } => {
                self.step = format!("{tool} {args}");
                if self.calls.len() == RECENT_CALLS {
                    self.calls.pop_front();
                }
                self.calls.push_back(ToolUse {
                    tool_call: *tool_call,
                    tool: tool.clone(),
                    args: args.clone(),
                    failed: None,
                });
            }
            Event::ToolEnded { tool_call, failed, .. } => {
                self.tool_ended = *at;
                self.output.clear();
                if let Some(call) = self.calls.iter_mut().find(|call| call.tool_call == *tool_call) {
                    call.failed = Some(*failed);
                }
            }
            Event::Output { text, .. } if self.progress.is_active() && *at > self.tool_ended => {
                self.output = text.clone()
            }
            Event::DispatchEnded { entry } => {
                self.end(entry.ending, self.ended.unwrap_or(*at));
                self.entries.push(entry.clone());
            }
            _ => {}
        }
    }

    fn end(&mut self, ending: Ending, at: u64) {
        self.progress = Progress::Ended(ending);
        self.ended = Some(at);
        self.step.clear();
        self.output.clear();
        self.calls.clear();
    }
}
