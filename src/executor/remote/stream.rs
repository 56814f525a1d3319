//! Reading a stream that crosses a network, without its stalls.
//!
//! Slurm passes bytes on in small pieces, over TCP with Nagle's algorithm: each piece waits until the last one is
//! acknowledged, and a receiver with nothing to send puts that off for 40 ms. So whichever end has read all that has
//! come, and has nothing of its own under way, sends a frame that means nothing. The owner does so only while it
//! awaits an answer, and the executor only while it owes none, so the two never keep each other talking.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::os::fd::AsFd;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use tokio::io::{AsyncRead, ReadBuf};

use crate::executor::server::ready;

/// The owner's end.
pub struct Replies<R, F> {
    stream: R,
    nudge: F,
    /// Whether anything has come since the last nudge.
    fresh: bool,
}

impl<R, F> Replies<R, F> {
    pub fn new(stream: R, nudge: F) -> Self {
        Self { stream, nudge, fresh: false }
    }
}

impl<R: AsyncRead + Unpin, F: Fn() + Unpin> AsyncRead for Replies<R, F> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if std::mem::replace(&mut self.fresh, poll.is_ready()) && poll.is_pending() {
            (self.nudge)();
        }
        poll
    }
}

/// The executor's end.
pub struct Orders<F> {
    pub stream: BufReader<File>,
    pub nudge: F,
    /// How long the owner may be silent, since a broken network does not close the stream. `None` for a local one.
    pub lease: Option<Duration>,
}

impl<F: Fn()> Read for Orders<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let comes = |within| ready(&[self.stream.get_ref().as_fd()], within).map(|ready| ready[0]);
        if let Some(lease) = self.lease
            && self.stream.buffer().is_empty()
            && !comes(Duration::ZERO)?
        {
            (self.nudge)();
            if !comes(lease)? {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        self.stream.read(buffer)
    }
}
