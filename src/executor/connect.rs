//! Getting an executor ready for requests: starting it, greeting it and telling it its settings.

use std::io;
use std::time::Duration;

use nac_executor::protocol::{self, Frame, GREETING, Reply, Settings, VERSION};
use nac_executor::{Command, Error};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf};
use tokio::sync::Semaphore;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::child::{ChildProcess, GRACE};
use super::launcher::Launcher;
use super::remote::{supply, waiting};
use super::start::{Started, not_started, start};
use crate::text;

/// How much is shown of a login banner.
const BANNER_SHOWN: usize = 2000;

/// An executor that is ready.
pub struct Connected {
    pub reader: BufReader<OwnedReadHalf>,
    pub writer: OwnedWriteHalf,
    pub child: ChildProcess,
}

/// Why a started executor did not become ready.
enum Failure {
    /// It is of another version, or cannot put its settings in force.
    Refused(Error),
    Stream(io::Error),
    TimedOut,
    Cancelled,
}

impl From<io::Error> for Failure {
    fn from(error: io::Error) -> Self {
        Self::Stream(error)
    }
}

/// What an executor is in its launcher's tree.
pub enum Role {
    /// It mounts the tree.
    First,
    Other,
    /// It gives its stream over to this command.
    Attached(Command),
}

/// Starts an executor in its tree and sets it up, unless `closing` comes first.
pub async fn connect(
    launcher: &Launcher,
    label: &str,
    role: Role,
    closing: &CancellationToken,
) -> Result<Option<Connected>, Error> {
    let is_first = matches!(role, Role::First);
    let attach = if let Role::Attached(command) = role { Some(command) } else { None };
    let launcher = &launcher.with_view().await;
    let Some(tree) = launcher.tree() else { return start_and_greet(launcher, label, attach, closing).await };
    loop {
        let entering = launcher.entering(tree.settings(is_first).await?);
        match start_and_greet(&entering, label, attach.clone(), closing).await {
            Err(Error::NoOverlay(_)) if tree.replace_overlay().await => {}
            connected => return connected,
        }
    }
}

async fn start_and_greet(
    launcher: &Launcher,
    label: &str,
    attach: Option<Command>,
    closing: &CancellationToken,
) -> Result<Option<Connected>, Error> {
    let login_permit = closing.run_until_cancelled(waiting::login_permit(launcher.target())).await;
    let Some(login_permit) = login_permit else { return Ok(None) };
    let Started { stream, child, settings, guard } = start_on_blocking_thread(launcher, label, attach).await?;

    let (reader, mut writer) = stream.into_split();
    let mut reader = BufReader::with_capacity(2048, reader);
    let limit = waiting::start_timeout(launcher.target());
    let greeting = timeout(limit, greet(launcher, &mut reader, &mut writer, &settings));
    let greeted = match closing.run_until_cancelled(greeting).await {
        Some(Ok(greeted)) => greeted,
        Some(Err(_)) => Err(Failure::TimedOut),
        None => Err(Failure::Cancelled),
    };
    drop(login_permit);

    let is_abandoned = matches!(greeted, Err(Failure::TimedOut | Failure::Cancelled));
    let mut grace = GRACE;
    match guard {
        // An engine that is killed outright cannot withdraw what it has asked for; dropping its guard asks it to.
        Some(guard) if is_abandoned => drop(guard),
        Some(guard) => guard.release(),
        None if is_abandoned => grace = Duration::ZERO,
        None => {}
    }
    let Err(failure) = greeted else { return Ok(Some(Connected { reader, writer, child })) };
    drop(reader);
    drop(writer);
    let ending = child.end(grace).await;
    match failure {
        Failure::Refused(error) => Err(error),
        Failure::Stream(error) => Err(not_started(format!("{}{ending}", describe(&error)))),
        Failure::TimedOut => Err(not_started(format!("no answer within {}{ending}", text::duration(limit)))),
        Failure::Cancelled => Ok(None),
    }
}

async fn start_on_blocking_thread(launcher: &Launcher, label: &str, attach: Option<Command>) -> Result<Started, Error> {
    // Starting is bound by the processors, so more at once would only cost threads and descriptors.
    static STARTING: Semaphore = Semaphore::const_new(8);
    let _permit = STARTING.acquire().await;
    let launcher = launcher.clone();
    let label = label.to_owned();
    tokio::task::spawn_blocking(move || start(&launcher, &label, attach)).await.map_err(not_started)?
}

/// Compares versions and sends the settings.
async fn greet(
    launcher: &Launcher,
    reader: &mut BufReader<OwnedReadHalf>,
    writer: &mut OwnedWriteHalf,
    settings: &Settings,
) -> Result<(), Failure> {
    let version = read_version(launcher, reader, writer).await?;
    if version != VERSION {
        let cause = format!("it is nac {version} and this is nac {VERSION}; install {VERSION} there");
        return Err(Failure::Refused(not_started(cause)));
    }
    let frame = protocol::encode(settings, &[]).map_err(io::Error::other)?;
    writer.write_all(&frame).await?;
    let (_, reply) = receive(reader).await?;
    match reply.header {
        Reply::Failed(error) => Err(Failure::Refused(error)),
        _ => Ok(()),
    }
}

/// Reads up to the greeting, skipping any banner and supplying the binary if asked.
async fn read_version(
    launcher: &Launcher,
    reader: &mut BufReader<OwnedReadHalf>,
    writer: &mut OwnedWriteHalf,
) -> io::Result<String> {
    let mut banner = String::new();
    let mut reader = reader.take(1 << 20);
    let mut bytes = Vec::new();
    while reader.read_until(b'\n', &mut bytes).await? > 0 {
        let line = String::from_utf8_lossy(&bytes);
        if let Some((_, version)) = line.split_once(GREETING) {
            return Ok(text::preview(version, 40));
        }
        if line.trim_end().ends_with(supply::REQUEST) {
            supply::send(launcher, writer).await?;
        } else {
            banner.push_str(&line);
        }
        bytes.clear();
    }
    if banner.is_empty() {
        return Err(io::Error::other("it gave no greeting"));
    }
    Err(io::Error::other(format!("it gave no greeting, but printed: {}", text::preview(&banner, BANNER_SHOWN))))
}

/// Reads one reply, with the id of its request.
pub async fn receive(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(u64, Frame<Reply>)> {
    let mut lengths = [0; 8];
    reader.read_exact(&mut lengths).await?;
    let mut frame = Frame::with_lengths(lengths)?;
    reader.read_exact(&mut frame.header).await?;
    reader.read_exact(&mut frame.body).await?;
    let Frame { header: (id, header), body } = frame.decode()?;
    Ok((id, Frame { header, body }))
}

/// A failure of the stream, in words.
pub fn describe(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => "its stream closed".into(),
        _ => error.to_string(),
    }
}

pub fn closed_error() -> Error {
    Error::Lost("the executor is closed".into())
}
