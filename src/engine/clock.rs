//! Time that counts against a limit. It stands still while its owner waits on a queue, a provider or the budget.

use std::time::Duration;

use tokio::sync::watch;
use tokio::time::Instant;

use super::Halt;
use crate::text;

pub(super) struct Clock(watch::Sender<Reading>);

#[derive(Clone, Copy)]
struct Reading {
    counted: Duration,
    running_since: Option<Instant>,
}

impl Reading {
    fn elapsed(self) -> Duration {
        self.counted + self.running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }
}

impl Clock {
    pub fn starting_at(counted: Duration) -> Self {
        Self(watch::Sender::new(Reading { counted, running_since: Some(Instant::now()) }))
    }

    pub fn elapsed(&self) -> Duration {
        self.0.borrow().elapsed()
    }

    pub fn set_running(&self, running: bool) {
        self.0.send_modify(|now| *now = Reading { counted: now.elapsed(), running_since: running.then(Instant::now) });
    }

    /// Waits until `limit` has been counted, and says that the agent timed out.
    pub async fn runs_out(&self, limit: Duration) -> Halt {
        self.reaches(limit).await;
        Halt::Stuck(format!("it timed out after {}", text::duration(limit)))
    }

    /// Waits until `limit` has been counted.
    pub async fn reaches(&self, limit: Duration) {
        let mut readings = self.0.subscribe();
        loop {
            let reading = *readings.borrow_and_update();
            let Some(left) = limit.checked_sub(reading.elapsed()) else { return };
            tokio::select! {
                () = tokio::time::sleep(left), if reading.running_since.is_some() => return,
                _ = readings.changed() => {}
            }
        }
    }
}

/// When to ask for a handoff, so that it is done within `limit`.
pub(super) fn handoff_time(limit: Duration) -> Duration {
    limit - (limit / 5).min(Duration::from_secs(180))
}
