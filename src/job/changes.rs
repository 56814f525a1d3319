//! What an edit to a job means, in words for the orchestrator and the user.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;

use super::limits::{LimitKey, Limits};
use super::resolved::{Criterion, Job, ModelChoice, Source};
use super::sandbox_list::SandboxList;

/// One way in which a job differs from what it was.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference {
    /// What changed, as a sentence.
    pub text: String,
    /// Whether it may make the job easier to pass, or let its workers do or spend more.
    pub loosens: bool,
    /// Whether it changes only how the result is checked, and not what workers are asked or given.
    pub criteria_only: bool,
}

/// How `new` differs from `old`. Names, descriptions, layout and the order of constraints and criteria mean nothing.
pub fn changes(old: &Job, new: &Job) -> Vec<Difference> {
    let mut found = Differences::default();
    found.criteria(&stated_criteria(old), &stated_criteria(new));
    let is_audited = |job: &Job| job.audit != Some(false);
    if is_audited(old) != is_audited(new) {
        found.push(format!("`audit` is now {}.", is_audited(new)), !is_audited(new));
    }
    for difference in &mut found.0 {
        difference.criteria_only = true;
    }
    if !old.objective.split_whitespace().eq(new.objective.split_whitespace()) {
        found.push(objective(&old.objective, &new.objective), !new.objective.contains(&old.objective));
    }
    found.list("constraint", &old.constraints, &new.constraints, |_, edit| edit == Edit::Removed);
    found.list("setup command", &old.setup, &new.setup, |_, _| true);
    found.patterns("protected pattern", &old.protect, &new.protect);
    found.patterns("protected pattern", &old.policy_protect.concat(), &new.policy_protect.concat());
    found.patterns("`protect_existing` pattern", &old.protect_existing.concat(), &new.protect_existing.concat());
    found.patterns("hidden pattern", &old.hide, &new.hide);
    found.skills(old, new);
    found.scripts(old, new);
    found.map("prompt", &prompts(old), &prompts(new), |_| String::new());
    found.map("parameter", &old.params, &new.params, |value| format!(": {value}"));
    found.map("MCP server", &old.mcp, &new.mcp, |server| format!(": {server}"));
    found.map("model", &models(old), &models(new), |model| format!(": {model}"));
    found.limits(&old.limits, &new.limits);
    for list in SandboxList::ALL {
        let what = format!("{} entry", list.full_key());
        found.list(&what, list.of(&old.sandbox), list.of(&new.sandbox), |_, edit| edit == Edit::Added);
    }
    if old.sandbox.network != new.sandbox.network {
        found.push(format!("`sandbox.network` is now {}.", new.sandbox.network), new.sandbox.network);
    }
    if old.sandbox.link_local != new.sandbox.link_local {
        found.push(format!("`sandbox.link_local` is now {}.", new.sandbox.link_local), new.sandbox.link_local);
    }
    if old.read_only != new.read_only {
        found.push(format!("`read_only` is now {}.", new.read_only), !new.read_only);
    }
    if old.tree != new.tree {
        let kind = if new.tree.is_private() { "private" } else { "shared" };
        found.push(format!("`tree` is {kind} from the next run on."), !new.tree.is_private());
    }
    if old.worktree != new.worktree {
        found.push(format!("`worktree` is now {}.", new.worktree), !new.worktree);
    }
    if old.runs_on != new.runs_on {
        let targets: Vec<_> = new.runs_on.iter().map(|runs_on| runs_on.target.as_str()).collect();
        found.push(format!("`runs_on` is now [{}].", targets.join(", ")), true);
    }
    found.0
}

/// The lines that differ or, if none has stayed, the whole of the `new` objective.
fn objective(old: &str, new: &str) -> String {
    let old_lines: IndexSet<_> = old.lines().collect();
    let new_lines: IndexSet<_> = new.lines().collect();
    let mut differing = String::new();
    for line in old_lines.difference(&new_lines) {
        differing += &format!("\nless: {line}");
    }
    for line in new_lines.difference(&old_lines) {
        differing += &format!("\nplus: {line}");
    }
    if differing.is_empty() || old_lines.is_disjoint(&new_lines) {
        return format!("The objective is now: {new}");
    }
    format!("The objective has changed:{differing}")
}

fn stated_criteria(job: &Job) -> Vec<Criterion> {
    job.acceptance.iter().filter(|criterion| !criterion.is_implied).cloned().collect()
}

fn models(job: &Job) -> BTreeMap<String, &ModelChoice> {
    job.model.iter().filter_map(|(role, model)| Some((role.into(), model.as_ref()?))).collect()
}

fn prompts(job: &Job) -> BTreeMap<String, &str> {
    job.prompts.iter().map(|(role, prompt)| (role.clone(), prompt.text.as_str())).collect()
}

/// What happened to an item of a list.
#[derive(PartialEq)]
enum Edit {
    Added,
    Removed,
}

#[derive(Default)]
struct Differences(Vec<Difference>);

impl Differences {
    fn push(&mut self, text: String, loosens: bool) {
        self.0.push(Difference { text, loosens, criteria_only: false });
    }

    fn list(&mut self, what: &str, old: &[String], new: &[String], loosens: impl Fn(&str, Edit) -> bool) {
        let before: HashSet<_> = old.iter().collect();
        let after: HashSet<_> = new.iter().collect();
        for item in old.iter().filter(|item| !after.contains(item)) {
            self.push(format!("Removed {what}: {item}"), loosens(item, Edit::Removed));
        }
        for item in new.iter().filter(|item| !before.contains(item)) {
            self.push(format!("New {what}: {item}"), loosens(item, Edit::Added));
        }
    }

    fn patterns(&mut self, what: &str, old: &[String], new: &[String]) {
        let is_exception = |pattern: &str| pattern.starts_with('!');
        self.list(what, old, new, |pattern, edit| match edit {
            Edit::Added => is_exception(pattern),
            Edit::Removed => !is_exception(pattern),
        });
        let old_order = old.iter().filter(|pattern| new.contains(pattern));
        let new_order = new.iter().filter(|pattern| old.contains(pattern));
        if new.iter().any(|pattern| is_exception(pattern)) && old_order.ne(new_order) {
            self.push(format!("The {what}s are in another order."), true);
        }
    }

    fn skills(&mut self, old: &Job, new: &Job) {
        self.list("skill", &old.skills, &new.skills, |_, _| false);
        for (path, digest) in new.inputs.iter().filter(|(path, _)| path.ends_with("SKILL.md")) {
            let name = path.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy();
            let changed = match old.inputs.get(path) {
                Some(before) => before != digest,
                // The skill of this name came from another file.
                None => old.skills.contains(&name.to_string()),
            };
            if changed {
                self.push(format!("Changed skill `{name}`"), false);
            }
        }
    }

    /// Any change to one of these may loosen the job, since what it does cannot be told from outside.
    fn map<T: PartialEq>(
        &mut self,
        what: &str,
        old: &BTreeMap<String, T>,
        new: &BTreeMap<String, T>,
        show: impl Fn(&T) -> String,
    ) {
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            match (old.get(key), new.get(key)) {
                (before, after) if before == after => {}
                (None, Some(after)) => self.push(format!("New {what} `{key}`{}", show(after)), true),
                (_, Some(after)) => self.push(format!("Changed {what} `{key}`{}", show(after)), true),
                (_, None) => self.push(format!("Removed {what} `{key}`"), true),
            }
        }
    }

    fn criteria(&mut self, old: &[Criterion], new: &[Criterion]) {
        fn by_name(all: &[Criterion]) -> HashMap<&str, &Criterion> {
            all.iter().map(|criterion| (criterion.name.as_str(), criterion)).collect()
        }
        let before = by_name(old);
        let after = by_name(new);
        for gone in old.iter().filter(|criterion| !after.contains_key(criterion.name.as_str())) {
            let is_renamed = |other: &Criterion| other.test == gone.test && other.retries <= gone.retries;
            self.push(format!("Removed criterion: {gone}"), !new.iter().any(is_renamed));
        }
        for criterion in new {
            match before.get(criterion.name.as_str()) {
                None => self.push(format!("New criterion: {criterion}"), false),
                Some(known) if !known.is_same_check(criterion) => {
                    self.push(format!("Changed criterion: {criterion}"), true)
                }
                Some(_) => {}
            }
        }
    }

    fn scripts(&mut self, old: &Job, new: &Job) {
        let entry = |source: &Source| (source.path.display().to_string(), source.text.clone());
        let texts = |job: &Job| job.scripts.iter().chain(&job.modules).map(entry).collect::<BTreeMap<_, _>>();
        let before = texts(old);
        let after = texts(new);
        self.map("script", &before, &after, |_| String::new());
        if before == after && old.scripts != new.scripts {
            self.push("The scripts run in another order.".into(), true);
        }
    }

    fn limits(&mut self, old: &Limits, new: &Limits) {
        for limit in LimitKey::ALL {
            let before = old.amount(limit);
            let after = new.amount(limit);
            if before == after {
                continue;
            }
            let Some(after) = after else {
                self.push(format!("The limit `{}` is no longer set.", limit.name()), true);
                continue;
            };
            let before = match (before, limit) {
                (Some(before), _) => before.size,
                (None, LimitKey::Cost) => Limits::COST,
                (None, LimitKey::Tokens) => Limits::TOKENS as f64,
                (None, _) => f64::INFINITY,
            };
            self.push(format!("The limit `{}` is now {}.", limit.name(), after.text), after.size > before);
        }
    }
}
