//! Pausing a kept program from another executor, so that it cannot answer for the files that criteria judge.
//!
//! A pause lasts as long as a pipe is open, so it ends whatever becomes of the one who asked for it.

use std::fs::File;
use std::io;
use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use super::descendants::Descendants;
use crate::error::Error;
use crate::spool::Spool;

/// How long a program's executor gets to answer.
const PATIENCE: Duration = Duration::from_secs(5);

/// Lets others pause `descendants` through `spool`.
pub fn allow(spool: &Spool, descendants: Arc<Descendants>) -> io::Result<()> {
    let pipe = spool.create_pause_pipe()?;
    thread::Builder::new().spawn(move || {
        // Opening it waits for a writer.
        while let Ok(mut request) = File::open(&pipe) {
            let paused = descendants.pause();
            let _ = io::copy(&mut request, &mut io::sink());
            Descendants::resume(&paused);
        }
    })?;
    Ok(())
}

/// Pauses the program of `spool` until the result is dropped.
pub fn pause(spool: &Spool) -> Result<File, Error> {
    let began = Instant::now();
    let mut request = None;
    while began.elapsed() < PATIENCE {
        request = request.or_else(|| spool.request_pause().ok());
        if let Some(pipe) = request.take_if(|pipe| rustix::io::ioctl_fionread(pipe) == Ok(0)) {
            return Ok(pipe);
        }
        thread::sleep(Duration::from_millis(1));
    }
    Err(Error::Failed("its executor does not answer".into()))
}
