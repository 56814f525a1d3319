//! The user's config: the only file from which keys' names, server addresses and targets may come.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::executor::Target;
use crate::problem::Problem;
use crate::providers::Provider;
use crate::workspace::Trees;
use crate::yaml;

/// The user's `config.yaml`.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Config {
    /// The model of jobs that name none.
    pub model: Option<String>,
    /// The user's own providers, and changes to the presets.
    pub providers: BTreeMap<String, Provider>,
    /// Places where workers can run.
    pub targets: BTreeMap<String, Target>,
    /// How workers' trees are made. By default they are overlays where the system allows that.
    pub trees: Option<Trees>,
}

impl Config {
    pub(super) fn read(folder: &Path) -> Result<Self, Problem> {
        let file = ["config.yaml", "config.yml"].map(|name| folder.join(name)).into_iter().find(|file| file.exists());
        file.map_or(Ok(Self::default()), |file| yaml::read(&file))
    }
}
