//! The one agent loop. The orchestrator, workers and auditors differ only in what they plug into it.

use async_trait::async_trait;

use super::Halt;
use super::conversation::Conversation;
use super::repetition::RepetitionDetector;
use crate::message::{Message, ToolCall, ToolResult};
use crate::model::{Response, Stop};

/// A model in a role.
#[async_trait]
pub(super) trait Agent: Send {
    type Output: Send;

    fn conversation(&mut self) -> &mut Conversation;

    /// Adds to the conversation.
    fn say(&mut self, message: Message) {
        self.conversation().push(message);
    }

    /// Readies the conversation for a model call: passes on news, makes room, asks for a handoff.
    async fn prepare(&mut self) -> Result<(), Halt>;

    /// Answers every call of a reply.
    async fn act(&mut self, calls: &[ToolCall]) -> Result<Acted<Self::Output>, Halt>;

    /// Takes a reply without calls: either ends with it, or lets the model go on.
    async fn conclude(&mut self, answer: String) -> Result<Option<Self::Output>, Halt>;

    /// Makes a call possible that was not, or gives up.
    async fn recover(&mut self, halt: Halt) -> Result<(), Halt>;
}

/// What came of a reply's calls.
pub(super) struct Acted<Output> {
    pub results: Vec<ToolResult>,
    /// Equal if the calls came to the same as before. `None` if the agent was waiting on something that still runs.
    pub digest: Option<u64>,
    /// Set if one of the calls ends the agent's work.
    pub output: Option<Output>,
}

/// Runs `agent` to its end. It begins with any reply that is still unanswered, which is all that resuming takes.
pub(super) async fn run<A: Agent>(agent: &mut A) -> Result<A::Output, Halt> {
    let mut repetition = RepetitionDetector::default();
    let mut wasted = 0;
    loop {
        let output = match agent.conversation().unanswered() {
            None => None,
            Some((answer, calls)) if calls.is_empty() => agent.conclude(answer).await?,
            Some((_, calls)) => {
                let Acted { results, digest, output } = agent.act(&calls).await?;
                agent.say(Message::Tools { results });
                if let (Some(digest), None) = (digest, &output)
                    && let Some(warning) = repetition.observe(&calls, digest)?
                {
                    agent.say(Message::user(warning));
                }
                output
            }
        };
        if let Some(output) = output {
            return Ok(output);
        }
        agent.prepare().await?;
        match agent.conversation().call().await {
            Err(halt) => agent.recover(halt).await?,
            Ok(response) => {
                let nudge = nudge(&response, wasted)?;
                wasted = if nudge.is_some() { wasted + 1 } else { 0 };
                agent.say(nudge.map_or(Message::Assistant(response.reply), Message::user));
            }
        }
    }
}

/// What to say about a reply that cannot be used, after `wasted` others in a row.
fn nudge(response: &Response, wasted: u32) -> Result<Option<String>, Halt> {
    let empty = response.reply.calls.is_empty() && response.reply.text.trim().is_empty();
    let (fault, advice, patience) = match response.stop {
        Stop::Done if !empty => return Ok(None),
        Stop::Done => ("was empty", "Call a tool, or give your final reply.", 1),
        Stop::Refused => ("was withheld by the provider", "Nothing in it was run. Go on in another way.", 1),
        Stop::Length => ("ran into the output limit", "Nothing in it was run. Write less at a time.", 2),
    };
    if wasted >= patience {
        return Err(Halt::Stuck(format!("the model's reply {fault}, also after a nudge")));
    }
    Ok(Some(format!("Your reply {fault}. {advice}")))
}
