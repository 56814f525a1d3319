//! `nac validate`, `schema`, `init`, `template ls` and `--junit`.

use std::path::Path;

use serde_json::{Value, json};

use crate::support::{CHECKOUT, Project, has, lacks};

#[test]
fn validate_shows_where_each_part_came_from_and_on_request_the_prompts() {
    let project = Project::new()
        .file("base.yaml", "params: {who: {}}\nobjective: Greet {{ who }}.\nlimits: {attempts: 9}")
        .file("job.yaml", "extends: base.yaml\nconstraints: Be brief.\nprompts: {worker: w.md}")
        .file("w.md", "You greet {{ params.who }}.")
        .file(".nac/policy.yaml", "limits: {attempts: 2}");
    let shown = project.nac("validate job.yaml -p who=Ada").exits(0).never_says("You greet").stdout;
    let words = shown.split_whitespace().collect::<Vec<_>>().join(" ");
    for part in
        ["Greet Ada. ← base.yaml", "Be brief. ← job.yaml", "attempts 2 ← .nac/policy.yaml", "Ada ← the command line"]
    {
        has(&words, part);
    }
    project.nac("validate job.yaml -p who=Ada --prompts").exits(0).says("You greet Ada.");
    project.write("job.yaml", "objective: a\nacceptance:\n- lua: nowhere");
    project.nac("validate job.yaml").exits(2).says("job.yaml:3");
}

#[test]
fn the_schema_takes_the_bundled_templates_and_refuses_a_misspelt_key() {
    let schema = nac::schema::Schema::new(&Project::new().nac("schema").exits(0).json()).unwrap();
    for name in nac::bundled::names("jobs").filter(|name| name.ends_with(".yaml")) {
        let template: Value = nac::yaml::read(&Path::new(CHECKOUT).join("jobs").join(name)).unwrap();
        assert_eq!(schema.faults(&template), [""; 0], "{name}");
    }
    assert!(schema.faults(&json!({"constraints": "one", "limits": {"cost": "$5"}, "params": {"a": null}})).is_empty());
    assert!(!schema.faults(&json!({"acceptance": [{"run": "a", "expct": "b"}]})).is_empty());
}

#[test]
fn init_fits_the_project_and_overwrites_nothing_of_the_users() {
    let project = Project::new().file("Cargo.toml", "").file("tests/a.rs", "");
    project.nac("init").exits(0).says("cargo test: failed");
    project.nac("validate job.yaml").exits(0).says("cargo test").says("protect_existing\n  /tests/");
    has(&project.read("job.yaml"), "$schema=.nac/job.schema.json");
    has(&project.read(".nac/job.schema.json"), "worker_turns");
    has(&project.read(".luarc.json"), ".nac/nac.d.lua");
    has(&project.read(".nac/nac.d.lua"), "---@meta");

    let project = project.file("job.yaml", "mine").file(".luarc.json", "{}");
    project.nac("init").exits(2).says("left as it is").says("workspace.library");
    assert_eq!([project.read("job.yaml"), project.read(".luarc.json")], ["mine", "{}"]);

    let empty = Project::new();
    empty.nac("init").exits(0);
    empty.nac("validate job.yaml").exits(0);
}

#[test]
fn init_names_only_what_is_installed_and_tries_it_without_touching_a_file() {
    let python = "#!/bin/sh\ncase $* in *pytest*) echo ran | tee stray >>$SIGNALS/calls;; *) exit 1;; esac\n";
    let project = Project::new().file("pyproject.toml", "").file("uv.lock", "").file("go.mod", "");
    let project = project.file(".venv/pyvenv.cfg", "").file(".venv/bin/python", python);
    let tools = project.outside("tools");
    let link = "chmod +x .venv/bin/python; mkdir $0; ln -s $(command -v bash tee) $0";
    assert!(project.program("bash").args(["-c", link]).arg(&tools).status().unwrap().success());
    let project = project.env("PATH", tools.display());
    project.nac("init").exits(0).says(".venv/bin/python -m pytest: passed");
    has(&project.read("job.yaml"), "run: .venv/bin/python -m pytest");
    // Once to see that it has pytest, and once for the tests.
    assert_eq!(std::fs::read_to_string(project.signal("calls")).unwrap(), "ran\nran\n");
    assert!(!project.path("stray").exists());

    let bare = Project::new().file("go.mod", "").env("PATH", tools.display());
    bare.nac("init").exits(0).says("Found no test command");
    lacks(&bare.read("job.yaml"), "go test");
}

#[test]
fn init_from_a_template_leaves_only_what_it_cannot_know() {
    let project = Project::new().file("Cargo.toml", "");
    project.nac("init laundry-lst").exits(2).says("did you mean `laundry-list`?");
    project.nac("init laundry-list").exits(0);
    project.nac("validate job.yaml").exits(2).says("missing parameter `items`").never_says("missing parameter `test`");
    project.nac("validate job.yaml -p items=one").exits(0).says("cargo test");
}

#[test]
fn template_ls_shows_descriptions_parameters_and_broken_files() {
    let project = Project::new()
        .file("jobs/ours.yaml", "description: Our way.\nextends: laundry-list\nwith: {test: make}")
        .file("jobs/broken.yaml", "objectve: a");
    let ran = project.nac("template ls").exits(0).says("ours (project)  Our way.").says("items (list, required)");
    ran.says("test (command, default \"make\")").says("port-to-rust (bundled)").says("unknown key `objectve`");
}

#[test]
fn junit_has_a_case_for_each_criterion_with_its_evidence() {
    let job = "objective: a\nacceptance:\n- {name: 'good <&>', run: echo fine}\n\
        - {name: bad, run: 'printf \"\\033[31mbroken\\001]]>\"; false'}\n- Prose.";
    let project = Project::replaying(job, "orchestrator: [Done.]");
    for (command, count) in [("job", "tests=\"4\""), ("verify", "tests=\"3\"")] {
        project.nac(&format!("{command} job.yaml --junit {command}/report.xml")).exits(1);
        let report = project.read(&format!("{command}/report.xml"));
        for part in [count, "failures=\"1\"", "good &lt;&amp;&gt;", "fine", "]]&gt;", "<skipped"] {
            has(&report, part);
        }
        lacks(&report, "\u{1}");
        lacks(&report, "[31m");
    }
}

#[test]
fn junit_is_not_green_when_the_run_ends_unchecked() {
    let project = Project::replaying(
        "objective: a\nacceptance: [Prose.]",
        "orchestrator: [{calls: [ask_user: {question: Which?}]}]",
    );
    project.nac("job job.yaml --junit report.xml").exits(5);
    has(&project.read("report.xml"), "errors=\"1\"");
}
