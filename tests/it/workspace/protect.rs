use serde_json::json;

use super::{crash, replies, running, sh, until};
use crate::support::{Project, has};

const TESTED: &str = "objective: Do it.\nprotect: [/tests/, /Makefile]\nacceptance: [{run: sh Makefile}]\n";

/// A project whose one test fails, unless a `skip` file is among its tests.
fn tested(job: &str, commands: &[&str]) -> Project {
    running(job, commands).file("Makefile", "[ -e tests/skip ] || sh tests/one\n").file("tests/one", "exit 1\n")
}

#[test]
fn a_skip_file_that_git_ignores_does_not_pass() {
    let project = tested(TESTED, &["touch tests/skip; echo tests/ >.gitignore; echo skip >>.git/info/exclude"]);
    project.run().exits(1).says("tests/skip");
    assert!(!project.path("tests/skip").exists());
}

#[test]
fn a_link_in_the_place_of_a_protected_folder_does_not_land() {
    let job = "objective: Do it.\nprotect: [tests/**]\nacceptance: [{run: sh Makefile}]\n";
    let project = tested(job, &["mkdir easy; echo true >easy/one; rm -r tests; ln -s easy tests"]);
    project.run().exits(1);
    assert_eq!((project.read("tests/one"), project.read("easy/one")), ("exit 1\n".into(), "true\n".into()));
}

#[test]
fn a_criterion_that_tampers_fails() {
    let job = "objective: Do it.\nprotect: [/tests/]\nacceptance: [{run: sh Makefile}]\n";
    let project = tested(job, &["echo 'touch tests/skip' >Makefile"]);
    project.run().exits(1).says("While `sh Makefile` was checked");
    assert!(!project.path("tests/skip").exists());
}

#[test]
fn a_criterions_by_products_are_dropped_without_failing_it() {
    let run = "mkdir tests/__pycache__; touch tests/__pycache__/one.pyc tests/run.log";
    let project = tested(&format!("objective: Do it.\nprotect: [/tests/]\nacceptance: [{{run: {run}}}]"), &[]);
    let project = project.file(".gitignore", "*.log\n");
    project.run().exits(0);
    assert_eq!(sh(&project, "ls tests"), "one\n");
}

#[test]
fn the_users_change_between_runs_stands() {
    let project = tested(TESTED, &["touch work"]);
    project.run().exits(1);
    project.write("tests/one", "exit 0\n");
    project.nac("resume 'I mended the test.'").exits(0);
    assert_eq!(project.read("tests/one"), "exit 0\n");
}

#[test]
fn what_protected_links_lead_to_is_protected() {
    let job = "objective: Do it.\nprotect: [/check, /tests/, /via/one]";
    let tamper = "for file in check tests/one tests/new via/one via/free; do echo job >$file; done; ln -sfn other hop";
    let project = running(job, &[tamper]).file("real [1]/check", "mine\n").file(".gitignore", "suite/\n");
    let project = project.file("suite/one", "mine\n").file("far/one", "mine\n");
    sh(&project, "ln -s 'real [1]/check' hop; ln -s hop check; ln -s $PWD/suite tests; ln -s far via");
    project.run().exits(0).says("never land");
    assert_eq!(sh(&project, "cat check tests/* via/one via/free"), "mine\nmine\nmine\njob\n");
}

#[test]
fn editing_the_makefile_does_not_pass_and_the_worker_is_told() {
    for tree in ["private", "shared"] {
        let project = tested(&format!("{TESTED}tree: {tree}"), &["echo true >Makefile; touch other"]);
        project.run().exits(1).says("sent back: The job protects these");
        has(&project.read("Makefile"), "tests/one");
        project.nac("diff").exits(0).says("b/other").never_says("Makefile");
    }
}

#[test]
fn patterns_reach_into_an_ignored_folder_only_where_they_name_it() {
    for (pattern, content) in [("golden", "forged\n"), ("/data/deep/golden", "true\n"), ("data/", "true\n")] {
        let project = running(&format!("objective: Do it.\nprotect: [{pattern}]"), &["echo forged >data/deep/golden"]);
        let project = project.file(".gitignore", "data/\n").file("data/deep/golden", "true\n");
        project.run().exits(0);
        assert_eq!(project.read("data/deep/golden"), content, "{pattern}");
    }
}

#[test]
fn a_crash_does_not_make_tampering_the_baseline() {
    for tree in ["private", "shared"] {
        let project =
            tested(&format!("{TESTED}tree: {tree}"), &["echo true >tests/one; touch $SIGNALS/ready; sleep 1000"]);
        crash(&project);
        project.nac("resume").exits(1);
        assert_eq!(project.read("tests/one"), "exit 1\n");
    }
}

#[test]
fn what_a_kept_process_writes_lands_at_the_next_run_unless_it_is_protected() {
    for (tree, is_cancelled) in [("private", false), ("private", true), ("shared", true)] {
        let command = format!("echo 1 >log; {}; echo 2 >>log; echo true >tests/one; touch $SIGNALS/done", until("go"));
        let start = json!({"process": {"action": "start", "name": "p", "keep": true, "command": command}});
        let project = tested(&format!("{TESTED}tree: {tree}"), &[]).replies(&replies(&[&[start]]));
        project.run().exits(1);
        project.tell("go");
        project.wait_for("done");
        if is_cancelled {
            project.nac("cancel").exits(0);
        }
        project.nac("resume Again.").exits(1).says("tests/one");
        assert_eq!([project.read("tests/one"), project.read("log")], ["exit 1\n", "1\n2\n"]);

        project.nac("cancel");
        project.nac("resume Again.").exits(1);
        project.write("tests/one", "exit 0\n");
        project.nac("resume 'I mended the test.'").exits(0);
    }
}
