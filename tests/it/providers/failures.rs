use std::time::{Duration, SystemTime};

use nac::message::Message;
use nac::model::ModelError;
use nac::providers::{Access, Providers};
use serde_json::json;

use super::{KEY, access, ask, choice, hello, served};
use crate::mock::{Answer, Break, FORMATS, Format, Mock, call, error, provider, say};

async fn failure(answer: Answer) -> ModelError {
    let mock = Mock::scripted(Format::Chat, [answer]);
    let error = hello(&*served(&mock, "chat/m")).await.unwrap_err();
    assert_eq!(mock.log().requests.len(), 1);
    error
}

fn kind(error: &ModelError) -> String {
    match error {
        ModelError::Transient { .. } | ModelError::Unreachable(_) => "transient".into(),
        ModelError::RateLimited { .. } => "limited".into(),
        ModelError::Overflow { window, .. } => window.map_or("overflow".into(), |window| format!("overflow {window}")),
        ModelError::Rejected(_) => "rejected".into(),
        ModelError::Fatal(_) => "fatal".into(),
    }
}

#[tokio::test]
async fn errors_are_classified_by_status_and_wording() {
    let text = |status, message: &str| error(status, json!({"message": message}));
    let header = |status, name, value: &str| Answer::Status(status, vec![(name, value.into())], "no".into());
    let event = |event| Answer::Events(vec![event]);
    for (answer, expected) in [
        (Answer::Hangup, "transient"),
        (text(408, "slow"), "transient"),
        (text(529, "Overloaded"), "transient"),
        (header(502, "content-type", "text/html"), "transient"),
        (header(400, "x-should-retry", "true"), "transient"),
        (header(500, "x-should-retry", "false"), "rejected"),
        (text(429, "Slow down"), "limited"),
        (header(402, "retry-after", "1"), "limited"),
        (text(400, "Bad tool schema"), "rejected"),
        (text(403, "Your input was flagged"), "rejected"),
        (text(401, "Who are you?"), "fatal"),
        (text(402, "Pay"), "fatal"),
        (text(404, "No such model"), "fatal"),
        (header(307, "location", "/v1/elsewhere"), "fatal"),
        (header(200, "content-type", "text/html"), "fatal"),
        (text(400, "Your credit balance is too low to access the API."), "fatal"),
        (error(429, json!({"code": "insufficient_quota"})), "fatal"),
        (error(429, json!({"details": {"error_code": "enforced_spend_limit_reached"}})), "fatal"),
        (error(429, json!({"details": [{"quotaId": "GenerateRequestsPerDayPerProject"}]})), "fatal"),
        (Answer::Status(400, vec![], json!([{"error": {"message": "API key not valid."}}]).to_string()), "fatal"),
        (text(413, ""), "overflow"),
        (text(400, "prompt is too long: 210000 tokens > 200000 maximum"), "overflow 200000"),
        (text(400, "This model's maximum context length is 8192 tokens. You requested 9000."), "overflow 8192"),
        (
            error(400, json!({"type": "exceed_context_size_error", "n_prompt_tokens": 9000, "n_ctx": 4096})),
            "overflow 4096",
        ),
        (
            text(400, "The input token count (9000) exceeds the maximum number of tokens allowed (5000)."),
            "overflow 5000",
        ),
        (
            text(403, "The input (9000 tokens) is longer than the model's context length (6000 tokens)."),
            "overflow 6000",
        ),
        (text(400, "Your request exceeded model token limit: 7000"), "overflow 7000"),
        (error(200, json!({"code": 429, "message": "upstream"})), "limited"),
        (event(json!({"type": "error", "code": "context_length_exceeded"})), "overflow"),
        (event(json!({"type": "error", "error": {"type": "rate_limit_error"}})), "limited"),
        (event(json!({"error": {"type": "invalid_request_error"}})), "rejected"),
        (event(json!({"choices": [{"finish_reason": "insufficient_system_resource"}]})), "transient"),
        (event(json!("[DONE]")), "transient"),
        (event(json!("not json")), "transient"),
    ] {
        assert_eq!(kind(&failure(answer.clone()).await), expected, "{answer:?}");
    }
}

#[tokio::test]
async fn the_wait_that_a_provider_asks_for_is_passed_on() {
    let in_an_hour = httpdate::fmt_http_date(SystemTime::now() + Duration::from_secs(3_600));
    for (headers, seconds) in [
        (vec![("retry-after", "7".into())], Some(7..8)),
        (vec![("retry-after", "7".into()), ("retry-after-ms", "2500".into())], Some(2..3)),
        (vec![("retry-after", in_an_hour)], Some(3_000..3_601)),
        (vec![("retry-after", "-1e400".into())], None),
    ] {
        let error = failure(Answer::Status(429, headers, String::new())).await;
        let ModelError::RateLimited { retry_after, .. } = error else { panic!("{error:?}") };
        assert_eq!(retry_after.is_some(), seconds.is_some());
        assert!(retry_after.zip(seconds).is_none_or(|(wait, range)| range.contains(&wait.as_secs())));
    }
}

#[tokio::test]
async fn a_reply_that_breaks_off_gives_no_calls() {
    for format in FORMATS {
        for how in [Break::Cut, Break::End, Break::Stall, Break::Error] {
            let mock = Mock::scripted(format, [Answer::Broken(call("shell", json!({"command": "ls"})), how)]);
            let patience = if matches!(how, Break::Stall) { "500ms" } else { "1m" };
            let config = format!("{}: {{url: '{}', patience: {patience}}}", provider(format), mock.url);
            let model = Providers::new(access(&config, &[])).model(&choice(&format!("{}/m", provider(format))));
            let error = hello(&*model.unwrap()).await.unwrap_err();
            assert!(matches!(error, ModelError::Transient { began: true, .. }), "{format:?} {how:?}: {error:?}");
        }
    }
}

#[tokio::test]
async fn an_error_before_any_content_is_not_charged_for() {
    let events =
        vec![json!({"type": "message_start"}), json!({"type": "error", "error": {"type": "overloaded_error"}})];
    let mock = Mock::scripted(Format::Anthropic, [Answer::Events(events)]);
    assert!(matches!(hello(&*served(&mock, "anthropic/m")).await, Err(ModelError::Transient { began: false, .. })));
}

#[tokio::test]
async fn an_echoed_key_is_redacted_even_where_the_message_is_cut() {
    for padding in [0, 570, 580] {
        let error = failure(error(401, json!({"message": format!("{} {KEY} is wrong", "x".repeat(padding))}))).await;
        assert!(!error.to_string().contains(&KEY[..5]), "{error}");
        assert!(error.to_string().ends_with("check the key in CHAT_API_KEY"), "{error}");
    }
}

#[tokio::test]
async fn a_request_that_ollama_would_truncate_is_an_overflow() {
    let mock = Mock::start(Format::Chat, |seen| match seen.target.starts_with("GET /api/ps ") {
        true => {
            Answer::Status(200, vec![], json!({"models": [{"name": "m:latest", "context_length": 4096}]}).to_string())
        }
        false => say("Hi.").into(),
    });
    let model = served(&mock, "ollama/m");
    for _ in 0..2 {
        let error = ask(&*model, &[Message::user("word ".repeat(5_000))]).await.unwrap_err();
        assert_eq!(kind(&error), "overflow 4096");
        assert!(error.to_string().contains("OLLAMA_CONTEXT_LENGTH"));
    }
    hello(&*model).await.unwrap();
    assert_eq!(mock.log().requests.len(), 3);
}

#[tokio::test]
async fn a_proxy_is_used_but_not_for_loopback() {
    let proxy = Mock::scripted(Format::Chat, [say("Hi.").into()]);
    let server = Mock::scripted(Format::Chat, [say("Hi.").into()]);
    for url in ["http://models.invalid/v1", &server.url] {
        let access = Access { base_url: Some(url.into()), ..access("{}", &[("HTTP_PROXY", &proxy.url)]) };
        hello(&*Providers::new(access).model(&choice("chat/m")).unwrap()).await.unwrap();
    }
    assert_eq!(proxy.last().target, "POST http://models.invalid/v1/chat/completions HTTP/1.1");
    assert_eq!([&proxy, &server].map(|mock| mock.log().requests.len()), [1, 1]);
}
