//! Reading job files as people write them, and merging them.

use std::path::Path;
use std::time::Duration;

use nac::job::{Limits, Origin, Roles, Wanted};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::{job, load, loader, refused, subjects};
use crate::support::{Project, has};

#[test]
fn a_misspelt_key_is_shown_with_its_line_and_the_nearest_name() {
    let project = Project::replaying("objective: Do it.\nlimits:\n  paralel: 2\n", "orchestrator: [Done.]");
    let path = project.path("job.yaml");
    let expected =
        "error: unknown key `paralel`\n --> PATH:3\n  |\n3 |   paralel: 2\n  |\nhelp: did you mean `parallel`?\n";
    assert_eq!(project.run().exits(2).all(), expected.replace("PATH", path.to_str().unwrap()));
    assert!(project.events("call_started").is_empty());
}

#[test]
fn each_mistake_is_refused_at_its_line() {
    let project = Project::new();
    for (rest, line, says) in [
        ("acceptence: []", 2, "did you mean `acceptance`?"),
        ("acceptance:\n- run: a\n  expct: b", 4, "did you mean `expect`?"),
        ("acceptance:\n- run: a\n  expect: '(b'", 4, "unclosed group"),
        ("acceptance:\n- run: a\n  expect: \"\\b1\"", 4, "single quotes"),
        ("acceptance:\n- run: a\n  timeout: 10", 4, "add a unit"),
        ("acceptance:\n- {run: a, lua: b}", 3, "exactly one of"),
        ("acceptance:\n- name: a", 3, "exactly one of"),
        ("acceptance:\n- run: ''", 3, "empty"),
        ("acceptance:\n- lua: a\n  expect: b", 4, "only with `run`"),
        ("acceptance:\n- {name: n, run: a}\n- {name: n, run: b}", 4, "two criteria are named `n`"),
        ("acceptance:\n- run: ! grep -r TODO src", 3, "put the text in quotes"),
        ("acceptance:\n- The docs say: yes", 3, "put it in quotes"),
        ("constraints:\n- Note: be brief", 3, "put it in quotes"),
        ("constraints:\n- Fix issue #42 first", 3, "starts a comment"),
        ("constraints: {{ x }}", 2, "in quotes"),
        ("objective: Again.", 2, "given twice"),
        ("limits:\n\tcost: 2", 3, "plain spaces"),
        ("name:\u{a0}x\nskills: []", 3, "no-break space"),
        ("```", 2, "backticks"),
        ("limits: {cost: lots}", 2, "dollars"),
        ("limits: {parallel: 0}", 2, "above zero"),
        ("limits: 5", 2, "expected keys with values"),
        ("read_only: perhaps", 2, "true or false"),
        ("protect: ['src/[a']", 2, "unclosed"),
        ("protect: ['src\\main.rs']", 2, "with `/`"),
        ("protect: [../other]", 2, "in the workspace"),
        ("scripts: [cargoo]", 2, "did you mean `cargo`?"),
        ("scripts: [../lua/cargo.lua]", 2, "write just `cargo`"),
        ("prompts: {workers: a.md}", 2, "did you mean `worker`?"),
        ("prompts: {worker: a.md}", 2, "there is no file"),
        ("extends: port-to-rusty", 2, "did you mean `port-to-rust`?"),
        ("sandbox: {http: ['https://example.com/']}", 2, "only the host"),
        ("mcp:\n  a: {args: [b]}", 3, "`command`"),
        ("model: {effort: high}", 2, "`name`"),
        ("---\nname: b", 2, "second YAML document"),
    ] {
        refused(&project, &format!("objective: Do it.\n{rest}\n"), line, says);
    }
    refused(&project, "", 1, "no `objective`");
}

#[test]
fn a_job_as_people_type_it_loads_as_meant() {
    let project = Project::new();
    let clean = "objective: |\n  One.\n  Two.\nconstraints: ['3.10']\nacceptance: [{run: 'true', timeout: 90s}, {run: b, timeout: 90s}]\n\
        read_only: true\nlimits: {cost: 20, tokens: 5000000, worker_time: 90m}\n";
    let typed = "\u{feff}---\r\nObjective: |\r\n  One.\r\n  Two.\r\n\r\nconstraints: 3.10\r\nacceptance:\r\n- &a {run: true, timeout: 1m 30s}\r\n\
        - {<<: *a, run: b}\r\nread-only: Yes\r\nprotect:\r\nlimits: {cost: $20, tokens: 5M, worker-time: 1h 30m}\r\n";
    let meaning = |job| nac::Job { inputs: Default::default(), ..job };
    let expected = meaning(job(&project, clean));
    assert_eq!(meaning(job(&project, typed)), expected);
    assert_eq!((subjects(&expected), expected.limits.worker_time), (vec!["true", "b"], Duration::from_secs(5400)));

    std::fs::write(project.path("job.yaml"), typed.encode_utf16().flat_map(u16::to_le_bytes).collect::<Vec<_>>())
        .unwrap();
    assert_eq!(meaning(load(&project, &[]).unwrap()), expected);
    std::fs::write(project.path("job.yaml"), b"name: a\nobjective: caf\xe9\n").unwrap();
    has(&load(&project, &[]).unwrap_err(), "job.yaml:2");
}

#[test]
fn amounts_are_read_unless_they_are_ambiguous() {
    let set = |key, value| {
        let mut limits = Limits::default();
        limits.set(key, value).map(|()| limits)
    };
    for text in ["1.5M", "1500k", "1,500,000", "1_500_000", "1.5e6", "1.5 million"] {
        assert_eq!(set("tokens", text).unwrap().tokens, Some(1_500_000), "{text}");
    }
    for text in ["1.5h", "1h30m", "90M", "90 minutes"] {
        assert_eq!(set("time", text).unwrap().time, Some(Duration::from_secs(5400)), "{text}");
    }
    assert_eq!(set("cost", "0.50 USD").unwrap().cost, Some(0.5));
    let unclear =
        [("tokens", "1,5M"), ("tokens", "5.000"), ("tokens", "inf"), ("cost", "1,50"), ("cost", "NaN"), ("cost", "-1")];
    for (key, text) in unclear.into_iter().chain([("time", "0s"), ("time", "900y"), ("parallel", "1.5"), ("cots", "1")])
    {
        assert!(set(key, text).is_err(), "{key}={text}");
    }
}

#[test]
fn bombs_circles_and_huge_files_are_refused() {
    let project = Project::new().file("a.yaml", "extends: ./job.yaml");
    let problem = |text: &str| {
        project.write("job.yaml", text);
        load(&project, &[]).unwrap_err()
    };
    let levels = (1..12).map(|level| format!("a{level}: &a{level} [{}]\n", format!("*a{}, ", level - 1).repeat(9)));
    has(&problem(&format!("a0: &a0 {}\n{}", "x".repeat(500), levels.collect::<String>())), "aliases");
    has(&problem("objective: &a [*a]"), "nest or repeat");
    has(&problem(&"[".repeat(900_000)), "nest");
    has(&problem(&"#".repeat(2 << 20)), "limit of 1 MB");
    has(&problem("extends: ./a.yaml"), "job.yaml → a.yaml → job.yaml");
}

#[test]
fn lists_append_maps_merge_and_each_base_loads_once() {
    let root = "objective: Old.\nconstraints: root\nacceptance: [{run: a}]\nscripts: ./lua/a.lua\nlimits: {cost: 5, attempts: 2}\n\
        model: {orchestrator: x/o, worker: {name: x/w, effort: low}}\nsandbox: {env: [A]}\nruns_on: [one, two]";
    let project = Project::new()
        .file("base/root.yaml", root)
        .file("base/lua/a.lua", "require('./b') require(\"cargo\")")
        .file("base/lua/b.lua", "return require \"../c\"")
        .file("base/c.lua", "require('./lua/b')")
        .file("base/skills/s/SKILL.md", "")
        .file("base/left.yaml", "extends: root.yaml\nconstraints: left\nlimits: {cost: 7}")
        .file("jobs/right.yml", "extends: ../base/root.yaml\nconstraints: right\nscripts: cargo");
    let top = "extends: [base/left.yaml, right]\nobjective: New.\nacceptance: [{run: a}, {run: b}]\nmodel: {worker: x/v}\n\
        sandbox: {env: B}\nruns_on: {gpu: Has a GPU}";
    let job = job(&project, top);
    assert_eq!((job.objective.as_str(), subjects(&job)), ("New.", vec!["a", "b"]));
    assert_eq!(job.constraints, ["root", "left", "right"]);
    assert_eq!((job.limits.cost, job.limits.attempts), (Some(7.0), 2));
    assert_eq!([job.model.orchestrator, job.model.worker].map(|model| model.unwrap().to_string()), ["x/o", "x/v"]);
    assert_eq!(job.sandbox.env, ["A", "B"]);
    assert_eq!((job.runs_on.len(), job.runs_on[0].description.as_deref()), (1, Some("Has a GPU")));
    let paths = |sources: &[nac::job::Source]| sources.iter().map(|source| source.path.clone()).collect::<Vec<_>>();
    assert_eq!(paths(&job.scripts), [project.path("base/lua/a.lua"), "lua/cargo.lua".into()]);
    assert_eq!(paths(&job.modules), [project.path("base/lua/b.lua"), project.path("base/c.lua")]);
    assert_eq!((job.skill_folders, job.inputs.len()), (vec![project.path("base/skills")], 7));
}

#[test]
fn a_role_without_a_model_takes_the_workers_and_the_worker_the_orchestrators() {
    let project = Project::new();
    let names = |models: &str| {
        let job = job(&project, &format!("objective: a\nmodel: {models}"));
        job.model.with_fallbacks().map(|model| model.unwrap().name.clone())
    };
    assert_eq!(names("x/all"), Roles::same("x/all".to_owned()));
    let expected = Roles { orchestrator: "x/o", worker: "x/w", light: "x/l", auditor: "x/w" };
    assert_eq!(names("{name: x/o, worker: x/w, light: x/l}"), expected.map(String::from));
}

#[test]
fn a_name_is_sought_in_the_project_then_with_the_user_then_in_the_bundle() {
    let project = Project::new();
    let origin =
        || loader(&project).templates().into_iter().find(|template| template.name == "port-to-rust").unwrap().origin;
    assert_eq!(origin(), Origin::Bundled);
    project.write("../nac/jobs/port-to-rust.yaml", "objective: The user's.");
    assert_eq!(origin(), Origin::User);
    project.write(".nac/jobs/port-to-rust.yaml", "extends: port-to-rust\nconstraints: Ours.");
    assert_eq!(origin(), Origin::Project);
    let job = job(&project, "extends: port-to-rust");
    assert_eq!((job.objective.as_str(), job.constraints), ("The user's.", vec!["Ours.".to_owned()]));
}

#[test]
fn parts_tell_what_a_text_adds_to_the_projects_files() {
    let project =
        Project::new().file("jobs/base.yaml", "params: {out: {}}\nobjective: a\nsandbox: {write: [/a, '{{ out }}']}");
    let text = Wanted::Text("extends: base\nwith: {out: /b}\nsandbox: {write: [/a, /c]}".into());
    let parts = loader(&project).resolve(&text, &[]).unwrap().parts;
    let writes = parts.iter().filter(|part| part.key == "sandbox.write");
    assert_eq!(
        writes.map(|part| (part.value.as_str(), part.origin.clone(), part.filled)).collect::<Vec<_>>(),
        [("/a", Origin::Project, false), ("/b", Origin::Project, true), ("/c", Origin::Caller, false)]
    );
}

#[test]
fn protected_paths_are_written_as_gitignore_reads_them() {
    let project = Project::new();
    let text = format!(
        "params: {{at: {{default: 'app/[id]/'}}}}\nobjective: a\nprotect: [./a, '{{{{ at }}}}/**', '{}/b/']",
        project.workspace().display()
    );
    assert_eq!(job(&project, &text).protect, ["/a", "app/[[]id[]]/**", "/b/"]);
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn no_text_makes_the_loader_panic(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
        let nowhere = Path::new("/nonexistent");
        let loader = nac::job::Loader { workspace: nowhere.into(), user: None, home: nowhere.into() };
        if let Err(problem) = loader.load_text(&format!("params: {{a: {{default: é}}}}\nobjective: {}", pieces.concat()), &[]) {
            prop_assert!(problem.to_string().contains("<job>:"), "{problem}");
        }
    }
}

const PIECES: &[&str] = &[
    "\nacceptance:\n- run: ",
    "\nprotect: ",
    "\nlimits: ",
    "time: ",
    "\n",
    "\r",
    " ",
    ": ",
    "- ",
    "[",
    "]",
    "{",
    "}",
    "{{ a }}",
    "{%",
    "{#",
    "'",
    "\"",
    "\\",
    "$(",
    "<<",
    "&a ",
    "*a",
    "#",
    "!",
    "é",
    "1.0",
    "|",
];
