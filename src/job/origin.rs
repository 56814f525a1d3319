//! Where a part of a job came from.

use std::fmt;

use serde::Serialize;

/// Whose a file is.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Origin {
    /// The job was given as text, or the value as an argument.
    Caller,
    /// In the workspace, or the repository around it.
    Project,
    /// In a source that the project added.
    Source,
    /// In the user's config folder.
    User,
    /// In nac itself.
    Bundled,
    /// Anywhere else on disk.
    Elsewhere,
}

impl fmt::Display for Origin {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(match self {
            Self::Caller => "caller",
            Self::Project => "project",
            Self::Source => "source",
            Self::User => "user",
            Self::Bundled => "bundled",
            Self::Elsewhere => "elsewhere",
        })
    }
}
