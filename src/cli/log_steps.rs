//! `nac log --full`: the steps of workers and auditors.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use nac::model::Speaker;
use nac::session::{AgentId, CallResult, Session, Step, StepKind, View};
use nac::text;
use serde_json::Value;

use super::lines::time_of_day;
use super::print::{self, BOLD, DIM, PLAIN, WARN, indent, paint};
use crate::frontend::{AgentFilter, AgentStep};

const POLL: Duration = Duration::from_millis(200);

/// Prints the steps that `filter` covers. With `follow`, it goes on until the run ends.
pub async fn print_steps(session: &Session, filter: &AgentFilter, follow: bool, json: bool) -> Result<()> {
    let mut reader = session.reader()?;
    let mut view = View::default();
    let mut printer = StepPrinter { session, json, printed: HashMap::new(), last_agent: None };
    loop {
        let is_last_pass = !(follow && session.is_live());
        session.catch_up(&mut view, &mut reader)?;
        for (agent, speaker) in view.agents.iter().filter(|(_, speaker)| filter.covers(speaker)) {
            printer.print_new(*agent, speaker, &view, is_last_pass)?;
        }
        if is_last_pass {
            return Ok(());
        }
        tokio::time::sleep(POLL).await;
    }
}

struct StepPrinter<'a> {
    session: &'a Session,
    json: bool,
    printed: HashMap<AgentId, Printed>,
    last_agent: Option<AgentId>,
}

#[derive(Default)]
struct Printed {
    steps: usize,
    /// The revision of its steps when they were last read.
    revision: u64,
}

impl StepPrinter<'_> {
    /// Prints the steps of `agent` that are new. A call waits for its result, unless this `is_last_pass`.
    fn print_new(&mut self, agent: AgentId, speaker: &Speaker, view: &View, is_last_pass: bool) -> Result<()> {
        let work = if let AgentId::Dispatch(id) = agent { view.work(id) } else { None };
        let printed = self.printed.entry(agent).or_default();
        let revision = self.session.steps_revision(agent);
        if printed.revision == revision && !is_last_pass {
            return Ok(());
        }
        printed.revision = revision;
        let steps = self.session.steps(agent)?;
        let heading = heading(agent, speaker, work.map(|(_, batch)| batch.number));
        if steps.is_empty() && is_last_pass {
            print::err(format_args!("{heading} has no stored steps."));
        }
        let is_complete = |step: &Step| is_last_pass || !matches!(step.kind, StepKind::Call { result: None, .. });
        for step in steps.into_iter().skip(printed.steps).take_while(is_complete) {
            printed.steps += 1;
            if self.json {
                print::json(&AgentStep { agent, speaker, step });
                continue;
            }
            if self.last_agent != Some(agent) {
                self.last_agent = Some(agent);
                print::out(&heading);
            }
            print::out(format_args!("{} {}", time_of_day(step.at), step_text(&step.kind)));
        }
        Ok(())
    }
}

fn heading(agent: AgentId, speaker: &Speaker, batch: Option<u32>) -> String {
    let title = match (agent, speaker) {
        (AgentId::Dispatch(id), Speaker::Worker(thread)) => {
            format!("Dispatch {id}, thread {thread}, batch {}", batch.unwrap_or_default())
        }
        (AgentId::Audit(id), Speaker::Auditor(criterion)) => {
            format!("Audit {id}, of {}", text::preview(criterion, 100))
        }
        _ => format!("{agent:?}"),
    };
    paint(BOLD, title)
}

/// Whatever a model or a command wrote stands behind a margin, so that it cannot pass for a step.
fn step_text(step: &StepKind) -> String {
    match step {
        StepKind::Told { text, .. } => format!("{}\n{}", paint(BOLD, "Told:"), paint(DIM, indent(text, "    "))),
        StepKind::Said { text, .. } => format!("{}\n{}", paint(BOLD, "Said:"), paint(PLAIN, indent(text, "    "))),
        StepKind::Call { tool, arguments, result, .. } => {
            let call = paint(BOLD, format_args!("Called {}:", text::preview(tool, 100)));
            let arguments = paint(PLAIN, indent(&arguments_text(arguments), "    "));
            format!("{call}\n{arguments}\n{}", result_text(result.as_ref()))
        }
        _ => String::new(),
    }
}

/// An argument a line, and text with its own line breaks. What is not a JSON object stays as it was written.
fn arguments_text(arguments: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(arguments) else { return arguments.into() };
    let field = |(name, value): (String, Value)| match value {
        Value::String(text) if text.contains('\n') => format!("{name}:\n{}", indent(&text, "  ")),
        Value::String(text) => format!("{name}: {text}"),
        other => format!("{name}: {other}"),
    };
    fields.into_iter().map(field).collect::<Vec<_>>().join("\n")
}

fn result_text(result: Option<&CallResult>) -> String {
    let Some(CallResult { text, failed, pictures, .. }) = result else { return paint(WARN, "  No result yet.") };
    let mut shown = paint(if *failed { WARN } else { DIM }, indent(text, "  > "));
    if *pictures > 0 {
        shown += &paint(DIM, format_args!("\n  Pictures: {pictures}"));
    }
    shown
}
