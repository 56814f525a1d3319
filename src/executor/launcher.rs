//! The recipe for executors: which program, where, and under what policy.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use async_trait::async_trait;
use nac_executor::protocol::{Settings, View, ViewFolders};
use nac_executor::trees::{KeeperSettings, TreeSettings};
use nac_executor::{Error, server};

use super::policy::Policy;
use super::target::Target;
use super::tree::TreeSource;

/// The program that serves as the executor on this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub enum Program {
    /// The running program, whose `main` begins with [`enter`](super::enter).
    Itself,
    /// A `nac` or `nac-executor` binary of the same version.
    Binary(PathBuf),
    /// Threads of this process. Nothing is confined, and a command's children that leave its process group survive.
    InProcess,
}

/// Namespaces that executors on this machine share.
#[async_trait]
pub(crate) trait ViewSource: std::fmt::Debug + Send + Sync {
    /// What the executors of `launcher` are to join, unless the system refuses namespaces.
    async fn view(&self, launcher: &Launcher) -> Option<View>;
}

/// Starts executors. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Launcher {
    program: Arc<Program>,
    target: Arc<Target>,
    policy: Arc<Policy>,
    read_only: bool,
    resumed_from: Option<SystemTime>,
    tree: Option<Arc<dyn TreeSource>>,
    /// How the executor that is being started enters that tree.
    entering: Option<Arc<TreeSettings>>,
    keeper: Option<Arc<KeeperSettings>>,
    namespaces: Option<Arc<dyn ViewSource>>,
    is_for_criteria: bool,
    /// What the executor that is being started joins of those, or else where it is to make them.
    view: Option<Arc<View>>,
    holds: Option<ViewFolders>,
}

impl Launcher {
    /// A launcher of `program` on `target`. Nothing starts yet.
    pub fn new(program: Program, target: Target, policy: Policy) -> Self {
        let read_only = policy.read_only;
        Self {
            program: program.into(),
            target: target.into(),
            policy: policy.into(),
            read_only,
            resumed_from: None,
            tree: None,
            entering: None,
            keeper: None,
            namespaces: None,
            is_for_criteria: false,
            view: None,
            holds: None,
        }
    }

    /// Refuses, without starting a process, what is sure to fail: a kernel that cannot confine, or a program
    /// that cannot be its own executor.
    pub fn check(&self) -> Result<(), Error> {
        if *self.program == Program::Itself && !server::has_entered() {
            let fix = "call `nac::executor::enter()` on the first line of `main` or, as in a test, give the builder's \
                       `executor` a `Program::Binary` or the unconfined `Program::InProcess`";
            return Err(Error::Lost(format!("this program cannot serve as its own executor: {fix}")));
        }
        self.gaps()?;
        Ok(())
    }

    /// What this machine's kernel is too old to guard, each as a sentence for the user.
    pub fn gaps(&self) -> Result<Vec<&'static str>, Error> {
        let confined_here = self.is_confined() && self.target.is_local();
        if confined_here { nac_executor::gaps() } else { Ok(Vec::new()) }
    }

    /// The same, for executors that cannot change the workspace.
    pub fn read_only(&self) -> Self {
        Self { read_only: true, ..self.clone() }
    }

    /// The same, for a worker that goes on from a step at `time`, and has seen no later change to a file.
    pub(crate) fn resumed_from(self, time: Option<SystemTime>) -> Self {
        Self { resumed_from: time, ..self }
    }

    /// The same, for executors that work in `tree`.
    pub(super) fn in_tree(&self, tree: Arc<dyn TreeSource>) -> Self {
        Self { tree: Some(tree), ..self.clone() }
    }

    pub(super) fn entering(&self, settings: Option<TreeSettings>) -> Self {
        Self { entering: settings.map(Arc::new), ..self.clone() }
    }

    /// The same, for executors that see the checkout and not a worker's tree, and cannot change it.
    pub fn outside_tree(&self) -> Self {
        Self { tree: None, ..self.read_only() }
    }

    /// Whether what its executors write goes to a worker's private tree.
    pub fn has_private_tree(&self) -> bool {
        self.tree.as_ref().is_some_and(|tree| tree.is_private())
    }

    pub(super) fn tree(&self) -> Option<&Arc<dyn TreeSource>> {
        self.tree.as_ref()
    }

    pub(super) fn entered_tree(&self) -> Option<&TreeSettings> {
        self.entering.as_deref()
    }

    /// Whether its executors are processes on this machine, which an overlay takes.
    pub(crate) fn can_mount(&self) -> bool {
        self.target.is_local() && !self.is_in_process()
    }

    /// What starts the keeper of trees for this launcher's workspace. It runs no worker's command, and is not confined.
    pub(crate) fn keeper(&self, settings: KeeperSettings) -> Self {
        let nearest = self.nearest();
        let program = if nearest.target.is_local() { Program::InProcess.into() } else { nearest.program.clone() };
        // It must open the session's files even if the workspace is gone.
        let workspace = if nearest.target.is_local() { "/".into() } else { self.policy.workspace.clone() };
        let policy = Policy { confine: false, workspace, ..Policy::clone(&self.policy) };
        Self { program, policy: policy.into(), keeper: Some(settings.into()), tree: None, ..nearest }
    }

    /// The same, for executors that share `namespaces`.
    pub(crate) fn sharing(self, namespaces: Arc<dyn ViewSource>) -> Self {
        Self { namespaces: Some(namespaces), ..self }
    }

    /// The same, for executors that see nothing that workers have left in the places of tools, but for caches.
    pub(crate) fn for_criteria(&self) -> Self {
        Self { is_for_criteria: true, ..self.clone() }
    }

    /// The same, ready to start an executor in its namespaces.
    pub(super) async fn with_view(&self) -> Self {
        let view = match self.namespaces.as_ref().filter(|_| self.is_confined() && self.target.is_local()) {
            Some(namespaces) => namespaces.view(self).await,
            None => None,
        };
        Self { view: view.map(Arc::new), ..self.clone() }
    }

    /// What starts the process that holds those namespaces. It runs no command, and is not confined.
    pub(super) fn holder(&self, folders: ViewFolders) -> Self {
        let policy = Policy { confine: false, ..Policy::clone(&self.policy) };
        Self { holds: Some(folders), ..Self::new(Program::clone(&self.program), Target::Local, policy) }
    }

    /// The same, on another target.
    pub fn on(&self, target: Target) -> Self {
        Self { target: target.into(), ..self.clone() }
    }

    /// The same, on this machine if it has the target's workspace. What only looks at files needs no allocation.
    pub fn nearest(&self) -> Self {
        if self.target.workspace().is_some() { self.clone() } else { self.on(Target::Local) }
    }

    /// The same, on this machine if it would take a Slurm allocation, which whatever lasts a whole run must not hold.
    pub fn unallocated(&self) -> Self {
        if matches!(*self.target, Target::Slurm(_)) { self.nearest() } else { self.clone() }
    }

    /// The workspace, as its executors know it.
    pub(crate) fn workspace(&self) -> &std::path::Path {
        self.target.workspace().unwrap_or(&self.policy.workspace)
    }

    pub(super) fn program(&self) -> &Program {
        &self.program
    }

    /// Where its executors run.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// What its executors may reach.
    pub fn policy(&self) -> &Policy {
        &self.policy
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.policy.confine && !self.is_in_process()
    }

    /// Whether its executors cannot change the workspace.
    pub fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub(super) fn is_in_process(&self) -> bool {
        *self.program == Program::InProcess && self.target.is_local()
    }

    /// The policy as an executor on this machine is told it.
    pub(super) fn settings(&self) -> Settings {
        let policy = &self.policy;
        let env = self.policy.public_env();
        Settings {
            workspace: policy.workspace.clone(),
            tree: self.entered_tree().cloned(),
            keeper: self.keeper.as_deref().cloned(),
            holds: self.holds.clone(),
            view: self.view.as_deref().cloned(),
            is_for_criteria: self.is_for_criteria,
            confine: self.is_confined(),
            read_only: self.read_only,
            sandbox: policy.sandbox.clone(),
            hidden: policy.hidden.clone(),
            readable: policy.readable.clone(),
            protect: policy.protect.clone(),
            frozen: policy.frozen.clone(),
            resumed_from: self.resumed_from,
            withheld: policy.env.keys().filter(|name| !env.contains_key(*name)).cloned().collect(),
            env: Some(env),
            set: policy.granted_env(),
            attach: None,
            lease: None,
        }
    }
}
