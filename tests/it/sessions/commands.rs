//! `resume`, `cancel`, `--detach`, `ls`, `status`, `log`, `episodes`, `rm` and `completions`.

use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use super::*;
use crate::support::{Running, has, lacks};

#[test]
fn a_detached_job_can_be_read_while_it_runs_and_followed_to_its_end() {
    let (project, _mock) = held();
    let id = project.nac("job job.yaml --detach").exits(0).says("nac log -f").stdout.trim().to_owned();
    project.wait_for("begun");
    project.nac("ls").exits(0).says(&id).says("running").says("Do the work.");
    project.nac(&format!("status -s {}", id[..4].to_uppercase())).exits(0).says("at work: slow");
    project.nac("episodes").exits(0).says("The episode of quick.").says("Ran `echo quick >> ran`: exit 0");
    project.nac("episodes quik").exits(2).says("did you mean `quick`?");
    project.nac("resume").exits(2).says("is running");
    project.nac("rm").exits(2).says(&format!("nac cancel -s {id}"));

    let lines = project.spawn("log -f");
    let json = project.spawn("log -f --json");
    eventually("the log so far", || lines.so_far().stdout.contains("slow: shell"));
    project.tell("go");
    lines.wait().exits(0).says("Batch 1: quick, slow, last").says("Finished");
    assert_eq!(events(&json.wait().exits(0).stdout), events(&journal(&project.session())));
    project.nac("episodes last").exits(0).says("The episode of last.").never_says("quick");
    all_processes_end(&project);
}

#[test]
fn a_follower_ends_when_the_run_dies_or_its_reader_leaves() {
    let (project, _mock) = held();
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    let follower = project.spawn("log -f");
    let mut piped = project.command("log -f").stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(piped.stdout.take().unwrap()).read_line(&mut String::new()).unwrap();
    eventually("the follower without a reader to end", || piped.try_wait().unwrap().is_some());
    piped.wait().unwrap();
    drop(running);
    follower.wait().exits(0);
}

#[test]
fn a_bad_job_is_reported_by_the_command_that_detaches_it() {
    let project = Project::replaying("objective: x\nskills: [nothing]", DONE);
    project.nac("job job.yaml --detach").exits(2).says("there is no skill `nothing`");
    assert_eq!(project.nac("ls --all --json").json(), json!([]));
}

#[test]
fn cancel_returns_once_all_has_stopped_and_does_not_linger_for_the_next_run() {
    let (project, _mock) = held();
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    project.nac("cancel").exits(0).says("has stopped");
    lacks(&project.processes().join("\n"), "sleep");
    assert_eq!(status(&project)["status"], "cancelled");
    running.wait().exits(130).says("Cancelled");
    project.nac("cancel").exits(0).says("was not running");

    fs::write(project.session().join("inbox/cancel"), "").unwrap();
    project.tell("go");
    project.nac("resume").exits(0);
    assert_eq!(project.read("ran"), "quick\nslow\nlast\n");
}

#[test]
fn a_cancel_that_a_starting_run_took_for_an_old_one_is_sent_again() {
    let project = Project::replaying(JOB, DONE);
    project.run().exits(0);
    let lock = fs::File::open(project.session().join("lock")).unwrap();
    let cancel = project.session().join("inbox/cancel");
    lock.lock().unwrap();
    let cancelling = project.spawn("cancel");
    (0..2).for_each(|_| eventually("a cancel", || fs::remove_file(&cancel).is_ok()));
    lock.unlock().unwrap();
    cancelling.wait().exits(0);
}

#[test]
fn a_question_stops_the_run_and_costs_nothing_until_it_is_answered() {
    let mock = Mock::start(Format::Chat, |seen| match seen.turn() {
        0 => mock::call("ask_user", json!({"question": "Red or blue?"})).into(),
        _ => mock::say(seen.news()).into(),
    });
    let project = Project::served(JOB, &mock);
    project.run().exits(5).says("Red or blue?").says(&format!("nac resume -s {} \"YOUR ANSWER\"", id(&project)));
    project.nac("status").exits(0).says("Waiting for an answer: Red or blue?");
    project.nac("resume").exits(5).says("Red or blue?");
    project.nac("resume ' '").exits(2).says("a message must have");
    assert_eq!((mock.log().requests.len(), &status(&project)["status"]), (1, &json!("waiting")));
    has(&project.nac("resume Blue.").exits(0).stdout, "Blue.");
}

#[test]
fn a_finished_session_takes_more_work_with_its_stored_job_and_settings_from_anywhere() {
    let mock = Mock::start(Format::Chat, |seen| match (thread(seen), seen.turn()) {
        (None, 1) => chain(&["more"]).into(),
        (Some(_), 0) => shell("touch made").into(),
        _ => mock::say("Done.").into(),
    });
    let project = Project::new().file("job.yaml", JOB);
    project.nac(&format!("job job.yaml --model chat/mock --base-url {}", mock.url)).exits(0);
    let id = id(&project);
    fs::remove_file(project.path("job.yaml")).unwrap();
    project.nac("resume -C ../user").exits(2).says("no session was started in");
    project.nac(&format!("resume -C ../user -s {id} 'Make it.' --limit parallel=2")).exits(0);
    assert!(project.path("made").exists());
    ["Do the work.", "Make it."].iter().for_each(|text| has(&requests(&mock, Some("more"))[0].text(), text));
    assert_eq!(status(&project)["runs"], 2);
}

#[test]
fn commands_default_to_this_directorys_latest_session_and_rm_deletes_only_what_it_is_told() {
    let project = Project::new().replies(DONE);
    project.nac("ls").exits(0).says("No sessions here.");
    let ids = ["First.", "Second."]
        .map(|objective| project.nac(&format!("run {objective}")).exits(0))
        .map(|ran| ran.stderr.split_whitespace().nth(1).unwrap().to_owned());
    project.nac("run Elsewhere. -C ../user --no-sandbox").exits(0);
    assert_eq!(id(&project), ids[1]);
    assert_eq!(fs::metadata(project.session()).unwrap().permissions().mode() & 0o077, 0);
    project.nac("ls").says("First.").never_says("Elsewhere.").says("1 more in other directories");
    project.nac("ls --all").says("Elsewhere.");
    for id in ["''", "zz", "..", "../sessions"] {
        project.nac(&format!("rm {} {id}", ids[0])).exits(2).says("no session's id starts with");
    }
    project.nac(&format!("rm {0} {0}", ids[1])).exits(0);
    assert_eq!(id(&project), ids[0]);
    assert_eq!(fs::read_dir(project.home().join("sessions")).unwrap().count(), 2);
}

#[test]
fn many_jobs_run_side_by_side_and_each_hears_only_its_own_messages() {
    let hold = json!([{"calls": [{"shell": {"command": HOLD}}]}, "Waited."]);
    let orchestrator = json!([{"calls": [{"thread": {"name": "a", "action": "Wait."}}]}, "Done."]);
    let project = Project::replaying(JOB, &json!({"orchestrator": orchestrator, "threads": {"a": hold}}).to_string());
    let runs: Vec<Running> = (0..8).map(|_| project.spawn("job job.yaml")).collect();
    let list = || project.nac("ls --json").json().as_array().unwrap().clone();
    eventually("all to be at work", || list().iter().filter(|it| it["workers"] == json!(["a"])).count() == 8);
    let ids: Vec<_> = list().iter().map(|it| it["id"].as_str().unwrap().to_owned()).collect();
    ids.iter().for_each(|id| drop(project.nac(&format!("steer -s {id} 'For {id}.'")).exits(0)));
    project.tell("go");
    runs.into_iter().for_each(|run| drop(run.wait().exits(0)));
    for id in ids {
        let log = project.nac(&format!("log -s {id}")).says(&format!("For {id}.")).stdout;
        assert_eq!(log.matches("You:").count(), 1);
    }
}

#[test]
fn completions_know_the_commands_and_bash_can_read_its_own() {
    let project = Project::new();
    for shell in ["zsh", "fish", "bash"] {
        project.write("script", &project.nac(&format!("completions {shell}")).exits(0).says("episodes").stdout);
    }
    let complete = "source ./script; COMP_WORDS=(nac res); COMP_CWORD=1; _nac nac res nac; echo $COMPREPLY";
    assert_eq!(project.program("bash").args(["-c", complete]).output().unwrap().stdout, b"resume\n");
}
