//! A model behind a server: one request out, one whole reply back.

use std::sync::OnceLock;

use async_trait::async_trait;

use super::catalogue::{Listing, Tariff};
use super::endpoint::Endpoint;
use super::failure::Failure;
use super::presets::Quirk;
use super::wire::{self, Dialect};
use crate::model::{Model, ModelError, ModelInfo, Request, Response, Stop, Usage};

pub(super) struct Served {
    info: ModelInfo,
    tariff: Option<Tariff>,
    dialect: Dialect,
    endpoint: Endpoint,
    /// The window of a server that [`Quirk::Truncates`], once it has told.
    loaded_window: OnceLock<u64>,
}

impl Served {
    pub fn new(endpoint: Endpoint, name: &str, listing: Listing, effort: Option<String>) -> Self {
        let info = listing.info();
        let host = endpoint.url.host_str().unwrap_or_default();
        let dialect = Dialect {
            format: endpoint.format,
            author: info.name.clone(),
            model: name.to_owned(),
            effort,
            quirk: endpoint.quirk,
            hosted_by_openai: host == "api.openai.com" || host.ends_with(".azure.com"),
            pays_for_cache_writes: info.prices.is_some_and(|prices| prices.cache_write > prices.input),
        };
        Self { info, tariff: listing.tariff, dialect, endpoint, loaded_window: OnceLock::new() }
    }

    async fn attempt(&self, request: Request<'_>) -> Result<Response, Failure> {
        let (body, mut decoder) = wire::encode(&self.dialect, &request);
        let size = body.len() as u64;
        self.check_fits(size)?;
        self.endpoint.exchange(body, request.cache_key, &mut *decoder).await?;
        self.learn_window().await;
        self.check_fits(size)?;

        let mut response = decoder.finish(&mut wire::CallIds::after(request.messages));
        if response.stop != Stop::Done {
            // Calls that will not run get no results, and a history may not hold a call without one.
            response.reply.calls.clear();
            response.reply.raw = None;
        }
        if response.usage.prompt() == 0 {
            // Half a count would pass for the whole; with none, the engine estimates.
            response.usage = Usage::default();
        } else if let (None, Some(tariff)) = (response.cost, &self.tariff) {
            response.cost = Some(tariff.cost(&response.usage));
        }
        Ok(response)
    }

    /// Ollama lists a model's window only while it has the model loaded, so this follows a reply.
    async fn learn_window(&self) {
        if self.dialect.quirk != Some(Quirk::Truncates) || self.loaded_window.get().is_some() {
            return;
        }
        if let Some(window) = self.ask_window().await {
            self.loaded_window.get_or_init(|| window);
        }
    }

    async fn ask_window(&self) -> Option<u64> {
        let running = self.endpoint.look_up("../../api/ps").await?;
        let untagged = |name: &str| name.trim_end_matches(":latest").to_lowercase();
        let wanted = Some(untagged(&self.dialect.model));
        let models = running["models"].as_array()?;
        let model = models.iter().find(|model| model["name"].as_str().map(untagged) == wanted)?;
        model["context_length"].as_u64().filter(|window| *window > 0)
    }

    fn check_fits(&self, bytes: u64) -> Result<(), Failure> {
        match self.loaded_window.get() {
            Some(&window) if bytes / 4 > window - window / 8 => Err(Failure::WouldTruncate(window)),
            _ => Ok(()),
        }
    }
}

#[async_trait]
impl Model for Served {
    fn info(&self) -> &ModelInfo {
        &self.info
    }

    async fn call(&self, request: Request<'_>) -> Result<Response, ModelError> {
        self.attempt(request).await.map_err(|failure| self.endpoint.explain(&self.info.name, failure))
    }
}
