//! Models by name: `PROVIDER/NAME` becomes a [`Model`](crate::model::Model) that talks to a server or reads a replay
//! file.
//!
//! A provider is a preset, an entry of the user's config, or a preset that such an entry changes. Its key goes to its
//! own address or to one that the user gave, and nowhere else. Nothing here touches the network before the first call.

mod access;
mod catalogue;
mod config;
mod endpoint;
mod error;
mod failure;
mod lookup;
mod presets;
mod recorder;
mod replay;
mod replay_file;
mod served;
mod wire;

pub use catalogue::{CATALOGUE_SOURCE, Listing, Tariff, Tier};
pub use config::{Format, ModelSettings, Provider};
pub use error::Error;
pub use lookup::{Available, Providers};

// For the runtime and the tests. An embedder gets `Providers` from its runtime, and records through the builder.
#[doc(hidden)]
pub use access::Access;
#[doc(hidden)]
pub use recorder::Recorder;
