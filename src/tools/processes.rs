//! The background programs of a run, and the record of those that outlive it.
//!
//! Each has an executor of its own, so it does not end with the worker that started it, and stopping it leaves
//! nothing behind.

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use futures::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use serde::{Deserialize, Serialize};
use tokio_util::task::AbortOnDropHandle;

use crate::executor::protocol::{OUTPUT, Request, Seen, Watch};
use crate::executor::{
    Command, Effect, Error, Executor, Launcher, Observer, Policy, ProcessState, Program, Target, Underway,
    process_state,
};
use crate::{disk, text};

/// How many names one run may use.
const MOST: usize = 256;

/// A file in the record whose time is the latest at which a program that is no longer on record was alive.
const FORGOTTEN: &str = "forgotten";

/// The background programs of a run. Cloning is cheap.
#[derive(Clone)]
pub struct Processes(Arc<Inner>);

struct Inner {
    record: PathBuf,
    observer: Option<Arc<dyn Observer>>,
    /// Begins, on first use, with what earlier runs kept.
    named: Mutex<Option<BTreeMap<String, Arc<Entry>>>>,
}

/// A background program, as the session remembers one that was started with `keep`.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Kept {
    /// Its name.
    pub name: String,
    /// Its command line.
    pub command: String,
    /// Where it runs.
    #[serde(default, skip_serializing_if = "Target::is_local")]
    pub target: Target,
    /// Whether that is an allocation or a container that ends when it does.
    #[serde(default)]
    own_place: bool,
    /// The workspace that it was started in.
    workspace: PathBuf,
    /// The folder, where it runs, through which it is followed and stopped.
    pub(super) spool: PathBuf,
}

impl Kept {
    /// How it is doing, if it is on this machine.
    pub fn state(&self) -> Option<ProcessState> {
        self.target.is_local().then(|| process_state(&self.spool))
    }

    /// The latest time at which it may have been running, unless it is lost.
    fn last_alive(&self) -> Option<SystemTime> {
        match self.state() {
            None | Some(ProcessState::Running) => Some(SystemTime::now()),
            // The last file to be made there tells how it ended.
            Some(ProcessState::Exited(_)) => modified(&self.spool),
            Some(_) => None,
        }
    }

    /// The file, where it runs, that holds what it printed.
    pub fn log(&self) -> PathBuf {
        self.spool.join(OUTPUT)
    }

    pub(super) async fn watch(&self, executor: &Executor, watch: Watch) -> Result<(Seen, Vec<u8>), Error> {
        let gone = Seen { state: ProcessState::Gone, matched: false, end: watch.from, cut: false, advice: None };
        let seen = executor.call(Request::Watch(watch), &[]).await;
        seen.or_else(|error| if self.has_vanished(&error) { Ok((gone, Vec::new())) } else { Err(error) })
    }

    /// Sends a request that is moot once the program has gone.
    pub(super) async fn order(&self, executor: &Executor, request: Request) -> Result<(), Error> {
        match executor.call::<()>(request, &[]).await {
            Err(error) if !self.has_vanished(&error) => Err(error),
            _ => Ok(()),
        }
    }

    /// Whether `error` only means that it has ended, and taken its place with it.
    fn has_vanished(&self, error: &Error) -> bool {
        self.own_place && matches!(error, Error::Lost(_))
    }
}

pub(super) struct Entry {
    pub about: Kept,
    pub kept: bool,
    /// Its own executor, unless an earlier run started it.
    pub own: Option<Executor>,
    /// Keeps the observer informed that a command is running.
    observing: Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Entry {
    /// An executor that can see its spool.
    pub fn executor(&self, launcher: &Launcher) -> Executor {
        let visitor = || launcher.on(self.about.target.clone()).executor(&self.about.name, None);
        self.own.clone().unwrap_or_else(visitor)
    }

    pub async fn state(&self, launcher: &Launcher) -> Result<ProcessState, Error> {
        let watch = Watch { spool: self.about.spool.clone(), from: u64::MAX, ..Watch::default() };
        Ok(self.about.watch(&self.executor(launcher), watch).await?.0.state)
    }

    async fn close(&self) {
        let observing = self.observing.lock().take();
        let Some(executor) = &self.own else { return };
        executor.close().await;
        if let Some(task) = observing {
            let _ = task.await;
        }
    }
}

impl Processes {
    /// No programs yet, but for those kept in the folder `record`. The observer is told of each for as long as it runs.
    pub fn new(record: PathBuf, observer: Option<Arc<dyn Observer>>) -> Self {
        Self(Arc::new(Inner { record, observer, named: Mutex::default() }))
    }

    /// Tells the observer of the programs that earlier runs kept, whose doings are the job's and not the user's.
    pub(crate) async fn adopt(&self, launcher: &Launcher) -> Result<(), Error> {
        for entry in
            self.all().into_iter().filter(|entry| entry.about.state().is_none_or(|it| it == ProcessState::Running))
        {
            let underway =
                Underway::begin(self.0.observer.clone(), Effect::Command(entry.about.command.clone())).await?;
            let observing = observe(entry.executor(launcher), &entry.about.spool, underway);
            *entry.observing.lock() = Some(observing);
        }
        Ok(())
    }

    /// Ends all but the kept ones.
    pub async fn close(&self) {
        let entries = self.lock().take().unwrap_or_default();
        join_all(entries.values().map(|entry| entry.close())).await;
    }

    /// The programs kept in `record`, by name.
    pub fn kept(record: &Path) -> Vec<Kept> {
        let files = std::fs::read_dir(record).into_iter().flatten().flatten().map(|entry| entry.path());
        let records = files.filter(|path| path.extension().is_some_and(|extension| extension == "json"));
        let mut kept: Vec<Kept> =
            records.filter_map(|path| serde_json::from_slice(&std::fs::read(path).ok()?).ok()).collect();
        kept.sort_by(|a, b| a.name.cmp(&b.name));
        kept
    }

    /// The latest time at which any program that was ever kept in `record` may have been running.
    pub(crate) fn last_alive(record: &Path) -> Option<SystemTime> {
        Self::kept(record).iter().filter_map(Kept::last_alive).chain(modified(&record.join(FORGOTTEN))).max()
    }

    /// Stops and forgets the programs kept in `record`, and gives their names. Reaching one on another machine takes
    /// `program` and the caller's environment. One that cannot be reached stays on record.
    pub async fn stop_kept(
        record: &Path,
        program: Program,
        env: &BTreeMap<String, String>,
    ) -> Result<Vec<String>, Error> {
        let stop = async |kept: Kept| {
            // Here it takes no process, nor a workspace, which may be gone.
            let here = kept.target.is_local().then(|| (Program::InProcess, "/".into()));
            let (program, workspace) = here.unwrap_or_else(|| (program.clone(), kept.workspace.clone()));
            let policy = Policy { workspace, env: env.clone(), ..Policy::default() };
            let executor = Launcher::new(program, kept.target.clone(), policy).executor(&kept.name, None);
            let stopped = end(&executor, record, &kept).await;
            executor.close().await;
            stopped.map_err(|error| Error::Failed(format!("cannot stop the process `{}`: {error}", kept.name)))?;
            Ok(kept.name)
        };
        join_all(Self::kept(record).into_iter().map(stop)).await.into_iter().collect()
    }

    pub(super) async fn start(
        &self,
        launcher: &Launcher,
        name: &str,
        line: &str,
        pty: bool,
        keep: bool,
    ) -> Result<Arc<Entry>, Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        if !(1..=64).contains(&name.len()) || !name.chars().all(allowed) {
            return Err(Error::Refused("a name is up to 64 letters, digits and `-_./`".into()));
        }
        let taken = || Error::Refused(format!("`{name}` is already running; stop it, or choose another name"));
        match self.get(name) {
            Ok(earlier) if earlier.state(launcher).await == Ok(ProcessState::Running) => return Err(taken()),
            Ok(earlier) => self.remove(&earlier, launcher).await?,
            Err(_) if self.all().len() >= MOST => {
                return Err(Error::Refused(format!("there are {MOST} processes already; stop some, ended ones too")));
            }
            Err(_) => {}
        }
        let executor = launcher.executor(name, None);
        let underway = Underway::begin(self.0.observer.clone(), Effect::Command(line.into())).await?;
        let way_in = if keep { executor.way_in().await? } else { None };
        let (spool, _) = executor.call::<PathBuf>(Request::Start { command: Command::shell(line), pty }, &[]).await?;

        let observing = Mutex::new(Some(observe(executor.clone(), &spool, underway)));
        let own_place = way_in.is_some();
        let workspace = launcher.policy().workspace.clone();
        let target = way_in.unwrap_or_else(|| launcher.target().clone());
        let command = launcher.policy().secrets.redact(line).into();
        let about = Kept { name: name.into(), command, target, own_place, workspace, spool };
        let entry = Arc::new(Entry { about, kept: keep, own: Some(executor.clone()), observing });
        // Another worker may have been quicker.
        if !Arc::ptr_eq(&self.with(|named| named.entry(name.into()).or_insert(entry.clone()).clone()), &entry) {
            return Err(taken());
        }
        if keep {
            // In this order, a crash never leaves a program that nobody knows of.
            let unsaved = |error| Error::Failed(format!("`{name}` is running, but cannot be kept: {error}"));
            save(&self.0.record, &entry.about).map_err(unsaved)?;
            executor.keep().await?;
        }
        Ok(entry)
    }

    /// Stops a program and frees its name.
    pub(super) async fn remove(&self, entry: &Arc<Entry>, launcher: &Launcher) -> Result<(), Error> {
        let executor = entry.executor(launcher);
        if executor.lost().is_none() {
            end(&executor, &self.0.record, &entry.about).await?;
        }
        entry.close().await;
        self.with(|named| named.retain(|_, other| !Arc::ptr_eq(other, entry)));
        Ok(())
    }

    pub(super) fn get(&self, name: &str) -> Result<Arc<Entry>, Error> {
        self.with(|named| {
            let advice = || text::suggest(name, named.keys().map(String::as_str));
            named.get(name).cloned().ok_or_else(|| Error::Failed(format!("no process is named `{name}`; {}", advice())))
        })
    }

    pub(super) fn all(&self) -> Vec<Arc<Entry>> {
        self.with(|named| named.values().cloned().collect())
    }

    fn with<T>(&self, action: impl FnOnce(&mut BTreeMap<String, Arc<Entry>>) -> T) -> T {
        let found = |about: Kept| {
            (about.name.clone(), Arc::new(Entry { about, kept: true, own: None, observing: Mutex::default() }))
        };
        action(self.lock().get_or_insert_with(|| Self::kept(&self.0.record).into_iter().map(found).collect()))
    }

    fn lock(&self) -> MutexGuard<'_, Option<BTreeMap<String, Arc<Entry>>>> {
        self.0.named.lock()
    }
}

/// Ends `underway` when the program of `spool` ends.
fn observe(executor: Executor, spool: &Path, underway: Underway) -> AbortOnDropHandle<()> {
    let watch = Watch { spool: spool.into(), from: u64::MAX, timeout: Duration::MAX, ..Watch::default() };
    AbortOnDropHandle::new(tokio::spawn(async move {
        if let Ok((Seen { state: ProcessState::Exited(code), .. }, _)) = executor.call(Request::Watch(watch), &[]).await
        {
            underway.end(Some(code));
        }
    }))
}

/// Stops a program, then removes its spool and its record.
async fn end(executor: &Executor, record: &Path, about: &Kept) -> Result<(), Error> {
    let was_over = about.state().is_some_and(|state| state != ProcessState::Running);
    about.order(executor, Request::Stop { spool: about.spool.clone() }).await?;
    if file(record, about).exists() {
        let forgotten = record.join(FORGOTTEN);
        let now = SystemTime::now();
        let alive = if was_over { about.last_alive() } else { Some(now) };
        if let Some(time) = alive.max(modified(&forgotten)) {
            let _ = std::fs::File::create(forgotten).and_then(|file| file.set_modified(time));
        }
    }
    about.order(executor, Request::Discard { spool: about.spool.clone() }).await?;
    let _ = std::fs::remove_file(file(record, about));
    Ok(())
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().and_then(|file| file.modified()).ok()
}

fn save(record: &Path, about: &Kept) -> io::Result<()> {
    disk::replace(&file(record, about), &serde_json::to_vec(about)?)
}

fn file(record: &Path, about: &Kept) -> PathBuf {
    record.join(format!("{}.json", about.name.replace('/', "%")))
}
