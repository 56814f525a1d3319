//! Removes folders in the background, since a tree may hold a whole build and nobody should wait for that.

use std::path::PathBuf;
use std::sync::mpsc::{Sender, channel};
use std::thread::{self, JoinHandle};

use super::disk;

/// Dropping it waits for all that it was given.
#[derive(Default)]
pub struct Remover(Option<(Sender<PathBuf>, JoinHandle<()>)>);

impl Remover {
    /// Has `folder` removed. If that fails, it is left for the keeper to find again.
    pub fn remove(&mut self, folder: PathBuf) {
        if self.0.is_none() {
            let (sender, folders) = channel::<PathBuf>();
            let work = move || folders.iter().for_each(|folder| drop(disk::remove_all(&folder)));
            self.0 = thread::Builder::new().spawn(work).ok().map(|thread| (sender, thread));
        }
        if let Some((sender, _)) = &self.0 {
            let _ = sender.send(folder);
        }
    }

    /// Returns once all that it was given is gone.
    pub fn wait(&mut self) {
        if let Some((sender, thread)) = self.0.take() {
            drop(sender);
            let _ = thread.join();
        }
    }
}

impl Drop for Remover {
    fn drop(&mut self) {
        self.wait();
    }
}
