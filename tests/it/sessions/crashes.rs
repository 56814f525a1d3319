//! `kill -9` and a full disk: the same batch goes on, and no committed dispatch runs again.

use super::*;
use crate::support::{NAC, Running, has};

#[test]
fn after_a_kill_the_batch_goes_on_and_the_evidence_spans_both_runs() {
    for format in mock::FORMATS {
        let mock = model(format);
        let project = Project::new().file("job.yaml", JOB).model(format, &mock);
        let running = project.spawn("job job.yaml");
        project.wait_for("begun");
        drop(running);
        all_processes_end(&project);
        project.nac("status").exits(0).says("Interrupted").says("1 dispatch,").says("nac resume -s");

        project.tell("go");
        project.nac("resume").exits(0);
        assert_eq!(project.read("ran"), "quick\nslow\nlast\n");
        assert_eq!((requests(&mock, None).len(), requests(&mock, Some("quick")).len()), (2, 2));
        let second = &requests(&mock, Some("slow"))[1];
        assert_eq!(second.turn(), 1);
        has(&second.text(), "The episode of quick.");
        for part in ["ran (modified", "Ran `echo slow >> ran", "did not end", "The episode of quick."] {
            has(&mock.last().text(), part);
        }
    }
}

/// Puts the session where a crash after the first `count` of `lines` would have.
fn cut(session: &Path, lines: &[&str], count: usize) {
    fs::write(session.join("journal.jsonl"), lines[..count].concat()).unwrap();
}

#[test]
fn a_crash_after_any_event_leaves_a_history_that_the_provider_accepts() {
    for format in mock::FORMATS {
        let mock = Mock::start(format, |seen| {
            let plan = mock::call("plan", json!({"text": "Two steps."})).calls;
            mock::Answer::Reply(match (is_orchestrator(seen), seen.turn()) {
                (true, 0) => Reply { calls: [plan, chain(&["a", "b"]).calls].concat(), ..mock::say("First this.") },
                _ => mock::say("Done."),
            })
        });
        let project = Project::new().file("job.yaml", JOB).model(format, &mock);
        project.run().exits(0);
        let session = project.session();
        let whole = journal(&project.session());
        let lines: Vec<_> = whole.split_inclusive('\n').collect();
        for count in 3..=lines.len() {
            cut(&session, &lines, count);
            project.nac("resume").exits(0).says("Done.");
            let after = events(&journal(&session));
            let finished = after.iter().filter(|event| event["entry"]["ending"] == "finished");
            assert_eq!(
                Vec::from_iter(finished.map(|event| &event["entry"]["thread"])),
                ["a", "b"],
                "cut after {count}"
            );
            assert_eq!(after.iter().filter(|event| event["event"] == "batch_started").count(), 1);
        }
    }
}

#[test]
fn a_crash_as_the_run_ends_with_a_question_does_not_lose_the_question() {
    let project = Project::replaying(JOB, "orchestrator: [{calls: [{ask_user: {question: 'Which?'}}]}, A guess.]");
    project.run().exits(5);
    let session = project.session();
    let whole = journal(&project.session());
    let lines: Vec<_> = whole.split_inclusive('\n').collect();
    for count in 3..lines.len() {
        cut(&session, &lines, count);
        project.nac("resume").exits(5).says("Which?");
    }
}

#[test]
fn status_goes_by_the_journal_when_the_summary_is_behind_or_ahead() {
    let project = Project::replaying(JOB, "orchestrator: [{calls: [{ask_user: {question: 'Which?'}}]}, Done.]");
    project.run().exits(5);
    let session = project.session();
    let first = journal(&project.session());
    let behind = fs::read(session.join("summary.json")).unwrap();
    project.nac("resume This.").exits(0);
    let ahead = fs::read(session.join("summary.json")).unwrap();
    let truth = status(&project);
    fs::write(session.join("summary.json"), behind).unwrap();
    assert_eq!(status(&project), truth);
    fs::write(session.join("summary.json"), ahead).unwrap();
    fs::write(session.join("journal.jsonl"), first).unwrap();
    assert_eq!(status(&project)["status"], "waiting");
}

#[test]
fn a_session_that_died_before_it_began_is_passed_over_and_can_be_removed() {
    let project = Project::replaying(JOB, DONE);
    project.run().exits(0);
    let first = journal(&project.session()).split_inclusive('\n').next().unwrap().to_owned();
    for (id, text) in [("0000000a", None), ("0000000b", Some("")), ("0000000c", Some(first.as_str()))] {
        let folder = project.home().join("sessions").join(id);
        fs::create_dir(&folder).unwrap();
        text.iter().for_each(|text| fs::write(folder.join("journal.jsonl"), text).unwrap());
        project.nac("ls --all").exits(0).never_says(id);
        for command in ["status", "resume"] {
            project.nac(&format!("{command} -s {id}")).exits(2).says("ended before it began");
        }
        project.nac(&format!("rm {id}")).exits(0);
    }
}

/// Runs `nac` so that no file can grow past `kilobytes`.
#[track_caller]
fn runs_out_of_room(project: &Project, kilobytes: u32, words: &str) {
    let mut bash = project.program("bash");
    bash.args(["-c", &format!("ulimit -f {kilobytes}; exec \"$0\" {words}"), NAC]);
    Running::start(bash).wait().exits(4).says("check that the disk has room");
    assert_eq!(project.processes(), [""; 0]);
}

#[test]
fn a_disk_that_fills_under_sled_stops_the_run_too() {
    let script = "nac.check('fill', function()
      for i = 1, 700 do nac.state.set('k' .. i % 12, string.rep('x', 2000) .. i) end
      return true
    end)";
    let project =
        Project::replaying("objective: x\nscripts: [./s.lua]\nacceptance: [{lua: fill}]", DONE).file("s.lua", script);
    runs_out_of_room(&project, 1200, "job job.yaml");
    project.nac("resume").exits(0);
}

#[test]
fn a_full_disk_stops_the_run_with_the_cause_and_loses_nothing() {
    let mock = Mock::start(Format::Chat, |seen| {
        mock::Answer::Reply(match (thread(seen), seen.turn()) {
            (None, 0) => chain(&["a", "b", "c", "d"]),
            (None, _) => mock::say("Done."),
            (Some(name), 0) => shell(&format!("echo {name} >> ran")),
            (Some(_), _) => mock::say("word ".repeat(2000)),
        })
    });
    let project = Project::served(JOB, &mock);
    for (limit, command) in [(20, "job job.yaml"), (20, "resume"), (40, "resume")] {
        runs_out_of_room(&project, limit, command);
    }
    let committed = project.nac("episodes --json").json();
    assert!(committed.as_array().unwrap().iter().filter(|entry| entry["ending"] == "finished").count() >= 2);
    project.write("ran", "");
    project.nac("resume").exits(0);
    assert!(!project.read("ran").contains(['a', 'b']));
    for name in ["a", "b", "c", "d"] {
        assert_eq!(endings(&project, name).iter().filter(|ending| *ending == "finished").count(), 1);
    }
}
