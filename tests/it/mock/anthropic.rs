//! Anthropic's Messages, where a thinking block's signature covers the system prompt, the tools and all before it.

use nac::model::Usage;
use serde_json::{Value, json};

use super::{Reply, Said, Seen, Wire, filled, halves, items, only, plain, require, sign};

pub(super) const WIRE: Wire = Wire {
    path: "/v1/messages",
    read,
    write,
    overflow: |tokens, window| json!({"type": "invalid_request_error", "message": format!("prompt is too long: {tokens} tokens > {window} maximum")}),
    keep_alive: "event: ping\ndata: {\"type\":\"ping\"}\n\n",
    error_event: "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\",\"message\":\"Overloaded\"}}\n\n",
};

/// A hash of what comes before each message, and last of the whole. Breakpoints do not count.
fn prefixes(body: &Value) -> Vec<String> {
    let mut prefixes = vec![sign((&body["tools"], &body["system"][0]["text"]))];
    for message in items(&body["messages"]) {
        let fields = items(&message["content"]).iter().flat_map(|block| block.as_object().unwrap());
        prefixes.push(sign((prefixes.last(), Vec::from_iter(fields.filter(|(key, _)| *key != "cache_control")))));
    }
    prefixes
}

fn read(seen: &mut Seen) -> Result<(), String> {
    let Seen { body, said, headers, raw, .. } = seen;
    only(body, "model tools system messages stream cache_control max_tokens thinking output_config")?;
    require(headers.contains_key("anthropic-version"), || "anthropic-version is required".into())?;
    require(raw.matches("\"cache_control\":").count() <= 4, || "more than 4 breakpoints".into())?;
    seen.max_output = body["max_tokens"].as_u64().unwrap_or_default();
    let budget = body["thinking"]["budget_tokens"].as_u64();
    require(budget.is_none_or(|budget| (1024..seen.max_output).contains(&budget)), || "bad thinking budget".into())?;
    seen.tools = items(&body["tools"]).iter().map(|tool| filled(&tool["name"])).collect::<Result<_, _>>()?;
    for block in items(&body["system"]) {
        said.push(Said::System(filled(&block["text"])?));
    }
    for (index, (message, prefix)) in items(&body["messages"]).iter().zip(prefixes(body)).enumerate() {
        let role = ["user", "assistant"][index % 2];
        require(message["role"] == role, || format!("message {index} must be the {role}'s"))?;
        require(!items(&message["content"]).is_empty(), || format!("message {index} is empty"))?;
        said.extend((role == "assistant").then_some(Said::Reply));
        for block in items(&message["content"]) {
            match (role, filled(&block["type"])?.as_str()) {
                ("user", "text") => said.push(Said::User(filled(&block["text"])?)),
                ("user", "tool_result") => {
                    let (text, images) = items(&block["content"]).split_first().ok_or("an empty result")?;
                    said.push(Said::Result { id: filled(&block["tool_use_id"])?, text: filled(&text["text"])? });
                    for image in images {
                        said.push(filled(&image["source"]["data"]).map(|_| Said::Image)?);
                    }
                }
                ("assistant", "text") => said.push(Said::Text(filled(&block["text"])?)),
                ("assistant", "tool_use") => {
                    only(block, "type id name input")?;
                    plain(&filled(&block["id"])?)?;
                    require(block["input"].is_object(), || "input must be an object".into())?;
                    said.push(Said::Call { id: filled(&block["id"])?, name: filled(&block["name"])? });
                }
                ("assistant", "thinking") => {
                    only(block, "type thinking signature")?;
                    let signed = block["signature"] == sign((&prefix, filled(&block["thinking"])?));
                    require(signed, || {
                        format!("thinking in message {index} is altered, or bound to another conversation")
                    })?;
                    said.push(Said::Reasoning);
                }
                ("assistant", "redacted_thinking") => require(block["data"] == "opaque", || "altered thinking".into())?,
                _ => return Err(format!("the {role} cannot send {block}")),
            }
        }
    }
    Ok(())
}

fn write(seen: &Seen, reply: &Reply, number: u64, usage: Usage) -> [Vec<Value>; 2] {
    let thought = format!("thought {number}");
    let signature = sign((prefixes(&seen.body).last().unwrap(), &thought));
    let pieces = |kind: &str, field: &str, text: &str| halves(text).map(|it| json!({"type": kind, field: it})).to_vec();
    let thinking = [pieces("thinking_delta", "thinking", &thought), pieces("signature_delta", "signature", &signature)];
    let mut blocks = vec![
        (json!({"type": "thinking", "thinking": "", "signature": ""}), thinking.concat()),
        (json!({"type": "redacted_thinking", "data": "opaque"}), Vec::new()),
        (json!({"type": "text", "text": ""}), pieces("text_delta", "text", &reply.text)),
    ];
    blocks.extend(reply.calls.iter().enumerate().map(|(index, (name, arguments))| {
        let block = json!({"type": "tool_use", "id": format!("toolu_{number}_{index}"), "name": name, "input": {}});
        (block, pieces("input_json_delta", "partial_json", arguments))
    }));
    let opening = json!({
        "input_tokens": usage.input, "output_tokens": 1,
        "cache_read_input_tokens": usage.cache_read, "cache_creation_input_tokens": usage.cache_write,
    });
    let mut events = vec![json!({"type": "message_start", "message": {"usage": opening}})];
    for (index, (block, deltas)) in blocks.iter().enumerate() {
        events.push(json!({"type": "content_block_start", "index": index, "content_block": block}));
        events
            .extend(deltas.iter().map(|delta| json!({"type": "content_block_delta", "index": index, "delta": delta})));
        events.push(json!({"type": "content_block_stop", "index": index}));
    }
    let reason = [(reply.truncated, "max_tokens"), (reply.calls.is_empty(), "end_turn"), (true, "tool_use")];
    let reason = reason.iter().find(|(applies, _)| *applies).unwrap().1;
    let end =
        json!({"type": "message_delta", "delta": {"stop_reason": reason}, "usage": {"output_tokens": usage.output}});
    [events, vec![end, json!({"type": "message_stop"})]]
}
