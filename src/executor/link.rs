//! The owner's end of the stream: one task that sends requests, and matches replies to them.

use std::collections::HashMap;
use std::io;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::connect::{Connected, Frame, GRACE, cause, connect, receive};
use super::protocol::{self, Order, Reply, Request};
use super::remote::stream::Replies;
use super::{Error, Launcher, Observer, remote};
use crate::text;

/// The connection to one executor.
pub(super) struct Link {
    orders: mpsc::UnboundedSender<Vec<u8>>,
    next: AtomicU64,
    waiting: Mutex<HashMap<u64, mpsc::UnboundedSender<Frame>>>,
    pub lost: OnceLock<Error>,
    /// Whether the executor stays behind for a kept process, and so is not waited for.
    pub staying: AtomicBool,
    pub closing: CancellationToken,
    pub closed: CancellationToken,
}

impl Link {
    /// Starts an executor in the background. Requests queue until it is ready.
    pub fn open(launcher: Launcher, label: String, observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        let (orders, queue) = mpsc::unbounded_channel();
        let link = Arc::new(Self {
            orders,
            next: AtomicU64::new(1),
            waiting: Mutex::default(),
            lost: OnceLock::new(),
            staying: AtomicBool::new(false),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let driven = link.clone();
        tokio::spawn(async move {
            let _closed = driven.closed.clone().drop_guard();
            if let Err(error) = driven.drive(&launcher, &label, observer, queue).await {
                driven.lost.get_or_init(|| error);
            }
        });
        link
    }

    /// Sends a request, whose replies come through the call.
    pub fn send(&self, request: Request, body: &[u8]) -> Result<Call<'_>, Error> {
        let id = self.next.fetch_add(1, Ordering::Relaxed);
        let frame = protocol::frame(&Order::Do(id, Box::new(request)), body)?;
        let (sender, replies) = mpsc::unbounded_channel();
        self.waiting().insert(id, sender);
        // If the executor is gone, the call finds that out.
        let _ = self.orders.send(frame);
        Ok(Call { link: self, id, replies })
    }

    /// Withdraws a request. There is none of id 0.
    fn cancel(&self, id: u64) {
        if let Ok(frame) = protocol::frame(&Order::Cancel(id), &[]) {
            let _ = self.orders.send(frame);
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, mpsc::UnboundedSender<Frame>>> {
        self.waiting.lock()
    }

    async fn drive(
        &self,
        launcher: &Launcher,
        label: &str,
        observer: Option<Arc<dyn Observer>>,
        mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    ) -> Result<(), Error> {
        let connecting = connect(launcher, label, None, &self.closing);
        let Some(connected) = remote::queued(launcher.target(), observer, connecting).await? else { return Ok(()) };
        let Connected { mut reader, mut writer, process } = connected;
        let mut grace = GRACE;
        let broke = {
            let remote = !launcher.target().is_local();
            let nudge = || {
                if remote && !self.waiting().is_empty() {
                    self.cancel(0);
                }
            };
            let mut reading = std::pin::pin!(self.deliver(Replies::new(&mut reader, nudge)));
            let writing = async {
                while let Some(frame) = queue.recv().await {
                    // What went wrong shows on the reading side.
                    let _ = writer.write_all(&frame).await;
                }
            };
            tokio::select! {
                error = &mut reading => Some(error),
                () = self.silence(), if remote => {
                    grace = Duration::ZERO;
                    Some(io::Error::other(format!("no answer for {}", text::duration(remote::SILENCE))))
                }
                _ = self.closing.run_until_cancelled(writing) => {
                    let _ = writer.shutdown().await;
                    if self.staying.load(Ordering::Relaxed) {
                        process.leave();
                        return Ok(());
                    }
                    let _ = timeout(GRACE, reading).await;
                    None
                }
            }
        };
        drop((reader, writer));
        let ending = process.end(grace).await;
        broke.map_or(Ok(()), |error| Err(Error::Lost(format!("the executor was lost: {}{ending}", cause(&error)))))
    }

    /// Returns when the executor has stopped answering. Asking also renews its lease.
    async fn silence(&self) {
        loop {
            sleep(remote::PULSE).await;
            if let Ok(mut call) = self.send(Request::Ping, &[])
                && timeout(remote::SILENCE, call.next()).await.is_err()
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
            let mut waiting = self.waiting();
            let last = !matches!(frame.0, Reply::Progress { .. });
            if let Some(call) = if last { waiting.remove(&id) } else { waiting.get(&id).cloned() } {
                let _ = call.send(frame);
            }
        }
    }
}

/// A request in flight. Dropping it before its answer cancels it.
pub(super) struct Call<'a> {
    link: &'a Link,
    id: u64,
    replies: mpsc::UnboundedReceiver<Frame>,
}

impl Call<'_> {
    pub async fn next(&mut self) -> Result<Frame, Error> {
        tokio::select! {
            biased;
            Some(frame) = self.replies.recv() => Ok(frame),
            () = self.link.closed.cancelled() => {
                Err(self.link.lost.get().cloned().unwrap_or_else(|| Error::Lost("the executor is closed".into())))
            }
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if self.link.waiting().remove(&self.id).is_some() {
            self.link.cancel(self.id);
        }
    }
}
