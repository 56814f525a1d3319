//! What a user sees of a source before any of it runs, and the record that they approved it.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use super::declared::declared;
use super::extends::with_bases;
use super::files::Files;
use super::folders::Folders;
use super::layer::Layer;
use super::limits::LimitKey;
use super::origin::Origin;
use super::param::ParamType;
use super::sandbox_list::SandboxList;
use super::sources::{Lock, contents};
use super::template_files::{template_folder, template_in, templates_in};
use super::written::{JobFile, Text};
use crate::problem::Problem;
use crate::text;
use crate::yaml::Shape;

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
    pub(super) fn unless_approved(folders: &Folders, root: &Path) -> Result<Option<Self>, Problem> {
        let tree = root.file_name().unwrap_or_default();
        let record = folders.approvals().join(tree);
        if record.exists() {
            return Ok(None);
        }
        let pins = Lock::read(folders, &mut Files::default())?.pins;
        let title = match pins.iter().find(|(_, pin)| *pin.tree == *tree) {
            Some((name, pin)) => format!("`{name}` ({} at {:.12})", pin.url, pin.commit),
            None => root.display().to_string(),
        };
        Ok(Some(Self { title, text: describe(folders, root), record }))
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

/// All that the source at `root` would run or ask for.
fn describe(folders: &Folders, root: &Path) -> String {
    let mut files = Files::default();
    let mut shown = HashSet::new();
    let mut lines = Vec::new();
    let folder = template_folder(root);
    for name in templates_in(&folder) {
        let Some(path) = template_in(&mut files, &folder, &name) else { continue };
        let top = files.load(path).and_then(|source| Layer::parse(folders, &source));
        let layers = top.and_then(|top| with_bases(folders, &mut files, top)).unwrap_or_default();
        let params = declared(&layers).unwrap_or_default();
        let is_command = |name: &str| params.get(name).is_none_or(|known| known.param.kind == ParamType::Command);
        for layer in layers.iter().filter(|layer| layer.origin == Origin::Source) {
            let path = &layer.document.path;
            if !shown.insert(path.clone()) {
                continue;
            }
            lines.push(path.strip_prefix(root).unwrap_or(path).display().to_string());
            for request in requests(&layer.file, is_command) {
                lines.push(format!("  {}", request.replace('\n', "\n    | ")));
            }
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
fn requests(file: &JobFile, is_command: impl Fn(&str) -> bool) -> Vec<String> {
    let mut found = Vec::new();
    let mut add = |what: &str, value: String| {
        if !value.is_empty() {
            found.push(format!("{what}: {value}"));
        }
    };
    add("extends", join(&file.extends.0));
    add("scripts", join(&file.scripts.0));
    for command in &file.setup.0 {
        add("runs first", command.value.clone());
    }
    add("audit", join(&file.audit));
    for entry in &file.acceptance.0 {
        if let Shape::Map(criterion) = &entry.value {
            add("runs", join(&criterion.run));
        }
    }
    let defaults = file.params.iter().flatten().filter_map(|(name, entry)| Some((name, entry.default.as_ref()?)));
    for (name, value) in defaults.chain(&file.with) {
        let verb = if is_command(&name.value) { "runs, as" } else { "sets" };
        add(&format!("{verb} {}", name.value), join(&value.spelled));
    }
    for (name, server) in &file.mcp {
        let mut words = join(server.command.iter().chain(&server.args.0).chain(&server.url));
        for (key, text) in server.env.iter().chain(&server.headers) {
            words += &format!(" {key}={}", text.value);
        }
        add(&format!("MCP server {}", name.value), words);
    }
    add("sandbox.network", join(&file.sandbox.network));
    add("sandbox.link_local", join(&file.sandbox.link_local));
    for list in SandboxList::ALL {
        add(list.full_key(), join(file.sandbox.get(list).unwrap_or_default()));
    }
    add("tree", join(&file.tree));
    add("runs on", join(file.targets()));
    for limit in LimitKey::ALL {
        add(&limit.full_key(), join(file.limits.get(limit)));
    }
    found
}

fn join<'t>(texts: impl IntoIterator<Item = &'t Text>) -> String {
    texts.into_iter().map(|text| text.value.trim()).collect::<Vec<_>>().join(" ")
}
