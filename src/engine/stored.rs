//! Opens the transcript of a worker or an auditor.

use std::time::{Duration, SystemTime};

use super::conversation::tokens_in;
use super::{Engine, Halt};
use crate::blocking;
use crate::model::Model;
use crate::session::AgentId;
use crate::session::transcript::{Interrupted, Transcript};

/// An agent's transcript, and the conversation in it if the agent can go on from there.
pub(super) struct StoredAgent {
    pub transcript: Transcript,
    pub interrupted: Option<Interrupted>,
}

impl StoredAgent {
    /// For an agent that will use `model`, and that the journal says `has_begun` or not.
    pub async fn open(engine: &Engine, agent: AgentId, has_begun: bool, model: &dyn Model) -> Result<Self, Halt> {
        let transcript = Transcript::of(engine.owner.session.folder(), agent);
        if !has_begun {
            return Ok(Self { transcript, interrupted: None });
        }
        let interrupted = blocking::on(&transcript, Transcript::reopen).await?;
        // The session may have been resumed with a smaller model.
        let window = model.info().window;
        let fits = |old: &Interrupted| tokens_in(&old.messages, old.progress.counted) <= window;
        Ok(Self { transcript, interrupted: interrupted.filter(fits) })
    }

    /// How many replies it goes on from.
    pub fn replies(&self) -> usize {
        self.interrupted.as_ref().map_or(0, |interrupted| interrupted.progress.replies)
    }

    /// How long it had worked, if it goes on.
    pub fn resumed_after(&self) -> Option<Duration> {
        self.interrupted.as_ref().map(|interrupted| Duration::from_millis(interrupted.millis))
    }

    /// When it took its last step, if it goes on.
    pub fn last_step(&self) -> Option<SystemTime> {
        self.interrupted.as_ref().map(|interrupted| SystemTime::UNIX_EPOCH + Duration::from_millis(interrupted.at + 1))
    }
}
