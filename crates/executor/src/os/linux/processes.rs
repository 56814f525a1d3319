//! This process and its descendants.

use std::os::fd::OwnedFd;
use std::process::Child;
use std::{fs, io};

use rustix::process::{Pid, PidfdFlags, getpid};

/// Makes this process the parent of all its orphaned descendants. They fall to the main thread.
pub fn adopt_orphans() -> io::Result<()> {
    rustix::process::set_child_subreaper(Some(getpid()))?;
    // Slurm can lose track of a process with a space in its name.
    rustix::thread::set_name(c"nac-executor")?;
    Ok(())
}

/// Collects the orphans that have died. The main thread must be the caller; commands stay the children of the
/// threads that wait for them.
pub fn reap_orphans() {
    // SAFETY: waitpid accepts a null status.
    while unsafe { libc::waitpid(-1, std::ptr::null_mut(), libc::WNOHANG | libc::__WNOTHREAD) } > 0 {}
}

/// The children of all of `parent`'s threads.
pub fn children(parent: Pid) -> Vec<Pid> {
    let threads = fs::read_dir(format!("/proc/{parent}/task")).into_iter().flatten().flatten();
    let lists = threads.filter_map(|thread| fs::read_to_string(thread.path().join("children")).ok());
    lists.flat_map(|list| parse_ids(&list)).collect()
}

fn parse_ids(list: &str) -> Vec<Pid> {
    list.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect()
}

/// Becomes readable when `child` exits.
pub fn exit_notice(child: &Child) -> io::Result<OwnedFd> {
    Ok(rustix::process::pidfd_open(Pid::from_child(child), PidfdFlags::empty())?)
}

/// What the kernel says of one process.
pub struct ProcessStatus {
    pub alive: bool,
    pub group: Option<Pid>,
    /// In clock ticks since boot.
    pub started: u64,
    /// The bytes of memory that it occupies.
    pub resident: u64,
}

impl ProcessStatus {
    pub fn of(process: Pid) -> Option<Self> {
        let stat = fs::read(format!("/proc/{process}/stat")).ok()?;
        let stat = String::from_utf8_lossy(&stat);
        // The name may hold anything.
        let (_, after_name) = stat.rsplit_once(") ")?;
        let fields: Vec<_> = after_name.split(' ').collect();
        // As proc_pid_stat(5) numbers them.
        let field = |number: usize| fields.get(number - 3).copied();
        let state = field(3)?;
        let group: i32 = field(5)?.parse().ok()?;
        let threads = field(20)?;
        let started = field(22)?.parse().ok()?;
        let resident = field(24)?.parse::<u64>().ok()? * rustix::param::page_size() as u64;
        // A process whose first thread has exited looks like a zombie while its others run on.
        let alive = !matches!(state, "Z" | "X") || threads != "1";
        Some(Self { alive, group: Pid::from_raw(group.max(0)), started, resident })
    }
}

/// The machine's memory, in bytes.
pub struct Memory {
    pub total: u64,
    pub available: u64,
}

impl Memory {
    pub fn now() -> Option<Self> {
        let table = fs::read_to_string("/proc/meminfo").ok()?;
        let bytes = |key: &str| {
            let kilobytes = table.lines().find_map(|line| line.strip_prefix(key))?.split_whitespace().next()?;
            Some(kilobytes.parse::<u64>().ok()? * 1024)
        };
        Some(Self { total: bytes("MemTotal:")?, available: bytes("MemAvailable:")? })
    }
}

/// When memory runs out, has the kernel kill the largest of this process and its descendants before any other.
pub fn be_killed_first() {
    let _ = fs::write("/proc/self/oom_score_adj", "1000");
}

/// Keeps descriptors that the owner inherited from reaching commands, since an open file is past every rule.
pub fn withhold_descriptors() {
    // SAFETY: this closes nothing; it only marks descriptors to be closed by a later exec.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

/// Gives back the memory that setting up took, which thousands of idle executors would otherwise each hold on to.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this releases only pages that the allocator holds free.
    unsafe {
        libc::malloc_trim(0)
    };
}
