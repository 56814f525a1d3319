//! One model context: its history, how full it is, and its calls, each within the budget and retried as needed.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Instant;

use super::Halt;
use super::budget::{Account, Bid, Refusal, SMALLEST_REPLY};
use super::desk::Desk;
use super::retry::Retries;
use crate::message::{Message, Reply, ToolCall, ToolSpec};
use crate::model::{Model, ModelError, Request, Response, Speaker, Usage};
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

pub(super) struct Conversation {
    pub desk: Arc<Desk>,
    pub model: Arc<dyn Model>,
    pub speaker: Speaker,
    /// Whether to keep enough of the budget back for a handoff.
    pub keeps_back: bool,
    system: String,
    tools: Arc<Vec<ToolSpec>>,
    messages: Vec<Message>,
    /// The bytes of the system prompt and the tools.
    preamble: u64,
    counted: Option<Counted>,
    account: Account,
}

/// The provider's count of the last call.
#[derive(Clone, Copy)]
struct Counted {
    /// How many messages its request held.
    messages: usize,
    prompt: u64,
    /// The reply's tokens, which may include reasoning that its bytes do not show.
    reply: u64,
}

impl Conversation {
    pub fn new(
        desk: &Arc<Desk>,
        model: &Arc<dyn Model>,
        speaker: Speaker,
        system: &str,
        tools: impl Into<Arc<Vec<ToolSpec>>>,
    ) -> Self {
        let tools = tools.into();
        let system = desk.engine.secrets.redact(system).into_owned();
        let preamble = preamble(&system, &tools);
        let (desk, model, account) = (desk.clone(), model.clone(), desk.engine.budget.account());
        Self {
            desk,
            model,
            speaker,
            keeps_back: false,
            system,
            tools,
            messages: vec![],
            preamble,
            counted: None,
            account,
        }
    }

    /// Adds `message`, with no secret left in what the runtime says, and returns it.
    pub fn push(&mut self, mut message: Message) -> &Message {
        let secrets = &self.desk.engine.secrets;
        match &mut message {
            Message::User { text } => secrets.scrub(text),
            Message::Tools { results } => results.iter_mut().for_each(|result| secrets.scrub(&mut result.text)),
            Message::Assistant(_) => {}
        }
        self.messages.push_mut(message)
    }

    /// Takes back the last reply and all after it or, if there is no reply, everything.
    pub fn retract(&mut self) -> Vec<Message> {
        let from = self.messages.iter().rposition(|message| matches!(message, Message::Assistant(_)));
        let retracted = self.messages.split_off(from.unwrap_or_default());
        self.counted.take_if(|counted| counted.messages > self.messages.len());
        retracted
    }

    /// Makes the next request smaller after one was turned down, without touching what the provider has accepted:
    /// cuts the last results short or, to go `further`, drops the last reply with them.
    pub fn cut_back(&mut self, further: bool) {
        for mut message in self.retract() {
            match &mut message {
                Message::User { .. } => {}
                _ if further => continue,
                Message::Assistant(_) => {}
                Message::Tools { results } => {
                    results.iter_mut().for_each(|result| result.images.clear());
                    text::share(results.iter_mut().map(|result| &mut result.text).collect(), 1000, "Shortened.");
                }
            }
            self.push(message);
        }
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

    /// Whether the model has replied yet.
    pub fn has_begun(&self) -> bool {
        self.messages.iter().any(|message| matches!(message, Message::Assistant(_)))
    }

    /// The model's window in tokens, as far as it is known.
    pub fn window(&self) -> u64 {
        let info = self.model.info();
        self.desk.engine.pacing.windows.lock().get(&info.name).copied().unwrap_or(info.window)
    }

    /// About how many tokens the next request will have.
    pub fn size(&self) -> u64 {
        let (tokens, bytes) = self.extent();
        tokens.saturating_add(bytes / BYTES_PER_TOKEN)
    }

    /// The next request: the tokens of the part that the provider has counted, and the bytes of the rest.
    fn extent(&self) -> (u64, u64) {
        let bytes = |messages: &[Message]| messages.iter().map(weight).sum::<u64>();
        let Some(Counted { messages, prompt, reply }) = self.counted else {
            return (0, self.preamble + bytes(&self.messages));
        };
        match &self.messages[messages..] {
            [Message::Assistant(_), rest @ ..] => (prompt.saturating_add(reply), bytes(rest)),
            rest => (prompt, bytes(rest)),
        }
    }

    /// About how many bytes can be added before the window is `share` full.
    pub fn room(&self, share: f64) -> usize {
        (((self.window() as f64 * share) as u64).saturating_sub(self.size()).saturating_mul(BYTES_PER_TOKEN)) as usize
    }

    /// Gets the next reply, which is not yet added to the history.
    pub async fn call(&mut self) -> Result<Response, Halt> {
        let desk = self.desk.clone();
        let model = self.model.clone();
        let pacing = &desk.engine.pacing;
        let provider = model.info().provider();
        let mut retries = Retries::default();
        // The user is most likely still there, and an address that is wrong should not keep them waiting.
        let is_first_call = || desk.engine.owner.state().summary.spent.usage.total() == 0;
        loop {
            while let Some(wait) = pacing.wait(provider) {
                desk.waiting(&format!("for {provider}'s rate limit"), tokio::time::sleep(wait)).await;
            }
            let began = Instant::now();
            match self.attempt().await? {
                Ok(response) => return Ok(response),
                Err(ModelError::RateLimited { message, retry_after }) => {
                    pacing.hold(provider, retries.next(&message, retry_after, began.elapsed())?);
                }
                Err(ModelError::Unreachable(message)) if retries.outlast_a_start() && is_first_call() => {
                    return Err(Halt::Fatal(format!("{message}; check its address, and that it is running")));
                }
                Err(ref error @ (ModelError::Transient { .. } | ModelError::Unreachable(_))) => {
                    let message = error.to_string();
                    let asked = error.retry_after();
                    let wait = retries.next(&message, asked, began.elapsed())?;
                    let reason = format!("to retry in {}: {}", text::duration(wait), text::preview(&message, 200));
                    desk.waiting(&reason, tokio::time::sleep(wait)).await;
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
        self.desk.engine.pacing.windows.lock().insert(self.model.info().name.clone(), window.min(known));
    }

    async fn attempt(&mut self) -> Result<Result<Response, ModelError>, Halt> {
        let desk = self.desk.clone();
        let bid = self.bid();
        let owner = &desk.engine.owner;
        let max_output = match self.account.try_admit(bid) {
            Ok(output) => output,
            Err(Refusal::Never(halt)) => return Err(halt),
            Err(Refusal::NotYet) => desk.waiting("for room in the budget", self.account.admit(bid)).await?,
        };
        let call = desk.engine.calls.fetch_add(1, Ordering::Relaxed) + 1;
        let speaker = self.speaker.clone();
        owner.record(Event::CallStarted { call, speaker: speaker.clone(), worst: bid.worst(max_output) });
        // Nothing is spent that the journal does not know of.
        owner.healthy()?;

        let is_planner = matches!(speaker, Speaker::Orchestrator | Speaker::Compaction);
        let cache_key = &format!("nac-{}-{}", owner.session.id(), if is_planner { "plan" } else { "work" });
        let turn = owner.state().turn(&speaker);
        let system = &self.system;
        let messages = &self.messages;
        let tools = &self.tools;
        let request = Request { speaker: &speaker, turn, system, messages, tools, max_output, cache_key };
        let result = self.model.call(request).await;
        match &result {
            // Nobody knows what it cost, so it stays at its worst.
            Err(ModelError::Transient { began: true, .. }) => self.account.settle(None, None),
            Err(_) => {
                self.account.settle(Some(Amount::default()), None);
                owner.record(Event::CallEnded { call, speaker, spent: None });
            }
            Ok(response) => {
                let spent = self.count(response);
                let next =
                    self.counted.map(|counted| Bid { input: counted.prompt.saturating_add(counted.reply), ..bid });
                self.account.settle(Some(spent.into()), next);
                owner.record(Event::CallEnded { call, speaker, spent: Some(spent) });
            }
        }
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
            Usage { input: self.size(), output: weigh(&response.reply) / BYTES_PER_TOKEN, ..Usage::default() };
        let usage = if response.usage.total() == 0 { estimate } else { response.usage };
        let reply = usage.output.max(estimate.output);
        self.counted = Some(Counted { messages: self.messages.len(), prompt: usage.prompt(), reply });
        let dollars = response.cost.or(self.model.info().prices.map(|prices| prices.cost(&usage)));
        Spent { usage, dollars: dollars.unwrap_or_default(), unpriced: dollars.is_none() }
    }
}

fn preamble(system: &str, tools: &[ToolSpec]) -> u64 {
    let tool = |tool: &ToolSpec| tool.name.len() + tool.description.len() + tool.schema.to_string().len() + FRAMING;
    (system.len() + FRAMING + tools.iter().map(tool).sum::<usize>()) as u64
}

/// The bytes that `message` adds to a request.
fn weight(message: &Message) -> u64 {
    match message {
        Message::User { text } => (text.len() + FRAMING) as u64,
        Message::Assistant(reply) => weigh(reply),
        Message::Tools { results } => {
            results.iter().map(|result| (result.text.len() + result.images.len() * PICTURE + FRAMING) as u64).sum()
        }
    }
}

fn weigh(reply: &Reply) -> u64 {
    let calls = reply.calls.iter().map(|call| call.name.len() + call.arguments.len() + FRAMING);
    (reply.text.len() + FRAMING + calls.sum::<usize>()) as u64
}
