//! What a call costs on a started remote executor, beside a local one.
//!
//! `.ci/heavy/remote.sh cargo bench --bench remote` starts Slurm, sshd and podman on loopback and runs this. Without
//! them, only the `command` target is measured.

use std::error::Error;
use std::path::Path;
use std::time::Instant;

use nac::executor::{Command, Container, ContainerEngine, Launcher, Policy, Program, Slurm, Ssh, Target};

const CALLS: usize = 500;

fn main() -> Result<(), Box<dyn Error>> {
    nac::executor::enter();
    tokio::runtime::Runtime::new()?.block_on(compare())
}

async fn compare() -> Result<(), Box<dyn Error>> {
    let home = tempfile::tempdir()?;
    let folder = tempfile::tempdir()?;
    let workspace = folder.path();
    let text = "a line of a source file\n".repeat(200);
    std::fs::write(workspace.join("file"), &text)?;
    let mut env: std::collections::BTreeMap<_, _> = std::env::vars().collect();
    env.insert("HOME".into(), home.path().display().to_string());
    let policy = Policy { workspace: workspace.into(), confine: true, env, ..Policy::default() };

    println!("{:10}{:>10}{:>10}{:>10}{:>10}   (medians, in ms)", "target", "start", "read", "write", "command");
    for (name, target) in targets(workspace) {
        let launcher = Launcher::new(Program::Itself, target, policy.clone());
        // The first start copies the binary, which the median leaves out.
        let start = median_millis(5, async || launcher.executor("bench", None).read("file").await).await?;
        let executor = launcher.executor("bench", None);
        let read = median_millis(CALLS, async || executor.read("file").await).await?;
        let write = median_millis(CALLS, async || executor.write("copy", text.as_bytes()).await).await?;
        let command = median_millis(CALLS, async || executor.exec(Command::argv(["true"])).await).await?;
        executor.close().await;
        println!("{name:10}{start:10.1}{read:10.2}{write:10.2}{command:10.2}");
    }
    Ok(())
}

fn targets(workspace: &Path) -> Vec<(&'static str, Target)> {
    let command = Target::Command { words: vec!["env".into()], workspace: workspace.into() };
    let mut targets = vec![("local", Target::Local), ("command", command)];
    if let Ok(lab) = std::env::var("NAC_LAB") {
        let ssh = Ssh { host: "box".into(), workspace: workspace.into(), args: vec![format!("-F{lab}/ssh_config")] };
        let container = Container { image: "localhost/glibc".into(), engine: ContainerEngine::Podman, args: vec![] };
        targets.push(("ssh", Target::Ssh(ssh)));
        targets.push(("podman", Target::Container(container)));
        targets.push(("slurm", Target::Slurm(Slurm::default())));
    }
    targets
}

async fn median_millis<T, E>(count: usize, call: impl AsyncFn() -> Result<T, E>) -> Result<f64, E> {
    let mut times = Vec::new();
    for _ in 0..count {
        let began = Instant::now();
        call().await?;
        times.push(began.elapsed());
    }
    times.sort();
    Ok(times[count / 2].as_secs_f64() * 1e3)
}
