//! The folder through which a background program is followed and stopped.
//!
//! Input does not go through it, since that would let one sandbox type into another.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use rustix::fs::{Mode, OFlags};
use serde::{Deserialize, Serialize};

use crate::os;

/// What the program printed.
const OUTPUT: &str = "output";
/// Its exit status, once there is one.
const STATUS: &str = "status";
/// A named pipe that is open for as long as the program runs, and stops it when written to.
const STOP: &str = "stop";
/// A named pipe that pauses a kept program for as long as it is open for writing.
const PAUSE: &str = "pause";

/// A background program's temporary folder. Through it any executor on that machine can follow or stop the program,
/// also once its owner is gone.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Spool(pub(crate) PathBuf);

impl Spool {
    /// The folder, on the machine where the program runs. It last changes when the program ends.
    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// The file in it that holds what the program printed.
    pub fn log(&self) -> PathBuf {
        self.0.join(OUTPUT)
    }

    /// How the program is doing, provided that it was started on this machine.
    pub fn local_state(&self) -> ProcessState {
        if self.open(STOP, OFlags::WRONLY).is_ok() {
            return ProcessState::Running;
        }
        self.read_status().map_or(ProcessState::Gone, ProcessState::Exited)
    }

    /// Makes the pipe for requests to stop. The program counts as running until the result is dropped.
    pub(crate) fn create_stop_pipe(&self) -> io::Result<File> {
        let path = self.0.join(STOP);
        os::make_named_pipe(&path)?;
        File::options().read(true).write(true).open(path)
    }

    pub(crate) fn request_stop(&self) -> io::Result<()> {
        self.open(STOP, OFlags::WRONLY)?.write_all(b"\n")
    }

    /// Makes the pipe for requests to pause, and gives its path.
    pub(crate) fn create_pause_pipe(&self) -> io::Result<PathBuf> {
        let path = self.0.join(PAUSE);
        os::make_named_pipe(&path).map(|()| path)
    }

    /// Asks for a pause, which has begun once the pipe is empty again and lasts until it is dropped.
    pub(crate) fn request_pause(&self) -> io::Result<File> {
        let mut pipe = self.open(PAUSE, OFlags::WRONLY)?;
        pipe.write_all(b"\n")?;
        Ok(pipe)
    }

    pub(crate) fn open_log(&self) -> io::Result<File> {
        self.open(OUTPUT, OFlags::RDONLY)
    }

    pub(crate) fn write_status(&self, code: i32) -> io::Result<()> {
        fs::write(self.0.join(STATUS), code.to_string())
    }

    pub(crate) fn remove(&self) {
        for name in [OUTPUT, STATUS, STOP, PAUSE] {
            let _ = fs::remove_file(self.0.join(name));
        }
        let _ = fs::remove_dir(&self.0);
    }

    fn read_status(&self) -> Option<i32> {
        let mut status = String::new();
        self.open(STATUS, OFlags::RDONLY).ok()?.take(16).read_to_string(&mut status).ok()?;
        status.parse().ok()
    }

    /// Commands can write in a spool, so opening its files must neither wait nor follow a link.
    fn open(&self, name: &str, access: OFlags) -> io::Result<File> {
        let flags = access | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        Ok(rustix::fs::open(self.0.join(name), flags, Mode::empty())?.into())
    }
}

/// How a background program is doing.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ProcessState {
    /// It is running.
    Running,
    /// It ended with this status.
    Exited(i32),
    /// It no longer runs, and left no status: it was killed with its executor, or the machine restarted.
    Gone,
}

impl std::fmt::Display for ProcessState {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Running => out.write_str("running"),
            Self::Exited(code) => write!(out, "exited with status {code}"),
            Self::Gone => out.write_str("gone, with no exit status"),
        }
    }
}
