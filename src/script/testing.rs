//! Lua tests. A test reaches tools, hooks and checks through the same traits as a run does.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use mlua::LuaString;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fields::unknown;
use super::hooks::{Point, dispatch_event, whole};
use super::plugins;
use super::program::Program;
use super::register::{Declared, Registry};
use super::runner::{self, Callback};
use super::value::{Json, as_list, as_text, without_nulls};
use super::vm::Natives;
use crate::job::Job;
use crate::outcome::Outcome;
use crate::plugin::{Draft, Error, Gate, Host, Plugins, Prompt, Review, Tool};
use crate::problem::Problem;
use crate::thread::Dispatch;

/// What tests need from the layers above this one.
#[async_trait]
pub trait Stage: Send + Sync {
    /// Calls a tool as the engine does for a worker, and gives its text.
    async fn call(&self, tools: &[Arc<dyn Tool>], name: &str, args: Value, host: &Host) -> Result<String, Error>;

    /// Runs a whole job in the workspace of `host`, and gives its outcome and each thread's episodes.
    async fn job(&self, test: JobTest, host: &Host) -> Result<(Outcome, BTreeMap<String, Vec<String>>), Error>;
}

/// The argument of `t.job`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobTest {
    /// A path or a template's name, or the content of a job file.
    pub job: Value,
    /// A path, or the content of a replay file.
    pub replies: Value,
    #[serde(default)]
    params: BTreeMap<String, Value>,
}

impl JobTest {
    /// The parameters, as they would be typed.
    pub fn params(&self) -> Vec<(String, String)> {
        self.params.iter().map(|(name, value)| (name.clone(), as_text(value.clone()))).collect()
    }
}

/// The tests that a job's scripts register.
pub struct Suite(pub Vec<Test>);

impl Suite {
    pub fn load(job: &Job, taken: &[String], stage: Arc<dyn Stage>) -> Result<Self, Problem> {
        let mut program = Program::new(job, &BTreeMap::new(), taken);
        program.stage = Some(stage);
        let program = Arc::new(program);
        let test = |(position, declared)| match declared {
            Declared::Test(name) => Some(Test { name, callback: Callback { program: program.clone(), position } }),
            _ => None,
        };
        Ok(Self(runner::survey(&program)?.into_iter().enumerate().filter_map(test).collect()))
    }
}

/// One function given to `nac.test`.
pub struct Test {
    pub name: String,
    callback: Callback,
}

impl Test {
    pub async fn run(&self, host: &Host) -> Result<(), Error> {
        self.callback.call(Value::Null, host).await.map(drop)
    }
}

/// Adds what `testing.lua` makes `t` from.
pub(super) fn install(
    natives: &Natives,
    program: &Arc<Program>,
    registry: &Arc<Registry>,
    stage: &Arc<dyn Stage>,
) -> mlua::Result<()> {
    // Asked at each call, since a test may register more.
    let registered = || {
        let program = program.clone();
        let registry = registry.clone();
        move || plugins::of(&program, &registry.declared())
    };
    let plugins = registered();
    let staged = stage.clone();
    natives.waiting("private.tool", move |host, (name, args): (String, Option<Json>)| {
        let tools = plugins().tools;
        let stage = staged.clone();
        async move { stage.call(&tools, &name, args.map_or(json!({}), |args| args.0), &host).await }
    })?;
    let plugins = registered();
    natives.waiting("private.check", move |host, (name, answer): (String, Option<LuaString>)| {
        let checks = plugins().checks;
        async move {
            let missing = || unknown("check", &name, &checks.keys().map(String::as_str).collect::<Vec<_>>());
            let answer = answer.map(|answer| answer.to_string_lossy()).unwrap_or_default();
            let finding = checks.get(&name).ok_or_else(missing)?.check(&answer, &host).await?;
            Ok((finding.pass, finding.message))
        }
    })?;
    let plugins = registered();
    natives.waiting("private.fire", move |host, (hook, event): (String, Option<Json>)| {
        let plugins = plugins();
        let event = event.map_or(json!({}), |event| event.0);
        async move { fire(&plugins, Point::named(&hook)?, event, &host).await.map(without_nulls).map(Json) }
    })?;
    let stage = stage.clone();
    natives.waiting("private.job", move |host, Json(test)| {
        let stage = stage.clone();
        async move {
            let (outcome, episodes) = stage.job(serde_json::from_value(test)?, &host).await?;
            Ok(Json(whole(&outcome, json!({"notes": [], "episodes": episodes}))))
        }
    })
}

/// Runs the hooks of one point in order, until one denies or asks for a retry, and gives the event as they left it.
async fn fire(plugins: &Plugins, point: &Point, given: Value, test: &Host) -> Result<Value, Error> {
    let Value::Object(mut given) = given else { return Err("the event must be a table of named fields".into()) };
    if let Some(field) = given.keys().find(|field| !point.sees.contains(&field.as_str())) {
        return Err(unknown("field", field, point.sees).into());
    }
    given.iter_mut().filter(|(field, _)| !matches!(field.as_str(), "args" | "evidence")).for_each(|(_, v)| as_list(v));
    let mut event = whole(
        &given,
        json!({
            "role": "worker", "thread": "test", "name": "test", "action": "", "text": "", "tool": "", "args": {},
            "evidence": {}, "status": "accepted", "spent": {},
        }),
    );
    let host = Host::new(read(&event["thread"])?, test.executor().clone(), test.services().clone());
    runner::share(test, &host);

    for hook in &plugins.hooks {
        let (tool, mut gate): (String, _) = (read(&event["tool"])?, Gate::Allow);
        match point.name {
            "prompt" => {
                let mut prompt: Prompt = read(&event)?;
                hook.prompt(&mut prompt, &host).await?;
                event["text"] = prompt.text.into();
            }
            "dispatch" => {
                let mut dispatch: Dispatch = read(&event)?;
                gate = hook.dispatch(&mut dispatch, &host).await?;
                event = whole(&dispatch_event(&dispatch), event);
            }
            "tool_call" => gate = hook.tool_call(&tool, &mut event["args"], &host).await?,
            "tool_result" => {
                let mut text = read(&event["text"])?;
                hook.tool_result(&tool, &event["args"], &mut text, &host).await?;
                event["text"] = text.into();
            }
            "episode" => {
                let mut draft: Draft = read(&event)?;
                if let Review::Retry(why) = hook.episode(&mut draft, &host).await? {
                    event["retry"] = why.into();
                }
                event["text"] = draft.text.into();
            }
            _ => hook.finish(&read(&event)?, &host).await?,
        }
        if let Gate::Deny(why) = gate {
            event["deny"] = why.into();
        }
        if event.get("deny").or(event.get("retry")).is_some() {
            break;
        }
    }
    let shown = point.sees.iter().chain(&["deny", "retry"]);
    Ok(shown.map(|field| (*field, event[field].take())).collect())
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| format!("the event does not fit this hook: {error}").into())
}
