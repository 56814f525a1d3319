//! The tools that page through a session's chat, episodes, events and steps.

use anyhow::Result;
use nac::session::{Chat, Event, Record, View};
use nac::text::{preview, shorten};
use nac::thread::Entry;
use rmcp::handler::server::wrapper::Parameters;
use rmcp::model::CallToolResult;
use rmcp::{tool, tool_router};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Server, reply};
use crate::frontend::{LONGEST_TEXT, Paging, Whose, page_of_steps};

const PREVIEW: usize = 200;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfSession {
    /// The session's id.
    session_id: String,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfThread {
    /// The session's id.
    session_id: String,
    /// The thread's name; by default all threads.
    thread: Option<String>,
    #[serde(flatten)]
    paging: Paging,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct OfAgents {
    /// The session's id.
    session_id: String,
    #[serde(flatten)]
    whose: Whose,
    #[serde(flatten)]
    paging: Paging,
}

#[tool_router(router = reading, vis = "pub(super)")]
impl Server {
    /// Gives what the user, the orchestrator and nac said to each other, oldest first.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_messages(&self, Parameters(of): Parameters<OfSession>) -> CallToolResult {
        reply(self.off(move |server| server.messages(&of)).await)
    }

    /// Gives what workers handed off, oldest first, with the files that changed and the commands that ran.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_thread_episodes(&self, Parameters(of): Parameters<OfThread>) -> CallToolResult {
        reply(self.off(move |server| server.episodes(&of)).await)
    }

    /// Gives short previews of workers' steps, oldest first. With offset -20, it shows what a thread is doing now.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_thread_events(&self, Parameters(of): Parameters<OfThread>) -> CallToolResult {
        reply(self.off(move |server| server.events(&of)).await)
    }

    /// Gives what workers and auditors were told and did, oldest first: each call with its arguments and result.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_thread_steps(&self, Parameters(of): Parameters<OfAgents>) -> CallToolResult {
        reply(self.off(move |server| server.steps(&of)).await)
    }
}

impl Server {
    fn messages(&self, OfSession { session_id, paging }: &OfSession) -> Result<Value> {
        let show = |Chat { at, voice, thread, text, .. }: &Chat| {
            let text = shorten(text, LONGEST_TEXT);
            json!({"at": nac::text::moment(*at), "from": voice, "thread": thread, "text": text})
        };
        Ok(self.views.look(&self.scope.session(session_id)?.0, |view| paging.of("messages", &view.chat, show))?)
    }

    fn episodes(&self, of: &OfThread) -> Result<Value> {
        let show = |entry: &&Entry| {
            json!({
                "thread": entry.thread,
                "action": shorten(&entry.action, 600),
                "ending": entry.ending,
                "reason": entry.reason.as_ref().map(|reason| shorten(reason, 1000)),
                "episode": entry.episode.as_ref().map(|episode| shorten(episode, LONGEST_TEXT)),
                "evidence": entry.evidence.to_string(),
            })
        };
        self.views.look(&self.scope.session(&of.session_id)?.0, |view| {
            of.check(view)?;
            let work = view.batches.iter().flat_map(|batch| &batch.work).filter(|(name, _)| of.covers(name));
            let mut work: Vec<_> = work.map(|(_, work)| work).collect();
            // In the order of their ends, so that a page stays as it is while the session goes on.
            work.sort_by_key(|work| work.ended.unwrap_or(u64::MAX));
            Ok(of.paging.of("episodes", &Vec::from_iter(work.into_iter().flat_map(|work| &work.entries)), show))
        })?
    }

    fn events(&self, of: &OfThread) -> Result<Value> {
        let (session, _) = self.scope.session(&of.session_id)?;
        let mut steps = Vec::new();
        session
            .reader()?
            .read_with_output(|record| steps.extend(ThreadEvent::of(&record).filter(|step| of.covers(&step.thread))))?;
        if steps.is_empty() {
            self.views.look(&session, |view| of.check(view))??;
        }
        let show = |ThreadEvent { at, thread, kind, text }: &ThreadEvent| {
            let thread = of.thread.is_none().then_some(thread);
            let text = Some(text).filter(|text| !text.is_empty());
            json!({"at": nac::text::moment(*at), "thread": thread, "kind": kind, "text": text})
        };
        Ok(of.paging.of("events", &steps, show))
    }

    fn steps(&self, OfAgents { session_id, whose, paging }: &OfAgents) -> Result<Value> {
        let (session, _) = self.scope.session(session_id)?;
        let agents = self.views.look(&session, |view| whose.agents(view))??;
        page_of_steps(&session, &agents, *paging, LONGEST_TEXT)
    }
}

impl OfThread {
    fn covers(&self, thread: &str) -> bool {
        self.thread.as_ref().is_none_or(|wanted| wanted == thread)
    }

    fn check(&self, view: &View) -> Result<()> {
        Ok(Whose { thread: self.thread.clone(), auditor: None }.check(view)?)
    }
}

/// One thing that happened in a thread.
struct ThreadEvent {
    at: u64,
    thread: String,
    kind: &'static str,
    text: String,
}

impl ThreadEvent {
    fn of(Record { at, event, .. }: &Record) -> Option<Self> {
        let (kind, text) = match event {
            Event::DispatchStarted { .. } => ("started", String::new()),
            Event::Heard { .. } => ("heard_steering", String::new()),
            Event::Waiting { reason: Some(reason), .. } => ("waiting", reason.clone()),
            Event::ToolStarted { tool, args, .. } => ("tool_call", format!("{tool} {args}")),
            Event::ToolEnded { failed, text, .. } => (if *failed { "tool_error" } else { "tool_result" }, text.clone()),
            Event::Output { text, .. } => ("output", text.trim_end().lines().last()?.into()),
            Event::Logged { text, .. } => ("log", text.clone()),
            Event::DispatchEnded { entry, .. } => (entry.ending.as_str(), entry.reason.clone().unwrap_or_default()),
            _ => return None,
        };
        Some(Self { at: *at, thread: event.thread()?.into(), kind, text: preview(&text, PREVIEW) })
    }
}
