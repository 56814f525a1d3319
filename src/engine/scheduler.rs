//! Runs the open batch. A dispatch starts the moment its own sources have finished and a slot is free.

use std::collections::VecDeque;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use petgraph::Direction::{Incoming, Outgoing};
use petgraph::graph::{DiGraph, NodeIndex};

use super::clock::handoff_time;
use super::environment::Environment;
use super::monitor::Subject;
use super::stored::StoredAgent;
use super::worker::{Assignment, Handoff, Worker};
use super::{Engine, Halt, agent, batch};
use crate::session::{AgentId, Event};
use crate::thread::{Dispatch, Ending, Entry, Evidence};
use crate::workspace::{Fate, file_changes};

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
            if self.waiting_on[dependant.index()] == 0 {
                self.ready.push_back(dependant);
            }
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
    let (dispatches, denied, ended) = {
        let state = engine.owner.state();
        let Some(batch) = &state.batch else { return Ok(()) };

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
            if let Some(ending) = ended.get(&dispatch.id) {
                frontier.end(node, *ending);
            } else if let Some(reason) = denial.or(blocked) {
                let entry = entry(dispatch, Ending::Skipped, Some(reason), Evidence::default());
                engine.owner.record_for(Some(dispatch.id), Event::DispatchEnded { entry });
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
    let assignment = assign(&engine, dispatch);
    let Assignment { dispatch, setup, time, .. } = &assignment;
    let agent = AgentId::Dispatch(dispatch.id);
    let has_begun = engine.owner.state().attempt(dispatch.id).is_some();
    let stored = StoredAgent::open(&engine, agent, has_begun, &**setup.worker_model(dispatch.light)).await?;
    let thread = dispatch.name.clone();
    let transcript = stored.transcript.clone();
    // The journal also has the time of a call that was cut off.
    let worked = engine.owner.state().evidence(dispatch.id).time();
    let resumed_after = stored.resumed_after().map(|stored| stored.max(worked));
    let subject = Subject { thread: Some(thread.clone()), dispatch: Some(dispatch.id), resumed_after };
    let launcher = setup.launcher_for(dispatch).resumed_from(stored.last_step());
    let environment = Environment::for_worker(&engine, subject, dispatch, &launcher);
    let monitor = &environment.monitor;
    monitor.record(Event::DispatchStarted { thread, replies: stored.replies() });

    let work = async { agent::run(&mut Worker::new(&environment, &assignment, stored).await?).await };
    let mut result = tokio::select! {
        biased;
        halt = engine.stopped() => Err(halt),
        result = AssertUnwindSafe(work).catch_unwind() => result.unwrap_or_else(|panic| Err(Halt::panic(&*panic))),
        halt = monitor.clock.runs_out(*time) => Err(halt),
        never = environment.start_early() => match never {},
    };
    // A worker whose executor died cannot know what became of its last command.
    if let (Ok(_), Some(error)) = (&result, environment.host.executor().lost()) {
        result = Err(Halt::Fault(error.to_string()));
    }
    // Whatever has not landed by now is held.
    if let Err(error) = environment.tree.end(Fate::Hold).await {
        result = Err(error.into());
    }
    let mut evidence = evidence(&engine, dispatch).await?;
    evidence.millis = monitor.clock.elapsed().as_millis() as u64;
    evidence.notes = environment.tree.notes();
    let ends_run = result.as_ref().err().filter(|halt| halt.ends_run()).cloned();
    let entry = match result {
        Ok(Handoff { episode, unfinished }) => {
            let ending = if unfinished.is_some() { Ending::Unfinished } else { Ending::Finished };
            Entry { episode: Some(episode), ..entry(dispatch, ending, unfinished, evidence) }
        }
        Err(halt) if halt.ends_run() => entry(dispatch, Ending::Interrupted, Some(halt.to_string()), evidence),
        Err(halt) => entry(dispatch, Ending::Failed, Some(halt.to_string()), evidence),
    };
    let ending = entry.ending;
    monitor.record(Event::DispatchEnded { entry });
    engine.owner.sync().await?;
    if let Some(halt) = ends_run {
        return Err(halt);
    }
    engine.owner.close_transcript(transcript);
    Ok(ending)
}

fn assign(engine: &Engine, dispatch: Dispatch) -> Assignment {
    // In this order, since a job is put in force before its changes are recorded.
    let job_changes = engine.owner.state().changes.len();
    let setup = engine.setup();
    let time = dispatch.timeout.map_or(Duration::MAX, Duration::from_secs).min(setup.job.limits.worker_time);
    Assignment { dispatch, setup, job_changes, time }
}

/// Records the workers whose process died as interrupted, with what they had done.
pub(super) async fn recover(engine: &Engine) -> Result<(), Halt> {
    engine.workspace.recover().await?;
    let died: Vec<_> = {
        let state = engine.owner.state();
        let was_active = |dispatch: &&Dispatch| state.attempt(dispatch.id).is_some_and(|attempt| attempt.is_active);
        state.batch.iter().flat_map(|batch| &batch.dispatches).filter(was_active).cloned().collect()
    };
    for dispatch in died {
        let evidence = evidence(engine, &dispatch).await?;
        let entry = entry(&dispatch, Ending::Interrupted, Some("nac's process ended under it".into()), evidence);
        engine.owner.record_for(Some(dispatch.id), Event::DispatchEnded { entry });
    }
    Ok(())
}

/// What the journal and the keeper know of a worker whose tree has ended.
async fn evidence(engine: &Engine, dispatch: &Dispatch) -> Result<Evidence, Halt> {
    let changes = engine.workspace.changes_of(dispatch.id).await?;
    let recorded = engine.owner.state().evidence(dispatch.id);
    Ok(Evidence { files: file_changes(changes.changed), held: changes.is_held, ..recorded })
}

fn entry(dispatch: &Dispatch, ending: Ending, reason: Option<String>, evidence: Evidence) -> Entry {
    Entry { thread: dispatch.name.clone(), action: dispatch.action.clone(), ending, episode: None, reason, evidence }
}
