//! What can go wrong with an executor or one of its requests.

use serde::{Deserialize, Serialize};

/// Why an executor did not do what was asked, in words for a model or a person.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Error {
    /// The executor could not start, or died.
    #[error("{0}")]
    Lost(String),
    /// The sandbox cannot be put in place, so nothing runs.
    #[error("cannot set up the sandbox: {0}. To run without one, pass --no-sandbox")]
    Unconfined(String),
    /// The system refuses to mount a tree as an overlay.
    #[error("cannot mount an overlay: {0}. To work with copies, leave `trees:` out of your config")]
    NoOverlay(String),
    /// There is no such file or folder.
    #[error("`{0}` does not exist")]
    Missing(String),
    /// A rule forbids it.
    #[error("{0}")]
    Refused(String),
    /// It was tried, and did not work.
    #[error("{0}")]
    Failed(String),
}

impl Error {
    /// Whether the executor could not start or died, as against a refusal or a missing file.
    pub fn is_lost(&self) -> bool {
        matches!(self, Self::Lost(_) | Self::Unconfined(_) | Self::NoOverlay(_))
    }
}
