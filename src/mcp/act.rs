//! The tools that start, direct and stop sessions.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail};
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
use crate::frontend::{Options, Order, Places, Task};

const STOPPING: Duration = Duration::from_secs(30);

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

#[tool_router(router = acting, vis = "pub(super)")]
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
    /// own. Text cannot widen `sandbox` or set `mcp` or `runs_on`.
    #[tool]
    async fn start_job(&self, Parameters(start): Parameters<Start>) -> CallToolResult {
        reply(self.start(start).await)
    }

    /// Corrects the course of a running session. The text joins the next model call of the orchestrator, which comes
    /// after its current batch, or of a thread's worker. It interrupts nothing.
    #[tool(annotations(destructive_hint = false))]
    async fn steer(&self, Parameters(steer): Parameters<Steer>) -> CallToolResult {
        reply(self.off(move |server| server.store(&steer)).await)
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
        let (order, places) = self.off(move |server| server.order(start)).await?;
        let id = order.detach(&places).await?;
        Ok(json!({"session_id": id, "status": "running", "directory": places.workspace}))
    }

    fn order(&self, Start { job, params, directory, model }: Start) -> Result<(Order, Places)> {
        let scope = &self.scope;
        let places = self.scope.enter(directory.as_deref())?;
        let workspace = &places.workspace;
        let params = pairs(params).map(|(key, value)| scope.param(&key, &value, workspace));
        let wanted = match job.trim() {
            text if text.contains(['\n', '{']) || text.contains(": ") || text.ends_with(':') => Wanted::Text(job),
            words
                if words.is_empty()
                    || (words.contains(' ') && ![".yaml", ".yml"].iter().any(|end| words.ends_with(end))) =>
            {
                bail!("`job` is not YAML, a template's name or a file; write `objective:` before what is wanted")
            }
            name => Wanted::Named { name: name.into(), from: workspace.clone() },
        };
        let mut job = scope.loader(&places)?.load(&wanted, &params.collect::<Result<Vec<_>>>()?)?;
        for choice in job.model.iter_mut().filter_map(|(_, choice)| choice.as_mut()) {
            choice.name = scope.model(&choice.name, workspace)?;
        }
        let model = model.filter(|name| !name.trim().is_empty()).map(|name| scope.model(&name, workspace));
        let options = Options { model: model.transpose()?, ..Options::default() };
        Ok((Order { options, task: Task::Start(job.into()) }, places))
    }

    fn store(&self, Steer { session_id, text, thread }: &Steer) -> Result<Value> {
        let (session, _) = self.scope.session_to_direct(session_id)?;
        let thread = thread.as_deref().map(str::trim).filter(|name| !name.is_empty());
        session.steer(text, thread)?;
        let mut notes = Vec::new();
        if !session.is_live() {
            notes.push("The session is not running: send_message resumes it, and then this is delivered.".into());
        }
        if let Some(name) = thread {
            notes.extend(self.views.look(&session, |view| {
                let threads = view.threads();
                let choices = || text::suggest(name, threads.keys().copied());
                (!threads.contains_key(name)).then(|| format!("There is no thread `{name}` yet; {}", choices()))
            })?);
        }
        Ok(json!({"session_id": session.id(), "stored": true, "note": (!notes.is_empty()).then(|| notes.join(" "))}))
    }

    async fn send(&self, Message { session_id, text, limits }: Message) -> Result<Value> {
        let (session, summary) = self.off(move |server| server.scope.session_to_direct(&session_id)).await?;
        let id = session.id().to_owned();
        let limits = Vec::from_iter(pairs(limits));
        let message = text.filter(|text| !text.trim().is_empty());
        if summary.status == nac::Status::Running {
            let text = message.filter(|_| limits.is_empty());
            let text =
                text.with_context(|| format!("session {id} is running: send only `text`, or cancel it first"))?;
            return self.off(move |server| server.store(&Steer { session_id: id, text, thread: None })).await;
        }
        let places = self.off(move |server| server.scope.places_to_resume(&summary)).await?;
        let order = Order { options: Options::default(), task: Task::Resume { session: id, message, limits } };
        Ok(json!({"session_id": order.detach(&places).await?, "status": "running"}))
    }

    async fn stop(&self, id: String) -> Result<Value> {
        let (session, _) = self.off(move |server| server.scope.session(&id)).await?;
        let stopped = tokio::time::timeout(STOPPING, self.scope.places.runtime()?.cancel(&session)).await;
        let stopped = stopped.ok().context("the run was asked to stop, but has not yet; see get_session_status")??;
        Ok(json!({"session_id": session.id(), "stopped": stopped, "status": session.summary()?.status}))
    }
}

/// Values as the command line would give them.
fn pairs(values: Option<IndexMap<String, Value>>) -> impl Iterator<Item = (String, String)> {
    values.into_iter().flatten().filter_map(|(key, value)| match value {
        Value::Null => None,
        Value::String(text) => Some((key, text)),
        other => Some((key, other.to_string())),
    })
}
