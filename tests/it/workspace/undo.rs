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
    let project = running(JOB, &["echo $SERVICE_TOKEN $(cat key) >made", "touch ready; sleep 1000"]);
    let project = project.env("SERVICE_TOKEN", "tok-0123456789").file("key", "tok-0123456789");
    let _run = project.spawn("job job.yaml");
    project.wait_for("ready");
    project.nac("diff").exits(0).says("+[redacted by nac]").never_says("tok-0123456789");
    assert_ne!(project.nac("undo").code, Some(0));
    assert!(project.path("made").exists());
}

#[test]
fn an_ignored_folder_that_the_job_moved_is_left_and_named() {
    let change = "mv data datasets; mv code moved; echo more >>moved; cp -p moved copy; touch -d @1000 copy";
    let project = running(JOB, &[change, "echo job >>datasets/db"]).file(".gitignore", "/data/\n");
    let project = project.file("data/db", "precious\n").file("code", "code\n");
    project.run().exits(0);
    project.nac("undo").exits(1).says("Left datasets/db as it is: it is older than the run");
    assert_eq!((project.read("datasets/db"), project.read("code")), ("precious\n".into(), "code\n".into()));
    assert!(!project.path("moved").exists());
    // Where births are not recorded, the copy passes for old.
    assert_eq!(project.path("copy").exists(), project.path("code").metadata().unwrap().created().is_err());
}

#[test]
fn files_that_a_crashed_job_stopped_ignoring_are_not_removed() {
    let project = running(JOB, &["echo /target >.gitignore; touch ready; sleep 1000"]);
    let project = project.file(".gitignore", ".env\n").file(".env", "mine\n");
    crash(&project);
    sh(&project, &format!("touch {}/checkpoints/active", project.session().display()));
    project.nac("undo").exits(1).says("Left .env as it is");
    assert_eq!((project.read(".env"), project.read(".gitignore")), ("mine\n".into(), ".env\n".into()));
    assert!(!project.path("ready").exists());
}

#[test]
fn ignored_files_that_a_file_tool_wrote_are_undone_but_not_shown() {
    let write = |path| json!({"write": {"path": path, "content": "job's words\n"}});
    let calls = [shell("true"), json!({"read": {"path": ".env"}}), write(".env"), write("cache/new")];
    let project = Project::replaying(JOB, &replies(&[&calls])).file(".gitignore", ".env\n").file(".env", "mine\n");
    let project = project.file("cache/CACHEDIR.TAG", "");
    project.run().exits(0);
    assert_eq!(files(&project, "t1"), ["modified .env", "added cache/new"]);
    project.nac("diff").exits(0).says("a/.env").never_says("mine").never_says("job's words");
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "cat .env; ls cache"), "mine\nCACHEDIR.TAG\n");
}

#[test]
fn what_a_criterion_writes_after_a_resume_belongs_to_the_last_batch() {
    let project = running("objective: Do it.\nacceptance: [{run: echo >>log}]", &["touch one", "touch two"]);
    project.run().exits(0);
    project.nac("resume Again.").exits(0);
    project.nac("undo --to 1").exits(0);
    assert!(project.path("one").exists() && !project.path("two").exists());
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
    project.nac("rm").exits(2).says("checkpoints/saved has the only copies");
    project.nac("rm --force").exits(0);
}
