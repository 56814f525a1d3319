//! A batch: the dispatches of one reply, as a graph. One that is faulty is rejected whole, before anything starts.

use std::collections::HashMap;

use petgraph::algo::kosaraju_scc;
use petgraph::graph::{DiGraph, NodeIndex};

use super::Setup;
use crate::session::State;
use crate::text;
use crate::thread::Dispatch;

const LONGEST_NAME: usize = 100;

/// Node `i` is dispatch `i`, with an edge from each source in the same batch. Other sources are context only.
pub(super) fn graph(dispatches: &[Dispatch]) -> DiGraph<(), ()> {
    let mut graph = DiGraph::new();
    let nodes: HashMap<&str, NodeIndex> = dispatches.iter().map(|d| (d.name.as_str(), graph.add_node(()))).collect();
    for (target, dispatch) in dispatches.iter().enumerate() {
        for source in dispatch.threads.iter().filter_map(|name| nodes.get(name.as_str())) {
            graph.update_edge(*source, NodeIndex::new(target), ());
        }
    }
    graph
}

/// All that is wrong with a batch, each with what to change.
pub(super) fn faults(dispatches: &[Dispatch], state: &State, setup: &Setup) -> Vec<String> {
    let mut faults = vec![];
    let mut counts = HashMap::<&str, usize>::new();
    for Dispatch { name, .. } in dispatches {
        let count = counts.entry(name).or_default();
        *count += 1;
        if *count == 2 {
            faults.push(format!("`{name}` is dispatched more than once; merge its actions, or use other threads."));
        }
    }
    for dispatch in dispatches {
        let mut fault = |fault: String| faults.push(format!("`{}`: {fault}", text::preview(&dispatch.name, 60)));
        let Dispatch { name, action, threads, skills, timeout, on, .. } = dispatch;
        let allowed = |c: char| c.is_alphanumeric() || "-_./:+#@ ".contains(c);
        if name.is_empty() || name.trim() != name || name.len() > LONGEST_NAME || !name.chars().all(allowed) {
            fault(format!("give it a name like `impl/parser`: up to {LONGEST_NAME} letters, digits and `-_./`."));
        }
        if action.trim().is_empty() {
            fault("its action is empty; say what the worker should do.".into());
        }
        if dispatch.hold && !setup.job.tree.is_private() {
            fault("its work cannot be held, since this job's workers share the workspace; leave `hold` out.".into());
        }
        if *timeout == Some(0) {
            fault("its timeout is 0 seconds; give more, or leave it out.".into());
        }
        for source in threads {
            if source == name {
                fault(
                    "it names itself as a source, a cycle; drop that, as a worker always sees its own thread.".into(),
                );
            } else if !counts.contains_key(source.as_str()) && !state.threads.contains_key(source) {
                let known = state.threads.keys().chain(dispatches.iter().map(|d| &d.name)).filter(|n| *n != name);
                let guess = text::nearest(source, known.map(String::as_str)).map(|n| format!(" Did you mean `{n}`?"));
                let guess = guess.unwrap_or_default();
                fault(format!("its source `{source}` was never dispatched; dispatch it too, or drop it.{guess}"));
            }
        }
        let new_skills = skills.iter().filter(|skill| !setup.job.skills.contains(skill));
        new_skills.filter_map(|skill| setup.skills.get_offered(skill).err()).for_each(&mut fault);
        if let Some(target) = on.as_ref().filter(|target| !setup.targets.contains_key(*target)) {
            fault(format!(
                "there is no target `{target}`; {}",
                text::suggest(target, setup.targets.keys().map(|n| &**n))
            ));
        }
    }
    for mut cycle in kosaraju_scc(&graph(dispatches)).into_iter().filter(|nodes| nodes.len() > 1) {
        cycle.sort();
        let names: Vec<_> = cycle.iter().map(|node| format!("`{}`", dispatches[node.index()].name)).collect();
        faults.push(format!("{} wait on each other in a cycle; drop one of those sources.", text::list(&names, 12)));
    }
    faults
}
