//! Opens the orchestrator's context: at the start, and again whenever its window fills.
//!
//! The job, the user's messages and the plan are written into each opening afresh from the journal, so no summary
//! can wear them down.

use minijinja::context;
use minijinja::value::Serde;

use super::conversation::{BYTES_PER_TOKEN, Conversation};
use super::environment::Environment;
use super::{Halt, planning};
use crate::message::{Message, ToolSpec};
use crate::model::Speaker;
use crate::plugin::Role;
use crate::session::{Delivered, Event, Recap};
use crate::text;

/// The share of the window for the summary, and for the list of threads. The latest results get three times that.
const PART: u64 = 12;
const LOST: &str = "I have no summary. `threads` and `thread_read` will show where things stand.";

/// What a new context begins with, beside the job.
pub(super) enum Since<'a> {
    /// The start: how the criteria stand.
    Baseline(&'a str),
    Compaction(Recap),
}

/// A new context, in which each part is cut to its share of the window.
pub(super) async fn open(
    environment: &Environment,
    tools: Vec<ToolSpec>,
    since: Since<'_>,
) -> Result<Conversation, Halt> {
    let engine = &environment.monitor.engine;
    let setup = engine.setup();
    let system = setup.prompt(Role::Orchestrator, &[], &environment.host).await?;
    let model = &setup.models.orchestrator;
    let mut conversation = Conversation::new(&environment.monitor, model, Speaker::Orchestrator, &system, tools);
    let part = part(&conversation);
    let fit = |text: &str, parts: usize| text::shorten(text, parts * part).into_owned();
    let (baseline, recap) = match since {
        Since::Baseline(results) => (fit(results, 3), None),
        Since::Compaction(Recap { summary, latest }) => {
            (String::new(), Some(Recap { summary: fit(&summary, 1), latest: fit(&latest, 3) }))
        }
    };
    let (values, delivered) = {
        let state = engine.owner.state();
        let values = context! {
            messages => Serde(&state.messages), plan => &state.plan, threads => planning::list(&state, part),
            skills => Serde(setup.skills.offered().collect::<Vec<_>>()), tools => text::list(&setup.custom_tools(), 40),
            files => &setup.files, baseline, compacted => recap.is_some(),
        };
        (values, Delivered { messages: state.messages.len(), ..state.delivered })
    };
    let opening = setup.prompts.render("opening.md", values)?;
    for message in Recap::history(&opening, recap.as_ref()) {
        conversation.push(message);
    }
    engine.owner.record(Event::ContextOpened { system, opening, recap, delivered });
    Ok(conversation)
}

/// Replaces `old` with a new context, in which its last exchange stands whole and the rest as a summary.
pub(super) async fn compact(
    environment: &Environment,
    tools: Vec<ToolSpec>,
    old: &mut Conversation,
) -> Result<Conversation, Halt> {
    let engine = &environment.monitor.engine;
    if !engine.owner.state().has_replied {
        // Even the opening is too long. The window is known better now, so each part of it will be smaller.
        let recap = engine.owner.state().recap.clone();
        return open(environment, tools, recap.map_or(Since::Baseline(""), Since::Compaction)).await;
    }
    let mut latest: Vec<String> = old.retract().into_iter().flat_map(texts).collect();
    let part = part(old);
    text::share(latest.iter_mut().collect(), 3 * part - 100, "Shortened: `thread_read` gives the rest.");
    // What is left was accepted as a request before, so it fits, and the provider has it cached.
    old.speaker = Speaker::Compaction;
    let request = engine.setup().prompts.render("compaction.md", context! { words => (part / 8).min(1500) })?;
    old.push(Message::user(request));
    let summary = match old.call().await {
        Ok(response) => response.reply.text,
        Err(halt) if halt.ends_run() => return Err(halt),
        Err(_) => String::new(),
    };
    let summary = if summary.trim().is_empty() { LOST } else { summary.trim() }.into();
    let latest = format!("Go on with the job. This came since:\n\n{}", latest.join("\n\n"));
    open(environment, tools, Since::Compaction(Recap { summary, latest })).await
}

fn part(conversation: &Conversation) -> usize {
    (conversation.window() * BYTES_PER_TOKEN / PART).clamp(500, 60_000) as usize
}

fn texts(message: Message) -> Vec<String> {
    match message {
        Message::User { text } => vec![text],
        Message::Assistant(reply) if reply.text.is_empty() => vec![],
        Message::Assistant(reply) => vec![format!("You said: {}", reply.text)],
        Message::Tools { results } => results.into_iter().map(|result| result.text).collect(),
    }
}
