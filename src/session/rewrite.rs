//! Changes the text in what a journal stores, and nothing of its shape.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// A weak password may be an ordinary word, so the format's own words and the paths that a resume depends on are
/// left alone.
const KEPT: &[&str] =
    &["event", "step", "from", "speaker", "ending", "change", "verdict", "status", "directory", "settings"];

/// `stored`, with `change` done to each text in it.
pub(super) fn rewrite<T: Serialize + DeserializeOwned>(
    stored: &T,
    change: &dyn Fn(&mut String),
) -> serde_json::Result<T> {
    let mut tree = serde_json::to_value(stored)?;
    visit(&mut tree, change, false);
    serde_json::from_value(tree)
}

/// In data that is `foreign`, such as a plugin's, the keys are text too and mean nothing to nac.
fn visit(tree: &mut Value, change: &dyn Fn(&mut String), foreign: bool) {
    match tree {
        Value::String(text) => change(text),
        Value::Array(items) => items.iter_mut().for_each(|item| visit(item, change, foreign)),
        Value::Object(fields) => {
            for (mut key, mut field) in std::mem::take(fields) {
                if foreign {
                    change(&mut key);
                }
                if foreign || !KEPT.contains(&key.as_str()) {
                    visit(&mut field, change, foreign || matches!(key.as_str(), "value" | "params"));
                }
                fields.insert(key, field);
            }
        }
        _ => {}
    }
}
