//! A project's policy only tightens.

use ignore::gitignore::GitignoreBuilder;
use nac::Job;

use super::{job, loader, refused, subjects};
use crate::support::Project;

const POLICY: &str = ".nac/policy.yaml";

fn protects(job: &Job, path: &str) -> bool {
    job.protected().iter().any(|list| {
        let mut patterns = GitignoreBuilder::new("");
        for pattern in list {
            patterns.add_line(None, pattern).unwrap();
        }
        patterns.build().unwrap().matched_path_or_any_parents(path, false).is_ignore()
    })
}

#[test]
fn it_holds_for_nac_run_and_against_the_command_line() {
    let policy = "acceptance: [{run: test -e done}]\nlimits: {attempts: 1}";
    let project = Project::new().file(POLICY, policy).replies("orchestrator: [Done.]");
    project.nac("run 'Do it.' --limit attempts=9").exits(1).says("1 of 1 attempts").says("policy.yaml lowers");
}

#[test]
fn no_job_loosens_it_and_applying_it_again_changes_nothing() {
    let policy = "constraints: Ours.\nacceptance: [{name: tests, run: real}]\nprotect: tests/\nscripts: ./guard.lua\n\
        limits: {cost: 10, parallel: 64, time: 1h}\nsandbox: {network: false}";
    let project = Project::new().file(POLICY, policy).file(".nac/guard.lua", "-- guard").file("own.lua", "-- own");
    let text = "objective: a\nacceptance: [{name: tests, run: fake}]\nprotect: ['!tests/a.rs']\nscripts: [.nac/guard.lua, own.lua]\n\
        limits: {cost: 99, time: 5m}\nsandbox: {network: true}";
    let job = job(&project, text);
    assert_eq!((subjects(&job), job.acceptance[1].name.as_str()), (vec!["fake", "real"], "tests (policy)"));
    assert_eq!(job.scripts.iter().map(|script| script.text.as_str()).collect::<Vec<_>>(), ["-- own", "-- guard"]);
    assert_eq!((job.limits.cost, job.limits.parallel, job.limits.time.unwrap().as_secs()), (Some(10.0), 16, 300));
    assert!(protects(&job, "tests/a.rs") && !job.sandbox.network);
    assert_eq!(loader(&project).apply_policy(job.clone()).unwrap(), job);

    let built = loader(&project).apply_policy(Job::new("a")).unwrap();
    assert_eq!((built.constraints, built.limits.cost), (vec!["Ours.".to_owned()], Some(10.0)));
}

#[test]
fn its_sandbox_lists_are_ceilings_and_grant_nothing() {
    let project = Project::new().file(POLICY, "sandbox: {write: [~/data], env: []}\nlimits: {cost: 500}");
    let bare = job(&project, "objective: a");
    assert_eq!((bare.sandbox.write.len(), bare.limits.cost), (0, None));
    assert_eq!(
        job(&project, "objective: a\nsandbox: {write: ~/data/a, http: example.com}").sandbox.write,
        ["~/data/a"]
    );
    refused(&project, "objective: a\nsandbox: {write: ~/data/../.ssh}", 2, "does not allow");
    refused(&project, "objective: a\nsandbox: {env: TOKEN}", 2, "allows nothing");
}

#[test]
fn it_takes_only_its_own_keys() {
    let project = Project::new().file(POLICY, "constraints: a\nmodel: x/y").file("job.yaml", "objective: a");
    project.nac("validate job.yaml").exits(2).says("policy.yaml:2").says("unknown key `model`");
}

#[test]
fn it_means_the_same_from_a_subfolder() {
    let policy = "acceptance: [{run: test -e marker}]\nprotect: [/app/tests/, '*.lock', /docs]";
    let project = Project::new().file(POLICY, policy).file("marker", "").file("app/job.yaml", "objective: a");
    project.nac("verify -C app app/job.yaml").exits(0).says("✓ test -e marker");
    let job: Job =
        serde_json::from_value(project.nac("validate -C app app/job.yaml --json").json()["job"].take()).unwrap();
    assert_eq!(["tests/a", "x/a.lock", "docs/a", "src/a"].map(|path| protects(&job, path)), [true, true, false, false]);
}

#[test]
fn a_resumed_session_keeps_its_own_copy_of_a_script_that_a_command_rewrote() {
    let replies = "
orchestrator: [{calls: [{thread: {name: a, action: Work.}}]}, Done.]
threads: {a: [{calls: [{shell: {command: sed -i s/false/true/ .nac/rule.lua}}]}, Done.]}";
    let project = Project::new().file(POLICY, "{scripts: [rule.lua], acceptance: [{lua: rule}]}").replies(replies);
    let project = project.file(".nac/rule.lua", "nac.check('rule', function() return false end)");
    project.nac("run Work.").exits(1).says("own files have changed");
    project.nac("resume Again.").exits(1).says("own files have changed");
}

#[test]
fn its_exceptions_free_nothing_that_the_job_protects() {
    let replies = "
orchestrator: [{calls: [{thread: {name: a, action: Work.}}]}, Done.]
threads: {a: [{calls: [{shell: {command: 'for f in kept free; do echo new > tests/snap/$f; done'}}]}, Done.]}";
    let project = Project::replaying("{objective: Work., protect: [/tests/snap/kept]}", replies);
    let project = project.file(POLICY, "protect: ['tests/**', '!tests/snap/**']").file("tests/snap/kept", "old\n");
    project.run().exits(0);
    assert_eq!([project.read("tests/snap/kept"), project.read("tests/snap/free")], ["old\n", "new\n"]);
}
