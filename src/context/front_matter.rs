//! The front matter of a `SKILL.md`. It is meant to be YAML, but other clients forgive much, and skills in the wild
//! rely on that. So only the entries that nac uses have to make sense, and even those may be plain text.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::yaml;

#[derive(Deserialize)]
pub(super) struct FrontMatter {
    #[serde(alias = "Name")]
    pub name: Option<String>,
    #[serde(alias = "Description")]
    pub description: Option<String>,
    #[serde(alias = "disable-model-invocation")]
    disable_model_invocation: Option<String>,
}

impl FrontMatter {
    /// The front matter of `source` and the text after it, if the first line that is not blank opens one.
    pub fn split(source: &str) -> Option<(Self, String)> {
        let lines: Vec<_> = source.trim_start().lines().collect();
        let is_rule = |line: &&str| line.trim_end() == "---";
        let (_, rest) = lines.split_first().filter(|(first, _)| is_rule(first))?;
        let closing = rest.iter().position(is_rule)?;
        let header = &rest[..closing];
        let front = yaml::parse(Path::new(""), &header.join("\n")).unwrap_or_else(|_| Self::entry_by_entry(header));
        Some((front, rest[closing + 1..].join("\n").trim().into()))
    }

    /// Whether only the user may choose the skill.
    pub fn is_manual(&self) -> bool {
        self.disable_model_invocation.as_deref().and_then(yaml::boolean).unwrap_or(false)
    }

    fn entry_by_entry(header: &[&str]) -> Self {
        let entries: Vec<_> = header.chunk_by(|_, next| !begins_entry(next)).map(|lines| lines.join("\n")).collect();
        let value = |key: &str| entries.iter().find_map(|entry| value_of(entry, key));
        Self {
            name: value("name"),
            description: value("description"),
            disable_model_invocation: value("disable-model-invocation"),
        }
    }
}

/// Whether `line` begins with a key, or is a comment between entries.
fn begins_entry(line: &str) -> bool {
    let is_key = |key: &str| key.chars().all(|sign| sign.is_alphanumeric() || "-_.".contains(sign));
    line.starts_with('#') || line.split_once(':').is_some_and(|(key, _)| is_key(key))
}

/// The value of `entry` if its key is `key`: as YAML reads it, or else as it stands.
fn value_of(entry: &str, key: &str) -> Option<String> {
    let (own_key, written) = entry.split_once(':')?;
    if !own_key.replace('_', "-").eq_ignore_ascii_case(key) {
        return None;
    }
    match yaml::parse::<BTreeMap<String, String>>(Path::new(""), entry) {
        Ok(parsed) => parsed.into_values().next(),
        Err(_) => Some(written.trim().trim_start_matches(['|', '>']).trim().into()),
    }
}
