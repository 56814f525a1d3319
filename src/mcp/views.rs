//! The views of the sessions last asked about, so that asking again reads only what their journals have gained.

use std::sync::Arc;

use anyhow::Result;
use indexmap::IndexMap;
use nac::session::{Reader, Session, View};
use parking_lot::Mutex;

const KEPT: usize = 8;

type Slot = Mutex<Option<(View, Reader)>>;

#[derive(Default)]
pub struct Views(Mutex<IndexMap<String, Arc<Slot>>>);

impl Views {
    /// What `look` makes of `session` as it is now.
    pub fn with<T>(&self, session: &Session, look: impl FnOnce(&View) -> T) -> Result<T> {
        let slot = self.slot(session.id());
        let mut slot = slot.lock();
        let (mut view, mut reader) =
            slot.take().map_or_else(|| session.reader().map(|new| (View::default(), new)), Ok)?;
        session.catch_up(&mut view, &mut reader)?;
        Ok(look(&slot.insert((view, reader)).0))
    }

    fn slot(&self, id: &str) -> Arc<Slot> {
        let mut slots = self.0.lock();
        let slot = slots.shift_remove(id).unwrap_or_default();
        slots.shift_insert(0, id.into(), slot.clone());
        slots.truncate(KEPT);
        slot
    }
}
