//! Loads jobs for a caller other than the user. The project's own files may grant what they like; what the caller
//! wrote, or may have had a worker write, grants nothing and names no file out of bounds.

use std::path::Path;

use super::amounts::switch;
use super::bounds::Bounds;
use super::caller::CallerAccess;
use super::catalog::{self, Template};
use super::declared::{Declared, declared};
use super::files::Files;
use super::folders::Folders;
use super::layer::Layer;
use super::loader::{Loader, Wanted, merge_layers, read_layers};
use super::origin::Origin;
use super::param::variable;
use super::paths::is_path;
use super::resolved::Job;
use super::sandbox_list::SandboxList;
use super::written::{JobFile, Text};
use super::{fill, policy};
use crate::problem::Problem;

/// A [`Loader`] for a caller that is held to [`Bounds`]. Its methods block, as a loader's do.
#[derive(Debug)]
pub struct BoundedLoader {
    folders: Folders,
    caller: CallerAccess,
}

impl BoundedLoader {
    /// Holds `loader` to `bounds`.
    pub fn new(loader: &Loader, bounds: Bounds) -> Self {
        let folders = loader.folders();
        let caller = CallerAccess::new(bounds, &folders);
        Self { folders, caller }
    }

    /// Loads a job, and refuses it if the caller would get more by it than the project's own files grant.
    pub fn load(&self, wanted: &Wanted, params: &[(String, String)]) -> Result<Job, Problem> {
        self.check_workspace()?;
        if let Wanted::Named { name, from } = wanted
            && is_path(name)
        {
            self.caller.bounds.admit(&from.join(name.trim()))?;
        }
        let mut files = self.files();
        let layers = read_layers(&self.folders, &mut files, wanted)?;
        self.check_grants(&layers, params)?;
        let mut job = merge_layers(&self.folders, &mut files, &layers, params)?.into_job()?;
        job.skill_folders.retain(|folder| files.may_read(folder).is_ok());
        Ok(job)
    }

    /// As [`Loader::templates`].
    pub fn templates(&self) -> Vec<Template> {
        catalog::templates(&self.folders, &mut self.files())
    }

    /// Checks that the project's policy, which every run reads anew, leads to no file out of bounds.
    pub fn check_policy(&self) -> Result<(), Problem> {
        policy::tighten(&self.folders, &mut self.files(), &mut Job::default(), &mut Vec::new())
    }

    fn files(&self) -> Files {
        Files { caller: Some(self.caller.clone()), ..Files::default() }
    }

    fn trusts(&self, layer: &Layer) -> bool {
        self.caller.trusts(&layer.document, &layer.origin)
    }

    /// The choice of a workspace must not get round what holds in the folders above it.
    fn check_workspace(&self) -> Result<(), Problem> {
        let bounds = &self.caller.bounds;
        let workspace = bounds.admit(&self.folders.workspace)?;
        let is_hidden = |below: &Path| below.iter().any(|name| name.as_encoded_bytes().starts_with(b"."));
        if bounds.roots_of(&workspace).all(|root| workspace.strip_prefix(root).is_ok_and(is_hidden)) {
            return Err(Problem::new(format!("{} is in a hidden folder", workspace.display()))
                .help("work in the project's folder, or ask the user to add this one with `--allow DIR`"));
        }
        let above_project = workspace.ancestors().skip(self.folders.project().count());
        for folder in above_project.take_while(|folder| bounds.holds(folder)) {
            if policy::FILES.iter().any(|name| folder.join(name).exists()) {
                let message = format!("the policy of {} would not apply in {}", folder.display(), workspace.display());
                return Err(Problem::new(message).help(format!("work in {}", folder.display())));
            }
        }
        Ok(())
    }

    fn check_grants(&self, layers: &[Layer], arguments: &[(String, String)]) -> Result<(), Problem> {
        let chosen = self.chosen_by_caller(layers, arguments)?;
        let mut may_be_offline = false;
        for layer in layers {
            let mut grants = grants(&layer.file);
            if let Some(text) = &layer.file.sandbox.network {
                let network = switch(&text.value);
                // The network is there by default, so naming it grants something only where it is, or may be, off.
                if network != Ok(false) && (may_be_offline || self.trusts(layer)) {
                    grants.push(Grant { key: "sandbox.network", text });
                }
                if network != Ok(true) {
                    may_be_offline = true;
                }
            }
            for grant in grants {
                self.check_grant(layer, &grant, &chosen).map_err(layer.blame(grant.text.position))?;
            }
        }
        Ok(())
    }

    fn check_grant(&self, layer: &Layer, Grant { key, text }: &Grant, chosen: &[String]) -> Result<(), Problem> {
        if layer.origin == Origin::Caller {
            let problem = Problem::new(format!("a job sent as text cannot set `{key}`"));
            return Err(problem.help("remove it, or extend a job file that sets it"));
        }
        if !self.trusts(layer) {
            let problem = Problem::new(format!("this file changed while a job worked here, so it cannot set `{key}`"));
            return Err(problem.help("ask the user to look it over, and to save it again when no job is running"));
        }
        if let Some(name) = params_used(layer, text).iter().find(|name| chosen.contains(name)) {
            let message = format!("the parameter `{name}` goes into `{key}`, so its value is not yours to give");
            return Err(Problem::new(message).help("keep its default, or ask the user to list its `choices`"));
        }
        Ok(())
    }

    /// The parameters whose values the caller has a free say in.
    fn chosen_by_caller(&self, layers: &[Layer], arguments: &[(String, String)]) -> Result<Vec<String>, Problem> {
        let declared = declared(layers)?;
        // A layer that is not trusted can change the choices of what it declares.
        let mut chosen = Vec::new();
        for layer in layers.iter().filter(|layer| !self.trusts(layer)) {
            chosen.extend(layer.file.params.iter().flatten().map(|(name, _)| name.value.clone()));
        }
        // One may take its default from another, so go on until none is added.
        loop {
            let mut others = declared.values().filter(|known| !chosen.contains(&known.param.name));
            match others.find(|known| self.gets_free_value(known, arguments, &chosen)) {
                Some(known) => chosen.push(known.param.name.clone()),
                None => return Ok(chosen),
            }
        }
    }

    /// Whether `known` gets a value that no choices hold: from the caller, or by way of a parameter in `chosen`.
    fn gets_free_value(&self, known: &Declared, arguments: &[(String, String)], chosen: &[String]) -> bool {
        if !known.param.choices.is_empty() {
            return false;
        }
        if arguments.iter().any(|(key, _)| variable(key) == variable(&known.param.name)) {
            return true;
        }
        let Some((layer, value)) = known.written else { return false };
        let mut used = value.spelled.iter().flat_map(|text| params_used(layer, text));
        !self.trusts(layer) || used.any(|name| chosen.contains(&name))
    }
}

/// A text in a job file that gives workers more than they have by default.
struct Grant<'f> {
    key: &'static str,
    text: &'f Text,
}

/// The grants in `file`, but for the network, which depends on the other layers.
fn grants(file: &JobFile) -> Vec<Grant<'_>> {
    let mut grants = Vec::new();
    for list in SandboxList::ALL {
        for text in file.sandbox.get(list).unwrap_or_default() {
            grants.push(Grant { key: list.full_key(), text });
        }
    }
    if let Some(text) = file.sandbox.link_local.as_ref().filter(|text| switch(&text.value) != Ok(false)) {
        grants.push(Grant { key: "sandbox.link_local", text });
    }
    for (name, server) in &file.mcp {
        grants.push(Grant { key: "mcp", text: name });
        for text in server.texts() {
            grants.push(Grant { key: "mcp", text });
        }
    }
    for text in file.targets() {
        if text.value.trim() != "local" {
            grants.push(Grant { key: "runs_on", text });
        }
    }
    if let Some(text) = &file.tree
        && !text.value.trim().eq_ignore_ascii_case("private")
    {
        grants.push(Grant { key: "tree", text });
    }
    grants
}

/// The parameters that go into `text`. One that cannot be read fails when it is filled in.
fn params_used(layer: &Layer, text: &Text) -> Vec<String> {
    if layer.is_template() { fill::names_used(&text.value).unwrap_or_default() } else { Vec::new() }
}
