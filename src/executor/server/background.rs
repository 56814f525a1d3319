//! Background programs. Each has an executor to itself, which writes its output to a *spool*: a temporary folder
//! through which any executor on that machine can follow or stop it, also once its owner is gone.
//!
//! Input does not go through the spool, since that would let one sandbox type into another.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::{self, Child};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::fs::{CWD, FileType, Mode, OFlags};
use rustix::process::{Pid, Signal};

use super::place::Place;
use super::run::{cannot_run, prepare, ready};
use super::{Asked, Server, linux};
use crate::executor::protocol::{MARGIN, OUTPUT, ProcessState, Seen, Watch};
use crate::executor::{Command, Error};

/// Beside its output, a spool holds the exit status, once there is one; and a named pipe that is open for as long as
/// the program runs, and stops it when written to.
const STATUS: &str = "status";
const STOP: &str = "stop";

/// At least this much of the latest output stays on disk, and at most twice as much.
const KEPT: u64 = 16 << 20;

/// The time between asking a program to stop and killing it.
const GRACE: Duration = Duration::from_secs(5);

/// How long a program has to be silent to count as having said its piece.
const QUIET: Duration = Duration::from_millis(200);

/// This executor's background program.
#[derive(Default)]
pub struct Background {
    input: OnceLock<mpsc::SyncSender<Vec<u8>>>,
    keeper: Mutex<Option<JoinHandle<()>>>,
    kept: AtomicBool,
}

impl Background {
    /// Queues input, since a program that does not read must not hold up its caller.
    pub fn send(&self, input: Vec<u8>) -> Result<(), Error> {
        let sent = self.input.get().is_some_and(|queue| queue.try_send(input).is_ok());
        if sent { Ok(()) } else { Err(Error::Failed("the process is not reading its input".into())) }
    }

    /// Lets the program, and its spool, outlast the owner.
    pub fn keep(&self) {
        self.kept.store(true, Ordering::Relaxed);
    }

    pub fn is_kept(&self) -> bool {
        self.kept.load(Ordering::Relaxed)
    }

    /// Waits for a kept program to end.
    pub fn linger(&self) {
        if let Some(keeper) = self.keeper.lock().take().filter(|_| self.is_kept()) {
            let _ = keeper.join();
        }
    }
}

/// Starts the program, and gives its spool.
pub fn start(server: &Arc<Server>, command: &Command, pty: bool) -> Result<PathBuf, Error> {
    let failed = |error| cannot_run(command, &error);
    let mut process = prepare(&server.place, command)?;
    let spool = server.place.scratch().map_err(failed)?.to_owned();
    let (report, started) = mpsc::channel();
    let keeping = server.clone();
    let folder = spool.clone();
    let keeper = thread::Builder::new().spawn(move || {
        let keeper = Keeper::start(&keeping, &folder, process.env("PYTHONUNBUFFERED", "1"), pty);
        drop(process);
        match keeper {
            Ok(keeper) => drop((report.send(Ok(())), keeper.keep(&keeping, &folder))),
            Err(error) => drop(report.send(Err(error))),
        }
    });
    *server.background.keeper.lock() = Some(keeper.map_err(failed)?);
    started.recv().map_err(io::Error::other).flatten().map_err(failed)?;
    Ok(spool)
}

struct Keeper {
    child: Child,
    /// Gone once it has closed.
    output: Option<File>,
    log: File,
    logged: u64,
    stop: File,
}

impl Keeper {
    fn start(server: &Server, spool: &Path, process: &mut process::Command, pty: bool) -> io::Result<Self> {
        let log = File::create_new(spool.join(OUTPUT))?;
        rustix::fs::mknodat(CWD, spool.join(STOP), FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?;
        let stop = File::options().read(true).write(true).open(spool.join(STOP))?;
        let (child, input, output): (_, OwnedFd, OwnedFd) = if pty {
            let (terminal, device) = pty_process::blocking::open().map_err(io::Error::other)?;
            terminal.resize(pty_process::Size::new(50, 200)).map_err(io::Error::other)?;
            let variables = process.get_envs().filter_map(|(name, value)| Some((name, value?)));
            let on_terminal = pty_process::blocking::Command::new(process.get_program()).args(process.get_args());
            let on_terminal = on_terminal.current_dir(&server.place.workspace).env_clear().envs(variables);
            let child =
                server.family.start(|| on_terminal.env("TERM", "dumb").spawn(device).map_err(io::Error::other))?;
            (child, terminal.as_fd().try_clone_to_owned()?, terminal.into())
        } else {
            let (stdin, input) = io::pipe()?;
            let (output, stdout) = io::pipe()?;
            process.stdin(stdin).stderr(stdout.try_clone()?).stdout(stdout);
            (server.family.start(|| process.spawn())?, input.into(), output.into())
        };
        let (queue, queued) = mpsc::sync_channel::<Vec<u8>>(16);
        let mut input = File::from(input);
        thread::Builder::new().spawn(move || queued.iter().try_for_each(|bytes| input.write_all(&bytes)))?;
        server.background.input.get_or_init(|| queue);
        Ok(Self { child, output: Some(output.into()), log, logged: 0, stop })
    }

    /// Records the output until the program ends or is stopped, and then its exit status.
    fn keep(mut self, server: &Server, spool: &Path) -> io::Result<()> {
        let exit = linux::exit_notice(&self.child)?;
        let leader = Pid::from_child(&self.child);
        let mut buffer = vec![0; 64 << 10];
        let mut stopping: Option<Instant> = None;
        while let Some(patience) = stopping.map_or(Some(Duration::MAX), |since| GRACE.checked_sub(since.elapsed())) {
            let watched = [exit.as_fd(), self.stop.as_fd()].into_iter().chain(self.output.as_ref().map(File::as_fd));
            match ready(&watched.collect::<Vec<_>>(), patience)?[..] {
                // A shell dies at once when asked to, while the program that it ran may still be saving its work.
                [true, ..] if stopping.is_none() || self.output.is_none() => break,
                [_, true, ..] => {
                    let _ = self.stop.read(&mut buffer);
                    let _ = rustix::process::kill_process_group(leader, Signal::TERM);
                    stopping.get_or_insert_with(Instant::now);
                }
                [_, _, true] => self.record(&mut buffer),
                _ => thread::sleep(Duration::from_millis(10)),
            }
        }
        server.family.end(leader);
        while self.output.as_ref().is_some_and(|it| ready(&[it.as_fd()], QUIET).is_ok_and(|ready| ready[0])) {
            self.record(&mut buffer);
        }
        fs::write(spool.join(STATUS), server.family.wait(&mut self.child)?.to_string())
    }

    fn record(&mut self, buffer: &mut [u8]) {
        let Some(Ok(count @ 1..)) = self.output.as_mut().map(|it| it.read(buffer)) else { return self.output = None };
        // A full disk costs output, not the program.
        if self.log.write_all_at(&buffer[..count], self.logged).is_ok() {
            let laps = self.logged / KEPT;
            self.logged += count as u64;
            if laps > 0 && self.logged / KEPT > laps {
                linux::free_start(&self.log, laps * KEPT);
            }
        }
    }
}

/// How the program of `spool` is doing.
pub fn state(spool: &Path) -> ProcessState {
    if open(spool, STOP, OFlags::WRONLY).is_ok() {
        return ProcessState::Running;
    }
    let mut status = String::new();
    let read = open(spool, STATUS, OFlags::RDONLY).and_then(|file| file.take(16).read_to_string(&mut status));
    read.ok().and_then(|_| status.parse().ok()).map_or(ProcessState::Gone, ProcessState::Exited)
}

/// Asks the program to stop, and waits until nothing is left of it.
pub fn stop(spool: &Path) -> Result<(), Error> {
    let _ = open(spool, STOP, OFlags::WRONLY).and_then(|mut pipe| pipe.write_all(b"\n"));
    let began = Instant::now();
    while state(spool) == ProcessState::Running {
        if began.elapsed() > 3 * GRACE {
            return Err(Error::Failed("the process was killed, but has not ended yet".into()));
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// Removes a spool that is no longer wanted.
pub fn discard(spool: &Path) {
    let _ = [OUTPUT, STATUS, STOP].map(|name| fs::remove_file(spool.join(name)));
    let _ = fs::remove_dir(spool);
}

/// Waits as `watch` says, and gives the end of the output that is new.
pub fn watch(place: &Place, watch: &Watch, asked: &Asked) -> Result<(Seen, Vec<u8>), Error> {
    let pattern =
        watch.pattern.as_ref().map(|it| regex::bytes::RegexBuilder::new(it).multi_line(true).crlf(true).build());
    let pattern = pattern.transpose().map_err(|error| Error::Failed(format!("bad pattern: {error}")))?;
    let log = open(&watch.spool, OUTPUT, OFlags::RDONLY).ok();
    let read = |from: u64, to: u64| {
        let mut bytes = vec![0; to.saturating_sub(from) as usize];
        log.as_ref().and_then(|log| log.read_exact_at(&mut bytes, from).ok()).map_or(Vec::new(), |()| bytes)
    };
    let began = Instant::now();
    let mut end = watch.from;
    let mut grew = None;
    let mut searched = watch.from;
    let mut matched = false;
    let state = loop {
        let state = state(&watch.spool);
        let length = log.as_ref().and_then(|log| log.metadata().ok()).map_or(0, |it| it.len());
        if length > end {
            end = length;
            grew = Some(Instant::now());
            if let Some(pattern) = &pattern {
                let from = searched.max(end.saturating_sub(KEPT));
                let fresh = read(from, end);
                matched = pattern.is_match(&fresh);
                // The last line may not be whole yet, so it is searched again.
                let whole = memchr::memrchr(b'\n', &fresh).map_or(0, |last| last + 1);
                searched = from + whole.max(fresh.len().saturating_sub(MARGIN)) as u64;
            }
        }
        let quiet = watch.until_quiet && grew.is_some_and(|since| since.elapsed() >= QUIET);
        let left = watch.timeout.saturating_sub(began.elapsed());
        let pause = (began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(250)).min(left);
        if state != ProcessState::Running || matched || quiet || left.is_zero() || asked.is_cancelled(pause) {
            break state;
        }
    };
    let from = watch.from.max(end.saturating_sub((watch.keep + MARGIN) as u64));
    let output = read(from, end);
    let advice = place.advice(&output, matches!(state, ProcessState::Exited(1..)));
    Ok((Seen { state, matched, end, cut: from > watch.from, advice }, output))
}

/// Commands can write in a spool, so opening its files must neither wait nor follow a link.
fn open(spool: &Path, name: &str, access: OFlags) -> io::Result<File> {
    let flags = access | OFlags::NONBLOCK | OFlags::NOFOLLOW | OFlags::CLOEXEC;
    Ok(rustix::fs::open(spool.join(name), flags, Mode::empty())?.into())
}
