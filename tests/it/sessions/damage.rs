//! What can be mended is mended, and what cannot is reported and left as it is.

use super::*;
use crate::support::has;

const REPLIES: &str = "
orchestrator: [{calls: [{thread: {name: a, action: Act.}}]}, Done., {calls: [{thread_read: {name: a}}]}, Read.]
threads: {a: [An épisode.]}";

fn finished() -> (Project, std::path::PathBuf) {
    let project = Project::replaying(JOB, REPLIES);
    project.run().exits(0);
    let session = project.session();
    (project, session)
}

#[test]
fn a_torn_tail_is_passed_over_by_readers_and_trimmed_by_the_next_run() {
    for tail in [
        &b"{\"at\":1,\"event\":\"planned\",\"text\":\"\xc3"[..],
        b"{\"at\":1,\"event\":\"planned\",\"text\":\"x\"}",
        &[0; 5000],
    ] {
        let (project, session) = finished();
        let whole = journal(&session);
        fs::write(session.join("journal.jsonl"), [whole.as_bytes(), tail].concat()).unwrap();
        project.nac("status").exits(0).says("Finished");
        assert_eq!(events(&project.nac("log --json").exits(0).stdout), events(&whole));
        project.nac("resume More.").exits(0).says("Read.");
        assert_eq!(events(journal(&session).strip_prefix(&whole).unwrap())[0]["event"], "run_started");
    }
}

#[test]
fn a_damaged_sled_summary_or_inbox_costs_nothing() {
    let (project, session) = finished();
    fs::create_dir(session.join("sled")).unwrap();
    for file in ["sled/db", "sled/conf", "sled/snap.0.generating", "summary.json", "inbox/stray", "inbox/.tmp1"] {
        fs::write(session.join(file), b"\xff\0 rubbish").unwrap();
    }
    project.nac("ls").exits(0).says("finished");
    project.nac("resume More.").exits(0).says("Read.");
    has(&project.events("said").iter().rev().nth(1).unwrap().to_string(), "An épisode.");
}

#[test]
fn damage_in_the_middle_is_reported_with_its_line_and_the_advice_works() {
    let (project, session) = finished();
    let whole = journal(&session);
    let mut lines: Vec<_> = whole.split_inclusive('\n').collect();
    lines[6] = "{\"at\":1,\"event\":\"sai\0\0\n";
    let damaged = lines.concat() + "{\"torn";
    fs::write(session.join("journal.jsonl"), &damaged).unwrap();
    for _summary in ["stale", "gone"] {
        for command in ["resume", "resume --detach", "log", "episodes"] {
            project.nac(command).exits(4).says("journal.jsonl:7: the journal is damaged");
        }
        project.nac("status").says("journal.jsonl:7: the journal is damaged");
        let _ = fs::remove_file(session.join("summary.json"));
    }
    assert_eq!(journal(&session), damaged);
    fs::write(session.join("journal.jsonl"), lines[..6].concat()).unwrap();
    project.nac("resume").exits(0).says("Done.");
}

#[test]
fn a_newer_format_is_reported_and_no_older_session_is_taken_in_its_place() {
    let (project, _) = finished();
    project.run().exits(0);
    let session = project.session();
    let id = id(&project);
    let newer = journal(&session).replacen("\"format\":2", "\"format\":3", 1) + "{\"event\":\"unheard_of\"}\n{\"torn";
    fs::write(session.join("journal.jsonl"), &newer).unwrap();
    fs::write(session.join("summary.json"), "{\"format\":3}").unwrap();
    for command in ["resume", "log", "episodes"] {
        project.nac(command).exits(4).says("has format 3").says("upgrade nac");
    }
    project.nac("ls").exits(0).says(&id);
    project.nac("status").says("has format 3");
    assert_eq!(journal(&session), newer);
}

#[test]
fn an_event_of_a_later_release_is_not_called_damage() {
    let unknown_kind = json!({"at": 1, "event": "unheard_of"});
    let unknown_value = json!({"at": 1, "event": "run_ended", "outcome": {"status": "unheard_of", "spent": {}}});
    for event in [unknown_kind, unknown_value] {
        let (project, session) = finished();
        let newer = format!("{}{event}\n", journal(&session));
        fs::write(session.join("journal.jsonl"), &newer).unwrap();
        for command in ["resume", "log", "episodes", "status"] {
            project.nac(command).says("a newer nac wrote this event").says("upgrade nac").never_says("damaged");
        }
        assert_eq!(journal(&session), newer);
    }
}

#[test]
fn a_session_whose_workspace_has_gone_can_still_be_read_and_removed() {
    let project = Project::new().replies(DONE).file("sub/a", "");
    let id = project.nac("run x -C sub").exits(0).stderr.split_whitespace().nth(1).unwrap().to_owned();
    fs::remove_dir_all(project.path("sub")).unwrap();
    project.nac(&format!("resume -s {id}")).exits(2).says("as the workspace");
    project.nac(&format!("status -s {id}")).exits(0).says("Finished");
    project.nac(&format!("rm {id}")).exits(0);
}
