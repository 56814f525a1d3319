//! Running a command to its end.

use std::io::{self, PipeReader, Read, Seek, Write};
use std::os::fd::AsFd;
use std::process::{self, Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::process::Pid;
use tempfile::NamedTempFile;

use super::capture::Capture;
use super::descendants::Descendants;
use super::environment::Environment;
use super::home::HomeView;
use super::pending::PendingRequest;
use super::spawn::{cannot_run, prepare, relay};
use super::stream::ReplyWriter;
use crate::command::Command;
use crate::error::Error;
use crate::os;
use crate::poll::{is_ready, ready};
use crate::protocol::{Exit, Frame, MARGIN, Reply};

/// How often the owner hears of new output.
const PROGRESS_INTERVAL: Duration = Duration::from_millis(500);

/// How much of it the owner is sent.
const PROGRESS_BYTES: usize = 1000;

/// An output longer than this is read in larger pieces.
const FLOOD: u64 = 1 << 20;

/// Runs `command` until its own process exits, its time is up, or it is cancelled. Gives what was kept of its output.
pub fn run(
    environment: &Environment,
    descendants: &Descendants,
    replies: &ReplyWriter,
    command: &Command,
    pending: &PendingRequest,
) -> Result<(Exit, Vec<u8>), Error> {
    let mut process = prepare(environment, command)?;
    let failed = |error| cannot_run(command, &error);
    let _files = give_files(environment, command, &pending.body, &mut process).map_err(failed)?;
    let mut outputs = pipe_outputs(environment, command, &mut process).map_err(failed)?;
    let mut child = descendants.start(|| process.spawn()).map_err(failed)?;
    drop(process);

    let exited = follow(replies, &child, &mut outputs, command.timeout, pending);
    if !matches!(exited, Ok(true)) {
        descendants.kill(Pid::from_child(&child));
    }
    let code = descendants.wait(&mut child).map_err(failed)?;
    let mut code = exited.map_err(failed)?.then_some(code);

    let mut body = Vec::new();
    let mut streams = Vec::new();
    // Errors are in the last stream.
    let mut errors_from = 0;
    for output in outputs {
        errors_from = body.len();
        streams.push(output.into_capture().finish(&mut body));
    }

    if let Some(stray) = environment.home_view.as_ref().and_then(HomeView::remove_strays) {
        let why = environment.obstacle(&stray, true).unwrap_or_default();
        environment.notices.add(format!("{} was removed again: {why}", stray.display()));
        code = code.map(|code| code.max(1));
    }
    let advice = environment.advice(&body[errors_from..], code != Some(0));
    Ok((Exit { code, streams, advice }, body))
}

/// Hands the command its input and its files. The files last until the result is dropped.
fn give_files(
    environment: &Environment,
    command: &Command,
    input: &[u8],
    process: &mut process::Command,
) -> io::Result<Vec<NamedTempFile>> {
    if input.is_empty() {
        process.stdin(Stdio::null());
    } else {
        process.stdin(temporary_file(environment, input)?.into_file());
    }
    let mut files = Vec::new();
    for (variable, text) in &command.files {
        let file = temporary_file(environment, text.as_bytes())?;
        process.env(variable, file.path());
        files.push(file);
    }
    Ok(files)
}

fn temporary_file(environment: &Environment, content: &[u8]) -> io::Result<NamedTempFile> {
    let mut file = NamedTempFile::new_in(environment.scratch()?)?;
    file.write_all(content)?;
    file.rewind()?;
    Ok(file)
}

/// Leads standard output to a pipe, and standard error to the same or a second one.
fn pipe_outputs<'a>(
    environment: &'a Environment,
    command: &Command,
    process: &mut process::Command,
) -> io::Result<Vec<OutputPipe<'a>>> {
    let capture = || Capture::new(command.keep, command.logged.then_some(environment));
    let (reader, stdout) = io::pipe()?;
    let mut outputs = vec![OutputPipe::new(reader, capture())];
    if command.merged {
        process.stderr(stdout.try_clone()?);
    } else {
        let (reader, stderr) = io::pipe()?;
        outputs.push(OutputPipe::new(reader, capture()));
        process.stderr(stderr);
    }
    process.stdout(stdout);
    Ok(outputs)
}

/// Gathers output, and gives whether the command exited by itself.
fn follow(
    replies: &ReplyWriter,
    child: &Child,
    outputs: &mut [OutputPipe],
    timeout: Option<Duration>,
    pending: &PendingRequest,
) -> io::Result<bool> {
    let exit = os::exit_notice(child)?;
    let began = Instant::now();
    let mut reported_at = began;
    loop {
        let Some(mut wait) = timeout.unwrap_or(Duration::MAX).checked_sub(began.elapsed()) else { return Ok(false) };
        if let Some(output) = outputs.iter_mut().find(|output| output.capture.total > output.reported) {
            wait = wait.min(PROGRESS_INTERVAL.saturating_sub(reported_at.elapsed()));
            if wait.is_zero() {
                replies.send(pending.id, Ok(output.report_progress()));
                reported_at = Instant::now();
            }
        }
        let mut watched = vec![exit.as_fd(), pending.cancelled.as_fd()];
        watched.extend(outputs.iter().filter_map(|output| output.pipe.as_ref()).map(AsFd::as_fd));
        let ready = ready(&watched, wait)?;
        let has_exited = ready[0];
        let is_cancelled = ready[1];
        if has_exited || is_cancelled {
            return Ok(has_exited);
        }
        let open = outputs.iter_mut().filter(|output| output.pipe.is_some());
        for (output, is_readable) in open.zip(&ready[2..]) {
            if *is_readable {
                output.read();
            }
        }
    }
}

/// One of a command's output streams.
struct OutputPipe<'a> {
    /// Gone once it has closed.
    pipe: Option<PipeReader>,
    capture: Capture<'a>,
    buffer: Vec<u8>,
    is_widened: bool,
    /// The length of the output when the owner last heard of it.
    reported: u64,
}

impl<'a> OutputPipe<'a> {
    fn new(pipe: PipeReader, capture: Capture<'a>) -> Self {
        Self { pipe: Some(pipe), capture, buffer: vec![0; 4096], is_widened: false, reported: 0 }
    }

    fn report_progress(&mut self) -> Frame<Reply> {
        self.reported = self.capture.total;
        let tail = self.capture.last(PROGRESS_BYTES + MARGIN);
        Frame { header: Reply::Progress { cut: self.capture.total > tail.len() as u64 }, body: tail }
    }

    fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        let Ok(count @ 1..) = pipe.read(&mut self.buffer) else {
            self.pipe = None;
            return;
        };
        let before = self.capture.total;
        self.capture.push(&self.buffer[..count]);
        if before < FLOOD && self.capture.total >= FLOOD {
            self.is_widened = os::widen_pipe(&*pipe);
        }
        if self.is_widened && count < self.buffer.len() {
            // Letting the pipe fill spares the command from waking this thread at each of its writes.
            thread::sleep(Duration::from_micros(200));
        }
        if count == self.buffer.len() && count < 128 << 10 {
            self.buffer.resize(count * 2, 0);
        }
    }

    /// Takes what the command wrote before it ended, and no more: a child may hold the pipe for ever.
    fn into_capture(mut self) -> Capture<'a> {
        let waiting = self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        let end = self.capture.total + waiting;
        while self.pipe.is_some() && self.capture.total < end {
            self.read();
        }
        if self.pipe.as_ref().is_some_and(|pipe| is_ready(pipe, Duration::ZERO).unwrap_or(false)) {
            self.read();
        }
        if let Some(mut pipe) = self.pipe {
            // Closing it would kill a background server the next time that it logs.
            let _ = thread::Builder::new().spawn(move || relay(&mut pipe, &mut io::sink()));
        }
        self.capture
    }
}
