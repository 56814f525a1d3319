//! Opens and closes the transcript of a worker or an auditor.

use std::time::Duration;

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
            transcript.create()?;
            return Ok(Self { transcript, interrupted: None });
        }
        let interrupted = blocking::on(&transcript, Transcript::reopen).await?;
        // The session may have been resumed with a smaller model.
        let window = model.info().window;
        let fits = |old: &Interrupted| old.progress.counted.is_none_or(|counted| counted.prompt <= window);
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
}

/// Compresses the transcript of an agent that has ended for good. Only the run's end waits for that.
pub(super) fn close(engine: &Engine, agent: AgentId) {
    let transcript = Transcript::of(engine.owner.session.folder(), agent);
    if transcript.is_worth_compressing() {
        engine.tasks.spawn_blocking(move || transcript.compress());
    }
}
