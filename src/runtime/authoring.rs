//! For those who write plugins: calling one tool, and running Lua tests.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{Error, Run, Runtime, models};
use crate::blocking;
use crate::engine::{Engine, Toolbox};
use crate::job::Job;
use crate::outcome::Outcome;
use crate::plugin::{self, Host, Tool};
use crate::problem::Problem;
use crate::script::{JobTest, Suite, TestRuntime};
use crate::session::{self, Event, Session};

/// What came of calling one tool or running one test. Known secrets are redacted.
#[derive(Debug, Clone, PartialEq)]
#[non_exhaustive]
pub struct Trial {
    /// The tool's text, which a test has none of; or why it failed.
    pub result: Result<String, String>,
    /// What it logged.
    pub log: Vec<String>,
}

impl Runtime {
    /// Calls one of the job's tools as a worker would, hooks included, with `arguments` in JSON. An unknown tool or
    /// arguments that do not fit are an error here, and a tool's own failure is in the [`Trial`].
    pub async fn call_tool(&self, job: Job, name: &str, arguments: &str) -> Result<Trial, Error> {
        self.scratch(job, async |engine| {
            let toolbox = &engine.setup().toolbox;
            toolbox.accepts(name, arguments).map_err(Problem::new)?;
            self.trial(engine, "tool", async |host| Ok(toolbox.call(name, arguments, host).await?.text)).await
        })
        .await?
    }

    /// Runs the Lua tests in a file, or in each `*_test.lua` under a folder, and tells `report` the file, the name and
    /// the result of each as it ends. None runs unless all the files load.
    pub async fn test(&self, path: &Path, mut report: impl FnMut(&Path, &str, Trial)) -> Result<(), Error> {
        let path = path.to_owned();
        for (suite, file) in blocking::on(self, move |runtime| runtime.suites(&path)).await? {
            for test in &suite.0 {
                let (_folder, runtime) = self.in_empty_workspace()?;
                let run = async |engine: &Arc<Engine>| {
                    self.trial(engine, "test", async |host| test.run(host).await.map(|()| String::new())).await
                };
                // The folder is the test's own, and a job that it runs must see what it has written there.
                let job = Job { tree: crate::job::TreeKind::Shared, ..Job::new(&test.name) };
                report(&file, &test.name, runtime.scratch(job, run).await??);
            }
        }
        Ok(())
    }

    async fn trial(
        &self,
        engine: &Arc<Engine>,
        thread: &str,
        work: impl AsyncFnOnce(&Host) -> Result<String, plugin::Error>,
    ) -> Result<Trial, Error> {
        let result = engine.hosting(Some(thread), work).await;
        engine.owner.sync().await?;
        let log = blocking::on(&engine.owner.session, logged_lines).await?;
        let secrets = self.secrets();
        let redact = |text: String| secrets.redact(&text).into_owned();
        Ok(Trial { result: result.map(redact).map_err(|error| redact(error.to_string())), log })
    }

    /// The tests under `path`, with the file of each suite.
    fn suites(&self, path: &Path) -> Result<Vec<(Suite, PathBuf)>, Error> {
        test_files(path)?.into_iter().map(|file| Ok((self.suite(&file)?, file))).collect()
    }

    fn suite(&self, file: &Path) -> Result<Suite, Error> {
        // Loaded from elsewhere, so that the project's policy adds no scripts of its own.
        let (_folder, runtime) = self.in_empty_workspace()?;
        let job = runtime.loader().load_text(&json!({"objective": "Test.", "scripts": [file]}).to_string(), &[])?;
        let testing = Testing { runtime: self.clone(), folder: file.with_file_name("") };
        let suite = Suite::load(&job, &super::prepare::builtin_names(), Arc::new(testing))?;
        if suite.0.is_empty() {
            let problem = Problem::new(format!("{} has no tests", file.display()));
            return Err(problem.help("register one with nac.test(name, function(t) ... end)").into());
        }
        Ok(suite)
    }

    /// This runtime in a folder that lasts as long as the `TempDir`, and with no model that could cost anything.
    fn in_empty_workspace(&self) -> Result<(TempDir, Self), Error> {
        let place = self.0.given.env.get("TMPDIR").filter(|path| !path.is_empty()).map_or("/tmp", String::as_str);
        let failed = |cause| Error::Folder { role: "place for scratch workspaces", path: place.into(), cause };
        let folder = tempfile::Builder::new().prefix("nac-test-").tempdir_in(place).map_err(failed)?;
        let workspace = folder.path().canonicalize().map_err(failed)?;
        let why = Problem::new(r#"a test has no model; use t.stub("ask", function(prompt) ... end)"#).into();
        let runtime = self.with(|given| {
            given.workspace = workspace;
            given.model = None;
            given.record = None;
            given.models = vec![models::absent(&why).worker];
        });
        Ok((folder, runtime))
    }
}

fn logged_lines(session: &Session) -> Result<Vec<String>, session::Error> {
    let mut lines = vec![];
    session.reader()?.read(|record| {
        if let Event::Logged { text, .. } = record.event {
            lines.push(text);
        }
    })?;
    Ok(lines)
}

fn test_files(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    let unreadable = |cause: &dyn std::fmt::Display| Problem::new(format!("cannot read {}: {cause}", path.display()));
    let root = path.canonicalize().map_err(|error| unreadable(&error))?;
    if root.is_file() {
        return Ok(vec![root]);
    }
    let mut walk = ignore::WalkBuilder::new(&root);
    walk.hidden(false).filter_entry(|entry| entry.file_name() != ".git").sort_by_file_name(Ord::cmp);
    let mut files = vec![];
    for entry in walk.build() {
        let path = entry.map_err(|error| unreadable(&error))?.into_path();
        files.extend(path.to_string_lossy().ends_with("_test.lua").then_some(path));
    }
    if files.is_empty() {
        return Err(Problem::new(format!("there is no *_test.lua under {}", root.display())));
    }
    Ok(files)
}

/// The runtime as the tests of one file see it.
struct Testing {
    runtime: Runtime,
    /// The file's folder.
    folder: PathBuf,
}

#[async_trait]
impl TestRuntime for Testing {
    async fn call(
        &self,
        tools: &[Arc<dyn Tool>],
        name: &str,
        args: Value,
        host: &Host,
    ) -> Result<String, plugin::Error> {
        Ok(Toolbox::new(tools, &[]).call(name, &args.to_string(), host).await?.text)
    }

    async fn job(&self, test: JobTest, host: &Host) -> Result<(Outcome, BTreeMap<String, Vec<String>>), plugin::Error> {
        let written = tempfile::NamedTempFile::new()?;
        let replies = match &test.replies {
            Value::String(path) => self.folder.join(path),
            content => std::fs::write(&written, content.to_string()).map(|()| written.path().into())?,
        };
        let runtime = self.runtime.with(|given| {
            given.workspace = host.executor().launcher().policy().workspace.clone();
            given.model = Some(format!("replay/{}", replies.display()));
        });
        let job = match &test.job {
            Value::String(name) => runtime.loader().load(name, &self.folder, &test.params())?,
            content => runtime.loader().load_text(&content.to_string(), &test.params())?,
        };
        // Its replies are scripted, so an audit of the objective would test nothing unless the job asks for one.
        let audit = job.audit.or(Some(false));
        let ready = runtime.ready(Job { audit, worktree: false, runs_on: vec![], ..job }, None).await?;
        let session = runtime.scratch_session().await?;
        let run = Run::spawn(runtime.clone(), runtime.create(session.clone(), ready).await?);
        let outcome = run.outcome().await;
        let (view, _) = blocking::on(&session, Session::view).await?;
        runtime.discard(&session).await?;
        let threads = view.threads().into_iter();
        let episodes =
            threads.map(|(name, all)| (name.into(), all.iter().filter_map(|it| it.episode.clone()).collect()));
        Ok((outcome, episodes.collect()))
    }
}
