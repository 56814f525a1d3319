//! What an edit to a job means, in words for the orchestrator and the user.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use indexmap::IndexSet;

use super::{Criterion, Job, Limits, ModelChoice, Source, Test};

/// One way in which a job differs from what it was.
#[derive(Debug, Clone, PartialEq, Eq)]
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
    let mut found = Found::default();
    found.criteria(&old.acceptance, &new.acceptance);
    found.0.iter_mut().for_each(|difference| difference.criteria_only = true);
    if !old.objective.split_whitespace().eq(new.objective.split_whitespace()) {
        found.push(objective(&old.objective, &new.objective), !new.objective.contains(&old.objective));
    }
    found.list("constraint", &old.constraints, &new.constraints, |_, added| !added);
    found.list("protected pattern", &old.protect, &new.protect, |pattern, added| added == pattern.starts_with('!'));
    let kept = |of: &Job, other: &Job| {
        of.protect.iter().filter(|one| other.protect.contains(one)).cloned().collect::<Vec<_>>()
    };
    if new.protect.iter().any(|pattern| pattern.starts_with('!')) && kept(old, new) != kept(new, old) {
        found.push("The protected patterns are in another order.".into(), true);
    }
    found.list("skill", &old.skills, &new.skills, |_, _| false);
    for (path, digest) in new.inputs.iter().filter(|(path, _)| path.ends_with("SKILL.md")) {
        let name = path.parent().and_then(|folder| folder.file_name()).unwrap_or_default().to_string_lossy();
        if old.inputs.get(path).map_or(old.skills.contains(&name.to_string()), |before| before != digest) {
            found.push(format!("Changed skill `{name}`"), false);
        }
    }
    found.scripts(old, new);
    let prompts = |job: &Job| job.prompts.iter().map(|(role, prompt)| (role.clone(), prompt.text.clone())).collect();
    found.map("prompt", &prompts(old), &prompts(new), |_| String::new());
    found.map("parameter", &old.params, &new.params, |value| format!(": {value}"));
    found.map("MCP server", &old.mcp, &new.mcp, |server| format!(": {server}"));
    found.map("model", &models(old), &models(new), |model| format!(": {model}"));
    found.limits(&old.limits, &new.limits);
    for ((key, before), (_, after)) in old.sandbox.lists().into_iter().zip(new.sandbox.lists()) {
        found.list(&format!("sandbox.{key} entry"), before, after, |_, added| added);
    }
    let switches = [
        ("sandbox.network", old.sandbox.network, new.sandbox.network, true),
        ("read_only", old.read_only, new.read_only, false),
        ("worktree", old.worktree, new.worktree, false),
    ];
    for (key, _, now, loose) in switches.into_iter().filter(|(_, was, now, _)| was != now) {
        found.push(format!("`{key}` is now {now}."), now == loose);
    }
    if old.runs_on != new.runs_on {
        let targets: Vec<_> = new.runs_on.iter().map(|place| place.target.as_str()).collect();
        found.push(format!("`runs_on` is now [{}].", targets.join(", ")), true);
    }
    found.0
}

/// The lines that differ or, if none has stayed, the whole of the `new` objective.
fn objective(old: &str, new: &str) -> String {
    let [old_lines, new_lines] = [old, new].map(|text| text.lines().collect::<IndexSet<_>>());
    let lost = old_lines.difference(&new_lines).map(|line| format!("\nless: {line}"));
    let differing: String =
        lost.chain(new_lines.difference(&old_lines).map(|line| format!("\nplus: {line}"))).collect();
    if differing.is_empty() || old_lines.is_disjoint(&new_lines) {
        return format!("The objective is now: {new}");
    }
    format!("The objective has changed:{differing}")
}

fn models(job: &Job) -> BTreeMap<String, &ModelChoice> {
    let roles = job.model.roles().into_iter();
    roles.filter_map(|(role, model)| Some((role.into(), model.as_ref()?))).collect()
}

#[derive(Default)]
struct Found(Vec<Difference>);

impl Found {
    fn push(&mut self, text: String, loosens: bool) {
        self.0.push(Difference { text, loosens, criteria_only: false });
    }

    fn list(&mut self, what: &str, old: &[String], new: &[String], loosens: impl Fn(&str, bool) -> bool) {
        for (these, others, added) in [(old, new, false), (new, old, true)] {
            let others: HashSet<_> = others.iter().collect();
            for item in these.iter().filter(|item| !others.contains(item)) {
                self.push(format!("{} {what}: {item}", if added { "New" } else { "Removed" }), loosens(item, added));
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
        fn by_name(all: &[Criterion]) -> HashMap<&str, &Test> {
            all.iter().map(|criterion| (criterion.name.as_str(), &criterion.test)).collect()
        }
        let before = by_name(old);
        let after = by_name(new);
        for gone in old.iter().filter(|criterion| !after.contains_key(criterion.name.as_str())) {
            self.push(format!("Removed criterion: {gone}"), !new.iter().any(|renamed| renamed.test == gone.test));
        }
        for criterion in new {
            match before.get(criterion.name.as_str()) {
                None => self.push(format!("New criterion: {criterion}"), false),
                Some(test) if **test != criterion.test => self.push(format!("Changed criterion: {criterion}"), true),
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
        for ((key, before), (_, after)) in old.all().into_iter().zip(new.all()) {
            let default = match key {
                "cost" => Limits::COST,
                "tokens" => Limits::TOKENS as f64,
                _ => f64::INFINITY,
            };
            match after {
                _ if before == after => {}
                None => self.push(format!("The limit `{key}` is no longer set."), true),
                Some((size, text)) => {
                    self.push(
                        format!("The limit `{key}` is now {text}."),
                        size > before.map_or(default, |(size, _)| size),
                    );
                }
            }
        }
    }
}

impl super::Models {
    /// Each role's name and model.
    pub(super) fn roles(&self) -> [(&'static str, &Option<ModelChoice>); 4] {
        [
            ("orchestrator", &self.orchestrator),
            ("worker", &self.worker),
            ("light", &self.light),
            ("auditor", &self.auditor),
        ]
    }
}
