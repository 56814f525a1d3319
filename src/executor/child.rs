//! The child process that is, or leads to, an executor.

use std::io;
use std::process::Child;
use std::time::Duration;

use rustix::process::{Pid, Signal, kill_process, test_kill_process};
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
    process: Option<Process>,
    /// Gives the end of its standard error, once that has closed.
    stderr: Option<JoinHandle<Vec<u8>>>,
}

enum Process {
    Own(Child),
    /// The spawner's child, of which nothing is known but whether it is there.
    Forked(Pid),
}

impl Process {
    /// How it ended, once it has.
    fn ending(&mut self) -> Option<String> {
        match self {
            Self::Own(child) => match child.try_wait() {
                Ok(status) => status.map(|status| format!(" ({status})")),
                Err(_) => Some(String::new()),
            },
            Self::Forked(id) => test_kill_process(*id).is_err().then(String::new),
        }
    }

    fn kill(&mut self) {
        let _ = match self {
            Self::Own(child) => child.kill(),
            Self::Forked(id) => kill_process(*id, Signal::KILL).map_err(io::Error::from),
        };
    }
}

impl ChildProcess {
    pub fn forked(id: Pid) -> Self {
        Self { process: Some(Process::Forked(id)), stderr: None }
    }

    pub fn new(mut child: Child) -> io::Result<Self> {
        let mut stderr = None;
        if let Some(pipe) = child.stderr.take() {
            let pipe = pipe::Receiver::from_owned_fd(pipe.into())?;
            stderr = Some(tokio::spawn(read_tail(pipe)));
        }
        Ok(Self { process: Some(Process::Own(child)), stderr })
    }

    pub fn id(&self) -> Option<u32> {
        match self.process.as_ref()? {
            Process::Own(child) => Some(child.id()),
            Process::Forked(id) => Some(id.as_raw_pid().unsigned_abs()),
        }
    }

    /// Lets it run for as long as it likes.
    pub fn leave_running(self) -> JoinHandle<String> {
        tokio::spawn(self.end(Duration::MAX))
    }

    /// Waits for it, kills it after `grace`, and says how it ended.
    pub async fn end(self, grace: Duration) -> String {
        let Some(mut process) = self.process else { return String::new() };
        let began = Instant::now();
        let status = loop {
            if let Some(ending) = process.ending() {
                break ending;
            }
            if began.elapsed() >= grace {
                process.kill();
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
