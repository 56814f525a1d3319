//! Loads jobs for a caller other than the user. The project's own files may grant what they like; what the caller
//! wrote, or may have had a worker write, grants nothing and names no file out of bounds.

use std::path::Path;

use super::amounts::switch;
use super::catalog::is_path;
use super::files::{Files, normalize};
use super::layers::{self, Layer};
use super::params::{self, variable};
use super::written::{JobFile, Text};
use super::{Bounds, Job, Loader, Origin, Template, Wanted, fill};
use crate::problem::Problem;
use crate::yaml::Shape;

/// A [`Loader`] for a caller that is held to [`Bounds`].
#[derive(Debug)]
pub struct Guest {
    loader: Loader,
    fence: Fence,
}

/// Which files may be read. It is asked first, since the error about a file quotes it.
#[derive(Debug, Clone)]
pub(super) struct Fence {
    given: Bounds,
    /// The same, with the rest of the project and the user's templates.
    readable: Bounds,
}

impl Fence {
    pub fn may_read(&self, path: &Path) -> Result<(), Problem> {
        let is_bundled = path.is_relative();
        if is_bundled || self.readable.admit(path).is_ok() { Ok(()) } else { Err(self.given.refusal(path)) }
    }

    /// Checks that `layer` may name the file `name`.
    pub fn may_name(&mut self, layer: &Layer, name: &str) -> Result<(), Problem> {
        let path = layer.folder.join(name.trim());
        if !self.trusts(layer) {
            return self.given.admit(&path).map(drop);
        }
        // The project's own files may name any other, but a link within bounds may be a worker's.
        let plain = normalize(&path);
        if plain.is_absolute() && !self.given.holds(&plain) && layer.document.text.contains(name) {
            plain.parent().into_iter().for_each(|folder| self.readable.add(folder));
        }
        self.may_read(&path)
    }

    fn trusts(&self, layer: &Layer) -> bool {
        layer.origin != Origin::Caller && !self.given.is_suspect(&layer.document.path)
    }
}

impl Guest {
    /// Holds `loader` to `bounds`.
    pub fn new(loader: &Loader, bounds: Bounds) -> Self {
        let loader = loader.absolute();
        let mut readable = bounds.clone();
        let own = loader.user.iter().flat_map(|user| ["jobs", "lua", "prompts", "skills"].map(|name| user.join(name)));
        own.chain([loader.source_cache()]).for_each(|folder| readable.add(&folder));
        loader.project_folders().for_each(|folder| readable.add(folder));
        Self { loader, fence: Fence { given: bounds, readable } }
    }

    /// Loads a job, and refuses it if the caller would get more by it than the project's own files grant.
    pub fn load(&self, wanted: &Wanted, params: &[(String, String)]) -> Result<Job, Problem> {
        self.check_workspace()?;
        if let Wanted::Named { name, from } = wanted
            && is_path(name)
        {
            self.fence.given.admit(&from.join(name.trim()))?;
        }
        let mut files = self.files();
        let top = self.loader.top(&mut files, wanted)?;
        let layers = layers::gather(&self.loader, &mut files, top)?;
        self.check_grants(&layers, params)?;
        let mut job = self.loader.merge(&mut files, &layers, params)?.into_job()?;
        job.skill_folders.retain(|folder| files.may_read(folder).is_ok());
        Ok(job)
    }

    /// As [`Loader::templates`].
    pub fn templates(&self) -> Vec<Template> {
        self.loader.templates_with(self.files())
    }

    /// Checks that the project's policy, which every run reads anew, leads to no file out of bounds.
    pub fn check_policy(&self) -> Result<(), Problem> {
        self.loader.tighten(&mut self.files(), &mut Job::default(), &mut Vec::new())
    }

    fn files(&self) -> Files {
        Files { fence: Some(self.fence.clone()), ..Files::default() }
    }

    /// The choice of a workspace must not get round what holds in the folders above it.
    fn check_workspace(&self) -> Result<(), Problem> {
        let bounds = &self.fence.given;
        let workspace = self.fence.given.admit(&self.loader.workspace)?;
        let is_hidden = |below: &Path| below.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        if bounds.roots_of(&workspace).all(|root| workspace.strip_prefix(root).is_ok_and(is_hidden)) {
            return Err(Problem::new(format!("{} is in a hidden folder", workspace.display()))
                .help("work in the project's folder, or ask the user to add this one with `--allow DIR`"));
        }
        let has_policy = |folder: &&Path| super::policy::FILES.iter().any(|name| folder.join(name).exists());
        let above = workspace.ancestors().skip(self.loader.project_folders().count());
        above.take_while(|folder| bounds.holds(folder)).find(has_policy).map_or(Ok(()), |folder| {
            let message = format!("the policy of {} would not apply in {}", folder.display(), workspace.display());
            Err(Problem::new(message).help(format!("work in {}", folder.display())))
        })
    }

    fn check_grants(&self, layers: &[Layer], arguments: &[(String, String)]) -> Result<(), Problem> {
        let chosen = self.chosen(layers, arguments)?;
        let mut offline = false;
        for layer in layers {
            let network = layer.file.sandbox.network.as_ref();
            let is_off = |text: &Text| switch(&text.value) == Ok(false);
            // The network is there by default, so naming it grants something only where it is, or may be, off.
            let opens = network.filter(|text| !is_off(text) && (offline || self.fence.trusts(layer)));
            offline |= network.is_some_and(|text| switch(&text.value) != Ok(true));
            for (key, text) in grants(&layer.file).chain(opens.map(|text| ("sandbox.network", text))) {
                let (message, help) = if layer.origin == Origin::Caller {
                    (format!("a job sent as text cannot set `{key}`"), "remove it, or extend a job file that sets it")
                } else if !self.fence.trusts(layer) {
                    let message = format!("this file changed while a job worked here, so it cannot set `{key}`");
                    (message, "ask the user to look it over, and to save it again when no job is running")
                } else if let Some(name) = used(layer, text).into_iter().find(|name| chosen.contains(name)) {
                    let message =
                        format!("the parameter `{name}` goes into `{key}`, so its value is not yours to give");
                    (message, "keep its default, or ask the user to list its `choices`")
                } else {
                    continue;
                };
                return Err(layer.document.problem(text.position, message).help(help));
            }
        }
        Ok(())
    }

    /// The parameters whose values the caller has a free say in.
    fn chosen(&self, layers: &[Layer], arguments: &[(String, String)]) -> Result<Vec<String>, Problem> {
        let declared = params::declared(layers)?;
        let mut chosen = Vec::new();
        let untrusted: Vec<_> = layers.iter().filter(|layer| !self.fence.trusts(layer)).collect();
        // One may take its default from another, so go on until none is added.
        loop {
            let is_chosen = |(name, known): &(&String, &params::Declared<'_>)| {
                let mut redeclared = untrusted.iter().flat_map(|layer| layer.file.params.iter().flatten());
                let given = arguments.iter().any(|(key, _)| variable(key) == variable(name));
                let written = known.written.is_some_and(|(layer, value)| {
                    let mut used = value.spelled.iter().flat_map(|text| used(layer, text));
                    !self.fence.trusts(layer) || used.any(|name| chosen.contains(&name))
                });
                let is_free = known.param.choices.is_empty() && (given || written);
                !chosen.contains(*name) && (is_free || redeclared.any(|(own, _)| own.value == **name))
            };
            match declared.iter().find(is_chosen) {
                Some((name, _)) => chosen.push(name.clone()),
                None => return Ok(chosen),
            }
        }
    }
}

/// Each text in `file` that gives workers more than they have by default, with its key.
fn grants(file: &JobFile) -> impl Iterator<Item = (&'static str, &Text)> {
    let keys = ["sandbox.write", "sandbox.read", "sandbox.env", "sandbox.http"];
    let lists = keys.into_iter().zip(file.sandbox.lists());
    let sandbox = lists.flat_map(|(key, list)| list.iter().flat_map(|list| &list.0).map(move |text| (key, text)));
    let servers = file.mcp.iter().flat_map(|(name, server)| {
        let words = [name].into_iter().chain(&server.command).chain(&server.url).chain(&server.args.0);
        words.chain(server.env.values()).chain(server.headers.values())
    });
    let targets: Vec<_> = match &file.runs_on {
        None => Vec::new(),
        Some(Shape::Short(names)) => names.0.iter().collect(),
        Some(Shape::Map(described)) => described.keys().collect(),
    };
    let remote = targets.into_iter().filter(|target| target.value.trim() != "local");
    sandbox.chain(servers.map(|text| ("mcp", text))).chain(remote.map(|text| ("runs_on", text)))
}

/// The parameters that go into `text`. One that cannot be read fails when it is filled in.
fn used(layer: &Layer, text: &Text) -> Vec<String> {
    if layer.is_template() { fill::names_in(&text.value).unwrap_or_default() } else { Vec::new() }
}
