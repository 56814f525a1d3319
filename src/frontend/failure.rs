//! An error as a frontend reports it.

use serde::{Deserialize, Serialize};

/// An error with the exit status that goes with it. It can cross from one process to another.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{message}")]
pub struct Failure {
    pub message: String,
    pub code: u8,
}

impl Failure {
    /// The exit status for a bad job or bad usage.
    pub const USAGE: u8 = 2;
}

impl From<&anyhow::Error> for Failure {
    fn from(error: &anyhow::Error) -> Self {
        let code = if let Some(failure) = error.downcast_ref::<Self>() {
            failure.code
        } else if let Some(error) = error.downcast_ref::<nac::Error>() {
            error.exit_code()
        } else if let Some(error) = error.downcast_ref::<nac::session::Error>() {
            error.exit_code()
        } else {
            Self::USAGE
        };
        Self { message: format!("{error:#}"), code }
    }
}
