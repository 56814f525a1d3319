//! The idle copy of this program from which its executors are forked. It ends when this process does.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nac_executor::protocol::SPAWNER_ARGUMENT;
use nac_executor::{own_binary, request_fork};
use parking_lot::Mutex;
use rustix::process::Pid;

static SPAWNER: Mutex<Option<Spawner>> = Mutex::new(None);

struct Spawner {
    requests: UnixStream,
    child: Child,
}

/// Starts an executor that serves `stream`. This blocks.
pub fn fork(stream: &UnixStream) -> io::Result<Pid> {
    let mut running = SPAWNER.lock();
    // One that somebody has killed is replaced.
    running.take_if(|spawner| !matches!(spawner.child.try_wait(), Ok(None)));
    let spawner = match &mut *running {
        Some(spawner) => spawner,
        none => none.insert(Spawner::start()?),
    };
    request_fork(&spawner.requests, stream.as_fd())
}

impl Spawner {
    fn start() -> io::Result<Self> {
        let (requests, theirs) = UnixStream::pair()?;
        let mut command = Command::new(own_binary());
        // The environment travels in the settings. `LD_*` must not load a worker's files before confinement.
        command.arg0("nac").arg(SPAWNER_ARGUMENT).env_clear().current_dir("/");
        // Ctrl-C is for the owner.
        command.process_group(0);
        command.stdin(OwnedFd::from(theirs)).stdout(Stdio::null()).stderr(Stdio::null());
        Ok(Self { requests, child: command.spawn()? })
    }
}
