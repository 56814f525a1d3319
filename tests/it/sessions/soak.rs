//! Kills at random moments, start-up and resume included, while messages arrive.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use fastrand::Rng;
use rustix::process::Signal;

use super::*;
use crate::support::Running;

const BATCHES: usize = 4;
/// How many replies with calls each worker makes.
const TURNS: usize = 3;
const THREADS: [&str; 4] = ["a", "b", "c", "d"];

#[test]
fn a_short_soak_loses_and_repeats_nothing() {
    soak(25, 1);
}

#[test]
#[ignore = "needs some minutes"]
fn a_long_soak_loses_and_repeats_nothing() {
    soak(500, std::env::var("NAC_TEST_SEED").map_or(2, |seed| seed.parse().unwrap()));
}

type Tally = BTreeMap<&'static str, usize>;

fn soak(kills: usize, seed: u64) {
    let mut random = Rng::with_seed(seed);
    let mut tally = Tally::from([("kills", 0)]);
    // How long nac takes here to start and end, which is the span for the kills that do not wait for an event.
    let project = Project::replaying(JOB, DONE);
    let began = Instant::now();
    project.run().exits(0);
    let start_up = began.elapsed();
    for format in mock::FORMATS.into_iter().cycle() {
        let mut trial = Trial::new(format);
        while tally["kills"] < kills && trial.kill_a_run(&mut random, start_up, &mut tally) {}
        trial.finish(&mut tally);
        if tally["kills"] >= kills {
            return println!("seed {seed}: {tally:#?}");
        }
    }
}

/// A line for each command of a dispatch that ran: its turn, its reply, and its place in that.
fn commands_run(project: &Project, dispatch: &str) -> Vec<String> {
    lines_of(&project.signal(&format!("ran-{dispatch}")))
}

fn lines_of(file: &std::path::Path) -> Vec<String> {
    fs::read_to_string(file).unwrap_or_default().lines().map(str::to_owned).collect()
}

/// One session, and all that it has been seen to acknowledge. A dispatch is named by thread and batch, as in `b-2`.
struct Trial {
    project: Project,
    mock: Mock,
    /// Episodes and messages that a run printed.
    told: Vec<Value>,
    /// Messages that `nac steer` confirmed, with their threads.
    sent: Vec<(String, Option<&'static str>)>,
    /// For each committed dispatch, how many model calls and commands it had then.
    committed: BTreeMap<String, (usize, usize)>,
    journal: String,
}

impl Trial {
    fn new(format: Format) -> Self {
        let replies = AtomicU64::new(0);
        let mock = Mock::start(format, move |seen| {
            let one = |name: &str| {
                let sources: &[&str] = if name == "d" { &["a", "b"] } else { &[] };
                json!({"name": name, "action": format!("Be {name}-{}.", seen.turn()), "threads": sources})
            };
            mock::Answer::Reply(match (thread(seen), seen.turn()) {
                (None, 0..BATCHES) => mock::calls("thread", THREADS.map(one)),
                (None, _) => mock::say("Done."),
                (Some(name), turn @ 0..TURNS) => {
                    // A reply that was lost is asked for again, and the new one's calls are other calls.
                    let reply = replies.fetch_add(1, Ordering::SeqCst);
                    let note =
                        |call| format!("for to in . $SIGNALS; do echo {turn} {reply}{call} >> $to/ran-{name}; done");
                    let first = format!("{}; setsid sleep 1000 & sleep 0.02", note('a'));
                    let second = note('b');
                    mock::calls("shell", [first, second].map(|command| json!({"command": command})))
                }
                (Some(name), _) => mock::say(format!("The episode of {name}.")),
            })
        });
        let job = format!("objective: Do the work.\nacceptance: [{{run: test -e ran-d-{}}}]", BATCHES - 1);
        let project = Project::new().file("job.yaml", &job).model(format, &mock);
        Self { project, mock, told: vec![], sent: vec![], committed: BTreeMap::new(), journal: String::new() }
    }

    fn start(&self) -> Running {
        self.project.spawn(if self.journal.is_empty() { "job job.yaml --json" } else { "resume --json" })
    }

    /// Returns whether there is more to do.
    fn kill_a_run(&mut self, random: &mut Rng, start_up: Duration, tally: &mut Tally) -> bool {
        let running = self.start();
        let thread = random.choice([None, None, Some("a"), Some("d")]).flatten();
        let message = format!("<word {}>", random.u64(..));
        let steer = format!("steer '{message}' {}", thread.map(|name| format!("-t {name}")).unwrap_or_default());
        let steering = (!self.journal.is_empty()).then(|| self.project.spawn(&steer));
        if random.u8(..3) == 0 {
            // Squared, since the first moments are the shortest and the most delicate.
            std::thread::sleep(start_up.mul_f64(random.f64().powi(2)));
        } else {
            let wanted = random.usize(1..150);
            let deadline = Instant::now() + Duration::from_secs(180);
            let is_time = |printed: String| printed.lines().count() >= wanted || printed.contains("\"run_ended\"");
            while !is_time(running.so_far().stdout) {
                assert!(Instant::now() < deadline, "the run hangs: {}", running.so_far().all());
                std::thread::sleep(Duration::from_millis(1));
            }
            std::thread::sleep(Duration::from_micros(random.u64(..20_000)));
        }
        running.signal(Signal::KILL);
        let ran = running.wait();
        if let Some(steering) = steering {
            steering.wait().exits(0);
            self.sent.push((message, thread));
        }
        self.told.extend(
            events(&ran.stdout).into_iter().filter(|event| event["entry"].is_object() || event["event"] == "steered"),
        );
        let new = self.check();
        if ran.code.is_some() {
            ran.exits(0);
            return false;
        }
        let has_ended = new.last().is_some_and(|event| event["event"] == "run_ended");
        let phase = match (new.iter().any(|event| event["event"] == "run_started"), has_ended) {
            (false, _) if self.journal.is_empty() => "kills before the session began",
            (false, _) => "kills before a resumed run began",
            (true, false) => "kills in a run",
            (true, true) => "kills after a run's end",
        };
        ["kills", phase].iter().for_each(|what| *tally.entry(what).or_default() += 1);
        !has_ended
    }

    /// Checks all that must hold after any kill, and returns the events that are new.
    fn check(&mut self) -> Vec<Value> {
        all_processes_end(&self.project);
        let listed = self.project.nac("ls --json").exits(0).json();
        assert!(listed[1].is_null() && listed[0]["status"] != "running", "{listed}");
        let text = listed[0]["id"].as_str().map(|id| journal(&self.project.home().join("sessions").join(id)));
        let text = text.unwrap_or_default();
        let new = events(text.strip_prefix(&self.journal).expect("the journal only grows"));
        self.journal = text[..text.rfind('\n').map_or(0, |end| end + 1)].into();

        let stored = events(&self.journal);
        self.told.iter().for_each(|event| assert!(stored.contains(event), "lost: {event}"));
        let calls: Vec<_> = self.mock.log().requests.iter().filter_map(thread).collect();
        let work =
            |name: &str| (calls.iter().filter(|it| *it == name).count(), commands_run(&self.project, name).len());
        for entry in
            new.iter().map(|event| &event["entry"]).filter(|it| it.is_object() && it["ending"] != "interrupted")
        {
            let name = entry["action"].as_str().unwrap().trim_start_matches("Be ").trim_end_matches('.');
            assert_eq!(entry["episode"], format!("The episode of {name}."), "{entry}");
            assert!(self.committed.insert(name.into(), work(name)).is_none(), "{name} was committed twice");
        }
        self.committed.iter().for_each(|(name, then)| assert_eq!(work(name), *then, "{name} ran again"));
        new
    }

    fn finish(mut self, tally: &mut Tally) {
        self.start().wait().exits(0);
        self.check();
        assert_eq!(self.committed.len(), BATCHES * THREADS.len());
        let stored = events(&self.journal);
        let last = self.mock.last().text();
        self.committed.keys().for_each(|name| assert_eq!(last.matches(&format!("The episode of {name}.")).count(), 1));
        let texts: Vec<_> = self.mock.log().requests.iter().map(|seen| (thread(seen), seen.text())).collect();
        for (message, thread) in &self.sent {
            assert_eq!(stored.iter().filter(|event| event["text"] == **message).count(), 1, "{message}");
            assert!(texts.iter().all(|(_, text)| text.matches(message).count() <= 1), "{message} was doubled");
            let reads =
                |name: &Option<String>| name.as_ref().zip(*thread).is_some_and(|(name, it)| name.starts_with(it));
            let was_read = texts.iter().any(|(name, text)| reads(name) && text.contains(message));
            assert!(was_read || last.contains(message), "{message} was lost");
        }
        for name in self.committed.keys() {
            // A kill may come between a command's two writes.
            let ran = lines_of(&self.project.path(&format!("ran-{name}")));
            assert!(
                commands_run(&self.project, name).iter().all(|line| ran.contains(line)),
                "{name} did not land whole"
            );
            assert_eq!(BTreeSet::from_iter(&ran).len(), ran.len(), "{name} repeated a call: {ran:?}");
            let replies: BTreeSet<_> = ran.iter().map(|line| line.trim_end_matches(['a', 'b'])).collect();
            let turns: BTreeSet<_> = ran.iter().map(|line| line.split(' ').next()).collect();
            assert_eq!(replies.len(), turns.len(), "{name} repeated a turn: {ran:?}");
        }
        let steps = events(&self.project.nac("log --full --json").exits(0).stdout);
        let calls: Vec<_> = steps.iter().filter(|step| step["kind"] == "call" && step["tool"] != "verdict").collect();
        assert_eq!(calls.len(), self.committed.len() * TURNS * 2);
        let cut_off = calls.iter().filter(|call| call["result"]["text"].as_str().unwrap().contains("cut off")).count();
        let ran: usize = self.committed.keys().map(|name| commands_run(&self.project, name).len()).sum();
        let refused =
            calls.iter().filter(|call| call["result"]["text"].as_str().unwrap().contains("Not run: nac stopped"));
        assert!(ran + cut_off + refused.count() >= calls.len(), "a call was neither run nor said not to be");
        let resumed = stored.iter().filter(|event| event["event"] == "dispatch_started" && event["replies"] != 0);
        let interrupted = stored.iter().filter(|event| event["entry"]["ending"] == "interrupted");
        let printed: BTreeSet<_> = self.told.iter().filter_map(|event| event["entry"]["episode"].as_str()).collect();
        for (what, count) in [
            ("sessions", 1),
            ("dispatches", self.committed.len()),
            ("episodes printed before a kill or an end", printed.len()),
            ("interrupted tries", interrupted.count()),
            ("of them resumed with their context", resumed.count()),
            ("tool calls", calls.len()),
            ("tool calls cut off", cut_off),
            ("messages", self.sent.len()),
        ] {
            *tally.entry(what).or_default() += count;
        }
    }
}
