//! A job's Lua sources, compiled at most once, and all else that its VMs share.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use mlua::chunk::Compiler;
use serde_json::Value;

use super::errors::TRACEBACK;
use super::http::Http;
use super::natives::Natives;
use super::registry::{Declared, Registry};
use crate::job::{self, Job, Source};
use crate::problem::Problem;
use crate::{bundled, text};

/// What every VM of a run starts from.
pub struct Scripts {
    /// The paths of the scripts, in the order in which they run.
    pub paths: Vec<String>,
    /// What the scripts registered the first time. Every later VM must register the same.
    pub declared: OnceLock<Vec<Declared>>,
    /// The names of the tools and checks that no script made.
    pub taken: Vec<String>,
    pub params: Value,
    /// The variables that `sandbox.env` names, set or not.
    pub env: BTreeMap<String, Option<String>>,
    pub http: Http,
    /// Set under `nac test`.
    pub install_test_api: Option<Box<Install>>,
    files: BTreeMap<String, File>,
}

/// Adds functions to a new VM.
type Install = dyn Fn(&Natives, &Arc<Scripts>, &Arc<Registry>) -> mlua::Result<()> + Send + Sync;

struct File {
    text: String,
    bytecode: OnceLock<Result<Vec<u8>, String>>,
}

impl Scripts {
    pub fn new(job: &Job, env: &BTreeMap<String, String>, taken: &[String]) -> Self {
        let path = |source: &Source| normal(&source.path);
        let file = |text: &str| File { text: crate::text::normalize(text), bytecode: OnceLock::new() };
        let mut files = BTreeMap::new();
        for path in bundled_modules().map(bundled_path) {
            if let Some(text) = bundled::file(&path) {
                files.insert(path, file(text));
            }
        }
        for source in job.scripts.iter().chain(&job.modules) {
            files.insert(path(source), file(&source.text));
        }
        Self {
            paths: job.scripts.iter().map(path).collect(),
            declared: OnceLock::new(),
            taken: taken.to_vec(),
            params: Value::Object(job.params.clone().into_iter().collect()),
            env: job.sandbox.env.iter().map(|name| (name.clone(), env.get(name).cloned())).collect(),
            http: Http::new(&job.sandbox, env),
            install_test_api: None,
            files,
        }
    }

    /// The path of the module that the file `from` means by `name`.
    pub fn resolve(&self, from: &str, name: &str) -> Result<String, String> {
        let name = name.strip_suffix(".lua").unwrap_or(name);
        let beside = normal(&Path::new(from).with_file_name(format!("{name}.lua")));
        let relative = name.starts_with("./") || name.starts_with("../");
        let path = if relative { beside } else { bundled_path(name) };
        if self.files.contains_key(&path) {
            return Ok(path);
        }
        if relative {
            return Err(format!(
                "the job has no module {path}; it must exist when the job loads, and be named in plain quotes"
            ));
        }
        Err(format!(
            "no bundled module is called `{name}`; {} (a file beside this one would be \"./{name}\")",
            text::suggest(name, bundled_modules())
        ))
    }

    pub fn bytecode(&self, path: &str) -> Result<&[u8], String> {
        let file = self.files.get(path).ok_or_else(|| format!("the job has no script {path}"))?;
        let compile = || {
            Compiler::new().compile(&file.text).map_err(|error| match error {
                mlua::Error::SyntaxError { message, .. } => format!("{path}:{message}"),
                other => format!("{path}: {other}"),
            })
        };
        file.bytecode.get_or_init(compile).as_deref().map_err(String::clone)
    }

    /// Shows a Lua error at the innermost line that it names, in a person's own file if it names any.
    pub fn problem(&self, error: &str) -> Problem {
        let mut locations: Vec<_> = error.lines().filter_map(|line| self.location(line.trim_start())).collect();
        locations.sort_by_key(|location| Path::new(location.path).is_relative());
        let message = error.split(TRACEBACK).next().unwrap_or(error).trim_end();
        let message = self.location(message).map_or(message, |location| location.rest);
        match locations.first() {
            Some(location) => {
                Problem::at(Path::new(location.path), &self.files[location.path].text, location.line, message)
            }
            None => Problem::new(message),
        }
    }

    /// Reads the `PATH:LINE` that Lua starts its messages and traceback lines with.
    fn location<'a>(&'a self, text: &'a str) -> Option<Location<'a>> {
        self.files.keys().find_map(|path| {
            let after = text.strip_prefix(path.as_str())?.strip_prefix(':')?;
            let rest = after.trim_start_matches(|c: char| c.is_ascii_digit());
            let line = after[..after.len() - rest.len()].parse().ok()?;
            Some(Location { path, line, rest: rest.trim_start_matches([':', ' ']) })
        })
    }
}

/// A line that a Lua message names.
struct Location<'a> {
    path: &'a str,
    line: usize,
    /// What the message says after that.
    rest: &'a str,
}

fn bundled_modules<'a>() -> impl Iterator<Item = &'a str> {
    bundled::names("lua").filter_map(|name| name.strip_suffix(".lua")).filter(|name| !name.ends_with(".d"))
}

fn bundled_path(name: &str) -> String {
    format!("lua/{name}.lua")
}

/// `path` without `.` and `..`, so that a module has one name however it is reached.
fn normal(path: &Path) -> String {
    job::normalize(path).to_string_lossy().into_owned()
}
