//! A request, as a test's policy reads it.

use std::collections::BTreeMap;
use std::time::Instant;

use serde_json::Value;

/// One part of a conversation, whatever format it came in.
#[derive(Debug, Clone, PartialEq)]
pub enum Said {
    System(String),
    User(String),
    /// The start of one of the model's replies.
    Reply,
    Reasoning,
    Text(String),
    Call {
        id: String,
        name: String,
    },
    Result {
        id: String,
        text: String,
    },
    Image,
}

/// A request that the mock received.
#[derive(Debug, Clone)]
pub struct Seen {
    pub at: Instant,
    pub target: String,
    pub headers: BTreeMap<String, String>,
    pub raw: String,
    pub body: Value,
    pub tools: Vec<String>,
    pub said: Vec<Said>,
    pub max_output: u64,
}

impl Seen {
    pub fn offers(&self, tool: &str) -> bool {
        self.tools.iter().any(|name| name == tool)
    }

    pub fn count(&self, part: &Said) -> usize {
        self.said.iter().filter(|said| *said == part).count()
    }

    /// How many replies the history holds.
    pub fn turn(&self) -> usize {
        self.count(&Said::Reply)
    }

    pub fn text(&self) -> String {
        text_of(&self.said)
    }

    /// Everything said since the model last spoke.
    pub fn news(&self) -> String {
        let spoke = self.said.iter().rposition(|said| matches!(said, Said::Text(_) | Said::Call { .. }));
        text_of(&self.said[spoke.map_or(0, |at| at + 1)..])
    }

    /// A worker's action, which ends its first message; none for another role.
    pub fn action(&self) -> Option<String> {
        let first = self.said.iter().find(|said| matches!(said, Said::User(_)));
        let text = text_of(std::slice::from_ref(first?));
        Some(text.rsplit_once("# Your action")?.1.lines().nth(1)?.to_owned())
    }

    pub fn audits_objective(&self) -> bool {
        self.offers("verdict") && self.text().contains("# The criterion to judge\nThe objective is met in full")
    }

    pub fn asks_for_summary(&self) -> bool {
        self.news().contains("Your context is about to be replaced")
    }

    pub fn asks_for_handoff(&self) -> bool {
        self.news().contains("Stop here:")
    }

    /// The tokens that the mock counts it as.
    pub fn tokens(&self) -> u64 {
        self.raw.len() as u64 / 4
    }
}

fn text_of(said: &[Said]) -> String {
    let texts = said.iter().filter_map(|said| match said {
        Said::System(text) | Said::User(text) | Said::Text(text) | Said::Result { text, .. } => Some(text.as_str()),
        _ => None,
    });
    texts.collect::<Vec<_>>().join("\n")
}
