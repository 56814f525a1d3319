//! Opens the orchestrator's context: at the start, and again whenever its window fills.
//!
//! The job, the user's messages and the plan are written into each opening afresh from the journal, so no summary
//! can wear them down.

use minijinja::context;
use minijinja::value::Serde;

use super::conversation::{BYTES_PER_TOKEN, Conversation};
use super::desk::Seat;
use super::{Halt, planning};
use crate::message::{Message, ToolSpec};
use crate::model::Speaker;
use crate::plugin::Role;
use crate::session::{Delivered, Event};
use crate::text;

/// The share of the window for the summary, and for the list of threads. The latest results get three times that.
const PART: u64 = 12;
const LOST: &str = "There is no summary. Use `threads` and `thread_read` to see where things stand.";

/// A new context. `summary` stands for what came before, and `latest` is what the orchestrator has yet to read.
pub(super) async fn open(seat: &Seat, tools: Vec<ToolSpec>, summary: &str, latest: &str) -> Result<Conversation, Halt> {
    let engine = &seat.desk.engine;
    let setup = engine.setup();
    let system = setup.prompt(Role::Orchestrator, &[], &seat.host).await?;
    let mut conversation =
        Conversation::new(&seat.desk, &setup.cast.orchestrator, Speaker::Orchestrator, &system, tools);
    let part = part(&conversation);
    let (values, delivered) = {
        let state = engine.owner.state();
        let values = context! {
            messages => Serde(&state.messages), plan => &state.plan, threads => planning::list(&state, part),
            skills => Serde(setup.skills.all().collect::<Vec<_>>()), tools => text::list(&setup.custom_tools(), 40),
            summary => &*text::shorten(summary, part), latest => &*text::shorten(latest, 3 * part),
        };
        (values, Delivered { messages: state.messages.len(), ..state.delivered })
    };
    let opening = setup.prompts.render("opening.md", values)?;
    conversation.push(Message::user(&opening));
    engine.owner.record(Event::ContextOpened { system, opening, delivered });
    Ok(conversation)
}

/// Replaces `old` with a new context, in which its last exchange stands whole and the rest as a summary.
pub(super) async fn compact(seat: &Seat, tools: Vec<ToolSpec>, old: &mut Conversation) -> Result<Conversation, Halt> {
    let engine = &seat.desk.engine;
    if !old.has_begun() {
        // Even the opening is too long. The window is known better now, so each part of it will be smaller.
        let summary = if engine.owner.state().threads.is_empty() { "" } else { LOST };
        return open(seat, tools, summary, "").await;
    }
    let mut latest: Vec<String> = old.retract().into_iter().flat_map(texts).collect();
    let part = part(old);
    text::share(latest.iter_mut().collect(), 3 * part - 100, "Shortened: `thread_read` gives the rest.");
    // What is left was accepted as a request before, so it fits, and the provider has it cached.
    old.speaker = Speaker::Compaction;
    old.push(Message::user(
        engine.setup().prompts.render("compaction.md", context! { words => (part / 8).min(1500) })?,
    ));
    let summary = match old.call().await {
        Ok(response) => response.reply.text,
        Err(halt) if halt.ends_run() => return Err(halt),
        Err(_) => String::new(),
    };
    open(seat, tools, if summary.trim().is_empty() { LOST } else { &summary }, &latest.join("\n\n")).await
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
