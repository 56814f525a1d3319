//! The settings of a loaded job, each with where it came from.

use std::path::PathBuf;

use serde::Serialize;

use super::layer::Layer;
use super::origin::Origin;

/// One setting of a job, or one item of a list in it.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Part {
    /// Its key, such as `objective`, `limits.cost`, `sandbox.write` or `mcp.docs`.
    pub key: String,
    /// Its value, for people to read.
    pub value: String,
    /// The file that gave it, unless the caller did.
    pub file: Option<PathBuf>,
    /// Whose that file is.
    pub origin: Origin,
    /// Whether parameters went into it, so that the caller may have had a say. Always false for criteria.
    pub filled: bool,
}

impl Part {
    pub(super) fn new(layer: &Layer, key: &str, value: &str, filled: bool) -> Self {
        let file = (layer.origin != Origin::Caller).then(|| layer.document.path.clone());
        Self { key: key.into(), value: value.into(), file, origin: layer.origin.clone(), filled }
    }
}
