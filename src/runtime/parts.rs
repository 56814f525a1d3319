//! What a run is made of.

use std::sync::Arc;

use super::prepare::RunResources;
use crate::engine::Engine;
use crate::job::{self, Job};
use crate::providers::Recorder;
use crate::session::{Event, Owner};

/// An engine that has yet to run, with what the run needs beside it.
pub(super) struct RunParts {
    pub engine: Arc<Engine>,
    pub resources: RunResources,
    pub recorder: Option<Recorder>,
}

/// Stores `job` as the one in force, with how it differs from the one before.
pub(super) fn note_job(owner: &Owner, job: &Job) {
    owner.record_with(|state| {
        // The limits and the models are the runtime's business, and no news to a model.
        let same_but_settings = Job { limits: job.limits.clone(), model: job.model.clone(), ..Job::clone(&state.job) };
        let differences = if state.summary.runs == 0 { vec![] } else { job::changes(&same_but_settings, job) };
        let criteria_only = !differences.is_empty() && differences.iter().all(|difference| difference.criteria_only);
        let changes = differences.into_iter().map(|difference| difference.text).collect();
        (*state.job != *job).then(|| Event::JobLoaded { job: Box::new(job.clone()), changes, criteria_only })
    });
}
