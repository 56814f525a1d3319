//! An interrupted worker or auditor goes on at its last step, and time in which nac could not run counts for nothing.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rustix::process::Signal;

use super::*;
use crate::mock::{Answer, Break, Said};
use crate::support::{has, lacks};

/// One thread, `w`, whose worker follows `worker`.
fn one_worker(format: Format, worker: impl Fn(&Seen) -> Answer + Send + Sync + 'static) -> Mock {
    Mock::start(format, move |seen| match (thread(seen), seen.turn()) {
        (None, 0) => chain(&["w"]).into(),
        (None, _) => mock::say("Done.").into(),
        (Some(_), _) => worker(seen),
    })
}

/// An answer that never ends the first time, which `stalled` then tells, and is `later` from then on.
fn stall_once(stalled: &AtomicBool, later: Reply) -> Answer {
    if stalled.swap(true, Ordering::SeqCst) { later.into() } else { Answer::Broken(later, Break::Stall) }
}

fn results(seen: &Seen) -> Vec<String> {
    let text = |said: &Said| if let Said::Result { text, .. } = said { Some(text.clone()) } else { None };
    seen.said.iter().filter_map(text).collect()
}

#[test]
fn a_worker_killed_in_its_100th_turn_goes_on_without_repeating_a_call() {
    for (format, signal) in mock::FORMATS.into_iter().zip([Signal::KILL, Signal::INT, Signal::KILL]) {
        let stalled = Arc::new(AtomicBool::new(false));
        let is_stalled = stalled.clone();
        let mock = one_worker(format, move |seen| match seen.turn() {
            100 => stall_once(&stalled, mock::say("The episode.")),
            turn => shell(&format!("echo {turn} >> ran; echo FACT{turn}")).into(),
        });
        let project = Project::new().file("job.yaml", JOB).model(format, &mock);
        let running = project.spawn("job job.yaml");
        eventually("turn 100", || is_stalled.load(Ordering::SeqCst));
        running.signal(signal);
        running.wait();
        project.nac("resume").exits(0).says("w goes on after turn 100");

        assert_eq!(project.read("ran"), String::from_iter((0..100).map(|turn| format!("{turn}\n"))));
        let sent = requests(&mock, Some("w"));
        assert_eq!(Vec::from_iter(sent.iter().map(Seen::turn)), Vec::from_iter((0..=100).chain([100])));
        // The very same prefix, reasoning and all, which the provider may still have cached.
        assert!(sent[101].said.starts_with(&sent[100].said));
        assert_eq!(sent[101].count(&Said::Reasoning), sent[100].count(&Said::Reasoning));
        has(&sent[101].news(), "nac was stopped");

        let entries = project.entries("w");
        assert_eq!(endings(&project, "w"), ["finished"]);
        assert_eq!(entries[0]["evidence"]["commands"].as_array().unwrap().len(), 100);
        assert_eq!(entries[0]["evidence"]["files"], json!([{"path": "ran", "change": "added"}]));
        lacks(&mock.last().text(), "FACT7\n");
        lacks(&mock.last().text(), "interrupted");
    }
}

#[test]
fn of_one_reply_the_finished_call_stands_the_running_one_is_cut_off_and_the_rest_run() {
    for signal in [Signal::KILL, Signal::INT] {
        let commands = ["echo 1 >> ran; echo first", &format!("echo 2 >> ran; {HOLD}"), "echo 3 >> ran; echo third"];
        let reply = mock::calls("shell", commands.map(|command| json!({"command": command})));
        let mock = one_worker(Format::Anthropic, move |seen| match seen.turn() {
            0 => reply.clone().into(),
            _ => mock::say("The episode.").into(),
        });
        let project = Project::new().file("job.yaml", JOB).model(Format::Anthropic, &mock);
        let running = project.spawn("job job.yaml");
        project.wait_for("begun");
        running.signal(signal);
        running.wait();
        all_processes_end(&project);
        project.nac("log -t w --full").exits(0).says("> first").says("No result yet");
        project.nac("resume").exits(0);

        assert_eq!(project.read("ran"), "1\n2\n3\n");
        let resumed = requests(&mock, Some("w")).remove(1);
        for (result, part) in results(&resumed).iter().zip(["first", "cut off when nac stopped", "third"]) {
            has(result, part);
        }

        let ids = |kind| Vec::from_iter(project.events(kind).iter().map(|event| event["tool_call"].clone()));
        assert_eq!(ids("tool_started"), [1, 2, 3]);
        assert_eq!(ids("tool_ended"), [1, 2, 3]);
    }
}

/// A project that was killed in the first of the calls `HOLD` and `then`, after its worker had read `notes`.
fn killed_before(then: Reply) -> (Project, Mock) {
    let mock = one_worker(Format::Chat, move |seen| match seen.turn() {
        0 => mock::call("read", json!({"path": "notes"})).into(),
        1 => Reply { calls: [shell(HOLD).calls, then.calls.clone()].concat(), ..Reply::default() }.into(),
        _ => mock::say("The episode.").into(),
    });
    let project = Project::served(JOB, &mock).file("notes", "old");
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    drop(running);
    all_processes_end(&project);
    (project, mock)
}

#[test]
fn what_the_user_says_meanwhile_comes_before_the_calls_that_had_not_begun() {
    for words in ["steer 'Do not deploy.' -t w", "steer 'Do not deploy.'"] {
        let (project, mock) = killed_before(shell("touch deployed"));
        project.nac(words).exits(0);
        project.nac("resume").exits(0);
        assert!(!project.path("deployed").exists());
        has(&requests(&mock, Some("w"))[2].news(), "Do not deploy.");
    }
}

#[test]
fn a_resumed_worker_cannot_overwrite_what_the_user_edited_meanwhile() {
    let (project, mock) = killed_before(mock::call("write", json!({"path": "notes", "content": "the job's"})));
    project.write("notes", "the user's");
    project.nac("resume").exits(0);
    assert_eq!(project.read("notes"), "the user's");
    has(&requests(&mock, Some("w"))[2].news(), "has changed since you read it");
}

#[test]
fn damaged_steps_are_reported_and_never_cut_in_silence() {
    let (project, _mock) = killed_before(shell("true"));
    let file = project.session().join("steps/dispatch-1.jsonl");
    let damaged = fs::read_to_string(&file).unwrap().replacen("\"began\"", "\"begone\"", 1);
    fs::write(&file, &damaged).unwrap();
    for command in ["log --full", "resume"] {
        project.nac(command).exits(4).says("dispatch-1.jsonl:4: this is not a step");
    }
    assert_eq!(fs::read_to_string(&file).unwrap(), damaged);
}

#[test]
fn wherever_the_stored_steps_end_the_provider_accepts_the_history_and_no_begun_call_is_repeated() {
    for format in mock::FORMATS {
        let stalled = Arc::new(AtomicBool::new(false));
        let is_stalled = stalled.clone();
        let mock = one_worker(format, move |seen| {
            let command = |name| json!({"command": format!("echo {name}{} >> $SIGNALS/ran", seen.turn())});
            match seen.turn() {
                0 | 1 => mock::calls("shell", ["a", "b"].map(command)).into(),
                _ => stall_once(&stalled, mock::say("The episode.")),
            }
        });
        let project = Project::new().file("job.yaml", JOB).model(format, &mock);
        let running = project.spawn("job job.yaml");
        eventually("the last turn", || is_stalled.load(Ordering::SeqCst));
        drop(running);
        let session = project.session();
        let killed = journal(&session);
        let file = session.join("steps/dispatch-1.jsonl");
        let stored = fs::read_to_string(&file).unwrap();
        let lines: Vec<_> = stored.split_inclusive('\n').collect();
        for count in 0..=lines.len() {
            let kept = lines[..count].concat();
            let torn = lines.get(count).map_or("", |line| &line[..line.len() / 2]);
            fs::write(&file, format!("{kept}{torn}")).unwrap();
            fs::write(session.join("journal.jsonl"), &killed).unwrap();
            project.tell("ran");
            project.nac("resume").exits(0);
            let begun = kept.matches("\"step\":\"began\"").count();
            let ran = fs::read_to_string(project.signal("ran")).unwrap();
            assert_eq!(Vec::from_iter(ran.lines()), ["a0", "b0", "a1", "b1"][begun..], "at {count}");
        }
    }
}

#[test]
fn an_interrupted_auditor_goes_on_too() {
    let stalled = Arc::new(AtomicBool::new(false));
    let is_stalled = stalled.clone();
    let mock = Mock::start(Format::Responses, move |seen| match (seen.offers("verdict"), seen.turn()) {
        (false, _) => mock::say("Done.").into(),
        (true, 0) => mock::call("read", json!({"path": "notes"})).into(),
        (true, _) => stall_once(&stalled, mock::call("verdict", json!({"pass": true, "evidence": "It says so."}))),
    });
    let job = "objective: Write notes.\nacceptance: [{name: tidy, prose: The notes are tidy.}]";
    let project = Project::new().file("job.yaml", job).file("notes", "Very tidy.").model(Format::Responses, &mock);
    let running = project.spawn("job job.yaml");
    eventually("the second turn", || is_stalled.load(Ordering::SeqCst));
    drop(running);
    project.nac("resume").exits(0).says("Accepted");
    let audited: Vec<_> = mock.log().requests.iter().filter(|seen| seen.offers("verdict")).map(Seen::turn).collect();
    assert_eq!(audited, [0, 1, 1]);
    project.nac("log --full --auditor tidy").exits(0).says("Audit 1, of tidy").says("> Very tidy.").says("pass: true");
}

#[test]
fn a_call_that_held_a_secret_is_not_run_without_it() {
    let secret = r#"sk"li\ve-0123456789abcdef"#;
    let commands = [HOLD.to_owned(), format!("echo '{secret}' > leaked")];
    let reply = mock::calls("shell", commands.map(|command| json!({"command": command})));
    let mock = one_worker(Format::Anthropic, move |seen| match seen.turn() {
        0 => reply.clone().into(),
        _ => mock::say("The episode.").into(),
    });
    let project = Project::new().file("job.yaml", JOB).model(Format::Anthropic, &mock).env("SHOP_TOKEN", secret);
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    drop(running);
    lacks(&fs::read_to_string(project.session().join("steps/dispatch-1.jsonl")).unwrap(), "0123456789abcdef");
    project.nac("resume").exits(0);
    assert!(!project.path("leaked").exists());
    has(&results(&requests(&mock, Some("w"))[1])[1], "was not run");
}

#[test]
fn a_recording_made_across_an_interruption_replays_whole() {
    let stalled = Arc::new(AtomicBool::new(false));
    let is_stalled = stalled.clone();
    let mock = one_worker(Format::Chat, move |seen| match seen.turn() {
        2 => stall_once(&stalled, shell("echo 2 >> ran")),
        turn @ 0..4 => shell(&format!("echo {turn} >> ran")).into(),
        _ => mock::say("The episode.").into(),
    });
    let project = Project::served(JOB, &mock);
    let running = project.spawn("job job.yaml --record ../recorded.yaml");
    eventually("the third turn", || is_stalled.load(Ordering::SeqCst));
    drop(running);
    project.nac("resume --record ../recorded.yaml").exits(0);
    let replayed = Project::replaying(JOB, &fs::read_to_string(project.outside("recorded.yaml")).unwrap());
    replayed.run().exits(0);
    assert_eq!(replayed.read("ran"), "0\n1\n2\n3\n");
}

#[test]
fn a_worker_that_was_asked_to_hand_off_for_a_limit_goes_on_uncut_once_that_is_raised() {
    let stalled = Arc::new(AtomicBool::new(false));
    let is_stalled = stalled.clone();
    let mock = one_worker(Format::Chat, move |seen| match seen.turn() {
        _ if seen.asks_for_handoff() => stall_once(&stalled, mock::say("Half.")),
        turn @ 0..6 => shell(&format!("echo {turn} >> ran; seq {turn} 2000")).into(),
        _ => mock::say("The episode.").into(),
    });
    let project = Project::served(JOB, &mock);
    let running = project.spawn("job job.yaml --limit tokens=40000");
    eventually("the request to hand off", || is_stalled.load(Ordering::SeqCst));
    drop(running);
    project.nac("resume --limit tokens=5000000").exits(0);
    assert_eq!(project.read("ran"), "0\n1\n2\n3\n4\n5\n");
    assert_eq!(endings(&project, "w"), ["finished"]);
    lacks(&requests(&mock, Some("w")).pop().unwrap().text(), "Shortened");
}

#[test]
fn time_in_which_nac_is_stopped_counts_against_no_limit() {
    const LIMIT: Duration = Duration::from_secs(20);
    let (project, _mock) = held();
    let seconds = LIMIT.as_secs();
    let running = project.spawn(&format!("job job.yaml --limit time={seconds}s --limit worker_time={seconds}s"));
    project.wait_for("begun");
    running.signal(Signal::STOP);
    std::thread::sleep(LIMIT + Duration::from_secs(1));
    running.signal(Signal::CONT);
    project.tell("go");
    running.wait().exits(0).says("counts against no limit");
    assert_eq!(endings(&project, "slow"), ["finished"]);
    // A later run starts from the journal's count.
    project.nac("resume More.").exits(0);
}

#[test]
fn a_packages_instructions_are_given_once_across_a_resume() {
    let read = |path: &str| mock::call("read", json!({"path": path}));
    let mock = one_worker(Format::Chat, move |seen| match seen.turn() {
        0 => read("early/f").into(),
        1 => Reply { calls: [read("late/f").calls, shell(HOLD).calls].concat(), ..Reply::default() }.into(),
        2 => read("early/f").into(),
        _ => mock::say("The episode.").into(),
    });
    let project =
        Project::served(JOB, &mock).file("early/AGENTS.md", "Early rule.").file("late/AGENTS.md", "Late rule.");
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    drop(running);
    all_processes_end(&project);
    project.nac("resume").exits(0);
    let told = requests(&mock, Some("w")).pop().unwrap().text();
    for rule in ["Early rule.", "Late rule."] {
        assert_eq!(told.matches(rule).count(), 1, "{told}");
    }
}
