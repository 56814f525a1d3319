//! The owner's end of the stream: starting an executor, matching replies to requests, and seeing it out.
//!
//! One socket serves as the child's input and output, and the child is waited for only once that has closed, so a
//! live executor costs its owner one descriptor and one task.

use std::collections::HashMap;
use std::io;
use std::os::fd::OwnedFd;
use std::process::Child;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::UnixStream;
use tokio::net::unix::{OwnedReadHalf, OwnedWriteHalf, pipe};
use tokio::sync::{Semaphore, mpsc};
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep, timeout};
use tokio_util::sync::CancellationToken;

use super::protocol::{self, GREETING, Order, Reply, Request, Setup, VERSION};
use super::remote::stream::Replies;
use super::remote::{self, Leash, supply};
use super::target::Start;
use super::{Command, Error, Launcher, Observer, Target, server};
use crate::text;

/// How long an executor gets to end its descendants and itself.
const GRACE: Duration = Duration::from_secs(10);

/// How much is kept of a banner or of standard error.
const SAID: usize = 2000;

type Frame = (Reply, Vec<u8>);

/// The connection to one executor.
pub(super) struct Link {
    orders: mpsc::UnboundedSender<Vec<u8>>,
    next: AtomicU64,
    waiting: Mutex<HashMap<u64, mpsc::UnboundedSender<Frame>>>,
    pub lost: OnceLock<Error>,
    /// Whether the executor stays behind for a kept process, and so is not waited for.
    pub staying: AtomicBool,
    pub closing: CancellationToken,
    pub closed: CancellationToken,
}

impl Link {
    /// Starts an executor in the background. Requests queue until it is ready.
    pub fn open(launcher: Launcher, label: String, observer: Option<Arc<dyn Observer>>) -> Arc<Self> {
        let (orders, queue) = mpsc::unbounded_channel();
        let link = Arc::new(Self {
            orders,
            next: AtomicU64::new(1),
            waiting: Mutex::default(),
            lost: OnceLock::new(),
            staying: AtomicBool::new(false),
            closing: CancellationToken::new(),
            closed: CancellationToken::new(),
        });
        let driven = link.clone();
        tokio::spawn(async move {
            let _closed = driven.closed.clone().drop_guard();
            if let Err(error) = driven.drive(&launcher, &label, observer, queue).await {
                driven.lost.get_or_init(|| error);
            }
        });
        link
    }

    /// Sends a request, whose replies come through the call.
    pub fn send(&self, request: Request, body: &[u8]) -> Result<Call<'_>, Error> {
        let id = self.next.fetch_add(1, Ordering::Relaxed);
        let frame = protocol::frame(&Order::Do(id, Box::new(request)), body)?;
        let (sender, replies) = mpsc::unbounded_channel();
        self.waiting().insert(id, sender);
        // If the executor is gone, the call finds that out.
        let _ = self.orders.send(frame);
        Ok(Call { link: self, id, replies })
    }

    /// Withdraws a request. There is none of id 0.
    fn cancel(&self, id: u64) {
        if let Ok(frame) = protocol::frame(&Order::Cancel(id), &[]) {
            let _ = self.orders.send(frame);
        }
    }

    fn waiting(&self) -> MutexGuard<'_, HashMap<u64, mpsc::UnboundedSender<Frame>>> {
        self.waiting.lock().unwrap_or_else(PoisonError::into_inner)
    }

    async fn drive(
        &self,
        launcher: &Launcher,
        label: &str,
        observer: Option<Arc<dyn Observer>>,
        mut queue: mpsc::UnboundedReceiver<Vec<u8>>,
    ) -> Result<(), Error> {
        let connecting = connect(launcher, label, None, &self.closing);
        let Some(connected) = remote::queued(launcher.target(), observer, connecting).await? else { return Ok(()) };
        let Connected { mut reader, mut writer, process } = connected;
        let mut grace = GRACE;
        let broke = {
            let remote = *launcher.target() != Target::Local;
            let nudge = || {
                if remote && !self.waiting().is_empty() {
                    self.cancel(0);
                }
            };
            let mut reading = std::pin::pin!(self.deliver(Replies::new(&mut reader, nudge)));
            let writing = async {
                while let Some(frame) = queue.recv().await {
                    // What went wrong shows on the reading side.
                    let _ = writer.write_all(&frame).await;
                }
            };
            tokio::select! {
                error = &mut reading => Some(error),
                () = self.silence(), if remote => {
                    grace = Duration::ZERO;
                    Some(io::Error::other(format!("no answer for {}", text::duration(remote::SILENCE))))
                }
                _ = self.closing.run_until_cancelled(writing) => {
                    let _ = writer.shutdown().await;
                    if self.staying.load(Ordering::Relaxed) {
                        process.leave();
                        return Ok(());
                    }
                    let _ = timeout(GRACE, reading).await;
                    None
                }
            }
        };
        drop((reader, writer));
        let ending = process.end(grace).await;
        broke.map_or(Ok(()), |error| Err(Error::Lost(format!("the executor was lost: {}{ending}", cause(&error)))))
    }

    /// Returns when the executor has stopped answering. Asking also renews its lease.
    async fn silence(&self) {
        loop {
            sleep(remote::PULSE).await;
            if let Ok(mut call) = self.send(Request::Ping, &[])
                && timeout(remote::SILENCE, call.next()).await.is_err()
            {
                return;
            }
        }
    }

    /// Hands replies to their calls until the stream fails.
    async fn deliver(&self, mut reader: impl AsyncRead + Unpin) -> io::Error {
        loop {
            let (id, frame) = match receive(&mut reader).await {
                Ok(received) => received,
                Err(error) => return error,
            };
            let mut waiting = self.waiting();
            let last = !matches!(frame.0, Reply::Progress { .. });
            if let Some(call) = if last { waiting.remove(&id) } else { waiting.get(&id).cloned() } {
                let _ = call.send(frame);
            }
        }
    }
}

/// A request in flight. Dropping it before its answer cancels it.
pub(super) struct Call<'a> {
    link: &'a Link,
    id: u64,
    replies: mpsc::UnboundedReceiver<Frame>,
}

impl Call<'_> {
    pub async fn next(&mut self) -> Result<Frame, Error> {
        tokio::select! {
            biased;
            Some(frame) = self.replies.recv() => Ok(frame),
            () = self.link.closed.cancelled() => {
                Err(self.link.lost.get().cloned().unwrap_or_else(|| Error::Lost("the executor is closed".into())))
            }
        }
    }
}

impl Drop for Call<'_> {
    fn drop(&mut self) {
        if self.link.waiting().remove(&self.id).is_some() {
            self.link.cancel(self.id);
        }
    }
}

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

struct Connected {
    reader: BufReader<OwnedReadHalf>,
    writer: OwnedWriteHalf,
    process: Process,
}

/// Starts an executor and sets it up, unless `closing` comes first.
async fn connect(
    launcher: &Launcher,
    label: &str,
    attach: Option<Command>,
    closing: &CancellationToken,
) -> Result<Option<Connected>, Error> {
    // Starting is bound by the processors, so more at once would only cost threads and descriptors.
    static STARTING: Semaphore = Semaphore::const_new(8);
    let Some(handshake) = closing.run_until_cancelled(remote::turn(launcher.target())).await else { return Ok(None) };
    let turn = STARTING.acquire().await;
    let (starter, label) = (launcher.clone(), label.to_owned());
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
        let engine = process.child.as_ref().filter(|_| *launcher.target() != Target::Local);
        let leash = engine.map(|engine| Leash::hold(engine.id())).transpose()?;
        io::Result::Ok((UnixStream::from_std(ours)?, process, leash))
    };
    let started = start();
    let (stream, process, leash) =
        started.map_err(|error| not_started(&format!("{}: {error}", command.get_program().display())))?;
    Ok((stream, process, setup, leash))
}

/// Skips any banner, supplies the binary if asked, compares versions and sends the setup. The inner error is the executor's own refusal.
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

async fn receive(reader: &mut (impl AsyncRead + Unpin)) -> io::Result<(u64, Frame)> {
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

fn cause(error: &io::Error) -> String {
    match error.kind() {
        io::ErrorKind::UnexpectedEof | io::ErrorKind::ConnectionReset => "its stream closed".into(),
        _ => error.to_string(),
    }
}

/// The child that is, or leads to, an executor.
#[derive(Default)]
struct Process {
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
    fn leave(self) -> JoinHandle<String> {
        tokio::spawn(self.end(Duration::MAX))
    }

    /// Waits for it, kills it after `grace`, and says how it ended.
    async fn end(self, grace: Duration) -> String {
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
