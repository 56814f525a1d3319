//! A command that has an executor to itself, and speaks over its stream.

use nac_executor::{Command, Error};
use tokio::io::BufReader;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::connect::{Connected, closed_error, connect};
use super::launcher::Launcher;

/// A running command that [`Launcher::attach`] started.
#[non_exhaustive]
pub struct Attached {
    /// Its standard output.
    pub reader: BufReader<OwnedReadHalf>,
    /// Its standard input. Dropping this ends the command and all its descendants.
    pub writer: OwnedWriteHalf,
    /// Once the command has ended: its exit status and the end of its standard error, as a clause for a message.
    pub ending: JoinHandle<String>,
}

impl Launcher {
    /// Runs `command` in an executor of its own, to talk to it while it runs. The label names it to people.
    pub async fn attach(&self, label: &str, command: Command) -> Result<Attached, Error> {
        let connected = connect(self, label, Some(command), &CancellationToken::new()).await?;
        let Connected { reader, writer, child } = connected.ok_or_else(closed_error)?;
        Ok(Attached { reader, writer, ending: child.leave_running() })
    }
}
