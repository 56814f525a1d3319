//! Parameters: their values, and how they go into text and commands.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

use super::{job, load, refused, subjects};
use crate::support::{Project, has};

const HOSTILE: &str = "a: 'b' \"c\"\n- {{ other }} {% if %} $(touch ran) `touch ran` ; touch ran # \\ *";

#[test]
fn a_value_is_never_read_as_yaml_a_template_or_shell() {
    let base = "params: {v: {}, other: {default: twice}}\ntree: shared\nobjective: Say {{ v }}\nacceptance:\n\
        - run: printf %s {{ v }} > bare; printf %s \"$(printf %s {{ v }})\" > nested; printf %s \"$NAC_PARAM_V\" > exported";
    let project = Project::new()
        .file("base.yaml", base)
        .file("job.yaml", "extends: base.yaml\nparams: {given: {}}\nwith: {v: '{{ given }}'}")
        .file("value.txt", HOSTILE);
    project.nac("verify job.yaml -p given=@value.txt").exits(0);
    assert_eq!(["bare", "nested", "exported"].map(|file| project.read(file)), [HOSTILE; 3]);
    assert!(!project.path("ran").exists());
    assert_eq!(load(&project, &[("given", HOSTILE)]).unwrap().objective, format!("Say {HOSTILE}"));
}

#[test]
fn a_stale_variable_fails_at_load_even_in_a_branch_not_taken() {
    let project = Project::new();
    let head = "params: {source: {default: src}}\nobjective: a\n";
    refused(&project, &format!("{head}acceptance:\n- run: ls {{{{ sorce }}}}"), 4, "did you mean `source`?");
    refused(&project, &format!("{head}constraints: '{{% if false %}}{{{{ gone }}}}{{% endif %}}'"), 3, "`gone` is not");
    refused(&project, &format!("{head}constraints: a {{{{ source.gone }}}}"), 3, "undefined");
    project.write("worker.md", "{% extends \"worker.md\" %}\n{% if %}");
    project.write("job.yaml", "objective: a\nprompts: {worker: worker.md}");
    has(&load(&project, &[]).unwrap_err(), "worker.md:2");
}

#[test]
fn a_placeholder_is_refused_where_quoting_would_not_hold() {
    let project = Project::new();
    let text = |run: &str| {
        json!({"params": {"v": {"default": "x y"}}, "objective": "a", "acceptance": {"run": run}}).to_string()
    };
    for run in [
        "echo '{{ v }}'",
        "echo \"it's {{ v }}\"",
        "echo `echo {{ v }}`",
        "echo $(( 1 + {{ v }} ))",
        "echo ${A:-x{{ v }}}",
        "echo \\{{ v }}",
        "echo $'\\' {{ v }}'",
        "true # {{ v }}",
        "cat <<EOF\n{{ v }}\nEOF",
        "cat <<-'A' <<B\n\tA\n{{ v }}\nB",
        "echo \"$(echo '{{ v }}')\"",
    ] {
        refused(&project, &text(run), 1, "$NAC_PARAM_V");
    }
    for run in [
        "echo \"'\" a#b {{ v }}",
        "# it's\necho {{ v }}",
        "cat <<'A'\nit's\nA\necho {{ v }}",
        "echo $((1<<2)) {{ v | safe }}",
    ] {
        has(subjects(&job(&project, &text(run)))[0], "'x y'");
    }
}

#[test]
fn braces_are_plain_text_outside_templates_and_some_inside() {
    let project = Project::new();
    let plain = "docker ps -f '{{.Name}}' ${#list[@]}";
    assert_eq!(subjects(&job(&project, &format!("objective: a\nacceptance:\n- run: {plain}"))), [plain]);
    let template = "params: {v: {default: x}}\nobjective: ${#list[@]} ${{ github.sha }} {{ v }}";
    assert_eq!(job(&project, template).objective, "${#list[@]} ${{ github.sha }} x");
}

#[test]
fn each_type_is_checked_and_goes_in_its_own_way() {
    let text = "params:\n  python: {default: 3.10}\n  n: {default: 2}\n  fast: {type: boolean, default: no}\n  files: {default: [a b, c]}\n\
        \x20 test: {type: command, default: 'make {{ python }} && true'}\n  mode: {choices: [low, high], default: low}\n\
        objective: '{{ python }} {{ n + 1 }} {{ fast }} {{ mode }}'\nlimits: {parallel: '{{ n }}'}\n\
        acceptance:\n- run: '{{ test }} {{ files }}'\n  expect: 'v{{ python }}$'\n- run: '{% if fast %}quick{% endif %}'";
    let project = Project::new();
    let job = job(&project, text);
    assert_eq!((job.objective.as_str(), job.limits.parallel), ("3.10 3 false low", 2));
    assert_eq!(subjects(&job), ["make 3.10 && true 'a b' c"]);
    has(&job.acceptance[0].to_string(), r"v3\.10$");
    assert_eq!(job.param_variables()["NAC_PARAM_FILES"], "a b\nc");

    let given = load(&project, &[("fast", "YES"), ("Mode", "High"), ("files", "x, y"), ("files", "[\"z\"]")]).unwrap();
    assert_eq!((given.objective.as_str(), &given.params["files"]), ("3.10 3 true high", &json!(["x, y", "z"])));
    has(&load(&project, &[("n", "many")]).unwrap_err(), "not a number");
    has(&load(&project, &[("mode", "mid")]).unwrap_err(), "choose from low, high");
    has(&load(&project, &[("python", &"x".repeat(200_000))]).unwrap_err(), "larger than");
}

#[test]
fn missing_and_unknown_parameters_are_reported_together() {
    let text = "params:\n  source: {description: Folder to port}\n  out: {description: Where to}\n  n:\nobjective: a";
    let project =
        Project::new().file("job.yaml", text).file("top.yaml", "extends: job.yaml\nwith: {n: 1, ot: a, x: b}");
    let ran = project.nac("validate job.yaml -p sorce=a -p n=").exits(2).says("job.yaml:2");
    let ran = ran.says(
        "unknown parameter `sorce` (did you mean `source`?), missing parameter `source`, missing parameter `out`",
    );
    ran.says("missing parameter `n`").says("source (string, required): Folder to port").says("Where to");
    project
        .nac("validate top.yaml")
        .exits(2)
        .says("top.yaml:2")
        .says("`ot`")
        .says("`x`")
        .says("missing parameter `source`");
}

#[test]
fn the_caller_wins_over_with_and_with_over_a_default() {
    let project = Project::new()
        .file("base.yaml", "params: {a: {default: 1}, b: {default: 1}, c: {default: 1}}\nobjective: '{{a}}{{b}}{{c}}'");
    project.write("job.yaml", "extends: base.yaml\nwith: {b: 2, c: 2}");
    assert_eq!(load(&project, &[("c", "3")]).unwrap().objective, "123");
    refused(&project, "params: {a: {default: '{{ b }}'}, b: {default: '{{ a }}'}}\nobjective: x", 1, "a → b → a");
}

#[test]
fn each_makes_one_for_every_line_of_a_file() {
    let text = "params: {items: {type: list}}\nobjective: a\nconstraints: {each: items, prose: 'Keep {{ item }}'}\n\
        acceptance:\n- {each: items, name: 'has {{ item }}', run: 'test -e {{ item }}'}";
    let project =
        Project::new().file("job.yaml", text).file("list.txt", "\u{feff}one\r\n\r\n two words \r\n").file("one", "");
    project.nac("verify job.yaml -p items=@list.txt").exits(1).says("✓ has one").says("✗ has two words");
    assert_eq!(load(&project, &[("items", "a\nb")]).unwrap().constraints, ["Keep a", "Keep b"]);
    project.nac("verify job.yaml -p items=@gone.txt").exits(2).says("gone.txt").says("@@");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 64, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn the_shell_gets_each_value_as_one_word(value in "[ -~\n\té]{0,24}") {
        let loader = nac::job::Loader { workspace: "/nonexistent".into(), user: None, home: "/nonexistent".into() };
        let text = "params: {v: {default: ''}}\nobjective: a\nacceptance:\n- run: printf '<%s>' {{ v }}";
        let job = loader.load_text(text, &[("v".into(), value.clone())]).unwrap();
        let scratch = tempfile::tempdir().unwrap();
        let printed = std::process::Command::new("sh").args(["-c", subjects(&job)[0]]).current_dir(&scratch).output().unwrap();
        prop_assert_eq!(String::from_utf8(printed.stdout).unwrap(), format!("<{value}>"));
    }
}

#[test]
fn a_list_from_a_file_under_with_is_refused_and_an_empty_key_is_pointed_at() {
    let project = crate::support::Project::new();
    project.write("job.yaml", "extends: laundry-list\nwith:\n  test: make\n  items: '@todo.txt'");
    project.nac("validate job.yaml").exits(2).says("job.yaml:4").says("-p items=@FILE");
    project.write("job.yaml", "extends: laundry-list\nwith:\n  test: make\n  items:");
    project.nac("validate job.yaml").exits(2).says("missing parameter `items`").says("job.yaml:4");
}
