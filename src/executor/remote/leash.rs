//! Ending an engine that is still waiting for its allocation, connection or image.
//!
//! Once an executor runs, the end of its stream ends it. Until then nothing reads the stream, and an `srun` would stay
//! in the queue for hours after nac was killed.

use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{ChildStdin, Command, Stdio};

/// Asks a process to end when this is dropped, or nac dies, unless it was released first.
pub struct Leash(Option<ChildStdin>);

impl Leash {
    pub fn hold(process: u32) -> io::Result<Self> {
        let mut guard = Command::new("/bin/sh");
        guard.args(["-c", "read -r released || kill $0", &process.to_string()]).env_clear().process_group(0);
        let mut guard = guard.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn()?;
        let leash = Self(guard.stdin.take());
        std::thread::Builder::new().spawn(move || guard.wait())?;
        Ok(leash)
    }

    pub fn release(self) {
        // If the guard is gone, it holds nothing either.
        let _ = self.0.map(|mut guard| guard.write_all(b"\n"));
    }
}
