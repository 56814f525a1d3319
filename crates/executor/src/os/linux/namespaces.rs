//! Making and joining namespaces. An ordinary user's process must have one thread only.

use std::fs::{self, File};
use std::io;
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;

use rustix::mount::MountPropagationFlags;
use rustix::net::{AddressFamily, SocketType};
use rustix::thread::{CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags};

/// Gives this process mounts of its own. An ordinary user needs a user namespace for that, in which the process has
/// every capability until [`drop_borrowed_capabilities`].
pub fn own_mounts() -> io::Result<()> {
    if unshare(UnshareFlags::NEWNS).is_err() {
        let user = rustix::process::geteuid().as_raw();
        let group = rustix::process::getegid().as_raw();
        // The kernel's own words for this, such as "No space left on device", would mislead.
        let refused = |_| io::Error::other("this system refuses new user namespaces");
        unshare(UnshareFlags::NEWUSER | UnshareFlags::NEWNS).map_err(refused)?;
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{user} {user} 1"))?;
        fs::write("/proc/self/gid_map", format!("{group} {group} 1"))?;
    }
    // Or its mounts would spread to everyone else.
    Ok(rustix::mount::mount_change("/", MountPropagationFlags::DOWNSTREAM | MountPropagationFlags::REC)?)
}

/// Gives this process a network with nothing in it but loopback. It must have its own mounts.
pub fn own_network() -> io::Result<()> {
    unshare(UnshareFlags::NEWNET)?;
    let socket = rustix::net::socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    // SAFETY: all zeroes is a valid `ifreq`, and the call reads no more than one.
    unsafe {
        let mut request: libc::ifreq = std::mem::zeroed();
        request.ifr_name[..2].copy_from_slice(&[b'l' as _, b'o' as _]);
        request.ifr_ifru.ifru_flags = libc::IFF_UP as _;
        if libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) < 0 {
            return Err(io::Error::last_os_error());
        }
    }
    Ok(())
}

/// Enters the mounts of the process `holder`, and its network too if that is to be done `with_network`.
pub fn join(holder: u32, with_network: bool) -> io::Result<()> {
    let kinds =
        [("user", LinkNameSpaceType::User), ("mnt", LinkNameSpaceType::Mount), ("net", LinkNameSpaceType::Network)];
    let mut others = vec![];
    for (name, kind) in kinds.into_iter().filter(|(name, _)| with_network || *name != "net") {
        let theirs = File::open(format!("/proc/{holder}/ns/{name}"))?;
        if theirs.metadata()?.ino() != fs::metadata(format!("/proc/self/ns/{name}"))?.ino() {
            others.push((theirs, kind));
        }
    }
    // The kernel refuses a thread that shares its current folder, as with the idle threads of `#[tokio::main]`.
    unshare(UnshareFlags::FS)?;
    for (theirs, kind) in others {
        rustix::thread::move_into_link_name_space(theirs.as_fd(), Some(kind))?;
    }
    Ok(())
}

/// Drops what a user namespace gave, with which an ordinary user could write read-only files.
pub fn drop_borrowed_capabilities() -> io::Result<()> {
    if rustix::process::geteuid().is_root() {
        return Ok(());
    }
    let none = CapabilitySet::empty();
    Ok(rustix::thread::set_capabilities(None, CapabilitySets { effective: none, permitted: none, inheritable: none })?)
}

fn unshare(flags: UnshareFlags) -> io::Result<()> {
    // SAFETY: only the table of descriptors is unsafe to unshare, and no caller asks for that.
    Ok(unsafe { rustix::thread::unshare_unsafe(flags) }?)
}
