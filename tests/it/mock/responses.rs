//! Responses, which stores nothing: an item that has an id must come with the reasoning that led to it.

use nac::model::Usage;
use serde_json::{Value, json};

use super::{Reply, Said, Seen, Wire, filled, image, items, json_object, only, require, sign};

pub(super) const WIRE: Wire = Wire {
    path: "/responses",
    read,
    write,
    overflow: |_, _| json!({"code": "context_length_exceeded", "message": "Your input exceeds the context window."}),
    keep_alive: "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n",
    error_event: "data: {\"type\":\"response.failed\",\"response\":{\"error\":{\"code\":\"server_error\",\"message\":\"oops\"}}}\n\n",
};

fn read(seen: &mut Seen) -> Result<(), String> {
    let Seen { body, said, .. } = seen;
    only(body, "model tools instructions input stream store include prompt_cache_key max_output_tokens reasoning")?;
    require(body["store"] == false, || "the conversation would be stored".into())?;
    require(filled(&body["prompt_cache_key"])?.len() <= 64, || "the cache key is too long".into())?;
    require(items(&body["tools"]).iter().all(|tool| tool["strict"] == false), || "a strict tool".into())?;
    seen.max_output = body["max_output_tokens"].as_u64().unwrap_or_default();
    seen.tools = items(&body["tools"]).iter().map(|tool| filled(&tool["name"])).collect::<Result<_, _>>()?;
    said.extend(filled(&body["instructions"]).map(Said::System));
    let mut reasoned = None;
    for item in items(&body["input"]) {
        let kind = (filled(&item["type"])?, item["role"].as_str().unwrap_or_default());
        let text = |content: &Value| filled(content).or(filled(&content[0]["text"]));
        let from_model = matches!((kind.0.as_str(), kind.1), ("reasoning" | "function_call", _) | (_, "assistant"));
        if from_model && !matches!(said.last(), Some(Said::Reasoning | Said::Text(_) | Said::Call { .. })) {
            said.push(Said::Reply);
        }
        let number = item["id"].as_str().and_then(|id| id.split('_').nth(1));
        match (kind.0.as_str(), kind.1) {
            ("message", "developer") => said.push(Said::System(text(&item["content"])?)),
            ("message", "user") => said.push(Said::User(text(&item["content"])?)),
            ("message", "assistant") => {
                require(number.is_none() || item["phase"].is_string(), || "a message lost its phase".into())?;
                said.push(Said::Text(text(&item["content"])?));
            }
            ("reasoning", _) => {
                require(item["encrypted_content"] == sign(&item["id"]), || format!("altered reasoning: {item}"))?;
                reasoned = number;
                said.push(Said::Reasoning);
            }
            ("function_call", _) => {
                json_object(&item["arguments"])?;
                said.push(Said::Call { id: filled(&item["call_id"])?, name: filled(&item["name"])? });
            }
            ("function_call_output", _) => {
                said.push(Said::Result { id: filled(&item["call_id"])?, text: text(&item["output"])? });
                for part in items(&item["output"]).iter().skip(1) {
                    said.push(image(&part["image_url"])?);
                }
            }
            _ => return Err(format!("unknown item {item}")),
        }
        require(number.is_none() || number == reasoned, || format!("{item} came without its reasoning"))?;
    }
    let dangling = |pair: &[Said]| pair[0] == Said::Reasoning && !matches!(pair[1], Said::Text(_) | Said::Call { .. });
    require(!said.windows(2).any(dangling), || "reasoning came without the item that followed it".into())
}

fn write(_: &Seen, reply: &Reply, number: u64, usage: Usage) -> [Vec<Value>; 2] {
    let id = json!(format!("rs_{number}"));
    let mut output = vec![json!({"type": "reasoning", "id": id, "summary": [], "encrypted_content": sign(&id)})];
    if !reply.text.is_empty() {
        output.push(json!({
            "type": "message", "id": format!("msg_{number}"), "role": "assistant", "status": "completed",
            "phase": "final_answer", "content": [{"type": "output_text", "text": reply.text, "annotations": []}],
        }));
    }
    output.extend(reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let id = format!("fc_{number}_{index}");
        let call_id = format!("call_{number}_{index}");
        json!({"type": "function_call", "id": id, "call_id": call_id, "name": name, "arguments": arguments})
    }));
    let usage = json!({
        "input_tokens": usage.prompt(),
        "output_tokens": usage.output,
        "input_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
    });
    let status = if reply.truncated { "incomplete" } else { "completed" };
    let details = reply.truncated.then(|| json!({"reason": "max_output_tokens"}));
    let response =
        json!({"status": status, "error": null, "incomplete_details": details, "output": [], "usage": usage});
    let created = json!({"type": "response.created", "response": {"error": null}});
    let done = output.iter().map(|item| json!({"type": "response.output_item.done", "item": item}));
    [
        [created].into_iter().chain(done).collect(),
        vec![json!({"type": format!("response.{status}"), "response": response})],
    ]
}
