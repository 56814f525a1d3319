//! The child process that is, or leads to, an executor.

use std::io;
use std::process::Child;
use std::time::Duration;

use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};

/// How long an executor gets to end its descendants and itself.
pub const GRACE: Duration = Duration::from_secs(10);

/// How much is kept of its standard error.
const STDERR_KEPT: usize = 2000;

/// The default stands for an executor on threads of this process.
#[derive(Default)]
pub struct ChildProcess {
    child: Option<Child>,
    /// Gives the end of its standard error, once that has closed.
    stderr: Option<JoinHandle<Vec<u8>>>,
}

impl ChildProcess {
    pub fn new(mut child: Child) -> io::Result<Self> {
        let mut stderr = None;
        if let Some(pipe) = child.stderr.take() {
            let pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
            stderr = Some(tokio::spawn(read_tail(pipe)));
        }
        Ok(Self { child: Some(child), stderr })
    }

    pub fn id(&self) -> Option<u32> {
        self.child.as_ref().map(Child::id)
    }

    /// Lets it run for as long as it likes.
    pub fn leave_running(self) -> JoinHandle<String> {
        tokio::spawn(self.end(Duration::MAX))
    }

    /// Waits for it, kills it after `grace`, and says how it ended.
    pub async fn end(self, grace: Duration) -> String {
        let Some(mut child) = self.child else { return String::new() };
        let began = Instant::now();
        let status = loop {
            match child.try_wait() {
                Ok(Some(status)) => break format!(" ({status})"),
                Err(_) => break String::new(),
                Ok(None) => {}
            }
            if began.elapsed() >= grace {
                let _ = child.kill();
            }
            sleep((began.elapsed() / 4).min(Duration::from_millis(500))).await;
        };
        let Some(stderr) = self.stderr else { return status };
        // A connection that others share may hold standard error open.
        match timeout(Duration::from_millis(200), stderr).await {
            Ok(Ok(errors)) if !errors.trim_ascii().is_empty() => {
                format!("{status}: {}", String::from_utf8_lossy(errors.trim_ascii()))
            }
            _ => status,
        }
    }
}

async fn read_tail(mut pipe: pipe::Receiver) -> Vec<u8> {
    let mut tail = Vec::new();
    while let Ok(1..) = pipe.read_buf(&mut tail).await {
        tail.drain(..tail.len().saturating_sub(STDERR_KEPT));
    }
    tail
}
