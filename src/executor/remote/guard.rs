//! Ending an engine that is still waiting for its allocation, connection or image.
//!
//! Once an executor runs, the end of its stream ends it. Until then nothing reads the stream, and an `srun` would stay
//! in the queue for hours after nac was killed.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};

/// Asks a process to end when this is dropped, or nac dies, unless it was released first.
pub struct StartupGuard {
    /// The input of a shell that kills the process unless it reads a line.
    watcher: Option<ChildStdin>,
}

impl StartupGuard {
    pub fn new(process: u32) -> io::Result<Self> {
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", "read -r released || kill $0", &process.to_string()]).env_clear().process_group(0);
        shell.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        let mut shell = shell.spawn()?;
        let guard = Self { watcher: shell.stdin.take() };
        std::thread::Builder::new().spawn(move || shell.wait())?;
        Ok(guard)
    }

    pub fn release(self) {
        if let Some(mut watcher) = self.watcher {
            // If the shell is gone, it kills nothing either.
            let _ = watcher.write_all(b"\n");
        }
    }
}
