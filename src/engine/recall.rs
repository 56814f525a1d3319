//! `thread_read`: the episodes that a context had no room for.

use std::sync::Arc;

use async_trait::async_trait;
use serde::Deserialize;
use serde_json::{Value, json};

use super::Engine;
use crate::context::{page, show};
use crate::message::ToolSpec;
use crate::plugin::{self, Host, Tool, ToolOutput};
use crate::text;

#[derive(Deserialize)]
pub(super) struct Wanted {
    name: String,
    episode: Option<usize>,
    #[serde(default)]
    offset: usize,
}

pub(super) fn spec() -> ToolSpec {
    let name = json!({"type": "string"});
    let number = json!({"type": "integer"});
    let properties = json!({"name": name, "episode": number, "offset": number});
    let schema = json!({"type": "object", "properties": properties, "required": ["name"]});
    ToolSpec::new("thread_read", "Read a thread's episodes in full, or one by its number.", schema)
}

/// A page of at most `room` bytes from a thread.
pub(super) fn read(engine: &Engine, Wanted { name, episode, offset }: Wanted, room: usize) -> Result<String, String> {
    let count = {
        let state = engine.owner.state();
        let unknown =
            || format!("There is no thread `{name}`; {}", text::suggest(&name, state.threads.keys().map(|n| &**n)));
        state.threads.get(&name).ok_or_else(unknown)?.endings.len()
    };
    let numbers = match episode {
        None => 1..=count,
        Some(number) if (1..=count).contains(&number) => number..=number,
        Some(number) => return Err(format!("`{name}` has episodes 1 to {count}, and no {number}.")),
    };
    let mut shown = vec![];
    for number in numbers {
        let entry = engine.owner.entry(&name, number - 1).map_err(|error| error.to_string())?;
        shown.extend(entry.map(|entry| show(&entry, number, true)));
    }
    Ok(page(&shown.join("\n"), offset, room))
}

/// The tool, for a worker whose own thread or sources were cut.
pub(super) struct Recall {
    pub engine: Arc<Engine>,
    pub spec: ToolSpec,
    pub threads: Vec<String>,
    pub room: usize,
}

#[async_trait]
impl Tool for Recall {
    fn spec(&self) -> &ToolSpec {
        &self.spec
    }

    fn read_only(&self) -> bool {
        true
    }

    async fn run(&self, args: Value, _: &Host) -> Result<ToolOutput, plugin::Error> {
        let wanted: Wanted = plugin::arguments(args)?;
        if !self.threads.contains(&wanted.name) {
            return Err(format!("You can read only these threads: {}.", text::list(&self.threads, 30)).into());
        }
        Ok(read(&self.engine, wanted, self.room)?.into())
    }
}
