//! Waiting for descriptors.

use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};

/// Waits until one of `watched` is readable or closed, and tells which are.
pub fn ready(watched: &[BorrowedFd], timeout: Duration) -> io::Result<Vec<bool>> {
    let mut polled: Vec<_> = watched.iter().map(|fd| PollFd::new(fd, PollFlags::IN)).collect();
    let timeout = Timespec::try_from(timeout).ok();
    rustix::io::retry_on_intr(|| poll(&mut polled, timeout.as_ref()))?;
    Ok(polled.iter().map(|fd| !fd.revents().is_empty()).collect())
}

/// Whether `watched` becomes readable or closed within `timeout`.
pub fn is_ready(watched: impl AsFd, timeout: Duration) -> io::Result<bool> {
    Ok(ready(&[watched.as_fd()], timeout)?[0])
}
