//! Models by name: `PROVIDER/NAME` becomes a [`Model`] that talks to a server or reads a replay file.
//!
//! A provider is a preset, an entry of the user's config, or a preset that such an entry changes. Its key goes to its
//! own address or to one that the user gave, and nowhere else. Nothing here touches the network before the first call.

mod access;
mod catalogue;
mod config;
mod endpoint;
mod failure;
mod presets;
mod recorder;
mod replay;
mod served;
mod wire;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Serialize;

pub use access::Access;
pub use catalogue::{CATALOGUE_SOURCE, Listing, Tariff, Tier};
pub use config::{Format, ModelSettings, Provider};
pub use recorder::Recorder;

use crate::job::{ModelChoice, Models};
use crate::model::Model;
use crate::problem::Problem;
use crate::text;
use catalogue::Catalogue;
use endpoint::Endpoint;
use presets::{PRESETS, Preset};

/// The provider whose models are files.
const REPLAY: &str = "replay";

/// The reasoning efforts that some model takes. Which of them a given one does is for its provider to say.
const EFFORTS: [&str; 7] = ["none", "minimal", "low", "medium", "high", "xhigh", "max"];

/// A mistake in how a model was asked for. It is found before any call.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// No model is named, and no key points to one.
    #[error(
        "no model is named, and no provider's key is set. Do one of these:
  set a key:           export ANTHROPIC_API_KEY=…   (or OPENAI_API_KEY, OPENROUTER_API_KEY, …: see `nac models`)
  use a local server:  --model chat/NAME --base-url http://localhost:8080/v1
  replay a recording:  --model replay/FILE; in a clone of nac, with no key:
    nac job jobs/port-to-rust.yaml --model replay/examples/port-to-rust/replies.yaml"
    )]
    NoModel,
    /// An address is given, but not what to ask of it.
    #[error("--base-url (or NAC_BASE_URL) is set, but no model is named: add --model chat/NAME")]
    NoModelAtAddress,
    /// The name is not that of a known provider's model.
    #[error("`{name}` is not PROVIDER/NAME with a known provider: {hint}")]
    Name {
        /// The name as given.
        name: String,
        /// What to try.
        hint: String,
    },
    /// The provider needs a key.
    #[error("{provider}/ needs a key: set {variable}")]
    NoKey {
        /// The provider.
        provider: String,
        /// Where its key is looked for.
        variable: String,
    },
    /// A provider's address, key, headers or effort cannot be used.
    #[error("{provider}/: {fault}")]
    Setting {
        /// The provider.
        provider: String,
        /// What is wrong, and what would be right.
        fault: String,
    },
    /// The catalogue stays as it was.
    #[error("cannot refresh the catalogue from {from}: {cause}")]
    Refresh {
        /// The address or file.
        from: String,
        /// What went wrong.
        cause: String,
    },
    /// A replay file cannot be read, or a recording written.
    #[error(transparent)]
    File(#[from] Problem),
}

/// A provider, as `nac models` lists it.
#[derive(Debug, Clone, Serialize)]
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
    pub fn new(access: Access) -> Self {
        Self { access: Arc::new(access) }
    }

    /// The same, for a job with these `models`. Where some are served locally, [`Access::base_url`] is meant for those,
    /// and the others keep their addresses.
    pub fn for_job(&self, models: &Models) -> Self {
        let mut access = Access::clone(&self.access);
        let used = self.of(models);
        let local = PRESETS.iter().filter(|preset| !preset.is_hosted() && used.contains(preset.name));
        for preset in local.filter(|_| self.access.base_url.is_some()) {
            access.custom.entry(preset.name.into()).or_default().url = self.access.base_url.clone();
            access.base_url = None;
        }
        Self::new(access)
    }

    /// The providers that serve `models`.
    pub(crate) fn of(&self, Models { orchestrator, worker, light, auditor }: &Models) -> BTreeSet<String> {
        let choices = [orchestrator, worker, light, auditor].into_iter().flatten();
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
            return Ok(Arc::new(replay::Replay::open(&self.access.directory.join(name), listing)?));
        }
        let endpoint = Endpoint::new(&provider, &self.access)?;
        Ok(Arc::new(served::Served::new(endpoint, name, listing, effort)))
    }

    /// A sound model of the first provider whose key is set.
    pub fn default_model(&self) -> Result<ModelChoice, Error> {
        // The key that happens to be set was not meant for that address.
        if self.access.base_url.is_some() {
            return Err(Error::NoModelAtAddress);
        }
        let name = self.available().into_iter().filter(|provider| provider.has_key).find_map(|it| it.default_model);
        Ok(ModelChoice { name: name.ok_or(Error::NoModel)?, effort: None })
    }

    /// The variables that hold providers' keys, which no command may see.
    pub fn key_variables(&self) -> Vec<String> {
        self.names().map(|name| self.access.key_variable(name)).collect()
    }

    /// Every key and secret header that is set, to be redacted.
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
        let configured = self.access.custom.iter();
        let configured = configured.flat_map(|(name, it)| it.models.keys().map(move |model| format!("{name}/{model}")));
        let mut listings: BTreeMap<_, _> =
            catalogue.listings().map(|listing| (listing.name.clone(), listing)).collect();
        for name in configured {
            listings.entry(name.clone()).or_insert_with(|| catalogue.find(&name));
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
                let listed = PRESETS.iter().map(|preset| catalogue.find(&format!("{}/{full}", preset.name)));
                let found = listed.into_iter().find(|listing| listing.tariff.is_some());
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
        for settings in [Some(&provider.for_all_models()), provider.models.get(name)].into_iter().flatten() {
            listing.window = settings.window.map(u64::from).or(listing.window);
            listing.max_output = settings.max_output.map(u64::from).or(listing.max_output);
            listing.tariff = settings.prices.map(Tariff::flat).or(listing.tariff);
        }
        listing
    }
}
