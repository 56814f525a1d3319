//! The journal's format: a stored session opens in every later release, and a journal reads the same however it is cut.
//!
//! `tests/fixtures/format-1` is a session with a mock model, killed in its second batch, and `format-1-waiting`
//! one that waits for an answer. Never change them to suit the code: a change that they catch would lock users out of their sessions.

use std::collections::BTreeSet;

use nac::session::{self, Session, Sessions, View};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::support::{CHECKOUT, Ran, has};

fn fixture() -> String {
    journal(&Path::new(CHECKOUT).join("tests/fixtures/format-1/nac/sessions/794e82c9"))
}

/// A project with a copy of a stored session, which was made in the folder `made_in`.
fn project_from(fixture: &str, id: &str, made_in: &str) -> Project {
    let project = Project::new();
    let root = project.home().parent().unwrap().to_owned();
    let stored = format!("{CHECKOUT}/tests/fixtures/{fixture}/.");
    Ran::from(project.program("cp").args(["-R", &stored]).arg(&root).output().unwrap()).exits(0);
    let session = root.join("nac/sessions").join(id);
    fs::write(session.join("journal.jsonl"), journal(&session).replace(made_in, root.to_str().unwrap())).unwrap();
    project
}

/// The records of a journal, as a reader gives them.
fn read_back(journal: &str) -> Vec<Value> {
    let home = tempfile::tempdir().unwrap();
    let mut records = vec![];
    session_with(home.path(), journal.as_bytes()).reader().unwrap().read(|it| records.push(json!(it))).unwrap();
    records
}

#[test]
fn the_stored_session_opens_and_resumes() {
    let mock = Mock::start(Format::Anthropic, |seen| {
        let verdict = mock::call("verdict", json!({"pass": true, "evidence": "They are."}));
        if seen.offers("verdict") { verdict } else { mock::say("Done.") }.into()
    });
    let project = project_from("format-1", "794e82c9", "/example");
    let old = journal(&project.session());
    let session = Sessions::new(&project.home()).find("7").unwrap();
    let (mut view, mut reader) = session.view().unwrap();

    project.nac("status").exits(0).says("Interrupted").says("Session 794e82c9: 7 dispatches");
    project.nac("log").exits(0).says("Is that enough?").says("✓ Accepted");
    project.nac("episodes write").exits(0).says("notes.txt (added").says("old.txt (deleted");
    project.nac("diff").exits(0).says("+notes").says("-old");
    project.nac("log --full").exits(0).says("has no stored steps");
    assert_eq!(journal(&project.session()), old, "reading changes nothing");
    project.nac(&format!("resume --model anthropic/other --base-url {}", mock.url)).exits(0).says("Accepted");

    assert!(events(&journal(&project.session())).starts_with(&read_back(&old)));
    // Whoever was following the old file goes on in the new one.
    session.catch_up(&mut view, &mut reader).unwrap();
    assert_eq!(view.threads(), session.view().unwrap().0.threads());
    assert_eq!(view.summary, session.summary().unwrap());
    assert!(view.summary.active < 3_600_000, "the days since the crash count for nothing");
    assert_eq!(
        [endings(&project, "quick"), endings(&project, "slow")],
        [vec!["finished"], vec!["interrupted", "finished"]]
    );
    ["Go gently.", "sleep 100`: did not end"]
        .iter()
        .for_each(|text| has(&requests(&mock, Some("slow"))[0].text(), text));
    let planned = mock.log().requests.iter().find(|seen| is_orchestrator(seen)).unwrap().text();
    ["The episode of write.", "Sent after the crash."].iter().for_each(|text| has(&planned, text));
    project.nac("log").says("counted 6");
    project.nac("diff").exits(0).says("+notes").says("-old");
    project.nac("undo").exits(0);
    assert!(project.path("old.txt").exists() && !project.path("notes.txt").exists());
}

#[test]
fn a_stored_session_keeps_its_question_what_it_has_relayed_and_the_protection_of_its_policy() {
    let mock = Mock::start(Format::Anthropic, |seen| {
        mock::Answer::Reply(match (thread(seen), seen.turn()) {
            (None, 3) => chain(&["c"]),
            (Some(_), 0) => mock::call("write", json!({"path": "tests/a.txt", "content": "lost"})),
            _ => mock::say("Done."),
        })
    });
    let project = project_from("format-1-waiting", "6e96e0c9", "/example/ab");
    let resume = format!("resume --model anthropic/mock --base-url {}", mock.url);
    project.nac("ls").exits(0).says("waiting");
    project.nac("undo").exits(0).says("one.txt");
    project.nac("undo --redo").exits(0);
    fs::remove_dir_all(project.session().join("inbox")).unwrap();
    project.nac(&resume).exits(5).says("Which colour?");
    assert_eq!(mock.log().requests.len(), 0);

    project.nac(&format!("{resume} Green.")).exits(0);
    assert_eq!(mock.last().text().matches("For nobody.").count(), 1);
    crate::support::lacks(&mock.last().text(), "changed the job");
    assert_eq!(project.read("tests/a.txt"), "keep\n");
}

#[test]
fn the_migration_gives_each_dispatch_and_tool_call_an_id() {
    let records = read_back(&fixture());
    let of = |kind: &'static str| records.iter().filter(move |record| record["event"] == kind);
    let dispatches: Vec<_> = of("batch_started").flat_map(|batch| batch["dispatches"].as_array().unwrap()).collect();
    for (dispatch, id) in dispatches.iter().zip(1..) {
        assert_eq!(dispatch["id"], id);
    }
    for ended in of("dispatch_ended") {
        let dispatch = dispatches[ended["dispatch"].as_u64().unwrap() as usize - 1];
        assert_eq!(dispatch["action"], ended["entry"]["action"]);
    }
    for ended in of("tool_ended") {
        let started: Vec<_> = of("tool_started").filter(|it| it["tool_call"] == ended["tool_call"]).collect();
        assert_eq!(started.len(), 1);
        assert_eq!([&started[0]["tool"], &started[0]["dispatch"]], [&ended["tool"], &ended["dispatch"]]);
    }
}

/// Whether `new` has all that `old` has.
fn keeps(new: &Value, old: &Value) -> bool {
    match (new, old) {
        (Value::Object(new), Value::Object(old)) => {
            old.iter().all(|(key, old)| new.get(key).is_some_and(|new| keeps(new, old)))
        }
        (Value::Array(new), Value::Array(old)) => {
            new.len() == old.len() && new.iter().zip(old).all(|(new, old)| keeps(new, old))
        }
        _ => new == old,
    }
}

#[test]
fn no_field_of_the_stored_session_is_dropped_and_the_docs_name_each_kind_of_event() {
    let stored = events(&fixture());
    let docs = fs::read_to_string(format!("{CHECKOUT}/docs/sessions.md")).unwrap();
    let migrated = read_back(&fixture());
    assert_eq!(migrated.len(), stored.len());
    assert_eq!(migrated[0]["format"], session::FORMAT);
    for (new, old) in migrated.iter().zip(&stored).skip(1) {
        assert!(keeps(new, old), "{old}\nbecame\n{new}");
    }
    let kinds: BTreeSet<_> = stored.iter().map(|event| event["event"].as_str().unwrap()).collect();
    assert_eq!(kinds.len(), 24);
    kinds.iter().for_each(|kind| has(&docs, &format!("`{kind}`")));
}

fn session_with(home: &Path, bytes: &[u8]) -> Session {
    let folder = home.join("sessions/794e82c9");
    fs::create_dir_all(&folder).unwrap();
    fs::write(folder.join("journal.jsonl"), bytes).unwrap();
    Sessions::new(home).find("7").unwrap()
}

fn whole_lines(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

proptest! {
    #![proptest_config(Config { cases: 64, rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_reader_sees_each_whole_line_once_however_the_bytes_arrive(cuts: Vec<Index>, text: String) {
        let last = json!({"at": 1, "event": "steered", "id": "x", "text": text});
        let home = tempfile::tempdir().unwrap();
        let whole = format!("{}{last}\n", fixture());
        let mut cuts: Vec<_> = cuts.iter().take(12).map(|cut| cut.index(whole.len())).chain([whole.len()]).collect();
        cuts.sort();
        let mut reader = session_with(home.path(), b"").reader().unwrap();
        let mut read = Vec::new();
        for written in cuts.into_iter().map(|cut| &whole.as_bytes()[..cut]) {
            let session = session_with(home.path(), written);
            reader.read(|record| read.push(json!(record))).unwrap();
            prop_assert_eq!(read.len(), whole_lines(written));
            match session.summary() {
                Ok(summary) => prop_assert_eq!(summary, session.view().unwrap().0.summary),
                Err(error) => prop_assert!(matches!(error, session::Error::NeverBegan(_)) && read.len() < 3),
            }
        }
        prop_assert!(keeps(&json!(read[1..]), &json!(events(&whole)[1..])));
    }

    #[test]
    fn a_byte_that_is_not_json_is_reported_at_its_line_after_all_before_it(at: Index, byte in 0..9u8) {
        let home = tempfile::tempdir().unwrap();
        let mut bytes = fixture().into_bytes();
        let at = at.index(bytes.len() - 1);
        bytes[at] = byte;
        let mut reader = session_with(home.path(), &bytes).reader().unwrap();
        let mut before = 0;
        let error = reader.read(|_| before += 1).unwrap_err();
        prop_assert_eq!(before, whole_lines(&bytes[..at]));
        prop_assert!(matches!(error, session::Error::Damaged { line, .. } if line == before + 1), "{}", error);
    }

    #[test]
    fn events_in_any_order_can_be_shown(picks: Vec<Index>) {
        let mut view = View::default();
let lines: Vec<_> = read_back(&fixture()).iter().map(Value::to_string).collect();
        let picked: Vec<_> = picks.iter().map(|pick| pick.get(&lines)).collect();
        picked.iter().for_each(|line| view.apply(&serde_json::from_str(line).unwrap()));
        view.abandon();
        prop_assert_eq!(view.batches.len(), picked.iter().filter(|line| line.contains("\"batch_started\"")).count());
        prop_assert_ne!(view.summary.status, nac::Status::Running);
    }
}
