//! The owner's end of the stream: one task that sends requests, and matches replies to them.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use nac_executor::Error;
use nac_executor::protocol::{self, Frame, NO_REQUEST, OwnerMessage, Reply, Request};
use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::child::GRACE;
use super::connect::{Connected, Role, closed_error, connect, describe, receive};
use super::launcher::Launcher;
use super::observer::Observer;
use super::remote::stream::NudgingReader;
use super::remote::waiting::{self, PING_INTERVAL, PING_TIMEOUT};
use crate::text;

/// The connection to one executor.
pub struct Connection {
    outgoing: mpsc::UnboundedSender<Vec<u8>>,
    next_id: AtomicU64,
    waiting: Mutex<HashMap<u64, mpsc::UnboundedSender<Frame<Reply>>>>,
    lost: OnceLock<Error>,
    /// Whether the executor stays behind for a kept process, and so is not waited for.
    staying: AtomicBool,
    closing: CancellationToken,
    closed: CancellationToken,
}

impl Connection {
    /// Starts an executor in the background. Requests queue until it is ready.
    pub fn open(launcher: Launcher, label: String, role: Role, observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        let (outgoing, queue) = mpsc::unbounded_channel();
        let connection = Arc::new(Self {
            outgoing,
            next_id: AtomicU64::new(1),
            waiting: Mutex::default(),
            lost: OnceLock::new(),
            staying: AtomicBool::new(false),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let driven = connection.clone();
        tokio::spawn(async move {
            let _closed = driven.closed.clone().drop_guard();
            if let Err(error) = driven.drive(&launcher, &label, role, observer, queue).await {
                let _ = driven.lost.set(error);
            }
        });
        connection
    }

    /// Sends a request, whose replies come through the call.
    pub fn send(&self, request: Request, body: &[u8]) -> Result<Call<'_>, Error> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let frame = protocol::encode(&OwnerMessage::Request(id, Box::new(request)), body)?;
        let (sender, replies) = mpsc::unbounded_channel();
        self.waiting.lock().insert(id, sender);
        // If the executor is gone, the call finds that out.
        let _ = self.outgoing.send(frame);
        Ok(Call { connection: self, id, replies })
    }

    /// Begins to end the executor.
    pub fn close(&self) {
        self.closing.cancel();
    }

    /// Returns once the executor has ended, or been left running.
    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }

    /// Has closing neither wait for the executor nor kill it.
    pub fn leave_running(&self) {
        self.staying.store(true, Ordering::Relaxed);
    }

    pub fn lost(&self) -> Option<Error> {
        self.lost.get().cloned()
    }

    /// Withdraws a request.
    fn cancel(&self, id: u64) {
        if let Ok(frame) = protocol::encode(&OwnerMessage::Cancel(id), &[]) {
            let _ = self.outgoing.send(frame);
        }
    }

    async fn drive(
        &self,
        launcher: &Launcher,
        label: &str,
        role: Role,
        observer: Option<Arc<dyn Observer>>,
        mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    ) -> Result<(), Error> {
        let connecting = connect(launcher, label, role, &self.closing);
        let Some(connected) = waiting::report_queueing(launcher.target(), observer, connecting).await? else {
            return Ok(());
        };
        let Connected { mut reader, mut writer, child } = connected;
        let mut grace = GRACE;
        let failure = {
            let is_remote = !launcher.target().is_local();
            let nudge = || {
                if is_remote && !self.waiting.lock().is_empty() {
                    self.cancel(NO_REQUEST);
                }
            };
            let mut reading = std::pin::pin!(self.deliver(NudgingReader::new(&mut reader, nudge)));
            let writing = async {
                while let Some(frame) = queue.recv().await {
                    // What went wrong shows on the reading side.
                    let _ = writer.write_all(&frame).await;
                }
            };
            tokio::select! {
                error = &mut reading => Some(error),
                () = self.stops_answering(), if is_remote => {
                    grace = Duration::ZERO;
                    Some(io::Error::other(format!("no answer for {}", text::duration(PING_TIMEOUT))))
                }
                _ = self.closing.run_until_cancelled(writing) => {
                    let _ = writer.shutdown().await;
                    if self.staying.load(Ordering::Relaxed) {
                        child.leave_running();
                        return Ok(());
                    }
                    let _ = timeout(GRACE, reading).await;
                    None
                }
            }
        };
        drop(reader);
        drop(writer);
        let ending = child.end(grace).await;
        match failure {
            Some(error) => Err(Error::Lost(format!("the executor was lost: {}{ending}", describe(&error)))),
            None => Ok(()),
        }
    }

    /// Returns when the executor has stopped answering. Asking also renews its lease.
    async fn stops_answering(&self) {
        loop {
            sleep(PING_INTERVAL).await;
            if let Ok(mut call) = self.send(Request::Ping, &[])
                && timeout(PING_TIMEOUT, call.next()).await.is_err()
            {
                return;
            }
        }
    }

    /// Hands replies to their calls until the stream fails.
    async fn deliver(&self, mut reader: impl AsyncRead + Unpin) -> io::Error {
        loop {
            let (id, frame) = match receive(&mut reader).await {
                Ok(received) => received,
                Err(error) => return error,
            };
            let mut waiting = self.waiting.lock();
            let call = match frame.header {
                Reply::Progress { .. } => waiting.get(&id).cloned(),
                Reply::Done(_) | Reply::Failed(_) => waiting.remove(&id),
            };
            if let Some(call) = call {
                let _ = call.send(frame);
            }
        }
    }
}

/// A request in flight. Dropping it before its answer cancels it.
pub struct Call<'a> {
    connection: &'a Connection,
    id: u64,
    replies: mpsc::UnboundedReceiver<Frame<Reply>>,
}

impl Call<'_> {
    pub async fn next(&mut self) -> Result<Frame<Reply>, Error> {
        tokio::select! {
            biased;
            Some(frame) = self.replies.recv() => Ok(frame),
            () = self.connection.closed() => Err(self.connection.lost().unwrap_or_else(closed_error)),
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if self.connection.waiting.lock().remove(&self.id).is_some() {
            self.connection.cancel(self.id);
        }
    }
}
