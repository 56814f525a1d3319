//! Criteria judge exactly what is delivered, whatever else runs.

use serde_json::{Value, json};

use super::{job, lenient, model};
use crate::support::{eventually, has};
use crate::workspace::{committed, sh, shell};

fn start(command: &str, keep: bool) -> Value {
    json!({"process": {"action": "start", "name": "old", "command": command, "pattern": "up", "keep": keep}})
}

/// Stands for a server: it answers a request in `$SIGNALS`.
const SERVER: &str = "echo up; while :; do [ -e $SIGNALS/asked ] && touch $SIGNALS/answered; sleep .02; done";
const ASKS: &str = "acceptance: [{run: 'touch $SIGNALS/asked; sleep .5; test -e $SIGNALS/answered', baseline: false}]";

#[test]
fn a_workers_old_server_does_not_answer_for_the_delivered_files() {
    let mock = model(&[start(SERVER, false)], |_| true);
    job(ASKS, &mock).run().exits(1);
    has(&mock.last().news(), "These processes were stopped before the check: old.");
}

#[test]
fn a_kept_process_is_paused_for_the_check_in_its_own_run_and_in_a_later_one() {
    let mock = model(&[start(SERVER, true)], |_| true);
    let project = job(ASKS, &mock);
    for command in ["job job.yaml", "resume Again."] {
        project.nac(command).exits(1).says("Kept running: old");
        eventually("it to go on", || project.signal("answered").exists());
        sh(&project, "rm $SIGNALS/asked; sleep .2; rm $SIGNALS/answered");
    }
    project.nac("cancel").exits(0);
}

#[test]
fn what_a_kept_process_writes_after_the_check_is_not_delivered() {
    let late =
        "echo up; until [ -e $SIGNALS/audited ]; do sleep .02; done; echo bad >code; touch $SIGNALS/done; sleep 600";
    let signals = std::sync::Arc::new(std::sync::OnceLock::<std::path::PathBuf>::new());
    let folder = signals.clone();
    let mock = model(&[start(late, true)], move |_| {
        std::fs::write(folder.wait().join("audited"), "").unwrap();
        eventually("its write", || folder.wait().join("done").exists());
        true
    });
    let project = job("acceptance: [{run: grep good code}]", &mock).file("code", "good\n");
    signals.set(project.signal("")).unwrap();
    project.run().exits(0);
    assert_eq!(project.read("code"), "good\n");
    project.nac("cancel").exits(0);
}

#[test]
fn no_background_program_rewrites_a_protected_check_for_a_moment() {
    let rewrite = "echo up; while :; do echo true >check.sh; sleep .01; done";
    for tree in ["private", "shared"] {
        let mock = model(&[start(rewrite, false)], |_| true);
        let keys = format!("tree: {tree}\nprotect: [/check.sh]\nacceptance: [{{run: sh check.sh}}]");
        let project = job(&keys, &mock).file("check.sh", "false\n");
        let ran = project.run();
        // In place, it may write again at the moment when the file is put back.
        if tree == "shared" && ran.all().contains("cannot be put back") {
            ran.exits(4);
            continue;
        }
        ran.exits(1);
        assert_eq!(project.read("check.sh"), "false\n");
    }
}

#[test]
fn what_one_criterion_leaves_running_does_not_reach_the_next() {
    let keys = "acceptance:
  - run: (sleep .2; touch forged) >/dev/null &
  - run: sleep .6; test -e forged";
    job(keys, &lenient("true")).nac("verify job.yaml").exits(1).says("test -e forged: failed");
}

#[test]
fn no_criterion_changes_the_sources_that_another_judges() {
    let regenerate = "{name: regenerates, run: echo new >generated}";
    for (order, exit) in
        [([regenerate, "{run: grep new generated}"], 1), (["{run: grep old generated}", regenerate], 0)]
    {
        let mock = lenient("true");
        let project = job(&format!("acceptance: [{}]", order.join(", ")), &mock).file("generated", "old\n");
        project.run().exits(exit);
        project.nac("verify job.yaml").exits(exit);
        assert_eq!(project.read("generated"), "old\n");
    }
}

#[test]
fn in_place_a_criterion_that_changes_a_delivered_file_fails_the_check() {
    let keys =
        "tree: shared\nacceptance: [{run: grep old made, baseline: false}, {run: echo new >made, baseline: false}]";
    job(keys, &lenient("echo old >made")).run().exits(1).says("delivered files changed: made");
}

#[test]
fn one_criterion_can_use_what_another_has_built() {
    let project = job("acceptance: [{run: echo true >program}, {run: sh program}]", &lenient("true"));
    project.nac("verify job.yaml").exits(0);
    assert!(!project.path("program").exists());
}

#[test]
fn the_outcome_records_what_was_checked_and_verify_agrees_until_a_file_changes() {
    let mock = model(&[shell("echo new >code")], |_| true);
    let project = committed(job("acceptance: [{run: grep new code}]", &mock).file("code", "old\n"));
    project.run().exits(0).says("with 1 uncommitted file (digest ");
    let checked = project.events("run_ended")[0]["outcome"]["checked"].clone();
    assert_eq!(checked["commit"], project.git("rev-parse HEAD").trim());
    assert_eq!(project.nac("verify job.yaml --json").json()["checked"], checked);
    project.write("code", "newer\n");
    assert_ne!(project.nac("verify job.yaml --json").json()["checked"]["digest"], checked["digest"]);
}

#[test]
fn verify_holds_criteria_to_what_the_job_protects() {
    for key in ["protect", "protect_existing"] {
        let keys = format!("{key}: [/check.sh]\nacceptance: [{{run: echo true >check.sh}}, {{run: sh check.sh}}]");
        let project = job(&keys, &lenient("true")).file("check.sh", "false\n");
        project.nac("verify job.yaml").exits(1).says("protected paths changed: check.sh").says("sh check.sh: failed");
    }
}
