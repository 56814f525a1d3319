//! What the engine knows of a session. It is a fold of the journal, so a resumed run knows just what a live one does.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::turns::Turns;
use super::{Delivered, Event, Recap, Record, Summary};
use crate::job::Job;
use crate::message::Message;

use crate::outcome::{CheckResult, Status, Verdict};
use crate::text;
use crate::thread::{CommandRun, Dispatch, Ending, Evidence};

#[derive(Default)]
pub(crate) struct State {
    pub summary: Summary,
    pub job: Arc<Job>,
    /// The orchestrator's system prompt and history since its context last opened.
    pub system: String,
    pub history: Vec<Message>,
    /// How that context opened, and whether the orchestrator has replied in it since.
    pub recap: Option<Recap>,
    pub has_replied: bool,
    /// The question that the history ends with.
    pub question: Option<String>,
    pub plan: String,
    /// All that the user said to the orchestrator, and changed in the job.
    pub messages: Vec<String>,
    pub changes: Vec<JobChange>,
    pub delivered: Delivered,
    /// By thread, which need not exist yet.
    pub steering: IndexMap<String, Steering>,
    /// The ids of the messages that were taken from the inbox.
    pub message_ids: HashSet<String>,
    pub threads: IndexMap<String, Thread>,
    /// The batch whose results the orchestrator has yet to receive.
    pub batch: Option<OpenBatch>,
    /// How each command criterion turned out before any work.
    pub baseline: IndexMap<String, CheckResult>,
    /// The basis of each result so far, with its verdict.
    pub verdicts: HashSet<(String, Verdict)>,
    /// By criterion, why its auditor has refused it.
    pub refusals: HashMap<String, Vec<String>>,
    /// Audits that passed, by their basis.
    pub audits: HashMap<String, CheckResult>,
    /// The id and the basis of each audit that has no result yet, by its criterion.
    pub open_audits: HashMap<String, (u64, String)>,
    pub last_ids: LastIds,
    pub turns: Turns,
}

/// The highest id of each kind so far.
#[derive(Clone, Copy, Default)]
pub(crate) struct LastIds {
    pub dispatch: u64,
    pub audit: u64,
    pub call: u64,
    pub tool_call: u64,
}

pub(crate) struct JobChange {
    pub text: String,
    pub criteria_only: bool,
}

#[derive(Clone, Default)]
pub(crate) struct Steering {
    pub messages: Vec<String>,
    /// How many of them a worker has read, and how many the orchestrator was told of instead.
    pub heard: usize,
    pub relayed: usize,
}

#[derive(Default)]
pub(crate) struct Thread {
    /// How each of its entries ended.
    pub endings: Vec<Ending>,
    /// The start of its latest action.
    pub action: String,
    /// How many entries it had before its latest dispatch.
    pub first_try: usize,
}

#[derive(Default)]
pub(crate) struct OpenBatch {
    pub dispatches: Vec<Dispatch>,
    pub denied: BTreeMap<String, String>,
    /// The dispatches that are never run again, by id.
    pub ended: HashMap<u64, Ending>,
    /// Those that have begun and not ended for good, by id.
    pub attempts: HashMap<u64, Attempt>,
}

/// The work of one worker, which may span several runs.
#[derive(Default)]
pub(crate) struct Attempt {
    /// Whether it is at work, or was when its process died. If not, its thread ends with its interrupted entry.
    pub is_active: bool,
    evidence: Evidence,
    /// The session's active time at its latest event.
    counted_to: u64,
    /// Whether its time stands still.
    is_waiting: bool,
    /// The call of a plugin's tool that ran its latest command.
    commanding_call: Option<u64>,
}

impl State {
    pub(super) fn apply(&mut self, record: Record) {
        self.turns.apply(&record.event);
        if matches!(record.event, Event::RunStarted { .. }) && !self.carries_on() {
            self.audits.clear();
        }
        self.summary.apply(&record);
        if let Some(id) = record.dispatch {
            self.apply_to_dispatch(id, &record.event);
        }
        match record.event {
            Event::JobLoaded { job, changes, criteria_only } => {
                self.job = job.into();
                self.changes.extend(changes.into_iter().map(|text| JobChange { text, criteria_only }));
            }
            Event::Steered { id, thread, text } => {
                self.message_ids.insert(id);
                match thread {
                    Some(thread) => self.steering.entry(thread).or_default().messages.push(text),
                    None => self.messages.push(text),
                }
            }
            Event::Heard { thread, count } => self.steering.entry(thread).or_default().heard = count,
            Event::ContextOpened { system, opening, recap, delivered } => {
                self.system = system;
                self.history = Recap::history(&opening, recap.as_ref());
                self.recap = recap;
                self.has_replied = false;
                self.question = None;
                self.delivered = delivered;
            }
            Event::Said { message, delivered, relayed, question } => {
                if matches!(message, Message::Tools { .. }) {
                    self.batch = None;
                }
                self.has_replied |= matches!(message, Message::Assistant(_));
                self.history.push(message);
                self.delivered = delivered.unwrap_or(self.delivered);
                self.question = question;
                for (thread, count) in relayed {
                    self.steering.entry(thread).or_default().relayed = count;
                }
            }
            Event::Planned { text } => self.plan = text,
            Event::BatchStarted { dispatches, denied, .. } => {
                for dispatch in &dispatches {
                    self.last_ids.dispatch = self.last_ids.dispatch.max(dispatch.id);
                    let thread = self.threads.entry(dispatch.name.clone()).or_default();
                    thread.action = text::preview(&dispatch.action, 80);
                    thread.first_try = thread.endings.len();
                }
                self.batch = Some(OpenBatch { dispatches, denied, ..OpenBatch::default() });
            }
            Event::DispatchEnded { entry } => self.threads.entry(entry.thread).or_default().endings.push(entry.ending),
            Event::AuditStarted { audit, name, basis, .. } => {
                self.last_ids.audit = self.last_ids.audit.max(audit);
                self.open_audits.insert(name, (audit, basis));
            }
            Event::CallStarted { call, .. } => self.last_ids.call = self.last_ids.call.max(call),
            Event::ToolStarted { tool_call, .. } => self.last_ids.tool_call = self.last_ids.tool_call.max(tool_call),
            Event::Checked { baseline, result, basis } => self.note_result(baseline, result, basis),
            _ => {}
        }
    }

    /// The work on `dispatch` so far, if it has begun and not ended for good.
    pub fn attempt(&self, dispatch: u64) -> Option<&Attempt> {
        self.batch.as_ref()?.attempts.get(&dispatch)
    }

    /// What the worker of `dispatch` has done, but for the files, which its tree knows.
    pub fn evidence(&self, dispatch: u64) -> Evidence {
        self.attempt(dispatch).map(|attempt| attempt.evidence.clone()).unwrap_or_default()
    }

    /// How many entries `thread` has.
    pub fn entries(&self, thread: &str) -> usize {
        self.threads.get(thread).map_or(0, |thread| thread.endings.len())
    }

    /// What [`State::delivered`] would be if the orchestrator were told everything now.
    pub fn deliverable(&self) -> Delivered {
        Delivered { messages: self.messages.len(), changes: self.changes.len() }
    }

    /// The changes to the job that the orchestrator has not been told of.
    pub fn new_changes(&self) -> &[JobChange] {
        self.changes.get(self.delivered.changes..).unwrap_or_default()
    }

    /// The user's messages that the orchestrator has not been given.
    pub fn new_messages(&self) -> &[String] {
        self.messages.get(self.delivered.messages..).unwrap_or_default()
    }

    /// The threads that have messages from the user which no worker has read.
    pub fn unread(&self) -> impl Iterator<Item = (&String, &Steering)> {
        self.steering.iter().filter(|(_, steering)| steering.heard < steering.messages.len())
    }

    /// Whether the next run takes up a check that was cut short, or comes only from an edit of the criteria.
    fn carries_on(&self) -> bool {
        !matches!(self.summary.status, Status::Accepted | Status::NotAccepted) || !self.new_changes().is_empty()
    }

    fn note_result(&mut self, baseline: bool, result: CheckResult, basis: Option<String>) {
        let is_audit = self.open_audits.remove(&result.name).is_some();
        self.verdicts.extend(basis.clone().map(|basis| (basis, result.verdict)));
        match (result.verdict, basis) {
            _ if baseline => {
                self.baseline.insert(result.name.clone(), result);
            }
            (Verdict::Failed, _) if is_audit => self.refusals.entry(result.name).or_default().push(result.output),
            (Verdict::Passed, Some(basis)) => {
                self.audits.insert(basis, result);
            }
            _ => {}
        }
    }

    fn apply_to_dispatch(&mut self, id: u64, event: &Event) {
        let Some(batch) = &mut self.batch else { return };
        let now = self.summary.active;
        match event {
            Event::DispatchStarted { thread, replies } => {
                let attempt = batch.attempts.entry(id).or_default();
                if *replies == 0 {
                    *attempt = Attempt::default();
                } else if let Some(thread) = self.threads.get_mut(thread) {
                    thread.endings.pop_if(|ending| *ending == Ending::Interrupted);
                }
                attempt.is_active = true;
                attempt.is_waiting = false;
                attempt.counted_to = now;
            }
            Event::DispatchEnded { entry } if entry.ending == Ending::Interrupted => {
                let attempt = batch.attempts.entry(id).or_default();
                attempt.apply(event, now);
                attempt.is_active = false;
            }
            Event::DispatchEnded { entry } => {
                batch.attempts.remove(&id);
                batch.ended.insert(id, entry.ending);
            }
            _ => {
                if let Some(attempt) = batch.attempts.get_mut(&id) {
                    attempt.apply(event, now);
                }
            }
        }
    }
}

impl Attempt {
    /// Gathers the evidence as it happens, so that a crash loses none of it.
    fn apply(&mut self, event: &Event, now: u64) {
        let evidence = &mut self.evidence;
        if self.is_active && !self.is_waiting {
            evidence.millis += now.saturating_sub(self.counted_to);
        }
        self.counted_to = now;
        match event {
            Event::Waiting { reason, .. } => self.is_waiting = reason.is_some(),
            Event::CallEnded { spent, .. } => evidence.spent += spent.unwrap_or_default(),
            Event::ToolEnded { tool_call, text, .. } if self.commanding_call == Some(*tool_call) => {
                if let Some(last) = evidence.commands.last_mut() {
                    last.tool_said = Some(text::preview(text, 80));
                }
            }
            Event::CommandStarted { command, by, .. } => {
                self.commanding_call = by.as_ref().map(|by| by.tool_call);
                let tool = by.as_ref().map(|by| by.tool.clone());
                evidence.commands.push(CommandRun { command: command.clone(), tool, ..CommandRun::default() });
            }
            Event::CommandEnded { run, .. } => {
                let is_same = |known: &&mut CommandRun| known.command == run.command && known.code.is_none();
                if let Some(known) = evidence.commands.iter_mut().rfind(is_same) {
                    known.code = run.code;
                }
            }
            _ => {}
        }
    }
}
