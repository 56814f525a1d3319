//! A provider's server: its address and headers, and one streamed exchange with it.

use std::sync::Arc;
use std::time::Duration;

use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::{AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Client, Url};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::sync::OnceCell;
use tokio::time::{Instant, timeout};

use super::access::Access;
use super::config::Format;
use super::error::Error;
use super::failure::{Failure, Refusal};
use super::presets::{Preset, Quirk};
use super::wire::{Decoder, Progress};
use crate::model::ModelError;
use crate::net;
use crate::secrets::Secrets;

/// A server that sends nothing until its whole reply is ready, or that queues requests, gets this many times the
/// patience for its first byte.
const FIRST_BYTE: u32 = 6;

/// The most bytes of one reply. The longest honest ones, streamed a token at a time, are a third of this.
const LONGEST: usize = 128 << 20;

/// The most that is read of an error.
const LONGEST_ERROR: usize = 64 << 10;

pub(super) struct Endpoint {
    pub url: Url,
    pub format: Format,
    pub quirk: Option<Quirk>,
    provider: String,
    headers: HeaderMap,
    cache_header: Option<&'static str>,
    patience: Duration,
    access: Arc<Access>,
    client: OnceCell<Client>,
}

impl Endpoint {
    pub fn new(provider: &str, access: &Arc<Access>) -> Result<Self, Error> {
        let preset = Preset::named(provider);
        let custom = access.custom.get(provider).cloned().unwrap_or_default();
        let format = custom.format.unwrap_or(preset.format);
        let bad = |fault: String| Error::Setting { provider: provider.to_owned(), fault };
        let url = address(access.url(provider).unwrap_or(preset.url), format).map_err(|fault| bad(fault.into()))?;
        let key = access.key(provider);
        if key.is_none() && access.needs_key(provider) {
            return Err(Error::NoKey { provider: provider.to_owned(), variable: access.key_variable(provider) });
        }

        let mut headers = HeaderMap::new();
        let mut set = |name: &str, value: &str| {
            let fault =
                || bad(format!("the header `{name}` would hold a line break or another character that it cannot"));
            let mut value = HeaderValue::from_str(value).map_err(|_| fault())?;
            value.set_sensitive(name != CONTENT_TYPE);
            headers.insert(HeaderName::try_from(name).map_err(|_| fault())?, value);
            Ok::<_, Error>(())
        };
        set(CONTENT_TYPE.as_str(), "application/json")?;
        if format == Format::Anthropic {
            set("anthropic-version", "2023-06-01")?;
        }
        match key {
            Some(key) if format == Format::Anthropic => set("x-api-key", key)?,
            Some(key) => set(AUTHORIZATION.as_str(), &format!("Bearer {key}"))?,
            None => {}
        }
        for (name, value) in &custom.headers {
            set(name, value)?;
        }

        Ok(Self {
            url,
            format,
            quirk: preset.quirk,
            provider: provider.to_owned(),
            headers,
            cache_header: preset.cache_header,
            patience: custom.patience.unwrap_or(preset.patience),
            access: access.clone(),
            client: OnceCell::new(),
        })
    }

    /// Posts `body` and feeds the answer to `decoder`, until the reply is whole.
    pub async fn exchange(&self, body: Vec<u8>, cache_key: &str, decoder: &mut dyn Decoder) -> Result<(), Failure> {
        let mut request = self.client().await?.post(self.url.clone()).headers(self.headers.clone()).body(body);
        if let (Some(name), Ok(key)) = (self.cache_header, HeaderValue::from_str(cache_key)) {
            request = request.header(name, key);
        }
        let wait = self.patience.saturating_mul(FIRST_BYTE);
        let sent = timeout(wait, request.send()).await.map_err(|_| Failure::Stalled(wait))?;
        let response = sent.map_err(|error| Failure::of_sending(&error))?;
        if !response.status().is_success() {
            let status = response.status().as_u16();
            let headers = response.headers().clone();
            let body = timeout(self.patience, read_body(response, LONGEST_ERROR)).await.unwrap_or_default();
            return Err(Refusal::of_response(status, &headers, &body).into());
        }
        match self.read(events(response)?, decoder).await {
            // What is lost after the last word of a reply is only its count of tokens.
            Ok(()) | Err(Failure::Cut(_) | Failure::Stalled(_)) if decoder.is_whole() => Ok(()),
            Ok(()) => Err(Failure::Cut("the stream ended".into())),
            Err(failure) => Err(failure),
        }
    }

    async fn read(&self, mut events: Events, decoder: &mut dyn Decoder) -> Result<(), Failure> {
        let mut last_progress = Instant::now();
        let mut began = false;
        loop {
            let left = self.patience.saturating_sub(last_progress.elapsed());
            let next = timeout(left, events.try_next()).await.map_err(|_| Failure::Stalled(self.patience))?;
            let Some(data) = next?.filter(|data| data.trim() != "[DONE]") else { return Ok(()) };
            let event: Value = serde_json::from_str(&data).map_err(|error| Failure::Garbled(error.to_string()))?;
            if let Some(refusal) = Refusal::of_event(&event, began) {
                return Err(refusal.into());
            }
            match decoder.feed(event) {
                Progress::Idle => {}
                Progress::Moved => {
                    last_progress = Instant::now();
                    began = true;
                }
                Progress::Done => return Ok(()),
            }
        }
    }

    /// The JSON at `path` on the same server, if it comes promptly.
    pub async fn look_up(&self, path: &str) -> Option<Value> {
        let request = self.client().await.ok()?.get(self.url.join(path).ok()?).headers(self.headers.clone());
        request.timeout(Duration::from_secs(5)).send().await.ok()?.json().await.ok()
    }

    /// What the engine is told of `failure`, with no key in it.
    pub fn explain(&self, model: &str, failure: Failure) -> ModelError {
        let place = format!("{model} at {}", self.url.origin().ascii_serialization());
        let secrets = Secrets::new([], self.access.secrets(&self.provider));
        failure.explain(&place, &self.access.key_variable(&self.provider), &secrets)
    }

    async fn client(&self) -> Result<&Client, Failure> {
        let build = || net::build_client(&self.url, &self.access.env);
        self.client.get_or_try_init(build).await.map_err(|error| Failure::Insecure(net::cause(&*error)))
    }
}

/// Where requests go, given a base address as people type it: with or without `/v1` and the format's own path.
fn address(base: &str, format: Format) -> Result<Url, &'static str> {
    if base.is_empty() {
        return Err(
            "no address is known: add --base-url http://HOST:PORT/v1, or `url` under `providers` in the config",
        );
    }
    let url = Url::parse(base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
    let mut url = url.ok_or("its address must be a URL such as http://localhost:8080/v1")?;
    let last = match format {
        Format::Chat => "/chat/completions",
        Format::Responses => "/responses",
        Format::Anthropic => "/messages",
    };
    let path = url.path().trim_end_matches('/').trim_end_matches(last);
    // Anthropic's own clients take the address without its version.
    let unversioned = path.is_empty() || (format == Format::Anthropic && !path.ends_with("/v1"));
    url.set_path(&format!("{path}{}{last}", if unversioned { "/v1" } else { "" }));
    Ok(url)
}

type Events = BoxStream<'static, Result<String, Failure>>;

/// The data of each event. Plain JSON, as from a server that ignores `stream` or fails under a 200, is one event.
fn events(response: reqwest::Response) -> Result<Events, Failure> {
    let kind = response.headers().get(CONTENT_TYPE).and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    if kind.starts_with("text/html") {
        return Err(Failure::WebPage);
    }
    if kind.starts_with("application/json") {
        return Ok(stream::once(read_body(response, LONGEST)).map(Ok).boxed());
    }
    let mut size = 0;
    let bytes = response.bytes_stream().map(move |chunk| {
        let chunk = chunk.map_err(std::io::Error::other)?;
        size += chunk.len();
        if size > LONGEST { Err(std::io::Error::other("it was longer than 128 MiB")) } else { Ok(chunk) }
    });
    let events = SseStream::from_bytes_stream(bytes).map_err(|error| Failure::Cut(net::cause(&error)));
    Ok(events.try_filter_map(|event| async { Ok(event.data.filter(|data| !data.trim().is_empty())) }).boxed())
}

/// As much of the body as arrives, up to about `limit` bytes.
async fn read_body(mut response: reqwest::Response, limit: usize) -> String {
    let mut body = Vec::new();
    while body.len() < limit
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    String::from_utf8_lossy(&body).into_owned()
}
