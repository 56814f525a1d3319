//! Makes a [`Job`] from a file, a template's name or a text.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::binding::Binding;
use super::catalog::{self, Template};
use super::extends::with_bases;
use super::files::{self, Files};
use super::folders::Folders;
use super::layer::Layer;
use super::merge::Merge;
use super::origin::Origin;
use super::param::as_text;
use super::part::Part;
use super::paths::{is_path, real};
use super::policy;
use super::resolved::{Job, Source};
use super::review::Review;
use super::search::find_template;
use super::sources::{Lock, Pin, Update};
use super::template_files::template_in;
use crate::disk;
use crate::problem::Problem;

/// Loads the jobs of one workspace.
///
/// Its methods read files, and run git to fetch a template source that is not cached. From async code, call them
/// through `tokio::task::spawn_blocking`.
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
#[non_exhaustive]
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
#[non_exhaustive]
pub struct Loaded {
    /// The job, with the policy applied.
    pub job: Job,
    /// Each setting and each item of a list that is in force, in the order in which they merged.
    pub parts: Vec<Part>,
    /// The sources that it uses and that the user has yet to approve. Until then, none of it may run.
    pub unapproved: Vec<Review>,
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
        let folders = self.folders();
        let layers = read_layers(&folders, files, wanted)?;
        merge_layers(&folders, files, &layers, params)
    }

    /// Tightens `job` by the project's policy, as every run does. Doing so twice changes nothing more.
    pub fn apply_policy(&self, mut job: Job) -> Result<Job, Problem> {
        let mut files = Files::default();
        policy::tighten(&self.folders(), &mut files, &mut job, &mut Vec::new())?;
        for (path, digest) in files.read {
            job.inputs.entry(path).or_insert(digest);
        }
        Ok(job)
    }

    /// Every template that a name leads to, in the order of the search. It fetches no source to list it.
    pub fn templates(&self) -> Vec<Template> {
        catalog::templates(&self.folders(), &mut Files::default())
    }

    /// The project's sources, by name, in the order in which they are searched.
    pub fn sources(&self) -> Result<Vec<(String, Pin)>, Problem> {
        Ok(self.lock()?.pins.into_iter().collect())
    }

    /// Fetches `GIT-URL[@REF]` and pins it. A source with the same URL is pinned anew. Waits for the network.
    pub fn add_source(&self, address: &str) -> Result<Update, Problem> {
        self.lock()?.add(address)
    }

    /// Pins the source `name` to where its ref is now. Waits for the network.
    pub fn update_source(&self, name: &str) -> Result<Update, Problem> {
        self.lock()?.update(name)
    }

    /// What the source `name` would run, unless the user has approved it already. Fetches it if need be.
    pub fn review_source(&self, name: &str) -> Result<Option<Review>, Problem> {
        let lock = self.lock()?;
        let root = lock.files(lock.get(name)?)?;
        Review::unless_approved(&self.folders(), &root)
    }

    pub(super) fn folders(&self) -> Folders {
        Folders::new(&self.workspace, self.user.as_deref(), &self.home)
    }

    fn lock(&self) -> Result<Lock, Problem> {
        Lock::read(&self.folders(), &mut Files::default())
    }
}

impl Loaded {
    /// The job, if it may run.
    pub fn into_job(self) -> Result<Job, Problem> {
        match self.unapproved.first() {
            Some(review) => Err(review.refusal()),
            None => Ok(self.job),
        }
    }
}

/// The job that is `wanted`, after all that it extends.
pub(super) fn read_layers(folders: &Folders, files: &mut Files, wanted: &Wanted) -> Result<Vec<Layer>, Problem> {
    let top = match wanted {
        Wanted::Text(text) => {
            let path = PathBuf::from("<job>");
            disk::within(&path, text.len(), files::LARGEST)?;
            let layer = Layer::parse(folders, &Source { path, text: text.clone() })?;
            Layer { origin: Origin::Caller, folder: folders.workspace.clone(), ..layer }
        }
        Wanted::Named { name, from } => {
            let path = find_job(folders, files, name, &real(from))?;
            Layer::parse(folders, &files.load(path)?)?
        }
    };
    with_bases(folders, files, top)
}

fn find_job(folders: &Folders, files: &mut Files, name: &str, from: &Path) -> Result<PathBuf, Problem> {
    if is_path(name) {
        return files.named(from, name);
    }
    // A program in the workspace may well share its name with a template, so the template comes first.
    find_template(folders, files, name, None).or_else(|problem| {
        let file = template_in(files, from, name).or_else(|| files.find(&from.join(name)));
        file.ok_or(problem)
    })
}

/// Fills in and merges `layers`, and applies the policy.
pub(super) fn merge_layers(
    folders: &Folders,
    files: &mut Files,
    layers: &[Layer],
    params: &[(String, String)],
) -> Result<Loaded, Problem> {
    let binding = Binding::new(layers, params)?;
    let mut merge = Merge::new(files, &binding.values, &folders.workspace);
    for layer in layers {
        merge.add(layer)?;
    }
    let Merge { mut job, mut parts, .. } = merge;
    if job.objective.is_empty()
        && let Some(top) = layers.last()
    {
        let problem = top.document.problem(0, "the job has no `objective`");
        return Err(problem.help("add `objective:` and say what is wanted"));
    }
    for (name, known) in &binding.declared {
        let key = format!("params.{name}");
        let value = as_text(&binding.params[name]);
        parts.push(match known.written {
            Some((layer, _)) if !binding.given.contains_key(name) => Part::new(layer, &key, &value, false),
            _ => Part { key, value, file: None, origin: Origin::Caller, filled: false },
        });
    }
    job.params = binding.params;
    // A policy's refusal points into the job's own files; afterwards, the policy's files count too.
    job.inputs = files.read.clone();
    policy::tighten(folders, files, &mut job, &mut parts)?;
    job.inputs = files.read.clone();
    let unapproved = unapproved_sources(folders, &job)?;
    Ok(Loaded { job, parts, unapproved })
}

fn unapproved_sources(folders: &Folders, job: &Job) -> Result<Vec<Review>, Problem> {
    let roots: BTreeSet<_> = job.inputs.keys().filter_map(|path| folders.source_root(path)).collect();
    let mut reviews = Vec::new();
    for root in roots {
        if let Some(review) = Review::unless_approved(folders, root)? {
            reviews.push(review);
        }
    }
    Ok(reviews)
}
