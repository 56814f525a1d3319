//! OpenAI's Chat Completions, as the many servers that imitate it really speak it.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::decoder::{CallIds, Decoder, Progress, inclusive_usage};
use super::dialect::Dialect;
use super::history::{DataUrl, Ephemeral, arguments, bytes, or_blank, reply_text, safe_name};
use super::json::{append, count, list, string};
use crate::message::{Message, Reply, ToolResult};
use crate::model::{Request, Response, Stop, Usage};
use crate::providers::presets::Quirk;

#[derive(Serialize)]
struct Body<'a> {
    model: &'a str,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Turn<'a>>,
    #[serde(flatten)]
    settings: Value,
}

#[derive(Serialize)]
#[serde(tag = "type", content = "function", rename_all = "snake_case")]
enum Tool<'a> {
    Function { name: &'a str, description: &'a str, parameters: &'a Value },
}

#[derive(Serialize)]
#[serde(tag = "role", rename_all = "snake_case")]
enum Turn<'a> {
    System {
        content: Content<'a>,
    },
    User {
        content: Content<'a>,
    },
    Assistant {
        content: Option<&'a str>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        tool_calls: Vec<Call<'a>>,
        #[serde(flatten)]
        reasoning: Option<Cow<'a, Value>>,
    },
    Tool {
        tool_call_id: &'a str,
        content: &'a str,
    },
}

#[derive(Serialize)]
#[serde(untagged)]
enum Content<'a> {
    Text(&'a str),
    /// Neighbouring messages as one, since many chat templates insist that roles alternate.
    #[serde(serialize_with = "paragraphs")]
    Paragraphs(Vec<&'a str>),
    Parts(Vec<Part<'a>>),
}

fn paragraphs<S: serde::Serializer>(texts: &[&str], out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(&std::fmt::from_fn(|out| {
        for (index, text) in texts.iter().enumerate() {
            if index > 0 {
                out.write_str("\n\n")?;
            }
            out.write_str(text)?;
        }
        Ok(())
    }))
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Part<'a> {
    Text {
        text: &'a str,
        #[serde(skip_serializing_if = "Option::is_none")]
        cache_control: Option<Ephemeral>,
    },
    ImageUrl {
        image_url: ImageUrl<'a>,
    },
}

#[derive(Serialize)]
struct ImageUrl<'a> {
    url: DataUrl<'a>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Call<'a> {
    id: &'a str,
    function: Function<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    extra_content: Option<Cow<'a, Value>>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: Cow<'a, str>,
    arguments: &'a str,
}

pub(super) fn encode<'a>(dialect: &'a Dialect, request: &Request<'_>) -> (Vec<u8>, Box<dyn Decoder + 'a>) {
    let cap = if dialect.hosted_by_openai { "max_completion_tokens" } else { "max_tokens" };
    let mut settings = json!({"stream": true, "stream_options": {"include_usage": true}, cap: request.max_output});
    if let Some(effort) = &dialect.effort {
        settings["reasoning_effort"] = json!(effort);
    }
    if dialect.hosted_by_openai {
        settings["prompt_cache_key"] = json!(request.cache_key);
    }
    let mut system = Content::Text(request.system);
    if dialect.quirk == Some(Quirk::RoutesAnthropic) && dialect.model.contains("anthropic/") {
        settings["cache_control"] = json!(Ephemeral {});
        system = Content::Parts(vec![Part::Text { text: request.system, cache_control: Some(Ephemeral {}) }]);
    }

    let mut messages = Vec::new();
    if !request.system.is_empty() {
        messages.push(Turn::System { content: system });
    }
    for message in request.messages {
        match (message, messages.last_mut()) {
            (Message::User { text }, Some(Turn::User { content: Content::Paragraphs(texts) })) => texts.push(text),
            (Message::User { text }, _) => {
                messages.push(Turn::User { content: Content::Paragraphs(vec![or_blank(text)]) })
            }
            (Message::Assistant(reply), _) => messages.push(assistant(dialect, reply)),
            (Message::Tools { results }, _) => messages.extend(result_turns(results)),
        }
    }
    let tools = request.tools.iter();
    let tools =
        tools.map(|tool| Tool::Function { name: &tool.name, description: &tool.description, parameters: &tool.schema });
    let body = Body { model: &dialect.model, tools: tools.collect(), messages, settings };
    (bytes(&body), Box::new(ReplyDecoder { dialect, partial: PartialReply::default() }))
}

fn assistant<'a>(dialect: &Dialect, reply: &'a Reply) -> Turn<'a> {
    let own = dialect.own_blocks(reply).unwrap_or(&Value::Null);
    let mut reasoning = Some(&own["reasoning"]).filter(|fields| fields.is_object()).map(Cow::Borrowed);
    let calls = reply.calls.iter().enumerate().map(|(index, call)| Call {
        id: &call.id,
        function: Function { name: safe_name(&call.name), arguments: arguments(call).get() },
        extra_content: Some(&own["extra_content"][index]).filter(|extra| !extra.is_null()).map(Cow::Borrowed),
    });
    let mut tool_calls: Vec<_> = calls.collect();
    match (dialect.quirk, tool_calls.first_mut()) {
        (Some(Quirk::WantsReasoning), Some(_)) => {
            reasoning.get_or_insert_with(|| Cow::Owned(json!({"reasoning_content": ""})));
        }
        (Some(Quirk::WantsSignature), Some(first)) => {
            let none = || Cow::Owned(json!({"google": {"thought_signature": "skip_thought_signature_validator"}}));
            first.extra_content.get_or_insert_with(none);
        }
        _ => {}
    }
    Turn::Assistant { content: reply_text(reply), tool_calls, reasoning }
}

/// A result cannot hold pictures in this format, so they follow in a user message.
fn result_turns(results: &[ToolResult]) -> Vec<Turn<'_>> {
    let mut turns = Vec::new();
    let mut pictures = Vec::new();
    for result in results {
        turns.push(Turn::Tool { tool_call_id: &result.id, content: or_blank(&result.text) });
        for image in &result.images {
            pictures.push(Part::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } });
        }
    }
    if !pictures.is_empty() {
        pictures.insert(0, Part::Text { text: "The pictures in those results:", cache_control: None });
        turns.push(Turn::User { content: Content::Parts(pictures) });
    }
    turns
}

struct ReplyDecoder<'a> {
    dialect: &'a Dialect,
    partial: PartialReply,
}

#[derive(Default)]
struct PartialReply {
    text: String,
    /// `reasoning` or `reasoning_content`, whichever came.
    reasoning: Map<String, Value>,
    /// OpenRouter's `reasoning_details`.
    details: Vec<Map<String, Value>>,
    calls: Vec<PartialCall>,
    stop: Option<Stop>,
    usage: Value,
}

#[derive(Default)]
struct PartialCall {
    index: Option<u64>,
    id: String,
    name: String,
    arguments: String,
    extra_content: Value,
}

impl PartialReply {
    fn add_call(&mut self, delta: &Value) {
        let index = delta["index"].as_u64();
        let id = string(&delta["id"]);
        let name = string(&delta["function"]["name"]);
        let more = match &delta["function"]["arguments"] {
            object @ Value::Object(_) => Cow::Owned(object.to_string()),
            other => string(other).into(),
        };
        // Some servers give no index, or the same one to all calls; others repeat the id and name in each chunk.
        let is_another = |call: &PartialCall| {
            let closed = || call.arguments.ends_with('}') && serde_json::from_str::<Value>(&call.arguments).is_ok();
            let other_id = !id.is_empty() && id != call.id;
            !name.is_empty() && !call.name.is_empty() && (other_id || (!more.trim().is_empty() && closed()))
        };
        let open = self.calls.iter().rposition(|call| index.is_none() || call.index == index);
        let at = match open {
            Some(at) if !is_another(&self.calls[at]) => at,
            _ => {
                self.calls.push(PartialCall { index, ..PartialCall::default() });
                self.calls.len() - 1
            }
        };
        let call = &mut self.calls[at];
        if call.id.is_empty() {
            call.id = id.into();
        }
        if call.name.is_empty() {
            call.name = name.into();
        }
        call.arguments.push_str(&more);
        if !delta["extra_content"].is_null() {
            call.extra_content = delta["extra_content"].clone();
        }
    }

    fn add_detail(&mut self, detail: &Map<String, Value>) {
        let same = |last: &Map<_, _>, key| last.get(key) == detail.get(key);
        let field = ["text", "summary"].into_iter().find(|field| {
            detail.get("type").is_some_and(|kind| string(kind).strip_prefix("reasoning.") == Some(field))
        });
        match (field, self.details.last_mut()) {
            (Some(field), Some(last)) if same(last, "type") && same(last, "index") => {
                for (key, value) in detail.iter().filter(|(_, value)| !value.is_null() && *value != "") {
                    if key == field {
                        append(last, key, value);
                    } else {
                        last.insert(key.clone(), value.clone());
                    }
                }
            }
            _ => self.details.push(detail.clone()),
        }
    }
}

impl Decoder for ReplyDecoder<'_> {
    fn feed(&mut self, event: Value) -> Progress {
        let partial = &mut self.partial;
        let choice = &event["choices"][0];
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let length_before = partial.text.len();
        partial.text.push_str(string(&delta["content"]));
        partial.text.push_str(string(&delta["refusal"]));
        let mut moved = partial.text.len() > length_before;
        for key in ["reasoning_content", "reasoning"] {
            moved |= append(&mut partial.reasoning, key, &delta[key]);
        }
        let calls = list(&delta["tool_calls"]);
        let details = list(&delta["reasoning_details"]);
        for call in calls {
            partial.add_call(call);
        }
        for detail in details.iter().filter_map(Value::as_object) {
            partial.add_detail(detail);
        }
        if let Some(usage) = [&event["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            partial.usage = usage.clone();
        }
        partial.stop = match string(&choice["finish_reason"]) {
            "" => partial.stop,
            "error" | "abort" | "insufficient_system_resource" => None,
            "length" => Some(Stop::Length),
            "content_filter" => Some(Stop::Refused),
            _ => partial.stop.or(Some(Stop::Done)),
        };
        Progress::moved_if(moved || !calls.is_empty() || !details.is_empty())
    }

    fn is_whole(&self) -> bool {
        self.partial.stop.is_some()
    }

    fn finish(&mut self, ids: &mut CallIds) -> Response {
        let PartialReply { text, mut reasoning, details, calls, stop, usage } = std::mem::take(&mut self.partial);
        if !details.is_empty() {
            // They hold the same text, with its signatures.
            reasoning = Map::from_iter([("reasoning_details".into(), Value::from_iter(details))]);
        }
        let mut blocks = Map::new();
        if !reasoning.is_empty() {
            blocks.insert("reasoning".into(), reasoning.into());
        }
        if calls.iter().any(|call| !call.extra_content.is_null()) {
            blocks.insert("extra_content".into(), calls.iter().map(|call| call.extra_content.clone()).collect());
        }
        let raw = (!blocks.is_empty()).then(|| self.dialect.raw(blocks.into()));
        let calls = calls.iter().map(|call| ids.call(&call.id, &call.name, &call.arguments)).collect();
        let reply = Reply { text, calls, raw };
        Response { reply, stop: stop.unwrap_or_default(), usage: tokens(&usage), cost: stated_cost(&usage) }
    }
}

fn tokens(usage: &Value) -> Usage {
    let prompt = count(&usage["prompt_tokens"]);
    let cache = &usage["prompt_tokens_details"];
    // Servers have three names for this.
    let cache_read = count(&cache["cached_tokens"])
        .max(count(&usage["prompt_cache_hit_tokens"]))
        .max(count(&usage["cached_tokens"]));
    // Gemini counts thinking only in the total.
    let output = count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(prompt));
    inclusive_usage(prompt, cache_read, count(&cache["cache_write_tokens"]), output)
}

fn stated_cost(usage: &Value) -> Option<f64> {
    let mut cost = usage["cost"].as_f64()?;
    // With the user's own upstream key, OpenRouter's `cost` is only its fee.
    if usage["is_byok"] == true {
        cost += usage["cost_details"]["upstream_inference_cost"].as_f64().unwrap_or_default();
    }
    (cost > 0.0).then_some(cost)
}
