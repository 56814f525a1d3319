//! Where a provider's key and address come from.

use std::collections::BTreeMap;
use std::path::PathBuf;

use super::config::Provider;
use super::presets::Preset;
use crate::secrets;

/// What the user has given nac to reach models with.
#[derive(Clone, Default)]
pub struct Access {
    /// The caller's environment, for keys, addresses and proxies.
    pub env: BTreeMap<String, String>,
    /// Keys by provider. They come before those in the environment.
    pub keys: BTreeMap<String, String>,
    /// The `providers` of the user's config.
    pub custom: BTreeMap<String, Provider>,
    /// An address that stands in for the provider's own.
    pub base_url: Option<String>,
    /// Where a refreshed catalogue is kept.
    pub home: PathBuf,
    /// Where the path in `replay/FILE` starts.
    pub directory: PathBuf,
}

impl Access {
    fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub(super) fn key_variable(&self, provider: &str) -> String {
        let named = self.custom.get(provider).and_then(|custom| custom.key_variable.clone());
        named.unwrap_or_else(|| conventional(provider, "API_KEY"))
    }

    pub(super) fn key(&self, provider: &str) -> Option<&str> {
        self.keys.get(provider).map(|key| key.trim()).or_else(|| self.variable(&self.key_variable(provider)))
    }

    /// The address that the user chose for `provider`, if any.
    pub(super) fn url(&self, provider: &str) -> Option<&str> {
        let configured = self.custom.get(provider).and_then(|custom| custom.url.as_deref());
        // Whoever sets OPENAI_BASE_URL beside OPENAI_API_KEY holds a key for that server, not for OpenAI.
        self.base_url.as_deref().or(configured).or_else(|| self.variable(&conventional(provider, "BASE_URL")))
    }

    pub(super) fn needs_key(&self, provider: &str) -> bool {
        let named = self.custom.get(provider).is_some_and(|custom| custom.key_variable.is_some());
        named || (Preset::named(provider).is_hosted() && self.url(provider).is_none())
    }

    pub(super) fn secrets(&self, provider: &str) -> impl Iterator<Item = &str> {
        let headers = self.custom.get(provider).into_iter().flat_map(|custom| &custom.headers);
        let secret = headers.filter(|(name, value)| {
            name.to_lowercase().ends_with("authorization") || secrets::looks_secret(name, value)
        });
        // A server echoes the token without the `Bearer` before it.
        self.key(provider).into_iter().chain(secret.filter_map(|(_, value)| value.split_whitespace().next_back()))
    }
}

/// Such as `OPENAI_API_KEY`.
fn conventional(provider: &str, suffix: &str) -> String {
    format!("{}_{suffix}", provider.to_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_"))
}
