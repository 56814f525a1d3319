//! Jobs, threads and outputs that are far larger than the model's window.

use std::sync::Barrier;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::json;

use crate::mock::{Answer, FORMATS, Format, Mock, Reply, Said, Seen, call, calls, provider, say};
use crate::support::{Project, has, lacks};

const JOB: &str = "objective: Count to a thousand, and never lose the «thread».\nconstraints: [Touch no file named x.]";

/// A model with a window of `window` tokens, of which it tells nac only by overflowing.
fn model(format: Format, window: u64, policy: impl Fn(&Seen) -> Reply + Send + Sync + 'static) -> Mock {
    Mock::start(format, move |seen| match seen.tokens() {
        tokens if tokens > window => Answer::Overflow(window),
        _ if seen.asks_for_summary() => say("SUMMARY. ".repeat(200)).into(),
        _ => policy(seen).into(),
    })
}

fn told_of(window: u64, mock: &Mock) -> Project {
    Project::served(JOB, mock).config(&format!("providers: {{chat: {{window: {window}}}}}"))
}

/// Servers such as vLLM count the room for the reply too.
fn assert_all_fit(mock: &Mock, window: u64) {
    let largest = mock.log().requests.iter().map(|seen| seen.tokens() + seen.max_output).max().unwrap();
    assert!(largest <= window, "a request took {largest} tokens");
}

fn thread(name: &str, action: &str) -> Reply {
    call("thread", json!({"name": name, "action": action}))
}

#[test]
fn a_thousand_batches_finish_in_32000_tokens_with_the_job_intact() {
    let batches = AtomicUsize::new(0);
    let mock = model(Format::Chat, 32_000, move |seen| match seen.action() {
        Some(action) => say(format!("Did {action}. {}", "Detail. ".repeat(80))),
        None => match batches.fetch_add(1, SeqCst) {
            0 => call("ask_user", json!({"question": "In what base?"})),
            1 => call("plan", json!({"text": "PLAN: one at a time."})),
            // Half go to one long thread, and half to threads of their own.
            n @ 2..1002 => thread(&format!("t{}", n % 2 * n), &format!("step {n}")),
            _ => say("Done."),
        },
    });
    let project = told_of(32_000, &mock);
    project.run().exits(5);
    project.nac("resume 'In base ten.'").exits(0).says("1000 dispatches");
    assert_all_fit(&mock, 32_000);
    for kept in [
        "never lose the «thread».",
        "Touch no file named x.",
        "In base ten.",
        "PLAN: one",
        "SUMMARY.",
        "Did step 1001.",
    ] {
        has(&mock.last().text(), kept);
    }
}

#[test]
fn a_batch_too_large_arrives_shortened_and_the_rest_can_be_read() {
    let mock = model(Format::Chat, 32_000, |seen| match (seen.action(), seen.turn()) {
        (Some(n), _) => say(format!("START{n}. {0} MIDDLE{n}. {0}", "Detail. ".repeat(600))),
        (None, 0) => calls("thread", (0..40).map(|n| json!({"name": format!("t{n}"), "action": format!("{n}")}))),
        (None, 1) => call("thread_read", json!({"name": "t7"})),
        _ => say("Done."),
    });
    told_of(32_000, &mock).run().exits(0);
    assert_all_fit(&mock, 32_000);
    let batch = mock.log().requests.iter().find(|seen| seen.turn() == 1).unwrap().news();
    (0..40).for_each(|n| has(&batch, &format!("START{n}.")));
    has(&batch, "thread_read");
    lacks(&batch, "MIDDLE7.");
    has(&mock.last().news(), "MIDDLE7.");
}

#[test]
fn a_batch_of_hundreds_does_not_overflow_a_small_window() {
    let replies = AtomicUsize::new(0);
    let mock = model(Format::Chat, 16_000, move |seen| match seen.action() {
        Some(_) => say("Detail. ".repeat(200)),
        None if replies.fetch_add(1, SeqCst) > 0 => say("Done."),
        None => calls("thread", (0..300).map(|n| json!({"name": format!("t{n}"), "action": "Act."}))),
    });
    told_of(16_000, &mock).run().exits(0);
    assert_all_fit(&mock, 16_000);
}

/// Its worker prints more and more, until it is told to stop.
fn glutton(seen: &Seen) -> Reply {
    match (seen.action(), seen.turn()) {
        (Some(_), _) if seen.asks_for_handoff() => say("Read half of it."),
        (Some(_), turn) => calls("shell", (0..3).map(|n| json!({"command": format!("seq {turn} {n}9999 | tee out")}))),
        (None, 0) => thread("a", "Read it all."),
        _ => say("Done."),
    }
}

fn assert_handed_off(project: &Project) {
    let entry = &project.entries("a")[0];
    assert_eq!((&entry["ending"], &entry["episode"]), (&json!("unfinished"), &json!("Read half of it.")), "{entry}");
    has(&entry["evidence"]["files"].to_string(), "out");
}

#[test]
fn a_worker_hands_off_before_its_window_fills() {
    let mock = model(Format::Chat, 32_000, glutton);
    let project = told_of(32_000, &mock);
    project.run().exits(0);
    assert_handed_off(&project);
    assert_all_fit(&mock, 32_000);
}

#[test]
fn a_worker_hands_off_when_the_provider_reports_an_overflow() {
    for format in FORMATS {
        let mock = model(format, 30_000, glutton);
        let config = format!("providers: {{{}: {{window: 1000000}}}}", provider(format));
        let project = Project::new().file("job.yaml", JOB).model(format, &mock).config(&config);
        project.run().exits(0);
        assert_handed_off(&project);
    }
}

#[test]
fn a_long_thread_stays_usable_also_where_the_window_is_smaller_than_announced() {
    for format in FORMATS {
        let batches = AtomicUsize::new(0);
        let mock = model(format, 12_000, move |seen| match (seen.action().as_deref(), seen.turn()) {
            (Some("Recall."), 0) => call("thread_read", json!({"name": "a", "episode": 1})),
            (Some("Recall."), _) => say(format!("Recalled: {}", seen.news().contains("FACT0."))),
            (Some(n), _) => say(format!("FACT{n}. {}", "Detail. ".repeat(400))),
            (None, _) => match batches.fetch_add(1, SeqCst) {
                n @ 0..30 => thread("a", &n.to_string()),
                30 => thread("a", "Recall."),
                _ => say("Done."),
            },
        });
        let project = Project::new().file("job.yaml", JOB).model(format, &mock);
        project.run().exits(0);
        let entries = project.entries("a");
        assert!(entries.iter().all(|entry| entry["ending"] == "finished"), "{entries:#?}");
        assert_eq!(entries[30]["episode"], "Recalled: true");
        let opening =
            mock.log().requests.iter().find(|seen| seen.action().as_deref() == Some("Recall.")).unwrap().text();
        has(&opening, "FACT29.");
        lacks(&opening, "FACT0.");
    }
}

#[test]
fn one_refusal_for_size_does_not_cripple_the_rest_of_the_run() {
    let mock = Mock::start(Format::Chat, |seen| match (seen.action().as_deref(), seen.turn()) {
        (None, 0) => thread("a", "Look.").into(),
        (None, 1) => thread("b", "Read.").into(),
        (Some("Look."), 0) => call("read", json!({"path": "large.png"})).into(),
        _ if seen.count(&Said::Image) > 0 => Answer::Status(413, Vec::new(), "Too many bytes.".into()),
        (Some("Read."), turn @ 0..6) => call("shell", json!({"command": format!("seq {turn} 4000")})).into(),
        _ => say("Done.").into(),
    });
    let project = Project::served(JOB, &mock);
    std::fs::write(project.path("large.png"), [b"\x89PNG\r\n\x1a\n".as_slice(), &[0; 200_000]].concat()).unwrap();
    project.run().exits(0);
    assert_eq!(project.entries("b")[0]["ending"], "finished");
}

#[test]
fn many_workers_that_overflow_at_once_learn_no_more_than_one() {
    let together = Barrier::new(16);
    let mock = Mock::start(Format::Chat, move |seen| match (seen.action().as_deref(), seen.turn()) {
        _ if seen.tokens() > 10_000 => {
            together.wait();
            Answer::Overflow(10_000)
        }
        (None, 0) => calls("thread", (0..16).map(|n| json!({"name": format!("t{n}"), "action": "Read."}))).into(),
        (None, 1) => thread("later", "Read a little.").into(),
        (Some("Read."), 0) => call("read", json!({"path": "long"})).into(),
        (Some("Read a little."), 0) => call("shell", json!({"command": "head -c 9000 long"})).into(),
        _ => say("Done.").into(),
    });
    let project = Project::served(JOB, &mock).file("long", &format!("{}\n", "word ".repeat(20)).repeat(450));
    project.run().exits(0);
    assert_eq!(project.entries("later")[0]["ending"], "finished");
}

#[test]
fn a_job_that_cannot_fit_at_all_fails_with_the_reason() {
    let mock = model(Format::Chat, 300, |_| say("Done."));
    Project::served(JOB, &mock).run().exits(4).says("does not fit the model's window");
    assert!(mock.log().requests.len() <= 5);
}
