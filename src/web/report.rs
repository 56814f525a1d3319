//! A session at one moment, to be kept or passed on.

use anyhow::Result;
use nac::Runtime;
use nac::session::{Session, View};
use nac::workspace::Diff;
use serde::Serialize;
use serde_json::json;

use super::update::{ClientState, Detail};
use super::{markdown, page};

/// The most bytes of a diff that a page is given.
const LONGEST_DIFF: usize = 4 << 20;

pub struct Report {
    view: View,
    diff: Diff,
}

/// The job's changes, as a page shows them.
#[derive(Serialize)]
pub(super) struct Patch {
    text: String,
    /// Whether its end is left out.
    cut: bool,
}

impl Patch {
    pub fn of(diff: &Diff) -> Self {
        let mut text = diff.to_string();
        let cut = text.len() > LONGEST_DIFF;
        text.truncate(text.floor_char_boundary(LONGEST_DIFF));
        Self { text, cut }
    }
}

impl Report {
    pub async fn of(runtime: &Runtime, session: &Session) -> Result<Self> {
        let (view, _) = session.view()?;
        let diff = runtime.diff(session).await?;
        Ok(Self { view, diff })
    }

    /// The dashboard's page for the session, holding all that it would ask a server for.
    pub fn html(&self) -> String {
        let batches = self.view.batches.iter();
        let details: Vec<_> =
            batches.flat_map(|batch| batch.work.values().map(|work| Detail::of(work, batch))).collect();
        let update = ClientState::default().update(&self.view);
        page::report(&json!({"update": update, "details": details, "diff": Patch::of(&self.diff)}).to_string())
    }

    pub fn markdown(&self) -> String {
        markdown::report(&self.view, &self.diff)
    }
}
