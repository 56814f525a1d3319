//! Skills in the Agent Skills format: a folder with a `SKILL.md` of YAML front matter and Markdown.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::path::{Path, PathBuf};

use serde::Serialize;

use super::front_matter::FrontMatter;
use crate::problem::Problem;
use crate::{bundled, disk, text};

/// Teaches an outer agent to use nac, which is of no use to nac's own workers.
const FOR_CLIENTS: &str = "nac-jobs";
const LONGEST_DESCRIPTION: usize = 1024;
const LARGEST: usize = 1 << 20;
/// A folder called `skills` may be anything, so only so many grouping folders in it are opened, and only so deep.
const MOST_GROUPS: usize = 500;
const DEEPEST_GROUP: usize = 5;
const NEVER_GROUPS: [&str; 4] = [".git", "node_modules", ".venv", "__pycache__"];

#[derive(Debug, Serialize)]
pub(crate) struct Skill {
    pub name: String,
    pub description: String,
    pub body: String,
    /// Where its other files are; `None` for a bundled one, which has none.
    pub folder: Option<PathBuf>,
    /// Whether only a job can choose it, and no model.
    is_manual: bool,
}

/// The skills of a run, read once so that no worker can rewrite them under it.
#[derive(Debug, Default)]
pub(crate) struct Skills {
    by_name: BTreeMap<String, Skill>,
    /// Why a folder that looks like a skill is not one, by the folder's name.
    pub skipped: BTreeMap<String, Problem>,
}

impl Skills {
    /// Reads the skills in `folders`, then the bundled ones. The first of a name wins.
    pub fn find(folders: &[PathBuf]) -> Self {
        let mut skills = Self::default();
        let mut visited = HashSet::new();
        for folder in folders {
            let mut names = HashSet::new();
            for file in skill_files(folder, &mut visited) {
                let mut skill = read(&file);
                // Two groups of one collection may each have a skill such as `testing`.
                if let Ok(skill) = &mut skill
                    && !names.insert(skill.name.clone())
                    && let Some(place) = file.parent().and_then(|own| own.strip_prefix(folder).ok())
                {
                    skill.name = place.to_string_lossy().to_lowercase();
                }
                skills.add(&file, skill);
            }
        }
        for file in bundled::names("skills").map(|name| format!("skills/{name}/SKILL.md")) {
            if let Some(text) = bundled::file(&file) {
                skills.add(file.as_ref(), parse(file.as_ref(), text).map(|skill| Skill { folder: None, ..skill }));
            }
        }
        skills.by_name.remove(FOR_CLIENTS);
        skills
    }

    pub fn all(&self) -> impl Iterator<Item = &Skill> {
        self.by_name.values()
    }

    /// Those that the orchestrator may give a worker.
    pub fn offered(&self) -> impl Iterator<Item = &Skill> {
        self.all().filter(|skill| !skill.is_manual)
    }

    /// Like [`Skills::get`], among those that the orchestrator may give a worker.
    pub fn get_offered(&self, name: &str) -> Result<&Skill, String> {
        match self.by_name.get(&name.to_lowercase()) {
            Some(skill) if skill.is_manual => {
                Err(format!("only the job's `skills` can give workers the skill `{name}`; leave it out."))
            }
            Some(skill) => Ok(skill),
            None => Err(self.why_missing(name, self.offered())),
        }
    }

    /// The skill called `name`, or what is wrong with that name.
    pub fn get(&self, name: &str) -> Result<&Skill, String> {
        self.by_name.get(&name.to_lowercase()).ok_or_else(|| self.why_missing(name, self.all()))
    }

    fn why_missing<'a>(&self, name: &str, choices: impl Iterator<Item = &'a Skill>) -> String {
        match self.skipped.get(name) {
            Some(problem) => format!("the skill `{name}` cannot be read: {problem}"),
            None => format!("there is no skill `{name}`; {}", text::suggest(name, choices.map(|skill| &*skill.name))),
        }
    }

    fn add(&mut self, file: &Path, skill: Result<Skill, Problem>) {
        match skill {
            Ok(skill) => {
                self.by_name.entry(skill.name.clone()).or_insert(skill);
            }
            Err(problem) => {
                self.skipped.insert(folder_name(file), problem);
            }
        }
    }
}

/// The `SKILL.md` of each skill in `top` and in its grouping folders, the nearest first. Links may lead to a folder
/// twice, so those that were `visited` are passed over.
fn skill_files(top: &Path, visited: &mut HashSet<PathBuf>) -> Vec<PathBuf> {
    let mut files = Vec::new();
    let mut groups = VecDeque::from([(top.to_owned(), 0)]);
    let mut room = MOST_GROUPS;
    while let Some((group, depth)) = groups.pop_front() {
        for folder in entries(&group) {
            let may_hold_skills = folder.is_dir() && !NEVER_GROUPS.iter().any(|name| folder.ends_with(name));
            if !may_hold_skills || !folder.canonicalize().is_ok_and(|real| visited.insert(real)) {
                continue;
            }
            // All else in a skill's folder is its own material.
            if let Some(file) = skill_file(&folder) {
                files.push(file);
            } else if depth < DEEPEST_GROUP && room > 0 {
                room -= 1;
                groups.push_back((folder, depth + 1));
            }
        }
    }
    files
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let Ok(entries) = std::fs::read_dir(folder) else { return Vec::new() };
    let mut paths: Vec<_> = entries.flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

fn skill_file(folder: &Path) -> Option<PathBuf> {
    let is_named = |file: &PathBuf| file.file_name().is_some_and(|name| name.eq_ignore_ascii_case("SKILL.md"));
    // This is read outside the sandbox, where a link that a worker made must not lead to a credential.
    let is_markdown = |real: PathBuf| real.extension().is_some_and(|ending| ending.eq_ignore_ascii_case("md"));
    entries(folder).into_iter().find(|file| is_named(file) && file.canonicalize().is_ok_and(is_markdown))
}

fn folder_name(file: &Path) -> String {
    file.parent().and_then(Path::file_name).unwrap_or_default().to_string_lossy().into()
}

fn read(file: &Path) -> Result<Skill, Problem> {
    parse(file, &disk::read_text(file, LARGEST)?)
}

fn parse(file: &Path, source: &str) -> Result<Skill, Problem> {
    let lacks = |what: &str| {
        Problem::at(file, source, 1, format!("this skill has no {what}"))
            .help("begin it with a line of `---`, then `name:` and `description:`, then another `---`")
    };
    let (front, body) = FrontMatter::split(source).ok_or_else(|| lacks("front matter"))?;
    let is_manual = front.is_manual();
    let description = front.description.unwrap_or_default();
    // A description is only for the orchestrator to choose by.
    if description.trim().is_empty() && !is_manual {
        return Err(lacks("description"));
    }
    let name = front.name.filter(|name| !name.trim().is_empty()).unwrap_or_else(|| folder_name(file));
    Ok(Skill {
        name: name.trim().to_lowercase(),
        description: text::preview(&description, LONGEST_DESCRIPTION),
        body,
        folder: file.parent().map(Path::to_owned),
        is_manual,
    })
}
