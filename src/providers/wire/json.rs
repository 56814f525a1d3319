//! Reads the JSON of events, in which any field may be missing or of another type.

use serde_json::Value;

pub(super) fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

pub(super) fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn count(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

/// Adds `more` to the string under `key`, and says whether there was any.
pub(super) fn append(object: &mut serde_json::Map<String, Value>, key: &str, more: &Value) -> bool {
    match (object.get_mut(key), more) {
        (Some(Value::String(text)), Value::String(more)) => text.push_str(more),
        (_, Value::String(_)) => {
            object.insert(key.to_owned(), more.clone());
        }
        _ => {}
    }
    !string(more).is_empty()
}
