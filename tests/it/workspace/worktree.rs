use super::{JOB, running, sh};
use crate::support::Project;

fn committed(project: Project) -> Project {
    super::committed(project.file("src/code", "old\n"))
}

fn branch(project: &Project) -> String {
    format!("nac/{}", project.session().file_name().unwrap().display())
}

#[test]
fn the_result_is_committed_on_a_branch_and_the_checkout_is_untouched() {
    let own =
        "echo new >src/code; git -c user.name=W -c user.email=w@example.com commit -qam Own && git switch -qc stray";
    let project = committed(running("objective: Do it.\nworktree: true", &[own, "echo more >extra"]));
    project.write("draft", "mine\n");
    project.run().exits(0).says("without the changes that you have made since").says("git merge nac/");
    assert_eq!((project.read("src/code"), project.git("status --short")), ("old\n".into(), "?? draft\n".into()));
    let branch = branch(&project);
    assert_eq!(project.git(&format!("log --format=%s {branch}")), "Do it.\nOwn\nStart\n");
    assert_eq!(project.git(&format!("show {branch}:extra")), "more\n");

    project.nac("undo").exits(0);
    assert_eq!(project.git(&format!("diff main {branch}")), "");
}

#[test]
fn a_session_begun_in_a_subfolder_resumes_in_its_worktree_even_if_that_was_deleted() {
    let job = "objective: Do it.\nacceptance: [{run: grep new code && git status}]";
    let project = committed(running(job, &["echo new >code"]));
    project.nac("-C src job job.yaml --worktree").exits(0);
    project.nac("-C src resume Again.").exits(0);
    std::fs::remove_dir_all(project.home().join("worktrees")).unwrap();
    project.nac("-C src resume Again.").exits(0);
    assert_eq!(project.read("src/code"), "old\n");
}

#[test]
fn removing_never_drops_unmerged_work_unasked() {
    let project = committed(running(JOB, &["echo new >src/code"]));
    let is_gone = || {
        assert_eq!((project.git("branch"), project.git("worktree list").lines().count()), ("* main\n".into(), 1));
        assert_eq!(sh(&project, "ls $NAC_HOME/worktrees"), "");
    };
    project.nac("job job.yaml --worktree").exits(0);
    project.nac("rm").exits(2).says("commits that no other branch has");
    project.nac("rm --force").exits(0);
    is_gone();

    project.nac("job job.yaml --worktree").exits(0);
    project.git(&format!("merge -q {}", branch(&project)));
    sh(&project, "cd $NAC_HOME/worktrees/*; echo mine >draft");
    project.nac("rm").exits(2).says("changes that are not committed");
    sh(&project, "rm $NAC_HOME/worktrees/*/draft");
    project.nac("rm").exits(0);
    is_gone();
}

#[test]
fn hooks_and_filters_from_an_earlier_session_do_not_run_outside_the_sandbox() {
    let project = Project::new();
    let leave = format!("touch {}", project.outside("escaped").display());
    let plant = format!(
        "for hook in post-checkout pre-commit post-commit reference-transaction; do
            printf '#!/bin/sh\\n{leave}' >.git/hooks/$hook; chmod +x .git/hooks/$hook; done
        echo '* filter=f' >.git/info/attributes; git config core.fsmonitor '{leave}'
        git config filter.f.smudge '{leave}; cat'; git config filter.f.clean '{leave}; cat'"
    );
    let project = project.file("job.yaml", JOB).file("shared.yaml", "{extends: job.yaml, tree: shared}");
    let project = committed(project.replies(&super::replies(&[&[super::shell(&plant)]])));
    project.nac("job shared.yaml").exits(0);
    assert!(project.path(".git/hooks/post-checkout").exists());

    let project = project.replies(&super::replies(&[&[super::shell("echo new >src/code")]]));
    project.nac("job job.yaml --worktree").exits(0).says("The result is on the branch");
    project.nac("undo").exits(0);
    project.nac("rm --force").exits(0);
    assert!(!project.outside("escaped").exists());
}

#[test]
fn a_worktree_needs_a_commit() {
    let project = running(JOB, &[]);
    project.nac("job job.yaml --worktree").exits(2).says("it has no commit yet");
    assert_eq!(project.nac("ls --json").json(), serde_json::json!([]));
}

#[test]
fn ignored_files_and_nested_repositories_are_unmerged_work_but_caches_are_not() {
    let work = "mkdir out lib src/__pycache__; touch out/model src/__pycache__/a.pyc
        cd lib; git init -q; echo work >code; git add .
        git -c user.name=W -c user.email=w@example.com commit -qm Own";
    let project = committed(running(JOB, &[work]).file(".gitignore", "out/\n*.pyc\n"));
    project.nac("job job.yaml --worktree").exits(1).says("cannot hold the repositories");
    project.git(&format!("merge -q {}", branch(&project)));
    project.nac("rm").exits(2).says("no commit holds (out/").says("lib)");
    sh(&project, "cd $NAC_HOME/worktrees/*; rm -rf out lib; mkdir lib");
    project.nac("rm").exits(0);
}

#[test]
fn workers_have_the_ignored_files_and_the_branch_gets_none() {
    let project = committed(running(JOB, &["cat .env >seen; ls >listed"]).file(".gitignore", ".env\n"));
    let project = project.file(".env", "setting\n").file(".gitignore", ".env\nkey\n").file("key", "private\n");
    project.nac("job job.yaml --worktree").exits(0);
    let branch = branch(&project);
    assert_eq!(project.git(&format!("show {branch}:seen")), "setting\n");
    assert_eq!(project.git(&format!("diff --name-only main {branch}")), "listed\nseen\n");
    project.git("checkout -q .gitignore");
    project.git(&format!("merge -q {branch}"));
    project.nac("rm").exits(0);
}
