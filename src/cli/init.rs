//! `nac init`: a starter job that fits the project, and what editors need to help with jobs and scripts.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nac::job::{Param, ParamType, Template};
use nac::outcome::{CheckResult, Verdict};
use nac::problem::Problem;
use nac::{bundled, text};
use serde_json::{Value, json};

use super::print::{self, PLAIN, WARN, paint};
use super::{summary, test_command};
use crate::frontend::Folders;

const JOB: &str = "job.yaml";
const SCHEMA: &str = ".nac/job.schema.json";
const ANNOTATIONS: &str = ".nac/nac.d.lua";
const TEST_FOLDERS: [&str; 5] = ["tests", "test", "spec", "__tests__", "src/test"];

#[derive(clap::Args)]
pub struct InitArgs {
    /// A template to build on; `nac template ls` lists them
    template: Option<String>,
}

pub async fn init(InitArgs { template }: InitArgs, folders: &Folders) -> Result<u8> {
    let root = &folders.workspace;
    let template = template.map(|name| find(&name, folders)).transpose()?;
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
    let tests = find_tests(folders).await.unwrap_or_else(|error| {
        print::err(paint(WARN, format_args!("The project's tests could not be tried: {error}")));
        None
    });
    let starter = match template {
        Some(template) => extending(&template, tests.as_ref().map(|tests| tests.name.as_str())),
        None => from_scratch(tests.as_ref(), root),
    };
    write(root, JOB, &format!("# yaml-language-server: $schema={SCHEMA}\n{}", starter.trim_end()))?;
    print::err(format_args!("Edit {JOB}, check it with `nac validate {JOB}`, and run it with `nac job {JOB}`."));
    Ok(0)
}

/// How the project's test command turns out, under that command as its name, if it has one that runs.
async fn find_tests(folders: &Folders) -> Result<Option<CheckResult>> {
    let runtime = folders.runtime()?;
    let Some(command) = test_command::find(&folders.workspace, &runtime).await? else {
        print::err("Found no test command whose programs are installed.");
        return Ok(None);
    };
    print::err(format_args!("Running `{command}` once, in a private tree."));
    let result = test_command::try_out(&command, &runtime).await?;
    result.iter().for_each(|result| print::err(summary::criterion(result)));
    Ok(result.filter(|result| result.verdict != Verdict::CouldNotRun))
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

fn from_scratch(tests: Option<&CheckResult>, root: &Path) -> String {
    let objective = match tests.map(|tests| tests.verdict) {
        Some(Verdict::Passed) => {
            "Add tests for the least tested part of this project, and fix the faults that they find."
        }
        Some(_) => "Make the tests pass.",
        None => "Write a README that tells a newcomer how to build and test this project.",
    };
    let criterion = match tests {
        Some(tests) => format!("- name: tests pass\n    run: {}", tests.name),
        None => "# - run: ./run-tests.sh".into(),
    };
    let folders = TEST_FOLDERS.into_iter().filter(|folder| root.join(folder).is_dir());
    let patterns: Vec<_> = folders.map(|folder| format!("/{folder}/")).collect();
    let protect = if patterns.is_empty() {
        "# protect_existing: [tests/]".into()
    } else {
        format!("protect_existing: [{}]", patterns.join(", "))
    };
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

# The files that are here now may not be changed or deleted. New ones may be added, which `protect` would forbid.
{protect}

# setup: npm ci  # makes the environment, before the work and again before the check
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
