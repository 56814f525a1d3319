//! Waiting for a background program, through its spool.

use std::fs::File;
use std::os::unix::fs::FileExt;
use std::time::{Duration, Instant};

use regex::bytes::{Regex, RegexBuilder};

use super::background::LOG_KEPT;
use super::environment::Environment;
use super::pending::PendingRequest;
use crate::error::Error;
use crate::protocol::{MARGIN, WaitRequest, WaitResult};
use crate::spool::ProcessState;

/// How long a program has to be silent to count as having responded.
const QUIET: Duration = Duration::from_millis(200);

/// Waits as `request` says, and gives the end of the output that is new.
pub fn wait(
    environment: &Environment,
    request: &WaitRequest,
    pending: &PendingRequest,
) -> Result<(WaitResult, Vec<u8>), Error> {
    let pattern = request.pattern.as_deref().map(compile).transpose()?;
    let log = Log(request.spool.open_log().ok());
    let began = Instant::now();
    let mut end = request.from;
    let mut last_grew = None;
    let mut searched = request.from;
    let mut matched = false;
    let state = loop {
        let state = request.spool.local_state();
        let length = log.length();
        if length > end {
            end = length;
            last_grew = Some(Instant::now());
            if let Some(pattern) = &pattern {
                let from = searched.max(end.saturating_sub(LOG_KEPT));
                let fresh = log.read(from, end);
                matched = pattern.is_match(&fresh);
                // The last line may not be whole yet, so it is searched again.
                let whole = memchr::memrchr(b'\n', &fresh).map_or(0, |last| last + 1);
                searched = from + whole.max(fresh.len().saturating_sub(MARGIN)) as u64;
            }
        }
        let is_quiet = request.until_quiet && last_grew.is_some_and(|since| since.elapsed() >= QUIET);
        let left = request.timeout.saturating_sub(began.elapsed());
        if state != ProcessState::Running || matched || is_quiet || left.is_zero() {
            break state;
        }
        let pause = (began.elapsed() / 8).clamp(Duration::from_millis(2), Duration::from_millis(250));
        if pending.is_cancelled(pause.min(left)) {
            break state;
        }
    };
    let from = request.from.max(end.saturating_sub(request.keep.saturating_add(MARGIN) as u64));
    let output = log.read(from, end);
    let advice = environment.advice(&output, matches!(state, ProcessState::Exited(1..)));
    Ok((WaitResult { state, matched, end, cut: from > request.from, advice }, output))
}

fn compile(pattern: &str) -> Result<Regex, Error> {
    let compiled = RegexBuilder::new(pattern).multi_line(true).crlf(true).build();
    compiled.map_err(|error| Error::Failed(format!("bad pattern: {error}")))
}

/// A program's output. One that is gone or cannot be read is empty.
struct Log(Option<File>);

impl Log {
    fn length(&self) -> u64 {
        let Some(file) = &self.0 else { return 0 };
        file.metadata().map_or(0, |metadata| metadata.len())
    }

    fn read(&self, from: u64, to: u64) -> Vec<u8> {
        let Some(file) = &self.0 else { return Vec::new() };
        let mut bytes = vec![0; to.saturating_sub(from) as usize];
        if file.read_exact_at(&mut bytes, from).is_ok() { bytes } else { Vec::new() }
    }
}
