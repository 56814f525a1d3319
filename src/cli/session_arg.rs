//! `--session`, which most commands take.

use nac::session::{Error, Session};

use crate::frontend::Folders;

/// Which session a command is about.
#[derive(clap::Args)]
pub struct SessionArg {
    /// The session's id, or its start [default: this directory's latest]
    #[arg(long, short, value_name = "ID")]
    session: Option<String>,
}

impl SessionArg {
    pub fn find(&self, folders: &Folders) -> Result<Session, Error> {
        match &self.session {
            Some(id) => folders.sessions().find(id),
            None => folders.sessions().latest(&folders.workspace),
        }
    }
}
