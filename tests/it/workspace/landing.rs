//! What lands, what is sent back, and what is held.

use serde_json::{Value, json};

use super::{JOB, committed, files, has_ended, running, scripted, sh, thread, until};
use crate::support::{Project, has};

fn plain(name: &str) -> Value {
    thread(name, Value::Null)
}

fn held(name: &str) -> Value {
    thread(name, json!({"hold": true}))
}

/// Runs `a` and `b` side by side. `a` waits for the signal `b`, and `b` for `go`, which comes once `a` has ended.
fn one_after_the_other(project: &Project) -> crate::support::Ran {
    let run = project.spawn("job job.yaml");
    project.wait_for("b");
    has_ended(project, "a");
    project.tell("go");
    run.wait()
}

fn first(command: &str) -> String {
    format!("{command}; {}", until("b"))
}

fn second(command: &str) -> String {
    format!("{command}; touch $SIGNALS/b; {}", until("go"))
}

#[test]
fn workers_see_neither_each_other_nor_does_the_user_and_their_edits_are_merged() {
    let a = first("sed -i s/^2$/a/ code; touch of-a");
    let b = second("sed -i s/^9$/b/ code") + "; ls >seen";
    let project = scripted(JOB, &[&[plain("a"), plain("b")]], &[("a", &[&a, "Done."]), ("b", &[&b, "Done."])]);
    sh(&project, "seq 10 >code");
    let run = project.spawn("job job.yaml");
    project.wait_for("b");
    has_ended(&project, "a");
    assert_eq!(sh(&project, "ls; grep -c '[ab]' code || true"), "code\njob.yaml\n0\n");
    project.nac("diff --thread b").exits(0).says("+b").never_says("+a");
    project.tell("go");
    run.wait().exits(0);
    assert_eq!(project.read("code"), "1\na\n3\n4\n5\n6\n7\n8\nb\n10\n");
    assert_eq!(project.read("seen"), "code\njob.yaml\nseen\n");
    assert_eq!(files(&project, "a"), ["modified code", "added of-a"]);
    assert_eq!(files(&project, "b"), ["modified code", "added seen"]);
}

#[test]
fn a_dependant_has_what_its_source_made_deleted_and_ignored() {
    let make = "rm -r old; echo new >new; mkdir -p target/debug; echo built >target/debug/out; echo set >.env";
    let look = "cat new target/debug/out .env >seen; ls >>seen";
    let batch = [plain("a"), thread("b", json!({"threads": ["a"]}))];
    let project = scripted(JOB, &[&batch], &[("a", &[make, "Done."]), ("b", &[look, "Done."])]);
    let project = committed(project.file("old/file", "old\n").file(".gitignore", "target/\n.env\n"));
    project.run().exits(0);
    assert_eq!(project.read("seen"), "new\nbuilt\nset\njob.yaml\nnew\nseen\ntarget\n");
    assert_eq!(project.read("target/debug/out"), "built\n");
}

#[test]
fn a_conflict_goes_back_to_the_worker_with_both_sides() {
    let turns = [
        &second("echo b >code; touch more"),
        "Done.",
        "cp code conflict.bak; grep '^[ab]$' conflict.bak >code",
        "Done.",
    ];
    let project =
        scripted(JOB, &[&[plain("a"), plain("b")]], &[("a", &[&first("echo a >code"), "Done."]), ("b", &turns)]);
    let project = committed(project.file("code", "base\n"));
    one_after_the_other(&project).exits(0).says("conflicts with work that has landed meanwhile, in: code.");
    assert_eq!(project.read("code"), "b\na\n");
    has(&project.read("conflict.bak"), "<<<<<<< yours");
    assert!(project.path("more").exists());
}

#[test]
fn a_conflict_that_is_never_resolved_lands_nothing() {
    let turns = [&second("echo b >code; touch more"), "Done."];
    let project =
        scripted(JOB, &[&[plain("a"), plain("b")]], &[("a", &[&first("echo a >code"), "Done."]), ("b", &turns)]);
    let project = committed(project.file("code", "base\n"));
    one_after_the_other(&project).exits(0).says("Work is held, and not in the workspace: b.");
    assert_eq!(sh(&project, "cat code; ls"), "a\ncode\njob.yaml\n");
    let entry = project.entries("b").remove(0);
    assert_eq!([&entry["ending"], &entry["evidence"]["held"]], [&json!("unfinished"), &json!(true)]);
}

#[test]
fn two_changes_that_fail_together_do_not_both_land() {
    let checked = |name| thread(name, json!({"check": "! test -e a -a -e b"}));
    let turns: [(_, &[&str]); 2] = [("a", &[&first("touch a"), "Done."]), ("b", &[&second("touch b"), "Done."])];
    let project = scripted(JOB, &[&[checked("a"), checked("b")]], &turns);
    one_after_the_other(&project).exits(0).says("the check `! test -e a -a -e b` fails");
    assert_eq!(sh(&project, "ls"), "a\njob.yaml\n");
}

#[test]
fn a_check_runs_without_what_never_lands() {
    let batch = [thread("a", json!({"check": "sh test"}))];
    let turns = ["echo true >test; touch code", "Done."];
    let project = scripted("{objective: Do it., protect: [test]}", &[&batch], &[("a", &turns)]).file("test", "false\n");
    project.run().exits(0).says("the check `sh test` fails");
    assert!(!project.path("code").exists());
}

#[test]
fn of_held_approaches_one_lands_and_a_source_shows_its_diff() {
    let judge = thread("judge", json!({"threads": ["a"], "read_only": true}));
    let decide = [json!({"land": {"thread": "a"}}), json!({"drop": {"thread": "b"}}), json!({"land": {"thread": "c"}})];
    let turns: [(_, &[&str]); 3] = [
        ("a", &["echo first >code", "Done.", "echo more >>code", "Done."]),
        ("b", &["echo other >code", "Done."]),
        ("judge", &["Judged."]),
    ];
    let project = scripted(JOB, &[&[held("a"), held("b"), judge], &[held("a")], &decide], &turns);
    project.run().exits(0).never_says("Work is held");
    assert_eq!(project.read("code"), "first\nmore\n");
    project.nac("log --full --thread judge").says("+first");
    project.nac("log --json").says("No work is held for `c`").says("(held, not landed)");
    project.nac("rm").exits(0);
}

#[test]
fn a_failed_workers_half_edit_is_held_for_its_threads_next() {
    let project = scripted(JOB, &[&[plain("a")]], &[("a", &["echo half >code"])]);
    project.run().exits(0).says("Work is held");
    assert!(!project.path("code").exists());
    project.nac("rm").exits(2).says("nac diff --thread a");
    let replies = json!({
        "orchestrator": ["-", "-", {"calls": [plain("a")]}, "Done."],
        "threads": {"a": ["-", {"calls": [super::shell("echo whole >>code")]}, "Done."]},
    });
    let project = project.replies(&replies.to_string());
    project.nac("resume Again.").exits(0);
    assert_eq!(project.read("code"), "half\nwhole\n");
}

#[test]
fn the_users_edits_are_merged_and_stand_where_they_overlap() {
    let command = format!("sed -i s/^2$/job/ apart dirty same; touch $SIGNALS/ready; {}", until("go"));
    let project = running(JOB, &[&command]);
    sh(&project, "seq 10 | tee apart dirty >same");
    let project = committed(project);
    sh(&project, "echo earlier >>dirty");
    let run = project.spawn("job job.yaml");
    project.wait_for("ready");
    sh(&project, "sed -i s/^8$/user/ apart; sed -i s/^2$/user/ same; echo mine >notes");
    project.tell("go");
    run.wait().exits(0).says("the user's own edit overlaps the job's").says("): same.");
    assert_eq!(sh(&project, "grep -h '[a-z]' apart dirty same"), "job\nuser\njob\nearlier\nuser\n");
    assert_eq!(files(&project, "t1"), ["modified apart", "modified dirty", "modified same"]);
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "grep -h '[a-z]' apart dirty same notes"), "user\nearlier\nuser\nmine\n");
}

#[test]
fn a_process_shares_its_workers_tree_and_what_it_writes_goes_on_landing() {
    let command = format!("cat input >copy; echo up; {}; echo late >late; echo over; sleep 1000", until("go"));
    let start = json!({"process": {"action": "start", "name": "p", "command": command, "pattern": "up"}});
    let wait = json!({"process": {"action": "wait", "name": "p", "pattern": "over"}});
    let batches: [&[Value]; 3] = [
        &[super::shell("echo given >input"), start, super::shell("cp copy seen")],
        &[super::shell("touch $SIGNALS/go"), wait],
        &[super::shell("cp late seen-later")],
    ];
    let project = Project::replaying(JOB, &super::replies(&batches));
    project.run().exits(0);
    assert_eq!(sh(&project, "cat seen seen-later"), "given\nlate\n");
}

#[test]
fn what_a_criterion_writes_is_thrown_away_but_for_build_caches() {
    let job = "objective: Do it.\nacceptance: [{run: 'mkdir -p target; touch target/out report'}]";
    let project = running(job, &[]).file(".gitignore", "target/\n");
    project.run().exits(0);
    assert_eq!(sh(&project, "ls . target"), ".:\njob.yaml\ntarget\n\ntarget:\nout\n");
}

#[test]
fn a_shared_tree_is_the_workspace_itself() {
    let command = format!("echo new >>code; touch $SIGNALS/ready; {}", until("go"));
    let project = running("{objective: Do it., tree: Shared}", &[&command]).file("code", "old\n");
    let run = project.spawn("job job.yaml");
    project.wait_for("ready");
    assert_eq!(project.read("code"), "old\nnew\n");
    project.tell("go");
    run.wait().exits(0);
    assert_eq!(files(&project, "t1"), ["modified code"]);
    project.nac("undo").exits(0);
    assert_eq!(project.read("code"), "old\n");
    project.write("job.yaml", "{objective: Do it., tree: common}");
    project.run().exits(2).says("write `private` or `shared`");
}

#[test]
fn a_copy_cannot_read_the_checkout_and_has_its_paths_in_its_environment() {
    let project = Project::new().config("trees: copy").file("job.yaml", JOB).file("code", "old\n");
    let checkout = project.workspace().display().to_string();
    let command =
        format!("echo new >code; cat $SOURCE >seen; cat '{checkout}/code' >leaked; echo x >'{checkout}/code'");
    let project =
        project.replies(&super::replies(&[&[super::shell(&command)]])).env("SOURCE", format!("{checkout}/code"));
    project.run().exits(0);
    assert_eq!(sh(&project, "cat code seen leaked"), "new\nnew\n");
    project.nac("doctor").says("copies, as your config asks");
}

#[test]
fn a_full_disk_during_an_update_loses_nothing_and_is_finished_on_resume() {
    let command =
        format!("head -c 3000000 /dev/urandom >big; cksum <big >sum; touch a $SIGNALS/ready; {}", until("go"));
    let later = thread("later", json!({"threads": ["a"]}));
    let wait = format!("touch $SIGNALS/landed; {}", until("limited"));
    let project = scripted(JOB, &[&[plain("a"), later]], &[("a", &[&command, "Done."]), ("later", &[&wait, "Done."])]);
    let mut limited = project.program("sh");
    limited.args(["-c", r#"trap '' XFSZ; exec "$0" job job.yaml"#, crate::support::NAC]);
    let run = crate::support::Running::start(limited);
    project.tell("go");
    project.wait_for("landed");
    sh(&project, &format!("prlimit --pid {} --fsize=2000000", run.id()));
    project.tell("limited");
    run.wait().exits(4).says("Nothing is lost");
    assert_eq!(sh(&project, "ls -A"), ".git\na\njob.yaml\n");
    project.nac("resume").exits(0);
    assert_eq!(sh(&project, "cksum <big"), project.read("sum"));
    project.nac("undo").exits(0);
    assert_eq!(sh(&project, "ls -A"), ".git\njob.yaml\n");
}

#[test]
fn what_a_held_threads_process_writes_is_held_and_dropped_with_it() {
    let command = format!("echo up >early; echo up; {}; touch late $SIGNALS/wrote; sleep 1000", until("go"));
    let start = json!({"process": {"action": "start", "name": "p", "command": command, "pattern": "up"}});
    let again = super::shell(&format!("touch $SIGNALS/go; {}", until("wrote")));
    let replies = json!({
        "orchestrator": [{"calls": [held("a")]}, {"calls": [held("a")]}, {"calls": [{"drop": {"thread": "a"}}]}, "Done."],
        "threads": {"a": [{"calls": [start]}, "Done.", {"calls": [again]}, "Done."]},
    });
    let project = Project::replaying(JOB, &replies.to_string());
    project.run().exits(0);
    assert_eq!(sh(&project, "ls"), "job.yaml\n");
}

#[test]
fn output_that_was_built_from_other_sources_is_not_taken_for_fresh() {
    for (output, work) in [
        ("build/out", "echo good >check; sh make"),
        ("z.bin", "echo good >check; sh make"),
        ("build/out", "echo good >check; sh make; git checkout check"),
        ("build/out", "echo good >source; sh make; sleep .1; echo worse >source"),
        ("z.bin", "echo good >source; sh make; sleep .1; echo worse >source"),
    ] {
        let job = format!("objective: Do it.\nprotect: [/check]\nacceptance: [{{run: sh make; grep good {output}}}]");
        let is_fresh = format!("[ -e {output} -a ! source -nt {output} -a ! check -nt {output} ]");
        let make = format!("mkdir -p build; {is_fresh} || cat source check >{output}");
        let project = running(&job.replace("}]", ", baseline: false}]"), &[work]).file("make", &make);
        let project = project.file("source", "bad\n").file("check", "bad\n").file(".gitignore", "build/\n*.bin\n");
        committed(project).run().exits(1);
    }
}

#[test]
fn a_moved_folder_keeps_its_mode_and_its_repository() {
    let work = "mv lib moved; git clone -q --no-hardlinks . cloned; chmod u+w fixed; echo new >fixed/new";
    let project = committed(running(JOB, &[work]));
    let prepare =
        "git init -q lib; git -C lib -c user.name=T -c user.email=t@example.com commit -qm Inner --allow-empty
        chmod 700 lib; mkdir -m 555 fixed";
    sh(&project, prepare);
    project.run().exits(0);
    let state = "stat -c '%a' moved fixed; cat fixed/new; chmod u+w fixed
        git -C moved log --format=%s; git -C cloned log --format=%s";
    assert_eq!(sh(&project, state), "700\n555\nnew\nInner\nStart\n");
}
