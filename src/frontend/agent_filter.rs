//! Which of a session's workers and auditors to show.

use indexmap::IndexSet;
use nac::model::Speaker;
use nac::session::{AgentId, View};
use nac::text;
use schemars::JsonSchema;
use serde::Deserialize;

/// Some of a session's workers and auditors; by default all.
#[derive(Default, clap::Args, Deserialize, JsonSchema)]
pub struct AgentFilter {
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

impl AgentFilter {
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
    known: impl Iterator<Item = &'a String>,
) -> Result<(), UnknownName> {
    let Some(name) = name else { return Ok(()) };
    let known: IndexSet<&str> = known.map(String::as_str).collect();
    if known.contains(name.as_str()) {
        return Ok(());
    }
    Err(UnknownName { what, name: name.clone(), suggestion: text::suggest(name, known) })
}
