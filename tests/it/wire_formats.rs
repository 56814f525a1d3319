//! Whole jobs against the strict mock of each wire format, through the faults of real providers.

use std::collections::BTreeSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;

use crate::mock::{Answer, Break, FORMATS, Format, Mock, Reply, Said, Seen, call, calls, error, provider, say};
use crate::support::{Project, eventually, has, lacks};

const KEY: &str = "sk-test-0123456789abcdef";
const PIXEL: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg==";

fn project(job: &str, format: Format, mock: &Mock) -> Project {
    let key_variable = format!("{}_API_KEY", provider(format).to_uppercase());
    Project::new().file("job.yaml", job).model(format, mock).env(&key_variable, KEY)
}

/// Plays every role of a job with eight batches. Each worker looks at a picture and adds a line to `log`.
fn work(seen: &Seen, batches: &AtomicUsize) -> Reply {
    match (seen.action(), seen.turn()) {
        _ if seen.asks_for_summary() => say("All is going well."),
        _ if seen.offers("verdict") => call("verdict", json!({"pass": true, "evidence": "Read it."})),
        (None, _) => match batches.fetch_add(1, SeqCst) {
            batch @ 0..8 => call("thread", json!({"name": format!("t{batch}"), "action": format!("{batch}")})),
            _ => say("Done."),
        },
        (Some(_), 0) => {
            let malformed = ("no such tool".into(), "{\"path\": ".into());
            Reply {
                calls: vec![("read".into(), json!({"path": "pixel.png"}).to_string()), malformed],
                ..say("Looking.")
            }
        }
        (Some(batch), 1) => call("shell", json!({"command": format!("echo {batch} >> log")})),
        (Some(batch), _) => say(format!("Episode {batch}. {}", "Much was learned. ".repeat(500))),
    }
}

fn carries_a_full_job_through_each_fault(format: Format) {
    let partial = || call("shell", json!({"command": "echo partial >> log"}));
    let mut faults =
        Vec::from([Break::Cut, Break::End, Break::Stall, Break::Error].map(|how| Answer::Broken(partial(), how)));
    faults.extend([
        Answer::Hangup,
        error(529, json!({"message": format!("Overloaded, holder of {KEY}")})),
        Answer::Status(429, vec![("retry-after", "1".into())], "Slow down.".into()),
        Reply { truncated: true, ..partial() }.into(),
        say("").into(),
    ]);
    let faults = Mutex::new(faults);
    let requests = AtomicUsize::new(0);
    let batches = AtomicUsize::new(0);
    let mock = Mock::start(format, move |seen| {
        let due = requests.fetch_add(1, SeqCst) % 3 == 1 && !seen.asks_for_summary();
        match faults.lock().unwrap().pop_if(|_| due) {
            Some(fault) => fault,
            None if seen.tokens() > 12_000 => Answer::Overflow(12_000),
            None => work(seen, &batches).into(),
        }
    });
    let job = "objective: Fill the log.\nacceptance: [{run: grep 7 log}, The log is in order.]";
    let config = format!("providers: {{{}: {{patience: 5s}}}}", provider(format));
    let project = project(job, format, &mock).config(&config);
    std::fs::write(project.path("pixel.png"), BASE64_STANDARD.decode(PIXEL).unwrap()).unwrap();

    project.run().exits(0).says("% cached").never_says(KEY);
    assert_eq!(project.read("log"), "0\n1\n2\n3\n4\n5\n6\n7\n");
    lacks(&project.nac("log --json").stdout, KEY);
    let requests = &mock.log().requests;
    assert!(requests.iter().any(Seen::asks_for_summary));
    assert!(requests.iter().any(|seen| seen.count(&Said::Image) == 1));
    // The summary that opens a compacted context is the one reply that has no reasoning of its own.
    let replies = |seen: &Seen| seen.turn() - usize::from(seen.text().contains("Sum up the work so far"));
    assert!(requests.iter().all(|seen| seen.count(&Said::Reasoning) == replies(seen)), "reasoning was left out");
}

#[test]
fn chat_completions_carries_a_full_job_through_each_fault() {
    carries_a_full_job_through_each_fault(Format::Chat);
}

#[test]
fn responses_carries_a_full_job_through_each_fault() {
    carries_a_full_job_through_each_fault(Format::Responses);
}

#[test]
fn anthropic_carries_a_full_job_through_each_fault() {
    carries_a_full_job_through_each_fault(Format::Anthropic);
}

#[test]
fn a_bad_key_or_an_empty_quota_is_not_retried_and_the_session_resumes() {
    let bad_key = error(401, json!({"message": format!("Incorrect key: {KEY}")}));
    let no_quota = error(429, json!({"code": "insufficient_quota", "message": "No quota."}));
    for format in FORMATS {
        let thread = call("thread", json!({"name": "a", "action": "Act."}));
        let mock = Mock::scripted(format, [thread.into(), bad_key.clone(), no_quota.clone(), say("Done.").into()]);
        let project = project("objective: Go.", format, &mock);
        project.run().exits(4).says("_API_KEY").says("nac resume").never_says(KEY);
        project.nac("resume").exits(4).says("No quota.");
        assert_eq!(mock.log().requests.len(), 3);
        project.nac("resume").exits(0);
        assert_eq!(mock.last().count(&Said::Reasoning), 1, "{format:?} lost reasoning in the journal");
        let found = project.program("grep").args(["-r", KEY]).arg(project.home()).output().unwrap();
        assert_eq!(found.status.code(), Some(1));
    }
}

#[test]
fn a_rate_limit_holds_back_every_worker_for_as_long_as_it_asks() {
    let limited = AtomicBool::new(false);
    let mock = Mock::start(Format::Chat, move |seen| match (seen.action().as_deref(), seen.turn()) {
        (None, 0) => calls("thread", ["limited", "other"].map(|name| json!({"name": name, "action": name}))).into(),
        (Some("limited"), _) if !limited.swap(true, SeqCst) => {
            Answer::Status(429, vec![("retry-after", "2".into())], String::new())
        }
        (Some("other"), 0) => call("shell", json!({"command": "until [ -e $SIGNALS/go ]; do sleep 0.02; done"})).into(),
        _ => say("Done.").into(),
    });
    let project = project("objective: Go.", Format::Chat, &mock);
    let running = project.spawn("job job.yaml");
    eventually("the rate limit", || !project.events("waiting").is_empty());
    project.tell("go");
    running.wait().exits(0);

    let requests = &mock.log().requests;
    let times = |name| requests.iter().filter(move |seen| seen.action().as_deref() == Some(name)).map(|seen| seen.at);
    let allowed = times("limited").next().unwrap() + Duration::from_secs(2);
    assert!(["limited", "other"].iter().all(|name| times(name).next_back().unwrap() >= allowed));
}

#[test]
fn a_wait_of_hours_stops_the_run_and_a_refused_request_only_its_worker() {
    let thread = call("thread", json!({"name": "a", "action": "Act."}));
    let later = Answer::Status(429, vec![("retry-after", "7200".into())], "Come back later.".into());
    let mock = Mock::scripted(Format::Chat, [thread.into(), error(400, json!("I dislike this request.")), later]);
    project("objective: Go.", Format::Chat, &mock).run().exits(4).says("2h");
    has(&mock.last().news(), "I dislike this request.");
}

#[test]
fn nine_tenths_of_the_bytes_of_a_wide_job_repeat_an_earlier_prefix() {
    for format in FORMATS {
        let mock = Mock::start(format, |seen| match (seen.action(), seen.turn()) {
            (None, 0) => {
                calls("thread", (0..20).map(|n| json!({"name": format!("t{n}"), "action": format!("{n}")}))).into()
            }
            (Some(n), turn @ 0..29) => {
                call("grep", json!({"pattern": format!("^{n} {turn} "), "path": "notes"})).into()
            }
            _ => say("Done.").into(),
        });
        let notes = (0..20).flat_map(|n| (0..30).map(move |turn| format!("{n} {turn} {}\n", "note ".repeat(40))));
        project("objective: Go.", format, &mock).file("notes", &notes.collect::<String>()).run().exits(0);

        let requests = &mock.log().requests;
        let mut earlier = BTreeSet::<&str>::new();
        let mut repeated = 0;
        for raw in requests.iter().map(|seen| seen.raw.as_str()) {
            let neighbours = earlier.range(..raw).next_back().into_iter().chain(earlier.range(raw..).next());
            let shared = neighbours.map(|other| other.bytes().zip(raw.bytes()).take_while(|(a, b)| a == b).count());
            repeated += shared.max().unwrap_or(0);
            earlier.insert(raw);
        }
        let share = repeated as f64 / requests.iter().map(|seen| seen.raw.len()).sum::<usize>() as f64;
        assert_eq!(requests.len(), 602);
        assert!(share >= 0.9, "{format:?}: {share}");
    }
}
