//! Repositories in the states in which people leave them: with submodules, shallow, sparse, or in the middle of a merge.

use serde_json::json;

use super::{JOB, committed, running, scripted, sh, thread, until};
use crate::support::Project;

/// Gives git an identity in every repository, and makes one at `../lib` with two branches.
fn with_library(project: Project) -> Project {
    let project = committed(project);
    let make = "git config --global user.name Test; git config --global user.email test@example.com
        git config --global protocol.file.allow always
        git init -qb main ../lib; cd ../lib; seq 20 >code; git add .; git commit -qm First
        git switch -qc other; seq 30 >more; git add .; git commit -qm Second; git commit -qm Third --allow-empty
        git switch -q main";
    sh(&project, make);
    project
}

fn with_submodule(project: Project) -> Project {
    let project = with_library(project);
    sh(&project, "git submodule -q add ../lib; git commit -qm Add; git -C lib checkout -q --detach");
    project
}

#[test]
fn a_file_of_the_users_stays_theirs_when_the_job_has_edited_it() {
    let project = committed(running(JOB, &["echo DEBUG=1 >>.env", "git clean -fdxq"]).file(".gitignore", ".env"));
    project.write(".env", "KEY=only\n");
    project.run().exits(0).says("sent back").says("cannot bring back, and `nac undo` restores them: .env");
    project.nac("rm").exits(2).says("the only copy of the old .env");
}

#[test]
fn a_reset_is_noticed_in_a_submodule_and_whatever_the_line_endings() {
    let project = running(JOB, &["git checkout -q dos.txt; git -C lib checkout -q code; rm touched.txt"]);
    let project = project.file(".gitattributes", "*.txt eol=crlf\n").file("dos.txt", "1\r\n2\r\n");
    let project = with_submodule(project.file("touched.txt", "1\r\n"));
    sh(&project, r"printf '3\r\n' >>dos.txt; echo mine >>lib/code; touch -d tomorrow touched.txt");
    project.run().exits(0).says("restores them: dos.txt, lib/code.");
}

#[test]
fn a_commit_on_no_branch_of_a_submodule_is_kept() {
    let project =
        with_submodule(running(JOB, &["echo fix >>lib/code; git -C lib commit -qam Fix; git commit -qam Bump"]));
    project.run().exits(0);
    assert_eq!(sh(&project, "git -C lib log -1 --format=%s $(git rev-parse HEAD:lib)"), "Fix\n");
}

#[test]
fn held_commits_and_deletions_outlast_a_move_of_the_branch() {
    let hold = [thread("a", json!({"hold": true})), thread("b", json!({}))];
    let land = [json!({"land": {"thread": "a"}})];
    let a = "echo a >a; git add a; git commit -qm A; git branch -qD old";
    let b = "echo b >b; git add b; git commit -qm B";
    let project = committed(scripted(JOB, &[&hold, &land], &[("a", &[a, "Done."]), ("b", &[b, "Done."])]));
    project.git("branch old");
    project.run().exits(0).says("someone else has moved it (the commits for it are at refs/nac/");
    assert_eq!(sh(&project, "git branch; cat a b"), "* main\na\nb\n");
}

#[test]
fn files_land_from_a_shallow_or_a_partial_clone_whatever_becomes_of_its_branches() {
    let cases = [
        ("--depth 1", "git fetch -q --depth 1 origin other:other"),
        ("--filter=blob:none", "git branch -q --no-track other origin/other"),
    ];
    for (clone, branch) in cases {
        let project = with_library(running(JOB, &[&format!("{branch} && echo job >made")]));
        let replace = "rm -rf .git; mv ../clone/* ../clone/.git .";
        sh(&project, "git -C ../lib config uploadpack.allowFilter true");
        sh(&project, &format!("git clone -q {clone} file://$(realpath ../lib) ../clone; {replace}"));
        project.run().exits(0);
        assert_eq!(project.read("made"), "job\n");
    }
}

#[test]
fn a_worktree_is_not_accepted_with_files_in_the_folder_of_a_submodule() {
    let project = with_submodule(running(JOB, &["echo new >lib/new"]));
    project.nac("job job.yaml --worktree").exits(1).says("cannot hold");
    project.nac("rm").exits(2);
}

#[test]
fn what_the_user_commits_to_a_nested_repository_meanwhile_stays() {
    let work = format!("touch $SIGNALS/ready; {}; git -C nested branch scratch", until("committed"));
    let project = with_library(running(JOB, &[&work]));
    sh(&project, "git clone -q ../lib nested");
    let run = project.spawn("job job.yaml");
    project.wait_for("ready");
    sh(&project, "cd nested; git commit -qm Mine --allow-empty; git branch mine");
    project.tell("committed");
    run.wait().exits(0).never_says("sent back");
    assert_eq!(sh(&project, "cd nested; git log -1 --format=%s; git branch"), "Mine\n* main\n  mine\n  scratch\n");
}

#[test]
fn undo_leaves_whole_a_new_repository_to_which_the_user_has_added() {
    let project = with_library(running(JOB, &["git init -qb main new; git -C new commit -qm Job --allow-empty"]));
    project.run().exits(0);
    project.git("-C new commit -qm Mine --allow-empty");
    project.nac("undo").exits(1).says("you have added to this repository");
    assert_eq!(project.git("-C new log --format=%s"), "Mine\nJob\n");
}

#[test]
fn undo_takes_back_the_first_commit_of_a_repository() {
    let project =
        running(JOB, &["echo new >code; git add code; git -c user.name=W -c user.email=w@example.com commit -qm A"]);
    project.run().exits(0);
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "git branch; git status --short"), "?? job.yaml\n");
}

#[test]
fn commits_outside_the_cone_of_a_sparse_checkout_leave_its_status_clean() {
    let project = committed(running(JOB, &["git merge -q other"]).file("near/code", "").file("far/code", ""));
    let prepare = "git switch -qc other; echo new | tee far/code >far/new; git add .; git commit -qm Far
        git switch -q main; git sparse-checkout set near";
    sh(&project, prepare);
    project.run().exits(0);
    assert_eq!(sh(&project, "git log -1 --format=%s; git status --short"), "Far\n");
}

const DIVERGE: &str = "git switch -qc other; echo theirs >code; git commit -qam Theirs
    git switch -q main; echo ours >code; git commit -qam Ours";

#[test]
fn a_merge_that_the_user_began_is_finished_whole() {
    for apart in ["true", "git init -q --separate-git-dir ../apart"] {
        let project = committed(running(JOB, &["echo ours >code; git commit -qam Merged"]).file("code", ""));
        sh(&project, &format!("{DIVERGE}; {apart}; git merge -q other || true"));
        project.run().exits(0);
        let state = "git log -1 --format=%s HEAD^2; git status --short; git rev-parse -q --verify MERGE_HEAD || true";
        assert_eq!(sh(&project, state), "Theirs\n");
    }
}

#[test]
fn a_rebase_that_the_user_began_is_finished_whole() {
    let project = committed(running(JOB, &["echo both >code; git add code; git rebase --continue"]).file("code", ""));
    sh(&project, &format!("{DIVERGE}; git rebase -q other || true"));
    project.run().exits(0).never_says("never land");
    let state = "git log --format=%s; git show HEAD:code; git status --short; git symbolic-ref -q HEAD >/dev/null; ls .git | grep -ci rebase || true";
    assert_eq!(sh(&project, state), "Ours\nTheirs\nStart\nboth\n0\n");
}

#[test]
fn a_branch_is_not_moved_elsewhere_under_a_rebase() {
    let work = "git update-ref $(cat $(git rev-parse --git-path rebase-merge/head-name)) other~";
    let project = committed(running(JOB, &[work]).file("code", ""));
    sh(&project, &format!("{DIVERGE}; git rebase -q other || true"));
    project.run().exits(0).says("a rebase of it is under way");
    sh(&project, "echo both >code; git add code; GIT_EDITOR=true git rebase --continue");
    assert_eq!(sh(&project, "git log --format=%s"), "Ours\nTheirs\nStart\n");
}

#[test]
fn a_tracked_link_is_committed_as_it_was() {
    let project = running(JOB, &["echo new >code; git commit -qam Work"]).file("code", "");
    sh(&project, "ln -s $PWD/code link");
    let project = committed(project);
    project.run().exits(0);
    assert_eq!(project.git("show --format= --name-only"), "code\n");
}
