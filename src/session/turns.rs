//! How many replies each speaker has had, by which a recording finds the next one.

use std::collections::HashMap;

use super::event::Event;
use crate::model::Speaker;
use crate::thread::Ending;

#[derive(Default)]
pub(crate) struct Turns {
    /// The replies whose work has ended.
    settled: HashMap<Speaker, usize>,
    /// Those of work under way. After a crash, only as many count as were stored.
    open: HashMap<Speaker, usize>,
}

impl Turns {
    pub fn of(&self, speaker: &Speaker) -> usize {
        self.settled.get(speaker).unwrap_or(&0) + self.open.get(speaker).unwrap_or(&0)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            // What a worker's plugins asked stands or falls with the worker.
            Event::RunStarted { .. } => self.open.retain(|speaker, _| speaker.thread().is_some()),
            Event::DispatchStarted { thread, replies } => {
                self.open.insert(Speaker::Worker(thread.clone()), *replies);
                if *replies == 0 {
                    self.open.remove(&Speaker::Ask(thread.clone()));
                }
            }
            Event::AuditStarted { name, replies, .. } => {
                self.open.insert(Speaker::Auditor(name.clone()), *replies);
            }
            Event::CallEnded { speaker, spent: Some(_), .. } => *self.open.entry(speaker.clone()).or_default() += 1,
            Event::Said { .. } => {
                self.settle(Speaker::Orchestrator);
                self.settle(Speaker::Ask(String::new()));
            }
            Event::ContextOpened { .. } => self.settle(Speaker::Compaction),
            Event::Checked { result, .. } => self.settle(Speaker::Auditor(result.name.clone())),
            Event::DispatchEnded { entry } if entry.ending != Ending::Interrupted => {
                self.settle(Speaker::Worker(entry.thread.clone()));
                self.settle(Speaker::Ask(entry.thread.clone()));
            }
            _ => {}
        }
    }

    fn settle(&mut self, speaker: Speaker) {
        if let Some(replies) = self.open.remove(&speaker) {
            *self.settled.entry(speaker).or_default() += replies;
        }
    }
}
