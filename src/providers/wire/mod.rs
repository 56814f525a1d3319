//! The three wire formats. Each turns a request into bytes, and a stream of events into a response; none does I/O.
//!
//! Requests borrow the history, and put what may vary between turns after it, so that each one's bytes extend the
//! last one's. Whatever a model wrote, the history that goes back is one that its server accepts.

mod anthropic;
mod chat;
mod responses;

use std::borrow::Cow;
use std::collections::HashSet;

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_json::value::RawValue;

use super::Format;
use super::presets::Quirk;
use crate::message::{Image, Message, Raw, Reply, ToolCall};
use crate::model::{Request, Response, Usage};

/// How one model is spoken to.
pub(super) struct Dialect {
    pub format: Format,
    /// `PROVIDER/NAME`, which marks the blocks that it wrote.
    pub author: String,
    /// The name that its server knows.
    pub model: String,
    pub effort: Option<String>,
    pub quirk: Option<Quirk>,
    pub hosted_by_openai: bool,
    pub pays_for_cache_writes: bool,
}

impl Dialect {
    /// The provider's blocks of `reply`, if this model wrote them.
    fn own<'a>(&self, reply: &'a Reply) -> Option<&'a Value> {
        reply.raw.as_ref().filter(|raw| raw.model == self.author).map(|raw| &raw.blocks)
    }

    fn raw(&self, blocks: Value) -> Raw {
        Raw { model: self.author.clone(), blocks }
    }
}

/// The body of a request, and the decoder of its answer.
pub(super) fn open<'a>(dialect: &'a Dialect, request: &Request<'_>) -> (Vec<u8>, Box<dyn Decoder + 'a>) {
    match dialect.format {
        Format::Chat => chat::open(dialect, request),
        Format::Responses => responses::open(dialect, request),
        Format::Anthropic => anthropic::open(dialect, request),
    }
}

/// Gathers a reply from events, which may be any JSON at all.
pub(super) trait Decoder: Send {
    fn feed(&mut self, event: Value) -> Progress;

    /// Whether the server has said that the reply is complete.
    fn is_whole(&self) -> bool;

    fn finish(&mut self, ids: &mut Ids) -> Response;
}

/// What an event did for the reply.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Progress {
    /// Nothing, like a keep-alive.
    Idle,
    Moved,
    /// No more events matter.
    Done,
}

impl Progress {
    fn moved_if(moved: bool) -> Self {
        if moved { Self::Moved } else { Self::Idle }
    }
}

/// The ids of a conversation's calls. Some servers leave ids out or repeat them.
pub(super) struct Ids<'a>(HashSet<Cow<'a, str>>);

impl<'a> Ids<'a> {
    pub fn after(messages: &'a [Message]) -> Self {
        let calls = messages.iter().flat_map(|message| match message {
            Message::Assistant(reply) => reply.calls.as_slice(),
            _ => &[],
        });
        Self(calls.map(|call| call.id.as_str().into()).collect())
    }

    /// A call with an id of its own. No arguments are the same as empty ones.
    fn call(&mut self, id: &str, name: &str, arguments: &str) -> ToolCall {
        let mut id = id.to_owned();
        while id.is_empty() || !self.0.insert(id.clone().into()) {
            // Nine letters and digits: the strictest servers take nothing else.
            id = std::iter::repeat_with(fastrand::alphanumeric).take(9).collect();
        }
        let arguments = if arguments.trim().is_empty() { "{}" } else { arguments };
        ToolCall { id, name: name.to_owned(), arguments: arguments.to_owned() }
    }
}

/// A name or id as servers demand it, though a model may have made up any.
fn plain(name: &str) -> Cow<'_, str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    match name.len() {
        0 => "_".into(),
        1..=64 if name.chars().all(allowed) => name.into(),
        _ => name.chars().take(64).map(|c| if allowed(c) { c } else { '_' }).collect(),
    }
}

/// The arguments of an earlier call. Servers refuse a history in which they are not an object.
fn arguments(call: &ToolCall) -> &RawValue {
    let object = serde_json::from_str::<&RawValue>(&call.arguments).ok().filter(|json| json.get().starts_with('{'));
    object.unwrap_or_else(|| serde_json::from_str("{}").expect("an empty object is JSON"))
}

/// Servers refuse a message with nothing in it.
fn or_blank(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

/// The text of an earlier reply, which only one with calls may go without.
fn said(reply: &Reply) -> Option<&str> {
    (reply.calls.is_empty() || !reply.text.trim().is_empty()).then(|| or_blank(&reply.text))
}

struct DataUrl<'a>(&'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.base64))
    }
}

/// Anthropic's cache breakpoint.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

fn bytes(body: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(body).expect("a request holds only strings, numbers and JSON")
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Adds `more` to the string under `key`, and says whether there was any.
fn append(object: &mut serde_json::Map<String, Value>, key: &str, more: &Value) -> bool {
    match (object.get_mut(key), more) {
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        (_, Value::String(_)) => drop(object.insert(key.to_owned(), more.clone())),
        _ => {}
    }
    !string(more).is_empty()
}

/// Usage from OpenAI's formats, whose count of the prompt includes what the cache served and stored.
fn inclusive_usage(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Usage {
    Usage { input: prompt.saturating_sub(cache_read).saturating_sub(cache_write), output, cache_read, cache_write }
}
