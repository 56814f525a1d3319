//! The recipe for executors: which program, where, and under what policy.

use std::path::PathBuf;
use std::sync::Arc;

use super::protocol::Setup;
use super::{Attached, Command, Error, Executor, Observer, Policy, Target, server};

/// The program that serves as the executor on this machine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Program {
    /// The running program, whose `main` begins with [`enter`](super::enter).
    Itself,
    /// A `nac` binary of the same version.
    Binary(PathBuf),
    /// Threads of this process. Nothing is confined, and a command's children that leave its process group survive.
    InProcess,
}

/// Starts executors. Cloning is cheap.
#[derive(Debug, Clone)]
pub struct Launcher {
    program: Arc<Program>,
    target: Arc<Target>,
    policy: Arc<Policy>,
    read_only: bool,
}

impl Launcher {
    /// A launcher of `program` on `target`. Nothing starts yet.
    pub fn new(program: Program, target: Target, policy: Policy) -> Self {
        let read_only = policy.read_only;
        Self { program: program.into(), target: target.into(), policy: policy.into(), read_only }
    }

    /// Refuses, without starting a process, what is sure to fail: a kernel that cannot confine, or a program
    /// that cannot be its own executor.
    pub fn check(&self) -> Result<(), Error> {
        if *self.program == Program::Itself && !server::entered() {
            let fix = "call `nac::executor::enter()` on the first line of `main` or, as in a test, give the builder's \
                       `executor` a `Program::Binary` or the unconfined `Program::InProcess`";
            return Err(Error::Lost(format!("this program cannot serve as its own executor: {fix}")));
        }
        self.gaps().map(drop)
    }

    /// What this machine's kernel is too old to guard, each as a sentence for the user.
    pub fn gaps(&self) -> Result<Vec<&'static str>, Error> {
        let confined_here = self.is_confined() && self.target.is_local();
        if confined_here { server::gaps() } else { Ok(Vec::new()) }
    }

    /// The same, for executors that cannot change the workspace.
    pub fn read_only(&self) -> Self {
        Self { read_only: true, ..self.clone() }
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
    pub(crate) fn unallocated(&self) -> Self {
        if matches!(*self.target, Target::Slurm(_)) { self.nearest() } else { self.clone() }
    }

    /// The workspace, as its executors know it.
    pub(crate) fn workspace(&self) -> &std::path::Path {
        self.target.workspace().unwrap_or(&self.policy.workspace)
    }

    /// An executor, which starts on first use. The label names it to people.
    pub fn executor(&self, label: &str, observer: Option<Arc<dyn Observer>>) -> Executor {
        Executor::new(self.clone(), label, observer)
    }

    /// Runs `command` in an executor of its own, and gives its standard input and output as one stream. The
    /// command and all its descendants end when the stream is dropped.
    pub(crate) async fn attach(&self, label: &str, command: Command) -> Result<Attached, Error> {
        Attached::open(self, label, command).await
    }

    pub(super) fn program(&self) -> &Program {
        &self.program
    }

    pub(crate) fn target(&self) -> &Target {
        &self.target
    }

    pub(crate) fn policy(&self) -> &Policy {
        &self.policy
    }

    pub(crate) fn is_confined(&self) -> bool {
        self.policy.confine && !self.in_process()
    }

    pub(crate) fn is_read_only(&self) -> bool {
        self.read_only
    }

    pub(super) fn in_process(&self) -> bool {
        *self.program == Program::InProcess && self.target.is_local()
    }

    /// The policy as an executor on this machine is told it.
    pub(super) fn setup(&self) -> Setup {
        let policy = &self.policy;
        let env = self.policy.public_env();
        Setup {
            workspace: policy.workspace.clone(),
            confine: self.is_confined(),
            read_only: self.read_only,
            sandbox: policy.sandbox.clone(),
            hidden: policy.hidden.clone(),
            readable: policy.readable.clone(),
            protect: policy.protect.clone(),
            frozen: policy.frozen.clone(),
            withheld: policy.env.keys().filter(|name| !env.contains_key(*name)).cloned().collect(),
            env: Some(env),
            set: policy.granted_env(),
            attach: None,
            lease: None,
        }
    }
}
