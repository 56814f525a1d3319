//! Every call that only Linux has.

mod confine;
mod family;

use std::os::fd::AsFd;
use std::path::Path;

pub use confine::{confine, gaps, shield};
pub use family::{Family, exit_notice, reap_orphans};
use rustix::fs::FallocateFlags;

/// The running program, even if its file has been replaced or removed since.
pub fn own_binary() -> &'static Path {
    Path::new("/proc/self/exe")
}

/// Keeps descriptors that the owner inherited from reaching commands, since an open file is past every rule.
pub fn withhold_descriptors() {
    // SAFETY: this closes nothing; it only marks descriptors to be closed by a later exec.
    unsafe { libc::syscall(libc::SYS_close_range, 3, libc::c_uint::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

/// Lets a pipe hold more, so that a flood takes fewer turns. The kernel rations this, so it is not for every pipe.
pub fn widen(pipe: impl AsFd) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20).is_ok()
}

/// Gives the disk space of a file's first `length` bytes back, leaving every offset as it is.
pub fn free_start(file: impl AsFd, length: u64) {
    let _ = rustix::fs::fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, length);
}

/// Gives back the memory that setting up took, which thousands of idle executors would otherwise each hold on to.
pub fn return_freed_memory() {
    #[cfg(target_env = "gnu")]
    // SAFETY: this releases only pages that the allocator holds free.
    unsafe {
        libc::malloc_trim(0)
    };
}
