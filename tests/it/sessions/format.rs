//! The journal's format: a stored session opens in every later release, and a journal reads the same however it is cut.
//!
//! `tests/fixtures/format-1` is a session with a mock model, killed in its second batch. Never change it to suit the
//! code: a change that it catches would lock users out of their sessions.

use std::collections::BTreeSet;

use nac::session::{self, Record, Session, Sessions, View};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

use super::*;
use crate::support::{CHECKOUT, Ran, has};

fn fixture() -> String {
    journal(&Path::new(CHECKOUT).join("tests/fixtures/format-1/nac/sessions/794e82c9"))
}

#[test]
fn the_stored_session_opens_and_resumes() {
    let mock = Mock::start(Format::Anthropic, |seen| {
        let verdict = mock::call("verdict", json!({"pass": true, "evidence": "They are."}));
        if seen.offers("verdict") { verdict } else { mock::say("Done.") }.into()
    });
    let project = Project::new();
    let root = project.home().parent().unwrap().to_owned();
    let stored = format!("{CHECKOUT}/tests/fixtures/format-1/.");
    Ran::from(project.program("cp").args(["-R", &stored]).arg(&root).output().unwrap()).exits(0);
    let moved = fixture().replace("/example", root.to_str().unwrap());
    fs::write(root.join("nac/sessions/794e82c9/journal.jsonl"), &moved).unwrap();

    project.nac("status").exits(0).says("Interrupted").says("Session 794e82c9: 7 dispatches");
    project.nac("log").exits(0).says("Is that enough?").says("✓ Accepted");
    project.nac("episodes write").exits(0).says("notes.txt (added").says("old.txt (deleted");
    project.nac("diff").exits(0).says("+notes").says("-old");
    project.nac(&format!("resume --model anthropic/other --base-url {}", mock.url)).exits(0).says("Accepted");

    assert!(journal(&project.session()).starts_with(&moved));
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
    for old in &stored {
        let new = json!(serde_json::from_value::<Record>(old.clone()).unwrap());
        assert!(keeps(&new, old), "{old}\nbecame\n{new}");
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
        prop_assert!(keeps(&json!(read), &json!(events(&whole))));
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
        let stored = fixture();
        let mut view = View::default();
        let lines: Vec<_> = stored.lines().collect();
        let picked: Vec<_> = picks.iter().map(|pick| *pick.get(&lines)).collect();
        picked.iter().for_each(|line| view.apply(&serde_json::from_str(line).unwrap()));
        view.abandon();
        prop_assert_eq!(view.batches.len(), picked.iter().filter(|line| line.contains("\"batch_started\"")).count());
        prop_assert_ne!(view.summary.status, nac::Status::Running);
    }
}
