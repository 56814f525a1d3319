//! Chat Completions, with DeepSeek's rule that reasoning comes back.

use nac::model::Usage;
use serde_json::{Value, json};

use super::{Reply, Said, Seen, Wire, filled, halves, image, items, json_object, only, require};

pub(super) const WIRE: Wire = Wire {
    path: "/chat/completions",
    read,
    write,
    overflow: |tokens, window| json!({"message": format!("This model's maximum context length is {window} tokens. You requested {tokens} tokens.")}),
    keep_alive: ": PROCESSING\n\ndata: {\"choices\":[{\"index\":0,\"delta\":{\"content\":\"\"}}]}\n\n",
    error_event: "data: {\"error\":{\"code\":502,\"message\":\"upstream went away\"}}\n\ndata: [DONE]\n\n",
};

fn read(seen: &mut Seen) -> Result<(), String> {
    let Seen { body, said, .. } = seen;
    only(body, "model tools messages stream stream_options max_tokens reasoning_effort cache_control")?;
    seen.max_output = body["max_tokens"].as_u64().unwrap_or_default();
    seen.tools =
        items(&body["tools"]).iter().map(|tool| filled(&tool["function"]["name"])).collect::<Result<_, _>>()?;
    for (index, message) in items(&body["messages"]).iter().enumerate() {
        let content = &message["content"];
        match filled(&message["role"])?.as_str() {
            "system" if index == 0 => said.push(Said::System(filled(content).or(filled(&content[0]["text"]))?)),
            "user" if content.is_string() => said.push(Said::User(filled(content)?)),
            "user" => {
                for part in items(content) {
                    said.push(filled(&part["text"]).map(Said::User).or(image(&part["image_url"]["url"]))?);
                }
            }
            "tool" => said.push(Said::Result { id: filled(&message["tool_call_id"])?, text: filled(content)? }),
            "assistant" => {
                said.push(Said::Reply);
                let calls = items(&message["tool_calls"]);
                if let Ok(reasoning) = filled(&message["reasoning_content"]) {
                    let number = reasoning.strip_prefix("thought ").unwrap_or("altered");
                    let own = calls.first().is_none_or(|call| call["id"] == format!("call_{number}_0"));
                    require(own, || format!("altered reasoning: {reasoning}"))?;
                    said.push(Said::Reasoning);
                }
                if calls.is_empty() || !content.is_null() {
                    said.push(Said::Text(filled(content)?));
                }
                for call in calls {
                    json_object(&call["function"]["arguments"])?;
                    said.push(Said::Call { id: filled(&call["id"])?, name: filled(&call["function"]["name"])? });
                }
            }
            role => return Err(format!("the role {role} cannot stand at {index}")),
        }
    }
    Ok(())
}

fn write(_: &Seen, reply: &Reply, number: u64, usage: Usage) -> [Vec<Value>; 2] {
    let mut deltas = vec![json!({"role": "assistant", "reasoning_content": "thought "})];
    deltas.push(json!({"content": null, "reasoning_content": number.to_string()}));
    deltas.extend(halves(&reply.text).map(|text| json!({"content": text, "reasoning_content": null})));
    for (index, (name, arguments)) in reply.calls.iter().enumerate() {
        let opening = json!({"index": index, "id": format!("call_{number}_{index}"), "function": {"name": name}});
        let pieces = halves(arguments).map(|piece| json!({"index": index, "function": {"arguments": piece}}));
        deltas.extend([opening].into_iter().chain(pieces).map(|call| json!({"tool_calls": [call]})));
    }
    let reason = [(reply.truncated, "length"), (reply.calls.is_empty(), "stop"), (true, "tool_calls")];
    let reason = reason.iter().find(|(applies, _)| *applies).unwrap().1;
    let usage = json!({
        "prompt_tokens": usage.prompt(),
        "completion_tokens": usage.output,
        "prompt_tokens_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
    });
    [
        deltas.iter().map(|delta| json!({"choices": [{"index": 0, "delta": delta, "finish_reason": null}]})).collect(),
        vec![
            json!({"choices": [{"index": 0, "delta": {}, "finish_reason": reason}]}),
            json!({"choices": [], "usage": usage}),
            json!("[DONE]"),
        ],
    ]
}
