//! Checks a call's arguments against its tool's schema. What does not fit in any spelling is refused with the reason.

use std::sync::OnceLock;

use serde::de::DeserializeOwned;
use serde_json::Value;

use super::spelling::respell;
use crate::message::{ToolCall, ToolResult, ToolSpec};
use crate::schema::Schema;
use crate::text;

pub(super) struct Signature {
    pub spec: ToolSpec,
    validator: OnceLock<Result<Schema, String>>,
}

impl Signature {
    pub fn new(spec: ToolSpec) -> Self {
        Self { spec, validator: OnceLock::new() }
    }

    /// The arguments that a model wrote.
    pub fn parse<T: DeserializeOwned>(&self, arguments: &str) -> Result<T, String> {
        let written =
            serde_json::from_str(arguments).map_err(|error| self.refusal(&format!("invalid JSON: {error}")))?;
        let fit = self.validator()?.confirms(&written);
        let args = respell(arguments, &self.spec.schema, fit);
        self.check(&args)?;
        serde_json::from_value(args).map_err(|error| self.refusal(&error.to_string()))
    }

    pub fn check(&self, args: &Value) -> Result<(), String> {
        let schema = &self.spec.schema;
        let given = args.as_object().ok_or_else(|| self.refusal("they must be a JSON object"))?;
        let mut faults = vec![];
        if let (Some(known), None) = (schema["properties"].as_object(), schema.get("additionalProperties")) {
            let suggest = |key| text::suggest(key, known.keys().map(String::as_str));
            let unknown = given.keys().filter(|key| !known.contains_key(*key));
            faults
                .extend(unknown.take(3).map(|key| format!("unknown `{}` ({})", text::preview(key, 60), suggest(key))));
        }
        for fault in self.validator()?.faults(args).iter().take(3) {
            faults.push(text::shorten(fault, 300).replace('\n', " "));
        }
        if faults.is_empty() { Ok(()) } else { Err(self.refusal(&faults.join("; "))) }
    }

    fn validator(&self) -> Result<&Schema, String> {
        let validator = self.validator.get_or_init(|| Schema::new(&self.spec.schema));
        validator.as_ref().map_err(|error| format!("The tool's own schema is faulty: {error}"))
    }

    fn refusal(&self, fault: &str) -> String {
        format!("Bad arguments for `{}`, so it was not run: {fault}", self.spec.name)
    }
}

/// What to tell a model that called `name`, which is none of `tools`.
pub(super) fn unknown<'a>(name: &str, tools: impl Iterator<Item = &'a ToolSpec>) -> String {
    let names: Vec<_> = tools.map(|tool| tool.name.as_str()).collect();
    let guess = text::nearest(name, names.iter().copied()).map(|name| format!(" Did you mean `{name}`?"));
    let name = text::preview(name, 80);
    let names = text::list(&names, 60);
    format!("There is no tool `{name}`.{} Your tools: {names}.", guess.unwrap_or_default())
}

/// The result of `call` that says `outcome`.
pub(super) fn result(call: &ToolCall, outcome: Result<String, String>) -> ToolResult {
    let failed = outcome.is_err();
    let text = outcome.unwrap_or_else(|error| format!("Error: {error}"));
    ToolResult { id: call.id.clone(), text, images: vec![], failed }
}
