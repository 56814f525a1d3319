//! Reading a stream that crosses a network, without its stalls.

use std::io;
use std::pin::Pin;
use std::task::{Context, Poll};

use tokio::io::{AsyncRead, ReadBuf};

/// Calls `nudge` whenever it has read all that has come. [`nac_executor::protocol`] says why.
pub struct NudgingReader<R, F> {
    stream: R,
    nudge: F,
    /// Whether anything has come since the last nudge.
    fresh: bool,
}

impl<R, F> NudgingReader<R, F> {
    pub fn new(stream: R, nudge: F) -> Self {
        Self { stream, nudge, fresh: false }
    }
}

impl<R: AsyncRead + Unpin, F: Fn() + Unpin> AsyncRead for NudgingReader<R, F> {
    fn poll_read(mut self: Pin<&mut Self>, context: &mut Context, buffer: &mut ReadBuf) -> Poll<io::Result<()>> {
        let poll = Pin::new(&mut self.stream).poll_read(context, buffer);
        if self.fresh && poll.is_pending() {
            (self.nudge)();
        }
        self.fresh = poll.is_ready();
        poll
    }
}
