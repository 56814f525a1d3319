//! `nac init`: a starter job that fits the project, and what editors need to help with jobs and scripts.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nac::job::{Param, ParamType, Template};
use nac::problem::Problem;
use nac::{bundled, text};
use serde_json::{Value, json};

use super::print::{self, PLAIN, paint};
use crate::frontend::Folders;

const JOB: &str = "job.yaml";
const SCHEMA: &str = ".nac/job.schema.json";
const ANNOTATIONS: &str = ".nac/nac.d.lua";

/// A file that marks a kind of project, and the command that runs its tests. The first that is there wins.
const TEST_COMMANDS: [(&str, &str); 15] = [
    ("Cargo.toml", "cargo test"),
    ("go.mod", "go test ./..."),
    ("uv.lock", "uv run pytest"),
    ("poetry.lock", "poetry run pytest"),
    ("pyproject.toml", "python3 -m pytest"),
    ("pytest.ini", "python3 -m pytest"),
    ("setup.py", "python3 -m pytest"),
    ("requirements.txt", "python3 -m pytest"),
    ("pnpm-lock.yaml", "pnpm test"),
    ("yarn.lock", "yarn test"),
    ("package.json", "npm test"),
    ("pom.xml", "mvn -q test"),
    ("gradlew", "./gradlew test"),
    ("CMakeLists.txt", "cmake -B build && cmake --build build && ctest --test-dir build"),
    ("Makefile", "make test"),
];

#[derive(clap::Args)]
pub struct InitArgs {
    /// A template to build on; `nac template ls` lists them
    template: Option<String>,
}

pub fn init(InitArgs { template }: InitArgs, folders: &Folders) -> Result<u8> {
    let root = &folders.workspace;
    let test = TEST_COMMANDS.iter().find(|(file, _)| root.join(file).exists()).map(|(_, command)| *command);
    let starter = match template {
        Some(name) => extending(&find(&name, folders)?, test),
        None => from_scratch(test, ["tests", "test"].into_iter().find(|folder| root.join(folder).is_dir())),
    };
    write(root, SCHEMA, &serde_json::to_string_pretty(&nac::job::schema())?)?;
    write(root, ANNOTATIONS, bundled::file("lua/nac.d.lua").unwrap_or_default().trim_end())?;
    let exists = |file: &str| root.join(file).symlink_metadata().is_ok();
    if !exists(".luarc.json") && !exists(".luarc.jsonc") {
        let settings = json!({"runtime.version": "LuaJIT", "workspace.library": [ANNOTATIONS]});
        write(root, ".luarc.json", &serde_json::to_string_pretty(&settings)?)?;
    } else if !fs::read_to_string(root.join(".luarc.json")).is_ok_and(|settings| settings.contains(ANNOTATIONS)) {
        print::err(format_args!(
            "For help with scripts, add \"{ANNOTATIONS}\" to `workspace.library` in your .luarc.json."
        ));
    }
    if exists(JOB) {
        bail!("{JOB} is there already, and is left as it is; move it away to get a new starter");
    }
    write(root, JOB, &format!("# yaml-language-server: $schema={SCHEMA}\n{}", starter.trim_end()))?;
    print::err(format_args!("Edit {JOB}, check it with `nac validate {JOB}`, and run it with `nac job {JOB}`."));
    Ok(0)
}

fn find(name: &str, folders: &Folders) -> Result<Template> {
    let loader = folders.runtime()?.loader();
    for (source, pin) in loader.sources()? {
        if pin.templates.iter().any(|template| template == name) {
            loader.review_source(&source)?;
        }
    }
    let all = loader.templates();
    let Some(template) = all.iter().find(|template| template.name == name) else {
        let names = all.iter().map(|template| template.name.as_str());
        return Err(Problem::new(format!("there is no template `{name}`")).help(text::suggest(name, names)).into());
    };
    if let Some(problem) = &template.problem {
        bail!("{problem}");
    }
    Ok(template.clone())
}

fn from_scratch(test: Option<&str>, tests: Option<&str>) -> String {
    let objective = match test {
        Some(_) => "Make the tests pass.",
        None => "Write a README that tells a newcomer how to build and test this project.",
    };
    let criterion = match test {
        Some(test) => format!("- name: tests pass\n    run: {test}"),
        None => "# - run: ./run-tests.sh".into(),
    };
    let protect = tests.map_or("# protect: [tests/]".into(), |folder| format!("protect: [/{folder}/]"));
    format!(
        "
# What is wanted, as you would brief a colleague. Put your own here.
objective: >
  {objective}

# What must hold on the way. Every worker reads these word for word.
constraints:
  - Follow the conventions of the code that is there.

# How to tell that it is done. nac runs each command itself, and a fresh model judges each sentence.
acceptance:
  {criterion}
  - Every change serves the objective.

# Paths that may not be changed, deleted or added to. Leave the tests out if the job is to write some.
{protect}

# limits: {{cost: 20, time: 2h}}
# worktree: true  # work on a branch of its own, and leave your checkout alone
"
    )
}

fn extending(template: &Template, test: Option<&str>) -> String {
    let comment = |margin: &str, about: &str| format!("{margin}# {}\n", text::inert(&text::preview(about, 300)));
    let mut job = format!("\n{}", comment("", template.description.as_deref().unwrap_or(&template.name)));
    job += &format!("extends: {}\n", Value::from(template.name.as_str()));
    if !template.params.is_empty() {
        job += "\nwith:\n";
    }
    for Param { name, description, kind, default, choices, .. } in &template.params {
        let choices = if choices.is_empty() { String::new() } else { format!(" ({})", choices.join(", ")) };
        job += &comment("  ", &format!("{}{choices}", description.as_deref().unwrap_or(name)));
        if let Some(default) = default {
            job += &format!("  # {name}: {default}\n");
        } else if let Some(test) = test
            && name == "test"
            && *kind == ParamType::Command
        {
            job += &format!("  {name}: {test}\n");
        } else if *kind == ParamType::List {
            job += &format!("  {name}: # required, as a list\n");
        } else {
            job += &format!("  {name}: # required\n");
        }
    }
    job + "\n# What you add here joins the template's own.\n\
           # constraints: []\n# acceptance: []\n# limits: {cost: 20, time: 2h}\n"
}

fn write(root: &Path, file: &str, text: &str) -> Result<()> {
    let path = root.join(file);
    // Replacing the file, in place of writing to it, keeps a link in a cloned project from leading elsewhere.
    let replace = || {
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        let _ = fs::remove_file(&path);
        fs::write(&path, format!("{text}\n"))
    };
    replace().with_context(|| format!("cannot write {}", path.display()))?;
    print::err(paint(PLAIN, format_args!("Wrote {file}")));
    Ok(())
}
