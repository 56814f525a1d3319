//! Makes a [`Job`] from a file, a template's name or a text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::catalog::{Origin, is_path};
use super::files::{self, Files};
use super::layers::{self, Layer};
use super::merge::Merge;
use super::params::{Binding, plain};
use super::{Job, Review, Source};
use crate::disk;
use crate::problem::Problem;

/// Loads the jobs of one workspace.
#[derive(Debug, Clone)]
pub struct Loader {
    /// The folder that jobs work in. Its policy and its templates apply.
    pub workspace: PathBuf,
    /// The user's config folder, whose `jobs` folder holds templates.
    pub user: Option<PathBuf>,
    /// nac's state, where fetched sources and approvals are kept.
    pub home: PathBuf,
}

/// A job to load.
#[derive(Debug, Clone)]
pub enum Wanted {
    /// A file or a template.
    Named {
        /// The file's path, or the template's name.
        name: String,
        /// Where a relative path starts.
        from: PathBuf,
    },
    /// YAML, whose relative paths start in the workspace.
    Text(String),
}

/// A job, with where its parts came from.
#[derive(Debug, Clone)]
pub struct Loaded {
    /// The job, with the policy applied.
    pub job: Job,
    /// Each setting and each item of a list that is in force, in the order in which they merged.
    pub parts: Vec<Part>,
    /// The sources that it uses and that the user has yet to approve. Until then, none of it may run.
    pub unapproved: Vec<Review>,
}

/// One setting of a job, or one item of a list in it.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

impl Loader {
    /// Loads a file, whose relative path starts at `from`, or else the template of that name.
    ///
    /// The values in `params` are taken as they are; see [`super::param_argument`] for `@FILE`.
    pub fn load(&self, name_or_path: &str, from: &Path, params: &[(String, String)]) -> Result<Job, Problem> {
        self.resolve(&Wanted::Named { name: name_or_path.into(), from: from.into() }, params)?.into_job()
    }

    /// Loads a job that is given as text.
    pub fn load_text(&self, yaml: &str, params: &[(String, String)]) -> Result<Job, Problem> {
        self.resolve(&Wanted::Text(yaml.into()), params)?.into_job()
    }

    /// Loads a job, and tells where each part came from.
    pub fn resolve(&self, wanted: &Wanted, params: &[(String, String)]) -> Result<Loaded, Problem> {
        self.resolve_with(&mut Files::default(), wanted, params)
    }

    /// As [`Self::resolve`]. What was looked at stays in `files`, also when the job is broken.
    pub(crate) fn resolve_with(
        &self,
        files: &mut Files,
        wanted: &Wanted,
        params: &[(String, String)],
    ) -> Result<Loaded, Problem> {
        let loader = self.absolute();
        let top = loader.top(files, wanted)?;
        let layers = layers::gather(&loader, files, top)?;
        loader.merge(files, &layers, params)
    }

    /// Fills in and merges `layers`, and applies the policy. The loader's paths must be true ones.
    pub(super) fn merge(
        &self,
        files: &mut Files,
        layers: &[Layer],
        params: &[(String, String)],
    ) -> Result<Loaded, Problem> {
        let binding = Binding::new(layers, params)?;
        let mut merge = Merge::new(files, &binding.values, &self.workspace);
        layers.iter().try_for_each(|layer| merge.add(layer))?;
        let Merge { mut job, mut parts, .. } = merge;
        if let Some(top) = layers.last().filter(|_| job.objective.is_empty()) {
            return Err(top
                .document
                .problem(0, "the job has no `objective`")
                .help("add `objective:` and say what is wanted"));
        }
        for (name, known) in &binding.declared {
            let key = format!("params.{name}");
            let value = plain(&binding.params[name]);
            parts.push(match known.written.filter(|_| !binding.given.contains_key(name)) {
                Some((layer, _)) => Part::new(layer, &key, &value, false),
                None => Part { key, value, file: None, origin: Origin::Caller, filled: false },
            });
        }
        job.params = binding.params;
        job.inputs = files.read.clone();
        self.tighten(files, &mut job, &mut parts)?;
        job.inputs = files.read.clone();
        let used = job.inputs.keys().map(|path| self.origin(path)).filter(|(origin, _)| *origin == Origin::Source);
        let roots: BTreeSet<_> = used.map(|(_, root)| root).collect();
        let reviews = roots.iter().filter_map(|root| Review::unless_approved(self, root).transpose());
        Ok(Loaded { unapproved: reviews.collect::<Result<_, _>>()?, job, parts })
    }

    pub(super) fn top(&self, files: &mut Files, wanted: &Wanted) -> Result<Layer, Problem> {
        let path = match wanted {
            Wanted::Text(text) => {
                let path = PathBuf::from("<job>");
                disk::within(&path, text.len(), files::LARGEST)?;
                let layer = Layer::new(self, &Source { path, text: text.clone() })?;
                return Ok(Layer { origin: Origin::Caller, folder: self.workspace.clone(), ..layer });
            }
            Wanted::Named { name, from } if is_path(name) => files.named(&real(from), name)?,
            // A program in the workspace may well share its name with a template, so the template comes first.
            Wanted::Named { name, from } => self.find_template(files, name, None).or_else(|problem| {
                let endings = ["yaml", "yml"].map(|ending| format!("{name}.{ending}"));
                endings.iter().chain([name]).find_map(|file| files.find(&real(from).join(file))).ok_or(problem)
            })?,
        };
        Layer::new(self, &files.load(path)?)
    }

    /// This loader with true paths, so that those of files can be compared with them.
    pub(super) fn absolute(&self) -> Self {
        Self { workspace: real(&self.workspace), user: self.user.as_deref().map(real), home: real(&self.home) }
    }
}

impl Loaded {
    /// The job, if it may run.
    pub fn into_job(self) -> Result<Job, Problem> {
        self.unapproved.first().map_or(Ok(self.job), |review| Err(review.refusal()))
    }
}

/// The true path of a folder, as far as it exists.
pub(super) fn real(folder: &Path) -> PathBuf {
    match (folder.canonicalize(), folder.parent(), folder.file_name()) {
        (Ok(real), ..) => real,
        (_, Some(parent), Some(name)) => real(parent).join(name),
        _ => Path::new(".").canonicalize().unwrap_or_default().join(folder),
    }
}
