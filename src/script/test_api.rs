//! The functions behind a test's `t`. They reach tools, hooks and checks through the same traits as a run does.

use std::sync::Arc;

use mlua::LuaString;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::fields::unknown;
use super::hook_point::HookPoint;
use super::hooks::{dispatch_event, with_defaults};
use super::natives::Natives;
use super::registry::Registry;
use super::scripts::Scripts;
use super::test_runtime::TestRuntime;
use super::value::{Json, as_list, without_nulls};
use super::{plugins, runner};
use crate::plugin::{Draft, Error, Gate, Host, Plugins, Prompt, Review};
use crate::thread::Dispatch;

/// Adds what `testing.lua` makes `t` from.
pub(super) fn install(
    natives: &Natives,
    scripts: &Arc<Scripts>,
    registry: &Arc<Registry>,
    runtime: &Arc<dyn TestRuntime>,
) -> mlua::Result<()> {
    // Asked at each call, since a test may register more.
    let registered = || {
        let scripts = scripts.clone();
        let registry = registry.clone();
        move || plugins::of(&scripts, &registry.declared())
    };
    let plugins = registered();
    let shared = runtime.clone();
    natives.waiting("private.tool", move |host, (name, args): (String, Option<Json>)| {
        let tools = plugins().tools;
        let runtime = shared.clone();
        async move { runtime.call(&tools, &name, args.map_or(json!({}), |args| args.0), &host).await }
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
        async move { fire(&plugins, HookPoint::named(&hook)?, event, &host).await.map(without_nulls).map(Json) }
    })?;
    let runtime = runtime.clone();
    natives.waiting("private.job", move |host, Json(test)| {
        let runtime = runtime.clone();
        async move {
            let (outcome, episodes) = runtime.job(serde_json::from_value(test)?, &host).await?;
            Ok(Json(with_defaults(&outcome, json!({"notes": [], "episodes": episodes}))))
        }
    })
}

/// Runs the hooks of one point in order, until one denies or asks for a retry, and gives the event as they left it.
async fn fire(plugins: &Plugins, point: HookPoint, given: Value, test: &Host) -> Result<Value, Error> {
    let Value::Object(mut given) = given else { return Err("the event must be a table of named fields".into()) };
    if let Some(field) = given.keys().find(|field| !point.event_fields().contains(&field.as_str())) {
        return Err(unknown("field", field, point.event_fields()).into());
    }
    for (field, value) in &mut given {
        let is_map = matches!(field.as_str(), "args" | "evidence");
        if !is_map {
            as_list(value);
        }
    }
    let mut event = with_defaults(
        &given,
        json!({
            "role": "worker", "thread": "test", "name": "test", "action": "", "text": "", "tool": "", "args": {},
            "evidence": {}, "status": "accepted", "spent": {},
        }),
    );
    let host = Host::new(read(&event["thread"])?, test.executor().clone(), test.services().clone());
    runner::share_vm(test, &host);

    for hook in &plugins.hooks {
        let tool: String = read(&event["tool"])?;
        let mut gate = Gate::Allow;
        match point {
            HookPoint::Prompt => {
                let mut prompt: Prompt = read(&event)?;
                hook.prompt(&mut prompt, &host).await?;
                event["text"] = prompt.text.into();
            }
            HookPoint::Dispatch => {
                let mut dispatch: Dispatch = read(&event)?;
                gate = hook.dispatch(&mut dispatch, &host).await?;
                event = with_defaults(&dispatch_event(&dispatch), event);
            }
            HookPoint::ToolCall => gate = hook.tool_call(&tool, &mut event["args"], &host).await?,
            HookPoint::ToolResult => {
                let mut text = read(&event["text"])?;
                hook.tool_result(&tool, &event["args"], &mut text, &host).await?;
                event["text"] = text.into();
            }
            HookPoint::Episode => {
                let mut draft: Draft = read(&event)?;
                if let Review::Retry(why) = hook.episode(&mut draft, &host).await? {
                    event["retry"] = why.into();
                }
                event["text"] = draft.text.into();
            }
            HookPoint::Finish => hook.finish(&read(&event)?, &host).await?,
        }
        if let Gate::Deny(why) = gate {
            event["deny"] = why.into();
        }
        if event.get("deny").or(event.get("retry")).is_some() {
            break;
        }
    }
    let shown = point.event_fields().iter().chain(&["deny", "retry"]);
    Ok(shown.map(|field| (*field, event[field].take())).collect())
}

fn read<T: DeserializeOwned>(value: &Value) -> Result<T, Error> {
    T::deserialize(value).map_err(|error| format!("the event does not fit this hook: {error}").into())
}
