//! What lands from `.git`, in repositories as they really are.

use serde_json::{Value, json};

use super::{JOB, committed, running, scripted, sh, thread, until};

#[test]
fn commits_and_branches_land_and_are_undone() {
    let batch = [thread("a", Value::Null), thread("b", json!({"threads": ["a"]}))];
    let a = "echo a >>code; git commit -qam A; git branch side";
    let b = "test -z \"$(git status --short)\" && echo b >>code; git commit -qam B";
    let project =
        committed(scripted(JOB, &[&batch], &[("a", &[a, "Done."]), ("b", &[b, "Done."])]).file("code", "0\n"));
    project.run().exits(0).never_says("sent back");
    assert_eq!(
        sh(&project, "git log --format=%s main; git log -1 --format=%s side; git status -s"),
        "B\nA\nStart\nA\n"
    );
    project.nac("undo").exits(0).says("the branch main");
    assert_eq!(sh(&project, "git log --format=%s; git branch; git status -s; cat code"), "Start\n* main\n0\n");
}

#[test]
fn hooks_settings_the_stash_and_head_never_land_wherever_they_are_kept() {
    let plant = "echo '#evil' | tee .git/hooks/pre-push hooks/pre-commit >>included; git config core.pager evil
        git stash pop -q; git tag v1; git switch -qc other; mkdir -p node_modules; echo evil >node_modules/hook; git init -q nested; cd nested; git config core.fsmonitor evil
        echo evil >.git/hooks/pre-commit";
    let project =
        committed(running(JOB, &[plant]).file("hooks/pre-commit", "true\n").file("included", "").file("code", ""));
    sh(
        &project,
        "git config core.hooksPath hooks; git config include.path ../included; echo mine >code; git stash -q; ln -s ../node_modules/hook hooks/pre-push",
    );
    project
        .run()
        .exits(0)
        .says("only commits and branches land")
        .says("the stash")
        .says("refs/tags/v1")
        .says("hooks/pre-commit");
    assert_eq!(sh(&project, "grep -rl evil . | grep -v job.yaml || true"), "");
    assert_eq!(
        sh(&project, "git stash list | wc -l; git branch --show-current; git -C nested rev-parse --git-dir"),
        "1\nmain\n.git\n"
    );
}

#[test]
fn a_removed_repository_stays_and_a_deleted_branch_is_kept() {
    let project = committed(running(JOB, &["rm -rf .git", "git branch -qD unpushed"]));
    sh(&project, "git switch -qc unpushed; git commit -qm Mine --allow-empty; git switch -q main");
    project.run().exits(0).says("the removal of .git").says("Its old commits are at refs/nac/");
    project.nac("undo").exits(0);
    assert_eq!(project.git("log -1 --format=%s unpushed"), "Mine\n");
}

#[test]
fn commits_land_where_git_is_a_file_or_a_link() {
    for apart in ["git init -q --separate-git-dir ../apart", "mv .git ../apart; ln -s ../apart .git"] {
        let project = committed(running(JOB, &["echo new >code; git add code; git commit -qm Work"]));
        sh(&project, apart);
        project.run().exits(0).never_says("sent back");
        assert_eq!(sh(&project, "git log --format=%s; git status --short"), "Work\nStart\n");
    }
}

#[test]
fn work_in_a_submodule_and_in_a_sparse_checkout_lands() {
    let work = "echo new >>lib/code; git -C lib -c user.name=W -c user.email=w@example.com commit -qam Inner
        echo new >>near/code; git commit -qam Outer";
    let project = committed(running(JOB, &[work]).file("near/code", "").file("far/code", ""));
    let add = "git init -q -b main ../lib; echo old >../lib/code; git -C ../lib add .
        git -C ../lib -c user.name=T -c user.email=t@example.com commit -qm First
        git -c protocol.file.allow=always submodule -q add ../lib; git commit -qm Add; git sparse-checkout set --skip-checks near lib";
    sh(&project, add);
    project.run().exits(0);
    let state = "git log -1 --format=%s; git -C lib log -1 --format=%s; git status --short; ls";
    assert_eq!(sh(&project, state), "Outer\nInner\njob.yaml\nlib\nnear\n");
}

#[test]
fn staged_content_and_commits_on_no_branch_are_kept() {
    let kept = "git for-each-ref --format='%(refname)' refs/nac";
    let project = committed(running(JOB, &["echo job >>code; git commit -qam Work"]).file("code", "old\n"));
    sh(&project, "echo staged >code; git add code; echo old >code");
    project.run().exits(0).says("files that you had staged");
    assert_eq!(sh(&project, &format!("git show $({kept}):code")), "staged\n");

    sh(&project, &format!("git update-ref -d $({kept}); git checkout -q --detach"));
    project.run().exits(0).says("kept under refs/nac");
    assert_eq!(sh(&project, &format!("git show $({kept}):code")), "old\njob\njob\n");
}

#[test]
fn a_switch_of_branch_during_a_batch_is_reported() {
    let work = format!("echo job >made; touch $SIGNALS/ready; {}", until("switched"));
    let project = committed(running(JOB, &[&work]));
    let run = project.spawn("job job.yaml");
    project.wait_for("ready");
    project.git("switch -qc other");
    project.tell("switched");
    run.wait().exits(0).says("The user switched from main to other");
}

#[test]
fn held_commits_survive_the_clean_up_of_git() {
    let hold = [thread("a", json!({"hold": true}))];
    let work = "echo a >code; git add code; git commit -qm Held";
    let project = committed(scripted(JOB, &[&hold], &[("a", &[work, "Done."])]));
    project.run().exits(0).says("Work is held");
    project.git("gc -q --prune=now");
    assert_eq!(project.git("log --format=%s --glob=refs/nac ^main"), "Held\n");
}
