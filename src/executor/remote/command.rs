//! The command that leads to an executor on each kind of target.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Duration;

use nac_executor::protocol::Settings;
use nac_executor::server::git_folders;
use nac_executor::trees::TreeEntry;

use super::supply;
use crate::executor::launcher::Launcher;
use crate::executor::policy::Policy;
use crate::executor::target::{Container, ContainerEngine, Slurm, Ssh, Target};

/// How long a remote executor outlives the last word from an owner that vanished without closing the stream.
const LEASE: Duration = Duration::from_secs(600);

/// The variable that tells a container its name.
pub const CONTAINER_NAME: &str = "NAC_CONTAINER";

/// Lists of folders from which programs and libraries are loaded.
const SEARCH_PATHS: [&str; 2] = ["PATH", "LD_LIBRARY_PATH"];

/// The command that has an executor for `launcher` on its standard input and output, unless the target is this
/// machine. It also adapts `settings` to the target.
pub fn build(launcher: &Launcher, label: &str, settings: &mut Settings) -> Option<Command> {
    let policy = launcher.policy();
    let mut command = match launcher.target() {
        Target::Local => return None,
        Target::Slurm(slurm) => srun_command(slurm, launcher, label),
        Target::Ssh(ssh) => ssh_command(ssh, launcher),
        Target::Container(container) => container_command(container, launcher, label),
        Target::Command { words, .. } => {
            let mut command = Command::new(words.first().map_or("", String::as_str));
            command.args(words.iter().skip(1)).arg("sh").args(supply::arguments(launcher, None));
            command
        }
    };
    let mut env = engine_env(policy);
    if matches!(launcher.target(), Target::Slurm(_)) {
        restrict_srun_env(&mut env, policy, settings);
    }
    // In a group of its own, Ctrl-C does not reach it, and it lives to end the far side when nac's group is killed.
    command.env_clear().envs(env).current_dir("/").process_group(0).stderr(Stdio::piped());

    settings.env = None;
    settings.lease = Some(LEASE);
    settings.hidden.push(Path::new("~").join(supply::STATE));
    if let Some(workspace) = launcher.target().workspace() {
        let there = |path: &PathBuf| Some(workspace.join(path.strip_prefix(&policy.workspace).ok()?));
        settings.frozen = settings.frozen.iter().filter_map(there).collect();
        settings.workspace = workspace.into();
    }
    Some(command)
}

fn srun_command(slurm: &Slurm, launcher: &Launcher, label: &str) -> Command {
    let mut command = Command::new("srun");
    command.arg(format!("--job-name=nac:{label}")).args(["--nodes=1", "--export=ALL"]).args(&slurm.args);
    // Without the last, output is held back until a line ends.
    command.args(["--ntasks=1", "--chdir=/", "--unbuffered"]);
    command.arg("sh").args(supply::arguments(launcher, None));
    command
}

/// srun passes its environment on, which is how commands get the user's modules and the allocation's GPUs.
fn restrict_srun_env(env: &mut BTreeMap<String, String>, policy: &Policy, settings: &mut Settings) {
    let public = policy.public_env();
    env.retain(|name, _| public.contains_key(name) || name == "SLURM_JWT");
    settings.set.extend(public.into_iter().filter(|(name, _)| name == "PATH" || name.starts_with("LD_")));
    if env.contains_key("SLURM_JOB_ID") {
        // From inside an allocation, srun would start a step of it and not a job.
        let lasting = ["SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_JWT"];
        env.retain(|name, _| !name.starts_with("SLURM_") || lasting.contains(&name.as_str()));
    }
}

fn ssh_command(ssh: &Ssh, launcher: &Launcher) -> Command {
    let mut command = Command::new("ssh");
    // For ssh the first value counts, so the user's options win.
    command.args(&ssh.args).args(["-T", "-a", "-x"]);
    for option in ["BatchMode=yes", "ConnectTimeout=30", "ClearAllForwardings=yes", "RemoteCommand=none"] {
        command.args(["-o", option]);
    }
    command.args(["--", &ssh.host, "exec", "'sh'"]);
    command.args(supply::arguments(launcher, None).map(|word| format!("'{word}'")));
    command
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

fn container_command(Container { image, engine, args }: &Container, launcher: &Launcher, label: &str) -> Command {
    const MOUNTED: &str = "/.nac-executor";
    let policy = launcher.policy();
    let mut command = Command::new(engine.program());
    let label = label.replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let name = format!("nac-{label}-{:08x}", fastrand::u32(..));
    command.args(["run", "--rm", "--interactive", "--name", &name, "--env", &format!("{CONTAINER_NAME}={name}")]);
    // A log would copy the whole stream, and under SELinux the mounts would otherwise have to be relabelled.
    command.args(["--log-driver=none", "--security-opt=label=disable", "--entrypoint=sh"]);
    if *engine == ContainerEngine::Docker {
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
    let tree = launcher.entered_tree().filter(|tree| matches!(tree.entry, TreeEntry::Copy { .. }));
    let mode = if tree.is_some() { "ro" } else { "rw" };
    let checkout = tree.map_or(&policy.workspace, |tree| &tree.root);
    mount(checkout, checkout, mode);
    if let Some(tree) = launcher.entered_tree() {
        mount(&tree.folder, &tree.folder, "rw");
    }
    for folder in policy.readable.iter().filter(|folder| !folder.starts_with(checkout)) {
        mount(folder, folder, "ro");
    }
    // A worktree's commits go to its repository.
    for repository in &git_folders(checkout) {
        mount(repository, repository, mode);
    }
    if let Some(binary) = supply::binary(launcher) {
        mount(binary, Path::new(MOUNTED), "ro");
    }
    command.args(args).args(["--", image]).args(supply::arguments(launcher, Some(MOUNTED)));
    command
}
