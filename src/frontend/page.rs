//! Lists in pages, so that no result fills the client's context.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// The most bytes of one text, and about those of a page.
pub const LONGEST_TEXT: usize = 20_000;
const DEFAULT_LIMIT: usize = 20;
const MAX_LIMIT: usize = 200;

#[derive(Clone, Copy, Deserialize, JsonSchema)]
pub struct Paging {
    /// How many to skip; -N starts N before the end.
    offset: Option<i64>,
    /// At most this many; 20 by default.
    limit: Option<usize>,
}

impl Paging {
    /// A page of `items` under `key`, with how many there are and where the next page starts.
    pub fn of<T>(self, key: &str, items: &[T], show: impl FnMut(&T) -> Value) -> Value {
        let skip = self.offset.unwrap_or_default();
        let distance = (skip.unsigned_abs() as usize).min(items.len());
        let start = if skip < 0 { items.len() - distance } else { distance };
        let mut shown = Vec::new();
        let mut bytes = 0;
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT).clamp(1, MAX_LIMIT);
        for item in items[start..].iter().take(limit).map(show) {
            bytes += item.to_string().len();
            if bytes > LONGEST_TEXT && !shown.is_empty() {
                break;
            }
            shown.push(item);
        }
        let end = start + shown.len();
        let next = if end < items.len() { Some(end) } else { None };
        json!({key: shown, "total": items.len(), "next_offset": next})
    }
}
