//! Where the system keeps things.

use std::fs;
use std::path::{Path, PathBuf};

/// Where programs expect to make temporary files.
pub const TEMPORARY_FOLDERS: &[&str] = &["/tmp", "/var/tmp", "/dev/shm"];

/// The kernel's folders, some of whose files never end.
pub const ENDLESS_FOLDERS: &[&str] = &["/proc", "/sys"];

/// Disks are left out: reading one would undo every other rule.
const DEVICES: &str = "null zero full random urandom tty ptmx pts dri kfd dxg accel infiniband";

/// The running program, even if its file has been replaced or removed since.
pub fn own_binary() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// Harmless devices, terminals and accelerators.
pub fn devices() -> Vec<PathBuf> {
    let mut devices: Vec<_> = DEVICES.split(' ').map(|name| Path::new("/dev").join(name)).collect();
    if Path::new("/dev/nvidiactl").exists() {
        let all = fs::read_dir("/dev").into_iter().flatten().flatten();
        devices.extend(all.filter(|it| it.file_name().as_encoded_bytes().starts_with(b"nvidia")).map(|it| it.path()));
        // CUDA names its threads through /proc. That is safe to open unless the kernel's settings would be too.
        if rustix::fs::access("/proc/sys/kernel/core_pattern", rustix::fs::Access::WRITE_OK).is_err() {
            devices.push("/proc".into());
        }
    }
    devices
}

/// The system's services for looking up users and, with the network, hosts.
pub fn service_sockets(network: bool) -> Vec<&'static Path> {
    let mut sockets = vec!["/run/systemd/userdb", "/var/lib/sss/pipes", "/run/nvidia-persistenced"];
    if network {
        sockets.extend(["/run/nscd", "/run/systemd/resolve"]);
    }
    sockets.into_iter().map(Path::new).collect()
}
