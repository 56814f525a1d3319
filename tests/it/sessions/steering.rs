//! Steering is stored on receipt, joins the next model call, and is never lost or doubled.

use super::*;
use crate::support::{has, lacks};

fn times(seen: &Seen, text: &str) -> usize {
    seen.text().matches(text).count()
}

#[test]
fn a_message_interrupts_nothing_and_reaches_the_orchestrator_once_and_later_workers() {
    let (project, mock) = held();
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    ["First word.", "Second word."].iter().for_each(|text| drop(project.nac(&format!("steer '{text}'")).exits(0)));
    project.nac("steer ''").exits(2).says("a message must have");
    project.tell("go");
    running.wait().exits(0);
    assert_eq!(endings(&project, "slow"), ["finished"]);
    has(&mock.last().news(), "First word.\n\nThe user says:\nSecond word.");
    assert_eq!([&mock.last(), &requests(&mock, Some("last"))[0]].map(|seen| times(seen, "First word.")), [1, 1]);
}

#[test]
fn a_thread_hears_at_its_next_call_and_keeps_the_message_for_its_later_workers() {
    let (project, mock) = held();
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    project.nac("steer --thread slow 'Go gently.'").exits(0).never_says("no thread");
    project.nac("steer --thread last 'Be brief.'").exits(0);
    project.nac("cancel").exits(0);
    running.wait().exits(130);

    project.nac("steer --thread slow 'And quietly.'").exits(0);
    project.nac("resume").exits(0);
    let heard = |seen: &Seen| ["Go gently.", "And quietly.", "Be brief."].map(|text| times(seen, text));
    assert_eq!(requests(&mock, Some("slow")).iter().map(heard).collect::<Vec<_>>(), [[0, 0, 0], [1, 1, 0]]);
    assert_eq!([&requests(&mock, Some("last"))[0], &mock.last()].map(heard), [[0, 0, 1], [0, 0, 0]]);
}

#[test]
fn each_message_that_no_worker_will_read_goes_to_the_orchestrator_once() {
    let project = Project::new().file("job.yaml", JOB);
    let workspace = project.workspace();
    let mock = Mock::start(Format::Chat, move |seen| {
        fs::write(workspace.join(format!("asked-{}", seen.turn())), "").unwrap();
        eventually("leave to answer", || seen.turn() > 1 || workspace.join(format!("go-{}", seen.turn())).exists());
        mock::say("Done.").into()
    });
    let project = project.model(Format::Chat, &mock);
    let running = project.spawn("job job.yaml");
    for turn in 0..2 {
        project.wait_for(&format!("asked-{turn}"));
        project.nac(&format!("steer -t gone 'Word {turn}.'")).exits(0).says("There is no thread `gone` yet");
        project.write(&format!("go-{turn}"), "");
    }
    running.wait().exits(0).says("No worker has read your message to `gone`");
    let told = || ["Word 0.", "Word 1."].map(|text| times(&mock.last(), text));
    assert_eq!(told(), [1, 1]);
    project.nac("resume More.").exits(0);
    assert_eq!(told(), [1, 1]);
}

#[test]
fn a_message_during_the_last_check_still_counts_in_this_run() {
    let mock = Mock::start(Format::Chat, |seen| mock::say(format!("Answer {}.", seen.turn())).into());
    let job = json!({"objective": "x", "acceptance": [{"run": HOLD, "baseline": false}]});
    let project = Project::served(&job.to_string(), &mock);
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    project.nac("steer 'One more thing.'").exits(0);
    project.tell("go");
    has(&running.wait().exits(0).stdout, "Answer 1.");
    assert_eq!(times(&mock.last(), "One more thing."), 1);
}

#[test]
fn a_message_that_misses_the_run_is_said_to_and_waits_for_the_next() {
    let mock = Mock::start(Format::Chat, |_| mock::say("Done.").into());
    let hook = format!("nac.on('finish', function() nac.exec({{'sh', '-c', '{HOLD}'}}) end)");
    let project = Project::served("objective: x\nscripts: [./hook.lua]", &mock).file("hook.lua", &hook);
    let running = project.spawn("job job.yaml");
    project.wait_for("begun");
    project.nac("steer 'Too late.'").exits(0);
    project.tell("go");
    running.wait().exits(0).says("came too late for this run");
    project.nac("steer 'Later still.'").exits(0).says("is not running");
    lacks(&mock.last().text(), "Too late.");
    project.nac("resume Last.").exits(0);
    assert_eq!(
        mock.last().news(),
        "The user says:\nToo late.\n\nThe user says:\nLater still.\n\nThe user says:\nLast."
    );
}

#[test]
fn messages_that_race_with_runs_ends_each_arrive_once_and_in_order() {
    let mock = Mock::start(Format::Chat, |_| mock::say("Done.").into());
    let project = Project::served(JOB, &mock);
    project.run().exits(0);
    let session = nac::session::Sessions::new(&project.home()).find(&id(&project)).unwrap();
    let words: Vec<_> = (0..60).map(|number| format!("word-{number}")).collect();
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| {
            let mut random = fastrand::Rng::with_seed(5);
            for word in &words {
                std::thread::sleep(std::time::Duration::from_millis(random.u64(..40)));
                session.steer(word, None).unwrap();
            }
        });
        while !sender.is_finished() {
            project.nac("resume").exits(0);
        }
    });
    project.nac("resume").exits(0);
    assert_eq!(Vec::from_iter(mock.last().text().lines().filter(|line| line.starts_with("word-"))), words);
}

#[test]
fn a_message_that_a_crash_left_in_both_the_inbox_and_the_journal_is_taken_once() {
    let project = Project::replaying(JOB, DONE);
    project.run().exits(0);
    project.nac("steer Once.").exits(0);
    let letter = fs::read_dir(project.session().join("inbox")).unwrap().next().unwrap().unwrap().path();
    let text = fs::read(&letter).unwrap();
    for _ in 0..2 {
        fs::write(&letter, &text).unwrap();
        project.nac("resume").exits(0);
        assert!(!letter.exists() && project.events("steered").len() == 1);
    }
}
