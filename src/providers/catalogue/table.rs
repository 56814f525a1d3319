//! The catalogue as it is stored: a table with a model on each line.
//!
//! A line has the model's name, its window or `-`, and for each price tier `ABOVE:INPUT/OUTPUT/CACHE_READ/CACHE_WRITE`.
//! A run looks up a few names, so only their lines are ever parsed.

use std::borrow::Cow;
use std::path::Path;

use super::listing::{Listing, Tariff, Tier};
use crate::model::Prices;

const EMBEDDED: &str = include_str!("models.tsv");

/// The name of a refreshed catalogue in nac's home.
pub(super) const FILE: &str = "models.tsv";

pub(in crate::providers) struct Catalogue(Cow<'static, str>);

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
        self.0.lines().filter_map(parse_line)
    }

    /// What is known of `name`, which may be nothing. A dated snapshot that is not listed is taken for its model.
    pub fn find(&self, name: &str) -> Listing {
        let listed = |name: &str| {
            let is_it = |line: &&str| line.split('\t').next().is_some_and(|first| first.eq_ignore_ascii_case(name));
            self.0.lines().find(is_it).and_then(parse_line)
        };
        let name = name.to_owned();
        match listed(&name).or_else(|| listed(undated(&name)?)) {
            Some(listing) => Listing { name, ..listing },
            None => Listing { name, window: None, max_output: None, tariff: None },
        }
    }
}

/// `name` without the `-20260131` or `-2026-01-31` that it ends in, if it does.
pub(super) fn undated(name: &str) -> Option<&str> {
    let is_date = |digits: String| digits.len() == 8 && digits.bytes().all(|digit| digit.is_ascii_digit());
    name.match_indices("-20").find(|(at, _)| is_date(name[*at..].replace('-', ""))).map(|(at, _)| &name[..at])
}

pub(super) fn write_line(name: &str, window: Option<u64>, tiers: &[Tier]) -> String {
    let window = window.map_or("-".into(), |window| window.to_string());
    let mut line = format!("{name}\t{window}");
    for Tier { above, prices } in tiers {
        let Prices { input, output, cache_read, cache_write } = prices;
        line += &format!("\t{above}:{input}/{output}/{cache_read}/{cache_write}");
    }
    line + "\n"
}

fn parse_line(line: &str) -> Option<Listing> {
    let mut fields = line.split('\t');
    let name = fields.next()?.to_owned();
    let window = fields.next()?.parse().ok();
    let base = parse_tier(fields.next()?)?.prices;
    let tariff = Tariff { base, tiers: fields.map(parse_tier).collect::<Option<_>>()? };
    Some(Listing { name, window, max_output: None, tariff: Some(tariff) })
}

fn parse_tier(field: &str) -> Option<Tier> {
    let (above, prices) = field.split_once(':')?;
    let prices: Vec<f64> = prices.split('/').map(|price| price.parse().ok()).collect::<Option<_>>()?;
    let [input, output, cache_read, cache_write] = prices.try_into().ok()?;
    Some(Tier { above: above.parse().ok()?, prices: Prices { input, output, cache_read, cache_write } })
}
