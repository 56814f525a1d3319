//! The executor's end of the stream.

use std::fs::File;
use std::io::{self, BufReader, Read, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::Error;
use crate::poll::is_ready;
use crate::protocol::{self, Frame, Reply};

/// A reply with its body, or why there is none.
pub type Answer = Result<Frame<Reply>, Error>;

/// The last reply to a request.
pub fn done(value: impl Serialize) -> Answer {
    done_with_body(value, Vec::new())
}

pub fn done_with_body(value: impl Serialize, body: Vec<u8>) -> Answer {
    let value = serde_json::value::to_raw_value(&value).map_err(|error| Error::Failed(error.to_string()))?;
    Ok(Frame { header: Reply::Done(value), body })
}

/// Sends replies to the owner, from any thread.
pub struct ReplyWriter {
    output: Mutex<File>,
    closed: AtomicBool,
}

impl ReplyWriter {
    pub fn new(output: File) -> Self {
        Self { output: Mutex::new(output), closed: AtomicBool::new(false) }
    }

    pub fn send(&self, id: u64, answer: Answer) {
        if self.closed.load(Ordering::SeqCst) {
            return;
        }
        let encoded = answer.and_then(|frame| protocol::encode(&(id, frame.header), &frame.body));
        let encoded = encoded.or_else(|error| protocol::encode(&(id, Reply::Failed(error)), &[]));
        if let Ok(bytes) = encoded {
            // If the owner is gone, the input ends too.
            let _ = self.output.lock().write_all(&bytes);
        }
    }

    /// Sends nothing from now on: a command that dies with its executor has not timed out or failed.
    pub fn close(&self) {
        self.closed.store(true, Ordering::SeqCst);
    }

    /// The stream itself, for a command that takes it over.
    pub fn raw_output(&self) -> io::Result<File> {
        self.output.lock().try_clone()
    }
}

/// Reads one frame.
pub fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<Frame<T>> {
    let mut lengths = [0; 8];
    input.read_exact(&mut lengths)?;
    let mut frame = Frame::with_lengths(lengths)?;
    input.read_exact(&mut frame.header)?;
    input.read_exact(&mut frame.body)?;
    frame.decode()
}

/// Reads from an owner that may be across a network. See [`protocol`] for why it nudges.
pub struct LeasedReader<F> {
    pub stream: BufReader<File>,
    /// Called when all that has come is read.
    pub nudge: F,
    /// How long the owner may be silent, since a broken network does not close the stream. `None` for a local one.
    pub lease: Option<Duration>,
}

impl<F: Fn()> Read for LeasedReader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(lease) = self.lease
            && self.stream.buffer().is_empty()
            && !is_ready(self.stream.get_ref(), Duration::ZERO)?
        {
            (self.nudge)();
            if !is_ready(self.stream.get_ref(), lease)? {
                return Err(io::ErrorKind::TimedOut.into());
            }
        }
        self.stream.read(buffer)
    }
}
