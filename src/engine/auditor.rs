//! An auditor: a fresh, read-only context that judges one prose criterion. It sees no episode.

use std::sync::Arc;

use async_trait::async_trait;
use minijinja::context;
use serde::Deserialize;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::agent::{self, Acted, Agent};
use super::conversation::Conversation;
use super::desk::Seat;
use super::signature::{self, Signature};
use super::toolbox::Answers;
use super::worker::{BRIMMING, FULL};
use super::{Engine, Halt, Setup, Toolbox, acceptance};
use crate::message::{Message, ToolCall, ToolSpec};
use crate::model::Speaker;
use crate::outcome::{CheckResult, Verdict};
use crate::plugin::{Finding, Role};
use crate::{text, workspace};

const VERDICT: &str = "verdict";
/// The most bytes of the diff that an auditor is shown. It can read the files for the rest.
const LONGEST_DIFF: usize = 120_000;

/// What all auditors of one acceptance check are given.
pub(super) struct Audit<'a> {
    engine: &'a Arc<Engine>,
    setup: &'a Setup,
    answer: &'a str,
    checks: &'a [CheckResult],
    diff: String,
    /// Differs once anyone has changed a file, or the user has said more.
    moment: (usize, usize),
}

impl<'a> Audit<'a> {
    pub async fn new(
        engine: &'a Arc<Engine>,
        setup: &'a Setup,
        answer: &'a str,
        checks: &'a [CheckResult],
    ) -> Result<Self, Halt> {
        let checkpoints = engine.workspace.version().await?;
        let moment = (checkpoints, engine.owner.state().messages.len());
        let diff = workspace::diff(&engine.owner.session.checkpoints()).await?;
        Ok(Self { engine, setup, answer, checks, diff: engine.secrets.redact(&diff).into(), moment })
    }

    /// Equal for audits of the same statement about the same work.
    pub fn basis(&self, statement: &str) -> String {
        let given = json!([statement, self.answer, self.diff, self.moment]);
        format!("{:x}", Sha256::digest(given.to_string()))
    }

    pub async fn judge(&self, name: &str, statement: &str) -> Result<(Verdict, String), Halt> {
        let basis = self.basis(statement);
        if let Some(earlier) = self.engine.owner.state().audits.get(&basis) {
            return Ok((earlier.verdict, earlier.output.clone()));
        }
        let seat = Seat::new(self.engine, None, &self.setup.launcher.read_only());
        let time = self.setup.job.limits.worker_time;
        let found = tokio::select! {
            found = self.run(&seat, name, statement) => found,
            halt = seat.desk.clock.runs_out(time) => Err(halt),
        };
        match found {
            Err(halt) if halt.ends_run() => Err(halt),
            found => Ok(acceptance::verdict(found.map_err(|halt| format!("The auditor gave no verdict: {halt}")))),
        }
    }

    async fn run(&self, seat: &Seat, name: &str, criterion: &str) -> Result<Finding, Halt> {
        let messages = self.engine.owner.state().messages.clone();
        let system = self.setup.prompt(Role::Auditor, &messages, &seat.host).await?;
        let toolbox = self.setup.toolbox.clone().only_reading();
        let properties = json!({"pass": {"type": "boolean"}, "evidence": {"type": "string"}});
        let schema = json!({"type": "object", "properties": properties, "required": ["pass", "evidence"]});
        let verdict = Signature::new(ToolSpec::new(VERDICT, "Give your verdict, which ends the audit.", schema));
        let speaker = Speaker::Auditor(name.into());
        let mut conversation =
            Conversation::new(&seat.desk, &self.setup.cast.auditor, speaker, &system, toolbox.specs());
        conversation.offer(verdict.spec.clone());

        let part = conversation.room(0.5) / 4;
        let values = context! {
            answer => &*text::shorten(self.answer, part), checks => acceptance::describe("", self.checks, part).trim(),
            diff => &*text::shorten(&self.diff, (2 * part).min(LONGEST_DIFF)), criterion,
        };
        conversation.push(Message::user(self.setup.prompts.render("audit.md", values)?));
        let turns = self.setup.job.limits.worker_turns;
        agent::run(&mut Auditor { seat, toolbox, verdict, conversation, turns, urged: false }).await
    }
}

struct Auditor<'a> {
    seat: &'a Seat,
    toolbox: Toolbox,
    verdict: Signature,
    conversation: Conversation,
    /// How many are left.
    turns: u32,
    urged: bool,
}

#[derive(Deserialize)]
struct Given {
    pass: bool,
    evidence: String,
}

impl Auditor<'_> {
    /// Asks for the verdict, once.
    fn urge(&mut self, or_else: Halt) -> Result<(), Halt> {
        if std::mem::replace(&mut self.urged, true) {
            return Err(or_else);
        }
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
        self.turns = self.turns.saturating_sub(1);
        if self.conversation.has_begun() && (self.turns == 0 || self.conversation.room(FULL) == 0) {
            self.urge(Halt::Stuck("it ran out of turns or of room".into()))?;
        }
        Ok(())
    }

    async fn act(&mut self, calls: &[ToolCall]) -> Result<Acted<Finding>, Halt> {
        let mut answers = Answers::default();
        let mut output = None;
        let groups: Vec<_> = calls.chunk_by(|a, b| a.name != VERDICT && b.name != VERDICT).collect();
        for group in groups {
            match group {
                [call] if call.name == VERDICT => {
                    let given = self.verdict.parse(&call.arguments).map(|Given { pass, evidence }| {
                        // Of two verdicts in one reply, a failure stands.
                        if output.as_ref().is_none_or(|first: &Finding| first.pass) {
                            output = Some(Finding { pass, message: evidence });
                        }
                        "Noted.".into()
                    });
                    answers.results.push(signature::result(call, given));
                }
                calls => self.toolbox.run(calls, &self.conversation.speaker, self.seat, &mut answers).await,
            }
        }
        answers.fit(self.conversation.room(BRIMMING));
        Ok(Acted { results: answers.results, waited: false, output })
    }

    async fn conclude(&mut self, answer: String) -> Result<Option<Finding>, Halt> {
        self.urge(Halt::Stuck(format!("it only said: {}", text::preview(&answer, 300)))).map(|()| None)
    }

    async fn recover(&mut self, halt: Halt) -> Result<(), Halt> {
        if !matches!(halt, Halt::Overflow(_)) || !self.conversation.has_begun() {
            return Err(halt);
        }
        self.conversation.cut_back(false);
        self.urge(halt)
    }
}
