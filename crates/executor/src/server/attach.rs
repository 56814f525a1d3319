//! Giving one command the executor's own stream, as an MCP server needs.

use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::AsFd;
use std::process::Stdio;
use std::thread;
use std::time::Duration;

use rustix::process::Pid;

use super::descendants::Descendants;
use super::environment::Environment;
use super::spawn::{cannot_run, prepare, relay};
use super::stream::{ReplyWriter, done};
use crate::command::Command;
use crate::error::Error;
use crate::os;
use crate::poll::{is_ready, ready};
use crate::protocol::NO_REQUEST;

/// With its input closed, a well-made server saves what it must and leaves within this time.
const EXIT_GRACE: Duration = Duration::from_millis(500);

/// Answers the settings, then lets `command` have the stream. Gives its exit status.
pub fn attach(
    environment: &Environment,
    descendants: &Descendants,
    replies: &ReplyWriter,
    command: &Command,
    mut input: BufReader<File>,
) -> Result<i32, Error> {
    let failed = |error| cannot_run(command, &error);
    let mut process = prepare(environment, command)?;
    process.stdin(Stdio::piped()).stdout(Stdio::piped());
    let (input_ended, input_open) = io::pipe().map_err(failed)?;
    let mut child = descendants.start(|| process.spawn()).map_err(failed)?;
    replies.send(NO_REQUEST, done(()));

    let mut output = replies.raw_output().map_err(failed)?;
    let Some(mut stdin) = child.stdin.take() else { return Ok(1) };
    let Some(mut stdout) = child.stdout.take() else { return Ok(1) };
    let relaying_output = thread::spawn(move || relay(&mut stdout, &mut output));
    thread::spawn(move || {
        relay(&mut input, &mut stdin);
        drop(input_open);
    });
    let exit = os::exit_notice(&child).map_err(failed)?;
    ready(&[exit.as_fd(), input_ended.as_fd()], Duration::MAX).map_err(failed)?;
    is_ready(&exit, EXIT_GRACE).map_err(failed)?;
    descendants.kill(Pid::from_child(&child));
    let code = descendants.wait(&mut child).map_err(failed)?;
    let _ = relaying_output.join();
    Ok(code)
}
