//! What a request depends on besides the conversation.

use serde_json::Value;

use crate::message::{Raw, Reply};
use crate::providers::config::Format;
use crate::providers::presets::Quirk;

/// How one model is spoken to.
pub(in crate::providers) struct Dialect {
    pub format: Format,
    /// `PROVIDER/NAME`, which marks the blocks that it wrote.
    pub author: String,
    /// The name that its server knows.
    pub model: String,
    pub effort: Option<String>,
    pub quirk: Option<Quirk>,
    pub hosted_by_openai: bool,
    pub pays_for_cache_writes: bool,
}

impl Dialect {
    /// The provider's blocks of `reply`, if this model wrote them.
    pub fn own_blocks<'a>(&self, reply: &'a Reply) -> Option<&'a Value> {
        reply.raw.as_ref().filter(|raw| raw.model == self.author).map(|raw| &raw.blocks)
    }

    /// `blocks`, marked as written by this model.
    pub fn raw(&self, blocks: Value) -> Raw {
        Raw { model: self.author.clone(), blocks }
    }
}
