//! The executor, its sandbox and the built-in tools, driven as the engine drives them: real processes, real files.

mod commands;
mod files;
mod jobs;
mod processes;
mod sandbox;
mod search;
mod starting;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use nac::executor::{Launcher, Policy, Program, Target};
use nac::plugin::{Error, Host, Services, Tool, ToolOutput};
use nac::secrets::Secrets;
use nac::tools::{self, Processes};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::has;

const SECRET: &str = "sk-test-0123456789abcdefghij";

/// A workspace, a home and nac's state, side by side in a temporary folder.
struct Site {
    root: TempDir,
    policy: Policy,
    processes: Processes,
}

impl Site {
    fn new() -> Self {
        let root = tempfile::tempdir().unwrap();
        let at = |name: &str| root.path().canonicalize().unwrap().join(name);
        for folder in ["work", "home", "state"] {
            std::fs::create_dir(at(folder)).unwrap();
        }
        let env = [("PATH", std::env::var("PATH").unwrap()), ("HOME", at("home").display().to_string())];
        let policy = Policy {
            workspace: at("work"),
            confine: true,
            hidden: vec![at("state")],
            env: env.into_iter().map(|(name, value)| (name.into(), value)).collect(),
            secrets: Secrets::new([], [SECRET]),
            ..Policy::default()
        };
        Self { processes: Processes::new(at("state/processes")), root, policy }
    }

    /// A path from the workspace.
    fn path(&self, path: &str) -> PathBuf {
        self.policy.workspace.join(path)
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        std::fs::create_dir_all(self.path(path).parent().unwrap()).unwrap();
        std::fs::write(self.path(path), content).unwrap();
    }

    fn get(&self, path: &str) -> String {
        std::fs::read_to_string(self.path(path)).unwrap()
    }

    /// Runs a line outside the sandbox, as the user.
    fn sh(&self, line: &str) {
        let mut shell = std::process::Command::new("sh");
        shell.args(["-ec", line]).current_dir(&self.policy.workspace).env_clear().envs(&self.policy.env);
        let output = shell.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }

    fn launcher(&self) -> Launcher {
        // .ci/heavy/executor.sh names the stand-alone executor.
        let binary = std::env::var_os("NAC_TEST_EXECUTOR").unwrap_or_else(|| env!("CARGO_BIN_EXE_nac").into());
        Launcher::new(Program::Binary(binary.into()), Target::Local, self.policy.clone())
    }

    fn worker(&self) -> Worker {
        self.worker_of(self.launcher())
    }

    fn worker_of(&self, launcher: Launcher) -> Worker {
        let host = Host::new(None, launcher.executor("test", None), Arc::new(NoSession));
        Worker { host, tools: tools::builtin(self.processes.clone()) }
    }

    /// The process whose id a command wrote to the file `path`.
    async fn process(&self, path: &str) -> PathBuf {
        let id = || std::fs::read_to_string(self.path(path)).ok().filter(|id| id.ends_with('\n'));
        until(|| id().is_some()).await;
        Path::new("/proc").join(id().unwrap().trim())
    }
}

struct Worker {
    host: Host,
    tools: Vec<Arc<dyn Tool>>,
}

impl Worker {
    async fn call(&self, tool: &str, args: Value) -> Result<ToolOutput, String> {
        let tool = self.tools.iter().find(|it| it.spec().name == tool).unwrap();
        tool.run(args, &self.host).await.map_err(|error| error.to_string())
    }

    async fn ok(&self, tool: &str, args: Value) -> String {
        self.call(tool, args).await.unwrap().text
    }

    async fn refused(&self, tool: &str, args: Value) -> String {
        self.call(tool, args).await.unwrap_err()
    }

    async fn shell(&self, command: &str) -> String {
        self.ok("shell", json!({"command": command})).await
    }
}

struct NoSession;

#[async_trait]
impl Services for NoSession {
    async fn ask(&self, _: &str, _: bool) -> Result<String, Error> {
        Err("no session".into())
    }

    fn state(&self, _: &str) -> Result<Value, Error> {
        Err("no session".into())
    }

    async fn swap_state(&self, _: &str, _: Option<&Value>, _: Value) -> Result<bool, Error> {
        Err("no session".into())
    }

    fn log(&self, _: &str) {}
}

async fn until(holds: impl Fn() -> bool) {
    let waiting = async {
        while !holds() {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
    };
    tokio::time::timeout(Duration::from_secs(60), waiting).await.expect("it never came to hold");
}

fn alive(process: &Path) -> bool {
    std::fs::read_to_string(process.join("stat")).is_ok_and(|stat| !stat.contains(") Z"))
}
