//! The six hooks as Lua sees them: what each is shown, and what it may return.

use super::fields::unknown;

/// A point in a run at which hooks are called.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum HookPoint {
    Prompt,
    Dispatch,
    ToolCall,
    ToolResult,
    Episode,
    Finish,
}

impl HookPoint {
    const ALL: [Self; 6] =
        [Self::Prompt, Self::Dispatch, Self::ToolCall, Self::ToolResult, Self::Episode, Self::Finish];

    pub fn named(name: &str) -> Result<Self, String> {
        let found = Self::ALL.into_iter().find(|point| point.name() == name);
        found.ok_or_else(|| unknown("hook", name, &Self::ALL.map(Self::name)))
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Prompt => "prompt",
            Self::Dispatch => "dispatch",
            Self::ToolCall => "tool_call",
            Self::ToolResult => "tool_result",
            Self::Episode => "episode",
            Self::Finish => "finish",
        }
    }

    /// The fields of its event. Reading any other is an error, or a typo would let everything past a guard.
    pub fn event_fields(self) -> &'static [&'static str] {
        match self {
            Self::Prompt => &["role", "thread", "text"],
            Self::Dispatch => {
                &["name", "action", "threads", "skills", "timeout", "read_only", "light", "on", "check", "hold"]
            }
            Self::ToolCall => &["tool", "args", "thread"],
            Self::ToolResult => &["tool", "args", "thread", "text"],
            Self::Episode => &["thread", "action", "text", "evidence"],
            Self::Finish => &["status", "answer", "reason", "limit", "criteria", "notes", "spent"],
        }
    }

    /// The fields that a hook may return.
    pub fn result_fields(self) -> &'static [&'static str] {
        match self {
            Self::Prompt | Self::ToolResult => &["text"],
            Self::Dispatch => {
                &["deny", "name", "action", "threads", "skills", "timeout", "read_only", "light", "on", "check", "hold"]
            }
            Self::ToolCall => &["deny", "args"],
            Self::Episode => &["text", "retry"],
            Self::Finish => &[],
        }
    }
}
