//! When a criterion's command counts as failed.

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;

use super::{job, lenient};
use crate::support::{Project, has};

/// Whether each of `scripts` passes as a criterion, with its output.
fn verdicts(scripts: &[impl AsRef<str>]) -> Vec<(bool, String)> {
    let criterion =
        |(index, script): (usize, &_)| json!({"name": format!("n{index}"), "run": AsRef::<str>::as_ref(script)});
    let criteria: Vec<_> = scripts.iter().enumerate().map(criterion).collect();
    let project = Project::new().file("job.yaml", &json!({"objective": "Check.", "acceptance": criteria}).to_string());
    let outcome = project.file("log", "3 FAILED\n").nac("verify job.yaml --json").json();
    let results = outcome["criteria"].as_array().unwrap().iter();
    results.map(|result| (result["verdict"] == "passed", result["output"].as_str().unwrap().into())).collect()
}

#[test]
fn a_failing_command_fails_its_criterion_wherever_it_stands() {
    let scripts = [
        "false | tail",
        "false 2>&1 | tee /dev/null | cat",
        "false |& cat",
        "false; echo done",
        "false\necho done",
        "false; echo \"status $?\"",
        "true && false && true\necho done",
        "false && true # why\necho done",
        "false &&\n  true\necho done",
        "! grep -q FAILED log\necho clean",
        "if true; then ! true; echo inner; fi",
        "for n in 1 2; do test $n = 2 && true; done",
        "case a in a|b) false && true; echo inner;; esac",
        "check() { false && true; echo inner; }\ncheck",
        "(false; true) | cat",
        "x=$(false | cat); echo done",
        "x=$(false; true)",
        "false && exit 0; echo done",
        "cat <<END | grep -q absent && true\ntext && more\nEND\necho done",
        // It fails only after its reader has had enough.
        "{ seq 200000; exit 1; } | head -1",
        "! { cat log; exit 1; } | grep -q FAILED",
        "{ cat log; exit 1; } | grep -q FAILED && exit 1; echo clean",
        "if { cat log; exit 1; } | grep -q FAILED; then exit 1; fi",
        "cd . && false | tail -5 || exit 1",
        "false | tee /dev/null && echo ok || { echo failed; exit 1; }",
        "false && for n in 1 2; do true || exit 1; done\necho done",
        "if ! false | tee /dev/null; then exit 1; fi",
        "false\ntrue || exit $?",
        "false\nsh -c 'true; exit $?'",
        "for test in false true; do $test; done && echo passed",
        "(false; true) && echo passed",
        "{ false; true; } || exit 1",
        "test -z \"$(no-such-formatter -l .)\"",
        "if [ -n \"$(no-such-formatter -l .)\" ]; then exit 1; fi",
        "diff <(no-such-tool) /dev/null",
        "! no-such-tool TODO",
        "for n in 1 2; do false && break; done",
        "for n in 1 2; do false && exit 0; done",
        "check() { false && return 0; }; check",
        "false && exit; echo done",
        "! no-such-tool | grep TODO",
        "no-such-tool TODO && exit 1; echo clean",
    ];
    for (script, (passed, output)) in scripts.iter().zip(verdicts(&scripts)) {
        assert!(!passed && !output.contains("syntax"), "{script}\n{output}");
    }
}

#[test]
fn a_failure_that_the_script_deals_with_or_that_its_reader_causes_does_not() {
    let scripts = [
        "yes | head -1",
        "seq 500000 | grep -q 1",
        "seq 500000 | head -1 && true\necho done",
        "first=\"$(seq 500000 | head -1)\"; test $first = 1",
        "while :; do echo y; done | head -1",
        "sh -c 'trap \"\" PIPE; seq 200000' | head -1",
        "false || true; echo done",
        "false && true || true; echo done",
        "! false; ! grep -q absent log\necho clean",
        "grep -q absent log && exit 1; echo clean",
        "grep -q absent log && { echo found; exit 1; }\necho clean",
        "for n in 1 2; do test $n = 1 && continue; echo $n; done",
        "if false && true; then exit 1; elif ! true; then exit 1; fi; echo done",
        "sh -c 'exit 3'; test $? = 3",
        "false\nstatus=$?\ntest $status = 1",
        "false | true; test ${PIPESTATUS[1]} = 0",
        "set +e; false && true; false; echo done",
        "test \"$(echo 'a && b | c; d')\" = \"a && b | c; d\" # e | f",
        "[[ ab =~ ^(a|b)+$ && -n x ]]; list=(a\n b); ((1 | 2)); echo ${list[1]} >| out; echo done >&2",
        "case b in (a) exit 1;; a|b) echo yes | cat;; *) exit 1;; esac",
        "diff <(seq 3 | cat) <(seq 3)",
        "function f { echo a | cat; }; f | grep -q a",
        "cat <<'END' | grep -q '^a && b$'\na && b\nEND",
        "echo a \\\n  | cat |\n  grep -q a",
        "sleep 0 && false & echo done",
        "grep -q absent log && exit 1",
        "for n in 1 2 3; do test $n = 2 && exit 0; done; exit 1",
        "sleep 30 & jobs -p | xargs kill",
        "{ false; true; } || echo never mind",
        "version=$(no-such-tool) || version=none; test -z \"$(grep absent log)\"; test \"$(<log)\" = '3 FAILED'",
        "! grep absent log | head",
        "time -p echo a | cat; time { echo b | cat; }",
    ];
    for (script, (passed, output)) in scripts.iter().zip(verdicts(&scripts)) {
        assert!(passed, "{script}\n{output}");
    }
}

/// A script, whether a command in it fails that it does not deal with, and what it prints otherwise.
fn script() -> impl Strategy<Value = (String, bool, String)> {
    let leaf = prop_oneof![
        8 => Just(("echo 'a; b | c'".to_owned(), false, "a; b | c\n".to_owned())),
        4 => Just(("! false".to_owned(), false, String::new())),
        4 => Just(("true && echo \"$(echo x | cat)\"".to_owned(), false, "x\n".to_owned())),
        1 => prop::sample::select(vec!["false", "! true", "false && true"]).prop_map(|it| (it.into(), true, String::new())),
    ];
    let forms = vec![
        "A; B",
        "A # note\nB",
        "{ A; } | cat\nB",
        "(A\n) | cat | cat; B",
        "if true; then A; fi; B",
        "for n in 1\ndo\nA\ndone\nB",
        "case x in y|x) A;; esac; B",
        "f() { A; }; f; B",
        "{ A; } && true; B",
    ];
    leaf.prop_recursive(4, 12, 2, move |inner| {
        (prop::sample::select(forms.clone()), inner.clone(), inner).prop_map(|(form, first, second)| {
            (form.replace('A', &first.0).replace('B', &second.0), first.1 || second.1, first.2 + &second.2)
        })
    })
}

proptest! {
    #![proptest_config(Config { cases: 4, rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::default() })]

    #[test]
    fn any_nesting_fails_just_if_a_command_does_and_prints_the_same(scripts in prop::collection::vec(script(), 60)) {
        let texts: Vec<_> = scripts.iter().map(|(text, ..)| text).collect();
        for ((text, fails, printed), (passed, output)) in scripts.iter().zip(verdicts(&texts)) {
            prop_assert!(passed != *fails && (*fails || output == printed.trim_end()), "{text}\n{output}");
        }
    }
}

#[test]
fn a_criterion_that_no_work_could_make_run_stops_the_job_before_any_model_call() {
    let mock = lenient("true");
    for (script, cause) in [("no-such-tool | tail", "no-such-tool: command not found"), ("if true", "syntax error")] {
        let project = job(&format!("acceptance: [{{run: {script}}}]"), &mock).env("PATH", "/usr/bin:/bin");
        project.run().exits(4).says("no work could mend").says(cause);
    }
    assert!(mock.log().requests.is_empty());
}

#[test]
fn one_that_work_could_make_run_does_not() {
    let mock = lenient("mkdir bin; echo true | tee bin/tool >check; chmod +x bin/tool check");
    job("acceptance: [{run: 'nvm use || true; ./check'}, {run: 'PATH=$PWD/bin:$PATH; tool'}]", &mock).run().exits(0);
}

#[test]
fn a_criterion_that_needs_its_retries_is_flaky_in_every_report() {
    let third_time = "echo >>$SIGNALS/tries; test $(wc -l <$SIGNALS/tries) = 3";
    let mock = lenient("touch made");
    let keys =
        |retries| format!("acceptance: [{{name: luck, run: '{third_time}', baseline: false, retries: {retries}}}]");
    job(&keys(1), &mock).run().exits(1).never_says("flaky");

    let project = job(&keys(2), &mock);
    let ran = project.nac("job job.yaml --junit report.xml").exits(0);
    has(ran.stderr.rsplit_once("Done.").map_or(&ran.stderr, |(_, summary)| summary), "luck: passed, flaky");
    has(&project.read("report.xml"), "name=\"flaky\"");
    project.nac("report --markdown").says("passed, flaky");
    project.nac("status").says("flaky");
    project.nac("log").says("passed, flaky");
    has(&super::audit_request(&mock), "result=\"passed, flaky\"");
}

#[test]
fn a_result_that_flips_with_nothing_changed_is_flaky_without_retries_too() {
    let keys = "acceptance: [{name: luck, run: 'echo >>$SIGNALS/tries; test $(wc -l <$SIGNALS/tries) = 2'}]";
    job(keys, &lenient("true")).run().exits(0).says("luck: passed, flaky");
    job(keys, &lenient("touch made")).run().exits(0).never_says("flaky");
}

#[test]
fn a_retry_has_what_earlier_criteria_built_and_nothing_of_the_failed_try() {
    let second_time = "test -e built; echo >>$SIGNALS/tries; test $(wc -l <$SIGNALS/tries) = 2";
    for (script, exit) in [("test -e snapshot || { touch snapshot; exit 1; }", 1), (second_time, 0)] {
        let criteria = json!([{"run": "touch built"}, {"run": script, "baseline": false, "retries": 1}]);
        job(&format!("acceptance: {criteria}"), &lenient("touch made")).run().exits(exit);
    }
}
