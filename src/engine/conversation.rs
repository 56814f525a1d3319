//! One model context: its history, how full it is, and its calls, each within the budget and retried as needed.

use std::sync::Arc;

use super::Halt;
use super::budget::{Account, Bid, Refusal, SMALLEST_REPLY};
use super::monitor::Monitor;
use super::retry::Retries;
use crate::message::{Message, Reply, ToolCall, ToolSpec};
use crate::model::{Model, ModelError, Request, Response, Speaker, Usage};
use crate::session::transcript::{AgentProgress, BegunCalls, Counted, Interrupted, StoredStep, Transcript};
use crate::session::{Amount, Event};
use crate::text;
use crate::thread::Spent;

/// Code and JSON have about this many bytes to a token; prose has more. No text has fewer than one.
pub(super) const BYTES_PER_TOKEN: u64 = 3;
/// Replies are held to this, since every call reserves its longest one.
const LONGEST_REPLY: u64 = 32_000;
/// What a provider's framing of a message or a call may add, and what a picture may count for, in bytes.
const FRAMING: usize = 100;
const PICTURE: usize = 6000;
/// The most bytes of a call's error that the journal keeps.
const LONGEST_ERROR: usize = 1000;

pub(super) struct Conversation {
    pub monitor: Arc<Monitor>,
    pub model: Arc<dyn Model>,
    pub speaker: Speaker,
    /// Whether to keep enough of the budget back for a handoff.
    pub keeps_back: bool,
    system: String,
    tools: Arc<Vec<ToolSpec>>,
    messages: Vec<Message>,
    /// The bytes of the system prompt and the tools.
    preamble: u64,
    /// It is stored with each message.
    pub progress: AgentProgress,
    transcript: Option<Transcript>,
    /// The steps since it was cut back. They are stored once a reply follows; until then a resume takes it up uncut.
    provisional: Vec<StoredStep>,
    account: Account,
}

impl Conversation {
    pub fn new(
        monitor: &Arc<Monitor>,
        model: &Arc<dyn Model>,
        speaker: Speaker,
        system: &str,
        tools: impl Into<Arc<Vec<ToolSpec>>>,
    ) -> Self {
        let tools = tools.into();
        let system = monitor.engine.secrets.redact(system).into_owned();
        let preamble = preamble(&system, &tools);
        Self {
            monitor: monitor.clone(),
            model: model.clone(),
            speaker,
            keeps_back: false,
            system,
            tools,
            messages: vec![],
            preamble,
            progress: AgentProgress::default(),
            transcript: None,
            provisional: vec![],
            account: monitor.engine.budget.account(),
        }
    }

    /// Stores this new conversation in `transcript`, as it happens.
    pub fn store_in(&mut self, transcript: Transcript) {
        self.transcript = Some(transcript);
        self.store(|| StoredStep::Opened { system: self.system.clone() });
    }

    /// Takes up the conversation that `transcript` holds. Returns how far its calls had come, if it ends with some.
    pub fn resume(&mut self, transcript: Transcript, interrupted: Interrupted) -> Option<BegunCalls> {
        self.transcript = Some(transcript);
        self.messages = interrupted.messages;
        self.progress = interrupted.progress;
        self.unanswered().filter(|(_, calls)| !calls.is_empty()).map(|_| interrupted.calls)
    }

    /// Adds a step to the transcript, if there is one.
    pub fn store(&self, step: impl FnOnce() -> StoredStep) {
        if let Some(transcript) = &self.transcript {
            self.monitor.engine.owner.record_step(transcript, self.monitor.clock.elapsed(), step());
        }
    }

    /// Adds `message`, with no secret left in what the runtime says, and returns it.
    pub fn push(&mut self, mut message: Message) -> &Message {
        let secrets = &self.monitor.engine.secrets;
        match &mut message {
            Message::User { text } => secrets.scrub(text),
            Message::Tools { results } => results.iter_mut().for_each(|result| secrets.scrub(&mut result.text)),
            Message::Assistant(_) => {}
        }
        // Results are stored one by one, as they come.
        if self.transcript.is_some() && !matches!(message, Message::Tools { .. }) {
            let is_final = self.provisional.is_empty() || matches!(message, Message::Assistant(_));
            self.provisional.push(StoredStep::Said { message: message.clone(), progress: self.progress.clone() });
            if is_final {
                for step in std::mem::take(&mut self.provisional) {
                    self.store(|| step);
                }
            }
        }
        self.messages.push_mut(message)
    }

    /// How many messages it has.
    pub fn length(&self) -> usize {
        self.messages.len()
    }

    /// Takes back the last reply and all after it or, if there is no reply, everything.
    pub fn retract(&mut self) -> Vec<Message> {
        self.replace_last_exchange(vec![])
    }

    /// Makes the next request smaller after one was turned down, without touching what the provider has accepted:
    /// cuts the last results short or, to go `further`, drops the last reply with them.
    pub fn cut_back(&mut self, further: bool) {
        let mut exchange = self.messages[self.last_exchange()..].to_vec();
        if further {
            exchange.retain(|message| matches!(message, Message::User { .. }));
        }
        for message in &mut exchange {
            if let Message::Tools { results } = message {
                results.iter_mut().for_each(|result| result.images.clear());
                text::share(results.iter_mut().map(|result| &mut result.text).collect(), 1000, "Shortened.");
            }
        }
        self.replace_last_exchange(exchange);
    }

    /// The index of the last reply, or 0 if there is none.
    fn last_exchange(&self) -> usize {
        self.messages.iter().rposition(|message| matches!(message, Message::Assistant(_))).unwrap_or_default()
    }

    fn replace_last_exchange(&mut self, messages: Vec<Message>) -> Vec<Message> {
        let keep = self.last_exchange();
        self.provisional.push(StoredStep::Rewritten { keep, messages: messages.clone() });
        self.progress.counted.take_if(|counted| counted.messages > keep);
        self.messages.splice(keep.., messages).collect()
    }

    /// Offers one more tool from the first call on, and says whether it is new.
    pub fn offer(&mut self, tool: ToolSpec) -> bool {
        let new = !self.tools.iter().any(|known| known.name == tool.name);
        if new {
            self.preamble += preamble("", std::slice::from_ref(&tool));
            Arc::make_mut(&mut self.tools).push(tool);
        }
        new
    }

    /// The text and calls of the last message, if that is a reply.
    pub fn unanswered(&self) -> Option<(String, Vec<ToolCall>)> {
        match self.messages.last()? {
            Message::Assistant(Reply { text, calls, .. }) => Some((text.clone(), calls.clone())),
            _ => None,
        }
    }

    /// The calls of the last reply.
    pub fn last_calls(&self) -> &[ToolCall] {
        match self.messages.get(self.last_exchange()) {
            Some(Message::Assistant(reply)) => &reply.calls,
            _ => &[],
        }
    }

    /// Whether the model has replied yet.
    pub fn has_begun(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Assistant(_)))
    }

    /// The model's window in tokens, as far as it is known.
    pub fn window(&self) -> u64 {
        let info = self.model.info();
        self.monitor.engine.pacing.windows.lock().get(&info.name).copied().unwrap_or(info.window)
    }

    /// About how many tokens the next request will have.
    pub fn size(&self) -> u64 {
        let (tokens, bytes) = self.extent();
        tokens.saturating_add(bytes / BYTES_PER_TOKEN)
    }

    /// The next request: the tokens of the part that the provider has counted, and the bytes of the rest.
    fn extent(&self) -> (u64, u64) {
        let (tokens, bytes) = extent(&self.messages, self.progress.counted);
        let preamble = if self.progress.counted.is_none() { self.preamble } else { 0 };
        (tokens, preamble + bytes)
    }

    /// About how many bytes can be added before the window is `share` full.
    pub fn room(&self, share: f64) -> usize {
        let allowed = (self.window() as f64 * share) as u64;
        allowed.saturating_sub(self.size()).saturating_mul(BYTES_PER_TOKEN) as usize
    }

    /// Gets the next reply, which is not yet added to the history.
    pub async fn call(&mut self) -> Result<Response, Halt> {
        let monitor = self.monitor.clone();
        let model = self.model.clone();
        let pacing = &monitor.engine.pacing;
        let provider = model.info().provider();
        let mut retries = Retries::default();
        // The user is most likely still there, and an address that is wrong should not keep them waiting.
        let is_first_call = || monitor.engine.owner.state().summary.spent.usage.total() == 0;
        loop {
            while let Some(wait) = pacing.wait(provider) {
                monitor.waiting(&format!("for {provider}'s rate limit"), tokio::time::sleep(wait)).await;
            }
            let began = monitor.engine.owner.clock.now();
            let result = self.attempt().await?;
            let took = monitor.engine.owner.clock.now() - began;
            match result {
                Ok(response) => return Ok(response),
                Err(ModelError::RateLimited { message, retry_after }) => {
                    pacing.hold(provider, retries.next(&message, retry_after, took)?);
                }
                Err(ModelError::Unreachable(message)) if retries.outlast_a_start() && is_first_call() => {
                    return Err(Halt::Fatal(format!("{message}; check its address, and that it is running")));
                }
                Err(ref error @ (ModelError::Transient { .. } | ModelError::Unreachable(_))) => {
                    let message = error.to_string();
                    let asked = error.retry_after();
                    let wait = retries.next(&message, asked, took)?;
                    let reason = format!("to retry in {}: {}", text::duration(wait), text::preview(&message, 200));
                    monitor.waiting(&reason, tokio::time::sleep(wait)).await;
                }
                Err(ModelError::Overflow { message, window }) => {
                    self.learn_window(window);
                    return Err(Halt::Overflow(message));
                }
                Err(ModelError::Rejected(message)) => return Err(Halt::Fault(message)),
                Err(ModelError::Fatal(message)) => return Err(Halt::Fatal(message)),
            }
        }
    }

    /// Takes from an overflow what it shows of the window. Many workers may meet the same one at once, and together
    /// they learn no more than one would.
    fn learn_window(&self, stated: Option<u64>) {
        let known = self.window();
        let size = self.size();
        let has_pictures = |message: &Message| match message {
            Message::Tools { results } => results.iter().any(|result| !result.images.is_empty()),
            _ => false,
        };
        let window = match stated {
            Some(stated) if stated < known || stated < size => stated,
            // Pictures have many bytes to a token, and servers limit bytes too.
            None if self.messages.iter().any(has_pictures) => return,
            _ => size.max(known / 16) / 10 * 9,
        };
        self.monitor.engine.pacing.windows.lock().insert(self.model.info().name.clone(), window.min(known));
    }

    async fn attempt(&mut self) -> Result<Result<Response, ModelError>, Halt> {
        let monitor = self.monitor.clone();
        let bid = self.bid();
        let owner = &monitor.engine.owner;
        let max_output = match self.account.try_admit(bid) {
            Ok(output) => output,
            Err(Refusal::Never(halt)) => return Err(halt),
            Err(Refusal::NotYet) => monitor.waiting("for room in the budget", self.account.admit(bid)).await?,
        };
        let call = monitor.engine.next_call();
        let speaker = self.speaker.clone();
        let model = Some(self.model.info().name.clone());
        monitor.record(Event::CallStarted { call, speaker: speaker.clone(), model, worst: bid.worst(max_output) });
        // Nothing is spent that the journal does not know of.
        owner.healthy()?;

        let is_planner = matches!(speaker, Speaker::Orchestrator | Speaker::Compaction);
        let cache_key = &format!("nac-{}-{}", owner.session.id(), if is_planner { "plan" } else { "work" });
        let turn = owner.state().turns.of(&speaker);
        let system = &self.system;
        let messages = &self.messages;
        let tools = &self.tools;
        let request = Request { speaker: &speaker, turn, system, messages, tools, max_output, cache_key };
        let result = self.model.call(request).await;
        let ended = match &result {
            Ok(response) => {
                let spent = self.count(response);
                let next = self.progress.counted.map(|counted| counted.prompt.saturating_add(counted.reply));
                self.account.settle(Some(spent.into()), next.map(|input| Bid { input, ..bid }));
                Event::CallEnded { call, speaker, spent: Some(spent), error: None, cut_off: false }
            }
            Err(error) => {
                let cut_off = matches!(error, ModelError::Transient { began: true, .. });
                // Nobody knows what a call that was cut off has cost, so it stays at its worst.
                self.account.settle((!cut_off).then(Amount::default), None);
                let error = text::shorten(&monitor.engine.secrets.redact(&error.to_string()), LONGEST_ERROR).into();
                Event::CallEnded { call, speaker, spent: None, error: Some(error), cut_off }
            }
        };
        monitor.record(ended);
        Ok(result)
    }

    fn bid(&self) -> Bid {
        let info = self.model.info();
        let spare = self.window().saturating_sub(self.size()) * 3 / 4;
        let output = spare.clamp(SMALLEST_REPLY, LONGEST_REPLY).min(info.max_output);
        let (tokens, bytes) = self.extent();
        Bid { input: tokens.saturating_add(bytes), output, prices: info.prices, keeps_back: self.keeps_back }
    }

    /// What `response` took. Where the provider does not say, that is estimated.
    fn count(&mut self, response: &Response) -> Spent {
        let estimate =
            Usage { input: self.size(), output: reply_bytes(&response.reply) / BYTES_PER_TOKEN, ..Usage::default() };
        let usage = if response.usage.total() == 0 { estimate } else { response.usage };
        let reply = usage.output.max(estimate.output);
        self.progress.replies += 1;
        self.progress.counted = Some(Counted { messages: self.messages.len(), prompt: usage.prompt(), reply });
        let dollars = response.cost.or(self.model.info().prices.map(|prices| prices.cost(&usage)));
        Spent { usage, dollars: dollars.unwrap_or_default(), unpriced: dollars.is_none() }
    }
}

/// About how many tokens a request with `messages` has.
pub(super) fn tokens_in(messages: &[Message], counted: Option<Counted>) -> u64 {
    let (tokens, bytes) = extent(messages, counted);
    tokens.saturating_add(bytes / BYTES_PER_TOKEN)
}

/// The tokens of the part of `messages` that the provider has counted, and the bytes of the rest.
fn extent(messages: &[Message], counted: Option<Counted>) -> (u64, u64) {
    let bytes = |messages: &[Message]| messages.iter().map(message_bytes).sum::<u64>();
    let Some(counted) = counted else { return (0, bytes(messages)) };
    match messages.get(counted.messages..).unwrap_or_default() {
        [Message::Assistant(_), rest @ ..] => (counted.prompt.saturating_add(counted.reply), bytes(rest)),
        rest => (counted.prompt, bytes(rest)),
    }
}

fn preamble(system: &str, tools: &[ToolSpec]) -> u64 {
    let tool = |tool: &ToolSpec| tool.name.len() + tool.description.len() + tool.schema.to_string().len() + FRAMING;
    (system.len() + FRAMING + tools.iter().map(tool).sum::<usize>()) as u64
}

/// The bytes that `message` adds to a request.
fn message_bytes(message: &Message) -> u64 {
    match message {
        Message::User { text } => (text.len() + FRAMING) as u64,
        Message::Assistant(reply) => reply_bytes(reply),
        Message::Tools { results } => {
            results.iter().map(|result| (result.text.len() + result.images.len() * PICTURE + FRAMING) as u64).sum()
        }
    }
}

fn reply_bytes(reply: &Reply) -> u64 {
    let calls = reply.calls.iter().map(|call| call.name.len() + call.arguments.len() + FRAMING);
    (reply.text.len() + FRAMING + calls.sum::<usize>()) as u64
}
