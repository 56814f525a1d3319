//! OpenAI's Chat Completions, as the many servers that imitate it really speak it.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{DataUrl, Decoder, Dialect, Ephemeral, Ids, Progress, Quirk};
use super::{append, arguments, bytes, count, inclusive_usage, list, or_blank, plain, said, string};
use crate::message::{Message, Reply, ToolResult};
use crate::model::{Request, Response, Stop};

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
        texts
            .iter()
            .enumerate()
            .try_for_each(|(index, text)| write!(out, "{}{text}", if index > 0 { "\n\n" } else { "" }))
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

pub(super) fn open<'a>(dialect: &'a Dialect, request: &Request<'_>) -> (Vec<u8>, Box<dyn Decoder + 'a>) {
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

    let mut messages = Vec::from_iter((!request.system.is_empty()).then_some(Turn::System { content: system }));
    for message in request.messages {
        match (message, messages.last_mut()) {
            (Message::User { text }, Some(Turn::User { content: Content::Paragraphs(texts) })) => texts.push(text),
            (Message::User { text }, _) => {
                messages.push(Turn::User { content: Content::Paragraphs(vec![or_blank(text)]) })
            }
            (Message::Assistant(reply), _) => messages.push(assistant(dialect, reply)),
            (Message::Tools { results }, _) => messages.extend(answers(results)),
        }
    }
    let tools = request.tools.iter();
    let tools = tools.map(|it| Tool::Function { name: &it.name, description: &it.description, parameters: &it.schema });
    let body = Body { model: &dialect.model, tools: tools.collect(), messages, settings };
    (bytes(&body), Box::new(Chunks { dialect, so_far: SoFar::default() }))
}

fn assistant<'a>(dialect: &Dialect, reply: &'a Reply) -> Turn<'a> {
    let own = dialect.own(reply).unwrap_or(&Value::Null);
    let mut reasoning = Some(&own["reasoning"]).filter(|fields| fields.is_object()).map(Cow::Borrowed);
    let calls = reply.calls.iter().enumerate().map(|(index, call)| Call {
        id: &call.id,
        function: Function { name: plain(&call.name), arguments: arguments(call).get() },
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
    Turn::Assistant { content: said(reply), tool_calls, reasoning }
}

/// A result cannot hold pictures in this format, so they follow in a user message.
fn answers(results: &[ToolResult]) -> impl Iterator<Item = Turn<'_>> {
    let images = results.iter().flat_map(|result| &result.images);
    let mut parts: Vec<_> =
        images.map(|image| Part::ImageUrl { image_url: ImageUrl { url: DataUrl(image) } }).collect();
    let pictures = (!parts.is_empty()).then(|| {
        parts.insert(0, Part::Text { text: "The pictures in those results:", cache_control: None });
        Turn::User { content: Content::Parts(parts) }
    });
    results
        .iter()
        .map(|result| Turn::Tool { tool_call_id: &result.id, content: or_blank(&result.text) })
        .chain(pictures)
}

struct Chunks<'a> {
    dialect: &'a Dialect,
    so_far: SoFar,
}

#[derive(Default)]
struct SoFar {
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

impl SoFar {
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
        let at = open.filter(|at| !is_another(&self.calls[*at])).unwrap_or_else(|| {
            self.calls.push(PartialCall { index, ..PartialCall::default() });
            self.calls.len() - 1
        });
        let call = &mut self.calls[at];
        for (field, value) in [(&mut call.id, id), (&mut call.name, name)] {
            if field.is_empty() {
                field.push_str(value);
            }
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

impl Decoder for Chunks<'_> {
    fn feed(&mut self, event: Value) -> Progress {
        let so_far = &mut self.so_far;
        let choice = &event["choices"][0];
        let delta = choice.get("delta").unwrap_or(&choice["message"]);
        let text = [&delta["content"], &delta["refusal"]].map(string);
        so_far.text.extend(text);
        let mut moved = text != ["", ""];
        for key in ["reasoning_content", "reasoning"] {
            moved |= append(&mut so_far.reasoning, key, &delta[key]);
        }
        let calls = list(&delta["tool_calls"]);
        let details = list(&delta["reasoning_details"]);
        calls.iter().for_each(|call| so_far.add_call(call));
        details.iter().filter_map(Value::as_object).for_each(|detail| so_far.add_detail(detail));
        if let Some(usage) = [&event["usage"], &choice["usage"]].into_iter().find(|usage| usage.is_object()) {
            so_far.usage = usage.clone();
        }
        so_far.stop = match string(&choice["finish_reason"]) {
            "" => so_far.stop,
            "error" | "abort" | "insufficient_system_resource" => None,
            "length" => Some(Stop::Length),
            "content_filter" => Some(Stop::Refused),
            _ => so_far.stop.or(Some(Stop::Done)),
        };
        Progress::moved_if(moved || !calls.is_empty() || !details.is_empty())
    }

    fn is_whole(&self) -> bool {
        self.so_far.stop.is_some()
    }

    fn finish(&mut self, ids: &mut Ids) -> Response {
        let SoFar { text, mut reasoning, details, calls, stop, usage } = std::mem::take(&mut self.so_far);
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

        let prompt = count(&usage["prompt_tokens"]);
        let cache = &usage["prompt_tokens_details"];
        let read = [&cache["cached_tokens"], &usage["prompt_cache_hit_tokens"], &usage["cached_tokens"]].map(count);
        // Gemini counts thinking only in the total.
        let output = count(&usage["completion_tokens"]).max(count(&usage["total_tokens"]).saturating_sub(prompt));
        // With the user's own upstream key, OpenRouter's `cost` is only its fee.
        let upstream = usage["cost_details"]["upstream_inference_cost"].as_f64().filter(|_| usage["is_byok"] == true);
        Response {
            reply: Reply { text, calls, raw },
            stop: stop.unwrap_or_default(),
            usage: inclusive_usage(
                prompt,
                read.into_iter().fold(0, u64::max),
                count(&cache["cache_write_tokens"]),
                output,
            ),
            cost: usage["cost"].as_f64().map(|cost| cost + upstream.unwrap_or_default()).filter(|cost| *cost > 0.0),
        }
    }
}
