//! What models are told: prompts, skills, and the episodes woven into a worker's context.

mod front_matter;
mod prompts;
mod skills;
mod weave;

pub(crate) use prompts::Prompts;
pub(crate) use skills::Skills;
pub(crate) use weave::{page, show, weave};
