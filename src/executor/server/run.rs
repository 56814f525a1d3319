//! Running a command to its end.

use std::fs::File;
use std::io::{self, BufReader, PipeReader, Read, Seek, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, Child, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::Pid;
use tempfile::NamedTempFile;

use super::capture::Capture;
use super::paths::which;
use super::place::Place;
use super::{Asked, Server, done, linux};
use crate::executor::protocol::{Exit, MARGIN, Reply};
use crate::executor::{Command, Error};
use crate::text;

/// How often the owner hears of new output, and how much of it.
const PROGRESS: (Duration, usize) = (Duration::from_millis(500), 1000);

/// An output longer than this is read in larger pieces.
const FLOOD: u64 = 1 << 20;

/// Runs `command` until its own process exits, its time is up, or it is cancelled.
pub fn run(server: &Server, command: &Command, asked: Asked) -> Result<(Exit, Vec<u8>), Error> {
    let place = &server.place;
    let mut process = prepare(place, command)?;
    let failed = |error| cannot_run(command, &error);
    let _files = give_files(place, command, &asked.body, &mut process).map_err(failed)?;
    let mut taps = tap(place, command, &mut process).map_err(failed)?;
    let mut child = server.family.start(|| process.spawn()).map_err(failed)?;
    drop(process);

    let exited = follow(server, &child, &mut taps, command.timeout, &asked);
    if !matches!(exited, Ok(true)) {
        server.family.end(Pid::from_child(&child));
    }
    let code = server.family.wait(&mut child).map_err(failed)?;
    let code = exited.map_err(failed)?.then_some(code);

    let mut body = Vec::new();
    let mut errors_from = 0;
    let finish = |tap: Tap| {
        errors_from = body.len();
        tap.finish().finish(&mut body)
    };
    let streams = taps.into_iter().map(finish).collect();
    let advice = place.advice(&body[errors_from..], code != Some(0));
    Ok((Exit { code, streams, advice, background: server.family.has_orphans() }, body))
}

/// Answers the setup, then lets `command` have the stream. Gives its exit status.
pub fn attach(server: &Server, command: &Command, mut input: BufReader<File>) -> Result<i32, Error> {
    let failed = |error| cannot_run(command, &error);
    let mut process = prepare(&server.place, command)?;
    let (leash, hand) = io::pipe().map_err(failed)?;
    let mut child =
        server.family.start(|| process.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()).map_err(failed)?;
    server.reply(0, done(()));

    let mut output = server.output.lock().try_clone().map_err(failed)?;
    let (Some(mut stdin), Some(mut stdout)) = (child.stdin.take(), child.stdout.take()) else { return Ok(1) };
    let relaying = thread::spawn(move || relay(&mut stdout, &mut output));
    thread::spawn(move || (relay(&mut input, &mut stdin), drop(hand)));
    let exit = linux::exit_notice(&child).map_err(failed)?;
    ready(&[exit.as_fd(), leash.as_fd()], Duration::MAX).map_err(failed)?;
    // With its input closed, a well-made server saves what it must and leaves.
    ready(&[exit.as_fd()], Duration::from_millis(500)).map_err(failed)?;
    server.family.end(Pid::from_child(&child));
    let code = server.family.wait(&mut child).map_err(failed)?;
    let _ = relaying.join();
    Ok(code)
}

/// Copies as bytes arrive. `io::copy` may splice, which holds a pipe's lock while it waits for a socket.
pub fn relay(from: &mut impl Read, to: &mut impl Write) {
    let mut buffer = [0; 16 << 10];
    loop {
        match from.read(&mut buffer) {
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Ok(count @ 1..) if to.write_all(&buffer[..count]).is_ok() => {}
            _ => return,
        }
    }
}

/// The process for `command`, leading a group of its own, with its streams yet to be chosen.
pub fn prepare(place: &Place, command: &Command) -> Result<process::Command, Error> {
    let dir = place.path(command.dir.as_deref().unwrap_or_default());
    if !dir.is_dir() {
        return Err(Error::Missing(dir.display().to_string()));
    }
    let mut env = place.env.clone();
    env.insert("PWD".into(), dir.components().as_path().display().to_string());
    env.extend(command.env.clone());
    let mut process;
    match (&command.line, command.words.split_first()) {
        (Some(line), _) => {
            let bash = which("bash", &env);
            process = process::Command::new(bash.as_deref().unwrap_or(Path::new("/bin/sh")));
            if bash.is_some() {
                // In an SSH session bash would read `~/.bashrc`, and set the withheld variables again.
                process.arg0("bash").arg("--norc");
            }
            process.arg("-c").arg(line);
        }
        (None, Some((name, arguments))) => {
            let program = if name.contains('/') { Some(dir.join(name)) } else { which(name, &env) };
            let unknown = || Error::Failed(format!("cannot run `{name}`: there is no such program on the PATH"));
            process = process::Command::new(program.ok_or_else(unknown)?);
            process.args(arguments);
        }
        (None, None) => return Err(Error::Failed("the command is empty".into())),
    }
    process.current_dir(dir).env_clear().envs(env).process_group(0);
    Ok(process)
}

pub fn cannot_run(command: &Command, error: &io::Error) -> Error {
    let fix = if error.kind() == io::ErrorKind::ArgumentListTooLong { "; put long text in a file first" } else { "" };
    Error::Failed(format!("cannot run `{}`: {error}{fix}", text::preview(&command.to_string(), 80)))
}

/// Waits until one of `watched` is readable or closed, and tells which are.
pub fn ready(watched: &[std::os::fd::BorrowedFd], patience: Duration) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = watched.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let patience = Timespec::try_from(patience).ok();
    rustix::io::retry_on_intr(|| poll(&mut polled, patience.as_ref()))?;
    Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect())
}

/// Hands the command its input and its files. The files last until the result is dropped.
fn give_files(
    place: &Place,
    command: &Command,
    input: &[u8],
    process: &mut process::Command,
) -> io::Result<Vec<NamedTempFile>> {
    let holding = |bytes: &[u8]| {
        let mut file = NamedTempFile::new_in(place.scratch()?)?;
        file.write_all(bytes).and_then(|()| file.rewind()).map(|()| file)
    };
    process.stdin(if input.is_empty() { Stdio::null() } else { holding(input)?.into_file().into() });
    let give = |(variable, text): (&String, &String)| {
        let file = holding(text.as_bytes())?;
        process.env(variable, file.path());
        Ok(file)
    };
    command.files.iter().map(give).collect()
}

fn tap<'a>(place: &'a Place, command: &Command, process: &mut process::Command) -> io::Result<Vec<Tap<'a>>> {
    let (stdout, writer) = io::pipe()?;
    let (stderr, errors) =
        if command.merged { (None, writer.try_clone()?) } else { io::pipe().map(|(from, to)| (Some(from), to))? };
    process.stdout(writer).stderr(errors);
    let tap = |pipe| {
        let capture = Capture::new(command.keep, command.logged.then_some(place));
        Tap { pipe: Some(pipe), capture, buffer: vec![0; 4096], wide: false }
    };
    Ok([stdout].into_iter().chain(stderr).map(tap).collect())
}

/// Gathers output, and gives whether the command exited by itself.
fn follow(
    server: &Server,
    child: &Child,
    taps: &mut [Tap],
    timeout: Option<Duration>,
    asked: &Asked,
) -> io::Result<bool> {
    let exit = linux::exit_notice(child)?;
    let began = Instant::now();
    let mut told_at = began;
    let mut told = vec![0; taps.len()];
    loop {
        let Some(left) = timeout.unwrap_or(Duration::MAX).checked_sub(began.elapsed()) else { return Ok(false) };
        let news = taps.iter().zip(&told).position(|(tap, told)| tap.capture.total > *told);
        let mut patience = left;
        if let Some(index) = news {
            patience = PROGRESS.0.saturating_sub(told_at.elapsed()).min(left);
            if patience.is_zero() {
                let capture = &taps[index].capture;
                let tail = capture.last(PROGRESS.1 + MARGIN);
                server.reply(asked.id, Ok((Reply::Progress { cut: capture.total > tail.len() as u64 }, tail)));
                told_at = Instant::now();
                told[index] = capture.total;
            }
        }
        let pipes = taps.iter().filter_map(|tap| Some(tap.pipe.as_ref()?.as_fd()));
        let watched: Vec<_> = [exit.as_fd(), asked.cancelled.as_fd()].into_iter().chain(pipes).collect();
        let ready = ready(&watched, patience)?;
        if ready[0] || ready[1] {
            return Ok(ready[0]);
        }
        for (tap, _) in taps.iter_mut().filter(|tap| tap.pipe.is_some()).zip(&ready[2..]).filter(|(_, ready)| **ready) {
            tap.read();
        }
    }
}

/// One of a command's output streams.
struct Tap<'a> {
    /// Gone once it has closed.
    pipe: Option<PipeReader>,
    capture: Capture<'a>,
    buffer: Vec<u8>,
    wide: bool,
}

impl<'a> Tap<'a> {
    fn read(&mut self) {
        let Some(pipe) = &mut self.pipe else { return };
        let Ok(count @ 1..) = pipe.read(&mut self.buffer) else { return self.pipe = None };
        let before = self.capture.total;
        self.capture.push(&self.buffer[..count]);
        if before < FLOOD && self.capture.total >= FLOOD {
            self.wide = linux::widen(&*pipe);
        }
        if self.wide && count < self.buffer.len() {
            // Letting the pipe fill spares the command from waking this thread at each of its writes.
            thread::sleep(Duration::from_micros(200));
        }
        if count == self.buffer.len() && count < 128 << 10 {
            self.buffer.resize(count * 2, 0);
        }
    }

    /// Takes what the command wrote before it ended, and no more: a child may hold the pipe for ever.
    fn finish(mut self) -> Capture<'a> {
        let waiting = self.pipe.as_ref().and_then(|pipe| rustix::io::ioctl_fionread(pipe).ok()).unwrap_or(0);
        let end = self.capture.total + waiting;
        while self.pipe.is_some() && self.capture.total < end {
            self.read();
        }
        if self.pipe.as_ref().is_some_and(|pipe| ready(&[pipe.as_fd()], Duration::ZERO).is_ok_and(|ready| ready[0])) {
            self.read();
        }
        if let Some(mut pipe) = self.pipe {
            // Closing it would kill a background server the next time that it logs.
            let _ = thread::Builder::new().spawn(move || relay(&mut pipe, &mut io::sink()));
        }
        self.capture
    }
}
