//! Starting an executor, greeting it, and seeing it out.
//!
//! One socket serves as the child's input and output, and the child is waited for only once that has closed, so a
//! live executor costs its owner one descriptor.

use std::io;
use std::os::fd::OwnedFd;
use std::process::Child;
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::sync::Semaphore;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::protocol::{self, GREETING, Reply, Setup, VERSION};
use super::remote::{self, Leash, supply};
use super::target::Start;
use super::{Command, Error, Launcher, server};
use crate::text;

/// How long an executor gets to end its descendants and itself.
pub(super) const GRACE: Duration = Duration::from_secs(10);

/// How much is kept of a banner or of standard error.
const SAID: usize = 2000;

pub(super) type Frame = (Reply, Vec<u8>);

/// The standard output and input of a command that has an executor to itself.
pub(crate) struct Attached {
    pub reader: BufReader<OwnedReadHalf>,
    /// Dropping this ends the command.
    pub writer: OwnedWriteHalf,
    /// Once the command has ended: its exit status and the end of its standard error, as a clause for a message.
    pub ending: JoinHandle<String>,
}

impl Attached {
    pub(super) async fn open(launcher: &Launcher, label: &str, command: Command) -> Result<Self, Error> {
        let connected = connect(launcher, label, Some(command), &CancellationToken::new()).await?;
        let Connected { reader, writer, process } = connected.ok_or(Error::Lost("the executor is closed".into()))?;
        Ok(Self { reader, writer, ending: process.leave() })
    }
}

pub(super) struct Connected {
    pub reader: BufReader<OwnedReadHalf>,
    pub writer: OwnedWriteHalf,
    pub process: Process,
}

/// Starts an executor and sets it up, unless `closing` comes first.
pub(super) async fn connect(
    launcher: &Launcher,
    label: &str,
    attach: Option<Command>,
    closing: &CancellationToken,
) -> Result<Option<Connected>, Error> {
    // Starting is bound by the processors, so more at once would only cost threads and descriptors.
    static STARTING: Semaphore = Semaphore::const_new(8);
    let Some(handshake) = closing.run_until_cancelled(remote::turn(launcher.target())).await else { return Ok(None) };
    let turn = STARTING.acquire().await;
    let starter = launcher.clone();
    let label = label.to_owned();
    let spawned = tokio::task::spawn_blocking(move || spawn(&starter, &label, attach)).await;
    let (stream, process, setup, leash) = spawned.map_err(|error| not_started(&error))??;
    drop(turn);

    let (reader, mut writer) = stream.into_split();
    let mut reader = BufReader::with_capacity(2048, reader);
    let patience = remote::patience(launcher.target());
    let greeting = timeout(patience, greet(launcher, &mut reader, &mut writer, &setup));
    let greeted = closing.run_until_cancelled(greeting).await;
    drop(handshake);
    // An engine that is killed outright cannot withdraw what it has asked for; dropping its leash asks it to.
    let abandon = if leash.is_some() { GRACE } else { Duration::ZERO };
    if let Some(leash) = leash.filter(|_| matches!(greeted, Some(Ok(_)))) {
        leash.release();
    }
    let (failure, grace) = match greeted {
        Some(Ok(Ok(Ok(())))) => return Ok(Some(Connected { reader, writer, process })),
        Some(Ok(Ok(Err(refusal)))) => (Some(Ok(refusal)), GRACE),
        Some(Ok(Err(error))) => (Some(Err(cause(&error))), GRACE),
        Some(Err(_)) => (Some(Err(format!("no answer within {}", text::duration(patience)))), abandon),
        None => (None, abandon),
    };
    drop((reader, writer));
    let ending = process.end(grace).await;
    failure.map_or(Ok(None), |failure| Err(failure.unwrap_or_else(|cause| not_started(&format!("{cause}{ending}")))))
}

/// With no hook between fork and exec, the standard library spawns without copying this address space.
fn spawn(
    launcher: &Launcher,
    label: &str,
    attach: Option<Command>,
) -> Result<(UnixStream, Process, Setup, Option<Leash>), Error> {
    launcher.check()?;
    let Start { mut command, mut setup } = launcher.target().start(launcher, label);
    if attach.is_some() {
        command.stderr(std::process::Stdio::piped());
    }
    setup.attach = attach;
    let mut start = || {
        let (ours, theirs) = std::os::unix::net::UnixStream::pair()?;
        ours.set_nonblocking(true)?;
        let process = if launcher.in_process() {
            server::in_process(theirs)?;
            Process::default()
        } else {
            Process::new(command.stdin(OwnedFd::from(theirs.try_clone()?)).stdout(OwnedFd::from(theirs)).spawn()?)?
        };
        let engine = process.child.as_ref().filter(|_| !launcher.target().is_local());
        let leash = engine.map(|engine| Leash::hold(engine.id())).transpose()?;
        io::Result::Ok((UnixStream::from_std(ours)?, process, leash))
    };
    let started = start();
    let (stream, process, leash) =
        started.map_err(|error| not_started(&format!("{}: {error}", command.get_program().display())))?;
    Ok((stream, process, setup, leash))
}

/// Skips any banner, supplies the binary if asked, compares versions and sends the setup. The inner error is the
/// executor's own refusal.
async fn greet(
    launcher: &Launcher,
    reader: &mut BufReader<OwnedReadHalf>,
    writer: &mut OwnedWriteHalf,
    setup: &Setup,
) -> io::Result<Result<(), Error>> {
    let mut banner = String::new();
    let mut start = (&mut *reader).take(1 << 20);
    let version = loop {
        let mut line = Vec::new();
        if start.read_until(b'\n', &mut line).await? == 0 {
            let said =
                if banner.is_empty() { banner } else { format!(", but printed: {}", text::preview(&banner, SAID)) };
            return Err(io::Error::other(format!("it gave no greeting{said}")));
        }
        let line = String::from_utf8_lossy(&line);
        match line.split_once(GREETING) {
            Some((_, version)) => break text::preview(version, 40),
            None if line.trim_end().ends_with(supply::REQUEST) => supply::send(launcher, writer).await?,
            None => banner.push_str(&line),
        }
    };
    if version != VERSION {
        return Ok(Err(not_started(&format!(
            "it is nac {version} and this is nac {VERSION}; install {VERSION} there"
        ))));
    }
    writer.write_all(&protocol::frame(setup, &[]).map_err(io::Error::other)?).await?;
    Ok(if let (_, (Reply::Failed(error), _)) = receive(reader).await? { Err(error) } else { Ok(()) })
}

pub(super) async fn receive(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(u64, Frame)> {
    let mut lengths = [0; 8];
    reader.read_exact(&mut lengths).await?;
    let (mut header, mut body) = protocol::buffers(lengths)?;
    reader.read_exact(&mut header).await?;
    reader.read_exact(&mut body).await?;
    let (id, reply) = serde_json::from_slice(&header)?;
    Ok((id, (reply, body)))
}

fn not_started(cause: &dyn std::fmt::Display) -> Error {
    Error::Lost(format!("the executor could not start: {cause}"))
}

pub(super) fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => "its stream closed".into(),
        _ => error.to_string(),
    }
}

/// The child that is, or leads to, an executor.
#[derive(Default)]
pub(super) struct Process {
    child: Option<Child>,
    /// Gives the end of its standard error, once that has closed.
    said: Option<JoinHandle<Vec<u8>>>,
}

impl Process {
    fn new(mut child: Child) -> io::Result<Self> {
        let stderr = child.stderr.take().map(|stderr| pipe::Receiver::from_owned_fd(stderr.into())).transpose()?;
        let listen = |mut stderr: pipe::Receiver| async move {
            let mut said = Vec::new();
            while stderr.read_buf(&mut said).await.is_ok_and(|count| count > 0) {
                said.drain(..said.len().saturating_sub(SAID));
            }
            said
        };
        Ok(Self { child: Some(child), said: stderr.map(|stderr| tokio::spawn(listen(stderr))) })
    }

    /// Lets it run for as long as it likes.
    pub fn leave(self) -> JoinHandle<String> {
        tokio::spawn(self.end(Duration::MAX))
    }

    /// Waits for it, kills it after `grace`, and says how it ended.
    pub async fn end(self, grace: Duration) -> String {
        let Some(mut child) = self.child else { return String::new() };
        let began = Instant::now();
        let status = loop {
            match child.try_wait() {
                Ok(None) if began.elapsed() >= grace => drop(child.kill()),
                Ok(None) => {}
                Ok(Some(status)) => break format!(" ({status})"),
                Err(_) => break String::new(),
            }
            sleep((began.elapsed() / 4).min(Duration::from_millis(500))).await;
        };
        let Some(said) = self.said else { return status };
        // A connection that others share may hold standard error open.
        match timeout(Duration::from_millis(200), said).await {
            Ok(Ok(said)) if !said.trim_ascii().is_empty() => {
                format!("{status}: {}", String::from_utf8_lossy(said.trim_ascii()))
            }
            _ => status,
        }
    }
}
