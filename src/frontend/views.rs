//! The views of the sessions that are being looked at, so that each journal is folded once and then only followed.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use nac::session::{AgentId, Error, Reader, Session, View};
use parking_lot::Mutex;

/// How many of the views last asked for are kept when nobody holds them.
const KEPT: usize = 8;

/// By session, the one last asked for first.
#[derive(Default)]
pub struct Views(Mutex<IndexMap<String, Arc<CachedView>>>);

/// One session's view, and how far into the journal it reaches.
pub struct CachedView {
    session: Session,
    folded: Mutex<Folded>,
    step_counts: Mutex<HashMap<AgentId, StepCount>>,
}

#[derive(Clone, Copy)]
struct StepCount {
    revision: u64,
    steps: usize,
}

struct Folded {
    view: View,
    reader: Reader,
}

impl Views {
    /// What `read` makes of `session` as it is now.
    pub fn with_view<T>(&self, session: &Session, read: impl FnOnce(&View) -> T) -> Result<T, Error> {
        self.of(session)?.with_view(read)
    }

    /// The view of `session`, which stays in the cache for as long as it is held.
    pub fn of(&self, session: &Session) -> Result<Arc<CachedView>, Error> {
        let mut views = self.0.lock();
        let view = match views.shift_remove(session.id()) {
            Some(view) => view,
            None => {
                let folded = Mutex::new(Folded { view: View::default(), reader: session.reader()? });
                Arc::new(CachedView { session: session.clone(), folded, step_counts: Mutex::default() })
            }
        };
        views.shift_insert(0, session.id().into(), view.clone());
        let mut rank = 0;
        views.retain(|_, view| {
            rank += 1;
            rank <= KEPT || Arc::strong_count(view) > 1
        });
        Ok(view)
    }
}

impl CachedView {
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// How many steps `agent` has taken. They are read only if there are new ones.
    pub fn step_count(&self, agent: AgentId) -> Result<usize, Error> {
        let revision = self.session.steps_revision(agent);
        if let Some(known) = self.step_counts.lock().get(&agent).filter(|known| known.revision == revision) {
            return Ok(known.steps);
        }
        let steps = self.session.steps(agent)?.len();
        self.step_counts.lock().insert(agent, StepCount { revision, steps });
        Ok(steps)
    }
    /// Catches up with the journal, and gives `read` the view.
    pub fn with_view<T>(&self, read: impl FnOnce(&View) -> T) -> Result<T, Error> {
        if !self.session.folder().exists() {
            return Err(Error::NotFound(self.session.id().into()));
        }
        let Folded { view, reader } = &mut *self.folded.lock();
        if let Err(error) = self.session.catch_up(view, reader) {
            // The user may mend the journal, so the next call begins afresh.
            *view = View::default();
            *reader = self.session.reader()?;
            return Err(error);
        }
        Ok(read(view))
    }
}
