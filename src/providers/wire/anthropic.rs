//! Anthropic's Messages.
//!
//! The signature of a thinking block covers everything before it, and a request in which that has changed is refused.
//! So each reply is stored with a seal, a hash of itself and all that preceded it, and its thinking goes back only
//! while the seal holds. Compaction, a reloaded job or a redacted secret then costs some thinking, not the session.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use serde::Serialize;
use serde_json::value::RawValue;
use serde_json::{Map, Value, json};

use super::decoder::{CallIds, Decoder, Progress};
use super::dialect::Dialect;
use super::history::{Ephemeral, arguments, bytes, or_blank, reply_text, safe_name};
use super::json::{append, count, list, string};
use crate::message::{Message, Reply, ToolResult};
use crate::model::{Request, Response, Stop, Usage};

/// A breakpoint finds an earlier cache entry only within 20 blocks, which a reply with more calls than this outruns.
const WIDE: usize = 8;

/// The models that take a budget for thinking, where later ones take an effort.
const BUDGETED: [&str; 6] = ["claude-3", "-4-0", "-4-1", "-4-5", "-4.5", "-4-2025"];

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<'a>>,
    messages: Vec<Turn<'a>>,
    #[serde(flatten)]
    settings: Value,
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
struct Turn<'a> {
    role: &'static str,
    content: Vec<Marked<'a>>,
}

#[derive(Serialize)]
struct Marked<'a> {
    #[serde(flatten)]
    block: Block<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    ToolUse {
        id: Cow<'a, str>,
        name: Cow<'a, str>,
        input: &'a RawValue,
    },
    ToolResult {
        tool_use_id: Cow<'a, str>,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Own(&'a Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub(super) fn encode<'a>(dialect: &'a Dialect, request: &Request<'_>) -> (Vec<u8>, Box<dyn Decoder + 'a>) {
    let mut prefix = DefaultHasher::new();
    request.system.hash(&mut prefix);
    request.tools.hash(&mut prefix);
    let mut messages: Vec<Turn> = Vec::new();
    let mut before_wide_reply = None;
    for message in request.messages {
        let (role, blocks) = match message {
            Message::User { text } => ("user", vec![Block::Text { text: or_blank(text) }]),
            Message::Tools { results } => ("user", results.iter().map(result).collect()),
            Message::Assistant(reply) => {
                before_wide_reply = messages.len().checked_sub(1).filter(|_| reply.calls.len() > WIDE);
                let own = dialect.own_blocks(reply).filter(|own| own["seal"] == seal(&prefix, &own["content"]));
                own.is_some().hash(&mut prefix);
                let own = own.map(|own| list(&own["content"]).iter().map(Block::Own).collect());
                ("assistant", own.unwrap_or_else(|| without_thinking(reply)))
            }
        };
        match message {
            Message::User { text } => text.hash(&mut prefix),
            Message::Tools { results } => results.hash(&mut prefix),
            Message::Assistant(reply) => (&reply.text, &reply.calls).hash(&mut prefix),
        }
        let blocks = blocks.into_iter().map(|block| Marked { block, cache_control: None });
        match messages.last_mut() {
            Some(last) if last.role == role => last.content.extend(blocks),
            _ => messages.push(Turn { role, content: blocks.collect() }),
        }
    }
    if let Some(block) = before_wide_reply.and_then(|turn| messages[turn].content.last_mut()) {
        block.cache_control = Some(Ephemeral {});
    }

    // One breakpoint ends what all workers share, and the one in the settings follows the end of the history.
    let mut system = Vec::new();
    if !request.system.trim().is_empty() {
        system.push(Marked { block: Block::Text { text: request.system }, cache_control: Some(Ephemeral {}) });
    }
    let tools = request.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        input_schema: &tool.schema,
    });
    let settings = settings(dialect, request.max_output);
    let body = Body { model: &dialect.model, tools: tools.collect(), system, messages, settings };
    (bytes(&body), Box::new(ReplyDecoder { dialect, prefix, partial: PartialReply::default() }))
}

fn settings(dialect: &Dialect, max_output: u64) -> Value {
    let mut settings = json!({"stream": true, "cache_control": Ephemeral {}, "max_tokens": max_output});
    let budgeted = BUDGETED.iter().any(|version| dialect.model.contains(version));
    // Summaries keep the stream moving while the model thinks, which tells a slow reply from a stalled one.
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    match dialect.effort.as_deref() {
        Some("none") => {}
        None if budgeted || !dialect.model.contains("claude") => {}
        None => settings["thinking"] = adaptive,
        Some(effort) if budgeted => {
            let wanted = match effort {
                "minimal" | "low" => 2_048,
                "medium" => 6_000,
                _ => 16_000,
            };
            let budget = wanted.min(max_output / 2);
            if budget >= 1_024 {
                settings["thinking"] = json!({"type": "enabled", "budget_tokens": budget});
            }
        }
        Some(effort) => {
            settings["thinking"] = adaptive;
            settings["output_config"] = json!({"effort": if effort == "minimal" { "low" } else { effort }});
        }
    }
    settings
}

/// The hash may differ between builds of nac, which also only costs some thinking.
fn seal(prefix: &DefaultHasher, content: &Value) -> String {
    let mut hasher = prefix.clone();
    content.hash(&mut hasher);
    format!("{:x}", hasher.finish())
}

/// A reply without its thinking.
fn without_thinking(reply: &Reply) -> Vec<Block<'_>> {
    let mut blocks = Vec::new();
    if let Some(text) = reply_text(reply) {
        blocks.push(Block::Text { text });
    }
    for call in &reply.calls {
        blocks.push(Block::ToolUse { id: safe_name(&call.id), name: safe_name(&call.name), input: arguments(call) });
    }
    blocks
}

fn result(result: &ToolResult) -> Block<'_> {
    let mut content = vec![Block::Text { text: or_blank(&result.text) }];
    for image in &result.images {
        content.push(Block::Image { source: Source { media_type: &image.media_type, data: &image.base64 } });
    }
    Block::ToolResult { tool_use_id: safe_name(&result.id), content, is_error: result.failed }
}

struct ReplyDecoder<'a> {
    dialect: &'a Dialect,
    prefix: DefaultHasher,
    partial: PartialReply,
}

#[derive(Default)]
struct PartialReply {
    blocks: BTreeMap<u64, Map<String, Value>>,
    usage: Usage,
    stop: Option<Stop>,
}

impl PartialReply {
    /// The counts are running totals.
    fn count(&mut self, usage: &Value) {
        let stated = |field: &str| usage[field].as_u64().filter(|tokens| *tokens > 0);
        let before = self.usage;
        self.usage = Usage {
            input: stated("input_tokens").unwrap_or(before.input),
            output: stated("output_tokens").unwrap_or(before.output),
            cache_read: stated("cache_read_input_tokens").unwrap_or(before.cache_read),
            cache_write: stated("cache_creation_input_tokens").unwrap_or(before.cache_write),
        };
    }
}

impl Decoder for ReplyDecoder<'_> {
    fn feed(&mut self, event: Value) -> Progress {
        let partial = &mut self.partial;
        let index = count(&event["index"]);
        let delta = &event["delta"];
        match string(&event["type"]) {
            "message_start" => {
                partial.count(&event["message"]["usage"]);
                return Progress::Idle;
            }
            "content_block_start" => {
                if let Some(block) = event["content_block"].as_object() {
                    partial.blocks.insert(index, block.clone());
                }
            }
            "content_block_delta" => {
                let Some(block) = partial.blocks.get_mut(&index) else { return Progress::Idle };
                for field in ["text", "thinking", "signature", "partial_json"] {
                    if append(block, field, &delta[field]) {
                        return Progress::Moved;
                    }
                }
                return Progress::Idle;
            }
            "message_delta" => {
                partial.count(&event["usage"]);
                partial.stop = match string(&delta["stop_reason"]) {
                    "" => partial.stop,
                    "pause_turn" => None,
                    "max_tokens" | "model_context_window_exceeded" => Some(Stop::Length),
                    "refusal" | "schema_enforcement_failed" => Some(Stop::Refused),
                    _ => Some(Stop::Done),
                };
            }
            "message_stop" => return Progress::Done,
            _ => return Progress::Idle,
        }
        Progress::Moved
    }

    fn is_whole(&self) -> bool {
        self.partial.stop.is_some()
    }

    fn finish(&mut self, ids: &mut CallIds) -> Response {
        let PartialReply { blocks, usage, stop } = std::mem::take(&mut self.partial);
        let mut reply = Reply::default();
        let mut content = Vec::new();
        let mut thought = false;
        for mut block in blocks.into_values() {
            let streamed = block.shift_remove("partial_json").filter(|json| json != "");
            let mut block = Value::Object(block);
            match string(&block["type"]) {
                "text" => {
                    reply.text.push_str(string(&block["text"]));
                    if string(&block["text"]).trim().is_empty() {
                        continue;
                    }
                }
                "tool_use" => {
                    let input = streamed.unwrap_or_else(|| block.get("input").map(Value::to_string).into());
                    let call = ids.call(string(&block["id"]), string(&block["name"]), string(&input));
                    block["id"] = safe_name(&call.id).into();
                    block["name"] = safe_name(&call.name).into();
                    block["input"] = serde_json::from_str(arguments(&call).get()).unwrap_or_else(|_| json!({}));
                    reply.calls.push(call);
                }
                _ => thought = true,
            }
            content.push(block);
        }
        // Without thinking, the text and the calls say it all; and a message may not be thinking alone.
        if thought && !(reply.text.trim().is_empty() && reply.calls.is_empty()) {
            let content = Value::from(content);
            reply.raw = Some(self.dialect.raw(json!({"seal": seal(&self.prefix, &content), "content": content})));
        }
        Response { reply, stop: stop.unwrap_or_default(), usage, cost: None }
    }
}
