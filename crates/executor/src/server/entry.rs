//! Becoming an executor: as a whole process, or on threads of the owner's.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufReader};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use super::descendants::Descendants;
use super::dispatch::Server;
use crate::os;
use crate::protocol::{ARGUMENT, SPAWNER_ARGUMENT};
use crate::secrets::looks_secret;

static ENTERED: AtomicBool = AtomicBool::new(false);
static ENTERED_ALONE: AtomicBool = AtomicBool::new(false);

/// Enough descriptors for tens of thousands of workers, yet not so many that programs which close them all crawl.
const DESCRIPTORS: u64 = 65_536;

/// Call this on the first line of `main`. If the process was started as an executor, it serves and exits.
///
/// Otherwise it returns at once, having made `Program::Itself` usable and raised the soft limit on open files, of
/// which each worker takes a few.
pub fn enter() {
    if std::env::args_os().skip(1).eq([ARGUMENT]) {
        // A server that reaches the end of its input exits by itself.
        let _ = serve_process();
        std::process::exit(1);
    }
    if std::env::args_os().skip(1).eq([SPAWNER_ARGUMENT]) {
        let _ = os::fork_on_request().and_then(|()| serve_process());
        std::process::exit(1);
    }
    ENTERED.store(true, Ordering::Relaxed);
    ENTERED_ALONE.store(os::has_one_thread(), Ordering::Relaxed);
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(DESCRIPTORS).min(DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

/// Whether this program has called [`enter`], and so can be its own executor.
pub fn has_entered() -> bool {
    ENTERED.load(Ordering::Relaxed)
}

/// Whether copies of this program reach [`enter`] with one thread, and so can fork. Under `#[tokio::main]` they do not.
pub fn can_fork() -> bool {
    ENTERED_ALONE.load(Ordering::Relaxed)
}

/// Serves on standard input and output, and returns only if it cannot start or is told to stop by a signal. The main
/// thread stays out of the commands' reach, and reaps their orphans.
fn serve_process() -> io::Result<()> {
    // Away from the terminal, commands cannot type into it, and Ctrl-C leaves the cleaning up to us.
    let _ = rustix::process::setsid();
    os::withhold_descriptors();
    let mut signals = Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let input = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (server, work) = Server::start(input, output, Descendants::adopt()?, own_public_env)?;
    os::return_freed_memory();
    let serving = server.clone();
    thread::Builder::new().spawn(move || {
        let code = serving.serve(work);
        serving.finish();
        std::process::exit(code);
    })?;
    for signal in signals.forever() {
        if signal != SIGCHLD {
            break;
        }
        os::reap_orphans();
    }
    server.finish();
    Ok(())
}

/// This process's environment without its secrets.
fn own_public_env() -> BTreeMap<String, String> {
    let mut env = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        if let Ok(name) = name.into_string()
            && let Ok(value) = value.into_string()
            && !looks_secret(&name, &value)
        {
            env.insert(name, value);
        }
    }
    env
}

/// Serves on a thread of the owner's own process.
pub fn serve_in_process(stream: UnixStream) -> io::Result<()> {
    let output = File::from(OwnedFd::from(stream.try_clone()?));
    let input = BufReader::new(File::from(OwnedFd::from(stream.try_clone()?)));
    thread::Builder::new().spawn(move || {
        if let Ok((server, work)) = Server::start(input, output, Descendants::default(), BTreeMap::new) {
            server.serve(work);
            server.finish();
        }
        let _ = stream.shutdown(std::net::Shutdown::Both);
    })?;
    Ok(())
}
