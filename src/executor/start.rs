//! Starting the child process.
//!
//! One socket serves as the child's input and output, and the child is waited for only once that has closed, so a
//! live executor costs its owner one descriptor.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Stdio};

use nac_executor::protocol::{ARGUMENT, Settings};
use nac_executor::{Command, Error, server};
use tokio::net::UnixStream;

use super::child::ChildProcess;
use super::launcher::{Launcher, Program};
use super::remote::guard::StartupGuard;
use super::{remote, spawner};

/// An executor that has been started, and told nothing yet.
pub struct Started {
    pub stream: UnixStream,
    pub child: ChildProcess,
    /// The first thing to tell it.
    pub settings: Settings,
    /// Only a remote one has this.
    pub guard: Option<StartupGuard>,
}

/// Starts an executor for `launcher`. The label names it to people. This blocks.
pub fn start(launcher: &Launcher, label: &str, attach: Option<Command>) -> Result<Started, Error> {
    launcher.check()?;
    let mut settings = launcher.settings();
    let remote = remote::command::build(launcher, label, &mut settings);
    let is_attached = attach.is_some();
    settings.attach = attach;
    let (ours, theirs) = std::os::unix::net::UnixStream::pair().map_err(not_started)?;
    let child = match (remote, launcher.program()) {
        (Some(command), _) => spawn(command, theirs, is_attached)?,
        (None, Program::Binary(path)) => spawn(local_command(path), theirs, true)?,
        // What an attached command prints to standard error explains its failure.
        (None, Program::Itself) if is_attached || !server::can_fork() => {
            spawn(local_command(nac_executor::own_binary()), theirs, is_attached)?
        }
        (None, Program::Itself) => ChildProcess::forked(spawner::fork(&theirs).map_err(not_started)?),
        (None, Program::InProcess) => {
            server::serve_in_process(theirs).map_err(not_started)?;
            ChildProcess::default()
        }
    };
    let guard = match child.id() {
        Some(id) if !launcher.target().is_local() => Some(StartupGuard::new(id).map_err(not_started)?),
        _ => None,
    };
    ours.set_nonblocking(true).map_err(not_started)?;
    let stream = UnixStream::from_std(ours).map_err(not_started)?;
    Ok(Started { stream, child, settings, guard })
}

pub fn not_started(cause: impl std::fmt::Display) -> Error {
    Error::Lost(format!("the executor could not start: {cause}"))
}

fn local_command(program: &Path) -> process::Command {
    let mut command = process::Command::new(program);
    // The environment travels in the settings. `LD_*` must not load a worker's files before confinement.
    command.arg0("nac").arg(ARGUMENT).env_clear().stderr(Stdio::null());
    command
}

/// With no hook between fork and exec, the standard library spawns without copying this address space.
fn spawn(
    mut command: process::Command,
    stream: std::os::unix::net::UnixStream,
    keeps_errors: bool,
) -> Result<ChildProcess, Error> {
    if keeps_errors {
        command.stderr(Stdio::piped());
    }
    let spawned = || -> io::Result<ChildProcess> {
        command.stdin(OwnedFd::from(stream.try_clone()?));
        command.stdout(OwnedFd::from(stream));
        ChildProcess::new(command.spawn()?)
    };
    spawned().map_err(|error| not_started(format!("{}: {error}", command.get_program().display())))
}
