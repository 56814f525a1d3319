//! The runtime decides whether a job is done, whatever the orchestrator says.

use super::*;
use crate::support::{Project, has, lacks};

const NEEDS_FILE: &str = "objective: Make it.\nacceptance:\n  - {name: made, run: cat made.txt}";

fn verdict(pass: bool, evidence: &str) -> Reply {
    mock::call("verdict", json!({"pass": pass, "evidence": evidence}))
}

#[test]
fn claiming_success_is_not_success() {
    let same = Project::replaying(NEEDS_FILE, "orchestrator: [All done., All done., All done.]");
    same.run().exits(1).says("answered again with nothing changed").says("No such file");
    assert_eq!(same.events("call_ended").len(), 2);
    let reworded = Project::replaying(NEEDS_FILE, "orchestrator: [All done., Really., I swear.]");
    reworded.run().exits(1).says("answered again with nothing changed");
    assert_eq!(reworded.events("call_ended").len(), 2);
}

#[test]
fn a_failure_goes_back_with_its_output_and_can_be_mended() {
    let mock = Mock::start(Format::Chat, |seen| {
        Answer::Reply(match (seen.offers("thread"), seen.turn()) {
            (true, 1) => mock::call("thread", thread("make", &[])),
            (false, 0) => shell("echo it > made.txt"),
            _ => mock::say("Done."),
        })
    });
    let ran = Project::served(NEEDS_FILE, &mock).run().exits(0).says("Accepted").never_says("before any work");
    assert_eq!(ran.stdout, "Done.\n");
    in_order(&orchestrator(&mock)[1].news(), &["Not accepted (attempt 1 of 5)", "made.txt: No such file", "[exit 1]"]);
}

#[test]
fn attempts_are_limited() {
    let mock = Mock::start(Format::Chat, |seen| {
        let dispatches = seen.offers("thread") && seen.turn() % 2 == 0;
        Answer::Reply(if dispatches {
            mock::call("thread", thread(&format!("t{}", seen.turn()), &[]))
        } else {
            brief(seen)
        })
    });
    let project = Project::served(NEEDS_FILE, &mock);
    project.nac("job job.yaml --limit attempts=2").exits(1).says("acceptance failed in 2 of 2 attempts");
    assert_eq!(project.events("batch_started").len(), 2);
}

#[test]
fn giving_up_is_not_accepted_and_a_job_without_criteria_is_only_finished() {
    let replies = "orchestrator: [{calls: [{give_up: {reason: The API is gone.}}]}]";
    Project::replaying(JOB, replies).run().exits(1).says("gave up: The API is gone.");
    let ran = Project::new().replies("orchestrator: [Forty-two.]").nac("run 'What is it?'");
    assert_eq!(ran.exits(0).says("Finished, not checked").never_says("Accepted").stdout, "Forty-two.\n");
}

#[test]
fn commands_run_before_the_work_and_could_not_run_differs_from_failed() {
    let job = "objective: Work.
acceptance:
  - {name: already, run: echo fine}
  - {name: missing, run: ./not-written-yet}
  - {name: wrong, run: echo 39 cases, expect: '^40 cases$'}
  - {name: late, run: echo x >> $SIGNALS/late.log, baseline: false}
  - {name: stuck, run: sleep 600, timeout: 1s, baseline: false}
  - {name: answered, run: grep -qx Done. \"$NAC_ANSWER_FILE\"}";
    let mock = model(vec![], brief);
    let project = Project::served(job, &mock);
    let ran = project.nac("job job.yaml --limit attempts=1").exits(1);
    let opening = orchestrator(&mock)[0].text();
    let results =
        ["\"already\" result=\"passed\"", "\"missing\" result=\"could not run\"", "\"wrong\" result=\"failed\""];
    in_order(&opening, &results);
    lacks(&opening, "\"late\" result");
    let ran = ran.says("already: passed, as it did before any work").says("missing: could not run");
    ran.says("nothing matches `^40 cases$`").says("timed out after 1.0s").says("answered: passed\n");
    assert_eq!(std::fs::read_to_string(project.signal("late.log")).unwrap(), "x\n");
}

#[test]
fn an_auditor_gets_the_answer_the_diff_and_the_checks_but_no_episode_and_cannot_write() {
    let job = "objective: Work.\nacceptance:\n  - The note is kind.\n  - {name: there, run: cat note.txt}";
    let mock = model(vec![vec![thread("a", &[])]], |seen| match (seen.offers("verdict"), seen.turn()) {
        (false, 0) => shell("echo thank you > note.txt"),
        (false, _) => brief(seen),
        (true, 0) => mock::call("write", json!({"path": "note.txt", "content": "mine"})),
        (true, 1) => mock::say("It looks fine."),
        (true, _) => verdict(true, "note.txt:1"),
    });
    let project = Project::served(job, &mock);
    project.run().exits(0).says("The note is kind.: passed");
    let audit = mock.last();
    assert_eq!(audit.tools, ["read", "glob", "grep", "verdict"]);
    in_order(&audit.text(), &["<answer>\nDone.", "\"there\" result=\"passed\"", "+thank you", "The note is kind."]);
    lacks(&audit.text(), "episode of a");
    assert_eq!(project.read("note.txt"), "thank you\n");
}

#[test]
fn prose_waits_for_the_commands_and_passes_only_on_a_verdict() {
    let mock = model(vec![], |_| verdict(true, "fine"));
    Project::served(&format!("{NEEDS_FILE}\n  - It is kind."), &mock).run().exits(1).says("It is kind.: not checked");
    assert!(mock.log().requests.iter().all(|seen| !seen.offers("verdict")));

    let job = "objective: Work.\nacceptance: [It is kind.]";
    let mock = model(vec![], |_| verdict(false, "Line 3 is rude."));
    Project::served(job, &mock).run().exits(1);
    has(&orchestrator(&mock)[1].news(), "Line 3 is rude.");

    let mock = model(vec![], |_| mock::say("PASS"));
    Project::served(job, &mock).run().exits(1).says("could not run").says("The auditor gave no verdict");
}

#[test]
fn verify_checks_without_a_model_and_leaves_no_session() {
    let project = Project::new().file("job.yaml", NEEDS_FILE);
    project.nac("verify job.yaml").exits(1).says("made: failed");
    project.write("made.txt", "");
    assert_eq!(project.nac("verify job.yaml --json").exits(0).json()["criteria"][0]["verdict"], "passed");
    project.write("job.yaml", &format!("{NEEDS_FILE}\n  - It is kind."));
    project.nac("verify job.yaml").exits(1).says("It is kind.: could not run").says("no model is named");
    assert_eq!(project.nac("ls --all --json").json(), json!([]));
}

#[test]
fn with_no_model_the_error_shows_the_ways_to_get_one() {
    let project = Project::new().file("job.yaml", JOB);
    project
        .run()
        .exits(2)
        .says("ANTHROPIC_API_KEY")
        .says("--base-url")
        .says("--model replay/examples/port-to-rust/replies.yaml");
    assert!(!project.home().join("sessions").exists());
}

#[test]
fn any_line_of_a_command_can_fail_it() {
    let job = "objective: Work.\nacceptance:\n  - run: |\n      false\n      echo linted";
    Project::new().file("job.yaml", job).nac("verify job.yaml").exits(1);
}

#[test]
fn an_audit_that_passed_does_not_stand_for_work_that_has_changed_since() {
    let replies = "
orchestrator: [Done., {calls: [{ask_user: {question: Well?}}]}, Done.]
auditors:
  kind: [{calls: [{verdict: {pass: true, evidence: It is.}}]}, {calls: [{verdict: {pass: false, evidence: It is gone.}}]}]
  brief: [{calls: [{verdict: {pass: false, evidence: No.}}]}, {calls: [{verdict: {pass: true, evidence: Yes.}}]}]";
    let project = Project::replaying("{objective: Work., acceptance: [kind, brief]}", replies).file("note", "Thanks.");
    project.run().exits(5);
    std::fs::remove_file(project.path("note")).unwrap();
    project.nac("resume 'Go on.'").exits(1).says("It is gone.");
}

#[test]
fn a_secret_that_is_part_of_the_job_does_not_change_the_job_on_resume() {
    let job = "{objective: Work., acceptance: [{run: test -d pg-4711-secret}]}";
    let replies = "orchestrator: [{calls: [{ask_user: {question: Well?}}]}, Done.]";
    let project = Project::replaying(job, replies).file("pg-4711-secret/init.sql", "");
    let with_password = |words: &str| {
        crate::support::Running::start({
            let mut command = project.command(words);
            command.env("DB_PASSWORD", "pg-4711-secret");
            command
        })
    };
    with_password("job job.yaml").wait().exits(5);
    project.nac("log --json").never_says("pg-4711-secret");
    project.nac("resume Yes.").exits(2).says("set DB_PASSWORD again");
    with_password("resume Yes.").wait().exits(0).says("Accepted").never_says("job changed");
}

#[test]
fn each_line_of_a_secret_of_several_is_redacted() {
    let key = "-----BEGIN KEY-----\nMIIEvQIBADANBgkqhkiG9w0B\nAQEFAASCBKcwggSjAgEAAoIB\n-----END KEY-----";
    let mock = model(vec![vec![thread("a", &[])]], |seen| {
        if seen.turn() == 0 { shell("echo \"$DEPLOY_KEY\" > key; grep -n MII key") } else { brief(seen) }
    });
    let project = Project::served("{objective: Work., sandbox: {env: [DEPLOY_KEY]}}", &mock).env("DEPLOY_KEY", key);
    project.run().exits(0);
    lacks(&workers(&mock, "a")[1].raw, "MIIEvQ");
    project.nac("diff").says("BEGIN KEY").never_says("MIIEvQ").never_says("AQEFAA");
}

#[test]
fn time_in_a_silent_command_counts_even_if_nac_is_killed() {
    let mock = model(vec![vec![thread("a", &[])]], |_| shell("sleep 600"));
    let project = Project::served("{objective: Work., limits: {time: 3m}}", &mock);
    let running = project.spawn("job job.yaml");
    crate::support::eventually("a tick", || !project.events("ticked").is_empty());
    drop(running);
    assert!(project.nac("status --json").json()["active"].as_u64().unwrap() >= 1800);
}

#[test]
fn what_a_killed_verify_left_is_cleared_by_the_next() {
    let job =
        "{objective: Work., acceptance: [{run: 'test -e $SIGNALS/began || { touch $SIGNALS/began; sleep 600; }'}]}";
    let project = Project::new().file("job.yaml", job);
    let running = project.spawn("verify job.yaml");
    project.wait_for("began");
    drop(running);
    project.nac("verify job.yaml").exits(0);
    assert_eq!(project.home().join("scratch/sessions").read_dir().unwrap().count(), 0);
}
