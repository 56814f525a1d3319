//! The library, used from this process as an embedder would.

use futures::StreamExt;
use nac::executor::Program;
use nac::job::Criterion;
use nac::message::ToolSpec;
use nac::plugin::{Check, Error, Finding, Gate, Hook, Host, Tool, ToolOutput};
use nac::session::Event;
use nac::{Builder, Job, Resume, Run, Runtime, Status, async_trait};
use serde_json::{Value, json};

use crate::lua::{results, worker};
use crate::mock::Mock;
use crate::support::{NAC, Project, has};

fn builder(project: &Project, mock: &Mock) -> Builder {
    let builder = Runtime::builder().home(project.home()).workspace(project.workspace());
    let builder = builder
        .env([("PATH", std::env::var("PATH").unwrap()), ("SIGNALS", project.signal("").display().to_string())])
        .model("chat/mock")
        .base_url(&mock.url);
    builder.executor(Program::Binary(NAC.into()))
}

async fn until_a_command_starts(run: &Run) {
    assert!(run.events().any(async |record| matches!(record.unwrap().event, Event::CommandStarted { .. })).await);
}

/// A tool that writes `stamp`, a hook that denies the shell, and a check that looks for `stamp`.
struct Stamp(ToolSpec);

fn stamp() -> Stamp {
    Stamp(ToolSpec::new("stamp", "Stamp.", json!({"type": "object"})))
}

#[async_trait]
impl Tool for Stamp {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn run(&self, _: Value, host: &Host) -> Result<ToolOutput, Error> {
        host.executor().write("stamp", b"").await?;
        Ok(format!("stamped in {}", host.thread().unwrap()).into())
    }
}

#[async_trait]
impl Hook for Stamp {
    async fn tool_call(&self, tool: &str, _: &mut Value, _: &Host) -> Result<Gate, Error> {
        Ok(if tool == "shell" { Gate::Deny("No shell.".into()) } else { Gate::Allow })
    }
}

#[async_trait]
impl Check for Stamp {
    async fn check(&self, _: &str, host: &Host) -> Result<Finding, Error> {
        Ok(Finding { pass: host.executor().exists("stamp").await?, message: String::new() })
    }
}

#[tokio::test]
async fn a_job_built_in_code_uses_rust_plugins() {
    let project = Project::new();
    let mock = worker(&[("shell", json!({"command": "true"})), ("stamp", json!({}))]);
    let runtime = builder(&project, &mock).tool(stamp()).hook(stamp()).check("stamped", stamp()).build().unwrap();
    let acceptance = vec![Criterion::check("stamped"), Criterion::command("test -e stamp")];
    let run = runtime.start(Job { acceptance, ..Job::new("Stamp.") }).await.unwrap();
    assert_eq!(run.outcome().await.status, Status::Accepted);
    has(&results(&mock)[0], "No shell.");
    assert_eq!(results(&mock)[1], "stamped in a");
    let events: Vec<_> = run.events().map(|record| record.unwrap().event).collect().await;
    assert!(matches!(events[..], [Event::SessionCreated { .. }, .., Event::RunEnded { .. }]));
}

#[tokio::test]
async fn a_dropped_run_is_interrupted_and_can_be_resumed() {
    let project = Project::new();
    let mock = worker(&[("shell", json!({"command": "until [ -e $SIGNALS/go ]; do sleep 0.01; done"}))]);
    let runtime = builder(&project, &mock).build().unwrap();
    let run = runtime.start(Job::new("Wait.")).await.unwrap();
    until_a_command_starts(&run).await;
    let session = run.session().clone();
    run.steer("Be brief.", None).unwrap();
    drop(run);
    session.stopped().await;
    assert_eq!(session.summary().unwrap().status, Status::Interrupted);
    assert_eq!(project.processes(), [""; 0]);

    project.tell("go");
    let run = runtime.resume(&session, Resume::default()).await.unwrap();
    assert_eq!(run.outcome().await.status, Status::Finished);
    has(&mock.last().text(), "Be brief.");
}

#[tokio::test]
async fn waiting_for_a_session_lets_other_tasks_run_on_the_same_thread() {
    let project = Project::new();
    let mock = worker(&[]);
    let runtime = builder(&project, &mock).build().unwrap();
    let run = runtime.start(Job::new("Rest.")).await.unwrap();
    run.outcome().await;
    let lock = std::fs::File::open(run.session().folder().join("lock")).unwrap();
    lock.lock().unwrap();
    // Only the second of these can let go of the lock that the first waits for.
    let (resumed, ()) = tokio::join!(biased; runtime.resume(run.session(), Resume::default()), async { drop(lock) });
    assert_eq!(resumed.unwrap().outcome().await.status, Status::Finished);
}

#[tokio::test(flavor = "multi_thread")]
async fn many_runs_share_a_process_and_one_can_be_cancelled_alone() {
    let project = Project::new().file("job.yaml", "objective: Wait.\nscripts: [guard]");
    let mock = worker(&[("shell", json!({"command": "until [ -e $SIGNALS/go ]; do sleep 0.05; done"}))]);
    let runtime = builder(&project, &mock).build().unwrap();
    let start = |_| {
        let runtime = runtime.clone();
        tokio::spawn(async move { runtime.start(runtime.load("job.yaml", &[]).unwrap()).await.unwrap() })
    };
    let runs = futures::future::try_join_all((0..8).map(start)).await.unwrap();
    futures::future::join_all(runs.iter().map(until_a_command_starts)).await;
    runs[0].cancel();
    assert_eq!(runs[0].outcome().await.status, Status::Cancelled);
    project.tell("go");
    for run in &runs[1..] {
        assert_eq!(run.outcome().await.status, Status::Finished);
    }
}

#[tokio::test]
async fn a_runs_mcp_servers_are_gone_by_its_outcome() {
    let project = Project::new().file("server.sh", include_str!("../fixtures/mcp_server.sh"));
    let mock = worker(&[]);
    let runtime = builder(&project, &mock).build().unwrap();
    let job = runtime.loader().load_text("objective: Work.\nmcp: {s: {command: sh, args: [server.sh]}}", &[]).unwrap();
    let run = runtime.start(job).await.unwrap();
    assert_eq!(run.outcome().await.status, Status::Finished);
    assert_eq!(project.processes(), [""; 0]);
}

#[tokio::test]
async fn a_program_that_cannot_be_its_own_executor_is_told_its_choices() {
    let project = Project::new();
    let mock = worker(&[("shell", json!({"command": "echo [$CARGO_PKG_NAME]"}))]);
    let start = async |program| builder(&project, &mock).executor(program).build()?.start(Job::new("Look.")).await;
    let refusal = start(Program::Itself).await.err().unwrap().to_string();
    has(&refusal, "nac::executor::enter()");
    has(&refusal, "Program::InProcess");
    assert!(mock.log().requests.is_empty());

    assert_eq!(start(Program::InProcess).await.unwrap().outcome().await.status, Status::Finished);
    // Cargo sets this for tests, and the runtime was not given it.
    has(&results(&mock)[0], "[]");
}
