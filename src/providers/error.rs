//! Why a model cannot be had.

use crate::problem::Problem;

/// A mistake in how a model was asked for. It is found before any call.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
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
