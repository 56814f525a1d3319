//! Single calls of a model, through the library: what is sent, what is made of the answer, and what is recorded.

mod access;
mod failures;
mod formats;
mod replay;

use std::path::Path;
use std::sync::Arc;

use nac::job::ModelChoice;
use nac::message::{Message, Reply, ToolResult, ToolSpec};
use nac::model::{Model, ModelError, Request, Response, Speaker};
use nac::providers::{Access, Providers};
use serde_json::json;

use crate::mock::Mock;

const KEY: &str = "sk-test-0123456789abcdef";

/// `config` is what stands under `providers:`.
fn access(config: &str, env: &[(&str, &str)]) -> Access {
    Access {
        env: env.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect(),
        custom: nac::yaml::parse(Path::new("config.yaml"), config).unwrap(),
        ..Access::default()
    }
}

fn choice(name: &str) -> ModelChoice {
    let (name, effort) = name.split_once(' ').map_or((name, None), |(name, effort)| (name, Some(effort.into())));
    ModelChoice { name: name.into(), effort }
}

/// The model `name`, which may be followed by an effort, served by `mock`.
fn served(mock: &Mock, name: &str) -> Arc<dyn Model> {
    let keys = [(name.split('/').next().unwrap().to_owned(), KEY.to_owned())].into();
    Providers::new(Access { base_url: Some(mock.url.clone()), keys, ..Access::default() }).model(&choice(name)).unwrap()
}

fn request<'a>(speaker: &'a Speaker, turn: usize, messages: &'a [Message], tools: &'a [ToolSpec]) -> Request<'a> {
    Request { speaker, turn, system: "Be brief.", messages, tools, max_output: 8_000, cache_key: "key" }
}

async fn ask(model: &dyn Model, messages: &[Message]) -> Result<Response, ModelError> {
    let tools = [ToolSpec::new("shell", "Runs a command.", json!({"type": "object"}))];
    model.call(request(&Speaker::Orchestrator, 0, messages, &tools)).await
}

async fn hello(model: &dyn Model) -> Result<Response, ModelError> {
    ask(model, &[Message::user("Hello.")]).await
}

/// `reply`, and a result for each of its calls.
fn answered(reply: Reply) -> [Message; 2] {
    let result = |id: &String| ToolResult { id: id.clone(), text: String::new(), images: Vec::new(), failed: false };
    let results = reply.calls.iter().map(|call| result(&call.id)).collect();
    [Message::Assistant(reply), Message::Tools { results }]
}
