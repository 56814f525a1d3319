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
use crate::frontend::{AgentFilter, LONGEST_TEXT, Paging, page_of_steps};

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
    filter: AgentFilter,
    #[serde(flatten)]
    paging: Paging,
}

#[tool_router(router = read_tools, vis = "pub(super)")]
impl Server {
    /// Gives what the user, the orchestrator and nac said to each other, oldest first.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_messages(&self, Parameters(args): Parameters<OfSession>) -> CallToolResult {
        reply(self.blocking(move |server| server.messages(&args)).await)
    }

    /// Gives what workers handed off, oldest first, with the files that changed and the commands that ran.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_thread_episodes(&self, Parameters(args): Parameters<OfThread>) -> CallToolResult {
        reply(self.blocking(move |server| server.episodes(&args)).await)
    }

    /// Gives short previews of workers' steps, oldest first. With offset -20, it shows what a thread is doing now.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_thread_events(&self, Parameters(args): Parameters<OfThread>) -> CallToolResult {
        reply(self.blocking(move |server| server.events(&args)).await)
    }

    /// Gives what workers and auditors were told and did, oldest first: each call with its arguments and result.
    #[tool(annotations(read_only_hint = true, open_world_hint = false))]
    async fn get_thread_steps(&self, Parameters(args): Parameters<OfAgents>) -> CallToolResult {
        reply(self.blocking(move |server| server.steps(&args)).await)
    }
}

impl Server {
    fn messages(&self, OfSession { session_id, paging }: &OfSession) -> Result<Value> {
        let show = |Chat { at, voice, thread, text, .. }: &Chat| {
            let text = shorten(text, LONGEST_TEXT);
            json!({"at": nac::text::moment(*at), "from": voice, "thread": thread, "text": text})
        };
        let (session, _) = self.scope.session(session_id)?;
        Ok(self.views.with_view(&session, |view| paging.of("messages", &view.chat, show))?)
    }

    fn episodes(&self, args: &OfThread) -> Result<Value> {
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
        let (session, _) = self.scope.session(&args.session_id)?;
        self.views.with_view(&session, |view| {
            args.check(view)?;
            let work = view.batches.iter().flat_map(|batch| &batch.work).filter(|(name, _)| args.covers(name));
            let mut work: Vec<_> = work.map(|(_, work)| work).collect();
            // In the order of their ends, so that a page stays as it is while the session goes on.
            work.sort_by_key(|work| work.ended.unwrap_or(u64::MAX));
            let entries: Vec<_> = work.into_iter().flat_map(|work| &work.entries).collect();
            Ok(args.paging.of("episodes", &entries, show))
        })?
    }

    fn events(&self, args: &OfThread) -> Result<Value> {
        let (session, _) = self.scope.session(&args.session_id)?;
        let mut events = Vec::new();
        session.reader()?.read_with_output(|record| {
            if let Some(event) = ThreadEvent::of(&record)
                && args.covers(&event.thread)
            {
                events.push(event);
            }
        })?;
        if events.is_empty() {
            self.views.with_view(&session, |view| args.check(view))??;
        }
        let show = |ThreadEvent { at, thread, kind, text }: &ThreadEvent| {
            let thread = args.thread.is_none().then_some(thread);
            let text = Some(text).filter(|text| !text.is_empty());
            json!({"at": nac::text::moment(*at), "thread": thread, "kind": kind, "text": text})
        };
        Ok(args.paging.of("events", &events, show))
    }

    fn steps(&self, OfAgents { session_id, filter, paging }: &OfAgents) -> Result<Value> {
        let (session, _) = self.scope.session(session_id)?;
        let view = self.views.of(&session)?;
        page_of_steps(&view, filter, *paging, LONGEST_TEXT)
    }
}

impl OfThread {
    fn covers(&self, thread: &str) -> bool {
        self.thread.as_ref().is_none_or(|wanted| wanted == thread)
    }

    fn check(&self, view: &View) -> Result<()> {
        Ok(AgentFilter { thread: self.thread.clone(), auditor: None }.check(view)?)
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
            Event::ToolEnded { failed: true, text, .. } => ("tool_error", text.clone()),
            Event::ToolEnded { failed: false, text, .. } => ("tool_result", text.clone()),
            Event::Output { text, .. } => ("output", text.trim_end().lines().last()?.into()),
            Event::Logged { text, .. } => ("log", text.clone()),
            Event::DispatchEnded { entry, .. } => (entry.ending.as_str(), entry.reason.clone().unwrap_or_default()),
            _ => return None,
        };
        Some(Self { at: *at, thread: event.thread()?.into(), kind, text: preview(&text, PREVIEW) })
    }
}
