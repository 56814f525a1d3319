//! Time that counts against a limit. It stands still while its owner waits on a queue, a provider or the budget, and
//! while the process cannot run.

use std::time::Duration;

use tokio::sync::watch;

use super::Halt;
use crate::session::AwakeClock;
use crate::text;

pub(super) struct Clock {
    awake: AwakeClock,
    reading: watch::Sender<Reading>,
}

#[derive(Clone, Copy)]
struct Reading {
    counted: Duration,
    /// What the awake clock showed when this one was last started, unless it stands still.
    running_since: Option<Duration>,
}

impl Clock {
    /// A running clock that has `counted` so much already.
    pub fn new(awake: &AwakeClock, counted: Duration) -> Self {
        let reading = Reading { counted, running_since: Some(awake.now()) };
        Self { awake: awake.clone(), reading: watch::Sender::new(reading) }
    }

    pub fn elapsed(&self) -> Duration {
        self.elapsed_at(*self.reading.borrow())
    }

    pub fn set_running(&self, running: bool) {
        self.reading.send_modify(|reading| {
            reading.counted = self.elapsed_at(*reading);
            reading.running_since = running.then(|| self.awake.now());
        });
    }

    /// Waits until `limit` has been counted, and says that the agent timed out.
    pub async fn runs_out(&self, limit: Duration) -> Halt {
        self.reaches(limit).await;
        Halt::Stuck(format!("it timed out after {}", text::duration(limit)))
    }

    /// Waits until `limit` has been counted.
    pub async fn reaches(&self, limit: Duration) {
        let mut readings = self.reading.subscribe();
        loop {
            let reading = *readings.borrow_and_update();
            let left = limit.saturating_sub(self.elapsed_at(reading));
            if left.is_zero() {
                return;
            }
            // The sleep may span a pause, so the clock is read again after it.
            tokio::select! {
                () = tokio::time::sleep(left), if reading.running_since.is_some() => {}
                _ = readings.changed() => {}
            }
        }
    }

    fn elapsed_at(&self, reading: Reading) -> Duration {
        reading.counted + reading.running_since.map_or(Duration::ZERO, |since| self.awake.now() - since)
    }
}

/// When to ask for a handoff, so that it is done within `limit`.
pub(super) fn handoff_time(limit: Duration) -> Duration {
    limit - (limit / 5).min(Duration::from_secs(180))
}
