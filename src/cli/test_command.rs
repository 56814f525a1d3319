//! Finding the command that runs a project's tests. All that this runs, it runs as a criterion, so no file changes.

use std::path::Path;
use std::time::Duration;

use nac::job::{Criterion, Test};
use nac::outcome::{CheckResult, Verdict};
use nac::{Job, Runtime};

/// How long the one trial of the tests may take.
const TRIAL: Duration = Duration::from_secs(300);

/// The files that mark a Python project, and the folders in which one keeps a virtual environment.
const PYTHON: &[&str] = &["pyproject.toml", "pytest.ini", "setup.py", "setup.cfg", "tox.ini", "requirements.txt"];
const ENVIRONMENTS: [&str; 3] = [".venv", "venv", "env"];

struct Candidate {
    /// One of these files must be there.
    marks: &'static [&'static str],
    /// It passes if what the command needs is installed.
    probe: String,
    command: String,
}

impl Candidate {
    fn new(marks: &'static [&'static str], command: &str) -> Self {
        let program = command.split(' ').next().unwrap_or(command);
        Self { marks, probe: format!("command -v {program}"), command: command.into() }
    }

    /// One that runs `module` with `python`.
    fn python(python: &str, module: &str) -> Self {
        Self {
            marks: PYTHON,
            probe: format!("{python} -c 'import {module}'"),
            command: format!("{python} -m {module}"),
        }
    }
}

/// The best first.
fn candidates(root: &Path) -> Vec<Candidate> {
    let environments = ENVIRONMENTS.into_iter().filter(|folder| root.join(folder).join("pyvenv.cfg").exists());
    let pythons: Vec<_> = environments.map(|folder| format!("{folder}/bin/python")).chain(["python3".into()]).collect();
    let mut all = vec![
        Candidate::new(&["Cargo.toml"], "cargo test"),
        Candidate::new(&["go.mod"], "go test ./..."),
        Candidate::new(&["uv.lock"], "uv run pytest"),
        Candidate::new(&["poetry.lock"], "poetry run pytest"),
    ];
    for python in &pythons {
        let mut unittest = Candidate::python(python, "unittest");
        // It looks only in packages, and before Python 3.12 it passes when it finds no test.
        let is_overlooked = |name: &&str| root.join(name).is_dir() && !root.join(name).join("__init__.py").exists();
        if let Some(folder) = ["tests", "test"].into_iter().find(is_overlooked) {
            unittest.command += &format!(" discover -s {folder}");
        }
        all.extend([Candidate::python(python, "pytest"), unittest]);
    }
    all.extend([
        Candidate::new(&["pnpm-lock.yaml"], "pnpm test"),
        Candidate::new(&["yarn.lock"], "yarn test"),
        Candidate::new(&["package.json"], "npm test"),
        Candidate::new(&["pom.xml"], "mvn -q test"),
        Candidate { probe: "command -v java".into(), ..Candidate::new(&["gradlew"], "./gradlew test") },
        Candidate::new(&["CMakeLists.txt"], "cmake -B build && cmake --build build && ctest --test-dir build"),
        Candidate::new(&["Makefile"], "make test"),
    ]);
    all.retain(|candidate| candidate.marks.iter().any(|file| root.join(file).exists()));
    all
}

/// The test command of the project at `root`, if there is one whose programs are installed.
pub async fn find(root: &Path, runtime: &Runtime) -> Result<Option<String>, nac::Error> {
    let candidates = candidates(root);
    let results = verify(runtime, candidates.iter().map(|candidate| Criterion::command(&candidate.probe))).await?;
    let is_installed = |candidate: &Candidate| {
        results.iter().any(|result| result.name == candidate.probe && result.verdict == Verdict::Passed)
    };
    Ok(candidates.into_iter().find(is_installed).map(|candidate| candidate.command))
}

/// Runs `command` once.
pub async fn try_out(command: &str, runtime: &Runtime) -> Result<Option<CheckResult>, nac::Error> {
    let test = Test::Command { run: command.into(), expect: None, timeout: Some(TRIAL), baseline: true };
    let results = verify(runtime, [Criterion::new(command, test)]).await?;
    Ok(results.into_iter().find(|result| result.name == command))
}

async fn verify(
    runtime: &Runtime,
    criteria: impl IntoIterator<Item = Criterion>,
) -> Result<Vec<CheckResult>, nac::Error> {
    let job = Job { acceptance: criteria.into_iter().collect(), ..Job::new("Try the project's tests.") };
    if job.acceptance.is_empty() { Ok(vec![]) } else { Ok(runtime.verify(job).await?.criteria) }
}
