//! Batches: rejected whole or run without waves.

use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use super::*;
use crate::support::{Project, has};

#[test]
fn a_faulty_batch_is_rejected_whole_with_what_to_change() {
    let with = |key: &str, value: Value| {
        let mut dispatch = thread("a", &[]);
        dispatch[key] = value;
        dispatch
    };
    let faults = [
        (vec![thread("a", &[]), thread("a", &[])], "`a` is dispatched more than once"),
        (vec![thread("a", &["b"]), thread("b", &["a"])], "`a`, `b` wait on each other in a cycle"),
        (vec![thread("a", &["a"])], "names itself as a source"),
        (
            vec![thread("a", &["fien"])],
            "`fien` was never dispatched; dispatch it too, or drop it. Did you mean `fine`?",
        ),
        (vec![with("skills", json!(["rust-port"]))], "no skill `rust-port`; did you mean `rust-porting`?"),
        (vec![with("thread", json!(["fine"]))], "unknown `thread` (did you mean `threads`?)"),
        (vec![with("action", json!(" "))], "its action is empty"),
        (vec![with("name", json!("a\"\n"))], "give it a name like"),
        (vec![with("timeout", json!(-1))], "Bad arguments for `thread`"),
    ];
    let batches = faults.iter().map(|(batch, _)| [vec![thread("fine", &[])], batch.clone()].concat());
    let mock = model(batches.collect(), brief);
    let project = Project::served(JOB, &mock);
    project.run().exits(0);
    for (request, (_, advice)) in orchestrator(&mock)[1..].iter().zip(&faults) {
        in_order(&request.news(), &["none of it started", advice]);
    }
    assert_eq!(mock.log().requests.len(), faults.len() + 1, "no worker was called");
    assert!(project.events("batch_started").is_empty());
}

#[test]
fn a_dispatch_starts_when_its_own_sources_finish_and_the_orchestrator_waits_for_all() {
    let marks = Marks::default();
    let batch = vec![thread("slow", &[]), thread("second", &["first"]), thread("first", &[])];
    let mock = model(vec![batch], move |seen| {
        marks.add(&action(seen));
        // In waves, `second` would wait for `slow`, and so for ever.
        if action(seen) == "slow" {
            marks.wait("second");
        }
        brief(seen)
    });
    Project::served(JOB, &mock).run().exits(0);
    has(&workers(&mock, "second")[0].text(), "episode of first");
    in_order(&orchestrator(&mock)[1].news(), &["episode of slow", "episode of second", "episode of first"]);
}

#[test]
fn no_more_workers_run_at_once_than_the_limit_allows() {
    let now = Arc::new(AtomicUsize::new(0));
    let most = Arc::new(AtomicUsize::new(0));
    let peak = most.clone();
    let mock = model(vec![(0..9).map(|n| thread(&format!("t{n}"), &[])).collect()], move |seen| {
        peak.fetch_max(now.fetch_add(1, SeqCst) + 1, SeqCst);
        crate::support::eventually("three at once", || peak.load(SeqCst) >= 3);
        now.fetch_sub(1, SeqCst);
        brief(seen)
    });
    Project::served(JOB, &mock).nac("job job.yaml --limit parallel=3").exits(0);
    assert_eq!(most.load(SeqCst), 3);
}

#[test]
fn any_graph_runs_in_order_and_skips_just_what_depends_on_a_failure() {
    for seed in 0..8 {
        let mut random = fastrand::Rng::with_seed(seed);
        let sources: Vec<Vec<usize>> = (0..24).map(|n| (0..n).filter(|_| random.usize(..n) < 1).collect()).collect();
        let fails: Vec<bool> = sources.iter().map(|_| random.u8(..6) == 0).collect();
        let name = |n: &usize| format!("t{n}");
        let dispatch = |(n, sources): (usize, &Vec<usize>)| json!({"thread": {"name": name(&n), "action": "Work.", "threads": Vec::from_iter(sources.iter().map(name))}});
        let mut calls: Vec<_> = sources.iter().enumerate().map(dispatch).collect();
        random.shuffle(&mut calls);
        // A worker with no reply fails.
        let threads: serde_json::Map<_, _> =
            (0..24).filter(|&n| !fails[n]).map(|n| (name(&n), json!(["Done."]))).collect();
        let project = Project::replaying(
            JOB,
            &json!({"orchestrator": [{"calls": calls}, "Done."], "threads": threads}).to_string(),
        );
        let events = project.nac(&format!("job job.yaml --json --limit parallel={}", 1 + seed)).exits(0).stdout;
        let events: Vec<Value> = events.lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let started =
            |n: &usize| events.iter().position(|e| e["event"] == "dispatch_started" && e["thread"] == name(n));
        let ended = |n: &usize| events.iter().position(|event| event["entry"]["thread"] == name(n)).unwrap();

        let mut expected = vec![];
        for (n, sources) in sources.iter().enumerate() {
            let blocked = sources.iter().any(|&source| expected[source] != "finished");
            expected.push(if blocked {
                "skipped"
            } else if fails[n] {
                "failed"
            } else {
                "finished"
            });
            assert_eq!(events[ended(&n)]["entry"]["ending"], expected[n], "seed {seed}, t{n}");
            assert_eq!(started(&n).is_none(), blocked);
            assert!(started(&n).is_none_or(|start| sources.iter().all(|source| ended(source) < start)));
        }
        assert_eq!(events.iter().filter(|event| event["event"] == "dispatch_ended").count(), 24);
    }
}
