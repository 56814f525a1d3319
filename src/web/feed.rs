//! Keeps the view of each session that somebody is looking at, so that its journal is folded once for all of them.

use std::collections::HashMap;
use std::sync::{Arc, Weak};

use nac::Status;
use nac::session::{Error, Reader, Session, View};
use parking_lot::Mutex;

use super::Refusal;

/// The feeds that are in use, by session.
#[derive(Clone, Default)]
pub struct Feeds(Arc<Mutex<HashMap<String, Weak<Feed>>>>);

/// One session's view, and how far into the journal it reaches.
pub struct Feed {
    session: Session,
    folded: Mutex<(View, Reader)>,
}

impl Feeds {
    pub fn of(&self, session: Session) -> Result<Arc<Feed>, Error> {
        let mut feeds = self.0.lock();
        feeds.retain(|_, feed| feed.strong_count() > 0);
        if let Some(feed) = feeds.get(session.id()).and_then(Weak::upgrade) {
            return Ok(feed);
        }
        let feed = Arc::new(Feed { folded: Mutex::new((View::default(), session.reader()?)), session });
        feeds.insert(feed.session.id().into(), Arc::downgrade(&feed));
        Ok(feed)
    }
}

impl Feed {
    /// Catches up with the journal, and gives `look` the view.
    pub fn look<T>(&self, look: impl FnOnce(&View) -> T) -> Result<T, Refusal> {
        if !self.session.folder().exists() {
            return Err(Error::NotFound(self.session.id().into()).into());
        }
        let (view, reader) = &mut *self.folded.lock();
        reader.read(|record| view.apply(&record))?;
        if view.summary.status == Status::Running && !self.session.is_live() {
            // Since the reading, the run may have ended in good order, and another may even have begun.
            reader.read(|record| view.apply(&record))?;
            if !self.session.is_live() {
                view.abandon();
            }
        }
        Ok(look(view))
    }
}
