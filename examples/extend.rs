//! A job built in code, with a tool, a hook, a check and a model written in Rust. It needs no key, and works in a
//! temporary folder: `cargo run --example extend`.

use futures::StreamExt;
use nac::job::Criterion;
use nac::message::{Reply, ToolCall, ToolSpec};
use nac::model::{Model, ModelError, ModelInfo, Request, Response, Speaker};
use nac::plugin::{self, Check, Error, Finding, Gate, Hook, Host, Tool, ToolOutput};
use nac::session::Event;
use nac::{Job, Runtime, async_trait};
use serde::Deserialize;
use serde_json::{Value, json};

/// A tool that writes a version number to `VERSION`.
struct Release(ToolSpec);

#[derive(Deserialize)]
struct ReleaseArgs {
    version: String,
}

#[async_trait]
impl Tool for Release {
    fn spec(&self) -> &ToolSpec {
        &self.0
    }

    async fn run(&self, args: Value, host: &Host) -> Result<ToolOutput, Error> {
        let ReleaseArgs { version } = plugin::arguments(args)?;
        // Through the executor, the write is in the worker's sandbox and in its evidence.
        host.executor().write("VERSION", version.as_bytes()).await?;
        Ok(format!("Released {version}.").into())
    }
}

/// A hook that keeps workers from the shell.
struct NoShell;

#[async_trait]
impl Hook for NoShell {
    async fn tool_call(&self, tool: &str, _: &mut Value, _: &Host) -> Result<Gate, Error> {
        Ok(if tool == "shell" { Gate::Deny("Use the release tool.".into()) } else { Gate::Allow })
    }
}

/// A check that `VERSION` has three numbers.
struct WellFormed;

#[async_trait]
impl Check for WellFormed {
    async fn check(&self, _answer: &str, host: &Host) -> Result<Finding, Error> {
        let version = String::from_utf8(host.executor().read("VERSION").await?)?;
        let parts: Vec<&str> = version.split('.').collect();
        let pass = parts.len() == 3 && parts.iter().all(|part| part.parse::<u32>().is_ok());
        Ok(Finding { pass, message: format!("VERSION holds {version}") })
    }
}

/// A model with fixed replies. A real one would send `request.messages` to its server.
struct Scripted(ModelInfo);

#[async_trait]
impl Model for Scripted {
    fn info(&self) -> &ModelInfo {
        &self.0
    }

    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError> {
        let call = |name: &str, arguments: Value| {
            let id = format!("call-{}", request.turn);
            Reply {
                calls: vec![ToolCall { id, name: name.into(), arguments: arguments.to_string() }],
                ..Reply::default()
            }
        };
        let reply = match (request.speaker, request.turn) {
            (Speaker::Orchestrator, 0) => call("thread", json!({"name": "release", "action": "Release 1.2.0."})),
            (Speaker::Worker(_), 0) => call("shell", json!({"command": "echo 1.2.0 > VERSION"})),
            (Speaker::Worker(_), 1) => call("release", json!({"version": "1.2.0"})),
            (Speaker::Auditor(_), _) => call("verdict", json!({"pass": true, "evidence": "VERSION holds 1.2.0."})),
            _ => Reply { text: "1.2.0 is released.".into(), ..Reply::default() },
        };
        Ok(Response { reply, ..Response::default() })
    }
}

#[tokio::main]
async fn main() -> Result<std::process::ExitCode, Error> {
    nac::executor::enter();

    let home = tempfile::tempdir()?;
    let workspace = tempfile::tempdir()?;
    let schema = json!({"type": "object", "properties": {"version": {"type": "string"}}, "required": ["version"]});
    let runtime = Runtime::builder()
        .home(home.path())
        .workspace(workspace.path())
        .env([("PATH", "/usr/bin:/bin")])
        .custom_model(Scripted(ModelInfo::named("example/scripted")))
        .tool(Release(ToolSpec::new("release", "Set the version number.", schema)))
        .hook(NoShell)
        .check("well formed", WellFormed)
        .build()?;

    let acceptance = vec![Criterion::command("grep -q 1.2.0 VERSION"), Criterion::check("well formed")];
    let run = runtime.start(Job { acceptance, ..Job::new("Release version 1.2.0.") }).await?;

    let mut events = run.events();
    while let Some(record) = events.next().await {
        match record?.event {
            Event::ToolEnded { tool, text, .. } => println!("{tool}: {text}"),
            Event::Checked { baseline: false, result, .. } => println!("{}: {}", result.name, result.verdict.as_str()),
            _ => {}
        }
    }
    let status = run.outcome().await.status;
    println!("{}", status.as_str());
    Ok(status.exit_code().into())
}
