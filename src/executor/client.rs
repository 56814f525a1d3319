//! The handle to one executor. Its requests are in the files beside this one, by subject.

use std::sync::{Arc, OnceLock};

use nac_executor::Error;
use nac_executor::protocol::{Frame, MARGIN, Reply, Request};
use serde::de::DeserializeOwned;

use super::connection::Connection;
use super::launcher::Launcher;
use super::observer::{Effect, EffectGuard, Observer};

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
    connection: OnceLock<Arc<Connection>>,
}

impl Inner {
    fn report_background(&self, running: bool) {
        if let Some(observer) = &self.observer {
            observer.background(running);
        }
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Some(connection) = self.connection.get() {
            connection.close();
            self.report_background(false);
        }
    }
}

impl Launcher {
    /// An executor, which starts on first use. The label names it to people.
    pub fn executor(&self, label: &str, observer: Option<Arc<dyn Observer>>) -> Executor {
        Executor(Arc::new(Inner { launcher: self.clone(), label: label.into(), observer, connection: OnceLock::new() }))
    }
}

impl Executor {
    /// Ends the executor, and returns once none of its descendants is left.
    pub async fn close(&self) {
        if let Some(connection) = self.0.connection.get() {
            connection.close();
            connection.closed().await;
            self.0.report_background(false);
        }
    }

    /// Why the executor could not start or died, if that has happened.
    pub fn lost(&self) -> Option<Error> {
        self.0.connection.get()?.lost()
    }

    /// What started this executor, and can start others with the same sandbox.
    pub fn launcher(&self) -> &Launcher {
        &self.0.launcher
    }

    /// Tells the observer of an effect that happens elsewhere on this executor's behalf, so that what it changes is
    /// in the worker's evidence. The executor's own writes and commands need no such call.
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
        let mut call = self.connection().send(request, body)?;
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

    pub(super) fn report_background(&self, running: bool) {
        self.0.report_background(running);
    }

    /// The connection, which the first call opens.
    pub(super) fn connection(&self) -> &Connection {
        let Inner { launcher, label, observer, connection } = &*self.0;
        connection.get_or_init(|| Connection::open(launcher.clone(), label.clone(), observer.clone()))
    }
}
