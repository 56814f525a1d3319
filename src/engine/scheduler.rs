//! Runs the open batch. A dispatch starts the moment its own sources have finished and a slot is free.

use std::collections::{HashMap, VecDeque};
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use super::clock::handoff_time;
use super::desk::Seat;
use super::worker::{Handoff, Worker};
use super::{Engine, Halt, agent, batch};
use crate::session::Event;
use crate::thread::{Dispatch, Ending, Entry, Evidence};

/// Which dispatches can be decided, as others end.
struct Frontier {
    graph: DiGraph<(), ()>,
    waiting_on: Vec<usize>,
    endings: Vec<Option<Ending>>,
    ready: VecDeque<NodeIndex>,
}

impl Frontier {
    fn new(graph: DiGraph<(), ()>) -> Self {
        let waiting_on: Vec<_> = graph.node_indices().map(|n| graph.neighbors_directed(n, Incoming).count()).collect();
        let ready = graph.node_indices().filter(|node| waiting_on[node.index()] == 0).collect();
        Self { endings: vec![None; waiting_on.len()], graph, waiting_on, ready }
    }

    fn end(&mut self, node: NodeIndex, ending: Ending) {
        self.endings[node.index()] = Some(ending);
        let mut dependants: Vec<_> = self.graph.neighbors_directed(node, Outgoing).collect();
        dependants.sort();
        for dependant in dependants {
            self.waiting_on[dependant.index()] -= 1;
            self.ready.extend((self.waiting_on[dependant.index()] == 0).then_some(dependant));
        }
    }

    /// A source of `node` that did not finish.
    fn blocker(&self, node: NodeIndex) -> Option<(usize, Ending)> {
        let mut sources = self.graph.neighbors_directed(node, Incoming).map(NodeIndex::index);
        sources.find_map(|source| Some((source, self.endings[source].filter(|ending| *ending != Ending::Finished)?)))
    }
}

/// Brings every dispatch of the open batch to its end; those that have ended are not run again. If one worker meets
/// something that ends the run, no more start, and the others finish or hand off first.
pub(super) async fn run(engine: &Arc<Engine>) -> Result<(), Halt> {
    let (dispatches, denied, ended): (_, _, HashMap<_, _>) = {
        let state = engine.owner.state();
        let Some(batch) = &state.batch else { return Ok(()) };
        engine.workspace.begin_batch(batch.number);
        (batch.dispatches.clone(), batch.denied.clone(), batch.ended.clone())
    };
    let mut frontier = Frontier::new(batch::graph(&dispatches));
    let mut running = FuturesUnordered::new();
    let mut halted = None;
    loop {
        while halted.is_none() && running.len() < engine.setup().parallel {
            let Some(node) = frontier.ready.pop_front() else { break };
            let dispatch = &dispatches[node.index()];
            let denial = denied.get(&dispatch.name).map(|reason| format!("the job's policy denies it: {reason}"));
            let blocked = frontier.blocker(node).map(|(source, ending)| {
                format!("its source `{}` did not finish ({})", dispatches[source].name, ending.as_str())
            });
            if let Some(ending) = ended.get(&dispatch.name) {
                frontier.end(node, *ending);
            } else if let Some(reason) = denial.or(blocked) {
                let entry = entry(dispatch, Ending::Skipped, Some(reason), Evidence::default());
                engine.owner.record(Event::DispatchEnded { entry });
                frontier.end(node, Ending::Skipped);
            } else if engine.time_reaches(handoff_time).now_or_never().is_some() {
                halted = Some(Halt::Limit("time"));
            } else {
                running
                    .push(engine.tasks.spawn(carry_out(engine.clone(), dispatch.clone())).map(move |end| (node, end)));
            }
        }
        match running.next().await {
            None => return halted.map_or(Ok(engine.owner.sync().await?), Err),
            Some((node, Ok(Ok(ending)))) => frontier.end(node, ending),
            Some((_, Ok(Err(halt)))) => halted = halted.or(Some(halt)),
            Some((_, Err(error))) => halted = halted.or(Some(Halt::Fatal(error.to_string()))),
        }
    }
}

/// Runs one worker, and commits what it leaves however it ends.
async fn carry_out(engine: Arc<Engine>, dispatch: Dispatch) -> Result<Ending, Halt> {
    engine.owner.record(Event::DispatchStarted { thread: dispatch.name.clone() });
    let setup = engine.setup();
    let launcher = dispatch.on.as_ref().and_then(|target| setup.targets.get(target)).unwrap_or(&setup.launcher);
    let launcher = if dispatch.read_only { launcher.read_only() } else { launcher.clone() };
    let seat = Seat::new(&engine, Some(&dispatch.name), &launcher);
    let time = dispatch.timeout.map_or(Duration::MAX, Duration::from_secs).min(setup.job.limits.worker_time);

    let work = async { agent::run(&mut Worker::new(&seat, setup, &dispatch, time).await?).await };
    let result = tokio::select! {
        biased;
        halt = engine.stopped() => Err(halt),
        result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(|panic| Err(Halt::panic(&*panic))),
        halt = seat.desk.clock.runs_out(time) => Err(halt),
    };
    // A worker whose executor died cannot know what became of its last command.
    let result =
        seat.host.executor().lost().filter(|_| result.is_ok()).map_or(result, |e| Err(Halt::Fault(e.to_string())));
    // Nothing that it started may change files after its evidence is taken.
    seat.host.executor().close().await;

    let mut evidence = engine.owner.state().evidence(&dispatch.name);
    evidence.millis = seat.desk.clock.elapsed().as_millis() as u64;
    match seat.desk.witness.files().await {
        Ok(files) => evidence.files = files,
        Err(error) => engine.log(Some(&dispatch.name), format!("Which files it changed is unknown: {error}")),
    }
    let (entry, halt) = match result {
        Ok(Handoff { episode, unfinished }) => {
            let ending = if unfinished.is_some() { Ending::Unfinished } else { Ending::Finished };
            (Entry { episode: Some(episode), ..entry(&dispatch, ending, unfinished, evidence) }, None)
        }
        Err(halt) if halt.ends_run() => {
            (entry(&dispatch, Ending::Interrupted, Some(halt.to_string()), evidence), Some(halt))
        }
        Err(halt) => (entry(&dispatch, Ending::Failed, Some(halt.to_string()), evidence), None),
    };
    let ending = entry.ending;
    engine.owner.commit(Event::DispatchEnded { entry }).await?;
    halt.map_or(Ok(ending), Err)
}

/// Closes the books on workers whose process died, so that their next tries know what they left behind.
pub(super) async fn recover(engine: &Engine) -> Result<(), Halt> {
    let (number, died): (_, Vec<_>) = {
        let state = engine.owner.state();
        let batch = state.batch.as_ref();
        let died =
            batch.into_iter().flat_map(|batch| batch.dispatches.iter().filter(|d| batch.active.contains_key(&d.name)));
        (state.summary.batches, died.cloned().collect())
    };
    let threads: Vec<_> = died.iter().map(|dispatch| dispatch.name.clone()).collect();
    let mut files = engine.workspace.recover(number, &threads).await?;
    for dispatch in died {
        let files = files.remove(&dispatch.name).unwrap_or_default();
        let evidence = Evidence { files, ..engine.owner.state().evidence(&dispatch.name) };
        let entry = entry(&dispatch, Ending::Interrupted, Some("nac's process ended under it".into()), evidence);
        engine.owner.record(Event::DispatchEnded { entry });
    }
    Ok(())
}

fn entry(dispatch: &Dispatch, ending: Ending, reason: Option<String>, evidence: Evidence) -> Entry {
    Entry { thread: dispatch.name.clone(), action: dispatch.action.clone(), ending, episode: None, reason, evidence }
}
