//! The six hooks as Lua sees them: what each is shown, and what it may return.

use async_trait::async_trait;
use serde::Serialize;
use serde_json::{Map, Value, json};

use super::fields::unknown;
use super::runner::Callback;
use super::value::{as_list, without_nulls};
use crate::outcome::Outcome;
use crate::plugin::{Draft, Error, Gate, Hook, Host, Prompt, Review};
use crate::text;
use crate::thread::Dispatch;

/// A point in a run at which hooks are called.
#[derive(Debug, PartialEq)]
pub struct Point {
    pub name: &'static str,
    /// The fields of its event. Reading any other is an error, or a typo would let everything past a guard.
    pub sees: &'static [&'static str],
    returns: &'static [&'static str],
}

static POINTS: [Point; 6] = [
    Point { name: "prompt", sees: &["role", "thread", "text"], returns: &["text"] },
    Point {
        name: "dispatch",
        sees: &["name", "action", "threads", "skills", "timeout", "read_only", "light", "on"],
        returns: &["deny", "name", "action", "threads", "skills", "timeout", "read_only", "light", "on"],
    },
    Point { name: "tool_call", sees: &["tool", "args", "thread"], returns: &["deny", "args"] },
    Point { name: "tool_result", sees: &["tool", "args", "thread", "text"], returns: &["text"] },
    Point { name: "episode", sees: &["thread", "action", "text", "evidence"], returns: &["text", "retry"] },
    Point {
        name: "finish",
        sees: &["status", "answer", "reason", "limit", "criteria", "notes", "spent"],
        returns: &[],
    },
];

impl Point {
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let found = POINTS.iter().find(|point| point.name == name);
        found.ok_or_else(|| unknown("hook", name, &POINTS.each_ref().map(|point| point.name)))
    }
}

/// One function given to `nac.on`.
pub struct LuaHook {
    pub point: &'static Point,
    pub callback: Callback,
}

impl LuaHook {
    /// Calls the function if it is for the point `name`. Otherwise not even the event is made.
    async fn fire(&self, name: &str, host: &Host, event: impl FnOnce() -> Value) -> Result<Changes, Error> {
        let mut changes = Changes { point: self.point, fields: Map::new() };
        if name != self.point.name {
            return Ok(changes);
        }
        let event = without_nulls(event());
        let [returned, ..] = self.callback.call(event.clone(), host).await?;
        match returned {
            _ if self.point.returns.is_empty() => {}
            Value::Null => {}
            Value::Object(fields) => changes.fields = fields,
            other => {
                let shown = text::preview(&other.to_string(), 60);
                let fields = self.point.returns.join(", ");
                return Err(changes.fault(format!("{shown}; return nothing, or a table with any of {fields}")));
            }
        }
        // A hook may edit its event and return the whole of it.
        changes.fields.retain(|field, value| event.get(field) != Some(value));
        match changes.fields.keys().find(|field| !self.point.returns.contains(&field.as_str())) {
            Some(field) if self.point.sees.contains(&field.as_str()) => {
                Err(changes.fault(format!("a new `{field}`, which it cannot change")))
            }
            Some(field) => Err(changes.fault(format!("the {}", unknown("field", field, self.point.returns)))),
            None => Ok(changes),
        }
    }
}

/// What a hook returned.
struct Changes {
    point: &'static Point,
    fields: Map<String, Value>,
}

impl Changes {
    fn fault(&self, what: String) -> Error {
        format!("a `{}` hook returned {what}", self.point.name).into()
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
pub fn whole(value: &impl Serialize, mut defaults: Value) -> Value {
    if let (Value::Object(fields), Some(all)) = (json!(value), defaults.as_object_mut()) {
        all.extend(fields);
    }
    defaults
}

pub fn dispatch_event(dispatch: &Dispatch) -> Value {
    whole(dispatch, json!({"threads": [], "skills": [], "read_only": false, "light": false}))
}

#[async_trait]
impl Hook for LuaHook {
    async fn prompt(&self, prompt: &mut Prompt, host: &Host) -> Result<(), Error> {
        self.fire("prompt", host, || json!(prompt)).await?.replace_text(&mut prompt.text)
    }

    async fn dispatch(&self, dispatch: &mut Dispatch, host: &Host) -> Result<Gate, Error> {
        let mut changes = self.fire("dispatch", host, || dispatch_event(dispatch)).await?;
        let gate = changes.gate()?;
        if gate == Gate::Allow && !changes.fields.is_empty() {
            changes.fields.values_mut().for_each(as_list);
            let changed = serde_json::from_value(whole(&changes.fields, json!(dispatch)));
            *dispatch = changed.map_err(|error| changes.fault(format!("a bad field: {error}")))?;
        }
        Ok(gate)
    }

    async fn tool_call(&self, tool: &str, args: &mut Value, host: &Host) -> Result<Gate, Error> {
        let event = || json!({"tool": tool, "args": args, "thread": host.thread()});
        let mut changes = self.fire("tool_call", host, event).await?;
        match changes.fields.remove("args") {
            Some(new @ Value::Object(_)) => *args = new,
            Some(_) => return Err(changes.fault("`args` that are not a table of named arguments".into())),
            None => {}
        }
        changes.gate()
    }

    async fn tool_result(&self, tool: &str, args: &Value, text: &mut String, host: &Host) -> Result<(), Error> {
        let event = || json!({"tool": tool, "args": args, "thread": host.thread(), "text": text});
        self.fire("tool_result", host, event).await?.replace_text(text)
    }

    async fn episode(&self, episode: &mut Draft, host: &Host) -> Result<Review, Error> {
        let mut changes = self.fire("episode", host, || json!(episode)).await?;
        changes.replace_text(&mut episode.text)?;
        Ok(changes.text("retry")?.map_or(Review::Commit, Review::Retry))
    }

    async fn finish(&self, outcome: &Outcome, host: &Host) -> Result<(), Error> {
        self.fire("finish", host, || whole(outcome, json!({"notes": []}))).await.map(drop)
    }
}
