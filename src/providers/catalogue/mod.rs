//! The windows and prices of known models.
//!
//! The catalogue is a table with a model on each line: its name, its window or `-`, and for each price tier
//! `ABOVE:INPUT/OUTPUT/CACHE_READ/CACHE_WRITE`. A run looks up a few names, so only their lines are ever parsed.

mod source;

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;

pub use source::CATALOGUE_SOURCE;
pub(super) use source::refresh;

use crate::model::{ModelInfo, Prices, Usage};

const EMBEDDED: &str = include_str!("models.tsv");

/// The name of a refreshed catalogue in nac's home.
const FILE: &str = "models.tsv";

/// What is known of a model.
#[derive(Debug, Clone, PartialEq, Serialize)]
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
pub struct Tariff {
    /// The prices of short prompts.
    pub base: Prices,
    /// The prices of longer ones, in ascending order.
    pub tiers: Vec<Tier>,
}

/// The prices of every token of a call whose prompt is long.
#[derive(Debug, Clone, Copy, PartialEq, Serialize)]
pub struct Tier {
    /// The tokens that the prompt must exceed.
    pub above: u64,
    /// The prices.
    pub prices: Prices,
}

impl Tariff {
    pub(super) fn flat(base: Prices) -> Self {
        Self { base, tiers: Vec::new() }
    }

    /// What one call costs.
    pub(super) fn cost(&self, usage: &Usage) -> f64 {
        self.tiers.iter().rfind(|tier| usage.prompt() > tier.above).map_or(self.base, |tier| tier.prices).cost(usage)
    }

    /// Prices that no call exceeds, for the budget's worst cases.
    pub(super) fn highest(&self) -> Prices {
        self.tiers.iter().map(|tier| tier.prices).fold(self.base, dearer)
    }
}

fn dearer(a: Prices, b: Prices) -> Prices {
    Prices {
        input: a.input.max(b.input),
        output: a.output.max(b.output),
        cache_read: a.cache_read.max(b.cache_read),
        cache_write: a.cache_write.max(b.cache_write),
    }
}

impl Listing {
    /// What the engine is told. Where the size of replies is unknown, it is one that models with this window allow.
    pub(super) fn info(&self) -> ModelInfo {
        let unknown = ModelInfo::named(&self.name);
        let window = self.window.unwrap_or(unknown.window);
        let max_output = self.max_output.unwrap_or((window / 8).clamp((window / 4).min(4_096), 32_000));
        ModelInfo { window, max_output, prices: self.tariff.as_ref().map(Tariff::highest), ..unknown }
    }

    fn parse(line: &str) -> Option<Self> {
        let tier = |field: &str| {
            let (above, prices) = field.split_once(':')?;
            let prices: Vec<f64> = prices.split('/').map(|price| price.parse().ok()).collect::<Option<_>>()?;
            let [input, output, cache_read, cache_write] = prices.try_into().ok()?;
            Some(Tier { above: above.parse().ok()?, prices: Prices { input, output, cache_read, cache_write } })
        };
        let mut fields = line.split('\t');
        let name = fields.next()?.to_owned();
        let window = fields.next()?.parse().ok();
        let base = tier(fields.next()?)?.prices;
        let tariff = Tariff { base, tiers: fields.map(tier).collect::<Option<_>>()? };
        Some(Self { name, window, max_output: None, tariff: Some(tariff) })
    }
}

fn line(name: &str, window: Option<u64>, tiers: &[Tier]) -> String {
    let tiers = tiers.iter().map(|Tier { above, prices: Prices { input, output, cache_read, cache_write } }| {
        format!("\t{above}:{input}/{output}/{cache_read}/{cache_write}")
    });
    format!("{name}\t{}{}\n", window.map_or("-".into(), |window| window.to_string()), tiers.collect::<String>())
}

pub(super) struct Catalogue(Cow<'static, str>);

impl Catalogue {
    /// The embedded catalogue or a refreshed one, whichever is newer.
    pub fn load(home: &Path) -> Self {
        let embedded = Self(EMBEDDED.into());
        let refreshed = std::fs::read_to_string(home.join(FILE)).map(|text| Self(text.into()));
        refreshed.ok().filter(|refreshed| refreshed.date() >= embedded.date()).unwrap_or(embedded)
    }

    /// The day on which it was made, with which it opens.
    pub fn date(&self) -> &str {
        self.0.strip_prefix("# ").and_then(|rest| rest.get(..10)).unwrap_or_default()
    }

    pub fn listings(&self) -> impl Iterator<Item = Listing> {
        self.0.lines().filter_map(Listing::parse)
    }

    /// What is known of `name`, which may be nothing. A dated snapshot that is not listed is taken for its model.
    pub fn find(&self, name: &str) -> Listing {
        let listed = |name: &str| {
            let is_it = |line: &&str| line.split('\t').next().is_some_and(|it| it.eq_ignore_ascii_case(name));
            self.0.lines().find(is_it).and_then(Listing::parse)
        };
        let (window, tariff) =
            listed(name).or_else(|| listed(undated(name)?)).map_or((None, None), |it| (it.window, it.tariff));
        Listing { name: name.to_owned(), window, max_output: None, tariff }
    }
}

/// `name` without the `-20260131` or `-2026-01-31` that it ends in, if it does.
fn undated(name: &str) -> Option<&str> {
    let is_date = |digits: String| digits.len() == 8 && digits.bytes().all(|digit| digit.is_ascii_digit());
    name.match_indices("-20").find(|(at, _)| is_date(name[*at..].replace('-', ""))).map(|(at, _)| &name[..at])
}
