//! What the user's config may say about a provider.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::time::Duration;

use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use crate::model::Prices;

/// One entry under `providers:`. Under a preset's name, it changes only what it mentions.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Provider {
    /// The base address, such as `http://localhost:8080/v1`.
    pub url: Option<String>,
    /// What the server speaks; by default Chat Completions.
    pub format: Option<Format>,
    /// The variable that must hold the key. By default the key is in `NAME_API_KEY`.
    pub key_variable: Option<String>,
    /// More headers for each request.
    pub headers: BTreeMap<String, String>,
    /// How long a reply may make no progress before it counts as stalled.
    #[serde(deserialize_with = "patience")]
    pub patience: Option<Duration>,
    /// The window of its models, in tokens.
    pub window: Option<NonZeroU64>,
    /// The most tokens in one reply of its models.
    pub max_output: Option<NonZeroU64>,
    /// The prices of its models.
    #[serde(deserialize_with = "prices")]
    pub prices: Option<Prices>,
    /// The same three settings for single models, by the name after the slash.
    pub models: BTreeMap<String, ModelSettings>,
}

impl Provider {
    pub(super) fn for_all_models(&self) -> ModelSettings {
        ModelSettings { window: self.window, max_output: self.max_output, prices: self.prices }
    }
}

impl std::fmt::Debug for Provider {
    /// Leaves out the address and the headers, which may hold credentials.
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.debug_struct("Provider").field("format", &self.format).field("models", &self.models).finish_non_exhaustive()
    }
}

/// What the user knows better than the catalogue about one model.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ModelSettings {
    /// Its window, in tokens.
    pub window: Option<NonZeroU64>,
    /// The most tokens in one reply.
    pub max_output: Option<NonZeroU64>,
    /// Its prices.
    #[serde(deserialize_with = "prices")]
    pub prices: Option<Prices>,
}

/// A wire format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Format {
    /// OpenAI's Chat Completions, which most servers speak.
    Chat,
    /// OpenAI's Responses.
    Responses,
    /// Anthropic's Messages.
    Anthropic,
}

fn patience<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let text = String::deserialize(from)?;
    match crate::text::parse_duration(&text) {
        Some(time) if !time.is_zero() => Ok(Some(time)),
        _ => Err(D::Error::custom(format!("`{text}` is not a length of time such as `90s` or `10m`"))),
    }
}

fn prices<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Prices>, D::Error> {
    #[derive(Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        input: f64,
        output: f64,
        cache_read: Option<f64>,
        cache_write: Option<f64>,
    }
    let Written { input, output, cache_read, cache_write } = Written::deserialize(from)?;
    let cache_read = cache_read.unwrap_or(input);
    let cache_write = cache_write.unwrap_or(input);
    if [input, output, cache_read, cache_write].iter().all(|price| price.is_finite() && *price >= 0.0) {
        Ok(Some(Prices { input, output, cache_read, cache_write }))
    } else {
        Err(D::Error::custom("a price is in dollars per million tokens, and is 0 or more"))
    }
}
