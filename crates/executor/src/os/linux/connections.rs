//! Having the kernel ask before a command connects anywhere, since no filter of its own can look at an address.

use std::ffi::OsStr;
use std::io;
use std::net::{IpAddr, SocketAddr};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

/// What a command is about to connect to.
#[derive(Debug)]
pub enum Peer {
    Host(SocketAddr),
    /// A Unix socket, by a path that leads to it from this process.
    File(PathBuf),
}

/// Refuses each connection that `allows` does not, of the calling thread and of all that it starts from now on.
pub fn watch_connections(allows: impl Fn(&Peer) -> bool + Send + 'static) -> io::Result<()> {
    let listener = listen()?;
    std::thread::Builder::new().spawn(move || while answer_next(&listener, &allows).is_ok() {})?;
    Ok(())
}

fn listen() -> io::Result<OwnedFd> {
    let step = |code: u32, if_not: u8, k: u32| libc::sock_filter { code: code as u16, jt: 0, jf: if_not, k };
    let mut steps = [
        // The number of the call comes first in what a filter is given.
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ | libc::BPF_K, 1, libc::SYS_connect as u32),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_USER_NOTIF),
        step(libc::BPF_RET | libc::BPF_K, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
    rustix::thread::set_no_new_privs(true)?;
    let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_SPEC_ALLOW;
    // SAFETY: the filter outlives the call, which gives a descriptor that nothing else owns.
    unsafe {
        match libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &filter) {
            ..0 => Err(io::Error::last_os_error()),
            listener => Ok(OwnedFd::from_raw_fd(listener as i32)),
        }
    }
}

fn answer_next(listener: &OwnedFd, allows: impl Fn(&Peer) -> bool) -> io::Result<()> {
    // SAFETY: all zeroes is a valid notice, and what the kernel demands.
    let mut notice: libc::seccomp_notif = unsafe { std::mem::zeroed() };
    // SAFETY: the kernel writes one notice.
    if unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &mut notice) } < 0 {
        let error = io::Error::last_os_error();
        // The caller may have been killed or interrupted meanwhile.
        return if matches!(error.raw_os_error(), Some(libc::ENOENT | libc::EINTR)) { Ok(()) } else { Err(error) };
    }
    let mut answer = libc::seccomp_notif_resp { id: notice.id, val: 0, error: 0, flags: 0 };
    // A program that has changed its user cannot be read, and must still work.
    if peer(&notice).is_none_or(|peer| allows(&peer)) {
        answer.flags = libc::SECCOMP_USER_NOTIF_FLAG_CONTINUE as u32;
    } else {
        answer.error = -libc::EACCES;
    }
    // SAFETY: the kernel reads one answer. It fails only if the caller is gone.
    unsafe { libc::ioctl(listener.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &answer) };
    Ok(())
}

fn peer(notice: &libc::seccomp_notif) -> Option<Peer> {
    let mut bytes = [0_u8; size_of::<libc::sockaddr_storage>()];
    let length = bytes.len().min(notice.data.args[2] as u32 as usize);
    let here = libc::iovec { iov_base: bytes.as_mut_ptr().cast(), iov_len: length };
    let there = libc::iovec { iov_base: notice.data.args[1] as *mut _, iov_len: length };
    // SAFETY: it writes no more than `length` bytes to `bytes`.
    let count = unsafe { libc::process_vm_readv(notice.pid as libc::pid_t, &here, 1, &there, 1, 0) };
    let (family, rest) = bytes[..usize::try_from(count).ok()?].split_first_chunk()?;
    let port = || Some(u16::from_be_bytes(*rest.first_chunk()?));
    match i32::from(u16::from_ne_bytes(*family)) {
        libc::AF_INET => Some(Peer::Host((IpAddr::from(*rest.get(2..)?.first_chunk::<4>()?), port()?).into())),
        libc::AF_INET6 => Some(Peer::Host((IpAddr::from(*rest.get(6..)?.first_chunk::<16>()?), port()?).into())),
        libc::AF_UNIX => {
            let path = rest.split(|byte| *byte == 0).next().filter(|path| !path.is_empty())?;
            let own = format!("/proc/{}", notice.pid);
            let path = Path::new(OsStr::from_bytes(path));
            let through_itself = ["/proc/self", "/proc/thread-self"].iter().find_map(|it| path.strip_prefix(it).ok());
            Some(Peer::File(
                through_itself.map_or(Path::new(&own).join("cwd").join(path), |rest| Path::new(&own).join(rest)),
            ))
        }
        _ => None,
    }
}
