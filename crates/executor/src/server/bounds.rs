//! Ending a worker's processes before they starve its neighbours.
//!
//! The kernel's own limits count all of a user's processes together, or need privileges, so they are counted here.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use super::descendants::Descendants;
use super::notices::Notices;
use crate::os::{Memory, ProcessStatus};

const MOST_PROCESSES: usize = 2048;
const INTERVAL: Duration = Duration::from_millis(200);

#[derive(Default)]
pub struct Bounds {
    is_watching: Arc<AtomicBool>,
}

impl Bounds {
    /// Watches `descendants` for as long as there are any. Call it before each command.
    pub fn watch(&self, descendants: &Arc<Descendants>, notices: &Arc<Notices>) {
        if self.is_watching.swap(true, Ordering::SeqCst) {
            return;
        }
        let is_watching = self.is_watching.clone();
        let descendants = descendants.clone();
        let notices = notices.clone();
        let _ = thread::Builder::new().spawn(move || {
            let mut was_idle = false;
            loop {
                thread::sleep(INTERVAL);
                let is_idle = !enforce(&descendants, &notices);
                if is_idle && !was_idle {
                    // One more look follows, for a command that began just before this.
                    is_watching.store(false, Ordering::SeqCst);
                } else if was_idle && (is_idle || is_watching.swap(true, Ordering::SeqCst)) {
                    return;
                }
                was_idle = is_idle;
            }
        });
    }
}

/// Ends `descendants` if they take too much, and says whether there were any.
fn enforce(descendants: &Descendants, notices: &Notices) -> bool {
    let all = descendants.all();
    let resident = || all.iter().filter_map(|process| ProcessStatus::of(*process)).map(|status| status.resident).sum();
    let memory = (!all.is_empty()).then(Memory::now).flatten();
    if let Some(excess) = excess(all.len(), resident, memory) {
        notices.add(format!("nac ended all of this worker's processes, since {excess}"));
        // Stopped first, or they could fork faster than they are killed.
        descendants.pause();
        descendants.kill_leftovers();
    }
    !all.is_empty()
}

/// What is too much about `count` processes. A worker may take nearly all memory, for as long as nobody else needs it.
fn excess(count: usize, resident: impl FnOnce() -> u64, memory: Option<Memory>) -> Option<String> {
    if count > MOST_PROCESSES {
        return Some(format!("there were more than {MOST_PROCESSES}"));
    }
    let Memory { total, available } = memory?;
    (available < total / 20 && resident() > total / 2)
        .then(|| "they had taken most of the memory, and it ran out".into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_worker_that_exhausts_the_memory_is_ended() {
        let is_ended = |resident, available| excess(3, || resident, Some(Memory { total: 100, available })).is_some();
        assert!(is_ended(80, 2));
        assert!(!is_ended(80, 10) && !is_ended(10, 2));
    }
}
