//! Looks up providers and their models by name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

use super::access::Access;
use super::catalogue::{self, Catalogue, Listing};
use super::endpoint::Endpoint;
use super::error::Error;
use super::presets::{PRESETS, Preset};
use super::replay::Replay;
use super::served::Served;
use crate::job::{ModelChoice, Models};
use crate::model::Model;
use crate::text;

/// The provider whose models are files.
const REPLAY: &str = "replay";

/// The reasoning efforts that some model takes. Which of them a given one does is for its provider to say.
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// A provider, as `nac models` lists it.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Available {
    /// What comes before the slash in its models' names.
    pub name: String,
    /// Where its key is looked for.
    pub key_variable: String,
    /// Whether it refuses to work without a key.
    pub needs_key: bool,
    /// Whether there is one.
    pub has_key: bool,
    /// The model that its key alone would choose.
    pub default_model: Option<String>,
}

/// The presets and the user's own providers.
#[derive(Clone)]
pub struct Providers {
    access: Arc<Access>,
}

impl Providers {
    /// Reads nothing and reaches nothing yet.
    #[doc(hidden)]
    pub fn new(access: Access) -> Self {
        Self { access: Arc::new(access) }
    }

    /// The same, for a job with these `models`. Where some are served locally, [`Access::base_url`] is meant for those,
    /// and the others keep their addresses.
    pub(crate) fn for_job(&self, models: &Models) -> Self {
        let mut access = Access::clone(&self.access);
        let used = self.of(models);
        let local: Vec<_> = PRESETS.iter().filter(|preset| !preset.is_hosted() && used.contains(preset.name)).collect();
        if !local.is_empty()
            && let Some(url) = access.base_url.take()
        {
            for preset in local {
                access.custom.entry(preset.name.into()).or_default().url = Some(url.clone());
            }
        }
        Self::new(access)
    }

    /// The providers that serve `models`.
    pub(crate) fn of(&self, models: &Models) -> BTreeSet<String> {
        let choices = models.iter().filter_map(|(_, choice)| choice.as_ref());
        choices.filter_map(|choice| self.split(choice.name.trim()).ok()).map(|(provider, _)| provider).collect()
    }

    /// The model that `choice` names.
    pub fn model(&self, choice: &ModelChoice) -> Result<Arc<dyn Model>, Error> {
        let (provider, name) = self.split(choice.name.trim())?;
        let effort = choice.effort.as_ref().map(|effort| effort.to_lowercase());
        if let Some(effort) = effort.as_deref().filter(|effort| !EFFORTS.contains(effort)) {
            let fault = format!("`{effort}` is not a reasoning effort: {}", text::suggest(effort, EFFORTS));
            return Err(Error::Setting { provider, fault });
        }
        let listing = self.listing(&provider, name);
        if provider == REPLAY {
            return Ok(Arc::new(Replay::open(&self.access.directory.join(name), listing)?));
        }
        let endpoint = Endpoint::new(&provider, &self.access)?;
        Ok(Arc::new(Served::new(endpoint, name, listing, effort)))
    }

    /// A sound model of the first provider whose key is set.
    pub fn default_model(&self) -> Result<ModelChoice, Error> {
        // The key that happens to be set was not meant for that address.
        if self.access.base_url.is_some() {
            return Err(Error::NoModelAtAddress);
        }
        let name = self
            .available()
            .into_iter()
            .filter(|provider| provider.has_key)
            .find_map(|provider| provider.default_model);
        Ok(ModelChoice { name: name.ok_or(Error::NoModel)?, effort: None })
    }

    /// The variables that hold providers' keys, which no command may see.
    #[doc(hidden)]
    pub fn key_variables(&self) -> Vec<String> {
        self.names().map(|name| self.access.key_variable(name)).collect()
    }

    /// Every key and secret header that is set, to be redacted.
    #[doc(hidden)]
    pub fn keys(&self) -> Vec<String> {
        self.names().flat_map(|name| self.access.secrets(name)).map(str::to_owned).collect()
    }

    /// Each provider that has a server, presets first.
    pub fn available(&self) -> Vec<Available> {
        let describe = |name: &str| Available {
            name: name.to_owned(),
            key_variable: self.access.key_variable(name),
            needs_key: self.access.needs_key(name),
            has_key: self.access.key(name).is_some(),
            default_model: Preset::named(name).default_model.map(|model| format!("{name}/{model}")),
        };
        self.names().map(describe).collect()
    }

    /// The date of the catalogue, and the models in it and in the user's config, by name.
    pub fn listings(&self) -> (String, Vec<Listing>) {
        let catalogue = Catalogue::load(&self.access.home);
        let mut listings: BTreeMap<_, _> =
            catalogue.listings().map(|listing| (listing.name.clone(), listing)).collect();
        for (provider, settings) in &self.access.custom {
            for model in settings.models.keys() {
                let name = format!("{provider}/{model}");
                listings.entry(name.clone()).or_insert_with(|| catalogue.find(&name));
            }
        }
        (catalogue.date().to_owned(), listings.into_values().map(|listing| self.configure(listing)).collect())
    }

    /// Replaces the catalogue with one made from genai-prices data at an address or in a file, and counts its models.
    pub async fn refresh(&self, from: &str) -> Result<usize, Error> {
        catalogue::refresh(from, &self.access).await.map_err(|cause| Error::Refresh { from: from.to_owned(), cause })
    }

    fn names(&self) -> impl Iterator<Item = &str> {
        let presets = || PRESETS.iter().map(|preset| preset.name);
        let taken: BTreeSet<_> = presets().chain([REPLAY]).collect();
        presets().chain(self.access.custom.keys().map(String::as_str).filter(move |name| !taken.contains(name)))
    }

    /// The provider, as it is spelled here, and the name that it knows the model by.
    fn split<'a>(&self, full: &'a str) -> Result<(String, &'a str), Error> {
        let known = || self.names().chain([REPLAY]);
        let (provider, name) = full.split_once('/').unwrap_or((full, ""));
        let hint = match known().find(|known| known.eq_ignore_ascii_case(provider)) {
            Some(provider) if !name.is_empty() => return Ok((provider.to_owned(), name)),
            Some(provider) => format!("add the model's name, which `nac models {provider}` may list"),
            None if full.contains('/') => text::suggest(provider, known()),
            None => {
                let catalogue = Catalogue::load(&self.access.home);
                let mut listed = PRESETS.iter().map(|preset| catalogue.find(&format!("{}/{full}", preset.name)));
                let found = listed.find(|listing| listing.tariff.is_some());
                found.map_or("see `nac models`".into(), |listing| format!("did you mean `{}`?", listing.name))
            }
        };
        Err(Error::Name { name: full.to_owned(), hint })
    }

    fn listing(&self, provider: &str, name: &str) -> Listing {
        self.configure(Catalogue::load(&self.access.home).find(&format!("{provider}/{name}")))
    }

    /// Lays what the user says of a model, and else of its provider, over what the catalogue does.
    fn configure(&self, mut listing: Listing) -> Listing {
        let (provider, name) = listing.name.split_once('/').unwrap_or_default();
        let Some(provider) = self.access.custom.get(provider) else { return listing };
        let for_this_model = provider.models.get(name);
        listing.overlay(&provider.for_all_models());
        if let Some(settings) = for_this_model {
            listing.overlay(settings);
        }
        listing
    }
}
