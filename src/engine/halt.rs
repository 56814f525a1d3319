//! Why an agent cannot go on.

use crate::outcome::Status;
use crate::problem::Problem;
use crate::{session, workspace};

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub(crate) enum Halt {
    /// The model's replies lead nowhere. A worker fails; a run is not accepted.
    #[error("{0}")]
    Stuck(String),
    /// Something went wrong for this agent alone. A worker fails; a run fails.
    #[error("{0}")]
    Fault(String),
    /// The request does not fit the model's window.
    #[error("the context does not fit the model's window: {0}")]
    Overflow(String),
    /// The limit with this key is reached, which ends the run.
    #[error("the {0} limit is reached")]
    Limit(&'static str),
    /// The provider or the runtime failed, which ends the run.
    #[error("{0}")]
    Fatal(String),
    #[error("the user cancelled the run")]
    Cancelled,
    #[error("the run was interrupted")]
    Interrupted,
}

impl Halt {
    /// Whether it concerns more than the agent that met it.
    pub(super) fn ends_run(&self) -> bool {
        !matches!(self, Self::Stuck(_) | Self::Fault(_) | Self::Overflow(_))
    }

    pub(super) fn status(&self) -> Status {
        match self {
            Self::Stuck(_) => Status::NotAccepted,
            Self::Fault(_) | Self::Overflow(_) | Self::Fatal(_) => Status::Failed,
            Self::Limit(_) => Status::Limit,
            Self::Cancelled => Status::Cancelled,
            Self::Interrupted => Status::Interrupted,
        }
    }

    /// Code in this process panicked: a plugin's, a model's or nac's own.
    pub(super) fn panic(payload: &(dyn std::any::Any + Send)) -> Self {
        let message = payload.downcast_ref::<&str>().copied().or(payload.downcast_ref::<String>().map(String::as_str));
        Self::Fault(format!("a bug made it panic: {}", message.unwrap_or("no message")))
    }

    /// A hook failed, and hooks fail closed.
    pub(super) fn hook(name: &str, error: impl std::fmt::Display) -> Self {
        Self::Fault(format!("the `{name}` hook failed: {error}"))
    }
}

impl From<session::Error> for Halt {
    fn from(error: session::Error) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<workspace::Error> for Halt {
    fn from(error: workspace::Error) -> Self {
        Self::Fatal(error.to_string())
    }
}

impl From<Problem> for Halt {
    fn from(problem: Problem) -> Self {
        Self::Fatal(problem.to_string())
    }
}
