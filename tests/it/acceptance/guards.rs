//! `protect_existing` and `hide`.

use serde_json::json;

use super::{job, lenient, model};
use crate::support::{Project, lacks};
use crate::workspace::{committed, running, sh, shell};

const SECRET: &str = "the hidden answer is 42, and this line is long enough to be told from any other";

#[test]
fn tests_may_be_added_and_changed_again_but_none_that_existed() {
    for tree in ["private", "shared"] {
        let keys = format!("objective: Do it.\ntree: {tree}\nprotect_existing: [tests/]");
        let work = ["echo new >tests/new; echo weak >tests/old", "echo newer >tests/new; rm tests/untracked"];
        let project = committed(running(&keys, &work).file("tests/old", "strict\n")).file("tests/untracked", "mine\n");
        project.run().exits(0).says("tests/old").says("tests/untracked");
        assert_eq!(sh(&project, "cat tests/*"), "newer\nstrict\nmine\n");
    }
}

#[test]
fn a_policy_protects_existing_files_whatever_the_job_exempts() {
    let project = running("objective: Do it.\nprotect_existing: ['!tests/old']", &["echo weak >tests/old"]);
    let project = project.file("tests/old", "strict\n").file(".nac/policy.yaml", "protect_existing: [tests/]");
    project.run().exits(0);
    assert_eq!(project.read("tests/old"), "strict\n");
}

fn with_hidden_test(project: Project) -> Project {
    let project = committed(project.file(".gitignore", "held/\n__pycache__\n").file("code", "wrong\n"));
    let test = format!("echo '{SECRET}' | tee __pycache__/copy\ngrep -q right code\n");
    project.file("held/test.py", &test).file("held/__pycache__/test.cpython-311.pyc", SECRET).file("__pycache__/x", "")
}

#[test]
fn only_criteria_see_hidden_files() {
    let calls = [
        shell(
            "grep -r 'hidden answer' . ../work $CHECKOUT; git add -Af; git diff --cached; mkdir -p held; echo true >held/test.py",
        ),
        json!({"grep": {"pattern": "hidden answer", "path": "held"}}),
        json!({"read": {"path": "held/test.py"}}),
    ];
    for (more, work, exit) in [("", "true", 1), ("", "echo right >code", 0), ("worktree: true", "echo right >code", 0)]
    {
        let mock = model(&[&calls[..], &[shell(work)]].concat(), |_| true);
        let project = with_hidden_test(job(
            &format!("hide: [held/test.py]\nacceptance: [{{run: sh held/test.py}}]\n{more}"),
            &mock,
        ));
        let checkout = project.workspace();
        let project = project.env("CHECKOUT", checkout.display());
        let ran = project.run().exits(exit);
        assert_eq!(ran.all().contains(SECRET), exit == 1, "the user sees why it failed");
        mock.log().requests.iter().for_each(|seen| lacks(&seen.raw, "answer is 42"));
        assert!(project.read("held/test.py").contains(SECRET));
    }
}

#[test]
fn neither_a_reading_worker_nor_an_auditor_sees_them() {
    let replies = "
orchestrator: [{calls: [{thread: {name: look, action: Look., read_only: true}}]}, Done.]
threads: {look: [{calls: [{read: {path: held/test.py}}]}, Seen.]}
auditors: {objective: [{calls: [{read: {path: held/test.py}}]}, {calls: [{verdict: {pass: true, evidence: Yes.}}]}]}";
    let job = "objective: Do it.\nhide: [held/]\nacceptance: [{run: test -e held/test.py}]";
    let project = with_hidden_test(Project::replaying(job, replies));
    project.run().exits(0);
    project.nac("log --full").says("held/test.py").never_says("answer is 42");
}

#[test]
fn hide_is_refused_where_it_would_hide_nothing() {
    let mock = lenient("true");
    let cases = [
        ("git add -f held/test.py", "git would show"),
        (
            "git add -f held/test.py; git commit -qm Add; git rm -q --cached held/test.py; git commit -qm Remove; echo >>held/test.py",
            "git would show",
        ),
        ("cp held/test.py renamed; git add renamed; git commit -qm Add", "git would show"),
        ("rm -r held", "matches no file"),
        ("echo 'tree: shared' >>job.yaml", "needs a private tree"),
    ];
    for (mistake, refusal) in cases {
        let project = with_hidden_test(job("hide: [held/]", &mock));
        sh(&project, mistake);
        project.run().exits(2).says(refusal).says("job.yaml:2");
    }
    assert!(mock.log().requests.is_empty());
}

#[test]
fn an_existing_test_cannot_be_changed_through_a_link() {
    let project = running("objective: Do it.\nprotect_existing: [tests/]", &["echo weak >tests/old"]);
    let project = project.file("common/old", "strict\n");
    sh(&project, "mkdir tests; ln -s ../common/old tests/old");
    project.run().exits(0).says("common/old");
    assert_eq!(project.read("common/old"), "strict\n");
}

#[test]
fn a_hidden_file_is_neither_committed_when_its_rule_goes_nor_seen_in_a_build_folder() {
    let mock = lenient("cat __pycache__/held_too; echo right >code; echo __pycache__ >.gitignore");
    let keys = "hide: [held/, held_*]\nacceptance: [{run: sh held/test.py}]";
    for more in ["", "worktree: true"] {
        let project = with_hidden_test(job(&format!("{keys}\n{more}"), &mock)).file("__pycache__/held_too", SECRET);
        project.run().exits(0);
        lacks(&sh(&project, "git log --all --name-only"), "held");
    }
    mock.log().requests.iter().for_each(|seen| lacks(&seen.raw, "answer is 42"));
}
