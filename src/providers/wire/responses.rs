//! OpenAI's Responses, with nothing stored on the server: each reply's items go back in the next request.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Value, json};

use super::decoder::{CallIds, Decoder, Progress, inclusive_usage};
use super::dialect::Dialect;
use super::history::{DataUrl, arguments, bytes, or_blank, reply_text, safe_name};
use super::json::{count, list, string};
use crate::message::{Message, Reply, ToolResult};
use crate::model::{Request, Response, Stop, Usage};

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "str::is_empty")]
    instructions: &'a str,
    input: Vec<Item<'a>>,
    #[serde(flatten)]
    settings: Value,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    parameters: &'a Value,
    /// Strict tools have no optional arguments.
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Item<'a> {
    Message {
        role: &'static str,
        content: Content<'a>,
    },
    FunctionCall {
        call_id: Cow<'a, str>,
        name: Cow<'a, str>,
        arguments: &'a str,
    },
    FunctionCallOutput {
        call_id: Cow<'a, str>,
        output: Content<'a>,
    },
    #[serde(untagged)]
    Own(&'a Value),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    Parts(Vec<Part<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    InputText {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        prompt_cache_breakpoint: Option<Value>,
    },
    InputImage {
        image_url: DataUrl<'a>,
    },
}

pub(super) fn encode<'a>(dialect: &'a Dialect, request: &Request<'_>) -> (Vec<u8>, Box<dyn Decoder + 'a>) {
    let mut settings = json!({
        "stream": true,
        "store": false,
        "prompt_cache_key": request.cache_key,
        "max_output_tokens": request.max_output,
    });
    // Models that do not reason refuse to be asked for it.
    if !dialect.model.starts_with("gpt-4") {
        settings["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(effort) = &dialect.effort {
        settings["reasoning"] = json!({"effort": effort});
    }

    let mut instructions = request.system;
    let mut input = Vec::new();
    // These models cache only up to a breakpoint, and their own is at the very end, which no two workers share.
    if dialect.pays_for_cache_writes && !instructions.is_empty() {
        let text = std::mem::take(&mut instructions);
        let marked = Part::InputText { text, prompt_cache_breakpoint: Some(json!({"mode": "explicit"})) };
        input.push(Item::Message { role: "developer", content: Content::Parts(vec![marked]) });
    }
    for message in request.messages {
        match message {
            Message::User { text } => {
                input.push(Item::Message { role: "user", content: Content::Text(or_blank(text)) })
            }
            Message::Assistant(reply) => match dialect.own_blocks(reply) {
                Some(items) => input.extend(list(items).iter().map(Item::Own)),
                None => input.extend(rebuilt(reply)),
            },
            Message::Tools { results } => input.extend(results.iter().map(output)),
        }
    }
    let tools = request.tools.iter();
    let tools = tools.map(|tool| Tool {
        name: &tool.name,
        description: &tool.description,
        parameters: &tool.schema,
        strict: false,
    });
    let body = Body { model: &dialect.model, tools: tools.collect(), instructions, input, settings };
    (bytes(&body), Box::new(ReplyDecoder { dialect, items: Vec::new(), response: None }))
}

/// A reply without the items that it came in.
fn rebuilt(reply: &Reply) -> Vec<Item<'_>> {
    let mut items = Vec::new();
    if let Some(text) = reply_text(reply) {
        items.push(Item::Message { role: "assistant", content: Content::Text(text) });
    }
    for call in &reply.calls {
        let arguments = arguments(call).get();
        items.push(Item::FunctionCall { call_id: safe_name(&call.id), name: safe_name(&call.name), arguments });
    }
    items
}

fn output(result: &ToolResult) -> Item<'_> {
    let text = or_blank(&result.text);
    let output = if result.images.is_empty() {
        Content::Text(text)
    } else {
        let mut parts = vec![Part::InputText { text, prompt_cache_breakpoint: None }];
        parts.extend(result.images.iter().map(|image| Part::InputImage { image_url: DataUrl(image) }));
        Content::Parts(parts)
    };
    Item::FunctionCallOutput { call_id: safe_name(&result.id), output }
}

struct ReplyDecoder<'a> {
    dialect: &'a Dialect,
    items: Vec<Value>,
    /// The last event's summary of the whole.
    response: Option<Value>,
}

impl Decoder for ReplyDecoder<'_> {
    fn feed(&mut self, mut event: Value) -> Progress {
        match string(&event["type"]).strip_prefix("response.") {
            None | Some("created" | "in_progress" | "queued") => Progress::Idle,
            Some("output_item.done") => {
                self.items.push(event["item"].take());
                Progress::Moved
            }
            Some("completed" | "incomplete") => {
                self.response = Some(event["response"].take());
                Progress::Done
            }
            Some(_) => Progress::moved_if(event["delta"] != ""),
        }
    }

    fn is_whole(&self) -> bool {
        self.response.is_some()
    }

    fn finish(&mut self, ids: &mut CallIds) -> Response {
        let response = self.response.take().unwrap_or_default();
        let mut items = std::mem::take(&mut self.items);
        if items.is_empty() {
            items = list(&response["output"]).to_vec();
        }
        let mut reply = Reply::default();
        for item in &mut items {
            if item["type"] == "function_call" {
                let call = ids.call(string(&item["call_id"]), string(&item["name"]), string(&item["arguments"]));
                item["call_id"] = safe_name(&call.id).into();
                item["name"] = safe_name(&call.name).into();
                item["arguments"] = arguments(&call).get().into();
                reply.calls.push(call);
            } else if item["type"] == "message" {
                if !reply.text.is_empty() {
                    reply.text.push_str("\n\n");
                }
                for part in list(&item["content"]) {
                    reply.text.push_str(string(&part["text"]));
                    reply.text.push_str(string(&part["refusal"]));
                }
            }
        }
        // Reasoning may not go back without the item that followed it.
        let answered = !reply.text.is_empty() || !reply.calls.is_empty();
        reply.raw = answered.then(|| self.dialect.raw(items.into()));

        let stop = match string(&response["incomplete_details"]["reason"]) {
            "" if response["status"] != "incomplete" => Stop::Done,
            "content_filter" => Stop::Refused,
            _ => Stop::Length,
        };
        Response { reply, stop, usage: tokens(&response["usage"]), cost: None }
    }
}

fn tokens(usage: &Value) -> Usage {
    let prompt = count(&usage["input_tokens"]);
    let cache = &usage["input_tokens_details"];
    let cache_read = count(&cache["cached_tokens"]);
    let cache_write = count(&cache["cache_write_tokens"]);
    inclusive_usage(prompt, cache_read, cache_write, count(&usage["output_tokens"]))
}
