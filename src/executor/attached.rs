//! A command that has an executor to itself, and speaks over its stream.

use std::net::Shutdown;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;

use nac_executor::{Command, Error};
use tokio::io::BufReader;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use super::connect::{Connected, Role, closed_error, connect};
use super::launcher::Launcher;
use super::start::not_started;
use super::tree::Attachments;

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
    /// Runs `command` in an executor of its own, to talk to it while it runs. The label names it to people. In a
    /// worker's tree, it is ended when that work lands.
    pub async fn attach(&self, label: &str, command: Command) -> Result<Attached, Error> {
        let connected = connect(self, label, Role::Attached(command), &CancellationToken::new()).await?;
        let Connected { reader, writer, child } = connected.ok_or_else(closed_error)?;
        let mut ending = child.leave_running();
        if let Some(Attachments { closing, endings }) = self.tree().map(|tree| tree.attachments()) {
            let stream = writer.as_ref().as_fd().try_clone_to_owned().map_err(not_started)?;
            let mut own_ending = ending;
            ending = endings.spawn(async move {
                if let Some(ended) = closing.run_until_cancelled(&mut own_ending).await {
                    return ended.unwrap_or_default();
                }
                let _ = UnixStream::from(stream).shutdown(Shutdown::Both);
                own_ending.await.unwrap_or_default()
            });
        }
        Ok(Attached { reader, writer, ending })
    }
}
