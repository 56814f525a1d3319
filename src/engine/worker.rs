//! A worker: a fresh context that carries out one dispatch and hands off. Near any limit it is asked to hand off
//! early, so that its work is not lost.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use minijinja::context;
use minijinja::value::Serde;

use super::agent::{Acted, Agent};
use super::clock::handoff_time;
use super::conversation::{BYTES_PER_TOKEN, Conversation};
use super::desk::Seat;
use super::recall::{self, Recall};
use super::toolbox::{Answers, LONGEST_RESULT};
use super::{Halt, Setup, Toolbox, signature};
use crate::context::weave;
use crate::job;
use crate::message::{Message, ToolCall};
use crate::model::Speaker;
use crate::plugin::{Draft, Review, Role};
use crate::session::{Event, Owner};
use crate::thread::{Dispatch, Ending, Entry};

/// How full the window may be: with the assignment, before a handoff is asked for, and with a reply's results.
const ASSIGNED: f64 = 0.5;
pub(super) const FULL: f64 = 0.8;
pub(super) const BRIMMING: f64 = 0.85;
/// How often `episode` hooks may send a worker back, and how often a request is cut down to fit.
const RETRIES: u32 = 3;

/// A worker's last reply.
pub(super) struct Handoff {
    pub episode: String,
    /// The limit that cut the work short.
    pub unfinished: Option<String>,
}

pub(super) struct Worker<'a> {
    seat: &'a Seat,
    dispatch: &'a Dispatch,
    setup: Arc<Setup>,
    time: Duration,
    toolbox: Toolbox,
    conversation: Conversation,
    /// The job as the worker last heard it, and how many of its thread's messages it has.
    told: Arc<Setup>,
    heard: usize,
    turns: u32,
    retries: u32,
    overflows: u32,
    /// Why it was asked to hand off.
    stopping: Option<String>,
}

impl<'a> Worker<'a> {
    pub async fn new(seat: &'a Seat, setup: Arc<Setup>, dispatch: &'a Dispatch, time: Duration) -> Result<Self, Halt> {
        let messages = seat.desk.engine.owner.state().messages.clone();
        let system = setup.prompt(Role::Worker, &messages, &seat.host).await?;
        let toolbox = setup.toolbox.clone().read_only(dispatch.read_only || setup.job.read_only);
        let model = if dispatch.light { &setup.cast.light } else { &setup.cast.worker };
        let speaker = Speaker::Worker(dispatch.name.clone());
        let mut conversation = Conversation::new(&seat.desk, model, speaker, &system, toolbox.specs());
        conversation.keeps_back = true;
        let told = setup.clone();
        let (heard, turns, retries, overflows, stopping) = Default::default();
        let mut worker = Self {
            seat,
            dispatch,
            setup,
            time,
            toolbox,
            conversation,
            told,
            heard,
            turns,
            retries,
            overflows,
            stopping,
        };
        worker.assign()?;
        Ok(worker)
    }

    /// Opens the conversation with the skills, the thread, the sources and the action.
    fn assign(&mut self) -> Result<(), Halt> {
        let engine = &self.seat.desk.engine;
        let Dispatch { name, action, threads, .. } = self.dispatch;
        let new_skills = self.dispatch.skills.iter().filter(|name| !self.setup.job.skills.contains(name));
        let skills: Vec<_> = new_skills.filter_map(|name| self.setup.skills.get(name).ok()).collect();
        let mut sources = vec![];
        for source in threads {
            sources.extend(latest(&engine.owner, source)?);
        }
        let own: Vec<_> = (1..).zip(engine.owner.entries(name, 0)?).collect();
        let taken = action.len() + skills.iter().map(|skill| skill.body.len()).sum::<usize>();
        let woven = weave(&own, &sources, self.conversation.room(ASSIGNED).saturating_sub(taken));
        if woven.cut && self.conversation.offer(recall::spec()) {
            let threads = threads.iter().chain([name]).cloned().collect();
            let room = ((self.conversation.window() * BYTES_PER_TOKEN / 8) as usize).min(LONGEST_RESULT - 100);
            let recall = Recall { engine: engine.clone(), spec: recall::spec(), threads, room };
            self.toolbox = self.toolbox.clone().with(Arc::new(recall));
        }
        self.heard = 0;
        let steering = hear(&engine.owner, name, &mut self.heard);
        let values = context! {
            thread => name, action, read_only => self.dispatch.read_only, own => woven.own, sources => woven.sources,
            skills => Serde(skills), steering,
        };
        self.conversation.push(Message::user(self.setup.prompts.render("assignment.md", values)?));
        Ok(())
    }

    /// Passes on the user's new messages to this thread, and says whether there were any.
    async fn pass_on_steering(&mut self) -> Result<bool, Halt> {
        let owner = &self.seat.desk.engine.owner;
        owner.take_mail().await?;
        let messages = hear(owner, &self.dispatch.name, &mut self.heard);
        for message in &messages {
            self.say(Message::user(format!("The user says to your thread:\n{message}")));
        }
        Ok(!messages.is_empty())
    }

    fn pass_on_changes(&mut self) -> Result<(), Halt> {
        let told = std::mem::replace(&mut self.told, self.seat.desk.engine.setup());
        if !Arc::ptr_eq(&told, &self.told) {
            let job = self.told.prompts.render("job.md", context! {})?;
            if job != told.prompts.render("job.md", context! {})? {
                let changes = job::changes(&told.job, &self.told.job).into_iter().map(|change| change.text);
                self.say(Message::user(self.told.prompts.changed(changes.collect())?));
            }
        }
        Ok(())
    }

    /// Waits until it is time to hand off.
    async fn late(&self) -> &'static str {
        tokio::select! {
            () = self.seat.desk.clock.reaches(handoff_time(self.time)) => "the worker's time is nearly up",
            () = self.seat.desk.engine.time_reaches(handoff_time) => "the job's time is nearly up",
        }
    }

    fn ask_for_handoff(&mut self, reason: &str) -> Result<(), Halt> {
        self.say(Message::user(self.setup.prompts.render("handoff.md", context! { reason })?));
        self.stopping = Some(reason.into());
        self.conversation.keeps_back = false;
        Ok(())
    }
}

#[async_trait]
impl Agent for Worker<'_> {
    type Output = Handoff;

    fn conversation(&mut self) -> &mut Conversation {
        &mut self.conversation
    }

    async fn prepare(&mut self) -> Result<(), Halt> {
        self.pass_on_steering().await?;
        self.pass_on_changes()?;
        self.turns += 1;
        if self.stopping.is_some() || !self.conversation.has_begun() {
            return Ok(());
        }
        let last_turn = (self.turns >= self.setup.job.limits.worker_turns).then_some("the worker's turns are used up");
        let full = (self.conversation.room(FULL) == 0).then_some("the context window is nearly full");
        last_turn.or(full).or(self.late().now_or_never()).map_or(Ok(()), |reason| self.ask_for_handoff(reason))
    }

    async fn act(&mut self, calls: &[ToolCall]) -> Result<Acted<Handoff>, Halt> {
        if let Some(reason) = &self.stopping {
            return Err(Halt::Stuck(format!("{reason}, and it called tools when asked to hand off")));
        }
        let mut answers = Answers::default();
        let cut_short = tokio::select! {
            biased;
            reason = self.late() => reason,
            () = self.toolbox.run(calls, &self.conversation.speaker, self.seat, &mut answers) => "",
        };
        if let Some(error) = self.seat.host.executor().lost() {
            return Err(Halt::Fault(error.to_string()));
        }
        let stopped = |call| signature::result(call, Err(format!("Stopped or never started, since {cut_short}.")));
        answers.results.extend(calls[answers.results.len()..].iter().map(stopped));
        answers.fit(self.conversation.room(BRIMMING));
        Ok(Acted { results: answers.results, waited: answers.waited, output: None })
    }

    async fn conclude(&mut self, text: String) -> Result<Option<Handoff>, Halt> {
        if self.stopping.is_none() && self.pass_on_steering().await? {
            return Ok(None);
        }
        let desk = &self.seat.desk;
        let hooks = self.setup.plugins.hooks.clone();
        let thread = self.dispatch.name.clone();
        let action = self.dispatch.action.clone();
        let evidence = if hooks.is_empty() { Default::default() } else { desk.evidence().await? };
        let mut draft = Draft { thread, action, text, evidence };
        for hook in hooks {
            let halt = match hook.episode(&mut draft, &self.seat.host).await {
                Ok(Review::Commit) => continue,
                Ok(Review::Retry(demand))
                    if self.retries < RETRIES && self.turns < self.setup.job.limits.worker_turns =>
                {
                    self.retries += 1;
                    desk.engine.log(Some(&draft.thread), format!("Its episode was sent back: {demand}"));
                    self.say(Message::user(format!(
                        "Your episode was sent back: {demand}\nThen give it again, whole."
                    )));
                    return Ok(None);
                }
                Ok(Review::Retry(demand)) => Halt::Stuck(format!("its episode was sent back too often: {demand}")),
                Err(error) => Halt::hook("episode", error),
            };
            desk.engine.log(Some(&draft.thread), format!("This episode was not committed:\n{}", draft.text));
            return Err(halt);
        }
        Ok(Some(Handoff { episode: draft.text, unfinished: self.stopping.clone() }))
    }

    async fn recover(&mut self, halt: Halt) -> Result<(), Halt> {
        let begun = self.conversation.has_begun();
        let reason = match &halt {
            Halt::Overflow(_) if self.overflows < RETRIES => "the context window is full".into(),
            Halt::Limit(limit) if begun && self.overflows < 2 => format!("the job's {limit} limit is nearly reached"),
            _ => return Err(halt),
        };
        self.overflows += 1;
        if !begun {
            self.conversation.retract();
            return self.assign();
        }
        self.conversation.cut_back(self.overflows > 1);
        self.ask_for_handoff(&reason)
    }
}

/// The latest episode of `thread` and the failures since, numbered.
fn latest(owner: &Owner, thread: &str) -> Result<Vec<(usize, Entry)>, Halt> {
    let has_episode = |ending: &Ending| matches!(ending, Ending::Finished | Ending::Unfinished);
    let first = owner.state().threads.get(thread).and_then(|thread| thread.endings.iter().rposition(has_episode));
    let first = first.unwrap_or_default();
    Ok((first + 1..).zip(owner.entries(thread, first)?).collect())
}

/// The user's messages to `thread` after the first `heard`.
fn hear(owner: &Owner, thread: &str, heard: &mut usize) -> Vec<String> {
    let mut new = vec![];
    owner.record_with(|state| {
        let steering = state.steering.get(thread)?;
        new = steering.messages[*heard..].to_vec();
        *heard = steering.messages.len();
        (*heard > steering.heard).then(|| Event::Heard { thread: thread.into(), count: *heard })
    });
    new
}
