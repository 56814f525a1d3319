//! Every YAML sample in the documentation loads as what its fence says it is.

use std::path::{Path, PathBuf};

use serde_json::Value;

use crate::support::{CHECKOUT, Project};

fn pages() -> Vec<PathBuf> {
    let root = Path::new(CHECKOUT);
    let found = ["docs", "skills"].into_iter().flat_map(|folder| ignore::Walk::new(root.join(folder)).flatten());
    let pages = found.map(ignore::DirEntry::into_path).chain([root.join("README.md")]);
    pages.filter(|page| page.is_file() && page.extension().is_some_and(|ending| ending == "md")).collect()
}

/// Loads a job, or a fragment of one, after making the files that it names and values for what it requires.
fn check_job(project: &Project, sample: &str) -> Result<(), String> {
    let parsed: Value = nac::yaml::parse(Path::new("sample"), sample).map_err(|problem| problem.to_string())?;
    let lists = ["extends", "scripts", "prompts"].iter().flat_map(|key| match &parsed[key] {
        Value::Array(items) => items.clone(),
        Value::Object(roles) => roles.values().cloned().collect(),
        one => vec![one.clone()],
    });
    for name in lists.filter_map(|name| name.as_str().map(String::from)).filter(|name| name.contains('.')) {
        project.write(&format!("jobs/{name}"), "");
    }
    let objective = if parsed["objective"].is_null() { "\nobjective: Something." } else { "" };
    project.write("jobs/sample.yaml", &format!("{sample}{objective}"));
    let loader = super::loader(project);
    let template = loader.templates().into_iter().find(|template| template.name == "sample").unwrap();
    let required = template.params.into_iter().filter(|param| param.default.is_none());
    let params: Vec<_> =
        required.map(|param| (param.name, param.choices.first().map_or("1".into(), String::clone))).collect();
    loader.load("sample", &project.workspace(), &params).map(drop).map_err(|problem| problem.to_string())
}

fn check(kind: &str, sample: &str) -> Result<(), String> {
    let project = Project::new().file("job.yaml", "objective: Something.");
    let ran = match kind {
        "" => return check_job(&project, sample),
        "workflow" | "cases" => {
            return nac::yaml::parse::<Value>(Path::new("sample"), sample).map(drop).map_err(|fault| fault.to_string());
        }
        "config" => project.config(sample).nac("template ls"),
        "policy" => project.file(".nac/policy.yaml", sample).nac("validate job.yaml"),
        "replay" => project.file("replies.yaml", sample).nac("verify job.yaml --model replay/replies.yaml"),
        _ => return Err("the fence names no known kind".into()),
    };
    if ran.code == Some(0) { Ok(()) } else { Err(ran.all()) }
}

#[test]
fn every_yaml_sample_loads() {
    let mut checked = 0;
    let mut faults = Vec::new();
    for page in pages() {
        for block in std::fs::read_to_string(&page).unwrap().split("```yaml").skip(1) {
            let (kind, rest) = block.split_once('\n').unwrap();
            checked += 1;
            let fault = check(kind.trim(), rest.split("```").next().unwrap()).err();
            faults.extend(fault.map(|fault| format!("{}: {fault}", page.display())));
        }
    }
    assert!(checked > 10 && faults.is_empty(), "{checked} samples:\n{}", faults.join("\n\n"));
}
