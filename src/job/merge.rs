//! Fills in each layer and merges it into the job: lists append, maps merge, and all else overrides.

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use super::amounts::{bad, switch};
use super::criteria::{criteria, repeats};
use super::files::Files;
use super::fill::{self, Language, Values};
use super::layer::Layer;
use super::limits::LimitKey;
use super::mcp_server::mcp_server;
use super::part::Part;
use super::paths::{is_path, names_in};
use super::resolved::{Job, ModelChoice, Models, RunsOn, TreeKind};
use super::sandbox_list::SandboxList;
use super::written::{ModelsEntry, Text};
use super::{modules, patterns};
use crate::problem::Problem;
use crate::yaml::Shape;
use crate::{template, text};

/// A job in the making.
pub(super) struct Merge<'a> {
    pub job: Job,
    pub parts: Vec<Part>,
    /// The items that lists hold already, by key.
    seen: HashSet<(String, String)>,
    /// Where in `job.acceptance` each name is.
    names: HashMap<String, usize>,
    files: &'a mut Files,
    values: &'a Values,
    workspace: &'a Path,
}

impl<'a> Merge<'a> {
    pub fn new(files: &'a mut Files, values: &'a Values, workspace: &'a Path) -> Self {
        Self {
            job: Job::default(),
            parts: vec![],
            seen: HashSet::new(),
            names: HashMap::new(),
            files,
            values,
            workspace,
        }
    }

    pub fn add(&mut self, layer: &Layer) -> Result<(), Problem> {
        let file = &layer.file;
        if let Some(name) = self.setting(layer, "name", file.name.as_ref())? {
            self.job.name = Some(name);
        }
        if let Some(description) = self.setting(layer, "description", file.description.as_ref())? {
            self.job.description = Some(description);
        }
        if let Some(objective) = self.setting(layer, "objective", file.objective.as_ref())? {
            self.job.objective = objective;
        }
        self.constraints(layer)?;
        self.acceptance(layer)?;
        if let Some(audit) = self.switch(layer, "audit", file.audit.as_ref())? {
            self.job.audit = Some(audit);
        }
        self.setup(layer)?;
        self.protect(layer)?;
        if let Some(read_only) = self.switch(layer, "read_only", file.read_only.as_ref())? {
            self.job.read_only = read_only;
        }
        self.scripts(layer)?;
        self.skills(layer)?;
        self.prompts(layer)?;
        self.models(layer)?;
        self.limits(layer)?;
        self.sandbox(layer)?;
        self.servers(layer)?;
        if let Some(worktree) = self.switch(layer, "worktree", file.worktree.as_ref())? {
            self.job.worktree = worktree;
        }
        self.tree(layer)?;
        self.runs_on(layer)
    }

    fn tree(&mut self, layer: &Layer) -> Result<(), Problem> {
        let Some(text) = &layer.file.tree else { return Ok(()) };
        let Some(value) = self.setting(layer, "tree", Some(text))? else { return Ok(()) };
        let kind = match value.to_ascii_lowercase().as_str() {
            "private" => Ok(TreeKind::Private),
            "shared" => Ok(TreeKind::Shared),
            _ => Err(Problem::new(format!("`{value}` is no kind of tree")).help("write `private` or `shared`")),
        };
        self.job.tree = kind.map_err(layer.blame(text.position))?;
        Ok(())
    }

    /// Notes that `layer` gives `key` a `value`, which was `written` so before it was filled in.
    fn note(&mut self, layer: &Layer, key: &str, value: &str, written: &str) {
        let filled = layer.is_template() && fill::has_placeholders(written);
        self.parts.push(Part::new(layer, key, value, filled));
    }

    /// As [`Self::note`], in place of what earlier layers gave.
    fn note_override(&mut self, layer: &Layer, key: &str, value: &str, written: &str) {
        self.parts.retain(|part| part.key != key);
        self.note(layer, key, value, written);
    }

    /// Notes an item of a list, and tells whether it is new there.
    fn note_if_new(&mut self, layer: &Layer, key: &str, value: &str, written: &str) -> bool {
        let new = self.seen.insert((key.into(), value.into()));
        if new {
            self.note(layer, key, value, written);
        }
        new
    }

    /// A filled value, unless it is not given or its placeholders leave it empty.
    fn value(&self, layer: &Layer, text: Option<&Text>) -> Result<Option<String>, Problem> {
        let filled = text.map(|text| layer.fill(text, self.values, Language::Prose)).transpose()?;
        Ok(filled.map(|value| value.trim().to_owned()).filter(|value| !value.is_empty()))
    }

    /// The value with which the layer overrides the setting `key`, if it does. It is noted as well.
    fn setting(&mut self, layer: &Layer, key: &str, text: Option<&Text>) -> Result<Option<String>, Problem> {
        let Some(text) = text else { return Ok(None) };
        let Some(value) = self.value(layer, Some(text))? else { return Ok(None) };
        self.note_override(layer, key, &value, &text.value);
        Ok(Some(value))
    }

    /// As [`Self::setting`], for one that is true or false.
    fn switch(&mut self, layer: &Layer, key: &str, text: Option<&Text>) -> Result<Option<bool>, Problem> {
        let Some(text) = text else { return Ok(None) };
        let Some(value) = self.setting(layer, key, Some(text))? else { return Ok(None) };
        switch(&value).map(Some).map_err(layer.blame(text.position))
    }

    /// The filled items of a list that are not empty, each with the text that it came from.
    fn items<'t>(
        &self,
        layer: &Layer,
        list: &'t [Text],
        language: Language,
    ) -> Result<Vec<(String, &'t Text)>, Problem> {
        let mut items = Vec::new();
        for text in list {
            let filled = layer.fill_many(text, self.values, language)?;
            let lines = filled.iter().flat_map(|item| item.lines()).map(str::trim);
            items.extend(lines.filter(|line| !line.is_empty()).map(|line| (line.to_owned(), text)));
        }
        Ok(items)
    }

    fn constraints(&mut self, layer: &Layer) -> Result<(), Problem> {
        for entry in &layer.file.constraints.0 {
            let (prose, each) = match entry {
                Shape::Short(prose) => (prose, None),
                Shape::Map(entry) => (&entry.prose, entry.each.as_ref()),
            };
            for values in repeats(layer, self.values, each)? {
                for constraint in layer.fill_many(prose, &values, Language::Prose)? {
                    let constraint = constraint.trim();
                    if !constraint.is_empty() && self.note_if_new(layer, "constraints", constraint, &prose.value) {
                        self.job.constraints.push(constraint.into());
                    }
                }
            }
        }
        Ok(())
    }

    fn acceptance(&mut self, layer: &Layer) -> Result<(), Problem> {
        for entry in &layer.file.acceptance.0 {
            for criterion in criteria(layer, self.values, entry)? {
                match self.names.get(&criterion.name) {
                    Some(index) if self.job.acceptance[*index] == criterion => {}
                    Some(_) => {
                        let message = format!("two criteria are named `{}`", text::preview(&criterion.name, 80));
                        let help = "give this one a `name` of its own; under `each`, put {{ item }} in it";
                        return Err(layer.document.problem(entry.position, message).help(help));
                    }
                    None => {
                        self.note(layer, "acceptance", &criterion.to_string(), "");
                        self.names.insert(criterion.name.clone(), self.job.acceptance.len());
                        self.job.acceptance.push(criterion);
                    }
                }
            }
        }
        Ok(())
    }

    fn setup(&mut self, layer: &Layer) -> Result<(), Problem> {
        for text in &layer.file.setup.0 {
            let command = layer.fill(text, self.values, Language::Shell)?;
            let command = command.trim();
            if !command.is_empty() && self.note_if_new(layer, "setup", command, &text.value) {
                self.job.setup.push(command.into());
            }
        }
        Ok(())
    }

    fn protect(&mut self, layer: &Layer) -> Result<(), Problem> {
        let file = &layer.file;
        self.job.protect = self.add_patterns(layer, "protect", &file.protect.0, self.job.protect.clone())?;
        self.job.hide = self.add_patterns(layer, "hide", &file.hide.0, self.job.hide.clone())?;
        let existing = self.job.protect_existing.pop().unwrap_or_default();
        let existing = self.add_patterns(layer, "protect_existing", &file.protect_existing.0, existing)?;
        self.job.protect_existing.extend(Some(existing).filter(|list| !list.is_empty()));
        Ok(())
    }

    /// `list`, with the patterns that the layer has `written` under `key`.
    fn add_patterns(
        &mut self,
        layer: &Layer,
        key: &str,
        written: &[Text],
        mut list: Vec<String>,
    ) -> Result<Vec<String>, Problem> {
        for (typed, text) in self.items(layer, written, Language::Glob)? {
            let pattern = patterns::checked(&typed, &text.value, self.workspace).map_err(layer.blame(text.position))?;
            // The last match wins, so a pattern that is repeated moves to the end.
            if !self.note_if_new(layer, key, &pattern, &text.value) {
                list.retain(|earlier| *earlier != pattern);
            }
            list.push(pattern);
        }
        Ok(list)
    }

    fn scripts(&mut self, layer: &Layer) -> Result<(), Problem> {
        for (name, text) in self.items(layer, &layer.file.scripts.0, Language::Prose)? {
            let blame = layer.blame(text.position);
            let path = self.find_script(layer, &name).map_err(&blame)?;
            let script = self.files.load(path).map_err(&blame)?;
            if !self.job.scripts.iter().any(|known| known.is_same_script(&script)) {
                modules::load(self.files, &script, &layer.within, &mut self.job.modules).map_err(&blame)?;
                self.note(layer, "scripts", &script.path.to_string_lossy(), &text.value);
                self.job.scripts.push(script);
            }
        }
        Ok(())
    }

    fn find_script(&mut self, layer: &Layer, name: &str) -> Result<PathBuf, Problem> {
        if is_path(name) && !name.ends_with(".lua") {
            return Err(bad(name, "a Lua script", "give a file whose name ends in `.lua`"));
        }
        let stem = Path::new(name).file_stem().unwrap_or_default().to_string_lossy();
        match (is_path(name), self.files.find(Path::new(&format!("lua/{stem}.lua")))) {
            (true, None) => layer.named(self.files, name),
            (true, Some(_)) => {
                let help = |problem: Problem| problem.help(format!("for the bundled plugin, write just `{stem}`"));
                layer.named(self.files, name).map_err(help)
            }
            (false, Some(plugin)) => Ok(plugin),
            (false, None) => {
                let files = names_in(Path::new("lua"));
                let plugins = files.iter().filter_map(|file| file.strip_suffix(".lua")).filter(|name| !is_path(name));
                let help = format!("write a file as `./{name}.lua`; of the plugins, {}", text::suggest(name, plugins));
                Err(Problem::new(format!("there is no bundled plugin `{name}`")).help(help))
            }
        }
    }

    fn skills(&mut self, layer: &Layer) -> Result<(), Problem> {
        for (skill, text) in self.items(layer, &layer.file.skills.0, Language::Prose)? {
            if self.note_if_new(layer, "skills", &skill, &text.value) {
                self.job.skills.push(skill);
            }
        }
        // What lies above the workspace, or above a source, did not come with the template.
        let is_top = layer.folder == self.workspace || layer.folder == layer.within;
        if !is_top && let Some(above) = layer.folder.parent() {
            self.add_skill_folder(above.join("skills"));
        }
        self.add_skill_folder(layer.folder.join("skills"));
        Ok(())
    }

    /// Puts `folder` first, if it is on disk and new.
    fn add_skill_folder(&mut self, folder: PathBuf) {
        if folder.is_absolute() && folder.is_dir() && !self.job.skill_folders.contains(&folder) {
            self.job.skill_folders.insert(0, folder);
        }
    }

    fn prompts(&mut self, layer: &Layer) -> Result<(), Problem> {
        let prompts = &layer.file.prompts;
        for (role, text) in
            [("orchestrator", &prompts.orchestrator), ("worker", &prompts.worker), ("auditor", &prompts.auditor)]
        {
            let Some(text) = text else { continue };
            let Some(name) = self.value(layer, Some(text))? else { continue };
            let prompt = layer.named(self.files, &name).and_then(|path| self.files.load(path));
            let prompt = prompt.map_err(layer.blame(text.position))?;
            if let Err(error) = template::environment().template_from_str(&prompt.text) {
                let message = format!("this prompt is not a valid template: {}", error.detail().unwrap_or_default());
                return Err(Problem::at(&prompt.path, &prompt.text, error.line().unwrap_or(1), message));
            }
            self.note_override(layer, &format!("prompts.{role}"), &prompt.path.to_string_lossy(), &text.value);
            self.job.prompts.insert(role.into(), prompt);
        }
        Ok(())
    }

    fn models(&mut self, layer: &Layer) -> Result<(), Problem> {
        let entry = match &layer.file.model {
            None => return Ok(()),
            Some(Shape::Short(name)) => &ModelsEntry { name: Some(name.clone()), ..ModelsEntry::default() },
            Some(Shape::Map(entry)) => entry,
        };
        if let (None, Some(effort)) = (&entry.name, &entry.effort) {
            return Err(layer.document.problem(effort.position, "`effort` goes with a `name`").help("name the model"));
        }
        // A model for every role overrides those that earlier layers gave to single ones.
        if self.value(layer, entry.name.as_ref())?.is_some() {
            self.job.model = Models::default();
            self.parts.retain(|part| !part.key.starts_with("model."));
        }
        let mut models = self.job.model.clone();
        for ((role, model), (_, given)) in models.iter_mut().zip(entry.roles().iter()) {
            let Some(given) = given else { continue };
            let Some(name) = self.value(layer, Some(&given.name))? else { continue };
            let chosen = ModelChoice { name, effort: self.value(layer, given.effort.as_ref())? };
            self.note_override(layer, &format!("model.{role}"), &chosen.to_string(), &given.name.value);
            *model = Some(chosen);
        }
        self.job.model = models;
        Ok(())
    }

    fn limits(&mut self, layer: &Layer) -> Result<(), Problem> {
        for limit in LimitKey::ALL {
            let Some(text) = layer.file.limits.get(limit) else { continue };
            if let Some(value) = self.setting(layer, &limit.full_key(), Some(text))? {
                self.job.limits.set_amount(limit, &value).map_err(layer.blame(text.position))?;
            }
        }
        Ok(())
    }

    fn sandbox(&mut self, layer: &Layer) -> Result<(), Problem> {
        let sandbox = &layer.file.sandbox;
        if let Some(network) = self.switch(layer, "sandbox.network", sandbox.network.as_ref())? {
            self.job.sandbox.network = network;
        }
        if let Some(link_local) = self.switch(layer, "sandbox.link_local", sandbox.link_local.as_ref())? {
            self.job.sandbox.link_local = link_local;
        }
        for list in SandboxList::ALL {
            for (item, text) in self.items(layer, sandbox.get(list).unwrap_or_default(), Language::Prose)? {
                check_sandbox_item(list, &item).map_err(layer.blame(text.position))?;
                if self.note_if_new(layer, list.full_key(), &item, &text.value) {
                    list.of_mut(&mut self.job.sandbox).push(item);
                }
            }
        }
        Ok(())
    }

    fn servers(&mut self, layer: &Layer) -> Result<(), Problem> {
        for (name, entry) in &layer.file.mcp {
            let server = mcp_server(layer, self.values, entry).map_err(layer.blame(name.position))?;
            let written: String = entry.texts().iter().map(|text| text.value.as_str()).collect();
            self.note_override(layer, &format!("mcp.{}", name.value), &server.to_string(), &written);
            self.job.mcp.insert(name.value.clone(), server);
        }
        Ok(())
    }

    fn runs_on(&mut self, layer: &Layer) -> Result<(), Problem> {
        let mut targets = Vec::new();
        match &layer.file.runs_on {
            None => {}
            Some(Shape::Short(names)) => {
                for (target, text) in self.items(layer, &names.0, Language::Prose)? {
                    targets.push((RunsOn { target, description: None }, text));
                }
            }
            Some(Shape::Map(described)) => {
                for (text, description) in described {
                    let description = self.value(layer, description.as_ref())?;
                    if let Some(target) = self.value(layer, Some(text))? {
                        targets.push((RunsOn { target, description }, text));
                    }
                }
            }
        }
        if targets.is_empty() {
            return Ok(());
        }
        self.parts.retain(|part| part.key != "runs_on");
        self.job.runs_on.clear();
        for (runs_on, text) in targets {
            self.note(layer, "runs_on", &runs_on.target, &text.value);
            self.job.runs_on.push(runs_on);
        }
        Ok(())
    }
}

fn check_sandbox_item(list: SandboxList, item: &str) -> Result<(), Problem> {
    match list {
        SandboxList::Env if !fill::is_identifier(item) => {
            Err(bad(item, "a variable's name", "give only the name, such as HF_TOKEN"))
        }
        SandboxList::Http if item.contains(['/', ' ', ',']) => {
            Err(bad(item, "a host", "give only the host, such as api.github.com"))
        }
        _ => Ok(()),
    }
}
