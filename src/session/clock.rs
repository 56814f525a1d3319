//! The time for which this process has been able to run. Limits count no other.
//!
//! The system's clocks go on while a process is stopped, and some while the machine sleeps. This one is read ten
//! times a second, so a much longer gap between two readings can only be such a pause.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

const READ_EVERY: Duration = Duration::from_millis(100);
/// The most that one gap counts for. It is longer than a busy machine keeps a task waiting.
const LONGEST_GAP: Duration = Duration::from_millis(500);

/// Cloning is cheap.
#[derive(Clone)]
pub(crate) struct AwakeClock(Arc<Mutex<Reading>>);

struct Reading {
    taken: Instant,
    awake: Duration,
}

impl AwakeClock {
    /// A clock at zero, which runs until its last clone is dropped.
    pub fn start() -> Self {
        let reading = Arc::new(Mutex::new(Reading { taken: Instant::now(), awake: Duration::ZERO }));
        let weak = Arc::downgrade(&reading);
        tokio::spawn(async move {
            while let Some(reading) = weak.upgrade() {
                Self(reading).now();
                tokio::time::sleep(READ_EVERY).await;
            }
        });
        Self(reading)
    }

    pub fn now(&self) -> Duration {
        let mut reading = self.0.lock();
        let now = Instant::now();
        let gap = now - reading.taken;
        reading.taken = now;
        reading.awake += gap.min(LONGEST_GAP);
        reading.awake
    }
}
