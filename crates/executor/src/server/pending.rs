//! A request that has not been answered yet.

use std::io::PipeReader;
use std::time::Duration;

use crate::poll::is_ready;

/// What comes with a request.
pub struct PendingRequest {
    pub id: u64,
    pub body: Vec<u8>,
    /// Becomes readable when the owner no longer wants the answer.
    pub cancelled: PipeReader,
}

impl PendingRequest {
    /// Whether the owner cancels it within `timeout`.
    pub fn is_cancelled(&self, timeout: Duration) -> bool {
        is_ready(&self.cancelled, timeout).unwrap_or(false)
    }
}
