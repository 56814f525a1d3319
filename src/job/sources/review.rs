//! What a user sees of a source before any of it runs, and the record that they approved it.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use super::{Lock, template_folder};
use crate::job::catalog::{Origin, template_in, templates_in};
use crate::job::files::Files;
use crate::job::layers::{self, Layer};
use crate::job::written::{Many, Text};
use crate::job::{Loader, ParamType, Sandbox, params};
use crate::problem::Problem;
use crate::text;
use crate::yaml::{Literal, Shape};

/// A source that this user has not approved in its present content.
#[derive(Debug, Clone)]
pub struct Review {
    /// Its name, address and commit.
    pub title: String,
    /// Its commands, scripts, MCP servers and sandbox requests. The words are the source's, so show them inert.
    pub text: String,
    record: PathBuf,
}

impl Review {
    /// The review of the source whose files are at `root`.
    pub(in crate::job) fn unless_approved(loader: &Loader, root: &Path) -> Result<Option<Self>, Problem> {
        let tree = root.file_name().unwrap_or_default();
        let record = loader.home.join("approved").join(tree);
        if record.exists() {
            return Ok(None);
        }
        let pins = Lock::read(loader, &mut Files::default())?.pins;
        let title = match pins.iter().find(|(_, pin)| *pin.tree == *tree) {
            Some((name, pin)) => format!("`{name}` ({} at {:.12})", pin.url, pin.commit),
            None => root.display().to_string(),
        };
        Ok(Some(Self { title, text: describe(loader, root), record }))
    }

    /// Lets this content run from now on, for this user, in any project.
    pub fn approve(&self) -> Result<(), Problem> {
        let folder = self.record.parent().unwrap_or(&self.record);
        fs::create_dir_all(folder)
            .and_then(|()| fs::write(&self.record, format!("{}\n", self.title)))
            .map_err(|error| Problem::new(format!("cannot write {}: {error}", self.record.display())))
    }

    /// The refusal to run it as it is.
    pub fn refusal(&self) -> Problem {
        Problem::new(format!("the template source {} is not approved", self.title))
            .help("see what it would run with `nac template approve`; in CI, pass `--approve`")
    }
}

fn describe(loader: &Loader, root: &Path) -> String {
    let mut files = Files::default();
    let mut shown = HashSet::new();
    let mut lines = Vec::new();
    let folder = template_folder(root);
    for name in templates_in(&folder) {
        let Some(path) = template_in(&mut files, &folder, &name) else { continue };
        let top = files.load(path).and_then(|source| Layer::new(loader, &source));
        let layers = top.and_then(|top| layers::gather(loader, &mut files, top)).unwrap_or_default();
        let declared = params::declared(&layers).unwrap_or_default();
        let is_command = |name: &str| declared.get(name).is_none_or(|known| known.param.kind == ParamType::Command);
        for layer in
            layers.iter().filter(|layer| layer.origin == Origin::Source && shown.insert(layer.document.path.clone()))
        {
            let path = &layer.document.path;
            lines.push(path.strip_prefix(root).unwrap_or(path).display().to_string());
            lines
                .extend(requests(layer, is_command).iter().map(|line| format!("  {}", line.replace('\n', "\n    | "))));
        }
    }
    let mut others = Vec::new();
    for (path, content) in contents(root).into_iter().filter(|(path, _)| !shown.contains(&root.join(path))) {
        // A template that does not load today may load tomorrow, when what it extends appears.
        if [".lua", ".yaml", ".yml"].iter().any(|ending| path.ends_with(ending)) && !path.starts_with(".git") {
            lines.push(path);
            lines.extend(String::from_utf8_lossy(&content).lines().map(|line| format!("  | {line}")));
        } else {
            others.push(path);
        }
    }
    if !others.is_empty() {
        lines.push(format!("Other files, in {}: {}", root.display(), text::list(&others, 200)));
    }
    lines.join("\n")
}

/// All in one file that runs something or asks for more, as it is written.
fn requests(layer: &Layer, is_command: impl Fn(&str) -> bool) -> Vec<String> {
    fn join<'t>(texts: impl IntoIterator<Item = &'t Text>) -> String {
        texts.into_iter().map(|text| text.value.trim()).collect::<Vec<_>>().join(" ")
    }
    let file = &layer.file;
    let mut found = vec![("extends".to_owned(), join(&file.extends.0)), ("scripts".into(), join(&file.scripts.0))];
    for entry in &file.acceptance.0 {
        if let Shape::Map(criterion) = &entry.value {
            found.push(("runs".into(), join(&criterion.run)));
        }
    }
    let defaults = file.params.iter().flatten().filter_map(|(name, entry)| Some((name, entry.default.as_ref()?)));
    for (name, Literal { spelled, .. }) in defaults.chain(&file.with) {
        let verb = if is_command(&name.value) { "runs, as" } else { "sets" };
        found.push((format!("{verb} {}", name.value), join(spelled)));
    }
    for (name, server) in &file.mcp {
        let named = server.env.iter().chain(&server.headers).map(|(key, text)| format!(" {key}={}", text.value));
        let start = join(server.command.iter().chain(&server.args.0).chain(&server.url));
        found.push((format!("MCP server {}", name.value), start + &named.collect::<String>()));
    }
    found.push(("sandbox.network".into(), join(&file.sandbox.network)));
    for ((key, _), list) in Sandbox::default().lists().into_iter().zip(file.sandbox.lists()) {
        found.push((format!("sandbox.{key}"), join(list.iter().flat_map(|Many(items)| items))));
    }
    found.push((
        "runs on".into(),
        match &file.runs_on {
            Some(Shape::Short(Many(names))) => join(names),
            Some(Shape::Map(described)) => join(described.keys()),
            None => String::new(),
        },
    ));
    found.extend(file.limits.all().map(|(key, limit)| (format!("limits.{key}"), join(limit))));
    found.into_iter().filter(|(_, value)| !value.is_empty()).map(|(what, value)| format!("{what}: {value}")).collect()
}

/// A unified diff from the files at `old` to those at `new`.
pub(super) fn diff(old: Option<&Path>, new: &Path) -> String {
    let old = old.map(contents).unwrap_or_default();
    let new = contents(new);
    let paths: BTreeSet<_> = old.keys().chain(new.keys()).collect();
    let changed = paths.into_iter().filter(|path| old.get(*path) != new.get(*path)).map(|path| {
        let [before, after] = [&old, &new].map(|files| str::from_utf8(files.get(path).map_or(&[], Vec::as_slice)));
        let (Ok(before), Ok(after)) = (before, after) else { return format!("Binary file {path} changed\n") };
        let lines = similar::TextDiff::configure().timeout(std::time::Duration::from_secs(1)).diff_lines(before, after);
        lines.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string()
    });
    changed.collect()
}

/// Each file under `root`, by its path there.
fn contents(root: &Path) -> BTreeMap<String, Vec<u8>> {
    let entries = ignore::WalkBuilder::new(root).standard_filters(false).build().flatten();
    let read = |path: &Path| Some((path.strip_prefix(root).ok()?.display().to_string(), fs::read(path).ok()?));
    entries.filter_map(|entry| read(entry.path())).collect()
}
