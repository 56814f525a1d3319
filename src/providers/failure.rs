//! Why an exchange failed, and what that means for the engine.
//!
//! Servers disagree on statuses and codes, so the wording of an error counts too. All formats share one table.

use std::sync::LazyLock;
use std::time::{Duration, SystemTime};

use regex::Regex;
use reqwest::header::HeaderMap;
use serde_json::Value;

use crate::model::ModelError;
use crate::secrets::Secrets;
use crate::{net, text};

const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "exceeds the context window",
    "prompt is too long",
    "exceed context limit",
    "request_too_large",
    "maximum context length",
    "maximum model length",
    "exceed_context_size_error",
    "exceeds the maximum number of tokens",
    "longer than the model's context length",
    "exceeded model token limit",
    // More tokens than a minute's allowance: waiting never helps, and a shorter request does.
    "request too large for",
];

const NO_CREDIT: &[&str] = &[
    "insufficient_quota",
    "credit_balance_exhausted",
    "credit balance is too low",
    "spend_limit_",
    "usage_limit_exceeded",
    "specified api usage limits",
    "specified workspace api usage limits",
    "exceeded_current_quota_error",
    "billing_error",
    "perday",
];

const BAD_KEY: &[&str] =
    &["authentication_error", "invalid_api_key", "api_key_invalid", "api key not valid", "valid api key"];

const NO_MODEL: &[&str] = &["model_not_found", "not a valid model", "model not exist", "does not support tools"];

/// A fault of this one request, though it comes with a status that says otherwise.
const THIS_REQUEST: &[&str] = &["was flagged", "support image input", "image input is not supported"];

/// The faults of the request that are reported inside a stream, where there is no status.
const INVALID: &[&str] = &["invalid_request_error", "invalid_prompt", "invalid_image"];

/// How providers state the real window when a request overflows it.
static WINDOW: LazyLock<Regex> = LazyLock::new(|| {
    let before = r#""n_ctx":|(?:context|model) length (?:is |of |\()|tokens > |tokens allowed \(?|token limit: "#;
    Regex::new(&format!(r"(?:{before})\s*(\d{{3,9}})")).expect("the pattern is valid")
});

/// An exchange that gave no whole reply.
#[derive(Debug)]
pub(super) enum Failure {
    Unreachable(String),
    /// The connection closed before an answer began.
    Dropped(String),
    /// The certificates or the proxy are at fault, which no retry mends.
    Insecure(String),
    WebPage,
    Cut(String),
    Garbled(String),
    Stalled(Duration),
    /// The server would silently drop part of this request, for its window is this small.
    WouldTruncate(u64),
    Refused(Refusal),
}

/// An error in the server's own words.
#[derive(Debug, Default)]
pub(super) struct Refusal {
    /// The HTTP status, or a code like one inside the stream.
    status: Option<u16>,
    message: String,
    /// The whole error in lower case, with its types and codes.
    wording: String,
    retry_after: Option<Duration>,
    should_retry: Option<bool>,
    /// Whether part of a reply came before it, which may be charged for.
    began: bool,
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Self {
        Self::Refused(refusal)
    }
}

impl Failure {
    pub fn of_sending(error: &reqwest::Error) -> Self {
        let cause = net::cause(error);
        let tls = ["certificate", "corrupt message"].iter().any(|word| cause.contains(word));
        if tls || error.is_builder() {
            return Self::Insecure(cause);
        }
        if error.is_connect() { Self::Unreachable(cause) } else { Self::Dropped(cause) }
    }

    pub fn explain(self, place: &str, key_variable: &str, secrets: &Secrets) -> ModelError {
        // Redacting comes before shortening, which could leave half a key.
        let say = |what: &str, advice: &str| format!("{place} {}{advice}", text::preview(&secrets.redact(what), 600));
        let transient = |message, began| ModelError::Transient { message, retry_after: None, began };
        match self {
            Self::Unreachable(cause) => ModelError::Unreachable(say(&format!("cannot be reached: {cause}"), "")),
            Self::Dropped(cause) => transient(say(&format!("did not answer: {cause}"), ""), false),
            Self::Insecure(cause) => ModelError::Fatal(say(
                &format!("cannot be reached safely: {cause}"),
                "; check its address, the proxy variables and the system's certificates (SSL_CERT_FILE)",
            )),
            Self::WebPage => ModelError::Fatal(say("answered with a web page", "; check its address")),
            Self::Cut(cause) => transient(say(&format!("broke off its reply: {cause}"), ""), true),
            Self::Garbled(cause) => transient(say(&format!("sent an event that is not JSON: {cause}"), ""), true),
            Self::Stalled(time) => {
                let advice = "; if it is only slow, raise the provider's `patience` in the config";
                transient(say(&format!("made no progress for {}", text::duration(time)), advice), true)
            }
            Self::WouldTruncate(window) => ModelError::Overflow {
                message: say(
                    &format!("would drop part of the request, for its window is {window} tokens"),
                    "; raise OLLAMA_CONTEXT_LENGTH on the server",
                ),
                window: Some(window),
            },
            Self::Refused(refusal) => {
                let status = refusal.status.map_or("an error".into(), |status| status.to_string());
                refusal.classify(key_variable, |advice| say(&format!("answered {status}: {}", refusal.message), advice))
            }
        }
    }
}

impl Refusal {
    pub fn of_response(status: u16, headers: &HeaderMap, body: &str) -> Self {
        let header = |name: &str| headers.get(name)?.to_str().ok();
        let seconds = |name, unit| Duration::try_from_secs_f64(header(name)?.parse::<f64>().ok()? * unit).ok();
        let date = || httpdate::parse_http_date(header("retry-after")?).ok()?.duration_since(SystemTime::now()).ok();
        let json: Value = serde_json::from_str(body).unwrap_or_default();
        // Gemini wraps its error in an array.
        let json = json.get(0).unwrap_or(&json);
        Self {
            status: Some(status),
            message: message(json.get("error").unwrap_or(json)).unwrap_or_else(|| body.to_owned()),
            wording: body.to_lowercase(),
            retry_after: seconds("retry-after-ms", 1e-3).or_else(|| seconds("retry-after", 1.0)).or_else(date),
            should_retry: header("x-should-retry").and_then(|value| value.parse().ok()),
            began: false,
        }
    }

    /// The error in an event of any of the formats, if there is one.
    pub fn of_event(event: &Value, began: bool) -> Option<Self> {
        let nested = [&event["error"], &event["response"]["error"], &event["choices"][0]["error"]];
        let flat = (event["type"] == "error" || event["object"] == "error").then_some(event);
        let error = nested.into_iter().find(|error| !error.is_null()).or(flat)?;
        Some(Self {
            status: error["code"].as_u64().filter(|code| (400..600).contains(code)).map(|code| code as u16),
            message: message(error).unwrap_or_else(|| error.to_string()),
            wording: error.to_string().to_lowercase(),
            began,
            ..Self::default()
        })
    }

    fn classify(&self, key_variable: &str, say: impl Fn(&str) -> String) -> ModelError {
        let says = |phrases: &[&str]| phrases.iter().any(|phrase| self.wording.contains(phrase));
        let fatal = |advice: &str| ModelError::Fatal(say(advice));
        let status = self.status.unwrap_or_default();
        let retry_after = self.retry_after;
        if status == 413 || says(OVERFLOW) {
            let window = WINDOW.captures(&self.wording).and_then(|found| found[1].parse().ok());
            return ModelError::Overflow { message: say(""), window };
        }
        if says(NO_CREDIT) || (status == 402 && retry_after.is_none()) {
            return fatal("; add credit or raise the quota with the provider");
        }
        if says(THIS_REQUEST) {
            return ModelError::Rejected(say(""));
        }
        if matches!(status, 401 | 403) || says(BAD_KEY) {
            return fatal(&format!("; check the key in {key_variable}"));
        }
        if matches!(status, 300..400 | 404 | 405 | 407) || says(NO_MODEL) {
            return fatal("; check the model's name and the server's address");
        }
        let limited = matches!(status, 402 | 429) || (status == 0 && says(&["rate_limit"]));
        let is_transient = matches!(status, 408 | 409 | 500..) || (status == 0 && !says(INVALID));
        match self.should_retry.unwrap_or(limited || is_transient) {
            true if limited => ModelError::RateLimited { message: say(""), retry_after },
            true => ModelError::Transient { message: say(""), retry_after, began: self.began },
            false if limited => fatal("; the provider asks not to retry"),
            false => ModelError::Rejected(say("")),
        }
    }
}

fn message(error: &Value) -> Option<String> {
    let message = [error, &error["message"], &error["detail"]].into_iter().find_map(Value::as_str)?;
    // OpenRouter's own message says only that the provider behind it failed.
    Some(error["metadata"]["raw"].as_str().map_or(message.to_owned(), |raw| format!("{message}: {raw}")))
}
