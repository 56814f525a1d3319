//! Whose steps to show, and a page of them.

use anyhow::Result;
use nac::model::Speaker;
use nac::session::{AgentId, Session, Step, View};
use nac::text;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::page::Paging;

/// Some of a session's workers and auditors; by default all.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
pub struct Whose {
    /// Only this thread
    #[arg(long, short, value_name = "NAME")]
    pub thread: Option<String>,
    /// Only the auditors of this criterion
    #[arg(long, value_name = "CRITERION")]
    pub auditor: Option<String>,
}

/// A thread or a criterion that the session does not have.
#[derive(Debug, thiserror::Error)]
#[error("there is no {what} `{}`; {suggestion}", text::preview(name, 80))]
pub struct UnknownName {
    what: &'static str,
    name: String,
    suggestion: String,
}

impl Whose {
    pub fn is_everyone(&self) -> bool {
        self.thread.is_none() && self.auditor.is_none()
    }

    pub fn covers_thread(&self, thread: &str) -> bool {
        self.is_everyone() || self.thread.as_deref() == Some(thread)
    }

    pub fn covers_criterion(&self, criterion: &str) -> bool {
        self.is_everyone() || self.auditor.as_deref() == Some(criterion)
    }

    pub fn covers(&self, speaker: &Speaker) -> bool {
        match speaker {
            Speaker::Auditor(criterion) => self.covers_criterion(criterion),
            speaker => speaker.thread().map_or(self.is_everyone(), |thread| self.covers_thread(thread)),
        }
    }

    /// Refuses a name that `view` does not have.
    pub fn check(&self, view: &View) -> Result<(), UnknownName> {
        let threads = view.batches.iter().flat_map(|batch| batch.work.keys());
        let criteria = view.job.acceptance.iter().map(|criterion| &criterion.name).chain(view.checks.keys());
        check_name("thread", self.thread.as_ref(), threads)?;
        check_name("criterion", self.auditor.as_ref(), criteria)
    }

    /// Those that have begun, in that order.
    pub fn agents(&self, view: &View) -> Result<Vec<(AgentId, Speaker)>, UnknownName> {
        self.check(view)?;
        let covered = view.agents.iter().filter(|(_, speaker)| self.covers(speaker));
        Ok(covered.map(|(agent, speaker)| (*agent, speaker.clone())).collect())
    }
}

fn check_name<'a>(
    what: &'static str,
    name: Option<&String>,
    known: impl Iterator<Item = &'a String> + Clone,
) -> Result<(), UnknownName> {
    match name {
        Some(name) if !known.clone().any(|known| known == name) => {
            let known: indexmap::IndexSet<_> = known.map(String::as_str).collect();
            Err(UnknownName { what, name: name.clone(), suggestion: text::suggest(name, known) })
        }
        _ => Ok(()),
    }
}

/// A step as JSON gives it, with whose it is.
#[derive(Serialize)]
pub struct AgentStep<'a> {
    #[serde(flatten)]
    pub agent: AgentId,
    pub speaker: &'a Speaker,
    #[serde(flatten)]
    pub step: Step,
}

/// A page of the steps of `agents`, with each text shortened to about `longest` bytes.
pub fn page(session: &Session, agents: &[(AgentId, Speaker)], paging: Paging, longest: usize) -> Result<Value> {
    // Counted first, so that memory holds one agent's steps at a time however long the session is.
    let mut places = vec![];
    for (number, (agent, _)) in agents.iter().enumerate() {
        let count = session.steps(*agent)?.len();
        places.extend((0..count).map(|index| (number, index)));
    }
    let mut loaded = (usize::MAX, vec![]);
    Ok(paging.of("steps", &places, |&(number, index)| {
        let (agent, speaker) = &agents[number];
        if loaded.0 != number {
            loaded = (number, session.steps(*agent).unwrap_or_default());
        }
        let step = loaded.1.get(index).map(|step| AgentStep { agent: *agent, speaker, step: step.clone() });
        let mut shown = json!(step);
        for place in ["/text", "/arguments", "/result/text"] {
            if let Some(Value::String(text)) = shown.pointer_mut(place) {
                *text = text::shorten(text, longest).into();
            }
        }
        shown
    }))
}
