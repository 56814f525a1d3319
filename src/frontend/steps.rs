//! The steps of workers and auditors, as pages of JSON.

use anyhow::Result;
use nac::model::Speaker;
use nac::session::{AgentId, Step};
use nac::text;
use serde::Serialize;
use serde_json::{Value, json};

use super::agent_filter::AgentFilter;
use super::page::Paging;
use super::views::CachedView;

/// A step as JSON gives it, with the agent that took it.
#[derive(Serialize)]
pub struct AgentStep<'a> {
    #[serde(flatten)]
    pub agent: AgentId,
    pub speaker: &'a Speaker,
    #[serde(flatten)]
    pub step: Step,
}

/// Where to find a step: which of the agents, and which of its steps.
struct Position {
    agent: usize,
    step: usize,
}

/// A page of the steps that `filter` covers, with each text shortened to about `longest` bytes.
pub fn page_of_steps(view: &CachedView, filter: &AgentFilter, paging: Paging, longest: usize) -> Result<Value> {
    let agents = view.with_view(|view| filter.agents(view))??;
    // Counted first, so that memory holds one agent's steps at a time however long the session is.
    let mut positions = vec![];
    for (index, (agent, _)) in agents.iter().enumerate() {
        for step in 0..view.step_count(*agent)? {
            positions.push(Position { agent: index, step });
        }
    }
    let mut loaded_agent = None;
    let mut loaded_steps = vec![];
    Ok(paging.of("steps", &positions, |position| {
        let (agent, speaker) = &agents[position.agent];
        if loaded_agent != Some(position.agent) {
            loaded_agent = Some(position.agent);
            loaded_steps = view.session().steps(*agent).unwrap_or_default();
        }
        let step = loaded_steps.get(position.step).map(|step| AgentStep { agent: *agent, speaker, step: step.clone() });
        let mut shown = json!(step);
        for pointer in ["/text", "/arguments", "/result/text"] {
            if let Some(Value::String(text)) = shown.pointer_mut(pointer) {
                *text = text::shorten(text, longest).into();
            }
        }
        shown
    }))
}
