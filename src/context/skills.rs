//! Skills in the Agent Skills format: a folder with a `SKILL.md` of YAML front matter and Markdown.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use crate::problem::Problem;
use crate::{bundled, disk, text, yaml};

/// Teaches an outer agent to use nac, which is of no use to nac's own workers.
const FOR_CLIENTS: &str = "nac-jobs";
const LONGEST_DESCRIPTION: usize = 1024;
const LARGEST: usize = 1 << 20;

#[derive(Debug, Serialize)]
pub(crate) struct Skill {
    pub name: String,
    pub description: String,
    pub body: String,
    /// Where its other files are; `None` for a bundled one, which has none.
    pub folder: Option<PathBuf>,
}

/// The skills of a run, read once so that no worker can rewrite them under it.
#[derive(Debug, Default)]
pub(crate) struct Skills {
    by_name: BTreeMap<String, Skill>,
    /// Why a folder that looks like a skill is not one, by the folder's name.
    pub skipped: BTreeMap<String, Problem>,
}

#[derive(Deserialize)]
struct FrontMatter {
    #[serde(alias = "Name")]
    name: Option<String>,
    #[serde(alias = "Description")]
    description: Option<String>,
}

impl Skills {
    /// Reads the skills in `folders`, then the bundled ones. The first of a name wins.
    pub fn find(folders: &[PathBuf]) -> Self {
        let mut skills = Self::default();
        for file in folders.iter().flat_map(|folder| entries(folder)).filter_map(|folder| skill_file(&folder)) {
            skills.add(&file, read(&file));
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

    /// The skill called `name`, or what is wrong with that name.
    pub fn get(&self, name: &str) -> Result<&Skill, String> {
        self.by_name.get(&name.to_lowercase()).ok_or_else(|| match self.skipped.get(name) {
            Some(problem) => format!("the skill `{name}` cannot be read: {problem}"),
            None => {
                format!("there is no skill `{name}`; {}", text::suggest(name, self.by_name.keys().map(String::as_str)))
            }
        })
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
    let lines: Vec<_> = source.lines().collect();
    let closing = end_of_front_matter(&lines).ok_or_else(|| lacks("front matter"))?;
    let header = &lines[..closing];
    let front: FrontMatter = yaml::parse(file, &header.join("\n")).or_else(|problem| {
        let quoted: Vec<_> = header.iter().map(|line| quote_colons(line)).collect();
        yaml::parse(file, &quoted.join("\n")).map_err(|_| problem)
    })?;
    let description = front.description.filter(|text| !text.trim().is_empty()).ok_or_else(|| lacks("description"))?;
    Ok(Skill {
        name: front.name.unwrap_or_else(|| folder_name(file)).trim().to_lowercase(),
        description: text::preview(&description, LONGEST_DESCRIPTION),
        body: lines[closing + 1..].join("\n").trim().into(),
        folder: file.parent().map(Path::to_owned),
    })
}

/// The index of the `---` that closes the front matter, if the first line that is not blank opens one.
fn end_of_front_matter(lines: &[&str]) -> Option<usize> {
    let is_rule = |index: &usize| lines[*index].trim_end() == "---";
    let opening = lines.iter().position(|line| !line.trim().is_empty()).filter(is_rule)?;
    (opening + 1..lines.len()).find(is_rule)
}

/// Other clients accept `description: Use when: …`, so skills in the wild are written that way.
fn quote_colons(line: &str) -> String {
    match line.split_once(": ") {
        Some((key, value)) if value.contains(": ") && !value.trim_start().starts_with(['"', '\'', '{']) => {
            format!("{key}: {}", serde_json::Value::from(value.trim()))
        }
        _ => line.into(),
    }
}
