//! Where one agent works: its executor and the session's services, with a monitor on both.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::Value;

use super::Engine;
use super::conversation::Conversation;
use super::monitor::{Monitor, Subject};
use crate::executor::Launcher;
use crate::message::Message;
use crate::model::{Speaker, Stop};
use crate::plugin::{self, Host, Services};
use crate::session::Event;
use crate::thread::Dispatch;
use crate::workspace::{Contents, DiffOptions, Fate, FileDiff, Purpose, Tree, TreeOwner};

/// A reply that comes sooner than this is a recording's, and leaves no wait to hide a start in.
const SHORTEST_THOUGHT: Duration = Duration::from_millis(50);

/// Dropping it ends the executor and the tree, and the run waits for that.
pub(super) struct Environment {
    pub monitor: Arc<Monitor>,
    pub tree: Arc<Tree>,
    pub host: Host,
    /// What becomes of changes that are still in the tree then.
    last_fate: Fate,
}

impl Environment {
    /// For the worker of `dispatch`.
    pub fn for_worker(engine: &Arc<Engine>, subject: Subject, dispatch: &Dispatch, launcher: &Launcher) -> Self {
        let thread = dispatch.name.clone();
        let owner =
            TreeOwner { dispatch: Some(dispatch.id), thread, check: dispatch.check.clone(), ..run_owner(engine) };
        Self::new(engine, subject, launcher, owner, Contents::Visible, Fate::Hold)
    }

    /// For landing the work that is held for `owner`.
    pub fn for_held(engine: &Arc<Engine>, owner: TreeOwner) -> Self {
        Self::new(engine, Subject::default(), &engine.setup().launcher, owner, Contents::Visible, Fate::Hold)
    }

    /// For hooks outside any worker, whose changes land as the run's own.
    pub fn of_run(engine: &Arc<Engine>, subject: Subject, launcher: &Launcher) -> Self {
        Self::new(engine, subject, launcher, run_owner(engine), Contents::Visible, Fate::Land)
    }

    /// For criteria, whose changes are thrown away.
    pub fn for_criteria(engine: &Arc<Engine>, contents: Contents, launcher: &Launcher) -> Self {
        Self::new(engine, Subject::default(), &launcher.for_criteria(), run_owner(engine), contents, Fate::Discard)
    }

    pub fn for_auditor(engine: &Arc<Engine>, subject: Subject, launcher: &Launcher) -> Self {
        Self::new(engine, subject, &launcher.read_only(), run_owner(engine), Contents::Visible, Fate::Discard)
    }

    fn new(
        engine: &Arc<Engine>,
        subject: Subject,
        launcher: &Launcher,
        owner: TreeOwner,
        contents: Contents,
        last_fate: Fate,
    ) -> Self {
        let thread = subject.thread.clone();
        let monitor = Arc::new(Monitor::new(engine, subject));
        let purpose = if last_fate == Fate::Discard { Purpose::Scratch } else { Purpose::Work };
        let tree = Tree::new(&engine.workspace, owner, purpose, contents, launcher);
        let executor = tree.executor(launcher, thread.as_deref().unwrap_or("checks"), Some(monitor.clone()));
        let services = Arc::new(SessionServices(monitor.clone()));
        Self { host: Host::new(thread, executor, services), monitor, tree, last_fate }
    }

    /// Makes the tree and starts the executor while the model is thinking, unless that would take a remote allocation.
    pub async fn start_early(&self) -> Infallible {
        let executor = self.host.executor();
        if executor.launcher().target().is_local() {
            tokio::time::sleep(SHORTEST_THOUGHT).await;
            if self.tree.is_unused() {
                executor.start();
            }
        }
        std::future::pending().await
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.monitor.engine
    }
}

fn run_owner(engine: &Engine) -> TreeOwner {
    TreeOwner { batch: engine.owner.state().summary.batches, ..TreeOwner::default() }
}

impl Drop for Environment {
    fn drop(&mut self) {
        if self.tree.is_unused() {
            return;
        }
        let executor = self.host.executor().clone();
        let tree = self.tree.clone();
        let fate = self.last_fate;
        let end = async move {
            // A tree that cannot be ended now is recovered at the end of the run.
            let _ = tree.end(fate).await;
            drop(executor);
        };
        if let Ok(tokio) = tokio::runtime::Handle::try_current() {
            self.engine().tasks.spawn_on(end, &tokio);
        }
    }
}

struct SessionServices(Arc<Monitor>);

#[async_trait]
impl Services for SessionServices {
    async fn ask(&self, prompt: &str, light: bool) -> Result<String, plugin::Error> {
        let monitor = &self.0;
        let setup = monitor.engine.setup();
        let speaker = Speaker::Ask(monitor.subject.thread.clone().unwrap_or_default());
        let system = "Answer as asked, with no preamble.";
        let mut conversation = Conversation::new(monitor, setup.worker_model(light), speaker, system, vec![]);
        conversation.push(Message::user(prompt));
        let response = conversation.call().await?;
        match response.stop {
            Stop::Done => Ok(response.reply.text),
            Stop::Length => Err("the answer ran into the output limit; ask for less".into()),
            Stop::Refused => Err("the provider withheld the answer".into()),
        }
    }

    fn state(&self, key: &str) -> Result<Value, plugin::Error> {
        Ok(self.0.engine.owner.shared(key)?)
    }

    async fn swap_state(&self, key: &str, expected: Option<&Value>, value: Value) -> Result<bool, plugin::Error> {
        let owner = &self.0.engine.owner;
        let mut swapped = false;
        owner.record_with(|_| {
            swapped = expected.is_none_or(|expected| owner.shared(key).is_ok_and(|now| now == *expected));
            swapped.then(|| Event::StateSet { key: key.into(), value })
        });
        owner.sync().await?;
        Ok(swapped)
    }

    async fn diff(&self, thread: Option<&str>) -> Result<Vec<FileDiff>, plugin::Error> {
        let engine = &self.0.engine;
        let options = DiffOptions { thread: thread.map(str::to_owned), ..DiffOptions::default() };
        Ok(engine.workspace.diff(&options).await?.redacted(&engine.secrets).files)
    }

    fn log(&self, line: &str) {
        self.0.log(line);
    }
}
