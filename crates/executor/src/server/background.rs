//! Background programs. Each has an executor to itself, which writes its output to a [`Spool`].

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::fs::FileExt;
use std::process::{self, Child};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, SyncSender};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal};

use super::descendants::Descendants;
use super::environment::Environment;
use super::pause;
use super::spawn::{cannot_run, prepare};
use crate::command::Command;
use crate::error::Error;
use crate::os;
use crate::poll::{is_ready, ready};
use crate::spool::{ProcessState, Spool};

/// At least this much of the latest output stays on disk, and at most twice as much.
pub const LOG_KEPT: u64 = 16 << 20;

/// The time between asking a program to stop and killing it.
const GRACE: Duration = Duration::from_secs(5);

/// How long more output is waited for once the program has been killed.
const LAST_OUTPUT: Duration = Duration::from_millis(200);

/// This executor's background program.
#[derive(Default)]
pub struct Background {
    input: OnceLock<SyncSender<Vec<u8>>>,
    supervisor: Mutex<Option<JoinHandle<()>>>,
    kept: AtomicBool,
    spool: OnceLock<Spool>,
}

impl Background {
    /// Starts the program, and gives its spool.
    pub fn start(
        &self,
        environment: &Environment,
        descendants: &Arc<Descendants>,
        command: &Command,
        pty: bool,
    ) -> Result<Spool, Error> {
        let failed = |error| cannot_run(command, &error);
        let mut process = prepare(environment, command)?;
        process.env("PYTHONUNBUFFERED", "1");
        let spool = Spool(environment.scratch().map_err(failed)?.to_owned());
        let (report, started) = mpsc::channel();
        // The thread that starts a command must be the one that waits for it.
        let supervise = {
            let descendants = descendants.clone();
            let spool = spool.clone();
            move || match Supervisor::start(descendants, spool, process, pty) {
                Ok((supervisor, input)) => {
                    let _ = report.send(Ok(input));
                    // Without a status in its spool, the program counts as gone.
                    let _ = supervisor.run();
                }
                Err(error) => {
                    let _ = report.send(Err(error));
                }
            }
        };
        let supervisor = thread::Builder::new().spawn(supervise).map_err(failed)?;
        *self.supervisor.lock() = Some(supervisor);
        let input = started.recv().map_err(io::Error::other).flatten().map_err(failed)?;
        let _ = self.input.set(input);
        let _ = self.spool.set(spool.clone());
        Ok(spool)
    }

    /// Queues input, since a program that does not read must not hold up its caller.
    pub fn send(&self, input: Vec<u8>) -> Result<(), Error> {
        let not_reading = || Error::Failed("the process is not reading its input".into());
        let queue = self.input.get().ok_or_else(not_reading)?;
        queue.try_send(input).map_err(|_| not_reading())
    }

    /// Lets the program, and its spool, outlast the owner.
    pub fn keep(&self, descendants: &Arc<Descendants>) -> Result<(), Error> {
        self.kept.store(true, Ordering::Relaxed);
        let allowed = self.spool.get().map_or(Ok(()), |spool| pause::allow(spool, descendants.clone()));
        allowed.map_err(|error| Error::Failed(format!("cannot keep the process: {error}")))
    }

    pub fn is_kept(&self) -> bool {
        self.kept.load(Ordering::Relaxed)
    }

    /// Waits for a kept program to end.
    pub fn wait_if_kept(&self) {
        let supervisor = self.supervisor.lock().take();
        if let Some(supervisor) = supervisor
            && self.is_kept()
        {
            let _ = supervisor.join();
        }
    }
}

/// Asks the program of `spool` to stop, and waits until nothing is left of it.
pub fn stop(spool: &Spool) -> Result<(), Error> {
    // This fails if it has ended already.
    let _ = spool.request_stop();
    let began = Instant::now();
    while spool.local_state() == ProcessState::Running {
        if began.elapsed() > 3 * GRACE {
            return Err(Error::Failed("the process was killed, but has not ended yet".into()));
        }
        thread::sleep(Duration::from_millis(5));
    }
    Ok(())
}

/// A started program, with the executor's ends of its streams.
struct Spawned {
    child: Child,
    input: OwnedFd,
    output: OwnedFd,
}

impl Spawned {
    fn on_pipes(descendants: &Descendants, mut process: process::Command) -> io::Result<Self> {
        let (stdin, input) = io::pipe()?;
        let (output, stdout) = io::pipe()?;
        process.stdin(stdin).stderr(stdout.try_clone()?).stdout(stdout);
        let child = descendants.start(|| process.spawn())?;
        Ok(Self { child, input: input.into(), output: output.into() })
    }

    fn on_terminal(descendants: &Descendants, process: process::Command) -> io::Result<Self> {
        let (terminal, device) = pty_process::blocking::open().map_err(io::Error::other)?;
        terminal.resize(pty_process::Size::new(50, 200)).map_err(io::Error::other)?;
        let variables = process.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let mut command = pty_process::blocking::Command::new(process.get_program()).args(process.get_args());
        command = command.env_clear().envs(variables).env("TERM", "dumb");
        if let Some(folder) = process.get_current_dir() {
            command = command.current_dir(folder);
        }
        let child = descendants.start(|| command.spawn(device).map_err(io::Error::other))?;
        Ok(Self { child, input: terminal.as_fd().try_clone_to_owned()?, output: terminal.into() })
    }
}

/// Logs a program's output, stops it when asked, and records how it ended.
struct Supervisor {
    descendants: Arc<Descendants>,
    spool: Spool,
    child: Child,
    /// Gone once it has closed.
    output: Option<File>,
    log: File,
    logged: u64,
    stop_requests: File,
}

impl Supervisor {
    /// Starts `process`, and also gives the queue for its input.
    fn start(
        descendants: Arc<Descendants>,
        spool: Spool,
        process: process::Command,
        pty: bool,
    ) -> io::Result<(Self, SyncSender<Vec<u8>>)> {
        let log = File::create_new(spool.log())?;
        let stop_requests = spool.create_stop_pipe()?;
        let Spawned { child, input, output } =
            if pty { Spawned::on_terminal(&descendants, process)? } else { Spawned::on_pipes(&descendants, process)? };
        let (queue, queued) = mpsc::sync_channel::<Vec<u8>>(16);
        let mut input = File::from(input);
        thread::Builder::new().spawn(move || {
            for bytes in queued {
                if input.write_all(&bytes).is_err() {
                    break;
                }
            }
        })?;
        let supervisor = Self { descendants, spool, child, output: Some(output.into()), log, logged: 0, stop_requests };
        Ok((supervisor, queue))
    }

    /// Records the output until the program ends or is stopped, and then its exit status.
    fn run(mut self) -> io::Result<()> {
        let exit = os::exit_notice(&self.child)?;
        let leader = Pid::from_child(&self.child);
        let mut buffer = vec![0; 64 << 10];
        let mut stopping_since: Option<Instant> = None;
        loop {
            let timeout = stopping_since.map_or(Duration::MAX, |since| GRACE.saturating_sub(since.elapsed()));
            if timeout.is_zero() {
                break;
            }
            let mut watched = vec![exit.as_fd(), self.stop_requests.as_fd()];
            watched.extend(self.output.as_ref().map(File::as_fd));
            let ready = ready(&watched, timeout)?;
            let has_exited = ready[0];
            let is_asked_to_stop = ready[1];
            let has_output = ready.get(2) == Some(&true);
            // A shell dies at once when asked to, while the program that it ran may still be saving its work.
            if has_exited && (stopping_since.is_none() || self.output.is_none()) {
                break;
            } else if is_asked_to_stop {
                let _ = self.stop_requests.read(&mut buffer);
                let _ = rustix::process::kill_process_group(leader, Signal::TERM);
                stopping_since.get_or_insert_with(Instant::now);
            } else if has_output {
                self.record(&mut buffer);
            } else {
                thread::sleep(Duration::from_millis(10));
            }
        }
        self.descendants.kill(leader);
        while self.output.as_ref().is_some_and(|output| is_ready(output, LAST_OUTPUT).unwrap_or(false)) {
            self.record(&mut buffer);
        }
        let code = self.descendants.wait(&mut self.child)?;
        self.spool.write_status(code)
    }

    fn record(&mut self, buffer: &mut [u8]) {
        let Some(output) = &mut self.output else { return };
        let Ok(count @ 1..) = output.read(buffer) else {
            self.output = None;
            return;
        };
        // A full disk costs output, not the program.
        if self.log.write_all_at(&buffer[..count], self.logged).is_ok() {
            let full_parts = self.logged / LOG_KEPT;
            self.logged += count as u64;
            if full_parts > 0 && self.logged / LOG_KEPT > full_parts {
                os::free_start(&self.log, full_parts * LOG_KEPT);
            }
        }
    }
}
