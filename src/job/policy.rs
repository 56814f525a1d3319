//! A project's policy, which applies to every job there and can only tighten it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::files::Files;
use super::fill::Values;
use super::folders::Folders;
use super::layer::Layer;
use super::limits::{LimitKey, Limits};
use super::merge::Merge;
use super::part::Part;
use super::paths::normalize;
use super::patterns;
use super::resolved::{Job, Test};
use super::sandbox_list::SandboxList;
use super::written::{LimitsEntry, PolicyFile};
use crate::problem::Problem;
use crate::text;
use crate::yaml::Document;

pub(super) const FILES: [&str; 2] = [".nac/policy.yaml", ".nac/policy.yml"];

/// Tightens `job` by each policy of the project, and tells in `parts` what those set.
pub(super) fn tighten(
    folders: &Folders,
    files: &mut Files,
    job: &mut Job,
    parts: &mut Vec<Part>,
) -> Result<(), Problem> {
    for folder in folders.project() {
        for name in FILES {
            let Some(path) = files.find(&folder.join(name)) else { continue };
            let source = files.load(path)?;
            let document = Document::new(&source.path, &source.text);
            let layer = Layer::new(folders, document.parse::<PolicyFile>()?.into(), document);
            let values = Values::default();
            let mut merge = Merge::new(files, &values, folder);
            merge.add(&layer)?;
            let mut policy = merge.job;
            move_down(&mut policy, folders.workspace.strip_prefix(folder).unwrap_or(Path::new("")));
            check_sandbox(job, &policy, &layer)?;
            // The keys of the limits and sandbox settings that the policy has the last word on.
            let mut overridden = lower(&mut job.limits, &policy.limits, &layer.file.limits)?;
            if !policy.sandbox.network {
                overridden.push("sandbox.network".into());
            }
            if layer.file.sandbox.link_local.is_some() && !policy.sandbox.link_local {
                job.sandbox.link_local = false;
                overridden.push("sandbox.link_local".into());
            }
            if policy.audit == Some(true) {
                overridden.push("audit".into());
            }
            add_parts(parts, merge.parts, &overridden);
            append(job, policy);
        }
    }
    Ok(())
}

/// Adds the parts of a policy that are in force: the items of its lists, and the settings that it has `overridden`.
fn add_parts(parts: &mut Vec<Part>, of_policy: Vec<Part>, overridden: &[String]) {
    for part in of_policy {
        // Its settings are `audit`, and those under `limits` and `sandbox`.
        let is_list_item = !part.key.contains('.') && part.key != "audit";
        if is_list_item {
            parts.retain(|known| known.key != part.key || known.value != part.value);
            parts.push(part);
        } else if overridden.contains(&part.key) {
            parts.retain(|known| known.key != part.key);
            parts.push(part);
        }
    }
}

/// Makes a policy mean the same in a workspace that lies `below` its folder.
fn move_down(policy: &mut Job, below: &Path) {
    if below.as_os_str().is_empty() {
        return;
    }
    for list in policy.protect_existing.iter_mut().chain([&mut policy.protect]) {
        *list = list.iter().flat_map(|pattern| patterns::seen_from(pattern, below)).collect();
    }
    let up: PathBuf = below.iter().map(|_| "..").collect();
    for criterion in &mut policy.acceptance {
        if let Test::Command { run, .. } = &mut criterion.test {
            *run = format!("cd -P {} || exit; {run}", up.display());
        }
    }
}

/// A list in a policy's sandbox grants nothing: it is the most that a job may ask for.
fn check_sandbox(job: &Job, policy: &Job, layer: &Layer) -> Result<(), Problem> {
    for list in SandboxList::ALL {
        if layer.file.sandbox.get(list).is_none() {
            continue;
        }
        let allowed = list.of(&policy.sandbox);
        let is_allowed = |item: &str| allowed.iter().any(|most| covers(list, most, item));
        if let Some(item) = list.of(&job.sandbox).iter().find(|item| !is_allowed(item)) {
            let allowed = if allowed.is_empty() { "nothing".into() } else { text::list(allowed, 30) };
            let help = format!("{} allows {allowed} there", layer.document.path.display());
            let message = format!("the policy does not allow `{item}` in `{}`", list.full_key());
            return Err(job.locate(item, message).help(help));
        }
    }
    Ok(())
}

/// Whether a policy that has `allowed` in `list` lets a job have `asked` there.
fn covers(list: SandboxList, allowed: &str, asked: &str) -> bool {
    match list {
        SandboxList::Write | SandboxList::Read => {
            let asked = normalize(Path::new(asked));
            let allowed = normalize(Path::new(allowed));
            let leaves = |rest: &Path| rest.is_absolute() || rest.starts_with("..") || rest.starts_with("~");
            asked.strip_prefix(allowed).is_ok_and(|rest| !leaves(rest))
        }
        SandboxList::Env | SandboxList::Http => asked == allowed,
    }
}

/// Lowers each limit that is above the one that the policy has `written`. Returns the full keys of those.
fn lower(limits: &mut Limits, policy: &Limits, written: &LimitsEntry) -> Result<Vec<String>, Problem> {
    let mut lowered = Vec::new();
    for limit in LimitKey::ALL {
        if written.get(limit).is_none() {
            continue;
        }
        let Some(mut most) = policy.amount(limit) else { continue };
        let now = match (limits.amount(limit), limit) {
            (Some(now), _) => now.size,
            (None, LimitKey::Cost) => Limits::COST,
            (None, LimitKey::Tokens) => {
                // Setting this one ends the default that holds where prices are unknown, so it must not pass that.
                most.text = (most.size as u64).min(Limits::TOKENS).to_string();
                f64::INFINITY
            }
            (None, _) => f64::INFINITY,
        };
        if most.size < now || now.is_nan() {
            limits.set_amount(limit, &most.text)?;
            lowered.push(limit.full_key());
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
    if policy.audit == Some(true) {
        job.audit = Some(true);
    }
    extend(&mut job.protect_existing, policy.protect_existing);
    extend(&mut job.constraints, policy.constraints);
    extend(&mut job.skills, policy.skills);
    for folder in policy.skill_folders {
        if !job.skill_folders.contains(&folder) {
            job.skill_folders.push(folder);
        }
    }
    if job.protect.iter().chain(&policy.protect).all(|pattern| !pattern.starts_with('!')) {
        extend(&mut job.protect, policy.protect);
    } else if !policy.protect.is_empty() && !job.protected().contains(&policy.protect) {
        job.policy_protect.push(policy.protect);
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
        while names.contains(&criterion.name) && !job.acceptance.iter().any(|known| known.is_same_check(&criterion)) {
            criterion.name.push_str(" (policy)");
        }
        if names.insert(criterion.name.clone()) {
            job.acceptance.push(criterion);
        }
    }
}
