//! `nac models`: the providers, and the catalogue of windows and prices.

use anyhow::Result;
use nac::model::Prices;
use nac::providers::{Available, CATALOGUE_SOURCE, Listing};
use nac::text;
use serde_json::json;

use super::print::{self, DIM, GOOD, PLAIN, paint};
use crate::frontend::Places;

#[derive(clap::Args)]
pub struct ModelsArgs {
    /// List the models whose names hold this [default: each provider's default model]
    word: Option<String>,
    /// List every model
    #[arg(long, short, conflicts_with = "word")]
    all: bool,
    /// Download current windows and prices first
    #[arg(long)]
    refresh: bool,
    /// Refresh from this address or file of genai-prices data
    #[arg(long, value_name = "SOURCE", requires = "refresh", default_value = CATALOGUE_SOURCE)]
    from: String,
    /// Print JSON, with every model unless a word is given
    #[arg(long)]
    json: bool,
}

pub async fn models(ModelsArgs { word, all, refresh, from, json }: ModelsArgs, places: &Places) -> Result<u8> {
    let providers = places.runtime()?.providers();
    if refresh {
        print::err(format_args!("The catalogue now lists {} models.", providers.refresh(&from).await?));
    }
    let available = providers.available();
    let (date, mut listings) = providers.listings();
    let total = listings.len();
    let overview = word.is_none() && !all && !json;
    let wanted = word.unwrap_or_default().to_lowercase();
    let is_default = |name: &String| available.iter().any(|provider| provider.default_model.as_ref() == Some(name));
    listings.retain(|it| if overview { is_default(&it.name) } else { it.name.to_lowercase().contains(&wanted) });
    if json {
        print::json(&json!({"date": date, "providers": available, "models": listings}));
        return Ok(0);
    }
    if overview {
        print::out(paint(DIM, format_args!("{:12}  KEY", "PROVIDER")));
        available.iter().for_each(|provider| print::out(key(provider)));
        print::out("");
    }
    match listings.iter().map(|listing| listing.name.len()).max() {
        None => print::err("No listed model has that in its name. One that is not listed can still be used."),
        Some(width) => {
            let heading = if overview { "DEFAULT MODEL" } else { "MODEL" };
            print::out(paint(DIM, row(heading, width, ["WINDOW", "INPUT", "CACHED", "OUTPUT"].map(String::from))));
            listings.iter().for_each(|listing| print::out(paint(PLAIN, rows(listing, width))));
        }
    }
    let note = format!("Prices are per million tokens, from genai-prices as of {date}. All {total}: nac models --all");
    print::err(paint(DIM, note));
    Ok(0)
}

fn key(provider: &Available) -> String {
    let (style, state) = match (provider.has_key, provider.needs_key) {
        (true, _) => (GOOD, "is set"),
        (false, true) => (PLAIN, "is not set"),
        (false, false) => (PLAIN, "is optional"),
    };
    paint(style, format_args!("{:12}  {} {state}", provider.name, provider.key_variable))
}

/// A model's row, and one for each further tier of its prices.
fn rows(Listing { name, window, tariff, .. }: &Listing, width: usize) -> String {
    let cells = |window: String, prices: Option<Prices>| {
        let prices = prices.map(|prices| [prices.input, prices.cache_read, prices.output].map(text::dollars));
        let [input, cached, output] = prices.unwrap_or(["unknown"; 3].map(String::from));
        [window, input, cached, output]
    };
    let first = cells(window.map_or("unknown".into(), text::count), tariff.as_ref().map(|tariff| tariff.base));
    let tiers = tariff.iter().flat_map(|tariff| &tariff.tiers);
    let tiers = tiers.map(|tier| row("", width, cells(format!("> {}", text::count(tier.above)), Some(tier.prices))));
    std::iter::once(row(name, width, first)).chain(tiers).collect::<Vec<_>>().join("\n")
}

fn row(name: &str, width: usize, cells: [String; 4]) -> String {
    format!("{name:width$}{}", cells.map(|cell| format!("  {cell:>8}")).concat())
}
