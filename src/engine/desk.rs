//! Where one context works: its executor, its clock and the session's services, with all that it does recorded.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::clock::Clock;
use super::conversation::Conversation;
use super::{Engine, Halt};
use crate::executor::{Effect, Launcher, Observer};
use crate::message::Message;
use crate::model::{Speaker, Stop};
use crate::plugin::{self, Host, Services};
use crate::session::Event;
use crate::text;
use crate::thread::{CommandRun, Evidence};
use crate::workspace::Witness;

/// The longest line that a plugin can log, and the longest command that evidence keeps.
const LONGEST_LOG: usize = 10_000;
const LONGEST_COMMAND: usize = 400;

pub(super) struct Desk {
    pub engine: Arc<Engine>,
    pub clock: Clock,
    pub witness: Arc<Witness>,
    /// `None` outside any worker.
    thread: Option<String>,
}

/// A desk and its host. Dropping it ends the executor, and the run waits for that.
pub(super) struct Seat {
    pub desk: Arc<Desk>,
    pub host: Host,
}

impl Seat {
    pub fn new(engine: &Arc<Engine>, thread: Option<&str>, launcher: &Launcher) -> Self {
        let witness = engine.workspace.witness(thread.unwrap_or_default());
        let clock = Clock::starting_at(Duration::ZERO);
        let desk = Arc::new(Desk { engine: engine.clone(), clock, witness, thread: thread.map(str::to_owned) });
        let executor = launcher.executor(thread.unwrap_or("checks"), Some(desk.clone()));
        Self { host: Host::new(desk.thread.clone(), executor, Arc::new(desk.clone())), desk }
    }
}

impl Drop for Seat {
    fn drop(&mut self) {
        let executor = self.host.executor().clone();
        if let Ok(tokio) = tokio::runtime::Handle::try_current() {
            self.desk.engine.tasks.spawn_on(async move { executor.close().await }, &tokio);
        }
    }
}

impl Desk {
    /// Waits for `until` with the clock stopped, and shows why.
    pub async fn waiting<T>(&self, reason: &str, until: impl Future<Output = T>) -> T {
        struct Resume<'a>(&'a Desk);
        impl Drop for Resume<'_> {
            fn drop(&mut self) {
                self.0.queued(None);
            }
        }
        self.queued(Some(reason));
        let _resume = Resume(self);
        until.await
    }

    /// What the runtime has seen this desk's worker do so far.
    pub async fn evidence(&self) -> Result<Evidence, Halt> {
        let files = self.witness.files().await?;
        Ok(Evidence { files, ..self.engine.owner.state().evidence(self.thread.as_deref().unwrap_or_default()) })
    }

    fn record(&self, event: impl FnOnce(String) -> Event) {
        if let Some(thread) = &self.thread {
            self.engine.owner.record(event(thread.clone()));
        }
    }

    fn preview(&self, command: &str) -> String {
        text::preview(&self.engine.secrets.redact(command), LONGEST_COMMAND)
    }
}

#[async_trait]
impl Observer for Desk {
    async fn before(&self, effect: &Effect) -> Result<(), String> {
        self.witness.before(effect).await?;
        if let Effect::Command(command) = effect {
            self.record(|thread| Event::CommandStarted { thread, command: self.preview(command) });
        }
        Ok(())
    }

    fn after(&self, effect: &Effect, code: Option<i32>) {
        self.witness.after(effect, code);
        if let Effect::Command(command) = effect {
            self.record(|thread| Event::CommandEnded {
                thread,
                run: CommandRun { command: self.preview(command), code, ..CommandRun::default() },
            });
        }
    }

    fn background(&self, running: bool) {
        self.witness.background(running);
    }

    fn output(&self, tail: &str) {
        self.record(|thread| Event::Output { thread, text: tail.into() });
    }

    fn queued(&self, reason: Option<&str>) {
        self.clock.set_running(reason.is_none());
        self.engine.owner.record(Event::Waiting { thread: self.thread.clone(), reason: reason.map(str::to_owned) });
    }
}

#[async_trait]
impl Services for Arc<Desk> {
    async fn ask(&self, prompt: &str, light: bool) -> Result<String, plugin::Error> {
        let setup = self.engine.setup();
        let speaker = Speaker::Ask(self.thread.clone().unwrap_or_default());
        let model = if light { &setup.cast.light } else { &setup.cast.worker };
        let mut conversation = Conversation::new(self, model, speaker, "Answer as asked, with no preamble.", vec![]);
        conversation.push(Message::user(prompt));
        let response = conversation.call().await?;
        match response.stop {
            Stop::Done => Ok(response.reply.text),
            Stop::Length => Err("the answer ran into the output limit; ask for less".into()),
            Stop::Refused => Err("the provider withheld the answer".into()),
        }
    }

    fn state(&self, key: &str) -> Result<Value, plugin::Error> {
        Ok(self.engine.owner.shared(key)?)
    }

    async fn swap_state(&self, key: &str, expected: Option<&Value>, value: Value) -> Result<bool, plugin::Error> {
        let owner = &self.engine.owner;
        let mut swapped = false;
        owner.record_with(|_| {
            swapped = expected.is_none_or(|expected| owner.shared(key).is_ok_and(|now| now == *expected));
            swapped.then(|| Event::StateSet { key: key.into(), value })
        });
        owner.sync().await?;
        Ok(swapped)
    }

    fn log(&self, line: &str) {
        self.engine.log(self.thread.as_deref(), text::shorten(&self.engine.secrets.redact(line), LONGEST_LOG));
    }
}
