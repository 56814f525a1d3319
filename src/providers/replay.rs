//! A model that reads its replies from a file.

use std::path::Path;

use async_trait::async_trait;

use super::catalogue::{Listing, Tariff};
use super::replay_file::{Entry, Replies};
use crate::job::Criterion;
use crate::message::Message;
use crate::model::{Model, ModelError, ModelInfo, Prices, Request, Response, Speaker};
use crate::problem::Problem;

/// Larger than that of any model that a recording may come from, so that a replay needs no compaction of its own.
const WINDOW: u64 = 4_000_000;

const OBJECTIVE_ADVICE: &str = ". nac audits the objective of every job that has criteria: put `audit: false` in the job, \
    or add the reply `objective: [{calls: [{verdict: {pass: true, evidence: WHY}}]}]` under `auditors`";

/// The model `replay/FILE`.
pub(super) struct Replay {
    info: ModelInfo,
    replies: Replies,
}

impl Replay {
    pub fn open(path: &Path, mut listing: Listing) -> Result<Self, Problem> {
        listing.window.get_or_insert(WINDOW);
        // Its price is known: nobody is paid.
        listing.tariff.get_or_insert(Tariff::flat(Prices {
            input: 0.0,
            output: 0.0,
            cache_read: 0.0,
            cache_write: 0.0,
        }));
        Ok(Self { info: listing.info(), replies: Replies::read(path)? })
    }
}

#[async_trait]
impl Model for Replay {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError> {
        let (turns, place) = self.replies.of(request.speaker);
        // Told that its work was refused, a model with nothing more to say stands by its answer, so that the run
        // ends as not accepted and not as a fault of the provider.
        let is_answer = |last: &&Option<Entry>| last.as_ref().is_some_and(Entry::is_answer);
        let has_answered = |message: &Message| matches!(message, Message::Assistant(reply) if reply.calls.is_empty());
        let is_refused = *request.speaker == Speaker::Orchestrator || request.messages.iter().any(has_answered);
        let answer = turns.last().filter(is_answer).filter(|_| is_refused);
        let advice = match request.speaker {
            Speaker::Auditor(name) if name == Criterion::OBJECTIVE && turns.is_empty() => OBJECTIVE_ADVICE,
            _ => "",
        };
        match turns.get(request.turn).or(answer) {
            Some(Some(entry)) => Ok(entry.response(request.turn)),
            _ => Err(ModelError::Rejected(format!(
                "{} has no reply number {} for {place}, where it lists {}{advice}",
                self.info.name,
                request.turn + 1,
                turns.iter().flatten().count(),
            ))),
        }
    }
}
