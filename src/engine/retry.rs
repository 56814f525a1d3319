//! When to try a model call again, and how a rate limit slows every caller of its provider.

use std::collections::HashMap;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::Halt;
use crate::text;

/// How long one call rides out an outage.
const PATIENCE: Duration = Duration::from_secs(15 * 60);
/// How long a server may take to start listening.
const START: Duration = Duration::from_secs(10);
/// A stalled attempt can use up that time alone, and is still worth repeating.
const FEWEST_ATTEMPTS: u32 = 4;

/// The waits between the attempts at one call.
pub(super) struct Retries {
    backoff: ExponentialBackoff,
    /// The time lost on failed attempts and between them.
    lost: Duration,
    attempts: u32,
}

impl Default for Retries {
    fn default() -> Self {
        let backoff = ExponentialBuilder::new().with_min_delay(Duration::from_millis(250));
        let backoff = backoff.with_max_delay(Duration::from_secs(20)).with_jitter().without_max_times();
        Self { backoff: backoff.build(), lost: Duration::ZERO, attempts: 0 }
    }
}

impl Retries {
    /// Whether the attempts so far have taken longer than a server takes to start.
    pub fn outlast_a_start(&self) -> bool {
        self.lost > START
    }

    /// How long to wait after an attempt that `took` so long to fail: at least what the provider `asked`.
    pub fn next(&mut self, message: &str, asked: Option<Duration>, took: Duration) -> Result<Duration, Halt> {
        let wait = self.backoff.next().unwrap_or_default().max(asked.unwrap_or_default());
        if wait > PATIENCE {
            return Err(Halt::Fatal(format!("{message} (the provider asks to wait {})", text::duration(wait))));
        }
        self.lost += took;
        self.attempts += 1;
        if self.lost > PATIENCE && self.attempts >= FEWEST_ATTEMPTS {
            return Err(Halt::Fatal(format!("{message} (still so after {})", text::duration(self.lost))));
        }
        self.lost += wait;
        Ok(wait)
    }
}

/// What is known of each provider in this run, by its name.
#[derive(Default)]
pub(super) struct Pacing {
    quiet_until: Mutex<HashMap<String, Instant>>,
    /// By model: windows that turned out smaller than announced.
    pub windows: Mutex<HashMap<String, u64>>,
}

impl Pacing {
    /// Keeps every caller of `provider` from it for `wait`.
    pub fn hold(&self, provider: &str, wait: Duration) {
        let until = Instant::now() + wait;
        self.quiet_until.lock().entry(provider.into()).and_modify(|known| *known = until.max(*known)).or_insert(until);
    }

    /// How long a caller of `provider` should wait. Callers are spread out, so that they do not all return at once.
    pub fn wait(&self, provider: &str) -> Option<Duration> {
        let left = self.quiet_until.lock().get(provider)?.checked_duration_since(Instant::now())?;
        Some(left.mul_f64(1.0 + fastrand::f64() / 4.0))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The waits until it gives up, if each attempt takes `took`.
    fn waits(took: Duration) -> Vec<Duration> {
        let mut retries = Retries::default();
        std::iter::from_fn(|| retries.next("down", None, took).ok()).collect()
    }

    #[test]
    fn an_outage_is_ridden_out_for_a_quarter_of_an_hour_with_jittered_waits() {
        let first = waits(Duration::ZERO);
        assert!((15..=16).contains(&(first.iter().sum::<Duration>().as_secs() / 60)));
        assert!(first[0] < Duration::from_secs(1) && first[10] >= Duration::from_secs(20));
        assert_ne!(first, waits(Duration::ZERO));
    }

    #[test]
    fn stalls_use_up_the_same_time() {
        assert_eq!(waits(Duration::from_mins(10)).len(), 3);
    }
}
