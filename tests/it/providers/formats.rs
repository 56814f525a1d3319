use nac::message::{Image, Message, Reply, ToolCall};
use nac::model::{Response, Stop, Usage};
use proptest::prelude::*;
use serde_json::{Value, json};

use super::{answered, ask, hello, served};
use crate::mock::{self, Answer, FORMATS, Format, Mock, Said, call, calls, provider, say};

fn any_model(format: Format) -> String {
    format!("{}/model", provider(format))
}

#[tokio::test]
async fn a_tool_round_trip_returns_reasoning_and_pictures() {
    for format in FORMATS {
        let first = mock::Reply { text: "Looking…".into(), ..calls("shell", [json!({"command": "é"}), json!({})]) };
        let mock = Mock::scripted(format, [first.into(), say("Done.").into()]);
        let model = served(&mock, &any_model(format));
        let Response { reply, usage, .. } = hello(&*model).await.unwrap();
        assert_eq!(reply.text, "Looking…");
        assert_eq!(Vec::from_iter(reply.calls.iter().map(|call| &call.arguments)), [r#"{"command":"é"}"#, "{}"]);

        // As after a resume, the history has been through JSON.
        let [reply, mut results] = answered(serde_json::from_str(&json!(reply).to_string()).unwrap());
        let Message::Tools { results: list } = &mut results else { unreachable!() };
        list[0].images.push(Image { media_type: "image/png".into(), base64: "aGk=".into() });
        let second = ask(&*model, &[Message::user("Hello."), reply, results, Message::user("More.")]).await.unwrap();
        assert_eq!(second.reply.text, "Done.");
        assert_eq!([Said::Reasoning, Said::Image].map(|part| mock.last().count(&part)), [1, 1], "{format:?}");
        let mut total = usage;
        total += second.usage;
        assert_eq!(total, mock.log().billed);
    }
}

#[tokio::test]
async fn reasoning_goes_only_to_the_model_that_wrote_it() {
    for (from, to) in FORMATS.into_iter().flat_map(|from| FORMATS.map(|to| (from, to))) {
        let first = Mock::scripted(from, [call("shell", json!({})).into()]);
        let second = Mock::scripted(to, [call("shell", json!({})).into()]);
        let reply = hello(&*served(&first, &any_model(from))).await.unwrap().reply;
        let history = [&[Message::user("Hello.")][..], &answered(reply)].concat();
        ask(&*served(&second, &format!("{}/other", provider(to))), &history).await.unwrap();
        assert_eq!(second.last().count(&Said::Reasoning), 0);
    }
}

#[tokio::test]
async fn thinking_is_left_out_once_what_it_was_signed_over_has_changed() {
    let mock = Mock::scripted(Format::Anthropic, [call("shell", json!({})).into()]);
    let model = served(&mock, "anthropic/claude-opus-5-6");
    let mut history = vec![Message::user("Hello.")];
    for turn in 0..6 {
        if turn == 3 {
            history.splice(..3, [Message::user("A summary.")]);
        }
        history.extend(answered(ask(&*model, &history).await.unwrap().reply));
    }
    let returned = Vec::from_iter(mock.log().requests.iter().map(|seen| seen.count(&Said::Reasoning)));
    assert_eq!(returned, [0, 1, 2, 0, 1, 2]);
}

#[tokio::test]
async fn malformed_calls_reach_the_engine_as_written_and_do_not_spoil_the_history() {
    for format in FORMATS {
        let written = vec![("multi.tool use".to_owned(), r#"{"command": "#.to_owned()), ("shell".into(), "[1]".into())];
        let mock = Mock::scripted(format, [mock::Reply { calls: written.clone(), ..say("") }.into(), say("").into()]);
        let model = served(&mock, &any_model(format));
        let reply = hello(&*model).await.unwrap().reply;
        assert_eq!(Vec::from_iter(reply.calls.iter().map(|call| (call.name.clone(), call.arguments.clone()))), written);

        let mut history = [&[Message::user("Hello.")][..], &answered(reply)].concat();
        let empty = ask(&*model, &history).await.unwrap().reply;
        history.extend([Message::Assistant(empty), Message::user("Say something.")]);
        ask(&*model, &history).await.unwrap();
    }
}

#[tokio::test]
async fn a_truncated_reply_has_no_calls() {
    for format in FORMATS {
        let mock = Mock::scripted(format, [mock::Reply { truncated: true, ..call("shell", json!({})) }.into()]);
        let response = hello(&*served(&mock, &any_model(format))).await.unwrap();
        assert_eq!((response.stop, response.reply), (Stop::Length, Reply::default()));
    }
}

#[tokio::test]
async fn effort_takes_the_form_that_each_model_knows() {
    let adaptive = json!({"type": "adaptive", "display": "summarized"});
    for (format, model, field, expected) in [
        (Format::Chat, "chat/m High", "reasoning_effort", json!("high")),
        (Format::Responses, "openai/m high", "reasoning", json!({"effort": "high"})),
        (Format::Anthropic, "anthropic/claude-opus-5-6 max", "output_config", json!({"effort": "max"})),
        (Format::Anthropic, "anthropic/claude-opus-5-6", "thinking", adaptive),
        (
            Format::Anthropic,
            "anthropic/claude-haiku-4-5 high",
            "thinking",
            json!({"type": "enabled", "budget_tokens": 4000}),
        ),
        (Format::Anthropic, "anthropic/claude-haiku-4-5", "thinking", Value::Null),
    ] {
        let mock = Mock::scripted(format, [say("Hi.").into()]);
        hello(&*served(&mock, model)).await.unwrap();
        assert_eq!(mock.last().body[field], expected, "{model}");
    }
}

#[tokio::test]
async fn the_shared_prefix_ends_in_a_breakpoint_where_caching_needs_one() {
    for (format, model, marks) in [
        (Format::Anthropic, "anthropic/m", &["/system/0/cache_control", "/messages/0/content/0/cache_control"][..]),
        (Format::Responses, "openai/gpt-6.2-sol", &["/input/0/content/0/prompt_cache_breakpoint"]),
        (Format::Chat, "openrouter/anthropic/m", &["/messages/0/content/0/cache_control", "/cache_control"]),
    ] {
        let mock = Mock::scripted(format, [calls("shell", vec![json!({}); 12]).into()]);
        let model = served(&mock, model);
        let reply = hello(&*model).await.unwrap().reply;
        ask(&*model, &[&[Message::user("Hello.")][..], &answered(reply)].concat()).await.unwrap();
        assert!(marks.iter().all(|mark| mock.last().body.pointer(mark).is_some()), "{}", mock.last().raw);
    }
}

fn chunks(deltas: Value, last: Value) -> Answer {
    let deltas = deltas.as_array().unwrap().iter().map(|delta| json!({"choices": [{"delta": delta}]}));
    Answer::Events(deltas.chain([json!({"choices": [{"finish_reason": "stop"}], "usage": last})]).collect())
}

#[tokio::test]
async fn calls_are_told_apart_without_an_index_or_with_bad_ids() {
    let delta = |call: Value| json!({"tool_calls": [call]});
    let function = |arguments: &str| json!({"name": "shell", "arguments": arguments});
    let mock = Mock::scripted(
        Format::Chat,
        [chunks(
            json!([
                delta(json!({"id": "old", "function": function("{\"n\":")})),
                delta(json!({"id": "old", "function": function("1}")})),
                delta(json!({"id": "", "function": function("{\"n\":2}")})),
                delta(json!({"id": "b", "function": function("")})),
                delta(json!({"index": 0, "id": "c", "function": {"name": "shell", "arguments": {"n": 3}}})),
                delta(json!({"index": 0, "id": "c", "function": function("{\"n\":4}")})),
            ]),
            Value::Null,
        )],
    );
    let old = ToolCall { id: "old".into(), name: "shell".into(), arguments: "{}".into() };
    let history = [&[Message::user("Hello.")][..], &answered(Reply { calls: vec![old], ..Reply::default() })].concat();
    let model = served(&mock, "chat/m");
    let reply = ask(&*model, &history).await.unwrap().reply;
    let arguments = Vec::from_iter(reply.calls.iter().map(|call| &call.arguments));
    assert_eq!(arguments, [r#"{"n":1}"#, r#"{"n":2}"#, "{}", r#"{"n":3}"#, r#"{"n":4}"#]);
    // The mock refuses ids that are missing or repeat.
    ask(&*model, &[&history[..], &answered(reply)].concat()).await.unwrap();
}

#[tokio::test]
async fn each_preset_gets_back_what_it_insists_on() {
    let shell = json!({"id": "a", "function": {"name": "shell", "arguments": "{}"}});
    let signature = json!({"google": {"thought_signature": "signed"}});
    let text = |fields: Value| json!({"reasoning": "x", "reasoning_details": [fields]});
    for (model, deltas, place, expected) in [
        ("deepseek/m", json!([]), "/reasoning_content", json!("")),
        ("vllm/m", json!([{"reasoning": "a"}, {"reasoning": "b"}]), "/reasoning", json!("ab")),
        (
            "gemini/m",
            json!([{"tool_calls": [{"extra_content": signature}]}]),
            "/tool_calls/0/extra_content",
            signature.clone(),
        ),
        (
            "gemini/m",
            json!([]),
            "/tool_calls/0/extra_content/google/thought_signature",
            json!("skip_thought_signature_validator"),
        ),
        (
            "openrouter/m",
            json!([
                text(json!({"type": "reasoning.text", "text": "a", "signature": ""})),
                text(json!({"type": "reasoning.text", "text": "b"})),
                text(json!({"type": "reasoning.text", "signature": "s"})),
                text(json!({"type": "reasoning.encrypted", "data": "d"})),
            ]),
            "/reasoning_details",
            json!([{"type": "reasoning.text", "text": "ab", "signature": "s"}, {"type": "reasoning.encrypted", "data": "d"}]),
        ),
    ] {
        let deltas = [deltas.as_array().unwrap().clone(), vec![json!({"tool_calls": [shell]})]].concat();
        let mock = Mock::scripted(Format::Chat, [chunks(deltas.into(), Value::Null)]);
        let model = served(&mock, model);
        let reply = hello(&*model).await.unwrap().reply;
        ask(&*model, &[&[Message::user("Hello.")][..], &answered(reply)].concat()).await.unwrap();
        assert_eq!(mock.last().body["messages"][2].pointer(place), Some(&expected));
    }
}

#[tokio::test]
async fn a_call_costs_what_its_tier_or_its_provider_says() {
    let usage =
        |prompt: u64| json!({"prompt_tokens": prompt, "completion_tokens": 1_000, "total_tokens": prompt + 2_000});
    let stated = json!({"prompt_tokens": 10, "prompt_cache_hit_tokens": 4, "cost": 0.25});
    let answers = [usage(200_000), usage(250_000), stated].map(|usage| chunks(json!([]), usage));
    let mock = Mock::scripted(Format::Chat, answers);
    let model = served(&mock, "gemini/gemini-3.1-pro-preview");
    assert_eq!(model.info().prices.map(|prices| (prices.input, prices.output)), Some((4.0, 18.0)));
    assert_eq!(hello(&*model).await.unwrap().cost, Some(0.424));
    assert_eq!(hello(&*model).await.unwrap().cost, Some(1.036));
    let response = hello(&*model).await.unwrap();
    assert_eq!((response.cost, response.usage), (Some(0.25), Usage { input: 6, cache_read: 4, ..Usage::default() }));
}

#[tokio::test]
async fn a_server_that_does_not_stream_is_understood() {
    let whole = json!({"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]});
    let mock = Mock::scripted(Format::Chat, [Answer::Status(200, Vec::new(), whole.to_string())]);
    assert_eq!(hello(&*served(&mock, "chat/m")).await.unwrap().reply.text, "Hi.");
}

/// JSON made of the formats' own words, in any arrangement.
fn events() -> impl Strategy<Value = Vec<Value>> {
    let keys = "type index delta choices tool_calls function name arguments item content_block input text content usage \
        response output finish_reason stop_reason partial_json reasoning_details";
    let words = "content_block_start content_block_delta message_delta tool_use text response.output_item.done \
        response.completed function_call message stop {";
    let pick = |words: &'static str| proptest::sample::select(Vec::from_iter(words.split(' ')));
    let leaf = prop_oneof![Just(Value::Null), any::<u64>().prop_map(Value::from), pick(words).prop_map(Value::from)];
    let object = move |inner| prop::collection::vec((pick(keys), inner), 0..12).prop_map(Value::from_iter);
    let value = leaf.prop_recursive(4, 60, 6, move |inner| {
        prop_oneof![prop::collection::vec(inner.clone(), 0..2).prop_map(Value::from), object(inner)]
    });
    let event = (pick(words), object(value.boxed())).prop_map(|(kind, mut event)| {
        event["type"] = kind.into();
        event
    });
    prop::collection::vec(event, 0..12)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 32, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

    #[test]
    fn whatever_is_made_of_odd_events_can_be_sent_back(mut events in events()) {
        events.extend([
            json!({"choices": [{"finish_reason": "stop"}], "type": "message_delta", "delta": {"stop_reason": "end_turn"}}),
            json!({"type": "response.completed"}),
        ]);
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap();
        for format in FORMATS {
            let mock = Mock::scripted(format, [Answer::Events(events.clone())]);
            let reply = runtime.block_on(hello(&*served(&mock, &any_model(format)))).unwrap().reply;
            let history = [&[Message::user("Hello.")][..], &answered(reply), &[Message::user("More.")]].concat();
            runtime.block_on(ask(&*served(&mock, &format!("{}/other", provider(format))), &history)).unwrap();
        }
    }
}
