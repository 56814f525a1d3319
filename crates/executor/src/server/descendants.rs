//! Keeping hold of every process that commands start.
//!
//! A process that detaches itself becomes the executor's child, so walking down from the executor finds them all.

use std::collections::HashSet;
use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::Child;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rustix::process::{Pid, Signal, WaitOptions, getpid, kill_process, kill_process_group};

use crate::os::{self, ProcessStatus};

/// A process that is stuck in the kernel cannot be killed, and must not hold up the rest for ever.
const KILL_TIMEOUT: Duration = Duration::from_secs(5);

/// The processes that one executor started.
#[derive(Default)]
pub struct Descendants {
    /// Whether this process is the executor's own, so that all of its descendants belong to it.
    adopts: bool,
    commands: Mutex<Commands>,
}

/// Each command leads a process group.
#[derive(Default)]
struct Commands {
    running: HashSet<Pid>,
    ever_started: HashSet<Pid>,
    closed: bool,
}

impl Descendants {
    /// Makes this process the parent of all its orphaned descendants.
    pub fn adopt() -> io::Result<Self> {
        os::adopt_orphans()?;
        Ok(Self { adopts: true, commands: Mutex::default() })
    }

    /// Starts a command that leads a process group. The calling thread must stay until it has called `wait`.
    pub fn start(&self, spawn: impl FnOnce() -> io::Result<Child>) -> io::Result<Child> {
        let mut commands = self.commands.lock();
        if commands.closed {
            return Err(io::Error::other("the executor is closing"));
        }
        let child = spawn()?;
        commands.running.insert(Pid::from_child(&child));
        commands.ever_started.insert(Pid::from_child(&child));
        Ok(child)
    }

    /// Collects a command that has ended, and gives its exit status as a shell would.
    pub fn wait(&self, child: &mut Child) -> io::Result<i32> {
        if !self.adopts {
            // Nothing could find its background children later.
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        }
        self.commands.lock().running.remove(&Pid::from_child(child));
        let status = child.wait()?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }

    /// Kills one command with all that it started.
    pub fn kill(&self, command: Pid) {
        let started = ProcessStatus::of(command).map(|status| status.started);
        kill_trees(|| {
            let mut roots = if self.adopts { os::children(getpid()) } else { Vec::new() };
            roots.retain(|orphan| self.belongs_to(*orphan, command, started));
            roots.push(command);
            roots
        });
        let _ = kill_process_group(command, Signal::KILL);
    }

    /// An orphan counts as a command's if it is in its group, or is younger and not in another command's group.
    fn belongs_to(&self, orphan: Pid, command: Pid, command_started: Option<u64>) -> bool {
        let Some(status) = ProcessStatus::of(orphan) else { return false };
        if status.group == Some(command) {
            return true;
        }
        let Some(command_started) = command_started else { return false };
        // Within one tick of the clock, the ids tell the order.
        let is_younger = (status.started, orphan.as_raw_pid()) > (command_started, command.as_raw_pid());
        is_younger && !status.group.is_some_and(|group| self.commands.lock().ever_started.contains(&group))
    }

    /// Kills all that commands have left running.
    pub fn kill_leftovers(&self) {
        kill_trees(|| self.roots(&self.commands.lock()));
    }

    /// All of them, parents first.
    pub fn all(&self) -> Vec<Pid> {
        let mut all = vec![];
        self.walk(|process| all.push(process));
        all
    }

    /// Stops them all, and gives them, parents first.
    pub fn pause(&self) -> Vec<Pid> {
        let mut paused = vec![];
        let mut seen = HashSet::new();
        // Any of them may fork until it is stopped.
        loop {
            let known = seen.len();
            self.walk(|process| {
                if seen.insert(process) && kill_process(process, Signal::STOP).is_ok() {
                    paused.push(process);
                }
            });
            if seen.len() == known {
                return paused;
            }
        }
    }

    fn walk(&self, mut visit: impl FnMut(Pid)) {
        let mut pending = self.roots(&self.commands.lock());
        while let Some(process) = pending.pop() {
            visit(process);
            pending.extend(os::children(process));
        }
    }

    /// Lets `paused` go on, children first, so that no shell sees its job stopped.
    pub fn resume(paused: &[Pid]) {
        for process in paused.iter().rev() {
            let _ = kill_process(*process, Signal::CONT);
        }
    }

    fn roots(&self, commands: &Commands) -> Vec<Pid> {
        if self.adopts { os::children(getpid()) } else { commands.running.iter().copied().collect() }
    }

    /// Kills everything, and lets nothing start any more.
    pub fn kill_all(&self) {
        let mut commands = self.commands.lock();
        commands.closed = true;
        kill_trees(|| self.roots(&commands));
        for command in &commands.running {
            let _ = kill_process_group(*command, Signal::KILL);
        }
        if self.adopts {
            // Whoever would inherit the dead may be slow to collect them.
            while let Ok(Some(_)) = rustix::process::wait(WaitOptions::NOHANG) {}
        }
    }
}

/// Kills `roots` and their descendants until none is alive, since any of them may fork meanwhile.
fn kill_trees(roots: impl Fn() -> Vec<Pid>) {
    let began = Instant::now();
    // A process that moves to a new parent during a walk can be missed by it, but not by the next as well.
    let mut empty_walks = 0;
    while empty_walks < 2 && began.elapsed() < KILL_TIMEOUT {
        let mut pending = roots();
        let mut killed_any = false;
        while let Some(process) = pending.pop() {
            pending.extend(os::children(process));
            if is_alive(process) && kill_process(process, Signal::KILL).is_ok() {
                killed_any = true;
            }
        }
        if killed_any {
            empty_walks = 0;
            std::thread::sleep(Duration::from_millis(1) + began.elapsed() / 4);
        } else {
            empty_walks += 1;
        }
    }
}

fn is_alive(process: Pid) -> bool {
    ProcessStatus::of(process).is_some_and(|status| status.alive)
}
