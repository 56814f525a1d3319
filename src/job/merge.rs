//! Fills in each layer and merges it into the job: lists append, maps merge, and all else overrides.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::amounts::{bad, switch};
use super::catalog::is_path;
use super::criteria::{criteria, repeats};
use super::files::{Files, names_in};
use super::fill::{self, Language, Values};
use super::layers::Layer;
use super::written::{Many, ModelEntry, ModelsEntry, ServerEntry, Text, Transport};
use super::{Job, McpServer, ModelChoice, Models, Part, RunsOn, Sandbox, Source};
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
        self.set(layer, "name", &file.name, |job, name| {
            job.name = Some(name.into());
            Ok(())
        })?;
        self.set(layer, "description", &file.description, |job, text| {
            job.description = Some(text.into());
            Ok(())
        })?;
        self.set(layer, "objective", &file.objective, |job, objective| {
            job.objective = objective.into();
            Ok(())
        })?;
        self.constraints(layer)?;
        self.acceptance(layer)?;
        self.protect(layer)?;
        self.set(layer, "read_only", &file.read_only, |job, text| switch(text).map(|on| job.read_only = on))?;
        self.scripts(layer)?;
        self.skills(layer)?;
        self.prompts(layer)?;
        self.models(layer)?;
        for (key, limit) in file.limits.all() {
            self.set(layer, &format!("limits.{key}"), limit, |job, text| job.limits.set(key, text))?;
        }
        self.sandbox(layer)?;
        self.servers(layer)?;
        self.set(layer, "worktree", &file.worktree, |job, text| switch(text).map(|on| job.worktree = on))?;
        self.runs_on(layer)
    }

    fn note(&mut self, layer: &Layer, key: &str, value: &str, written: &str) {
        let filled = layer.is_template() && fill::has_placeholders(written);
        self.parts.push(Part::new(layer, key, value, filled));
    }

    /// Notes an item of a list, and tells whether it is new there.
    fn append(&mut self, layer: &Layer, key: &str, value: &str, written: &str) -> bool {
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

    /// Overrides one setting, if the layer gives it.
    fn set(
        &mut self,
        layer: &Layer,
        key: &str,
        text: &Option<Text>,
        apply: impl FnOnce(&mut Job, &str) -> Result<(), Problem>,
    ) -> Result<(), Problem> {
        let (Some(text), Some(value)) = (text, self.value(layer, text.as_ref())?) else { return Ok(()) };
        apply(&mut self.job, &value).map_err(layer.blame(text.position))?;
        self.parts.retain(|part| part.key != key);
        self.note(layer, key, &value, &text.value);
        Ok(())
    }

    /// The filled items of a list that are not empty, each with the text that it came from.
    fn items<'t>(
        &self,
        layer: &Layer,
        list: &'t Many<Text>,
        language: Language,
    ) -> Result<Vec<(String, &'t Text)>, Problem> {
        let mut items = Vec::new();
        for text in &list.0 {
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
                    if !constraint.is_empty() && self.append(layer, "constraints", constraint, &prose.value) {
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

    fn protect(&mut self, layer: &Layer) -> Result<(), Problem> {
        for (typed, text) in self.items(layer, &layer.file.protect, Language::Glob)? {
            let pattern =
                super::patterns::checked(&typed, &text.value, self.workspace).map_err(layer.blame(text.position))?;
            // The last match wins, so a pattern that is repeated moves to the end.
            if !self.append(layer, "protect", &pattern, &text.value) {
                self.job.protect.retain(|earlier| *earlier != pattern);
            }
            self.job.protect.push(pattern);
        }
        Ok(())
    }

    fn scripts(&mut self, layer: &Layer) -> Result<(), Problem> {
        for (name, text) in self.items(layer, &layer.file.scripts, Language::Prose)? {
            let blame = layer.blame(text.position);
            let path = self.script(layer, &name).map_err(&blame)?;
            let script = self.files.load(path).map_err(&blame)?;
            if !self.job.scripts.iter().any(|known| known.is_same_script(&script)) {
                self.files.load_modules(&script, &layer.within, &mut self.job.modules).map_err(&blame)?;
                self.note(layer, "scripts", &script.path.to_string_lossy(), &text.value);
                self.job.scripts.push(script);
            }
        }
        Ok(())
    }

    fn script(&mut self, layer: &Layer, name: &str) -> Result<PathBuf, Problem> {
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
        for (skill, text) in self.items(layer, &layer.file.skills, Language::Prose)? {
            if self.append(layer, "skills", &skill, &text.value) {
                self.job.skills.push(skill);
            }
        }
        // What lies above the workspace, or above a source, did not come with the template.
        let above = layer.folder.parent().filter(|_| layer.folder != self.workspace && layer.folder != layer.within);
        for folder in above.into_iter().chain([layer.folder.as_path()]).map(|folder| folder.join("skills")) {
            if folder.is_absolute() && folder.is_dir() && !self.job.skill_folders.contains(&folder) {
                self.job.skill_folders.insert(0, folder);
            }
        }
        Ok(())
    }

    fn prompts(&mut self, layer: &Layer) -> Result<(), Problem> {
        let prompts = &layer.file.prompts;
        for (role, text) in
            [("orchestrator", &prompts.orchestrator), ("worker", &prompts.worker), ("auditor", &prompts.auditor)]
        {
            let (Some(text), Some(name)) = (text, self.value(layer, text.as_ref())?) else { continue };
            let prompt = layer.named(self.files, &name).and_then(|path| self.files.load(path));
            let prompt = prompt.map_err(layer.blame(text.position))?;
            if let Err(error) = template::environment().template_from_str(&prompt.text) {
                let message = format!("this prompt is not a valid template: {}", error.detail().unwrap_or_default());
                return Err(Problem::at(&prompt.path, &prompt.text, error.line().unwrap_or(1), message));
            }
            let key = format!("prompts.{role}");
            self.parts.retain(|part| part.key != key);
            self.note(layer, &key, &prompt.path.to_string_lossy(), &text.value);
            self.job.prompts.insert(role.into(), prompt);
        }
        Ok(())
    }

    fn models(&mut self, layer: &Layer) -> Result<(), Problem> {
        let none = ModelsEntry::default();
        let (name, roles) = match &layer.file.model {
            None => return Ok(()),
            Some(Shape::Short(name)) => (Some(name), &none),
            Some(Shape::Map(roles)) => (roles.name.as_ref(), roles),
        };
        if let (None, Some(effort)) = (name, &roles.effort) {
            return Err(layer.document.problem(effort.position, "`effort` goes with a `name`").help("name the model"));
        }
        if self.value(layer, name)?.is_some() {
            self.job.model = Models::default();
            self.parts.retain(|part| !part.key.starts_with("model."));
        }
        fn choice(role: &Option<Shape<Text, ModelEntry>>) -> Option<(&Text, Option<&Text>)> {
            role.as_ref().map(|role| match role {
                Shape::Short(name) => (name, None),
                Shape::Map(model) => (&model.name, model.effort.as_ref()),
            })
        }
        let first = choice(&roles.orchestrator).or(name.map(|name| (name, roles.effort.as_ref())));
        for (index, role) in
            [first, choice(&roles.worker), choice(&roles.light), choice(&roles.auditor)].into_iter().enumerate()
        {
            let Some((text, effort)) = role else { continue };
            let Some(name) = self.value(layer, Some(text))? else { continue };
            let chosen = ModelChoice { name, effort: self.value(layer, effort)? };
            let key = format!("model.{}", self.job.model.roles()[index].0);
            let shown = chosen.to_string();
            let Models { orchestrator, worker, light, auditor } = &mut self.job.model;
            *[orchestrator, worker, light, auditor][index] = Some(chosen);
            self.parts.retain(|part| part.key != key);
            self.note(layer, &key, &shown, &text.value);
        }
        Ok(())
    }

    fn sandbox(&mut self, layer: &Layer) -> Result<(), Problem> {
        let sandbox = &layer.file.sandbox;
        self.set(layer, "sandbox.network", &sandbox.network, |job, text| {
            switch(text).map(|on| job.sandbox.network = on)
        })?;
        for (index, list) in sandbox.lists().into_iter().enumerate() {
            let Some(list) = list else { continue };
            let key = self.job.sandbox.lists()[index].0;
            for (item, text) in self.items(layer, list, Language::Prose)? {
                let wrong = match key {
                    "env" if !fill::is_identifier(&item) => {
                        Some(("a variable's name", "give only the name, such as HF_TOKEN"))
                    }
                    "http" if item.contains(['/', ' ', ',']) => {
                        Some(("a host", "give only the host, such as api.github.com"))
                    }
                    _ => None,
                };
                if let Some((wanted, help)) = wrong {
                    return Err(layer.blame(text.position)(bad(&item, wanted, help)));
                }
                if self.append(layer, &format!("sandbox.{key}"), &item, &text.value) {
                    let Sandbox { write, read, env, http, .. } = &mut self.job.sandbox;
                    [write, read, env, http][index].push(item);
                }
            }
        }
        Ok(())
    }

    fn servers(&mut self, layer: &Layer) -> Result<(), Problem> {
        for (name, entry) in &layer.file.mcp {
            let server = self.server(layer, entry).map_err(layer.blame(name.position))?;
            let texts = entry.command.iter().chain(&entry.url).chain(&entry.args.0);
            let written: String =
                texts.chain(entry.env.values()).chain(entry.headers.values()).map(|text| &*text.value).collect();
            let key = format!("mcp.{}", name.value);
            self.parts.retain(|part| part.key != key);
            self.note(layer, &key, &server.to_string(), &written);
            self.job.mcp.insert(name.value.clone(), server);
        }
        Ok(())
    }

    fn server(&self, layer: &Layer, entry: &ServerEntry) -> Result<McpServer, Problem> {
        let fill = |text: &Text| layer.fill(text, self.values, Language::Server);
        let map = |map: &IndexMap<String, Text>| -> Result<BTreeMap<_, _>, Problem> {
            map.iter().map(|(key, text)| Ok((key.clone(), fill(text)?))).collect()
        };
        let time = |text: &Text| super::amounts::duration(&fill(text)?).map_err(layer.blame(text.position));
        let timeout = entry.timeout.as_ref().map(time).transpose()?;
        match (&entry.command, &entry.url, entry.r#type) {
            (Some(command), None, None | Some(Transport::Stdio)) if entry.headers.is_empty() => Ok(McpServer::Stdio {
                command: fill(command)?,
                args: entry.args.0.iter().map(fill).collect::<Result<_, _>>()?,
                env: map(&entry.env)?,
                timeout,
            }),
            (None, Some(url), None | Some(Transport::Http)) if entry.args.0.is_empty() && entry.env.is_empty() => {
                Ok(McpServer::Http { url: fill(url)?, headers: map(&entry.headers)?, timeout })
            }
            _ => Err(Problem::new("an MCP server is either a program or an address")
                .help("give `command` with `args` and `env`, or `url` with `headers`")),
        }
    }

    fn runs_on(&mut self, layer: &Layer) -> Result<(), Problem> {
        let mut places = Vec::new();
        match &layer.file.runs_on {
            None => {}
            Some(Shape::Short(names)) => {
                let names = self.items(layer, names, Language::Prose)?;
                places.extend(names.into_iter().map(|(target, text)| (RunsOn { target, description: None }, text)));
            }
            Some(Shape::Map(described)) => {
                for (text, description) in described {
                    let description = self.value(layer, description.as_ref())?;
                    places.extend(self.value(layer, Some(text))?.map(|target| (RunsOn { target, description }, text)));
                }
            }
        }
        if !places.is_empty() {
            self.parts.retain(|part| part.key != "runs_on");
            places.iter().for_each(|(place, text)| self.note(layer, "runs_on", &place.target, &text.value));
            self.job.runs_on = places.into_iter().map(|(place, _)| place).collect();
        }
        Ok(())
    }
}

impl Source {
    /// Whether both are one script. A bundled plugin and its file on disk would register the same names twice.
    pub(super) fn is_same_script(&self, other: &Self) -> bool {
        self.path == other.path || (self.text == other.text && (self.path.is_relative() || other.path.is_relative()))
    }
}
