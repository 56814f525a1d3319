//! What the formats share in making a response from a stream of events.

use std::borrow::Cow;
use std::collections::HashSet;

use serde_json::Value;

use crate::message::{Message, ToolCall};
use crate::model::{Response, Usage};

/// Gathers a reply from events, which may be any JSON at all.
pub(in crate::providers) trait Decoder: Send {
    fn feed(&mut self, event: Value) -> Progress;

    /// Whether the server has said that the reply is complete.
    fn is_whole(&self) -> bool;

    fn finish(&mut self, ids: &mut CallIds) -> Response;
}

/// What an event did for the reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(in crate::providers) enum Progress {
    /// Nothing, like a keep-alive.
    Idle,
    Moved,
    /// No more events matter.
    Done,
}

impl Progress {
    pub fn moved_if(moved: bool) -> Self {
        if moved { Self::Moved } else { Self::Idle }
    }
}

/// The ids of a conversation's calls. Some servers leave ids out or repeat them.
pub(in crate::providers) struct CallIds<'a>(HashSet<Cow<'a, str>>);

impl<'a> CallIds<'a> {
    pub fn after(messages: &'a [Message]) -> Self {
        let calls = messages.iter().flat_map(|message| match message {
            Message::Assistant(reply) => reply.calls.as_slice(),
            _ => &[],
        });
        Self(calls.map(|call| call.id.as_str().into()).collect())
    }

    /// A call with an id of its own. No arguments are the same as empty ones.
    pub fn call(&mut self, id: &str, name: &str, arguments: &str) -> ToolCall {
        let mut id = id.to_owned();
        while id.is_empty() || !self.0.insert(id.clone().into()) {
            // Nine letters and digits: the strictest servers take nothing else.
            id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        ToolCall { id, name: name.to_owned(), arguments: arguments.to_owned() }
    }
}

/// Usage from OpenAI's formats, whose count of the prompt includes what the cache served and stored.
pub(super) fn inclusive_usage(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Usage {
    Usage { input: prompt.saturating_sub(cache_read).saturating_sub(cache_write), output, cache_read, cache_write }
}
