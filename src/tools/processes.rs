//! The background programs of a run.
//!
//! Each has an executor of its own, so it does not end with the worker that started it, and stopping it leaves
//! nothing behind.

use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Weak};
use std::time::Duration;

use futures::future::join_all;
use tokio::sync::{MappedMutexGuard, Mutex, MutexGuard};
use tokio_util::task::AbortOnDropHandle;

use super::kept::{self, Kept};
use crate::executor::{Command, Effect, EffectGuard, Error, Executor, Launcher, Policy, ProcessState, Program, Wait};
use crate::text;

/// How many names one run may use.
const MOST: usize = 256;

/// The background programs of a run. Cloning is cheap.
#[derive(Clone)]
pub struct Processes(Arc<Inner>);

struct Inner {
    record: PathBuf,
    /// Begins, on first use, with what earlier runs kept.
    by_name: Mutex<Option<ByName>>,
}

type ByName = BTreeMap<String, Arc<Process>>;

/// A program's place in the evidence of a worker, which gets its exit status from whoever sees it end first.
#[derive(Default)]
pub(super) struct WorkerEffect(parking_lot::Mutex<Option<EffectGuard>>);

impl WorkerEffect {
    pub async fn begin(worker: &Executor, line: &str) -> Result<Arc<Self>, Error> {
        let guard = worker.begin_effect(Effect::Command(line.into())).await?;
        Ok(Arc::new(Self(Some(guard).into())))
    }

    pub fn end(&self, code: i32) {
        if let Some(guard) = self.0.lock().take() {
            guard.end(Some(code));
        }
    }
}

/// The names of the programs that were running when criteria came to be checked, by what became of them.
#[derive(Default)]
pub(crate) struct Silenced {
    pub stopped: Vec<String>,
    pub paused: Vec<String>,
    /// Those that could not be paused.
    pub running: Vec<String>,
    /// Each pause lasts as long as one of these.
    pausing: Vec<Executor>,
}

impl Silenced {
    /// Lets the paused ones go on.
    pub async fn resume(&self) {
        join_all(self.pausing.iter().map(Executor::close)).await;
    }
}

/// How to start a program.
pub(super) struct NewProcess<'a> {
    pub name: &'a str,
    pub line: &'a str,
    pub pty: bool,
    pub keep: bool,
    /// It lasts only as long as the worker that starts the program.
    pub worker_effect: Weak<WorkerEffect>,
}

/// One background program.
pub(super) struct Process {
    pub about: Kept,
    pub is_kept: bool,
    /// The executor that started it, unless an earlier run did.
    pub own_executor: Option<Executor>,
    /// Tells its worker when it ends.
    observing: parking_lot::Mutex<Option<AbortOnDropHandle<()>>>,
}

impl Process {
    fn new(about: Kept, is_kept: bool, own_executor: Option<Executor>) -> Arc<Self> {
        Arc::new(Self { about, is_kept, own_executor, observing: parking_lot::Mutex::default() })
    }

    /// An executor that can see its spool.
    pub fn executor(&self, launcher: &Launcher) -> Executor {
        match &self.own_executor {
            Some(executor) => executor.clone(),
            None => launcher.outside_tree().on(self.about.target.clone()).executor(&self.about.name, None),
        }
    }

    /// Whether it is known that it cannot change the workspace.
    pub fn is_read_only(&self) -> bool {
        self.own_executor.as_ref().is_some_and(|executor| executor.launcher().is_read_only())
    }

    pub async fn state(&self, launcher: &Launcher) -> Result<ProcessState, Error> {
        let update = self.executor(launcher).wait_for_process(Wait::new(&self.about.spool, Duration::ZERO)).await;
        Ok(self.about.unless_vanished(update)?.map_or(ProcessState::Gone, |update| update.state))
    }

    /// Ends the effect when the program ends.
    fn observe(&self, launcher: &Launcher, worker_effect: Weak<WorkerEffect>) {
        let executor = self.executor(launcher);
        let wait = Wait::new(&self.about.spool, Duration::MAX);
        let task = tokio::spawn(async move {
            if let Ok(update) = executor.wait_for_process(wait).await
                && let ProcessState::Exited(code) = update.state
                && let Some(effect) = worker_effect.upgrade()
            {
                effect.end(code);
            }
        });
        *self.observing.lock() = Some(AbortOnDropHandle::new(task));
    }

    async fn close(&self) {
        let observing = self.observing.lock().take();
        let Some(executor) = &self.own_executor else { return };
        executor.close().await;
        if let Some(task) = observing {
            let _ = task.await;
        }
    }
}

impl Processes {
    /// No programs yet, but for those kept in the folder `record`.
    pub fn new(record: PathBuf) -> Self {
        Self(Arc::new(Inner { record, by_name: Mutex::default() }))
    }

    /// Ends all but the kept ones.
    pub async fn close(&self) {
        let processes = self.0.by_name.lock().await.take().unwrap_or_default();
        join_all(processes.values().map(|process| process.close())).await;
    }

    /// Stops all that are not kept, and pauses the rest until the result is dropped.
    pub(crate) async fn silence(&self, launcher: &Launcher) -> Result<Silenced, Error> {
        let mut silenced = Silenced::default();
        let (kept, others): (Vec<_>, Vec<_>) = self.all().await?.into_iter().partition(|process| process.is_kept);
        let stop = async |process: &Arc<Process>| {
            let was_running = process.state(launcher).await == Ok(ProcessState::Running);
            // Its executor ends it in any case.
            let _ = process.about.stop(&process.executor(launcher)).await;
            process.close().await;
            was_running.then(|| process.about.name.clone())
        };
        silenced.stopped.extend(join_all(others.iter().map(stop)).await.into_iter().flatten());
        self.by_name().await?.retain(|_, process| process.is_kept);
        for process in kept {
            let Kept { name, target, spool, .. } = &process.about;
            let is_alive = match process.state(launcher).await {
                // Commands can write in its spool, so that is not believed over its own executor.
                Ok(ProcessState::Gone) => process.own_executor.as_ref().is_some_and(|own| own.lost().is_none()),
                state => state == Ok(ProcessState::Running),
            };
            if is_alive {
                let executor = launcher.outside_tree().on(target.clone()).executor(name, None);
                let is_paused = executor.pause_process(spool).await.is_ok()
                    || matches!(process.state(launcher).await, Ok(ProcessState::Exited(_)));
                silenced.pausing.push(executor);
                if is_paused { &mut silenced.paused } else { &mut silenced.running }.push(name.clone());
            }
        }
        Ok(silenced)
    }

    /// The programs kept in `record`, by name. This reads a small file for each.
    pub fn kept(record: &Path) -> Vec<Kept> {
        kept::read_all(record)
    }

    /// Stops and forgets the programs kept in `record`, and gives their names. Reaching one on another machine takes
    /// `program` and the caller's environment. One that cannot be reached stays on record.
    pub async fn stop_kept(
        record: &Path,
        program: Program,
        env: &BTreeMap<String, String>,
    ) -> Result<Vec<String>, Error> {
        let stop = async |kept: Kept| {
            let executor = launcher_to_stop(&kept, &program, env).executor(&kept.name, None);
            let stopped = kept::stop_and_forget(&executor, record, &kept).await;
            executor.close().await;
            stopped.map_err(|error| Error::Failed(format!("cannot stop the process `{}`: {error}", kept.name)))?;
            Ok(kept.name)
        };
        let all = kept::load(record).await?;
        join_all(all.into_iter().map(stop)).await.into_iter().collect()
    }

    /// Starts a program under a name that [`Processes::free_name`] has allowed.
    pub(super) async fn start(
        &self,
        launcher: &Launcher,
        NewProcess { name, line, pty, keep, worker_effect }: NewProcess<'_>,
    ) -> Result<Arc<Process>, Error> {
        let executor = launcher.executor(name, None);

        let allocation = if keep { executor.allocation_target().await? } else { None };
        let spool = executor.start_process(Command::shell(line), pty).await?;
        let about = Kept {
            name: name.into(),
            command: launcher.policy().secrets.redact(line).into(),
            has_own_allocation: allocation.is_some(),
            target: allocation.unwrap_or_else(|| launcher.target().clone()),
            workspace: launcher.policy().workspace.clone(),
            spool,
        };
        let process = Process::new(about, keep, Some(executor.clone()));
        process.observe(launcher, worker_effect);
        match self.by_name().await?.entry(name.into()) {
            // Another worker was quicker.
            Entry::Occupied(_) => return Err(name_taken(name)),
            Entry::Vacant(entry) => {
                entry.insert(process.clone());
            }
        }
        if keep {
            // In this order, a crash never leaves a program that nobody knows of.
            let unsaved = |error| Error::Failed(format!("`{name}` is running, but cannot be kept: {error}"));
            kept::save(&self.0.record, &process.about).await.map_err(unsaved)?;
            executor.keep_process().await?;
        }
        Ok(process)
    }

    /// Stops a program and frees its name.
    pub(super) async fn remove(&self, process: &Arc<Process>, launcher: &Launcher) -> Result<(), Error> {
        let executor = process.executor(launcher);
        if executor.lost().is_none() {
            kept::stop_and_forget(&executor, &self.0.record, &process.about).await?;
        }
        process.close().await;
        self.by_name().await?.retain(|_, other| !Arc::ptr_eq(other, process));
        Ok(())
    }

    pub(super) async fn get(&self, name: &str) -> Result<Arc<Process>, Error> {
        let by_name = self.by_name().await?;
        by_name.get(name).cloned().ok_or_else(|| {
            let advice = text::suggest(name, by_name.keys().map(String::as_str));
            Error::Failed(format!("no process is named `{name}`; {advice}"))
        })
    }

    pub(super) async fn all(&self) -> Result<Vec<Arc<Process>>, Error> {
        Ok(self.by_name().await?.values().cloned().collect())
    }

    /// Refuses `name` unless a new program can have it, and removes an ended program that had it.
    pub(super) async fn free_name(&self, name: &str, launcher: &Launcher) -> Result<(), Error> {
        let allowed = |c: char| c.is_ascii_alphanumeric() || "-_./".contains(c);
        if !(1..=64).contains(&name.len()) || !name.chars().all(allowed) {
            return Err(Error::Refused("a name is up to 64 letters, digits and `-_./`".into()));
        }
        if let Ok(earlier) = self.get(name).await {
            if earlier.state(launcher).await == Ok(ProcessState::Running) {
                return Err(name_taken(name));
            }
            return self.remove(&earlier, launcher).await;
        }
        if self.by_name().await?.len() >= MOST {
            return Err(Error::Refused(format!("there are {MOST} processes already; stop some, ended ones too")));
        }
        Ok(())
    }

    async fn by_name(&self) -> Result<MappedMutexGuard<'_, ByName>, Error> {
        let mut guard = self.0.by_name.lock().await;
        if guard.is_none() {
            let mut by_name = ByName::new();
            for about in kept::load(&self.0.record).await? {
                by_name.insert(about.name.clone(), Process::new(about, true, None));
            }
            *guard = Some(by_name);
        }
        Ok(MutexGuard::map(guard, Option::get_or_insert_default))
    }
}

fn launcher_to_stop(kept: &Kept, program: &Program, env: &BTreeMap<String, String>) -> Launcher {
    let policy = |workspace| Policy { workspace, env: env.clone(), ..Policy::default() };
    if kept.target.is_local() {
        // Here it takes no process, nor a workspace, which may be gone.
        Launcher::new(Program::InProcess, kept.target.clone(), policy("/".into()))
    } else {
        Launcher::new(program.clone(), kept.target.clone(), policy(kept.workspace.clone()))
    }
}

fn name_taken(name: &str) -> Error {
    Error::Refused(format!("`{name}` is already running; stop it, or choose another name"))
}
