//! The tools that start, direct and stop sessions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Result, bail};
use indexmap::IndexMap;
use nac::job::Wanted;
use nac::text;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, reply};
use crate::frontend::{Folders, Options, RunRequest, Task};

const STOP_TIMEOUT: Duration = Duration::from_secs(30);

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Start {
    /// The job as YAML text, a template's name, or the path of a job file.
    job: String,
    /// Values for the job's parameters. `@FILE` stands for a file's text, and `@@` for a leading `@`.
    params: Option<IndexMap<String, Value>>,
    /// Where the job works; by default the server's directory.
    directory: Option<PathBuf>,
    /// PROVIDER/NAME; by default the user's choice.
    model: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Steer {
    /// The session's id.
    session_id: String,
    /// What to say.
    text: String,
    /// Say it to this thread's workers, not to the orchestrator.
    thread: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Message {
    /// The session's id.
    session_id: String,
    /// The answer to its question, or more to do. Leave it out to go on from where it stopped.
    text: Option<String>,
    /// New limits for a stopped session, such as {"cost": 80}. Ask the user before raising one.
    limits: Option<IndexMap<String, Value>>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Cancel {
    /// The session's id.
    session_id: String,
}

#[tool_router(router = control_tools, vis = "pub(super)")]
impl Server {
    /// Starts a job and returns its session's id at once. The job runs on by itself, changes files in its directory,
    /// and spends the user's money. Its workers know only the job and the files. As YAML, where only `objective` is
    /// required:
    /// objective: What is wanted, in full.
    /// constraints: [What must hold on the way.]
    /// acceptance: [{run: a command that must exit with 0}, A statement for an auditor to judge.]
    /// protect: [tests/**]  # may not change
    /// limits: {cost: 20, time: 2h}
    /// Also `extends: TEMPLATE` with `with: {PARAM: VALUE}`, `read_only: true`, and `worktree: true` for a branch of its
    /// own. Text cannot widen `sandbox` or set `mcp`, `runs_on` or `tree`.
    #[tool]
    async fn start_job(&self, Parameters(start): Parameters<Start>) -> CallToolResult {
        reply(self.start(start).await)
    }

    /// Corrects the course of a running session. The text joins the next model call of the orchestrator, which comes
    /// after its current batch, or of a thread's worker. It interrupts nothing.
    #[tool(annotations(destructive_hint = false))]
    async fn steer(&self, Parameters(steer): Parameters<Steer>) -> CallToolResult {
        reply(self.blocking(move |server| server.store_steering(&steer)).await)
    }

    /// Continues a stopped session: answers its question, gives it more to do, or just resumes it. To one that is
    /// running, the text goes as with `steer`.
    #[tool]
    async fn send_message(&self, Parameters(message): Parameters<Message>) -> CallToolResult {
        reply(self.send(message).await)
    }

    /// Stops a session's run and its processes. The work so far stays, and send_message resumes it.
    #[tool(annotations(destructive_hint = false, idempotent_hint = true, open_world_hint = false))]
    async fn cancel(&self, Parameters(Cancel { session_id }): Parameters<Cancel>) -> CallToolResult {
        reply(self.stop(session_id).await)
    }
}

impl Server {
    async fn start(&self, start: Start) -> Result<Value> {
        let (request, folders) = self.blocking(move |server| server.run_request(start)).await?;
        let id = request.detach(&folders).await?;
        Ok(json!({"session_id": id, "status": "running", "directory": folders.workspace}))
    }

    fn run_request(&self, Start { job, params, directory, model }: Start) -> Result<(RunRequest, Folders)> {
        let scope = &self.scope;
        let folders = scope.folders_for(directory.as_deref())?;
        let workspace = &folders.workspace;
        let wanted = wanted_job(job, workspace)?;
        let loader = scope.loader(&folders)?;
        let mut values = vec![];
        for (key, value) in pairs(params) {
            values.push(scope.param(&key, &value, workspace)?);
        }
        let mut job = loader.load(&wanted, &values)?;
        for (_, choice) in job.model.iter_mut() {
            if let Some(choice) = choice {
                choice.name = scope.model(&choice.name, workspace)?;
            }
        }
        let model = match model {
            Some(name) if !name.trim().is_empty() => Some(scope.model(&name, workspace)?),
            _ => None,
        };
        let options = Options { model, ..Options::default() };
        Ok((RunRequest { options, task: Task::Start(job.into()) }, folders))
    }

    fn store_steering(&self, Steer { session_id, text, thread }: &Steer) -> Result<Value> {
        let (session, _) = self.scope.session_to_direct(session_id)?;
        let thread = thread.as_deref().map(str::trim).filter(|name| !name.is_empty());
        session.steer(text, thread)?;
        let mut notes = Vec::new();
        if !session.is_live() {
            notes.push("The session is not running: send_message resumes it, and then this is delivered.".into());
        }
        if let Some(name) = thread {
            self.views.with_view(&session, |view| {
                let threads = view.threads();
                if !threads.contains_key(name) {
                    let choices = text::suggest(name, threads.keys().copied());
                    notes.push(format!("There is no thread `{name}` yet; {choices}"));
                }
            })?;
        }
        let note = if notes.is_empty() { None } else { Some(notes.join(" ")) };
        Ok(json!({"session_id": session.id(), "stored": true, "note": note}))
    }

    async fn send(&self, Message { session_id, text, limits }: Message) -> Result<Value> {
        let (session, summary) = self.blocking(move |server| server.scope.session_to_direct(&session_id)).await?;
        let id = session.id().to_owned();
        let limits = Vec::from_iter(pairs(limits));
        let message = text.filter(|text| !text.trim().is_empty());
        if summary.status == nac::Status::Running {
            let text = match message {
                Some(text) if limits.is_empty() => text,
                _ => bail!("session {id} is running: send only `text`, or cancel it first"),
            };
            return self
                .blocking(move |server| server.store_steering(&Steer { session_id: id, text, thread: None }))
                .await;
        }
        let folders = self.blocking(move |server| server.scope.folders_to_resume(&summary)).await?;
        let request = RunRequest { options: Options::default(), task: Task::Resume { session: id, message, limits } };
        Ok(json!({"session_id": request.detach(&folders).await?, "status": "running"}))
    }

    async fn stop(&self, id: String) -> Result<Value> {
        let (session, _) = self.blocking(move |server| server.scope.session(&id)).await?;
        let runtime = self.scope.folders.runtime()?;
        let Ok(cancelled) = tokio::time::timeout(STOP_TIMEOUT, runtime.cancel(&session)).await else {
            bail!("the run was asked to stop, but has not yet; see get_session_status");
        };
        let stopped = cancelled?;
        Ok(json!({"session_id": session.id(), "stopped": stopped, "status": session.summary()?.status}))
    }
}

/// Tells whether the argument `job` is YAML text, or the name of a template or a file.
fn wanted_job(job: String, workspace: &Path) -> Result<Wanted> {
    let text = job.trim();
    let is_yaml = text.contains(['\n', '{']) || text.contains(": ") || text.ends_with(':');
    if is_yaml {
        return Ok(Wanted::Text(job));
    }
    let is_file = text.ends_with(".yaml") || text.ends_with(".yml");
    if text.is_empty() || (text.contains(' ') && !is_file) {
        bail!("`job` is not YAML, a template's name or a file; write `objective:` before what is wanted");
    }
    Ok(Wanted::Named { name: text.into(), from: workspace.into() })
}

/// Values as the command line would give them.
fn pairs(values: Option<IndexMap<String, Value>>) -> impl Iterator<Item = (String, String)> {
    values.into_iter().flatten().filter_map(|(key, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((key, text)),
        other => Some((key, other.to_string())),
    })
}
