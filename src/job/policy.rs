//! A project's policy, which applies to every job there and can only tighten it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files::{Files, normalize};
use super::fill::Values;
use super::layers::Layer;
use super::merge::Merge;
use super::written::{LimitsEntry, PolicyFile};
use super::{Job, Limits, Loader, Part, Test, patterns};
use crate::problem::Problem;
use crate::yaml::Document;
use crate::{disk, text};

pub(super) const FILES: [&str; 2] = [".nac/policy.yaml", ".nac/policy.yml"];

impl Loader {
    /// Tightens `job` by the project's policy. Doing so twice changes nothing more.
    pub fn apply_policy(&self, mut job: Job) -> Result<Job, Problem> {
        let mut files = Files::default();
        self.absolute().tighten(&mut files, &mut job, &mut Vec::new())?;
        job.inputs = files.read.into_iter().chain(job.inputs).collect();
        Ok(job)
    }

    /// The workspace and, if it is in a repository, the folders above it up to the repository's root.
    pub(super) fn project_folders(&self) -> impl Iterator<Item = &Path> {
        let root = disk::repository_root(&self.workspace).unwrap_or(&self.workspace);
        self.workspace.ancestors().take_while(move |folder| folder.starts_with(root))
    }

    pub(super) fn tighten(&self, files: &mut Files, job: &mut Job, parts: &mut Vec<Part>) -> Result<(), Problem> {
        for folder in self.project_folders() {
            for name in FILES {
                let Some(path) = files.find(&folder.join(name)) else { continue };
                let source = files.load(path)?;
                let document = Document::new(&source.path, &source.text);
                let layer = Layer::of(self, document.parse::<PolicyFile>()?.into(), document);
                let values = Values::default();
                let mut merge = Merge::new(files, &values, folder);
                merge.add(&layer)?;
                let mut policy = merge.job;
                move_down(&mut policy, self.workspace.strip_prefix(folder).unwrap_or(Path::new("")));
                check_sandbox(job, &policy, &layer)?;
                let lowered = lower(&mut job.limits, &policy.limits, &layer.file.limits)?;
                let rules = |part: &Part| match part.key.split_once('.') {
                    Some(("limits", key)) => lowered.contains(&key),
                    Some(("sandbox", key)) => key == "network" && !policy.sandbox.network,
                    _ => true,
                };
                for part in merge.parts.into_iter().filter(rules) {
                    parts.retain(|known| {
                        known.key != part.key || (!part.key.contains('.') && known.value != part.value)
                    });
                    parts.push(part);
                }
                append(job, policy);
            }
        }
        Ok(())
    }
}

/// Makes a policy mean the same in a workspace that lies `below` its folder.
fn move_down(policy: &mut Job, below: &Path) {
    if below.as_os_str().is_empty() {
        return;
    }
    policy.protect = policy.protect.iter().flat_map(|pattern| patterns::seen_from(pattern, below)).collect();
    let up: PathBuf = below.iter().map(|_| "..").collect();
    for criterion in &mut policy.acceptance {
        if let Test::Command { run, .. } = &mut criterion.test {
            *run = format!("cd -P {} || exit; {run}", up.display());
        }
    }
}

/// A list in a policy's sandbox grants nothing: it is the most that a job may ask for.
fn check_sandbox(job: &Job, policy: &Job, layer: &Layer) -> Result<(), Problem> {
    let lists = job.sandbox.lists().into_iter().zip(policy.sandbox.lists()).zip(layer.file.sandbox.lists());
    for (((key, asked), (_, allowed)), _) in lists.filter(|(_, written)| written.is_some()) {
        let covers = |item: &str, most: &str| match key {
            "write" | "read" => {
                let item = normalize(Path::new(item));
                let most = normalize(Path::new(most));
                let leaves = |rest: &Path| rest.is_absolute() || rest.starts_with("..") || rest.starts_with("~");
                item.strip_prefix(most).is_ok_and(|rest| !leaves(rest))
            }
            _ => item == most,
        };
        if let Some(item) = asked.iter().find(|item| !allowed.iter().any(|most| covers(item, most))) {
            let allowed = if allowed.is_empty() { "nothing".into() } else { text::list(allowed, 30) };
            let help = format!("{} allows {allowed} there", layer.document.path.display());
            return Err(job.locate(item, format!("the policy does not allow `{item}` in `sandbox.{key}`")).help(help));
        }
    }
    Ok(())
}

/// Lowers each limit that is above the one that the policy has `written`. Returns the keys of those.
fn lower(limits: &mut Limits, most: &Limits, written: &LimitsEntry) -> Result<Vec<&'static str>, Problem> {
    let mut lowered = Vec::new();
    for (((key, now), (_, most)), (_, written)) in limits.all().into_iter().zip(most.all()).zip(written.all()) {
        let (Some(_), Some((most, text))) = (written, most) else { continue };
        let (now, text) = match (key, now) {
            (_, Some((now, _))) => (now, text),
            ("cost", None) => (Limits::COST, text),
            // Setting this one ends the default that holds where prices are unknown, so it must not pass that.
            ("tokens", None) => (f64::INFINITY, (most as u64).min(Limits::TOKENS).to_string()),
            (_, None) => (f64::INFINITY, text),
        };
        if most < now || now.is_nan() {
            limits.set(key, &text)?;
            lowered.push(key);
        }
    }
    Ok(lowered)
}

fn append(job: &mut Job, policy: Job) {
    fn extend<T: PartialEq>(list: &mut Vec<T>, more: Vec<T>) {
        list.retain(|item| !more.contains(item));
        list.extend(more);
    }
    job.sandbox.network &= policy.sandbox.network;
    extend(&mut job.constraints, policy.constraints);
    extend(&mut job.skills, policy.skills);
    for folder in policy.skill_folders {
        if !job.skill_folders.contains(&folder) {
            job.skill_folders.push(folder);
        }
    }
    if job.protect.iter().chain(&policy.protect).all(|pattern| !pattern.starts_with('!')) {
        extend(&mut job.protect, policy.protect);
    } else if !policy.protect.is_empty()
        && !job.protect.split(|line| line == Job::APART).any(|list| list == policy.protect)
    {
        job.protect.push(Job::APART.into());
        job.protect.extend(policy.protect);
    }
    // A session keeps its own copy of each script, since a worker's command may have rewritten the file.
    for script in policy.scripts {
        let copy = job.scripts.extract_if(.., |copy| copy.is_same_script(&script)).last();
        job.scripts.push(copy.filter(|copy| copy.path == script.path).unwrap_or(script));
    }
    for module in policy.modules {
        if !job.modules.iter().any(|copy| copy.path == module.path) {
            job.modules.push(module);
        }
    }
    let mut names: HashSet<_> = job.acceptance.iter().map(|criterion| criterion.name.clone()).collect();
    for mut criterion in policy.acceptance {
        // A job cannot displace a criterion by taking its name.
        while names.contains(&criterion.name) && !job.acceptance.contains(&criterion) {
            criterion.name.push_str(" (policy)");
        }
        if names.insert(criterion.name.clone()) {
            job.acceptance.push(criterion);
        }
    }
}
