//! Keeping hold of every process that commands start.
//!
//! The executor is a subreaper, so a process that detaches itself becomes its child, and walking down from the
//! executor finds them all.

use std::collections::HashSet;
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::{Duration, Instant};
use std::{fs, io};

use parking_lot::Mutex;
use rustix::process::{Pid, PidfdFlags, Signal, getpid, kill_process, kill_process_group};

/// A process that is stuck in the kernel cannot be killed, and must not hold up the rest for ever.
const STUCK: Duration = Duration::from_secs(5);

/// The processes that one executor started.
#[derive(Default)]
pub struct Family {
    /// Whether this process is the executor's own, so that all of its descendants belong to it.
    adopts: bool,
    commands: Mutex<Commands>,
}

/// Each command leads a process group.
#[derive(Default)]
struct Commands {
    running: HashSet<Pid>,
    ever: HashSet<Pid>,
    closed: bool,
}

impl Family {
    /// Makes this process the parent of all its orphaned descendants.
    pub fn adopt() -> io::Result<Self> {
        rustix::process::set_child_subreaper(Some(getpid()))?;
        // Slurm can lose track of a process with a space in its name.
        rustix::thread::set_name(c"nac-executor")?;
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
        commands.ever.insert(Pid::from_child(&child));
        Ok(child)
    }

    /// Collects a command that has ended, and gives its exit status as a shell would.
    pub fn wait(&self, child: &mut Child) -> io::Result<i32> {
        use std::os::unix::process::ExitStatusExt;
        if !self.adopts {
            // Nothing could find its background children later.
            let _ = kill_process_group(Pid::from_child(child), Signal::KILL);
        }
        self.commands.lock().running.remove(&Pid::from_child(child));
        let status = child.wait()?;
        Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or(0)))
    }

    /// Kills one command with all that it started. An orphan counts as its own if it is younger than the command,
    /// and not in another command's group.
    pub fn end(&self, command: Pid) {
        let born = Status::of(command).map(|status| (status.born, command.as_raw_pid()));
        let its_own = |orphan: &Pid| {
            Status::of(*orphan).is_some_and(|Status { group, born: then, .. }| {
                let younger = born.is_some_and(|born| (then, orphan.as_raw_pid()) > born);
                group == Some(command) || (younger && !group.is_some_and(|it| self.commands.lock().ever.contains(&it)))
            })
        };
        let orphans = || if self.adopts { children(getpid()) } else { Vec::new() };
        kill_trees(|| orphans().into_iter().filter(its_own).chain([command]).collect());
        let _ = kill_process_group(command, Signal::KILL);
    }

    /// Whether a command that has ended left a process running. Those fall to the main thread.
    pub fn has_orphans(&self) -> bool {
        let listed = || fs::read_to_string(format!("/proc/self/task/{}/children", getpid())).unwrap_or_default();
        let alive = |orphan: &str| Status::of(Pid::from_raw(orphan.parse().ok()?)?).map(|status| status.alive);
        self.adopts && listed().split_whitespace().any(|orphan| alive(orphan) == Some(true))
    }

    /// Kills everything, and lets nothing start any more.
    pub fn end_all(&self) {
        let mut commands = self.commands.lock();
        commands.closed = true;
        kill_trees(|| if self.adopts { children(getpid()) } else { commands.running.iter().copied().collect() });
        for command in &commands.running {
            let _ = kill_process_group(*command, Signal::KILL);
        }
        // Whoever would inherit the dead may be slow to collect them.
        while self.adopts && matches!(rustix::process::wait(rustix::process::WaitOptions::NOHANG), Ok(Some(_))) {}
    }
}

/// Becomes readable when `child` exits.
pub fn exit_notice(child: &Child) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty())?)
}

/// Collects the orphans that have died. They fall to the main thread, which must be the caller; commands stay the
/// children of the threads that wait for them.
pub fn reap_orphans() {
    // SAFETY: waitpid accepts a null status.
    while unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG | libc::__WNOTHREAD) } > 0 {}
}

/// Kills `roots` and their descendants until none is alive, since any of them may fork meanwhile.
fn kill_trees(roots: impl Fn() -> Vec<Pid>) {
    let began = Instant::now();
    // A process that moves to a new parent during a walk can be missed by it, but not by the next as well.
    let mut quiet = 0;
    while quiet < 2 && began.elapsed() < STUCK {
        let mut pending = roots();
        quiet += 1;
        while let Some(process) = pending.pop() {
            pending.extend(children(process));
            let alive = Status::of(process).is_some_and(|status| status.alive);
            if alive && kill_process(process, Signal::KILL).is_ok() {
                quiet = 0;
            }
        }
        if quiet == 0 {
            std::thread::sleep(Duration::from_millis(1) + began.elapsed() / 4);
        }
    }
}

fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists: String = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok()).collect();
    lists.split_whitespace().filter_map(|child| Pid::from_raw(child.parse().ok()?)).collect()
}

struct Status {
    alive: bool,
    group: Option<Pid>,
    /// In clock ticks since boot.
    born: u64,
}

impl Status {
    fn of(process: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The fields after the name, which may hold anything. The first is the third in proc_pid_stat(5).
        let fields: Vec<_> = stat.rsplit_once(") ")?.1.split(' ').collect();
        // A process whose first thread has exited looks like a zombie while its others run on.
        let alive = !matches!(*fields.first()?, "Z" | "X") || *fields.get(17)? != "1";
        let group = Pid::from_raw(fields.get(2)?.parse::<i32>().ok()?.max(0));
        Some(Self { alive, group, born: fields.get(19)?.parse().ok()? })
    }
}
