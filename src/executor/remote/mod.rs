//! Starting an executor somewhere else, through the engine that the user already has.

mod leash;
pub(super) mod stream;
pub(super) mod supply;

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, SemaphorePermit};

pub(super) use self::leash::Leash;
use super::protocol::Setup;
use super::target::{Container, Engine, Slurm, Ssh, Start};
use super::{Error, Executor, Launcher, Observer, Policy, Target, server};

/// How long an executor may take to start on a free node. After that it is said to be queued.
const PROMPT: Duration = Duration::from_millis(300);

/// How often the owner asks a remote executor for a sign of life.
pub(super) const PULSE: Duration = Duration::from_secs(15);

/// How long the owner waits for that sign.
pub(super) const SILENCE: Duration = Duration::from_secs(120);

/// How long a remote executor outlives the last word from an owner that vanished without closing the stream.
const LEASE: Duration = Duration::from_secs(600);

/// The variable that tells a container its name.
const CONTAINER: &str = "NAC_CONTAINER";

/// Lists of folders from which programs and libraries are loaded.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// How long an executor may take to answer for the first time.
pub(super) fn patience(target: &Target) -> Duration {
    match target {
        Target::Local => Duration::from_secs(120),
        Target::Slurm(_) => Duration::MAX,
        // An image or nac's binary may have to be copied first.
        _ => Duration::from_secs(1800),
    }
}

/// Waits for a turn to connect. By default sshd drops connections at random once ten are logging in.
pub(super) async fn turn(target: &Target) -> Option<SemaphorePermit<'static>> {
    static LOGGING_IN: Semaphore = Semaphore::const_new(8);
    if matches!(target, Target::Ssh(_)) { LOGGING_IN.acquire().await.ok() } else { None }
}

/// Awaits `connecting`, and tells `observer` of a wait in Slurm's queue.
pub(super) async fn queued<T>(
    target: &Target,
    observer: Option<Arc<dyn Observer>>,
    connecting: impl Future<Output = T>,
) -> T {
    let Some(observer) = observer.filter(|_| matches!(target, Target::Slurm(_))) else { return connecting.await };
    let mut connecting = std::pin::pin!(connecting);
    if let Ok(connected) = tokio::time::timeout(PROMPT, &mut connecting).await {
        return connected;
    }
    observer.queued(Some("queued for a Slurm allocation"));
    let connected = connecting.await;
    observer.queued(None);
    connected
}

/// How to start an executor for `launcher`, unless its target is this machine.
pub(super) fn start(launcher: &Launcher, label: &str) -> Option<Start> {
    let policy = launcher.policy();
    let mut setup = Setup { env: None, lease: Some(LEASE), ..launcher.setup() };
    let mut env = engine_env(policy);
    let sh = || ["sh".to_owned()].into_iter().chain(supply::arguments(launcher, None));
    let mut command;
    match launcher.target() {
        Target::Local => return None,
        Target::Slurm(Slurm { args }) => {
            // srun passes its environment on, which is how commands get the user's modules and the allocation's GPUs.
            let public = policy.public_env();
            env.retain(|name, _| public.contains_key(name) || name == "SLURM_JWT");
            setup.set.extend(public.into_iter().filter(|(name, _)| name == "PATH" || name.starts_with("LD_")));
            if env.contains_key("SLURM_JOB_ID") {
                // From inside an allocation, srun would start a step of it and not a job.
                let lasting = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
                env.retain(|name, _| !name.starts_with("SLURM_") || lasting.contains(&name.as_str()));
            }
            command = Command::new("srun");
            command.arg(format!("--job-name=nac:{label}")).args(["--nodes=1", "--export=ALL"]).args(args);
            // Without the last, output is held back until a line ends.
            command.args(["--ntasks=1", "--chdir=/", "--unbuffered"]).args(sh());
        }
        Target::Ssh(Ssh { host, args, .. }) => {
            command = Command::new("ssh");
            // For ssh the first value counts, so the user's options win.
            command.args(args).args(["-T", "-a", "-x"]);
            for option in ["BatchMode=yes", "ConnectTimeout=30", "ClearAllForwardings=yes", "RemoteCommand=none"] {
                command.args(["-o", option]);
            }
            command.args(["--", host, "exec"]).args(sh().map(|word| format!("'{word}'")));
        }
        Target::Container(container) => command = run_container(container, launcher, label),
        Target::Command { words, .. } => {
            command = Command::new(words.first().map_or("", String::as_str));
            command.args(words.iter().skip(1)).args(sh());
        }
    }
    if let Some(workspace) = launcher.target().workspace() {
        let there = |path: &PathBuf| Some(workspace.join(path.strip_prefix(&policy.workspace).ok()?));
        setup.frozen = setup.frozen.iter().filter_map(there).collect();
        setup.workspace = workspace.into();
    }
    setup.hidden.push(Path::new("~").join(supply::STATE));
    // In a group of its own, Ctrl-C does not reach it, and it lives to end the far side when nac's group is killed.
    command.env_clear().envs(env).current_dir("/").process_group(0).stderr(Stdio::piped());
    Some(Start { command, setup })
}

impl Executor {
    /// The target that leads into this executor's own allocation or container, if it has one, while that lasts.
    pub(crate) async fn way_in(&self) -> Result<Option<Target>, Error> {
        let variable = async |name: &str| {
            let printed = self.exec(super::Command::shell(format!("printf %s \"${name}\""))).await?.stdout;
            Ok::<_, Error>(String::from_utf8_lossy(&printed).into_owned())
        };
        Ok(match self.launcher().target() {
            Target::Slurm(_) => {
                let args = vec![format!("--jobid={}", variable("SLURM_JOB_ID").await?), "--overlap".into()];
                Some(Target::Slurm(Slurm { args }))
            }
            Target::Container(Container { engine, .. }) => {
                let words = [engine.program(), "exec", "--interactive", &variable(CONTAINER).await?].map(String::from);
                Some(Target::Command { words: words.into(), workspace: self.launcher().policy().workspace.clone() })
            }
            _ => None,
        })
    }
}

/// The environment of `ssh` and the like. They may need the user's credentials, but not the providers' keys; and they
/// run unconfined, so they must load nothing that a worker could have written.
fn engine_env(policy: &Policy) -> BTreeMap<String, String> {
    let mut env = policy.env.clone();
    env.retain(|name, _| !policy.withheld.contains(name) && !matches!(name.as_str(), "LD_PRELOAD" | "LD_AUDIT"));
    for (_, folders) in env.iter_mut().filter(|(name, _)| SEARCH_PATHS.contains(&name.as_str())) {
        let trusted = |folder: &&str| folder.starts_with('/') && !Path::new(folder).starts_with(&policy.workspace);
        *folders = folders.split(':').filter(trusted).collect::<Vec<_>>().join(":");
    }
    env
}

fn run_container(Container { image, engine, args }: &Container, launcher: &Launcher, label: &str) -> Command {
    const MOUNTED: &str = "/.nac-executor";
    let policy = launcher.policy();
    let mut command = Command::new(engine.program());
    let label = label.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let name = format!("nac-{label}-{:08x}", fastrand::u32(..));
    command.args(["run", "--rm", "--interactive", "--name", &name, "--env", &format!("{CONTAINER}={name}")]);
    // A log would copy the whole stream, and under SELinux the mounts would otherwise have to be relabelled.
    command.args(["--log-driver=none", "--security-opt=label=disable", "--entrypoint=sh"]);
    if *engine == Engine::Docker {
        // Podman maps the container's root to the user. Under Docker, files would come to belong to root.
        let user = rustix::process::getuid().as_raw();
        let group = rustix::process::getgid().as_raw();
        command.args([format!("--user={user}:{group}"), "--env=HOME=/tmp".into()]);
    }
    let mut mount = |from: &Path, to: &Path, mode: &str| {
        if let Ok(from) = from.canonicalize() {
            command.arg(format!("--volume={}:{}:{mode}", from.display(), to.display()));
        }
    };
    mount(&policy.workspace, &policy.workspace, "rw");
    for folder in policy.readable.iter().filter(|folder| !folder.starts_with(&policy.workspace)) {
        mount(folder, folder, "ro");
    }
    // A worktree's commits go to its repository.
    for repository in &server::git_folders(&policy.workspace) {
        mount(repository, repository, "rw");
    }
    if let Some(binary) = supply::binary(launcher) {
        mount(binary, Path::new(MOUNTED), "ro");
    }
    command.args(args).args(["--", image]).args(supply::arguments(launcher, Some(MOUNTED)));
    command
}
