//! The handle to one executor. Its requests are in the files beside this one, by subject.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use nac_executor::Error;
use nac_executor::protocol::{Frame, MARGIN, Reply, Request};
use nac_executor::trees::KeeperRequest;
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::connect::Role;
use super::connection::Connection;
use super::launcher::Launcher;
use super::observer::{Effect, EffectGuard, Observer};
use super::tree::TreeSource;

/// Files and commands, inside one sandbox. The process starts on first use.
///
/// Dropping the last clone ends it and all its descendants. Dropping a call's future ends that command. Paths may be
/// relative to the workspace.
#[derive(Clone)]
pub struct Executor(Arc<Inner>);

struct Inner {
    launcher: Launcher,
    label: String,
    observer: Option<Arc<dyn Observer>>,
    /// Whether it is the one that mounts its launcher's tree.
    is_first: bool,
    connection: Mutex<Option<Arc<Connection>>>,
    was_started: AtomicBool,
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.get_mut() {
            connection.close();
        }
    }
}

/// A handle that does not keep its executor alive.
pub(crate) struct WeakExecutor(Weak<Inner>);

impl WeakExecutor {
    pub fn upgrade(&self) -> Option<Executor> {
        self.0.upgrade().map(Executor)
    }
}

impl Launcher {
    /// An executor, which starts on first use. The label names it to people.
    pub fn executor(&self, label: &str, observer: Option<Arc<dyn Observer>>) -> Executor {
        Executor::new(self.clone(), label, observer, false)
    }

    /// The executor that enters `tree` first. Those that its launcher starts join it there.
    pub(crate) fn first_executor_in(
        &self,
        tree: Arc<dyn TreeSource>,
        label: &str,
        observer: Option<Arc<dyn Observer>>,
    ) -> Executor {
        Executor::new(self.in_tree(tree), label, observer, true)
    }
}

impl Executor {
    fn new(launcher: Launcher, label: &str, observer: Option<Arc<dyn Observer>>, is_first: bool) -> Self {
        Self(Arc::new(Inner {
            launcher,
            label: label.into(),
            observer,
            is_first,
            connection: Mutex::default(),
            was_started: AtomicBool::new(false),
        }))
    }

    /// Starts it in the background.
    pub(crate) fn start(&self) {
        self.connection();
    }

    pub(crate) fn was_started(&self) -> bool {
        self.0.was_started.load(Ordering::Relaxed)
    }

    /// Ends the executor, and returns once none of its descendants is left.
    pub async fn close(&self) {
        let connection = self.0.connection.lock().clone();
        if let Some(connection) = connection {
            connection.close();
            connection.closed().await;
        }
    }

    /// The same, until its next use starts it again. One that was lost stays so.
    pub(crate) async fn stop(&self) {
        self.close().await;
        self.0.connection.lock().take_if(|connection| connection.lost().is_none());
    }

    /// Why the executor could not start or died, if that has happened.
    pub fn lost(&self) -> Option<Error> {
        self.0.connection.lock().as_ref()?.lost()
    }

    pub(crate) fn downgrade(&self) -> WeakExecutor {
        WeakExecutor(Arc::downgrade(&self.0))
    }

    /// The id of a process through which other executors can join this one's overlay.
    pub(crate) async fn share_tree(&self) -> Result<u32, Error> {
        self.ask(Request::ShareTree).await
    }

    /// Asks an executor that [`Launcher::keeper`] has started.
    pub(crate) async fn ask_keeper<T: DeserializeOwned>(
        &self,
        request: KeeperRequest,
        body: &[u8],
    ) -> Result<T, Error> {
        Ok(self.call(Request::Keeper(request), body).await?.header)
    }

    /// What started this executor, and can start others with the same sandbox.
    pub fn launcher(&self) -> &Launcher {
        &self.0.launcher
    }

    /// Tells the observer of an effect that happens elsewhere on this executor's behalf, so that it is in the
    /// worker's evidence. The executor's own commands need no such call.
    pub async fn begin_effect(&self, effect: Effect) -> Result<EffectGuard, Error> {
        EffectGuard::begin(self.0.observer.clone(), effect).await
    }

    /// Shows the user the latest output of a program that runs elsewhere on this executor's behalf.
    pub fn show_output(&self, tail: &str) {
        if let Some(observer) = &self.0.observer {
            observer.output(tail);
        }
    }

    /// Sends a request that has no body, unobserved, and gives its answer.
    pub(super) async fn ask<T: DeserializeOwned>(&self, request: Request) -> Result<T, Error> {
        Ok(self.call(request, &[]).await?.header)
    }

    /// Sends a request, unobserved, and gives its answer with the answer's body.
    pub(super) async fn call<T: DeserializeOwned>(&self, request: Request, body: &[u8]) -> Result<Frame<T>, Error> {
        let connection = self.connection();
        let mut call = connection.send(request, body)?;
        loop {
            let Frame { header, body } = call.next().await?;
            match header {
                Reply::Failed(error) => return Err(error),
                Reply::Done(answer) => {
                    let garbled = |error| Error::Failed(format!("the executor's answer makes no sense: {error}"));
                    let header = serde_json::from_str(answer.get()).map_err(garbled)?;
                    return Ok(Frame { header, body });
                }
                Reply::Progress { cut } => self.show_output(&self.redact_tail(&body, cut)),
            }
        }
    }

    /// The start of a text, redacted. If the rest was `cut` off, the margin before the cut is dropped.
    pub(super) fn redact_head(&self, head: &[u8], cut: bool) -> String {
        let mut text = self.redact(head);
        if cut {
            text.truncate(text.floor_char_boundary(text.len().saturating_sub(MARGIN)));
        }
        text
    }

    /// The end of a text, redacted. If the rest was `cut` off, the margin after the cut is dropped.
    pub(super) fn redact_tail(&self, tail: &[u8], cut: bool) -> String {
        let mut text = self.redact(tail);
        if cut {
            text.drain(..text.ceil_char_boundary(MARGIN));
        }
        text
    }

    fn redact(&self, bytes: &[u8]) -> String {
        self.launcher().policy().secrets.redact(&String::from_utf8_lossy(bytes)).into_owned()
    }

    /// The connection, which the first call opens.
    pub(super) fn connection(&self) -> Arc<Connection> {
        let Inner { launcher, label, observer, is_first, connection, was_started } = &*self.0;
        was_started.store(true, Ordering::Relaxed);
        let role = if *is_first { Role::First } else { Role::Other };
        let open = || Connection::open(launcher.clone(), label.clone(), role, observer.clone());
        connection.lock().get_or_insert_with(open).clone()
    }
}
