//! Making the catalogue from the data of Pydantic's genai-prices (MIT licence).
//!
//! Where the source gives a model several prices, by the hour of the day or from a later date, the highest is taken.

use std::collections::{BTreeMap, BTreeSet};
use std::error::Error;
use std::time::{Duration, SystemTime};

use reqwest::Url;
use serde_json::Value;

use super::listing::{Tier, dearer};
use super::table::{FILE, undated, write_line};
use crate::disk;
use crate::model::Prices;
use crate::net;
use crate::providers::access::Access;
use crate::providers::presets::PRESETS;

/// Where genai-prices publishes its current data.
pub const CATALOGUE_SOURCE: &str = "https://genai-prices.pydantic.dev/v1/prices";

/// Words in the names of models that cannot work in a conversation of text and tools.
const NOT_FOR_AGENTS: [&str; 11] =
    ["audio", "embed", "image", "live", "moderation", "realtime", "search", "transcribe", "tts", "whisper", ":batch"];

/// Writes the catalogue into nac's home, and counts its models.
pub(in crate::providers) async fn refresh(from: &str, access: &Access) -> Result<usize, String> {
    try_refresh(from, access).await.map_err(|error| net::cause(&*error))
}

async fn try_refresh(from: &str, access: &Access) -> Result<usize, Box<dyn Error + Send + Sync>> {
    let data: Value = match Url::parse(from) {
        Ok(url) => {
            let client = net::build_client(&url, &access.env).await?;
            client.get(url).timeout(Duration::from_secs(60)).send().await?.error_for_status()?.json().await?
        }
        Err(_) => serde_json::from_slice(&tokio::fs::read(access.directory.join(from)).await?)?,
    };
    let today = &humantime::format_rfc3339(SystemTime::now()).to_string()[..10];
    let lines = lines(data.get("providers").unwrap_or(&data), today);
    if lines.is_empty() {
        return Err("it lists no prices in the form of genai-prices".into());
    }
    let table: String = lines.values().map(String::as_str).collect();
    let text = format!("# {today}, generated from https://github.com/pydantic/genai-prices (MIT licence)\n{table}");
    let path = access.home.join(FILE);
    tokio::task::spawn_blocking(move || disk::replace(&path, text.as_bytes())).await??;
    Ok(lines.len())
}

/// Each model's line, by its name in lower case.
fn lines(providers: &Value, today: &str) -> BTreeMap<String, String> {
    let mut lines = BTreeMap::new();
    for preset in PRESETS {
        let Some((id, prefix)) = preset.listed_as else { continue };
        let models =
            items(providers).filter(|provider| provider["id"] == id).flat_map(|provider| items(&provider["models"]));
        for model in models.filter(|model| model["deprecated"] != true) {
            let Some(tiers) = tiers(&model["prices"], today) else { continue };
            let wanted = |name: &&str| {
                let suits = !NOT_FOR_AGENTS.iter().any(|word| name.contains(word));
                suits && name.starts_with(prefix) && !name.contains(char::is_whitespace)
            };
            for name in names(model).into_iter().filter(wanted) {
                let name = format!("{}/{name}", preset.name);
                // As in the source, the first model that matches a name has it.
                lines
                    .entry(name.to_lowercase())
                    .or_insert_with(|| write_line(&name, model["context_window"].as_u64(), &tiers));
            }
        }
    }
    lines
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// A model's id and the names that its `match` spells out, but for those that a look-up does not need.
fn names(model: &Value) -> Vec<&str> {
    let id = model["id"].as_str();
    let clauses = items(&model["match"]["or"]).chain([&model["match"]]);
    let spelled = clauses.filter_map(|clause| clause["equals"].as_str());
    let all: Vec<_> = id.into_iter().chain(id.and_then(|id| id.strip_suffix("-latest"))).chain(spelled).collect();
    // Servers that put a vendor before a model's name know it by no other.
    let vendor = all.iter().any(|name| name.contains('/'));
    let needed = |name: &&str| name.contains('/') == vendor && !undated(name).is_some_and(|name| all.contains(&name));
    all.iter().copied().filter(needed).collect()
}

/// The tiers of the prices that hold today or later.
fn tiers(prices: &Value, today: &str) -> Option<Vec<Tier>> {
    let mut sheets = if prices.is_object() { vec![prices] } else { Vec::new() };
    for conditional in items(prices) {
        let constraint = &conditional["constraint"];
        if constraint.is_null() || constraint["start_date"].as_str().is_some_and(|start| start <= today) {
            sheets.clear();
        }
        sheets.push(&conditional["prices"]);
    }
    let fields = ["input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok"];
    let listed = sheets.iter().flat_map(|sheet| fields.iter().flat_map(|field| items(&sheet[field]["tiers"])));
    let starts: BTreeSet<u64> = listed.filter_map(|tier| tier["start"].as_u64()).chain([0]).collect();
    let tier = |above: u64| {
        let all: Vec<_> = sheets.iter().map(|sheet| sheet_prices(sheet, above)).collect::<Option<_>>()?;
        Some(Tier { above, prices: all.into_iter().reduce(dearer)? })
    };
    starts.into_iter().map(tier).collect()
}

/// What one sheet charges for a prompt of more than `above` tokens.
fn sheet_prices(sheet: &Value, above: u64) -> Option<Prices> {
    let input = price(&sheet["input_mtok"], above)?;
    let output = price(&sheet["output_mtok"], above)?;
    let cache_read = price(&sheet["cache_read_mtok"], above).unwrap_or(input);
    // Some list for a write only what it costs on top of the input.
    let cache_write = price(&sheet["cache_write_mtok"], above).unwrap_or(input).max(input);
    Some(Prices { input, output, cache_read, cache_write })
}

/// A plain or a tiered price, for a prompt of more than `above` tokens.
fn price(price: &Value, above: u64) -> Option<f64> {
    let reached = items(&price["tiers"]).filter(|tier| tier["start"].as_u64() <= Some(above));
    let tier = reached.max_by_key(|tier| tier["start"].as_u64());
    tier.map_or(price.get("base").unwrap_or(price), |tier| &tier["price"]).as_f64().filter(|price| *price >= 0.0)
}
