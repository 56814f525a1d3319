//! `nac models`: the providers, and the catalogue of windows and prices.

use anyhow::Result;
use nac::model::Prices;
use nac::providers::{Available, CATALOGUE_SOURCE, Listing};
use nac::text;
use serde_json::json;

use super::print::{self, DIM, GOOD, PLAIN, paint};
use crate::frontend::Folders;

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

pub async fn models(ModelsArgs { word, all, refresh, from, json }: ModelsArgs, folders: &Folders) -> Result<u8> {
    let providers = folders.runtime()?.providers();
    if refresh {
        print::err(format_args!("The catalogue now lists {} models.", providers.refresh(&from).await?));
    }
    let available = providers.available();
    let (date, mut listings) = providers.listings();
    let total = listings.len();
    let overview = word.is_none() && !all && !json;
    let wanted = word.unwrap_or_default().to_lowercase();
    let is_default = |name: &String| available.iter().any(|provider| provider.default_model.as_ref() == Some(name));
    if overview {
        listings.retain(|listing| is_default(&listing.name));
    } else {
        listings.retain(|listing| listing.name.to_lowercase().contains(&wanted));
    }
    if json {
        print::json(&json!({"date": date, "providers": available, "models": listings}));
        return Ok(0);
    }
    if overview {
        print::out(paint(DIM, format_args!("{:12}  KEY", "PROVIDER")));
        for provider in &available {
            print::out(key_row(provider));
        }
        print::out("");
    }
    match listings.iter().map(|listing| listing.name.len()).max() {
        None => print::err("No listed model has that in its name. One that is not listed can still be used."),
        Some(width) => {
            let heading = if overview { "DEFAULT MODEL" } else { "MODEL" };
            print::out(paint(DIM, row(heading, width, ["WINDOW", "INPUT", "CACHED", "OUTPUT"])));
            for listing in &listings {
                print::out(paint(PLAIN, model_rows(listing, width)));
            }
        }
    }
    let note = format!("Prices are per million tokens, from genai-prices as of {date}. All {total}: nac models --all");
    print::err(paint(DIM, note));
    Ok(0)
}

fn key_row(provider: &Available) -> String {
    let style = if provider.has_key { GOOD } else { PLAIN };
    let state = if provider.has_key {
        "is set"
    } else if provider.needs_key {
        "is not set"
    } else {
        "is optional"
    };
    paint(style, format_args!("{:12}  {} {state}", provider.name, provider.key_variable))
}

/// A model's row, and one for each further tier of its prices.
fn model_rows(Listing { name, window, tariff, .. }: &Listing, width: usize) -> String {
    let window = window.map_or("unknown".into(), text::count);
    let Some(tariff) = tariff else {
        return row(name, width, [&window, "unknown", "unknown", "unknown"]);
    };
    let mut rows = vec![price_row(name, width, &window, tariff.base)];
    for tier in &tariff.tiers {
        let above = format!("> {}", text::count(tier.above));
        rows.push(price_row("", width, &above, tier.prices));
    }
    rows.join("\n")
}

fn price_row(name: &str, width: usize, window: &str, prices: Prices) -> String {
    let input = text::dollars(prices.input);
    let cached = text::dollars(prices.cache_read);
    let output = text::dollars(prices.output);
    row(name, width, [window, &input, &cached, &output])
}

fn row(name: &str, width: usize, cells: [&str; 4]) -> String {
    let mut row = format!("{name:width$}");
    for cell in cells {
        row += &format!("  {cell:>8}");
    }
    row
}
