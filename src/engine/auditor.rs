//! An auditor: a fresh, read-only context that judges one prose criterion. It sees no episode.

use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use minijinja::context;
use minijinja::value::Serde;
use serde::Deserialize;
use serde_json::json;

use super::agent::{self, Acted, Agent};
use super::answers::Answers;
use super::conversation::Conversation;
use super::environment::Environment;
use super::monitor::Subject;
use super::signature::{self, Signature};
use super::stored::StoredAgent;
use super::worker::FULL;
use super::{Engine, Halt, Setup, Toolbox, findings, repetition};
use crate::job::Criterion;
use crate::message::{Message, ToolCall, ToolSpec};
use crate::model::Speaker;
use crate::outcome::CheckResult;
use crate::plugin::{Finding, Role};
use crate::session::transcript::BegunCalls;
use crate::session::{AgentId, Event};
use crate::text;
use crate::workspace::{Delivery, Diff, DiffOptions};

const VERDICT: &str = "verdict";
/// The most bytes of the diff that an auditor is shown. It can read the files for the rest.
const LONGEST_DIFF: usize = 120_000;
/// The same for the results from before the work, and for the list of changes outside the diff.
const LONGEST_BEFORE: usize = 4000;
const LONGEST_OUTSIDE: usize = 12_000;

/// What all auditors of one acceptance check are shown, beside the diff.
pub(super) struct Material<'a> {
    pub answer: &'a str,
    pub checks: &'a [CheckResult],
    pub delivery: &'a Delivery,
    /// A list of what the job has changed outside the diff, and whether the checks pass only with that.
    pub outside: String,
    pub is_outside_needed: bool,
}

pub(super) struct Audit<'a> {
    engine: &'a Arc<Engine>,
    setup: &'a Setup,
    material: Material<'a>,
    diff: Diff,
    /// How much the user had said when it began.
    messages: usize,
}

impl<'a> Audit<'a> {
    pub async fn new(engine: &'a Arc<Engine>, setup: &'a Setup, material: Material<'a>) -> Result<Self, Halt> {
        let diff = engine.workspace.diff(&DiffOptions::default()).await?.redacted(&engine.secrets);
        let messages = engine.owner.state().messages.len();
        Ok(Self { engine, setup, material, diff, messages })
    }

    /// Equal for audits of the same statement about the same work.
    pub fn basis(&self, criterion: &Criterion) -> String {
        let Material { answer, delivery, is_outside_needed, .. } = &self.material;
        let job = &self.setup.job;
        let wanted = json!([criterion.test, job.objective, job.constraints, self.messages]);
        findings::digest(&json!([wanted, answer, delivery.digest, delivery.landings, is_outside_needed]))
    }

    pub async fn judge(&self, criterion: &Criterion) -> Result<CheckResult, Halt> {
        let name = &criterion.name;
        let basis = self.basis(criterion);
        if let Some(earlier) = self.engine.owner.state().audits.get(&basis) {
            return Ok(CheckResult::new(name, earlier.verdict, &earlier.output));
        }
        let started = Instant::now();
        let (audit, has_begun) = self.identify(name, &basis);
        let agent = AgentId::Audit(audit);
        let stored = StoredAgent::open(self.engine, agent, has_begun, &*self.setup.models.auditor).await?;
        self.engine.owner.record(Event::AuditStarted { audit, name: name.into(), basis, replies: stored.replies() });
        let transcript = stored.transcript.clone();
        let subject = Subject { resumed_after: stored.resumed_after(), ..Subject::default() };
        let environment = Environment::for_auditor(self.engine, subject, &self.setup.launcher);
        let found = tokio::select! {
            found = self.run(&environment, criterion, stored) => found,
            halt = environment.monitor.clock.runs_out(self.setup.job.limits.worker_time) => Err(halt),
        };
        let found = match found {
            Err(halt) if halt.ends_run() => return Err(halt),
            found => found.map_err(|halt| format!("The auditor gave no verdict: {halt}")),
        };
        self.engine.owner.close_transcript(transcript);
        Ok(findings::result(name, found, started))
    }

    /// The id of this audit, and whether an earlier run began it.
    fn identify(&self, name: &str, basis: &str) -> (u64, bool) {
        match self.engine.owner.state().open_audits.get(name) {
            Some((audit, open_basis)) if open_basis == basis => (*audit, true),
            _ => (self.engine.next_audit(), false),
        }
    }

    async fn run(
        &self,
        environment: &Environment,
        criterion: &Criterion,
        stored: StoredAgent,
    ) -> Result<Finding, Halt> {
        let messages = self.engine.owner.state().messages.clone();
        let system = match &stored.interrupted {
            Some(interrupted) => interrupted.system.clone(),
            None => self.setup.prompt(Role::Auditor, &messages, &environment.host).await?,
        };
        let toolbox = self.setup.toolbox.clone().only_reading();
        let properties = json!({"pass": {"type": "boolean"}, "evidence": {"type": "string"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["pass", "evidence"]});
        let verdict = Signature::new(ToolSpec::new(VERDICT, "Give your verdict, which ends the audit.", schema));
        let speaker = Speaker::Auditor(criterion.name.clone());
        let model = &self.setup.models.auditor;
        let mut conversation = Conversation::new(&environment.monitor, model, speaker, &system, toolbox.specs());
        conversation.offer(verdict.spec.clone());

        let mut begun_calls = None;
        if let Some(interrupted) = stored.interrupted {
            begun_calls = conversation.resume(stored.transcript, interrupted);
            // It may have been asked for its verdict, and stopped before it could give one.
            conversation.progress.stopping = None;
        } else {
            conversation.store_in(stored.transcript);
            let request = self.request(criterion, conversation.room(0.5))?;
            conversation.push(Message::user(request));
        }
        let most_turns = self.setup.job.limits.worker_turns;
        agent::run(&mut Auditor { environment, toolbox, verdict, conversation, begun_calls, most_turns }).await
    }

    /// An auditor's first message, in about `room` bytes.
    fn request(&self, criterion: &Criterion, room: usize) -> Result<String, Halt> {
        let Material { answer, checks, outside, is_outside_needed, .. } = &self.material;
        let job = &self.setup.job;
        let eighth = room / 8;
        let (before, mut refusals) = {
            let state = self.engine.owner.state();
            let before: Vec<_> = state.baseline.values().cloned().collect();
            (before, state.refusals.get(&criterion.name).cloned().unwrap_or_default())
        };
        text::share(refusals.iter_mut().collect(), eighth / 2, "");
        let values = context! {
            answer => &*text::shorten(answer, 2 * eighth),
            before => findings::describe(job, "", &before, (eighth / 2).min(LONGEST_BEFORE)).trim(),
            checks => findings::describe(job, "", checks, eighth).trim(),
            diff => fit(&self.diff, (3 * eighth).min(LONGEST_DIFF)),
            outside => &*text::shorten(outside, eighth.min(LONGEST_OUTSIDE)),
            is_needed => is_outside_needed,
            refusals,
            criterion => Serde(criterion),
        };
        Ok(self.setup.prompts.render("audit.md", values)?)
    }
}

/// `diff` in about `room` bytes. Long patches are cut first, so that no bulk can push a small change out of sight.
fn fit(diff: &Diff, room: usize) -> String {
    let mut patches: Vec<_> = diff.files.iter().map(|file| file.patch.clone()).collect();
    text::share(patches.iter_mut().collect(), room, "[Cut. Read this file for the rest.]\n");
    let fitted = patches.concat();
    if fitted.len() <= room + room / 8 {
        return fitted;
    }
    // The files are too many even for that. Those that were there before come first, since tests and settings are.
    let mut files: Vec<_> = diff.files.iter().zip(patches).collect();
    files.sort_by_key(|(file, _)| !file.existed);
    let counts = files.iter().map(|(file, _)| format!("{} +{} -{}\n", file.path, file.added, file.removed));
    let counts = format!("{} files changed, too many to show whole.\n{}", files.len(), counts.collect::<String>());
    let patches: String = files.into_iter().map(|(_, patch)| patch).collect();
    format!("{}\n{}", text::shorten(&counts, room / 2), text::shorten(&patches, room / 2))
}

struct Auditor<'a> {
    environment: &'a Environment,
    toolbox: Toolbox,
    verdict: Signature,
    conversation: Conversation,
    begun_calls: Option<BegunCalls>,
    most_turns: u32,
}

#[derive(Deserialize)]
struct VerdictArguments {
    pass: bool,
    evidence: String,
}

impl Auditor<'_> {
    fn finding(&self, call: &ToolCall) -> Result<Finding, String> {
        let VerdictArguments { pass, evidence } = self.verdict.parse(&call.arguments)?;
        Ok(Finding { pass, message: evidence })
    }

    /// Asks for the verdict, once.
    fn urge(&mut self, or_else: Halt) -> Result<(), Halt> {
        if self.conversation.progress.stopping.is_some() {
            return Err(or_else);
        }
        self.conversation.progress.stopping = Some(or_else.to_string());
        self.say(Message::user("Call `verdict` now, from what you have seen."));
        Ok(())
    }
}

#[async_trait]
impl Agent for Auditor<'_> {
    type Output = Finding;

    fn conversation(&mut self) -> &mut Conversation {
        &mut self.conversation
    }

    async fn prepare(&mut self) -> Result<(), Halt> {
        self.conversation.progress.turns += 1;
        let is_at_limit = self.conversation.progress.turns >= self.most_turns || self.conversation.room(FULL) == 0;
        if self.conversation.has_begun() && is_at_limit {
            self.urge(Halt::Stuck("it ran out of turns or of room".into()))?;
        }
        Ok(())
    }

    async fn act(&mut self, calls: &[ToolCall]) -> Result<Acted<Finding>, Halt> {
        let mut answers = Answers::new(calls, self.begun_calls.take(), &self.conversation, self.environment);
        while let [call, ..] = answers.unanswered() {
            if call.name == VERDICT {
                let noted = self.finding(call).map(|_| "Noted.".into());
                answers.add(signature::result(call, noted));
            } else {
                let count = answers.unanswered().iter().take_while(|call| call.name != VERDICT).count();
                answers.run(count, &self.toolbox).await;
            }
        }
        let results = answers.finish();
        let digest = repetition::digest(results.iter().map(|result| &result.text));
        let verdicts = calls.iter().filter(|call| call.name == VERDICT).filter_map(|call| self.finding(call).ok());
        // Of two verdicts in one reply, a failure stands.
        let output = verdicts.reduce(|first, second| if first.pass { second } else { first });
        Ok(Acted { results, digest: Some(digest), output })
    }

    async fn conclude(&mut self, answer: String) -> Result<Option<Finding>, Halt> {
        self.urge(Halt::Stuck(format!("it only said: {}", text::preview(&answer, 300))))?;
        Ok(None)
    }

    async fn recover(&mut self, halt: Halt) -> Result<(), Halt> {
        if !matches!(halt, Halt::Overflow(_)) || !self.conversation.has_begun() {
            return Err(halt);
        }
        self.conversation.cut_back(false);
        self.urge(halt)
    }
}
