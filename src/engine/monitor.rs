//! Follows one agent at work: counts its time, and records its commands and its waits.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use super::Engine;
use super::clock::Clock;
use crate::executor::{Effect, Observer};
use crate::session::{Event, ToolCaller};
use crate::text;
use crate::thread::CommandRun;

/// The longest line that a plugin can log, and the longest command that evidence keeps.
const LONGEST_LOG: usize = 10_000;
const LONGEST_COMMAND: usize = 400;

/// Whose work is followed. By default it is the run's own: the orchestrator's, a criterion's or a hook's.
#[derive(Clone, Default)]
pub(super) struct Subject {
    pub thread: Option<String>,
    pub dispatch: Option<u64>,
    /// How long it had worked before it was interrupted, if it goes on from there.
    pub resumed_after: Option<Duration>,
}

pub(super) struct Monitor {
    pub engine: Arc<Engine>,
    pub clock: Clock,
    pub subject: Subject,

    /// The call of a plugin's tool that is running, and that commands are put down to.
    pub caller: Mutex<Option<ToolCaller>>,
}

impl Monitor {
    pub fn new(engine: &Arc<Engine>, subject: Subject) -> Self {
        let clock = Clock::new(&engine.owner.clock, subject.resumed_after.unwrap_or_default());
        Self { engine: engine.clone(), clock, subject, caller: Mutex::default() }
    }

    pub fn record(&self, event: Event) {
        self.engine.owner.record_for(self.subject.dispatch, event);
    }

    /// Adds a line to the session's log.
    pub fn log(&self, line: &str) {
        let text = text::shorten(&self.engine.secrets.redact(line), LONGEST_LOG).into();
        self.record(Event::Logged { thread: self.subject.thread.clone(), text });
    }

    /// Waits for `until` with the clock stopped, and shows why.
    pub async fn waiting<T>(&self, reason: &str, until: impl Future<Output = T>) -> T {
        struct EndWait<'a>(&'a Monitor);
        impl Drop for EndWait<'_> {
            fn drop(&mut self) {
                self.0.queued(None);
            }
        }
        self.queued(Some(reason));
        let _end_wait = EndWait(self);
        until.await
    }

    fn preview(&self, command: &str) -> String {
        text::preview(&self.engine.secrets.redact(command), LONGEST_COMMAND)
    }
}

#[async_trait]
impl Observer for Monitor {
    async fn before(&self, effect: &Effect) -> Result<(), String> {
        if let (Effect::Command(command), Some(thread)) = (effect, &self.subject.thread) {
            let by = self.caller.lock().clone();
            self.record(Event::CommandStarted { thread: thread.clone(), command: self.preview(command), by });
        }
        Ok(())
    }

    fn after(&self, effect: &Effect, code: Option<i32>) {
        if let (Effect::Command(command), Some(thread)) = (effect, &self.subject.thread) {
            let run = CommandRun { command: self.preview(command), code, ..CommandRun::default() };
            self.record(Event::CommandEnded { thread: thread.clone(), run });
        }
    }

    fn output(&self, tail: &str) {
        if let Subject { thread: Some(thread), dispatch: Some(dispatch), .. } = &self.subject {
            self.engine.owner.show_output(*dispatch, thread, tail);
        }
    }

    fn queued(&self, reason: Option<&str>) {
        self.clock.set_running(reason.is_none());
        self.record(Event::Waiting { thread: self.subject.thread.clone(), reason: reason.map(str::to_owned) });
    }
}
