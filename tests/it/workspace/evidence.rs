use std::time::{Duration, SystemTime};

use serde_json::json;

use super::{JOB, crash, files, replies, running, sh, shell};
use crate::mock::{Format, Mock, call, say};
use crate::support::{Project, eventually};

#[test]
fn a_commands_changes_are_evidence_and_the_users_repository_is_untouched() {
    let project = running(JOB, &["echo new >new; echo more >>old; rm gone; chmod +x tool; echo x >a.log; touch same"]);
    sh(&project, "echo '*.log' >.gitignore; for f in old gone tool same; do echo $f >$f; done");
    let repository = || sh(&project, "find .git -type f -printf '%p %T@\n' | sort");
    let before = repository();
    project.run().exits(0);
    assert_eq!(files(&project, "t1"), ["deleted gone", "added new", "modified old", "modified tool"]);
    assert_eq!(repository(), before);
}

#[test]
fn a_job_that_only_reads_takes_no_checkpoint() {
    let project = Project::replaying(JOB, &replies(&[&[json!({"read": {"path": "job.yaml"}})]]));
    project.run().exits(0);
    assert!(!project.session().join("checkpoints").exists());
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
fn parallel_commands_share_the_blame_but_a_write_does_not() {
    let meet = |own: &str, other: &str| shell(&format!("touch {own}; until [ -e {other} ]; do sleep .01; done"));
    let thread = |name: &str| json!({"thread": {"name": name, "action": "Act."}});
    let write = json!({"write": {"path": "written", "content": "c"}});
    let replies = json!({
        "orchestrator": [{"calls": [thread("a"), thread("b")]}, "Done."],
        "threads": {
            "a": [{"calls": [meet("a", "b")]}, "Met."],
            "b": [{"calls": [write]}, {"calls": [meet("b", "a")]}, "Met."],
        },
    });
    let project = Project::replaying(JOB, &replies.to_string());
    project.run().exits(0);
    let of = |thread| project.entries(thread)[0]["evidence"]["files"].as_array().unwrap().clone();
    assert!(of("a").contains(&json!({"path": "b", "change": "added", "or_by": ["b"]})), "{:?}", of("a"));
    assert!(of("b").contains(&json!({"path": "written", "change": "added"})), "{:?}", of("b"));
    assert!(!files(&project, "a").contains(&"added written".into()));
}

#[test]
fn an_edit_between_two_commands_is_the_users_even_to_a_protected_file() {
    let project = Project::new().file("job.yaml", "objective: Do it.\nprotect: [spec]").file("spec", "old\n");
    let spec = project.path("spec");
    let sessions = project.home().join("sessions");
    let mock = Mock::start(Format::Chat, move |seen| match (seen.offers("thread"), seen.turn()) {
        (true, 0) => call("thread", json!({"name": "t", "action": "Act."})).into(),
        (false, 0) => call("shell", json!({"command": "touch first"})).into(),
        (false, 1) => {
            let session = std::fs::read_dir(&sessions).unwrap().next().unwrap().unwrap().path();
            eventually("a pause", || !session.join("checkpoints/active").exists());
            std::fs::write(&spec, "the user's\n").unwrap();
            call("shell", json!({"command": "touch second"})).into()
        }
        _ => say("Done.").into(),
    });
    let project = project.model(Format::Chat, &mock);
    project.run().exits(0);
    assert_eq!(files(&project, "t"), ["added first", "added second"]);
    project.nac("undo").exits(0);
    assert_eq!(project.read("spec"), "the user's\n");
}

#[test]
fn a_worker_cannot_hide_changes_with_ignore_rules() {
    let hide = "printf 'old\\nnew\\nbuild/\\n' >.gitignore; echo x >>old; echo x >new; mkdir build; echo x >build/out";
    let project = running(JOB, &[hide]).file("old", "").file(".gitignore", ".env\n").file(".env", "mine\n");
    project.run().exits(0).says("ignored by rules from this run: build");
    assert_eq!(files(&project, "t1"), ["modified .gitignore", "added new", "modified old"]);
    // Nor does a file become the job's because it is no longer ignored.
    project.nac("undo").exits(0);
    assert_eq!(project.read(".env"), "mine\n");
}

#[test]
fn a_very_large_file_is_named_and_never_removed() {
    let project = running(JOB, &["echo small >shrunk; truncate -s 33M grown"]);
    sh(&project, "truncate -s 33M shrunk");
    project.run().exits(0).says("too large (over 32 MiB, or too many): grown");
    assert_eq!(files(&project, "t1"), ["added grown", "modified shrunk"]);
    project.nac("undo").exits(1).says("Left shrunk as it is").says("Left grown as it is");
    assert_eq!(project.read("shrunk"), "small\n");
}

#[test]
fn what_changed_long_after_a_crash_is_the_users() {
    let project = running(JOB, &["touch -d @0 ready; sleep 1000"]);
    crash(&project);
    let marker = std::fs::File::open(project.session().join("checkpoints/active")).unwrap();
    marker.set_modified(SystemTime::now() - Duration::from_secs(3600)).unwrap();
    project.write("later", "mine\n");
    project.nac("undo").exits(0);
    assert_eq!(project.read("later"), "mine\n");
}

#[test]
fn a_git_that_a_worker_puts_on_the_path_is_not_run() {
    let project = running(JOB, &["mkdir bin; printf '#!/bin/sh\\nexit 1' >bin/git; chmod +x bin/git"]);
    let path = format!("{}:{}", project.path("bin").display(), std::env::var("PATH").unwrap());
    let project = project.env("PATH", path);
    project.run().exits(0);
    project.nac("diff").exits(0).says("+exit 1");
}
