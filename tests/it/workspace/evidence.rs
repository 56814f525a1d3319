use serde_json::json;

use super::{JOB, files, replies, running, sh};
use crate::support::Project;

#[test]
fn a_commands_changes_are_evidence_and_the_users_repository_is_untouched() {
    let project = running(JOB, &["echo new >new; echo more >>old; rm gone; chmod +x tool; echo x >a.log; touch same"]);
    sh(&project, "echo '*.log' >.gitignore; for f in old gone tool same; do echo $f >$f; done");
    let repository = || sh(&project, "find .git -type f -printf '%p %T@\n' | sort");
    let before = repository();
    project.run().exits(0);
    assert_eq!(files(&project, "t1"), ["added a.log", "deleted gone", "added new", "modified old", "modified tool"]);
    assert_eq!(repository(), before);
}

#[test]
fn a_job_that_only_reads_stores_no_file() {
    let project = Project::replaying(JOB, &replies(&[&[json!({"read": {"path": "job.yaml"}})]]));
    project.run().exits(0);
    assert_eq!(sh(&project, &format!("cd {}; find . -path './trees/*' -type f", project.session().display())), "");
    assert_eq!(project.nac("diff").exits(0).says("changed nothing").stdout, "");
    project.nac("undo").exits(0).says("Nothing was taken back");
}

#[test]
fn an_edit_that_keeps_size_and_time_is_seen() {
    let project = running(JOB, &["echo one >f; touch -d @1000 f", "echo two >f; touch -d @1000 f"]);
    project.run().exits(0);
    assert_eq!(files(&project, "t2"), ["modified f"]);
}

#[test]
fn a_git_that_a_worker_puts_on_the_path_is_not_run() {
    let project = running(JOB, &["mkdir bin; printf '#!/bin/sh\\nexit 1' >bin/git; chmod +x bin/git"]);
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", path);
    project.run().exits(0);
    project.nac("diff").exits(0).says("+exit 1");
}

#[test]
fn a_worker_cannot_hide_changes_with_ignore_rules() {
    let hide = "printf 'old\\nnew\\nout/\\n' >.gitignore; echo x >>old; echo x >new; mkdir out; touch out/{1..9}";
    let project = running(JOB, &[hide]).file("old", "").file(".gitignore", ".env\n").file(".env", "mine\n");
    project.run().exits(0);
    assert_eq!(files(&project, "t1"), ["modified .gitignore", "added new", "modified old", "modified out/"]);
    project.nac("episodes t1").says("out/ (9 ignored)");
    project.nac("diff").says("+++ b/new").says("+++ b/old");
    // Nor does a file become the job's because it is no longer ignored.
    project.nac("undo").exits(0);
    assert_eq!(project.read(".env"), "mine\n");
    assert!(!project.path("out").exists());
}

#[test]
fn a_very_large_file_is_undone_too() {
    let project = running(JOB, &["echo small >shrunk; truncate -s 33M grown"]);
    sh(&project, "truncate -s 33M shrunk");
    project.run().exits(0);
    project.nac("diff").exits(0).says("too large to show");
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "ls; stat -c %s shrunk"), "job.yaml\nshrunk\n34603008\n");
}

#[test]
fn a_tracked_file_that_a_rule_matches_is_not_ignored() {
    let project = running(JOB, &["echo new >>build/kept"]).file(".gitignore", "build/\n").file("build/kept", "old\n");
    project.git("add -f build/kept");
    project.run().exits(0);
    project.nac("diff").says("+new");
    project.nac("undo").exits(0);
    assert_eq!(project.read("build/kept"), "old\n");
}
