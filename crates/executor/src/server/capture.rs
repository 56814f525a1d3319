//! Keeping the head and tail of an output of any length, in bounded memory and disk.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::environment::Environment;
use crate::protocol::{CapturedStream, MARGIN};

/// A log holds this much of an output's start, and [`LOG_TAIL`] of its end.
const LOG_HEAD: u64 = 4 << 20;
const LOG_TAIL: usize = 256 << 10;

/// How many logs an executor keeps.
const LOGS: usize = 16;

pub struct Capture<'a> {
    /// The size of the head, and of the tail that is handed back.
    half: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    pub total: u64,
    /// Where to begin a log, should the output turn out too long.
    wants_log: Option<&'a Environment>,
    log: Option<Log>,
}

struct Log {
    path: PathBuf,
    file: File,
}

impl<'a> Capture<'a> {
    pub fn new(keep: usize, wants_log: Option<&'a Environment>) -> Self {
        Self { half: keep / 2 + MARGIN, head: Vec::new(), tail: VecDeque::new(), total: 0, wants_log, log: None }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let before = self.total;
        self.total += bytes.len() as u64;
        if self.left_out() > 0
            && let Some(environment) = self.wants_log.take()
        {
            self.log = self.begin_log(environment).ok();
        }
        let room = LOG_HEAD.saturating_sub(before).min(bytes.len() as u64) as usize;
        if let Some(log) = &mut self.log
            && log.file.write_all(&bytes[..room]).is_err()
        {
            self.log = None;
        }

        let (head, tail) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(head);
        let most = if self.log.is_some() { self.half.max(LOG_TAIL) } else { self.half };
        let tail = &tail[tail.len().saturating_sub(most)..];
        self.tail.drain(..(self.tail.len() + tail.len()).saturating_sub(most));
        self.tail.extend(tail);
    }

    /// The last `count` bytes, or fewer if no more are at hand.
    pub fn last(&self, count: usize) -> Vec<u8> {
        let from_tail = count.min(self.tail.len());
        let from_head = if self.left_out() == 0 { (count - from_tail).min(self.head.len()) } else { 0 };
        let tail = self.tail.range(self.tail.len() - from_tail..);
        self.head[self.head.len() - from_head..].iter().chain(tail).copied().collect()
    }

    /// Adds the head and the tail to `body`.
    pub fn finish(mut self, body: &mut Vec<u8>) -> CapturedStream {
        let mut log = None;
        if let Some(Log { path, file }) = self.log.take()
            && self.end_log(file).is_ok()
        {
            log = Some(path.display().to_string());
        }
        let tail = self.half.min(self.tail.len());
        body.extend(&self.head);
        body.extend(self.last(tail));
        CapturedStream { head: self.head.len(), left_out: self.left_out(), tail, log }
    }

    fn left_out(&self) -> u64 {
        self.total.saturating_sub((self.half as u64).saturating_mul(2))
    }

    fn begin_log(&mut self, environment: &Environment) -> io::Result<Log> {
        static COUNT: AtomicUsize = AtomicUsize::new(1);
        let folder = environment.scratch()?;
        let number = COUNT.fetch_add(1, Ordering::Relaxed);
        let path = |number: usize| folder.join(format!("output-{number}.log"));
        let _ = std::fs::remove_file(path(number.saturating_sub(LOGS)));
        let mut file = File::create_new(path(number))?;
        file.write_all(&self.head)?;
        file.write_all(self.tail.make_contiguous())?;
        Ok(Log { path: path(number), file })
    }

    fn end_log(&self, mut file: File) -> io::Result<()> {
        let unwritten = self.total.saturating_sub(LOG_HEAD);
        let tail = self.last(unwritten.min(self.tail.len() as u64) as usize);
        let mut tail = &tail[..];
        if unwritten > tail.len() as u64 {
            // Both sides of the gap give up their broken line, which might hold half a secret.
            tail = &tail[memchr::memchr(b'\n', tail).map_or(0, |end| end + 1)..];
            let kept = whole_lines(&file)?;
            file.set_len(kept)?;
            file.seek(io::SeekFrom::End(0))?;
            writeln!(file, "[… {} bytes were not kept …]", self.total - kept - tail.len() as u64)?;
        }
        file.write_all(tail)
    }
}

/// The length of a full log without its last line, if that is short.
fn whole_lines(log: &File) -> io::Result<u64> {
    let mut end = [0; MARGIN];
    let from = LOG_HEAD - MARGIN as u64;
    log.read_exact_at(&mut end, from)?;
    Ok(memchr::memrchr(b'\n', &end).map_or(LOG_HEAD, |last| from + last as u64 + 1))
}
