//! A Lua function behind the `Hook` trait: events go in as tables, and what it returns is checked and applied.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::fields::unknown;
use super::hook_point::HookPoint;
use super::runner::Callback;
use super::value::{as_list, without_nulls};
use crate::outcome::Outcome;
use crate::plugin::{Draft, Error, Gate, Hook, Host, Prompt, Review};
use crate::text;
use crate::thread::Dispatch;

/// One function given to `nac.on`.
pub struct LuaHook {
    pub point: HookPoint,
    pub callback: Callback,
}

impl LuaHook {
    /// Calls the function if it is for `point`. Otherwise not even the event is made.
    async fn fire(&self, point: HookPoint, host: &Host, event: impl FnOnce() -> Value) -> Result<Changes, Error> {
        let mut changes = Changes { point: self.point, fields: Map::new() };
        if point != self.point {
            return Ok(changes);
        }
        let event = without_nulls(event());
        let [returned, ..] = self.callback.call(event.clone(), host).await?;
        match returned {
            _ if point.result_fields().is_empty() => {}
            Value::Null => {}
            Value::Object(fields) => changes.fields = fields,
            other => {
                let shown = text::preview(&other.to_string(), 60);
                let fields = point.result_fields().join(", ");
                return Err(changes.fault(format!("{shown}; return nothing, or a table with any of {fields}")));
            }
        }
        // A hook may edit its event and return the whole of it.
        changes.fields.retain(|field, value| event.get(field) != Some(value));
        match changes.fields.keys().find(|field| !point.result_fields().contains(&field.as_str())) {
            Some(field) if point.event_fields().contains(&field.as_str()) => {
                Err(changes.fault(format!("a new `{field}`, which it cannot change")))
            }
            Some(field) => Err(changes.fault(format!("the {}", unknown("field", field, point.result_fields())))),
            None => Ok(changes),
        }
    }
}

/// What a hook returned.
struct Changes {
    point: HookPoint,
    fields: Map<String, Value>,
}

impl Changes {
    fn fault(&self, what: String) -> Error {
        format!("a `{}` hook returned {what}", self.point.name()).into()
    }

    /// The text of `field`. As in Lua, `false` is as good as nothing.
    fn text(&mut self, field: &str) -> Result<Option<String>, Error> {
        match self.fields.remove(field) {
            None | Some(Value::Bool(false)) => Ok(None),
            Some(Value::String(text)) => Ok(Some(text)),
            Some(_) => Err(self.fault(format!("a `{field}` that is not a string"))),
        }
    }

    fn replace_text(&mut self, text: &mut String) -> Result<(), Error> {
        if let Some(new) = self.text("text")? {
            *text = new;
        }
        Ok(())
    }

    fn gate(&mut self) -> Result<Gate, Error> {
        if self.fields.get("deny") == Some(&Value::Bool(true)) {
            return Ok(Gate::Deny("a hook does not allow this".into()));
        }
        Ok(self.text("deny")?.map_or(Gate::Allow, Gate::Deny))
    }
}

/// `value` as JSON, with `defaults` for the fields that its stored form leaves out.
pub fn with_defaults(value: &impl Serialize, mut defaults: Value) -> Value {
    if let (Value::Object(fields), Some(all)) = (json!(value), defaults.as_object_mut()) {
        all.extend(fields);
    }
    defaults
}

pub fn dispatch_event(dispatch: &Dispatch) -> Value {
    with_defaults(dispatch, json!({"threads": [], "skills": [], "read_only": false, "light": false, "hold": false}))
}

#[async_trait]
impl Hook for LuaHook {
    async fn prompt(&self, prompt: &mut Prompt, host: &Host) -> Result<(), Error> {
        self.fire(HookPoint::Prompt, host, || json!(prompt)).await?.replace_text(&mut prompt.text)
    }

    async fn dispatch(&self, dispatch: &mut Dispatch, host: &Host) -> Result<Gate, Error> {
        let mut changes = self.fire(HookPoint::Dispatch, host, || dispatch_event(dispatch)).await?;
        let gate = changes.gate()?;
        if gate == Gate::Allow && !changes.fields.is_empty() {
            for value in changes.fields.values_mut() {
                as_list(value);
            }
            let changed = serde_json::from_value(with_defaults(&changes.fields, json!(dispatch)));
            *dispatch = changed.map_err(|error| changes.fault(format!("a bad field: {error}")))?;
        }
        Ok(gate)
    }

    async fn tool_call(&self, tool: &str, args: &mut Value, host: &Host) -> Result<Gate, Error> {
        let event = || json!({"tool": tool, "args": args, "thread": host.thread()});
        let mut changes = self.fire(HookPoint::ToolCall, host, event).await?;
        match changes.fields.remove("args") {
            Some(new @ Value::Object(_)) => *args = new,
            Some(_) => return Err(changes.fault("`args` that are not a table of named arguments".into())),
            None => {}
        }
        changes.gate()
    }

    async fn tool_result(&self, tool: &str, args: &Value, text: &mut String, host: &Host) -> Result<(), Error> {
        let event = || json!({"tool": tool, "args": args, "thread": host.thread(), "text": text});
        self.fire(HookPoint::ToolResult, host, event).await?.replace_text(text)
    }

    async fn episode(&self, episode: &mut Draft, host: &Host) -> Result<Review, Error> {
        let mut changes = self.fire(HookPoint::Episode, host, || json!(episode)).await?;
        changes.replace_text(&mut episode.text)?;
        Ok(changes.text("retry")?.map_or(Review::Commit, Review::Retry))
    }

    async fn finish(&self, outcome: &Outcome, host: &Host) -> Result<(), Error> {
        self.fire(HookPoint::Finish, host, || with_defaults(outcome, json!({"notes": []}))).await.map(drop)
    }
}
