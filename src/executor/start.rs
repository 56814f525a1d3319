//! Starting the child process.
//!
//! One socket serves as the child's input and output, and the child is waited for only once that has closed, so a
//! live executor costs its owner one descriptor.

use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{self, Stdio};

use nac_executor::protocol::{ARGUMENT, Settings};
use nac_executor::{Command, Error, own_binary, server};
use tokio::net::UnixStream;

use super::child::ChildProcess;
use super::launcher::{Launcher, Program};
use super::remote;
use super::remote::guard::StartupGuard;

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
    let mut command = match remote::command::build(launcher, label, &mut settings) {
        Some(command) => command,
        None => local_command(launcher.program()),
    };
    if attach.is_some() {
        command.stderr(Stdio::piped());
    }
    settings.attach = attach;
    let started = spawn(launcher, &mut command, settings);
    started.map_err(|error| not_started(format!("{}: {error}", command.get_program().display())))
}

pub fn not_started(cause: impl std::fmt::Display) -> Error {
    Error::Lost(format!("the executor could not start: {cause}"))
}

fn local_command(program: &Program) -> process::Command {
    let mut command;
    if let Program::Binary(path) = program {
        command = process::Command::new(path);
        command.stderr(Stdio::piped());
    } else {
        command = process::Command::new(own_binary());
        // This very build has nothing to complain of, so it is not worth a descriptor.
        command.stderr(Stdio::null());
    }
    // The environment travels in the settings. `LD_*` must not load a worker's files before confinement.
    command.arg0("nac").arg(ARGUMENT).env_clear();
    command
}

/// With no hook between fork and exec, the standard library spawns without copying this address space.
fn spawn(launcher: &Launcher, command: &mut process::Command, settings: Settings) -> io::Result<Started> {
    let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
    ours.set_nonblocking(true)?;
    let child = if launcher.is_in_process() {
        server::serve_in_process(theirs)?;
        ChildProcess::default()
    } else {
        command.stdin(OwnedFd::from(theirs.try_clone()?));
        command.stdout(OwnedFd::from(theirs));
        ChildProcess::new(command.spawn()?)?
    };
    let guard = match child.id() {
        Some(id) if !launcher.target().is_local() => Some(StartupGuard::new(id)?),
        _ => None,
    };
    Ok(Started { stream: UnixStream::from_std(ours)?, child, settings, guard })
}
