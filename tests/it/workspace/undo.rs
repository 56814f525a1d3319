use serde_json::json;

use super::{JOB, crash, files, replies, running, sh, shell};
use crate::support::{Project, has, lacks};

/// Every file's kind, executable bit, name and content.
fn tree(project: &Project) -> String {
    sh(project, "find . -name .git -prune -o -printf '%M %p %l\n' -type f -exec cksum {} ';' | sort")
}

#[test]
fn undo_and_redo_bring_back_every_kind_of_file_with_no_repository() {
    let change = r#"rm file; mkdir file; echo in >file/in; rm -r folder; echo now a file >folder; ln -sf other link;
        chmod -x tool; printf '\0\1' >binary; echo odd >$'a "b"\n\\\xff é'; echo more >>nested/code; mkdir -p a/b; >a/b/c"#;
    let project = running(JOB, &[change]);
    let prepare = r"rm -r .git; echo f >file; mkdir folder; echo in >folder/in; ln -s file link; echo >tool; chmod +x tool
        printf '\0' >binary; git init -q nested; echo code >nested/code";
    sh(&project, prepare);
    let before = tree(&project);
    project.run().exits(0);
    let after = tree(&project);
    project.nac("diff").exits(0).says("Binary files a/binary and b/binary differ").says("+++ b/nested/code");

    project.nac("undo").exits(0).says("modified nested/code");
    assert_eq!(tree(&project), before);
    assert_eq!(project.nac("diff").stdout, "");
    project.nac("undo --redo").exits(0);
    assert_eq!(tree(&project), after);
    project.nac("undo --redo").exits(2).says("nothing to redo");
}

#[test]
fn the_diff_is_a_patch_that_git_applies() {
    let change =
        r"printf 'a\r\nB\r\n' >crlf; printf end >>short; rm gone; >empty; chmod +x tool; echo x >$'odd\t name'";
    let project =
        running(JOB, &[change]).file("crlf", "a\r\nb\r\n").file("short", "x").file("gone", "g\n").file("tool", "t\n");
    project.run().exits(0);
    let after = tree(&project);
    std::fs::write(project.outside("patch"), project.nac("diff").exits(0).stdout).unwrap();
    project.nac("undo").exits(0);
    project.git("apply ../patch");
    assert_eq!(tree(&project), after);
}

#[test]
fn the_users_earlier_and_later_edits_stay() {
    let project = running(JOB, &["sed -i s/^5$/job/ apart same; echo job >new"]);
    sh(&project, "seq 20 | tee apart >same");
    project.git("add .");
    project.git("commit -qm Start");
    sh(&project, "sed -i s/^1$/earlier/ apart");
    project.run().exits(0);
    sh(&project, "sed -i s/^20$/later/ apart; sed -i s/job/mine/ same; echo mine >notes");

    let undone = project.nac("undo --json").exits(1).json();
    assert_eq!(project.read("apart"), sh(&project, "echo earlier; seq 2 19; echo later"));
    has(&project.read("same"), "mine");
    has(undone["left"]["same"].as_str().unwrap(), "your later edit");
    assert!(project.path("notes").exists() && !project.path("new").exists());
    assert_eq!(project.read(&format!("{}/new", undone["saved"].as_str().unwrap())), "job\n");
    lacks(&project.nac("diff").stdout, "apart");
}

#[test]
fn the_diff_leaves_out_what_the_user_did_between_runs() {
    let project = running(JOB, &["sed -i s/^1$/first/ f"]);
    sh(&project, "seq 30 >f");
    project.run().exits(0);
    sh(&project, "sed -i s/^15$/user/ f");
    let more = r#"{orchestrator: [a, b, {calls: [{thread: {name: u, action: Act.}}]}, Done.],
        threads: {u: [{calls: [{shell: {command: "sed -i s/^30$/second/ f"}}]}, Acted.]}}"#;
    let project = project.replies(more);
    project.nac("resume More.").exits(0);
    project.nac("diff").exits(0).says("+first").says("+second").never_says("user");
}

#[test]
fn undo_goes_back_to_any_batch_and_the_orchestrator_is_told() {
    let project = running(JOB, &["echo 1 >>f", "echo 2 >>f", "echo 3 >>f"]);
    project.run().exits(0);
    project.nac("undo --to 4").exits(2).says("there is no batch 4");
    for (words, content) in [("--to 1", "1\n"), ("--to 2", "1\n2\n"), ("--redo", "1\n"), ("--redo", "1\n2\n3\n")] {
        project.nac(&format!("undo {words}")).exits(0);
        assert_eq!(project.read("f"), content, "after {words}");
    }
    project.nac("resume").exits(0);
    has(&project.events("steered")[0].to_string(), "took back the job's changes after batch 1, in: f.");
}

#[test]
fn a_running_session_shows_its_diff_and_refuses_an_undo() {
    let project = running(JOB, &["echo $SERVICE_TOKEN $(cat key) >made", "touch $SIGNALS/ready; sleep 1000"]);
    let project = project.env("SERVICE_TOKEN", "tok-0123456789").file("key", "tok-0123456789");
    let _run = project.spawn("job job.yaml");
    project.wait_for("ready");
    project.nac("diff").exits(0).says("+[redacted by nac]").never_says("tok-0123456789");
    assert_ne!(project.nac("undo").code, Some(0));
    assert!(project.path("made").exists());
}

#[test]
fn ignored_files_that_a_file_tool_wrote_are_undone_but_not_shown() {
    let write = |path| json!({"write": {"path": path, "content": "job's words\n"}});
    let calls = [shell("true"), json!({"read": {"path": ".env"}}), write(".env"), write("cache/new")];
    let project = Project::replaying(JOB, &replies(&[&calls])).file(".gitignore", ".env\n").file(".env", "mine\n");
    let project = project.file("cache/.gitignore", "*\n");
    project.run().exits(0);
    assert_eq!(files(&project, "t1"), ["modified .env", "added cache/new"]);
    project.nac("diff").exits(0).says("a/.env").never_says("mine").never_says("job's words");
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "cat .env; ls cache"), "mine\n");
}

#[test]
fn a_private_file_comes_back_private() {
    let project = running("objective: Do it.\nprotect: [/guarded]", &["rm gone guarded; chmod 644 open; echo >>open"]);
    sh(&project, "echo key | tee gone guarded >open; chmod 600 gone open; chmod 750 guarded");
    project.run().exits(0);
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "stat -c %a gone open"), "600\n600\n");
    assert!(sh(&project, "stat -c %a guarded").ends_with("0\n"));
}

#[test]
fn saved_copies_are_not_removed_unasked() {
    let project = running(JOB, &["echo job >new"]);
    project.run().exits(0);
    project.nac("undo").exits(0);
    project.nac("rm").exits(2).says("the only copies");
    project.nac("rm --force").exits(0);
}

#[test]
fn what_git_cannot_bring_back_is_asked_about_named_and_restored() {
    let destroy = "git clean -fdxq -e job.yaml; git checkout -q code; cp example .env; rm local";
    let project = running(JOB, &[destroy]).file(".gitignore", ".env\ndata/\ntarget/\n").file("code", "one\n");
    let project = super::committed(project.file("example", "KEY=\n").file("local", "default\n"));
    let project = project.file("code", "one\ntwo\n").file(".env", "KEY=mine\n").file("data/db", "rows\n");
    project.git("update-index --assume-unchanged local");
    let project = project.file("local", "mine\n").file("draft", "mine\n").file("target/out", "built\n");
    let ran = project.run().exits(0).says("sent back: You delete or replace the user's own work");
    ran.says("`nac undo` restores them: .env, code, data/db, draft, local.");
    project.nac("rm").exits(2).says("the only copy of the old .env");
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "cat .env code data/db draft"), "KEY=mine\none\ntwo\nrows\nmine\n");
}

#[test]
fn an_ignored_folder_that_the_job_moved_comes_back() {
    let project = running(JOB, &["mv data datasets", "echo job >>datasets/db"]).file(".gitignore", "/data/\n");
    let project = project.file("data/db", "precious\n");
    project.run().exits(0);
    project.nac("undo").exits(0);
    assert_eq!(project.read("data/db"), "precious\n");
    assert!(!project.path("datasets").exists());
}

#[test]
fn after_a_crash_the_work_is_shown_and_the_workspace_is_untouched() {
    let project = running(JOB, &["echo broken >code; touch $SIGNALS/ready; sleep 1000"]).file("code", "whole\n");
    crash(&project);
    assert_eq!(project.read("code"), "whole\n");
    project.nac("diff").exits(0).says("Not landed: code.");
    project.nac("diff --thread t1").exits(0).says("+broken");
    project.nac("diff --thread t2").exits(2).says("there is no thread `t2`");
    project.nac("rm").exits(2).says("work that has not landed");
}

#[test]
fn what_only_looks_generated_is_kept_too() {
    let project = running(JOB, &["rm -r assets tools"]).file(".gitignore", "assets/\n").file("tools/pyvenv.cfg", "");
    let project = project.file("assets/model.obj", "a\n").file("assets/vendor.so", "b\n").file("tools/mine.py", "c\n");
    project.run().exits(0);
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "cat assets/* tools/*"), "a\nb\nc\n");
}

#[test]
fn a_huge_ignored_file_that_a_copy_only_links_to_can_be_renamed() {
    let project = running(JOB, &["mv data/big data/renamed"]).config("trees: copy").file(".gitignore", "data/\n");
    sh(&project, "mkdir data; truncate -s 256M data/big");
    project.run().exits(0).never_says("sent back");
    assert_eq!(sh(&project, "stat -c '%n %F %s' data/*"), "data/renamed regular file 268435456\n");
}

#[test]
fn the_users_files_in_a_folder_that_only_looks_like_a_cache_are_set_aside() {
    let project = running(JOB, &["rm -r build; echo new >dist/notes", "echo newer >dist/notes"]);
    let project = project.file(".gitignore", "build\ndist\n").file("build/key", "mine\n").file("dist/notes", "too\n");
    project.run().exits(0).says("The job deleted what looks like build output").says("in: build.");
    let kept = project.session().join("trees/displaced");
    assert_eq!(sh(&project, &format!("cd {}; cat build/key dist/notes", kept.display())), "mine\ntoo\n");
    assert_eq!(project.read("dist/notes"), "newer\n");
}
