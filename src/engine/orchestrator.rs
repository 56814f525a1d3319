//! The orchestrator: it plans, and its answer is only a claim until the runtime has checked it.
//!
//! Its history is kept in the journal, so a resumed run goes on from the very message where the last one stopped.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;

use super::acceptance::{self, Checked};
use super::agent::{self, Acted, Agent};
use super::compaction::{self, Since};
use super::conversation::{BYTES_PER_TOKEN, Conversation};
use super::environment::Environment;
use super::monitor::Subject;
use super::planning::{Planned, Planning};
use super::{Engine, Halt, Setup, findings};
use crate::job::Test;
use crate::message::{Message, ToolCall};
use crate::model::Speaker;
use crate::outcome::{CheckResult, Status, Verdict};
use crate::session::{Delivered, Event};
use crate::workspace::Fate;

/// How full the window may be before it is compacted.
const FULL: f64 = 0.7;
/// The most bytes that one reply's results take, however large the window.
const LONGEST_RESULTS: u64 = 240_000;
/// How often a context is made smaller without a reply in between.
const OVERFLOWS: u32 = 3;

/// How a run ends by the orchestrator's doing, and why.
pub(super) type End = (Status, Option<String>);

/// What a run has to report, however it ends.
#[derive(Default)]
pub(super) struct Report {
    pub answer: Option<String>,
    pub checked: Checked,
}

struct Orchestrator<'a> {
    engine: &'a Arc<Engine>,
    report: &'a mut Report,
    /// The job that the environment, the tools and the model belong to.
    setup: Arc<Setup>,
    environment: Environment,
    planning: Planning,
    conversation: Conversation,
    attempts: u32,
    /// The progress at the last failed check; see [`Orchestrator::progress`].
    failed_at: Option<(u32, Delivered)>,
    overflows: u32,
    /// What it has just asked the user, which is stored together with the result of that call.
    question: Option<String>,
}

/// Runs the orchestrator from wherever the session stands.
pub(super) async fn run(engine: &Arc<Engine>, report: &mut Report) -> Result<End, Halt> {
    let setup = engine.setup();
    let environment = Environment::of_run(engine, Subject::default(), &setup.launcher.unallocated());
    let planning = Planning::new(&setup);
    engine.owner.take_messages().await?;
    let (system, history) = {
        let state = engine.owner.state();
        if let Some(question) = state.question.clone().filter(|_| state.deliverable() == state.delivered) {
            return Ok((Status::Waiting, Some(question)));
        }
        (state.system.clone(), state.history.clone())
    };
    let conversation = if history.is_empty() {
        let baseline = acceptance::prepare(engine).await?;
        let baseline = findings::describe(&setup.job, "The command criteria, run before any work:", &baseline, 3000);
        compaction::open(&environment, planning.specs(), Since::Baseline(&baseline)).await?
    } else {
        let model = &setup.models.orchestrator;
        let mut conversation =
            Conversation::new(&environment.monitor, model, Speaker::Orchestrator, &system, planning.specs());
        for message in history {
            conversation.push(message);
        }
        conversation
    };
    let mut orchestrator = Orchestrator {
        engine,
        report,
        setup,
        environment,
        planning,
        conversation,
        attempts: 0,
        failed_at: None,
        overflows: 0,
        question: None,
    };
    agent::run(&mut orchestrator).await
}

impl Orchestrator<'_> {
    /// Adds `message`, which passes on what `delivered` and `relayed` count.
    fn tell(&mut self, message: Message, delivered: Option<Delivered>, relayed: BTreeMap<String, usize>) {
        let message = self.conversation.push(message).clone();
        self.engine.owner.record(Event::Said { message, delivered, relayed, question: self.question.take() });
    }

    /// What must differ for a second answer to be worth more than the first: the work done, or the user's word.
    fn progress(&self) -> (u32, Delivered) {
        let state = self.engine.owner.state();
        (state.summary.batches + self.planning.landed(), state.deliverable())
    }

    /// The bytes that one reply's results may take.
    fn room(&self) -> usize {
        (self.conversation.window() * BYTES_PER_TOKEN / 4).min(LONGEST_RESULTS) as usize
    }

    /// Takes up a job that was reloaded. A history cannot be edited, so other instructions need a new context.
    async fn follow_reload(&mut self) -> Result<(), Halt> {
        let old = std::mem::replace(&mut self.setup, self.engine.setup());
        if !Arc::ptr_eq(&old, &self.setup) {
            self.environment = Environment::of_run(self.engine, Subject::default(), &self.setup.launcher.unallocated());
            self.conversation.model = self.setup.models.orchestrator.clone();
            if old.job.prompts.get("orchestrator") != self.setup.job.prompts.get("orchestrator") {
                self.compact().await?;
            }
        }
        Ok(())
    }

    /// Passes on what the user has said or changed since the orchestrator last heard.
    async fn pass_on_news(&mut self) -> Result<(), Halt> {
        self.engine.owner.take_messages().await?;
        let mut changes = vec![];
        let mut news = vec![];
        let delivered = {
            let state = self.engine.owner.state();
            changes.extend(state.new_changes().iter().map(|change| change.text.clone()));
            news.extend(state.new_messages().iter().map(|message| format!("The user says:\n{message}")));
            state.deliverable()
        };
        if !changes.is_empty() {
            news.push(self.engine.setup().prompts.changed(changes)?);
            if self.failed_at != Some(self.progress()) {
                let results = acceptance::survey(self.engine).await?;
                let job = &self.engine.setup().job;
                news.push(findings::describe(job, "The command criteria, run just now:", &results, self.room() / 4));
            }
        }
        if !news.is_empty() {
            self.tell(Message::user(news.join("\n\n").trim_end()), Some(delivered), BTreeMap::new());
        }
        Ok(())
    }

    /// Tells of messages to threads that no worker has read, which would otherwise go unheeded.
    fn relay_unread(&mut self) -> bool {
        let mut notes = vec![];
        let mut relayed = BTreeMap::new();
        for (thread, steering) in self.engine.owner.state().unread() {
            let known = steering.heard.max(steering.relayed);
            for (number, text) in (1..).zip(&steering.messages).skip(known) {
                notes.push(format!(
                    "The user wrote message {number} to the thread `{thread}`, and no worker has read it:\n{text}"
                ));
                relayed.insert(thread.clone(), number);
            }
        }
        if notes.is_empty() {
            return false;
        }
        notes.push("See to that if it needs work, then answer again.".into());
        self.tell(Message::user(notes.join("\n\n")), None, relayed);
        true
    }

    async fn compact(&mut self) -> Result<(), Halt> {
        self.conversation =
            compaction::compact(&self.environment, self.planning.specs(), &mut self.conversation).await?;
        Ok(())
    }

    /// Decides what follows from the criteria's results, given those of the check `before`.
    fn judge(&mut self, before: &[CheckResult]) -> Option<End> {
        let failing = |results: &[CheckResult]| -> Vec<String> {
            results
                .iter()
                .filter(|result| result.verdict != Verdict::Passed)
                .map(|result| result.name.clone())
                .collect()
        };
        let setup = self.engine.setup();
        let failures = failing(&self.report.checked.results);
        if failures.is_empty() {
            return Some((if setup.job.acceptance.is_empty() { Status::Finished } else { Status::Accepted }, None));
        }
        // An auditor may be judging the answer itself, and then another answer is a real change.
        let is_prose =
            |name: &String| setup.job.acceptance.iter().any(|c| c.name == *name && matches!(c.test, Test::Prose(_)));
        let idle = self.failed_at.replace(self.progress()) == Some(self.progress());
        if idle && failures == failing(before) && !failures.iter().all(is_prose) {
            return Some(unchanged());
        }
        self.attempts += 1;
        let attempts = setup.job.limits.attempts;
        if self.attempts >= attempts {
            return Some((
                Status::NotAccepted,
                Some(format!("acceptance failed in {attempts} of {attempts} attempts")),
            ));
        }
        let heading = format!("Not accepted (attempt {} of {attempts}):", self.attempts);
        let results = findings::describe(&setup.job, &heading, &self.report.checked.results, self.room() / 2);
        let results = [&[results], &self.report.checked.remarks[..]].concat().join("\n");
        self.say(Message::user(format!("{results}\n\nHave the causes fixed, then answer again, or `give_up`.")));
        None
    }
}

fn unchanged() -> End {
    (Status::NotAccepted, Some("the orchestrator answered again with nothing changed".into()))
}

#[async_trait]
impl Agent for Orchestrator<'_> {
    type Output = End;

    fn conversation(&mut self) -> &mut Conversation {
        &mut self.conversation
    }

    fn say(&mut self, message: Message) {
        if matches!(message, Message::Assistant(_)) {
            self.overflows = 0;
        }
        self.tell(message, None, BTreeMap::new());
    }

    async fn prepare(&mut self) -> Result<(), Halt> {
        self.follow_reload().await?;
        if self.conversation.room(FULL) == 0 && self.engine.owner.state().has_replied {
            self.compact().await?;
        }
        // What a `prompt` hook has written.
        self.environment.tree.end(Fate::Land).await?;
        self.pass_on_news().await
    }

    async fn act(&mut self, calls: &[ToolCall]) -> Result<Acted<End>, Halt> {
        let Planned { results, digest, end } = self.planning.run(calls, &self.environment, self.room()).await?;
        if let Some((Status::Waiting, question)) = &end {
            self.question = Some(question.clone());
        }
        Ok(Acted { results, digest: Some(digest), output: end.map(|(status, reason)| (status, Some(reason))) })
    }

    async fn conclude(&mut self, answer: String) -> Result<Option<End>, Halt> {
        let repeated = self.report.answer.replace(answer.clone()).as_ref() == Some(&answer);
        loop {
            self.engine.owner.take_messages().await?;
            let has_news = {
                let state = self.engine.owner.state();
                !state.new_messages().is_empty() || state.new_changes().iter().any(|change| !change.criteria_only)
            };
            if has_news || self.relay_unread() {
                return Ok(None);
            }
            let progress = self.progress();
            if repeated && self.failed_at == Some(progress) {
                return Ok(Some(unchanged()));
            }
            let checked = acceptance::check(self.engine, &answer).await?;
            let before = std::mem::replace(&mut self.report.checked, checked).results;
            // What the user says during a long check still counts in this run.
            self.engine.owner.take_messages().await?;
            if self.progress() == progress && !self.relay_unread() {
                return Ok(self.judge(&before));
            }
            if self.conversation.unanswered().is_none() {
                return Ok(None);
            }
        }
    }

    async fn recover(&mut self, halt: Halt) -> Result<(), Halt> {
        if !matches!(halt, Halt::Overflow(_)) || self.overflows >= OVERFLOWS {
            return Err(halt);
        }
        self.overflows += 1;
        self.compact().await
    }
}
