//! A parameter of a template, and how text becomes its value.

use std::collections::BTreeMap;
use std::fmt;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::amounts::{bad, switch};
use super::files;
use super::resolved::Job;
use crate::problem::Problem;
use crate::{disk, text};

/// The most bytes in a value, which must fit in an environment variable.
const LARGEST: usize = 120_000;

/// What a parameter holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ParamType {
    /// Text; one literal word in a command.
    String,
    /// A number.
    Number,
    /// True or false.
    Boolean,
    /// A list of texts; one word for each in a command.
    List,
    /// Shell, which goes into a command as it is.
    Command,
}

impl ParamType {
    fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Number => "number",
            Self::Boolean => "boolean",
            Self::List => "list",
            Self::Command => "command",
        }
    }
}

/// A parameter as it is declared.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Param {
    /// Its name.
    pub name: String,
    /// What it is for.
    pub description: Option<String>,
    /// What it holds.
    #[serde(rename = "type")]
    pub kind: ParamType,
    /// Its value when none is given, as written. Without one it is required.
    pub default: Option<Value>,
    /// The only values allowed, if there are any.
    pub choices: Vec<String>,
}

impl Param {
    /// The value that `texts` spell.
    pub(super) fn value(&self, texts: Vec<String>) -> Result<Value, Problem> {
        let name = &self.name;
        if texts.iter().map(|text| text.len() + 1).sum::<usize>() > LARGEST {
            let problem = Problem::new(format!("the value of `{name}` is larger than {} kB", LARGEST / 1000));
            return Err(problem.help("put it in a file in the workspace, and pass the file's name"));
        }
        if texts.iter().any(|text| text.contains('\0')) {
            return Err(Problem::new(format!("the value of `{name}` holds a NUL character")));
        }
        let texts = texts.into_iter().map(|text| self.chosen(text)).collect::<Result<Vec<_>, _>>()?;
        let wrong = |text: &str, wanted: &str| bad(text, &format!("{wanted}, as `{name}` must be"), &self.to_string());
        match (self.kind, texts.as_slice()) {
            (ParamType::List, _) => Ok(texts.into()),
            (ParamType::String | ParamType::Command, [text]) => Ok(text.as_str().into()),
            (ParamType::Boolean, [text]) => switch(text).map(Value::from).map_err(|_| wrong(text, "true or false")),
            (ParamType::Number, [text]) => {
                let whole = text.trim().parse::<i64>().ok().map(serde_json::Number::from);
                let number = whole.or_else(|| serde_json::Number::from_f64(text.trim().parse().ok()?));
                number.map(Value::from).ok_or_else(|| wrong(text, "a number"))
            }
            _ => {
                Err(Problem::new(format!("`{name}` takes one value, not a list")).help("declare it with `type: list`"))
            }
        }
    }

    /// The choice that `text` names, if there are choices.
    fn chosen(&self, text: String) -> Result<String, Problem> {
        if self.choices.is_empty() || self.choices.contains(&text) {
            return Ok(text);
        }
        let choice = self.choices.iter().find(|choice| choice.eq_ignore_ascii_case(text.trim()));
        choice.cloned().ok_or_else(|| {
            bad(
                &text,
                &format!("a choice for `{}`", self.name),
                &format!("choose from {}", text::list(&self.choices, 30)),
            )
        })
    }
}

impl fmt::Display for Param {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.choices.as_slice() {
            [] => self.kind.name().into(),
            choices => choices.join(" | "),
        };
        let default = self.default.as_ref().map_or("required".into(), |value| format!("default {value}"));
        write!(out, "{} ({kind}, {})", self.name, text::preview(&default, 70))?;
        if let Some(description) = &self.description {
            write!(out, ": {}", text::preview(description, 300))?;
        }
        Ok(())
    }
}

impl Job {
    /// The parameters as the variables that commands get: `NAC_PARAM_NAME`, with a line for each item of a list.
    #[doc(hidden)]
    pub fn param_variables(&self) -> BTreeMap<String, String> {
        self.params.iter().map(|(name, value)| (variable(name), as_text(value))).collect()
    }
}

/// Reads a `KEY=VALUE` argument. `@FILE` stands for the text of a file under `from`, and `@@` for a leading `@`.
pub fn param_argument(argument: &str, from: &Path) -> Result<(String, String), Problem> {
    let Some((key, value)) = argument.split_once('=') else {
        return Err(bad(argument, "a parameter with a value", "write KEY=VALUE, or KEY=@FILE"));
    };
    let value = match value.strip_prefix('@') {
        Some(file) if !file.starts_with('@') => {
            let path = from.join(file);
            let help =
                |problem: Problem| problem.help("`@FILE` reads a file; write `@@` for a value that starts with `@`");
            let bytes = disk::read_bytes(&path, files::LARGEST).map_err(help)?;
            disk::decode(&path, &bytes)?.trim_end_matches('\n').into()
        }
        unescaped => unescaped.unwrap_or(value).into(),
    };
    Ok((key.trim().into(), value))
}

/// The environment variable that holds the parameter `name`.
pub(super) fn variable(name: &str) -> String {
    format!("NAC_PARAM_{}", name.to_ascii_uppercase().replace('-', "_"))
}

/// A value without JSON's quotes, and with a line for each item of a list.
pub(super) fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(as_text).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}
