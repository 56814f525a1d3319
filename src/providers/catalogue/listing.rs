//! One model's window and prices.

use serde::Serialize;

use crate::model::{ModelInfo, Prices, Usage};
use crate::providers::config::ModelSettings;

/// What is known of a model.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// `PROVIDER/NAME`.
    pub name: String,
    /// Its window, in tokens.
    pub window: Option<u64>,
    /// The most tokens in one reply.
    pub max_output: Option<u64>,
    /// Its prices; `None` is unknown, not free.
    pub tariff: Option<Tariff>,
}

/// A model's prices, which may rise with the length of the prompt.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tariff {
    /// The prices of short prompts.
    pub base: Prices,
    /// The prices of longer ones, in ascending order.
    pub tiers: Vec<Tier>,
}

/// The prices of every token of a call whose prompt is long.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Tier {
    /// The tokens that the prompt must exceed.
    pub above: u64,
    /// The prices.
    pub prices: Prices,
}

impl Tariff {
    pub(in crate::providers) fn flat(base: Prices) -> Self {
        Self { base, tiers: Vec::new() }
    }

    /// What one call costs.
    pub(in crate::providers) fn cost(&self, usage: &Usage) -> f64 {
        self.tiers.iter().rfind(|tier| usage.prompt() > tier.above).map_or(self.base, |tier| tier.prices).cost(usage)
    }

    /// Prices that no call exceeds, for the budget's worst cases.
    pub(in crate::providers) fn highest(&self) -> Prices {
        self.tiers.iter().map(|tier| tier.prices).fold(self.base, dearer)
    }
}

/// The higher of each price.
pub(super) fn dearer(a: Prices, b: Prices) -> Prices {
    Prices {
        input: a.input.max(b.input),
        output: a.output.max(b.output),
        cache_read: a.cache_read.max(b.cache_read),
        cache_write: a.cache_write.max(b.cache_write),
    }
}

impl Listing {
    /// What the engine is told. Where the size of replies is unknown, it is one that models with this window allow.
    pub(in crate::providers) fn info(&self) -> ModelInfo {
        let unknown = ModelInfo::named(&self.name);
        let window = self.window.unwrap_or(unknown.window);
        let max_output = self.max_output.unwrap_or((window / 8).clamp((window / 4).min(4_096), 32_000));
        ModelInfo { window, max_output, prices: self.tariff.as_ref().map(Tariff::highest), ..unknown }
    }

    /// Lays what the user says over what is known.
    pub(in crate::providers) fn overlay(&mut self, settings: &ModelSettings) {
        if let Some(window) = settings.window {
            self.window = Some(window.into());
        }
        if let Some(max_output) = settings.max_output {
            self.max_output = Some(max_output.into());
        }
        if let Some(prices) = settings.prices {
            self.tariff = Some(Tariff::flat(prices));
        }
    }
}
