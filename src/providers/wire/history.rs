//! What the formats share in writing a history that its server accepts.

use std::borrow::Cow;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::message::{Image, Reply, ToolCall};

/// A name or id as servers demand it, though a model may have made up any.
pub(super) fn safe_name(name: &str) -> Cow<'_, str> {
    let allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    match name.len() {
        0 => "_".into(),
        1..=64 if name.chars().all(allowed) => name.into(),
        _ => name.chars().take(64).map(|c| if allowed(c) { c } else { '_' }).collect(),
    }
}

/// The arguments of an earlier call. Servers refuse a history in which they are not an object.
pub(super) fn arguments(call: &ToolCall) -> &RawValue {
    let object = serde_json::from_str::<&RawValue>(&call.arguments).ok().filter(|json| json.get().starts_with('{'));
    object.unwrap_or_else(|| serde_json::from_str("{}").expect("an empty object is JSON"))
}

/// Servers refuse a message with nothing in it.
pub(super) fn or_blank(text: &str) -> &str {
    if text.trim().is_empty() { "(empty)" } else { text }
}

/// The text of an earlier reply, which only one with calls may go without.
pub(super) fn reply_text(reply: &Reply) -> Option<&str> {
    (reply.calls.is_empty() || !reply.text.trim().is_empty()).then(|| or_blank(&reply.text))
}

pub(super) struct DataUrl<'a>(pub &'a Image);

impl Serialize for DataUrl<'_> {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        out.collect_str(&format_args!("data:{};base64,{}", self.0.media_type, self.0.base64))
    }
}

/// Anthropic's cache breakpoint.
#[derive(Clone, Copy, Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
pub(super) struct Ephemeral {}

pub(super) fn bytes(body: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(body).expect("a request holds only strings, numbers and JSON")
}
