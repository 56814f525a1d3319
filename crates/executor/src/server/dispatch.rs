//! Taking requests, and answering each on a thread of its own.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufReader, PipeWriter, Write};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::background::{self, Background};
use super::bounds::Bounds;
use super::descendants::Descendants;
use super::environment::Environment;
use super::files::Files;
use super::pending::PendingRequest;
use super::stream::{Answer, LeasedReader, ReplyWriter, done, done_with_body, receive};
use super::tree::EnteredTree;
use super::{attach, confinement, connections, home, pause, run, search, wait};
use crate::command::Command;
use crate::error::Error;
use crate::instructions::{instructions, package_instructions};
use crate::os;
use crate::protocol::{Frame, GREETING, NO_REQUEST, OwnerMessage, Request, Settings, VERSION, View};
use crate::trees::Keeper;

pub struct Server {
    environment: Environment,
    files: Files,
    descendants: Arc<Descendants>,
    background: Background,
    /// What keeps the programs of other executors paused.
    pauses: Mutex<Vec<File>>,
    keeper: Mutex<Option<Keeper>>,
    /// If it is a holder, what it holds and the locks on that.
    held: Option<(View, Vec<File>)>,
    bounds: Bounds,
    replies: ReplyWriter,
    /// Closing one of these cancels the request of that id.
    cancels: Mutex<HashMap<u64, PipeWriter>>,
}

/// What there is to do once the settings are in force.
pub struct Work {
    input: BufReader<File>,
    attach: Option<Command>,
    lease: Option<Duration>,
}

impl Server {
    /// Greets, takes the settings and confines the calling thread, which must be the only one.
    pub fn start(
        mut input: BufReader<File>,
        mut output: File,
        descendants: Descendants,
        own_env: impl FnOnce() -> BTreeMap<String, String>,
    ) -> io::Result<(Arc<Self>, Work)> {
        output.write_all(format!("{GREETING}{VERSION}\n").as_bytes())?;
        let replies = ReplyWriter::new(output);
        let mut settings: Settings = receive(&mut input)?.header;
        let env = settings.env.take().unwrap_or_else(own_env);
        let prepared = enter_environment(&settings, env).and_then(|environment| {
            let keeper = settings.keeper.as_ref().map(|keeper| Keeper::open(keeper, &environment.env));
            Ok((environment, keeper.transpose().map_err(|error| Error::Failed(error.to_string()))?))
        });
        let (environment, keeper) = match prepared {
            Ok(prepared) => prepared,
            Err(error) => {
                replies.send(NO_REQUEST, Err(error.clone()));
                return Err(io::Error::other(error));
            }
        };
        let held = settings
            .holds
            .as_ref()
            .and_then(|folders| home::hold(confinement::places(&environment, &settings), folders).ok());
        let server = Self {
            held,
            bounds: Bounds::default(),
            files: Files::new(settings.protect, settings.frozen, settings.resumed_from),
            descendants: Arc::new(descendants),
            background: Background::default(),
            pauses: Mutex::default(),
            keeper: Mutex::new(keeper),
            replies,
            cancels: Mutex::default(),
            environment,
        };
        Ok((Arc::new(server), Work { input, attach: settings.attach, lease: settings.lease }))
    }

    /// Works until the input ends, and gives the exit status.
    pub fn serve(self: &Arc<Self>, work: Work) -> i32 {
        self.try_serve(work).unwrap_or_else(|error| {
            self.replies.send(NO_REQUEST, Err(error));
            1
        })
    }

    /// Leaves nothing behind: no process, no half-made write and no temporary file.
    pub fn finish(&self) {
        self.replies.close();
        self.cancels.lock().clear();
        self.descendants.kill_all();
        self.pauses.lock().clear();
        self.files.close();
        // This waits for a landing that is under way.
        self.keeper.lock().take();
        self.environment.tree.iter().for_each(EnteredTree::leave);
        if !self.background.is_kept() {
            self.environment.clear_scratch();
        }
    }

    fn try_serve(self: &Arc<Self>, Work { input, attach, lease }: Work) -> Result<i32, Error> {
        if let Some(rules) = &self.environment.rules {
            os::block_signals_to_executor()?;
            connections::guard(rules, &self.environment.notices);
        }
        if let Some(command) = attach {
            return attach::attach(&self.environment, &self.descendants, &self.replies, &command, input);
        }
        self.replies.send(NO_REQUEST, done(()));
        let nudge = || {
            if self.cancels.lock().is_empty() {
                self.replies.send(NO_REQUEST, done(()));
            }
        };
        let mut input = LeasedReader { stream: input, nudge, lease };
        while let Ok(Frame { header, body }) = receive(&mut input) {
            match header {
                OwnerMessage::Cancel(id) => {
                    self.cancels.lock().remove(&id);
                }
                OwnerMessage::Request(id, request) => {
                    if let Err(error) = self.begin(id, *request, body) {
                        let error = Error::Failed(format!("the executor is out of resources: {error}"));
                        self.replies.send(id, Err(error));
                    }
                }
            }
        }
        self.cancels.lock().clear();
        self.background.wait_if_kept();
        Ok(0)
    }

    fn begin(self: &Arc<Self>, id: u64, request: Request, body: Vec<u8>) -> io::Result<()> {
        let (cancelled, cancel) = io::pipe()?;
        self.cancels.lock().insert(id, cancel);
        let pending = PendingRequest { id, body, cancelled };
        let server = self.clone();
        thread::Builder::new().spawn(move || {
            let answer = catch_unwind(AssertUnwindSafe(|| server.answer(request, pending)));
            let answer = answer.unwrap_or_else(|_| Err(Error::Failed("the executor hit a bug in nac".into())));
            // Nobody reads the answer to a cancelled request, and podman ends a container whose output nobody reads.
            let is_wanted = server.cancels.lock().remove(&id).is_some();
            if is_wanted {
                server.replies.send(id, answer);
            }
        })?;
        Ok(())
    }

    fn answer(&self, request: Request, pending: PendingRequest) -> Answer {
        let Self { environment, files, .. } = self;
        let workspace = &environment.workspace;
        if environment.rules.is_some() && matches!(request, Request::Exec(_) | Request::Start { .. }) {
            self.bounds.watch(&self.descendants, &environment.notices);
        }
        match request {
            Request::Exec(command) => {
                let (exit, output) = run::run(environment, &self.descendants, &self.replies, &command, &pending)?;
                done_with_body(exit, output)
            }
            Request::Read { path } => done_with_body((), files.read(environment, &path)?),
            Request::Exists { path } => {
                let exists = environment.path(&path).try_exists();
                done(exists.map_err(|error| environment.failure("read", &path, &error))?)
            }
            Request::Page { path, range } => {
                let (page, content) = files.page(environment, &path, range)?;
                done_with_body(page, content)
            }

            Request::Write { path, actor } => done(files.write(environment, &path, actor, &pending.body)?),
            Request::Edit { path, replacements } => done(files.edit(environment, &path, &replacements)?),
            Request::Glob(query) => done(search::glob(environment, &query, &pending)?),
            Request::Grep(query) => done(search::grep(environment, &query, &pending)?),
            Request::ShareTree => {
                let shared =
                    environment.tree.as_ref().ok_or(io::ErrorKind::Unsupported.into()).and_then(EnteredTree::share);
                done(shared.map_err(|error| Error::Failed(format!("cannot share the tree: {error}")))?)
            }
            Request::Keeper(request) => {
                let mut keeper = self.keeper.lock();
                let keeper = keeper.as_mut().ok_or_else(|| Error::Failed("this executor keeps no trees".into()))?;
                done(keeper.answer(request, &pending.body).map_err(|error| Error::Failed(error.to_string()))?)
            }
            Request::Start { command, pty } => {
                done(self.background.start(environment, &self.descendants, &command, pty)?)
            }
            Request::Keep => done(self.background.keep(&self.descendants)?),
            Request::Pause(spool) => {
                let pause = pause::pause(&spool)?;
                self.pauses.lock().push(pause);
                done(())
            }
            Request::EndLeftovers => {
                self.descendants.kill_leftovers();
                done(())
            }
            Request::Send => done(self.background.send(pending.body)?),
            Request::Wait(request) => {
                let (result, output) = wait::wait(environment, &request, &pending)?;
                done_with_body(result, output)
            }
            Request::Stop(spool) => done(background::stop(&spool)?),
            Request::Discard(spool) => {
                spool.remove();
                done(())
            }
            Request::Instructions => done(instructions(workspace)),
            Request::View => done(self.held.as_ref().map(|(view, _)| view)),
            Request::PackageInstructions { paths } => {
                done(package_instructions(workspace, paths.iter().map(|path| environment.path(path))))
            }
            Request::Ping => done(()),
        }
    }
}

/// Resolves the settings on this machine and, if they ask for it, confines the calling thread.
fn enter_environment(settings: &Settings, env: BTreeMap<String, String>) -> Result<Environment, Error> {
    let mut environment = Environment::new(settings, env)?;
    if settings.confine {
        confinement::confine(&mut environment, settings)?;
    }

    if settings.view.is_some() || environment.tree.as_ref().is_some_and(EnteredTree::is_overlay) {
        os::drop_borrowed_capabilities().map_err(|error| Error::Unconfined(error.to_string()))?;
    }
    Ok(environment)
}
