//! What the engine knows of a session. It is a fold of the journal, so a resumed run knows just what a live one does.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use indexmap::IndexMap;

use super::{Delivered, Event, Recap, Record, Summary};
use crate::job::Job;
use crate::message::Message;
use crate::model::Speaker;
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
    pub plan: String,
    /// All that the user said to the orchestrator, and changed in the job.
    pub messages: Vec<String>,
    pub changes: Vec<JobChange>,
    pub delivered: Delivered,
    /// By thread, which need not exist yet.
    pub steering: IndexMap<String, Steering>,
    pub letters: HashSet<String>,
    pub threads: IndexMap<String, Thread>,
    /// The batch whose results the orchestrator has yet to receive.
    pub batch: Option<OpenBatch>,
    /// The criteria that passed before any work.
    pub passed_before: HashSet<String>,
    /// Audits that passed, by their basis.
    pub audits: HashMap<String, CheckResult>,
    pub calls: u64,
    /// Each speaker's replies: those whose work stands, and those whose work a crash would have done again.
    turns: HashMap<Speaker, usize>,
    loose_turns: HashMap<Speaker, usize>,
}

pub(crate) struct JobChange {
    pub text: String,
    pub criteria_only: bool,
}

#[derive(Default)]
pub(crate) struct Steering {
    pub messages: Vec<String>,
    pub heard: usize,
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
    pub number: u32,
    pub dispatches: Vec<Dispatch>,
    pub denied: BTreeMap<String, String>,
    /// The dispatches that are never run again.
    pub ended: HashMap<String, Ending>,
    /// The workers that are active, or were when their process died.
    pub active: HashMap<String, Attempt>,
}

pub(crate) struct Attempt {
    evidence: Evidence,
    started: u64,
    /// The plugin's tool that it last called, unless it has run a command of its own since.
    tool: Option<String>,
}

impl State {
    pub(super) fn apply(&mut self, record: Record) {
        self.count_turns(&record.event);
        self.note_activity(&record);
        if matches!(record.event, Event::RunStarted { .. }) && !self.carries_on() {
            self.audits.clear();
        }
        self.summary.apply(&record);
        match record.event {
            Event::JobLoaded { job, changes, criteria_only } => {
                self.job = job.into();
                self.changes.extend(changes.into_iter().map(|text| JobChange { text, criteria_only }));
            }
            Event::Steered { id, thread, text } => {
                self.letters.insert(id);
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
                self.delivered = delivered;
            }
            Event::Said { message, delivered } => {
                if matches!(message, Message::Tools { .. }) {
                    self.batch = None;
                }
                self.has_replied |= matches!(message, Message::Assistant(_));
                self.history.push(message);
                self.delivered = delivered.unwrap_or(self.delivered);
            }
            Event::Planned { text } => self.plan = text,
            Event::BatchStarted { batch: number, dispatches, denied } => {
                for dispatch in &dispatches {
                    let thread = self.threads.entry(dispatch.name.clone()).or_default();
                    thread.action = text::preview(&dispatch.action, 80);
                    thread.first_try = thread.endings.len();
                }
                self.batch = Some(OpenBatch { number, dispatches, denied, ..OpenBatch::default() });
            }
            Event::DispatchStarted { thread } => {
                let attempt = Attempt { evidence: Evidence::default(), started: record.at, tool: None };
                self.batch.as_mut().map(|batch| batch.active.insert(thread, attempt));
            }
            Event::DispatchEnded { entry } => self.end_dispatch(entry.thread, entry.ending),
            Event::CallStarted { call, .. } => self.calls = self.calls.max(call),
            Event::Checked { baseline, result, basis } if result.verdict == Verdict::Passed => {
                if baseline {
                    self.passed_before.insert(result.name);
                } else if let Some(basis) = basis {
                    self.audits.insert(basis, result);
                }
            }
            _ => {}
        }
    }

    /// How many replies `speaker` has had, not counting those of interrupted workers.
    pub fn turn(&self, speaker: &Speaker) -> usize {
        [&self.turns, &self.loose_turns].iter().filter_map(|turns| turns.get(speaker)).sum()
    }

    /// What the active worker of `thread` has done, but for the files, which checkpoints know.
    pub fn evidence(&self, thread: &str) -> Evidence {
        let attempt = self.batch.as_ref().and_then(|batch| batch.active.get(thread));
        attempt.map(|attempt| attempt.evidence.clone()).unwrap_or_default()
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

    /// The user's messages to threads that no worker has read: each one's thread, number there, and text.
    pub fn unread(&self) -> impl Iterator<Item = (&str, usize, &str)> {
        self.steering.iter().flat_map(|(thread, steering)| {
            let unread = (1..).zip(&steering.messages).skip(steering.heard);
            unread.map(|(number, text)| (thread.as_str(), number, text.as_str()))
        })
    }

    /// Whether the next run takes up a check that was cut short, or comes only from an edit of the criteria.
    fn carries_on(&self) -> bool {
        !matches!(self.summary.status, Status::Accepted | Status::NotAccepted) || !self.new_changes().is_empty()
    }

    fn count_turns(&mut self, event: &Event) {
        let standing = match event {
            Event::RunStarted { .. } => return self.loose_turns.clear(),
            Event::CallEnded { speaker, spent: Some(_), .. } => {
                return *self.loose_turns.entry(speaker.clone()).or_default() += 1;
            }
            Event::Said { .. } => vec![Speaker::Orchestrator, Speaker::Ask(String::new())],
            Event::ContextOpened { .. } => vec![Speaker::Compaction],
            Event::Checked { result, .. } => vec![Speaker::Auditor(result.name.clone())],
            Event::DispatchEnded { entry } if entry.ending != Ending::Interrupted => {
                vec![Speaker::Worker(entry.thread.clone()), Speaker::Ask(entry.thread.clone())]
            }
            _ => return,
        };
        for (speaker, turns) in standing.iter().filter_map(|speaker| self.loose_turns.remove_entry(speaker)) {
            *self.turns.entry(speaker).or_default() += turns;
        }
    }

    /// Gathers a worker's evidence as it happens, so that a crash loses none of it.
    fn note_activity(&mut self, Record { at, event }: &Record) {
        let attempt = event.thread().zip(self.batch.as_mut()).and_then(|(thread, batch)| batch.active.get_mut(thread));
        let Some(Attempt { evidence, started, tool }) = attempt else { return };
        evidence.millis = at.saturating_sub(*started);
        match event {
            Event::CallEnded { spent, .. } => evidence.spent += spent.unwrap_or_default(),
            Event::ToolStarted { tool: name, .. } => {
                *tool = Some(name.clone()).filter(|name| !matches!(name.as_str(), "shell" | "process"));
            }
            Event::ToolEnded { tool: name, text, .. } => {
                if let Some(last) = evidence.commands.last_mut().filter(|last| last.tool.as_ref() == Some(name)) {
                    last.tool_said.get_or_insert_with(|| text::preview(text, 80));
                }
            }
            Event::CommandStarted { command, .. } => {
                evidence.commands.push(CommandRun {
                    command: command.clone(),
                    tool: tool.clone(),
                    ..CommandRun::default()
                });
            }
            Event::CommandEnded { run, .. } => {
                let begun = |known: &&mut CommandRun| known.command == run.command && known.code.is_none();
                if let Some(known) = evidence.commands.iter_mut().rfind(begun) {
                    known.code = run.code;
                }
            }
            _ => {}
        }
    }

    fn end_dispatch(&mut self, thread: String, ending: Ending) {
        self.threads.entry(thread.clone()).or_default().endings.push(ending);
        let Some(batch) = &mut self.batch else { return };
        batch.active.remove(&thread);
        if ending != Ending::Interrupted {
            batch.ended.insert(thread, ending);
        }
    }
}
