//! Files and pipes.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{CWD, FallocateFlags, FileType, Mode};

/// Lets a pipe hold more, so that a flood takes fewer turns. The kernel rations this, so it is not for every pipe.
pub fn widen_pipe(pipe: impl AsFd) -> bool {
    rustix::pipe::fcntl_setpipe_size(pipe, 1 << 20).is_ok()
}

/// Makes a named pipe for the user alone.
pub fn make_named_pipe(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::mknodat(CWD, path, FileType::Fifo, Mode::RUSR | Mode::WUSR, 0)?)
}

/// Gives the disk space of a file's first `length` bytes back, leaving every offset as it is.
pub fn free_start(file: impl AsFd, length: u64) {
    let _ = rustix::fs::fallocate(file, FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE, 0, length);
}

/// Returns once all that was written to the file system of `path` is on disk.
pub fn sync_file_system(path: &Path) -> io::Result<()> {
    Ok(rustix::fs::syncfs(std::fs::File::open(path)?)?)
}
