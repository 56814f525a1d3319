//! What a worker or an auditor did, as people review it: each call together with its result.

use std::collections::HashMap;
use std::path::Path;

use serde::Serialize;

use super::error::Error;
use super::transcript::{AgentId, Line, StoredStep, Transcript};
use crate::message::{Message, ToolCall, ToolResult};

/// One step of a worker or an auditor.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Step {
    /// When it began, in milliseconds since 1970.
    pub at: u64,
    /// What it was.
    #[serde(flatten)]
    pub kind: StepKind,
}

/// What a [`Step`] was.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum StepKind {
    /// nac told it something: its assignment, the user's message, a warning.
    #[non_exhaustive]
    Told {
        /// What.
        text: String,
    },
    /// The model said something.
    #[non_exhaustive]
    Said {
        /// What.
        text: String,
    },
    /// The model called a tool.
    #[non_exhaustive]
    Call {
        /// The call's id in the journal; `None` unless it was started.
        tool_call: Option<u64>,
        /// The tool.
        tool: String,
        /// The arguments, as the model wrote them.
        arguments: String,
        /// `None` until it has one.
        result: Option<CallResult>,
    },
}

/// What a tool gave back.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct CallResult {
    /// The output, or the error.
    pub text: String,
    /// Whether the call failed.
    pub failed: bool,
    /// How many pictures came with it.
    pub pictures: usize,
}

pub(super) fn read(session_folder: &Path, agent: AgentId) -> Result<Vec<Step>, Error> {
    let mut steps = Steps::default();
    Transcript::of(session_folder, agent).read(|line| steps.apply(line))?;
    Ok(steps.all)
}

#[derive(Default)]
struct Steps {
    all: Vec<Step>,
    /// The index of each call that has no result yet, by the id that the model gave it.
    open: HashMap<String, usize>,
}

impl Steps {
    fn apply(&mut self, Line { at, step, .. }: Line) {
        match step {
            StoredStep::Said { message: Message::User { text }, .. } => self.push(at, StepKind::Told { text }),
            StoredStep::Said { message: Message::Assistant(reply), .. } => {
                if !reply.text.trim().is_empty() {
                    self.push(at, StepKind::Said { text: reply.text });
                }
                for ToolCall { id, name, arguments } in reply.calls {
                    self.open.insert(id, self.all.len());
                    self.push(at, StepKind::Call { tool_call: None, tool: name, arguments, result: None });
                }
            }
            StoredStep::Began { id, tool_call: started } => {
                if let Some(StepKind::Call { tool_call, .. }) = self.open_call(&id) {
                    *tool_call = Some(started);
                }
            }
            StoredStep::Returned { result: ToolResult { id, text, images, failed } } => {
                if let Some(StepKind::Call { result, .. }) = self.open_call(&id) {
                    *result = Some(CallResult { text, failed, pictures: images.len() });
                }
                self.open.remove(&id);
            }
            _ => {}
        }
    }

    fn push(&mut self, at: u64, kind: StepKind) {
        self.all.push(Step { at, kind });
    }

    fn open_call(&mut self, id: &str) -> Option<&mut StepKind> {
        let index = *self.open.get(id)?;
        Some(&mut self.all[index].kind)
    }
}
