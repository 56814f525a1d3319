//! A worker: a fresh context that carries out one dispatch and hands off. Near any limit it is asked to hand off
//! early, so that its work is not lost.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;
use minijinja::context;
use minijinja::value::Serde;

use super::agent::{Acted, Agent};
use super::answers::{Answers, LONGEST_RESULT};
use super::clock::handoff_time;
use super::conversation::{BYTES_PER_TOKEN, Conversation};
use super::environment::Environment;
use super::landing::Refusal;
use super::packages::{self, VisitedPaths};
use super::recall::{self, Recall};
use super::stored::StoredAgent;
use super::{Halt, Setup, Toolbox, landing, repetition};
use crate::context::weave;
use crate::message::{Message, ToolCall};
use crate::model::Speaker;
use crate::plugin::{Draft, Review, Role};
use crate::session::transcript::BegunCalls;
use crate::session::{Event, Owner};
use crate::text;
use crate::thread::{Dispatch, Ending, Entry, Evidence};
use crate::workspace::{self, DiffOptions, file_changes};

/// How full the window may be: with the assignment, and before a handoff is asked for.
const ASSIGNED: f64 = 0.5;
pub(super) const FULL: f64 = 0.8;
/// How often `episode` hooks may send a worker back, how often a failed landing may, and how often a request is cut
/// down to fit.
const RETRIES: u32 = 3;
/// The most bytes of its sources' held changes that a worker is shown.
const HELD_SHOWN: usize = 40_000;

/// A worker's last reply.
pub(super) struct Handoff {
    pub episode: String,
    /// The limit that cut the work short.
    pub unfinished: Option<String>,
}

/// What a worker is to do, and under which job.
pub(super) struct Assignment {
    pub dispatch: Dispatch,
    pub setup: Arc<Setup>,
    /// How many of the changes to the job that setup is sure to have.
    pub job_changes: usize,
    pub time: Duration,
}

pub(super) struct Worker<'a> {
    environment: &'a Environment,
    dispatch: &'a Dispatch,
    setup: &'a Setup,
    time: Duration,
    toolbox: Toolbox,
    conversation: Conversation,
    /// The job as the worker last heard it, unless that was in an earlier run.
    known_job: Option<Arc<Setup>>,
    /// Whether it has yet to be told that it was resumed.
    is_resuming: bool,
    begun_calls: Option<BegunCalls>,
    overflows: u32,
    /// What it must know of held work, its own thread's or a source's.
    of_held_work: Vec<String>,
    visited: VisitedPaths,
}

impl<'a> Worker<'a> {
    /// A worker that goes on from what is `stored`, or else begins.
    pub async fn new(
        environment: &'a Environment,
        assignment: &'a Assignment,
        stored: StoredAgent,
    ) -> Result<Self, Halt> {
        let Assignment { dispatch, setup, job_changes, time } = assignment;
        let messages = environment.engine().owner.state().messages.clone();
        let system = match &stored.interrupted {
            Some(interrupted) => interrupted.system.clone(),
            None => setup.prompt(Role::Worker, &messages, &environment.host).await?,
        };
        let toolbox = setup.toolbox.clone().read_only(dispatch.read_only || setup.job.read_only);
        let model = setup.worker_model(dispatch.light);
        let speaker = Speaker::Worker(dispatch.name.clone());
        let mut conversation = Conversation::new(&environment.monitor, model, speaker, &system, toolbox.specs());
        conversation.keeps_back = true;
        let mut worker = Self {
            environment,
            dispatch,
            setup,
            time: *time,
            toolbox,
            conversation,
            known_job: None,
            is_resuming: stored.interrupted.is_some(),
            begun_calls: None,
            overflows: 0,
            of_held_work: vec![],
            visited: VisitedPaths::default(),
        };
        worker.of_held_work = worker.take_up_held_work(stored.interrupted.is_none()).await?;
        if let Some(interrupted) = stored.interrupted {
            worker.begun_calls = worker.conversation.resume(stored.transcript, interrupted);
            if worker.conversation.progress.can_recall {
                worker.offer_recall();
            }
        } else {
            worker.known_job = Some(setup.clone());
            worker.conversation.progress.job_messages = messages.len();
            worker.conversation.progress.job_changes = *job_changes;
            worker.conversation.store_in(stored.transcript);
            worker.assign()?;
        }
        Ok(worker)
    }

    fn owner(&self) -> &'a Owner {
        &self.environment.engine().owner
    }

    /// Puts its thread's held work in its tree. A worker that `is_new` is also shown that of its sources.
    async fn take_up_held_work(&self, is_new: bool) -> Result<Vec<String>, Halt> {
        let workspace = &self.environment.engine().workspace;
        let mut told = vec![];
        for workspace::TreeOwner { thread, .. } in workspace.held().await? {
            if thread == self.dispatch.name {
                told.extend(landing::conflict_advice(&self.environment.tree.make().await?));
            } else if is_new && self.dispatch.threads.contains(&thread) {
                let options =
                    DiffOptions { thread: Some(thread.clone()), only_unlanded: true, ..DiffOptions::default() };
                let diff = workspace.diff(&options).await?.to_string();
                let room = HELD_SHOWN.min(self.conversation.room(ASSIGNED) / 2) / self.dispatch.threads.len();
                let diff = text::shorten(&diff, room);
                told.push(format!("The work of `{thread}` is held, so your tree lacks it:\n<diff>\n{diff}</diff>"));
            }
        }
        Ok(told)
    }

    /// Opens the conversation with the skills, the thread, the sources and the action.
    fn assign(&mut self) -> Result<(), Halt> {
        let Dispatch { name, action, threads, .. } = self.dispatch;
        let new_skills = self.dispatch.skills.iter().filter(|name| !self.setup.job.skills.contains(name));
        let skills: Vec<_> = new_skills.filter_map(|name| self.setup.skills.get(name).ok()).collect();
        let mut sources = vec![];
        for source in threads {
            sources.extend(latest(self.owner(), source)?);
        }
        let own: Vec<_> = (1..).zip(self.owner().entries(name, 0)?).collect();
        let held = &self.of_held_work.clone();
        let taken = action.len() + held.concat().len() + skills.iter().map(|skill| skill.body.len()).sum::<usize>();
        let woven = weave(&own, &sources, self.conversation.room(ASSIGNED).saturating_sub(taken));
        if woven.cut {
            self.offer_recall();
        }
        let steering = self.steering_after(0);
        self.conversation.progress.thread_messages = steering.len();
        let values = context! {
            thread => name, action, read_only => self.dispatch.read_only, own => woven.own, sources => woven.sources,
            skills => Serde(skills), steering, held, check => self.dispatch.check.as_deref(),
        };
        self.say(Message::user(self.setup.prompts.render("assignment.md", values)?));
        Ok(())
    }

    /// Lets the worker read the episodes that its assignment had no room for.
    fn offer_recall(&mut self) {
        self.conversation.progress.can_recall = true;
        if self.conversation.offer(recall::spec()) {
            let engine = self.environment.engine().clone();
            let threads = self.dispatch.threads.iter().chain([&self.dispatch.name]).cloned().collect();
            let room = ((self.conversation.window() * BYTES_PER_TOKEN / 8) as usize).min(LONGEST_RESULT - 100);
            self.toolbox.add(Arc::new(Recall { engine, spec: recall::spec(), threads, room }));
        }
    }

    /// The user's messages to this thread after the first `count`. They are recorded as heard.
    fn steering_after(&self, count: usize) -> Vec<String> {
        let thread = &self.dispatch.name;
        let Some(steering) = self.owner().state().steering.get(thread).cloned() else { return vec![] };
        if steering.heard < steering.messages.len() {
            self.environment.monitor.record(Event::Heard { thread: thread.clone(), count: steering.messages.len() });
        }
        steering.messages.into_iter().skip(count).collect()
    }

    /// Passes on the user's new messages to this thread, and says whether there were any.
    async fn pass_on_steering(&mut self) -> Result<bool, Halt> {
        self.owner().take_messages().await?;
        let messages = self.steering_after(self.conversation.progress.thread_messages);
        for message in &messages {
            self.conversation.progress.thread_messages += 1;
            self.say(Message::user(format!("The user says to your thread:\n{message}")));
        }
        Ok(!messages.is_empty())
    }

    /// Passes on the instructions of the packages where it has just begun to work.
    async fn pass_on_instructions(&mut self) -> Result<(), Halt> {
        let paths = self.visited.add_latest(&self.conversation, &self.toolbox);
        if paths.is_empty() {
            return Ok(());
        }
        // An executor that is lost ends the worker at its next step, with the cause.
        let found = tokio::select! {
            biased;
            _ = self.late() => vec![],
            found = self.environment.host.executor().package_instructions(paths) => found.unwrap_or_default(),
        };
        packages::pass_on(found, &mut self.conversation, self.setup)
    }

    /// Tells of changes to the job, unless they leave it the same for a worker.
    fn pass_on_changes(&mut self) -> Result<(), Halt> {
        let told = self.conversation.progress.job_changes;
        let changes: Vec<_> = self.owner().state().changes.iter().skip(told).map(|it| it.text.clone()).collect();
        if changes.is_empty() {
            return Ok(());
        }
        self.conversation.progress.job_changes += changes.len();
        let setup = self.environment.engine().setup();
        let render = |setup: &Setup| setup.prompts.render("job.md", context! {});
        let known = self.known_job.replace(setup.clone()).map(|known| render(&known)).transpose()?;
        if known != Some(render(&setup)?) {
            self.say(Message::user(setup.prompts.changed(changes)?));
        }
        Ok(())
    }

    /// Tells a resumed worker what it has missed. A request to hand off is withdrawn, since its limit may have been
    /// raised; if not, it is made again.
    fn tell_of_resume(&mut self) -> Result<(), Halt> {
        let progress = &mut self.conversation.progress;
        let was_stopping = progress.stopping.take().is_some();
        let state = self.environment.engine().owner.state();
        let messages: Vec<_> = state.messages.iter().skip(progress.job_messages).cloned().collect();
        drop(state);
        progress.job_messages += messages.len();
        self.say(Message::user(
            self.setup
                .prompts
                .render("resumed.md", context! { was_stopping, messages, held => self.of_held_work.clone() })?,
        ));
        Ok(())
    }

    /// Whether the user has said or changed anything that the worker has yet to hear.
    fn has_news(&self) -> bool {
        let progress = &self.conversation.progress;
        let state = self.owner().state();
        let to_thread = state.steering.get(&self.dispatch.name).map_or(0, |steering| steering.messages.len());
        to_thread > progress.thread_messages
            || state.messages.len() > progress.job_messages
            || state.changes.len() > progress.job_changes
    }

    fn has_turns_left(&self) -> bool {
        self.conversation.progress.turns < self.setup.job.limits.worker_turns
    }

    /// Waits until it is time to hand off.
    async fn late(&self) -> &'static str {
        tokio::select! {
            () = self.environment.monitor.clock.reaches(handoff_time(self.time)) => "the worker's time is nearly up",
            () = self.environment.engine().time_reaches(handoff_time) => "the job's time is nearly up",
        }
    }

    fn ask_for_handoff(&mut self, reason: &str) -> Result<(), Halt> {
        self.conversation.progress.stopping = Some(reason.into());
        self.conversation.keeps_back = false;
        self.say(Message::user(self.setup.prompts.render("handoff.md", context! { reason })?));
        Ok(())
    }

    /// Why it should hand off now, if it should.
    fn nearest_limit(&self) -> Option<&'static str> {
        if !self.has_turns_left() {
            return Some("the worker's turns are used up");
        }
        if self.conversation.room(FULL) == 0 {
            return Some("the context window is nearly full");
        }
        self.late().now_or_never()
    }

    /// Lands its work, unless that is to be held. Gives the cause if it cannot.
    async fn land(&self) -> Result<Option<Refusal>, Halt> {
        let Environment { monitor, tree, .. } = self.environment;
        if self.dispatch.hold || !tree.is_for_work() {
            return Ok(None);
        }
        // Others' landings and the check are not the worker's time.
        monitor.clock.set_running(false);
        let refusal = landing::land(self.environment, self.dispatch.check.as_deref()).await;
        monitor.clock.set_running(true);
        refusal
    }

    fn send_back(&mut self, demand: &str) {
        self.environment.monitor.log(&format!("Its episode was sent back: {demand}"));
        self.say(Message::user(format!("Your episode was sent back: {demand}\nThen give it again, whole.")));
    }
}

#[async_trait]
impl Agent for Worker<'_> {
    type Output = Handoff;

    fn conversation(&mut self) -> &mut Conversation {
        &mut self.conversation
    }

    async fn prepare(&mut self) -> Result<(), Halt> {
        self.pass_on_instructions().await?;
        self.pass_on_steering().await?;
        if std::mem::take(&mut self.is_resuming) {
            self.tell_of_resume()?;
        }
        self.pass_on_changes()?;
        self.conversation.progress.turns += 1;
        let may_be_asked = self.conversation.progress.stopping.is_none() && self.conversation.has_begun();
        if may_be_asked && let Some(reason) = self.nearest_limit() {
            self.ask_for_handoff(reason)?;
        }
        Ok(())
    }

    async fn act(&mut self, calls: &[ToolCall]) -> Result<Acted<Handoff>, Halt> {
        if let Some(reason) = &self.conversation.progress.stopping {
            return Err(Halt::Stuck(format!("{reason}, and it called tools when asked to hand off")));
        }
        let is_overtaken = self.begun_calls.is_some() && self.has_news();
        let mut answers = Answers::new(calls, self.begun_calls.take(), &self.conversation, self.environment);
        if is_overtaken {
            answers.refuse_the_rest("Not run: nac stopped first, and the user has written since. Read that first.");
        }
        let count = answers.unanswered().len();
        let cut_short = tokio::select! {
            biased;
            reason = self.late() => Some(reason),
            () = answers.run(count, &self.toolbox) => None,
        };
        if let Some(error) = self.environment.host.executor().lost() {
            return Err(Halt::Fault(error.to_string()));
        }
        if let Some(reason) = cut_short {
            answers.refuse_the_rest(&format!("Stopped or never started, since {reason}."));
        }
        let waited = answers.waited;
        let results = answers.finish();
        let digest = (!waited).then(|| repetition::digest(results.iter().map(|result| &result.text)));
        Ok(Acted { results, digest, output: None })
    }

    async fn conclude(&mut self, text: String) -> Result<Option<Handoff>, Halt> {
        if self.conversation.progress.stopping.is_none() && self.pass_on_steering().await? {
            return Ok(None);
        }
        let Environment { monitor, host, tree, .. } = self.environment;
        if let Some(error) = host.executor().lost() {
            return Err(Halt::Fault(error.to_string()));
        }
        let review = tree.review().await?;
        let progress = &self.conversation.progress;
        let may_go_on = progress.stopping.is_none() && self.has_turns_left();
        if let Some(warning) =
            landing::warning(&review).filter(|_| may_go_on && tree.is_for_work() && !progress.was_warned)
        {
            self.conversation.progress.was_warned = true;
            self.send_back(&warning);
            return Ok(None);
        }
        let hooks = &self.setup.plugins.hooks;
        let recorded = self.owner().state().evidence(self.dispatch.id);
        let evidence = Evidence { files: file_changes(review.changed), ..recorded };
        let mut draft =
            Draft { thread: self.dispatch.name.clone(), action: self.dispatch.action.clone(), text, evidence };
        let may_retry = self.conversation.progress.sent_back < RETRIES && self.has_turns_left();
        for hook in hooks {
            let halt = match hook.episode(&mut draft, host).await {
                Ok(Review::Commit) => continue,
                Ok(Review::Retry(demand)) if may_retry => {
                    self.conversation.progress.sent_back += 1;
                    self.send_back(&demand);
                    return Ok(None);
                }
                Ok(Review::Retry(demand)) => Halt::Stuck(format!("its episode was sent back too often: {demand}")),
                Err(error) => Halt::hook("episode", error),
            };
            let text = format!("This episode was not committed:\n{}", draft.text);
            monitor.record(Event::Logged { thread: Some(draft.thread), text });
            return Err(halt);
        }
        let mut unfinished = self.conversation.progress.stopping.clone();
        if unfinished.is_none()
            && let Some(Refusal { cause, advice }) = self.land().await?
        {
            if may_go_on && self.conversation.progress.failed_landings < RETRIES {
                self.conversation.progress.failed_landings += 1;
                self.send_back(&format!("Your work has not landed, since {cause}\n{advice}"));
                return Ok(None);
            }
            unfinished = Some(format!("its work did not land, since {cause}"));
        }
        Ok(Some(Handoff { episode: draft.text, unfinished }))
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
