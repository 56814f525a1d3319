//! The providers that need no config, and the ways in which their servers differ.

use std::time::Duration;

use super::config::Format;

/// What nac knows of a provider by its name alone.
#[derive(Debug, Clone, Copy)]
pub(super) struct Preset {
    pub name: &'static str,
    /// Empty where only the user can know it.
    pub url: &'static str,
    pub format: Format,
    pub default_model: Option<&'static str>,
    /// Its id in genai-prices, and how the names of the models that it serves there begin.
    pub listed_as: Option<(&'static str, &'static str)>,
    pub patience: Duration,
    /// The header that routes requests with one cache key to one cache.
    pub cache_header: Option<&'static str>,
    pub quirk: Option<Quirk>,
}

/// A departure from plain Chat Completions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Quirk {
    /// Every earlier reply with calls must carry `reasoning_content`, if only an empty one.
    WantsReasoning,
    /// Every earlier reply with calls must carry a thought signature, or the word that stands for none.
    WantsSignature,
    /// Anthropic's models behind it cache only what is marked.
    RoutesAnthropic,
    /// It drops the oldest messages in place of reporting an overflow.
    Truncates,
}

const fn hosted(name: &'static str, url: &'static str, listed_as: &'static str, model: &'static str) -> Preset {
    Preset { name, url, default_model: Some(model), listed_as: Some((listed_as, "")), ..PLAIN }
}

/// A small machine can be silent for a long time while it reads a prompt.
const fn local(name: &'static str, url: &'static str) -> Preset {
    Preset { name, url, patience: Duration::from_mins(15), ..PLAIN }
}

const PLAIN: Preset = Preset {
    name: "chat",
    url: "",
    format: Format::Chat,
    default_model: None,
    listed_as: None,
    patience: Duration::from_mins(5),
    cache_header: None,
    quirk: None,
};

/// In the order in which their keys choose a default model.
pub(super) const PRESETS: [Preset; 13] = [
    Preset {
        format: Format::Anthropic,
        patience: Duration::from_mins(10),
        ..hosted("anthropic", "https://api.anthropic.com/v1", "anthropic", "claude-sonnet-5-6")
    },
    Preset {
        format: Format::Responses,
        patience: Duration::from_mins(15),
        ..hosted("openai", "https://api.openai.com/v1", "openai", "gpt-6.2-sol")
    },
    Preset {
        cache_header: Some("x-session-id"),
        quirk: Some(Quirk::RoutesAnthropic),
        ..hosted("openrouter", "https://openrouter.ai/api/v1", "openrouter", "anthropic/claude-sonnet-5.6")
    },
    Preset {
        listed_as: Some(("google", "gemini-")),
        quirk: Some(Quirk::WantsSignature),
        ..hosted("gemini", "https://generativelanguage.googleapis.com/v1beta/openai", "google", "gemini-3.8-flash")
    },
    Preset {
        quirk: Some(Quirk::WantsReasoning),
        ..hosted("deepseek", "https://api.deepseek.com/v1", "deepseek", "deepseek-v4-pro")
    },
    Preset {
        quirk: Some(Quirk::WantsReasoning),
        ..hosted("moonshot", "https://api.moonshot.ai/v1", "moonshotai", "kimi-k3.1-pro")
    },
    hosted("together", "https://api.together.ai/v1", "together", "zai-org/GLM-5.3"),
    Preset {
        cache_header: Some("x-session-affinity"),
        ..hosted(
            "fireworks",
            "https://api.fireworks.ai/inference/v1",
            "fireworks",
            "accounts/fireworks/models/minimax-m3",
        )
    },
    Preset {
        quirk: Some(Quirk::WantsReasoning),
        ..hosted("arcee", "https://api.arcee.ai/api/v1", "arcee", "trinity-large-thinking")
    },
    Preset { quirk: Some(Quirk::Truncates), ..local("ollama", "http://localhost:11434/v1") },
    local("llama", "http://localhost:9931/v1"),
    local("vllm", "http://localhost:8000/v1"),
    PLAIN,
];

impl Preset {
    /// The preset of that name. A provider of the user's own starts from the plain one.
    pub fn named(name: &str) -> Self {
        PRESETS.into_iter().find(|preset| preset.name == name).unwrap_or(PLAIN)
    }

    pub fn is_hosted(&self) -> bool {
        self.url.starts_with("https:")
    }
}
