//! What the sandbox has done while a command ran, which its own output would not explain.

use parking_lot::Mutex;

/// Only the first is kept until it is taken, since the rest usually follow from it.
#[derive(Default)]
pub struct Notices(Mutex<Option<String>>);

impl Notices {
    pub fn add(&self, notice: String) {
        self.0.lock().get_or_insert(notice);
    }

    pub fn take(&self) -> Option<String> {
        self.0.lock().take()
    }
}
