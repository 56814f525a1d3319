//! Making executors by forking one idle process.
//!
//! A program that is started anew fixes up its own addresses, which takes a millisecond or two and most of a megabyte.
//! Forks share that work and those pages.

use std::io::{self, IoSlice, IoSliceMut, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::net::UnixStream;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage, SendFlags,
};
use rustix::process::Pid;

/// Whether this process has one thread, without which a fork may find a lock taken for good.
pub fn has_one_thread() -> bool {
    std::fs::read_dir("/proc/self/task").is_ok_and(|threads| threads.count() == 1)
}

/// Asks the spawner at the other end of `spawner` for an executor that serves `stream`.
pub fn request_fork(mut spawner: &UnixStream, stream: BorrowedFd) -> io::Result<Pid> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = SendAncillaryBuffer::new(&mut space);
    let streams = [stream];
    control.push(SendAncillaryMessage::ScmRights(&streams));
    rustix::net::sendmsg(spawner, &[IoSlice::new(&[0])], &mut control, SendFlags::NOSIGNAL)?;
    let mut answer = [0; 4];
    spawner.read_exact(&mut answer)?;
    let answer = i32::from_le_bytes(answer);
    Pid::from_raw(answer.max(0)).ok_or_else(|| io::Error::from_raw_os_error(-answer))
}

/// Forks for each request on standard input, and returns in each fork, with its stream as standard input and output.
/// The spawner itself gets an error once its input ends. It must have one thread only.
pub fn fork_on_request() -> io::Result<()> {
    let mut requests = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    // The kernel then collects the forks that have ended.
    set_child_handler(libc::SIG_IGN);
    loop {
        let stream = receive_stream(&requests)?;
        // SAFETY: this process has one thread, so the fork finds no lock taken.
        let answer = match unsafe { libc::fork() } {
            0 => {
                set_child_handler(libc::SIG_DFL);
                rustix::stdio::dup2_stdin(&stream)?;
                return Ok(rustix::stdio::dup2_stdout(&stream)?);
            }
            -1 => -io::Error::last_os_error().raw_os_error().unwrap_or(libc::EAGAIN),
            id => id,
        };
        requests.write_all(&answer.to_le_bytes())?;
    }
}

fn receive_stream(requests: &UnixStream) -> io::Result<OwnedFd> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    let mut byte = [0];
    rustix::io::retry_on_intr(|| {
        rustix::net::recvmsg(requests, &mut [IoSliceMut::new(&mut byte)], &mut control, RecvFlags::CMSG_CLOEXEC)
    })?;
    let stream = control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut streams) => streams.next(),
        _ => None,
    });
    stream.ok_or(io::ErrorKind::UnexpectedEof.into())
}

fn set_child_handler(handler: libc::sighandler_t) {
    // SAFETY: the handler is one of the two constants, not a function.
    unsafe { libc::signal(libc::SIGCHLD, handler) };
}
