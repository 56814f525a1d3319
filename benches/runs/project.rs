//! A workspace and a scripted model, which nac reaches over loopback from the command line, or directly as a library.

use std::process::Stdio;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use async_trait::async_trait;
use axum::body::Bytes;
use axum::extract::DefaultBodyLimit;
use nac::message::{Message, Reply, ToolCall};
use nac::model::{Model, ModelError, ModelInfo, Request, Response, Speaker};
use nac::{Runtime, Status};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Value, json};

const JOB: &str = "objective: Do the work.\nlimits: {parallel: 5000, worker_turns: 5000, tokens: 10000M}";

/// Wide enough for the longest history, so that no workload is cut short by a handoff.
const WINDOW: u64 = 1_000_000;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Frontend {
    Cli,
    Library,
}

/// What the model knows of a request: whose it is, and how many replies its history has.
pub struct Turn {
    pub is_orchestrator: bool,
    pub number: usize,
}

pub fn say(text: &str) -> Reply {
    Reply { text: text.into(), ..Reply::default() }
}

pub fn call(tool: &str, arguments: Value) -> Reply {
    calls(tool, [arguments])
}

pub fn threads(names: impl IntoIterator<Item = String>) -> Reply {
    calls("thread", names.into_iter().map(|name| json!({"name": name, "action": "Work."})))
}

fn calls(tool: &str, arguments: impl IntoIterator<Item = Value>) -> Reply {
    let call = |arguments: Value| ToolCall {
        id: format!("c{:x}", fastrand::u64(..)),
        name: tool.into(),
        arguments: arguments.to_string(),
    };
    Reply { calls: arguments.into_iter().map(call).collect(), ..Reply::default() }
}

pub struct ModelCall {
    pub at: Instant,
    pub bytes: usize,
}

pub struct Log {
    pub launched: Instant,
    pub calls: Vec<ModelCall>,
}

impl Log {
    /// From the first model call to the last.
    pub fn span(&self) -> Duration {
        self.calls[self.calls.len() - 1].at - self.calls[0].at
    }
}

/// The model.
#[derive(Clone)]
pub struct ScriptedModel {
    script: Arc<dyn Fn(Turn) -> Reply + Send + Sync>,
    calls: Arc<Mutex<Vec<ModelCall>>>,
    info: ModelInfo,
}

#[derive(Deserialize)]
struct Chat<'a> {
    #[serde(borrow)]
    messages: Vec<ChatMessage<'a>>,
    tools: Vec<Value>,
}

#[derive(Deserialize)]
struct ChatMessage<'a> {
    role: &'a str,
}

impl ScriptedModel {
    pub fn new(script: impl Fn(Turn) -> Reply + Send + Sync + 'static) -> Self {
        Self {
            script: Arc::new(script),
            calls: Arc::default(),
            info: ModelInfo { window: WINDOW, ..ModelInfo::named("chat/play") },
        }
    }

    fn answer(&self, turn: Turn, bytes: usize) -> Reply {
        self.calls.lock().push(ModelCall { at: Instant::now(), bytes });
        (self.script)(turn)
    }

    fn stream(&self, body: &[u8]) -> Option<String> {
        let Chat { messages, tools } = serde_json::from_slice(body).ok()?;
        let number = messages.iter().filter(|message| message.role == "assistant").count();
        let reply = self.answer(Turn { is_orchestrator: tools[0]["function"]["name"] == "thread", number }, body.len());
        let mut calls = vec![];
        for (index, call) in reply.calls.iter().enumerate() {
            let function = json!({"name": call.name, "arguments": call.arguments});
            calls.push(json!({"index": index, "id": call.id, "function": function}));
        }
        let delta = json!({"content": reply.text, "tool_calls": calls});
        Some(format!("data: {}\n\ndata: [DONE]\n\n", json!({"choices": [{"delta": delta, "finish_reason": "stop"}]})))
    }
}

#[async_trait]
impl Model for ScriptedModel {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError> {
        let number = request.messages.iter().filter(|message| matches!(message, Message::Assistant(_))).count();
        let is_orchestrator = matches!(request.speaker, Speaker::Orchestrator | Speaker::Compaction);
        Ok(Response { reply: self.answer(Turn { is_orchestrator, number }, 0), ..Response::default() })
    }
}

pub struct Project(tempfile::TempDir);

impl Project {
    /// A workspace with so many source files, of about 4 KB each.
    pub fn new(files: usize) -> Result<Self> {
        let root = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        std::fs::create_dir_all(root.path().join("work/.git"))?;
        std::fs::write(root.path().join("job.yaml"), JOB)?;
        std::fs::create_dir(root.path().join("home"))?;
        std::fs::write(root.path().join("home/config.yaml"), format!("providers: {{chat: {{window: {WINDOW}}}}}"))?;
        let mut random = fastrand::Rng::with_seed(7);
        for number in 0..files {
            let folder = root.path().join(format!("work/crate{}", number / 100));
            let lines = (0..100).map(|_| format!("    let item_{:x} = lookup({});\n", random.u32(..), random.u16(..)));
            std::fs::create_dir_all(&folder)?;
            std::fs::write(
                folder.join(format!("{number}.rs")),
                format!("fn marker_{number}() {{\n{}}}\n", String::from_iter(lines)),
            )?;
        }
        Ok(Self(root))
    }

    pub async fn run(&self, frontend: Frontend, model: ScriptedModel) -> Result<Log> {
        let calls = model.calls.clone();
        let launched = match frontend {
            Frontend::Library => self.run_library(model).await?,
            Frontend::Cli => self.run_cli(model).await?,
        };
        let calls = std::mem::take(&mut *calls.lock());
        Ok(Log { launched, calls })
    }

    /// Runs the job in this process, and returns when it was launched.
    async fn run_library(&self, model: ScriptedModel) -> Result<Instant> {
        let home = self.0.path().join("home");
        let work = self.0.path().join("work");
        let launched = Instant::now();
        let runtime =
            Runtime::builder().home(home).workspace(work).env(std::env::vars()).custom_model(model).build()?;
        let outcome = runtime.start(runtime.load("../job.yaml", &[])?).await?.outcome().await;
        ensure!(outcome.status == Status::Finished, "{outcome:?}");
        Ok(launched)
    }

    /// Runs the job with the binary, and returns when it was launched.
    async fn run_cli(&self, model: ScriptedModel) -> Result<Instant> {
        let home = self.0.path().join("home");
        let work = self.0.path().join("work");
        let socket = tokio::net::TcpSocket::new_v4()?;
        socket.bind(([127, 0, 0, 1], 0).into())?;
        let url = format!("http://{}", socket.local_addr()?);
        let listener = socket.listen(4096)?;
        let answer =
            async move |body: Bytes| ([("content-type", "text/event-stream")], model.stream(&body).unwrap_or_default());
        let routes = axum::Router::new().fallback(answer).layer(DefaultBodyLimit::disable());
        let _server =
            tokio_util::task::AbortOnDropHandle::new(tokio::spawn(axum::serve(listener, routes).into_future()));
        let mut nac = tokio::process::Command::new(env!("CARGO_BIN_EXE_nac"));
        nac.args(["job", "../job.yaml", "--model", "chat/play", "--base-url", &url]).current_dir(work);
        let launched = Instant::now();
        let ran = nac.env("NAC_HOME", home).stdin(Stdio::null()).output().await?;
        let said = String::from_utf8_lossy(&ran.stderr);
        ensure!(ran.status.success() && !said.contains("failed"), "{said}");
        Ok(launched)
    }
}
