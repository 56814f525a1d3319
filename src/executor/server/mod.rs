//! The executor's own side: it confines itself, then answers requests until its input ends.
//!
//! It is lean on purpose, since there is one for each worker: plain threads, and nothing made before it is needed.

mod advice;
mod background;
mod capture;
mod edit;
mod files;
mod known;
mod linux;
mod paths;
mod place;
mod reach;
mod run;
mod search;

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, PipeReader, PipeWriter, Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

pub(crate) use background::state as process_state;
pub(crate) use known::git as git_folders;
pub(super) use linux::{gaps, own_binary};
use parking_lot::Mutex;
pub(super) use paths::{Resolved, resolve};
pub(super) use run::ready;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde::Serialize;
use serde::de::DeserializeOwned;
use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGTERM};

use self::background::Background;
use self::files::Files;
use self::linux::Family;
use self::place::Place;
use super::protocol::{self, ARGUMENT, GREETING, Order, Reply, Request, Setup, VERSION};
use super::remote::stream::Orders;
use super::snapshot::{self, Scanner};
use super::{Command, Error, instructions};
use crate::secrets::looks_secret;

static ENTERED: AtomicBool = AtomicBool::new(false);

/// Enough descriptors for tens of thousands of workers, yet not so many that programs which close them all crawl.
const DESCRIPTORS: u64 = 65_536;

/// Call this on the first line of `main`. If the process was started as an executor, it serves and exits.
///
/// Otherwise it returns at once, having made [`Program::Itself`](super::Program::Itself) usable and raised the soft
/// limit on open files, of which each worker takes a few.
pub fn enter() {
    let mut arguments = std::env::args_os().skip(1);
    if arguments.next().is_some_and(|first| first == ARGUMENT) && arguments.next().is_none() {
        std::process::exit(i32::from(serve_process().is_err()));
    }
    ENTERED.store(true, Ordering::Relaxed);
    let Rlimit { current, maximum } = getrlimit(Resource::Nofile);
    let wanted = maximum.unwrap_or(DESCRIPTORS).min(DESCRIPTORS);
    if current.is_some_and(|current| current < wanted) {
        let _ = setrlimit(Resource::Nofile, Rlimit { current: Some(wanted), maximum });
    }
}

pub(super) fn entered() -> bool {
    ENTERED.load(Ordering::Relaxed)
}

/// Serves on standard input and output. The main thread stays out of the commands' reach, and reaps their orphans.
fn serve_process() -> io::Result<()> {
    // Away from the terminal, commands cannot type into it, and Ctrl-C leaves the cleaning up to us.
    let _ = rustix::process::setsid();
    linux::withhold_descriptors();
    let mut signals = signal_hook::iterator::Signals::new([SIGCHLD, SIGHUP, SIGINT, SIGTERM])?;
    let input = BufReader::new(File::from(io::stdin().as_fd().try_clone_to_owned()?));
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let (server, work) = Server::start(input, output, Family::adopt()?, || {
        let variables = std::env::vars_os();
        let text = variables.filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        text.filter(|(name, value)| !looks_secret(name, value)).collect()
    })?;
    linux::return_freed_memory();
    let serving = server.clone();
    thread::Builder::new().spawn(move || {
        let code = serving.serve(work);
        serving.finish();
        std::process::exit(code);
    })?;
    signals.forever().take_while(|signal| *signal == SIGCHLD).for_each(|_| linux::reap_orphans());
    server.finish();
    Err(io::ErrorKind::Interrupted.into())
}

/// Serves on a thread of the owner's own process.
pub(super) fn in_process(stream: UnixStream) -> io::Result<()> {
    let output = File::from(OwnedFd::from(stream.try_clone()?));
    let input = BufReader::new(File::from(OwnedFd::from(stream.try_clone()?)));
    let serve = move || {
        if let Ok((server, work)) = Server::start(input, output, Family::default(), BTreeMap::new) {
            server.serve(work);
            server.finish();
        }
        let _ = stream.shutdown(std::net::Shutdown::Both);
    };
    thread::Builder::new().spawn(serve).map(drop)
}

struct Server {
    place: Place,
    files: Files,
    family: Family,
    background: Background,
    scanner: Mutex<Scanner>,
    output: Mutex<File>,
    /// Closing one of these cancels the request of that id.
    cancels: Mutex<HashMap<u64, PipeWriter>>,
    /// Once set, nothing is answered: a command that dies with its executor has not timed out or failed.
    finishing: AtomicBool,
}

/// What there is to do after the setup.
struct Work {
    input: BufReader<File>,
    attach: Option<Command>,
    lease: Option<std::time::Duration>,
}

/// One request, while it is being answered.
struct Asked {
    id: u64,
    body: Vec<u8>,
    /// Becomes readable when the owner no longer wants the answer.
    cancelled: PipeReader,
}

impl Asked {
    /// Whether the owner loses interest within `patience`.
    fn is_cancelled(&self, patience: Duration) -> bool {
        run::ready(&[self.cancelled.as_fd()], patience).is_ok_and(|ready| ready[0])
    }
}

impl Server {
    /// Greets, takes the setup and confines the calling thread, which must be the only one.
    fn start(
        mut input: BufReader<File>,
        mut output: File,
        family: Family,
        own_env: impl FnOnce() -> BTreeMap<String, String>,
    ) -> io::Result<(Arc<Self>, Work)> {
        output.write_all(format!("{GREETING}{VERSION}\n").as_bytes())?;
        let (mut setup, _) = receive::<Setup>(&mut input)?;
        let env = setup.env.take().unwrap_or_else(own_env);
        let place = Place::settle(&setup, env).inspect_err(|error| send(&mut output, 0, Err(error.clone())));
        let place = place.map_err(io::Error::other)?;
        let files = Files::new(setup.protect, setup.frozen);
        let scanner = Scanner::new(place.workspace.clone(), setup.hidden).into();
        let (background, cancels, finishing) = Default::default();
        let server = Self { place, files, family, background, scanner, output: output.into(), cancels, finishing };
        Ok((Arc::new(server), Work { input, attach: setup.attach, lease: setup.lease }))
    }

    /// Works until the input ends, and gives the exit status.
    fn serve(self: &Arc<Self>, Work { input, attach, lease }: Work) -> i32 {
        let shielded = if self.place.reach.is_some() { linux::shield() } else { Ok(()) };
        if let Some(command) = attach {
            let attached = shielded.and_then(|()| run::attach(self, &command, input));
            return attached.inspect_err(|error| self.reply(0, Err(error.clone()))).unwrap_or(1);
        }
        self.reply(0, shielded.clone().and_then(done));
        let nudge = || {
            if self.cancels.lock().is_empty() {
                self.reply(0, done(()));
            }
        };
        let mut input = Orders { stream: input, nudge, lease };
        while let (Ok(()), Ok((order, body))) = (&shielded, receive(&mut input)) {
            match order {
                Order::Cancel(id) => drop(self.cancels.lock().remove(&id)),
                Order::Do(id, request) => {
                    if let Err(error) = self.begin(id, *request, body) {
                        self.reply(id, Err(Error::Failed(format!("the executor is out of resources: {error}"))));
                    }
                }
            }
        }
        self.cancels.lock().clear();
        self.background.linger();
        0
    }

    fn begin(self: &Arc<Self>, id: u64, request: Request, body: Vec<u8>) -> io::Result<()> {
        let (cancelled, cancel) = io::pipe()?;
        self.cancels.lock().insert(id, cancel);
        let server = self.clone();
        let work = move || {
            let answer = catch_unwind(AssertUnwindSafe(|| server.answer(request, Asked { id, body, cancelled })));
            // Nobody reads the answer to a cancelled request, and podman ends a container whose output nobody reads.
            let wanted = server.cancels.lock().remove(&id).is_some();
            if wanted {
                server.reply(id, answer.unwrap_or_else(|_| Err(Error::Failed("the executor hit a bug in nac".into()))));
            }
        };
        thread::Builder::new().spawn(work).map(drop)
    }

    fn answer(self: &Arc<Self>, request: Request, asked: Asked) -> Answer {
        let Self { place, files, .. } = &**self;
        match request {
            Request::Exec(command) => with_body(run::run(self, &command, asked)?),
            Request::Read { path } => with_body(((), files.read(place, &path)?)),
            Request::Exists { path } => {
                done(place.path(&path).try_exists().map_err(|error| place.failure("read", &path, &error))?)
            }
            Request::Page { path, first, lines, bytes } => with_body(files.page(place, &path, first, lines, bytes)?),
            Request::Locate { path } => done(place.name(&files.writable(place, &path)?)),
            Request::Write { path, by } => done(files.write(place, &path, by, &asked.body)?),
            Request::Edit { path, edits } => done(files.edit(place, &path, &edits)?),
            Request::Glob { pattern, under, limit } => {
                done(search::glob(place, &pattern, under.as_deref(), limit, &asked)?)
            }
            Request::Grep(search) => done(search::grep(place, &search, &asked)?),
            Request::Scan(scan) => {
                let unusable =
                    |error| Error::Failed(format!("cannot use the workspace {}: {error}", place.workspace.display()));
                done(self.scanner.lock().scan(scan).map_err(unusable)?)
            }
            Request::Ping => done(()),
            Request::Fetch(names) => with_body(snapshot::fetch(&place.workspace, &names)),
            Request::Has(name) => done(place.workspace.join(name.path()).symlink_metadata().is_ok()),
            Request::Put(name, kind, withheld) => {
                let put = snapshot::put(&place.workspace, &name, kind.map(|kind| (kind, &asked.body[..])), withheld);
                done(put.map_err(|error| place.failure("write", name.as_ref(), &error))?)
            }
            Request::Start { command, pty } => done(background::start(self, &command, pty)?),
            Request::Keep => {
                self.background.keep();
                done(())
            }
            Request::Send => done(self.background.send(asked.body)?),
            Request::Watch(watch) => with_body(background::watch(place, &watch, &asked)?),
            Request::Stop { spool } => done(background::stop(&spool)?),
            Request::Discard { spool } => {
                background::discard(&spool);
                done(())
            }
            Request::Instructions => done(instructions(&place.workspace)),
        }
    }

    fn reply(&self, id: u64, answer: Answer) {
        if !self.finishing.load(Ordering::SeqCst) {
            send(&mut self.output.lock(), id, answer);
        }
    }

    /// Leaves nothing behind: no process, no half-made write and no temporary file.
    fn finish(&self) {
        self.finishing.store(true, Ordering::SeqCst);
        self.cancels.lock().clear();
        self.family.end_all();
        self.files.close();
        if !self.background.is_kept() {
            self.place.clear_scratch();
        }
    }
}

type Answer = Result<(Reply, Vec<u8>), Error>;

fn done(value: impl Serialize) -> Answer {
    with_body((value, Vec::new()))
}

fn with_body((value, body): (impl Serialize, Vec<u8>)) -> Answer {
    let value = serde_json::value::to_raw_value(&value).map_err(|error| Error::Failed(error.to_string()))?;
    Ok((Reply::Done(value), body))
}

fn send(output: &mut File, id: u64, answer: Answer) {
    let frame = answer.and_then(|(reply, body)| protocol::frame(&(id, reply), &body));
    if let Ok(frame) = frame.or_else(|error| protocol::frame(&(id, Reply::Failed(error)), &[])) {
        // If the owner is gone, the input ends too.
        let _ = output.write_all(&frame);
    }
}

fn receive<T: DeserializeOwned>(input: &mut impl Read) -> io::Result<(T, Vec<u8>)> {
    let mut lengths = [0; 8];
    input.read_exact(&mut lengths)?;
    let (mut header, mut body) = protocol::buffers(lengths)?;
    input.read_exact(&mut header)?;
    input.read_exact(&mut body)?;
    Ok((serde_json::from_slice(&header)?, body))
}
