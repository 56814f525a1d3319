//! A user's project in temporary folders, and `nac` run in it. Models are replay files, or servers from `mock`.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use serde_json::Value;
use tempfile::TempDir;

use crate::mock::{self, Format, Mock};

pub const NAC: &str = env!("CARGO_BIN_EXE_nac");
pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

/// A workspace, with nac's home and the user's beside it.
pub struct Project {
    root: TempDir,
    /// `$SIGNALS`, through which a test and a command in a private tree tell each other how far they are.
    signals: TempDir,
    env: Vec<(String, String)>,
}

impl Project {
    pub fn new() -> Self {
        // Not under /tmp, where the sandbox lets commands write anyway.
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
        ["work", "nac", "user"].iter().for_each(|folder| fs::create_dir(root.path().join(folder)).unwrap());
        // Keeps the checkout's own repository, ignore rules and instructions out of it.
        let project = Self { root, signals: tempfile::tempdir().unwrap(), env: vec![] }.config("");
        project.git("init -q -b main");
        project
    }

    /// With `job.yaml` in the workspace, and `replies` as the model.
    pub fn replaying(job: &str, replies: &str) -> Self {
        Self::new().file("job.yaml", job).replies(replies)
    }

    /// With `job.yaml` in the workspace, and a Chat Completions mock as the model.
    pub fn served(job: &str, mock: &Mock) -> Self {
        Self::new().file("job.yaml", job).model(Format::Chat, mock)
    }

    pub fn file(self, path: &str, text: &str) -> Self {
        self.write(path, text);
        self
    }

    pub fn env(mut self, name: &str, value: impl ToString) -> Self {
        self.env.push((name.into(), value.to_string()));
        self
    }

    /// With `replies` as the model, and an auditor that finds the objective met unless they say otherwise.
    pub fn replies(self, replies: &str) -> Self {
        let Ok(mut all @ Value::Object(_)) = serde_yaml::from_str::<Value>(replies) else {
            return self.exact_replies(replies);
        };
        if all["auditors"]["objective"].is_null() {
            let passes = serde_json::json!({"calls": [{"verdict": {"pass": true, "evidence": "It is met."}}]});
            all["auditors"]["objective"] = vec![passes; 20].into();
        }
        self.exact_replies(&all.to_string())
    }

    pub fn exact_replies(self, replies: &str) -> Self {
        let file = self.outside("replies.yaml");
        fs::write(&file, replies).unwrap();
        self.env("NAC_MODEL", format!("replay/{}", file.display()))
    }

    pub fn model(self, format: Format, mock: &Mock) -> Self {
        self.env("NAC_MODEL", format!("{}/mock", mock::provider(format))).env("NAC_BASE_URL", &mock.url)
    }

    /// With this as the user's `config.yaml`. `NAC_TEST_TREES` runs all tests with one way of making trees.
    pub fn config(self, text: &str) -> Self {
        let forced = std::env::var("NAC_TEST_TREES").ok().filter(|_| !text.contains("trees:"));
        let forced = forced.map(|way| format!("\ntrees: {way}\n")).unwrap_or_default();
        let mut config: Value = serde_json::from_str(text).unwrap_or_default();
        let text = match forced.trim().split_once(": ").filter(|_| config.is_object()) {
            Some((key, way)) => {
                config[key] = way.into();
                config.to_string()
            }
            None => format!("{text}{forced}"),
        };
        if !text.is_empty() {
            fs::write(self.home().join("config.yaml"), text).unwrap();
        }
        self
    }

    pub fn workspace(&self) -> PathBuf {
        self.outside("work")
    }

    pub fn home(&self) -> PathBuf {
        self.outside("nac")
    }

    /// A path beside the workspace, which the sandbox does not let commands write.
    pub fn outside(&self, path: &str) -> PathBuf {
        self.root.path().join(path)
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.workspace().join(path)
    }

    pub fn write(&self, path: &str, text: &str) {
        let path = self.path(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, text).unwrap();
    }

    #[track_caller]
    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.path(path)).unwrap_or_else(|error| panic!("{path}: {error}"))
    }

    /// Runs git in the workspace, with `words` split as a shell would.
    #[track_caller]
    pub fn git(&self, words: &str) -> String {
        let mut git = self.program("git");
        git.args(["-c", "user.name=Test", "-c", "user.email=test@example.com"]).args(shlex::split(words).unwrap());
        Ran::from(git.output().unwrap()).exits(0).stdout
    }

    /// `program` in the workspace, with an environment that holds no key and nothing of the real user's.
    pub fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.current_dir(self.workspace()).env_clear().stdin(Stdio::null());
        let real_home = std::env::home_dir().unwrap_or_default();
        for (name, default) in [("CARGO_HOME", ".cargo"), ("RUSTUP_HOME", ".rustup")] {
            command.env(name, std::env::var_os(name).unwrap_or(real_home.join(default).into()));
        }
        command.env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", self.outside("user"));
        command.env("SIGNALS", self.signals.path());
        command.env("NAC_HOME", self.home()).envs(self.env.iter().cloned());
        command
    }

    /// `nac` with `words`, split as a shell would.
    pub fn command(&self, words: &str) -> Command {
        let mut command = self.program(NAC);
        command.args(shlex::split(words).unwrap());
        command
    }

    pub fn nac(&self, words: &str) -> Ran {
        self.spawn(words).wait()
    }

    /// `nac job job.yaml`.
    pub fn run(&self) -> Ran {
        self.nac("job job.yaml")
    }

    pub fn spawn(&self, words: &str) -> Running {
        Running::start(self.command(words))
    }

    /// The latest session's folder.
    #[track_caller]
    pub fn session(&self) -> PathBuf {
        self.home().join("sessions").join(self.nac("status --json").exits(0).json()["id"].as_str().unwrap())
    }

    /// The latest session's events of one kind, such as `dispatch_ended`; none if there is no session yet.
    pub fn events(&self, kind: &str) -> Vec<Value> {
        let events = self.nac("log --json").stdout;
        let events = events.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        events.filter(|event| event["event"] == kind).collect()
    }

    /// The entries of a thread in the latest session.
    #[track_caller]
    pub fn entries(&self, thread: &str) -> Vec<Value> {
        self.nac(&format!("episodes --json {thread}")).exits(0).json().as_array().unwrap().clone()
    }

    /// Waits for a file to appear in `$SIGNALS` or in the workspace.
    #[track_caller]
    pub fn wait_for(&self, path: &str) {
        eventually(path, || self.signal(path).exists() || self.path(path).exists());
    }

    /// The path of a file in `$SIGNALS`.
    pub fn signal(&self, name: &str) -> PathBuf {
        self.signals.path().join(name)
    }

    /// Makes a file in `$SIGNALS`.
    pub fn tell(&self, name: &str) {
        fs::write(self.signal(name), "").unwrap();
    }

    /// The command lines of live processes that work in this project's folders.
    pub fn processes(&self) -> Vec<String> {
        let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
        let here =
            processes.filter(|process| process.join("cwd").read_link().is_ok_and(|cwd| cwd.starts_with(&self.root)));
        here.filter_map(|process| fs::read_to_string(process.join("cmdline")).ok())
            .map(|line| line.replace('\0', " "))
            .collect()
    }
}

/// Waits for `condition`, for far longer than it should take.
#[track_caller]
pub fn eventually(what: &str, mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(180);
    while !condition() {
        assert!(Instant::now() < deadline, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(20));
    }
}

/// A process under test, which is killed if the test ends first.
pub struct Running {
    child: Child,
    output: [tempfile::NamedTempFile; 2],
}

impl Running {
    pub fn start(mut command: Command) -> Self {
        let output = [(); 2].map(|()| tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
        let child = command.stdout(output[0].reopen().unwrap()).stderr(output[1].reopen().unwrap()).spawn().unwrap();
        Self { child, output }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn signal(&self, signal: Signal) -> &Self {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
        self
    }

    /// What it has printed so far.
    pub fn so_far(&self) -> Ran {
        let [stdout, stderr] =
            self.output.each_ref().map(|file| String::from_utf8_lossy(&fs::read(file).unwrap()).into());
        Ran { code: None, stdout, stderr }
    }

    #[track_caller]
    pub fn wait(mut self) -> Ran {
        eventually("the process to end", || self.child.try_wait().unwrap().is_some());
        Ran { code: self.child.wait().unwrap().code(), ..self.so_far() }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// What a process printed, and how it ended.
#[derive(Debug, Clone)]
pub struct Ran {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<std::process::Output> for Ran {
    fn from(output: std::process::Output) -> Self {
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into());
        Self { code: output.status.code(), stdout, stderr }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "\n{}", self.all());
        self
    }

    /// Asserts that `text` is in what it printed.
    #[track_caller]
    pub fn says(self, text: &str) -> Self {
        has(&self.all(), text);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Self {
        lacks(&self.all(), text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in:\n{}", self.all()))
    }

    pub fn all(&self) -> String {
        format!("{}{}", self.stderr, self.stdout)
    }
}

#[track_caller]
pub fn has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
pub fn lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "{part:?} is in:\n{text}");
}
