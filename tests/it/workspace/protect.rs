use serde_json::json;

use super::{crash, files, replies, running, sh};
use crate::mock::{Format, Mock, call, say};
use crate::support::{Project, eventually, has};

const TESTED: &str = "objective: Do it.\nprotect: [/tests/, /Makefile]\nacceptance: [{run: sh Makefile}]\n";

/// A project whose one test fails, unless a `skip` file is among its tests.
fn tested(job: &str, commands: &[&str]) -> Project {
    running(job, commands).file("Makefile", "[ -e tests/skip ] || sh tests/one\n").file("tests/one", "exit 1\n")
}

#[test]
fn editing_the_makefile_does_not_pass() {
    let project = tested(TESTED, &["echo true >Makefile"]);
    let said = project.run().exits(1).says("modified protected paths, which nac put back: Makefile").stderr;
    has(&project.read("Makefile"), "tests/one");
    let saved = said.split_once("are saved in ").unwrap().1.split_once(".\n").unwrap().0;
    assert_eq!(project.read(&format!("{saved}/Makefile")), "true\n");
    assert_eq!(project.nac("diff").exits(0).stdout, "");
}

#[test]
fn a_skip_file_that_git_ignores_does_not_pass() {
    let project = tested(TESTED, &["touch tests/skip; echo tests/ >.gitignore; echo skip >>.git/info/exclude"]);
    project.run().exits(1).says("added protected paths, which nac removed: tests/skip");
    assert!(!project.path("tests/skip").exists());
}

#[test]
fn a_link_in_the_place_of_a_protected_folder_is_put_back() {
    let job = "objective: Do it.\nprotect: [tests/**]\nacceptance: [{run: sh Makefile}]\n";
    let project = tested(job, &["mkdir easy; echo true >easy/one; rm -r tests; ln -s easy tests"]);
    project.run().exits(1);
    assert_eq!((project.read("tests/one"), project.read("easy/one")), ("exit 1\n".into(), "true\n".into()));
}

#[test]
fn an_ignored_file_is_protected_too() {
    let project = running("objective: Do it.\nprotect: [golden]", &["echo forged >data/deep/golden"]);
    let project = project.file(".gitignore", "data/\n").file("data/deep/golden", "true\n");
    project.run().exits(0);
    assert_eq!(project.read("data/deep/golden"), "true\n");
}

#[test]
fn what_cannot_be_put_back_fails_acceptance_in_later_runs_too() {
    let job = "objective: Do it.\nprotect: [/data]\nacceptance: [{run: 'true'}]";
    let project = running(job, &["printf x | dd of=data conv=notrunc; touch -d @1000 data"]);
    sh(&project, "truncate -s 33M data; touch -d @1000 data");
    project.run().exits(1).says("The protected path data was changed and cannot be put back");
    project.nac("resume Again.").exits(1).says("cannot be put back");
}

#[test]
fn a_crash_does_not_make_tampering_the_baseline() {
    let project = tested(TESTED, &["[ -e ready ] || { echo true >tests/one; touch ready; sleep 1000; }"]);
    crash(&project);
    // The marker's age would otherwise depend on how loaded this machine is.
    sh(&project, &format!("touch {}/checkpoints/active", project.session().display()));
    project.nac("resume").exits(1).says("put back: tests/one");
    assert_eq!(project.read("tests/one"), "exit 1\n");
    assert_eq!(files(&project, "t1"), ["added ready", "modified tests/one"]);
}

#[test]
fn what_a_command_leaves_running_cannot_pass_for_the_user() {
    let project = Project::new().file("job.yaml", "objective: Do it.\nprotect: [spec]").file("spec", "true\n");
    let late = json!({"command": "(sleep .3; echo forged >spec; touch done) &"});
    let mock = Mock::start(Format::Chat, {
        let done = project.path("done");
        move |seen| match (seen.offers("thread"), seen.turn()) {
            (true, 0) => call("thread", json!({"name": "t", "action": "Act."})).into(),
            (false, 0) => call("shell", late.clone()).into(),
            (false, _) => {
                eventually("the late write", || done.exists());
                say("Acted.").into()
            }
            _ => say("Done.").into(),
        }
    });
    let project = project.model(Format::Chat, &mock);
    project.run().exits(0);
    assert_eq!(project.read("spec"), "true\n");
}

#[test]
fn a_criterion_that_tampers_fails() {
    let job = "objective: Do it.\nprotect: [/tests/]\nacceptance: [{run: sh Makefile}]\n";
    let project = tested(job, &["echo 'touch tests/skip' >Makefile"]);
    project.run().exits(1).says("While `sh Makefile` was checked");
    assert!(!project.path("tests/skip").exists());
}

#[test]
fn a_criterions_by_products_are_removed_without_failing_it() {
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
    project.run().exits(0).says("put back");
    assert_eq!(sh(&project, "cat check tests/* via/one via/free"), "mine\nmine\nmine\njob\n");
}

#[test]
fn a_kept_process_cannot_pass_for_the_user_between_runs() {
    for is_cancelled in [false, true] {
        let wait = "for _ in $(seq 1200); do [ -e go ] && break; sleep .05; done";
        let command = format!("{wait}; echo true >tests/one; touch done");
        let start = json!({"process": {"action": "start", "name": "p", "keep": true, "command": command}});
        let project = tested(TESTED, &[]).replies(&replies(&[&[start]]));
        project.run().exits(1);
        project.write("go", "");
        project.wait_for("done");
        if is_cancelled {
            project.nac("cancel").exits(0);
        }
        project.nac("resume Again.").exits(1).says("put back: tests/one");
        assert_eq!(project.read("tests/one"), "exit 1\n");

        project.nac("cancel");
        project.nac("resume Again.").exits(1);
        project.write("tests/one", "exit 0\n");
        project.nac("resume 'I mended the test.'").exits(0);
    }
}
