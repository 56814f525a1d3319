//! Limits on cost, tokens and time, held against what the provider would bill.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use nac::model::Prices;
use serde_json::{Value, json};

use crate::mock::{Answer, Break, Format, Mock, Reply, Seen, call, calls, say};
use crate::support::{Project, Ran, eventually};

const PRICES: Prices = Prices { input: 3.0, output: 15.0, cache_read: 0.3, cache_write: 3.75 };

fn priced(job: &str, mock: &Mock, window: u64) -> Project {
    let chat = json!({"prices": PRICES, "window": window, "max_output": 4_000});
    Project::served(job, mock).config(&json!({"providers": {"chat": chat}}).to_string())
}

fn billed(mock: &Mock) -> f64 {
    PRICES.cost(&mock.log().billed)
}

fn threads(count: usize) -> Reply {
    calls("thread", (0..count).map(|n| json!({"name": format!("t{n}"), "action": format!("{n}")})))
}

/// A call that differs from turn to turn, and takes all the output that it may.
fn busy(seen: &Seen) -> Reply {
    Reply { output: Some(u64::MAX), ..call("glob", json!({"pattern": format!("{}*", seen.turn())})) }
}

/// An orchestrator that never has enough, and workers that go on until they are told to stop.
fn insatiable(workers: usize) -> impl Fn(&Seen) -> Answer {
    move |seen| match seen.action() {
        None => threads(workers).into(),
        Some(_) if seen.asks_for_handoff() => Reply { output: Some(u64::MAX), ..say("Half done.") }.into(),
        Some(_) => busy(seen).into(),
    }
}

fn endings(project: &Project) -> Vec<Value> {
    project.events("dispatch_ended").into_iter().map(|event| event["entry"].clone()).collect()
}

/// Runs the command that `ran` says will continue.
fn continued(project: &Project, ran: &Ran) -> Ran {
    project.nac(ran.stderr.rsplit_once("Continue with: nac ").unwrap().1.lines().next().unwrap())
}

#[test]
fn sixty_four_workers_never_pass_a_cost_limit_and_each_that_began_hands_off() {
    let mock = Mock::start(Format::Chat, insatiable(64));
    let project = priced("objective: Go.\nlimits: {parallel: 64, cost: 20}", &mock, 200_000);
    let ran = project.run().exits(3).says("the cost limit of $20.00");
    assert!((16.0..=20.0).contains(&billed(&mock)));
    assert!(
        (project.events("run_ended")[0]["outcome"]["spent"]["dollars"].as_f64().unwrap() - billed(&mock)).abs() < 1e-6
    );
    let worked = Vec::from_iter(endings(&project).into_iter().filter(|it| it["evidence"]["spent"]["dollars"] != 0.0));
    assert!(worked.len() >= 64);
    assert!(
        worked.iter().all(|entry| entry["ending"] == "unfinished" && entry["episode"] == "Half done."),
        "{worked:#?}"
    );

    project.nac("resume").exits(3);
    assert!(billed(&mock) <= 20.0);
    continued(&project, &ran).exits(3).says("$40.00");
    assert!((30.0..=40.0).contains(&billed(&mock)));
}

#[test]
fn sixty_four_workers_never_pass_a_token_limit_even_across_kills() {
    let mock = Mock::start(Format::Chat, insatiable(64));
    let project = Project::served("objective: Go.\nlimits: {parallel: 64, tokens: 3000000}", &mock);
    let mut command = "job job.yaml";
    for more in [10, 30] {
        let before = mock.log().requests.len();
        let running = project.spawn(command);
        eventually("calls", || {
            mock.log().requests.len() > before + more || running.so_far().stderr.contains("Continue with")
        });
        command = "resume";
    }
    project.nac(command).exits(3).says("the tokens limit of 3.0M").says("--limit tokens=");
    assert!(mock.log().billed.total() <= 3_000_000);
}

#[test]
fn there_is_room_for_a_handoff_after_a_long_reply_or_many_results() {
    let long = |seen: &Seen| call("glob", json!({"pattern": format!("{}{}", seen.turn(), "x".repeat(14_000))}));
    let many = |seen: &Seen| calls("glob", (0..60).map(|n| json!({"pattern": format!("{n}-{}", seen.turn())})));
    for work in [long, many] {
        let mock = Mock::start(Format::Chat, move |seen| match seen.action() {
            Some(_) if !seen.asks_for_handoff() => Reply { output: Some(u64::MAX), ..work(seen) }.into(),
            _ => insatiable(8)(seen),
        });
        let project = priced("objective: Go.\nlimits: {cost: 3}", &mock, 200_000);
        project.run().exits(3);
        assert!(billed(&mock) <= 3.0);
        assert!(endings(&project).iter().take(8).all(|entry| entry["episode"] == "Half done."));
    }
}

#[test]
fn calls_wait_for_room_that_others_will_free() {
    let mock = Mock::start(Format::Chat, |seen| match (seen.action(), seen.turn()) {
        (None, 0) => threads(64).into(),
        _ => say("Done.").into(),
    });
    // The worst cases of all 64 come to more than $5.
    let project = priced("objective: Go.\nlimits: {parallel: 64, cost: 1}", &mock, 200_000);
    project.run().exits(0);
    assert_eq!(endings(&project).iter().filter(|entry| entry["ending"] == "finished").count(), 64);
}

#[test]
fn a_limit_too_small_for_one_call_makes_none() {
    let mock = Mock::scripted(Format::Chat, [say("Done.").into()]);
    let project = priced("objective: Go.\nlimits: {cost: 0.001}", &mock, 200_000);
    let ran = project.run().exits(3);
    assert!(mock.log().requests.is_empty());
    continued(&project, &ran).exits(0);
}

#[test]
fn replies_that_break_off_count_against_the_limit() {
    let mock = Mock::start(Format::Chat, |seen| Answer::Broken(busy(seen), Break::Cut));
    priced("objective: Go.\nlimits: {cost: 0.2}", &mock, 200_000).run().exits(3).says("cut off");
    assert!(billed(&mock) <= 0.2);
}

#[test]
fn auditors_compaction_and_questions_from_scripts_are_counted() {
    let batches = AtomicUsize::new(0);
    let mock = Mock::start(Format::Chat, move |seen| match (seen.action(), seen.turn()) {
        _ if seen.tools.is_empty() || seen.asks_for_summary() => say("An answer.").into(),
        _ if seen.offers("verdict") => call("verdict", json!({"pass": true, "evidence": "Seen."})).into(),
        (None, _) => match batches.fetch_add(1, SeqCst) {
            n @ 0..8 => call("thread", json!({"name": format!("t{n}"), "action": "Act."})).into(),
            _ => say("Done.").into(),
        },
        (Some(_), 0) => call("wonder", json!({})).into(),
        _ => say("Learned. ".repeat(1_000)).into(),
    });
    let script = r#"nac.tool { name = "wonder", description = "Asks.", run = function() return nac.ask("Why?") end }"#;
    let job = "objective: Go.\nscripts: [ask.lua]\nacceptance: [It is good.]";
    let project = priced(job, &mock, 16_000).file("ask.lua", script);
    project.run().exits(0);
    let speakers = json!(Vec::from_iter(project.events("call_ended").iter().map(|call| &call["speaker"]))).to_string();
    assert!(["auditor", "compaction", "ask"].iter().all(|speaker| speakers.contains(speaker)), "{speakers}");
    assert_eq!(project.events("run_ended")[0]["outcome"]["spent"]["usage"], json!(mock.log().billed));
}

#[test]
fn an_auditor_or_a_script_cannot_pass_the_limit() {
    let script = r#"nac.check("ask", function() while true do nac.ask("Why?") end end)"#;
    for criterion in ["It is good.", "{lua: ask}"] {
        let mock = Mock::start(Format::Chat, |seen| match (seen.offers("thread"), seen.offers("verdict")) {
            (true, _) => say("Done.").into(),
            (_, true) => busy(seen).into(),
            _ => Reply { output: Some(u64::MAX), ..say("Because.") }.into(),
        });
        let job = format!("objective: Go.\nscripts: [ask.lua]\nacceptance: [{criterion}]\nlimits: {{cost: 1}}");
        priced(&job, &mock, 200_000).file("ask.lua", script).run().exits(3).says("--limit cost=");
        assert!((0.5..=1.0).contains(&billed(&mock)));
    }
}

#[test]
fn the_time_limit_ends_a_call_in_flight_and_counts_across_resumes() {
    let stalls = Arc::new(AtomicBool::new(true));
    let stalling = stalls.clone();
    let mock = Mock::start(Format::Chat, move |_| match stalling.load(SeqCst) {
        true => Answer::Broken(say("Thinking"), Break::Stall),
        false => say("Done.").into(),
    });
    let project = Project::served("objective: Go.\nlimits: {time: 1s}", &mock);
    let ran = project.run().exits(3).says("the time limit");
    stalls.store(false, SeqCst);
    project.nac("resume").exits(3);
    continued(&project, &ran).exits(0);
}
