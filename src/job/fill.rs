//! Fills parameters into one parsed value, once, so that a value is never read as YAML, a template or code.

use std::collections::BTreeMap;
use std::sync::Arc;

use minijinja::value::{Serde, Value, ValueKind};
use parking_lot::Mutex;

use super::param::{ParamType, variable};
use super::shell;
use crate::problem::Problem;
use crate::{template, text};

/// No parameter or template may hold this, so it can mark places in the text while that is rendered.
const MARK: char = '\0';

/// Openings that stay plain text, and how they are hidden from the template engine.
const PLAIN: [(&str, &str); 2] = [("${{", "${\0{"), ("{#", "{\0#")];

/// The language of the text that values go into.
#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Language {
    Prose,
    Shell,
    Regex,
    Glob,
    /// A string of an MCP server, in which `${NAME}` reads the environment.
    Server,
}

/// The values that placeholders stand for.
#[derive(Debug, Clone, Default)]
pub(super) struct Values(BTreeMap<String, Value>);

impl Values {
    pub fn insert(&mut self, name: &str, kind: ParamType, value: &serde_json::Value) {
        let value = match (kind, value.as_str()) {
            (ParamType::Command, Some(command)) => Value::from_safe_string(command.into()),
            _ => Value::from(Serde(value)),
        };
        self.0.insert(name.into(), value);
    }

    /// These values once for each item of the list `name`, with that as `item`.
    pub fn each(&self, name: &str) -> Result<Vec<Self>, Problem> {
        let name = sole_name(name).unwrap_or(name);
        let is_list = |value: &Value| value.kind() == ValueKind::Seq;
        let Some(list) = self.0.get(name).filter(|value| is_list(value)) else {
            let lists = self.0.iter().filter(|(_, value)| is_list(value)).map(|(name, _)| name.as_str());
            return Err(Problem::new(format!("`{name}` is not a list parameter")).help(text::suggest(name, lists)));
        };
        let with_item = |item| {
            let mut values = self.clone();
            values.0.insert("item".into(), item);
            values
        };
        Ok(list.try_iter().into_iter().flatten().map(with_item).collect())
    }

    /// As [`Self::fill`], but a placeholder that stands alone for a list gives each of its items.
    pub fn fill_many(&self, source: &str, language: Language) -> Result<Vec<String>, Problem> {
        match sole_name(source).and_then(|name| self.0.get(name)) {
            Some(list) if list.kind() == ValueKind::Seq && language != Language::Server => Ok(words(list)),
            _ => Ok(vec![self.fill(source, language)?]),
        }
    }

    pub fn fill(&self, source: &str, language: Language) -> Result<String, Problem> {
        if !has_placeholders(source) {
            return Ok(source.into());
        }
        let known = || self.0.keys().map(String::as_str);
        let used = names_used(source)?;
        if let Some(name) = used.iter().find(|name| !self.0.contains_key(*name)) {
            let help = match text::nearest(name, known()) {
                Some(_) => text::suggest(name, known()),
                None => "declare it under `params`, or keep it as text with {% raw %}…{% endraw %}".into(),
            };
            return Err(Problem::new(format!("`{name}` is not a parameter")).help(help));
        }
        // A pattern that is only a placeholder is the parameter's to write.
        let whole = matches!(language, Language::Regex | Language::Glob) && sole_name(source).is_some();
        let language = if whole { Language::Prose } else { language };
        let (marked, values) = self.render(source)?;
        let mut filled = String::new();
        for (index, piece) in marked.split(MARK).enumerate() {
            // Plain text and the numbers of values take turns.
            if index % 2 == 0 {
                filled.push_str(piece);
                continue;
            }
            let value = piece.parse().ok().and_then(|slot: usize| values.get(slot));
            let words = value.map(words).filter(|words| !words.iter().any(|word| word.contains(MARK)));
            let (Some(value), Some(words)) = (value, words) else {
                return Err(Problem::new("a block's output cannot be used as a value here")
                    .help("use {% set name = … %} and filters on the value"));
            };
            let written = match language {
                Language::Prose => words.join("\n"),
                Language::Regex => words.iter().map(|word| regex::escape(word)).collect::<Vec<_>>().join("|"),
                Language::Glob => globset::escape(&words.join("\n")),
                Language::Shell => self.for_shell(&filled, value, &words, &used)?,
                Language::Server if words.iter().any(|word| word.contains("${")) => {
                    return Err(Problem::new("a parameter holds `${`, which would read the environment here"));
                }
                Language::Server => words.join(" "),
            };
            filled.push_str(&written);
        }
        Ok(filled)
    }

    /// The rendered text, with the number of each value between marks where the value belongs; and those values.
    fn render(&self, source: &str) -> Result<(String, Vec<Value>), Problem> {
        let slots = Arc::new(Mutex::new(Vec::new()));
        let mut environment = template::environment();
        let shared = slots.clone();
        environment.set_formatter(move |out, _, value| {
            let mut slots = shared.lock();
            slots.push(value.clone());
            Ok(write!(out, "{MARK}{}{MARK}", slots.len() - 1)?)
        });
        let marked = environment.render_str(&hide(source), Value::from(self.0.clone())).map_err(template_problem)?;
        Ok((unhide(&marked), std::mem::take(&mut slots.lock())))
    }

    /// `value` as it goes at the end of `command`.
    fn for_shell(&self, command: &str, value: &Value, words: &[String], used: &[String]) -> Result<String, Problem> {
        let named = self.0.iter().find(|(name, known)| used.contains(name) && *known == value);
        if let Some(place) = shell::hazard(command) {
            let variable = variable(named.map_or("NAME", |(name, _)| name));
            let help = format!("a value is quoted for you, so let it stand bare, or use \"${variable}\" here");
            return Err(Problem::new(format!("a placeholder stands {place}, where its value could run")).help(help));
        }
        // Filters mark text as safe too, so the mark alone does not prove that it is a command.
        if value.is_safe() && self.0.values().any(|known| known.is_safe() && known == value) {
            return Ok(words.concat().trim().into());
        }
        shlex::try_join(words.iter().map(String::as_str)).map_err(|error| Problem::new(error.to_string()))
    }
}

pub(super) fn has_placeholders(source: &str) -> bool {
    source.contains("{{") || source.contains("{%")
}

/// The name in a text that is one placeholder and nothing else.
pub(super) fn sole_name(source: &str) -> Option<&str> {
    let name = source.trim().strip_prefix("{{")?.strip_suffix("}}")?.trim();
    is_identifier(name).then_some(name)
}

pub(super) fn is_identifier(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// The names that `source` uses, in branches taken or not.
pub(super) fn names_used(source: &str) -> Result<Vec<String>, Problem> {
    if source.contains(MARK) {
        return Err(Problem::new("a template cannot hold a NUL character"));
    }
    let environment = template::environment();
    let hidden = hide(source);
    let names = environment.template_from_str(&hidden).map_err(template_problem)?.undeclared_variables(false);
    let built_in =
        |name: &String| environment.globals().any(|(global, _)| global == name) && source.contains(&format!("{name}("));
    let mut names: Vec<_> = names.into_iter().filter(|name| !built_in(name)).collect();
    names.sort();
    Ok(names)
}

fn hide(source: &str) -> String {
    PLAIN.iter().fold(source.into(), |text: String, (plain, hidden)| text.replace(plain, hidden))
}

fn unhide(rendered: &str) -> String {
    PLAIN.iter().fold(rendered.into(), |text: String, (plain, hidden)| text.replace(hidden, plain))
}

fn words(value: &Value) -> Vec<String> {
    match value.kind() {
        ValueKind::Seq | ValueKind::Iterable => {
            value.try_iter().into_iter().flatten().flat_map(|item| words(&item)).collect()
        }
        ValueKind::Bool => vec![value.is_true().to_string()],
        ValueKind::Undefined => vec![],
        _ => vec![value.to_string()],
    }
}

fn template_problem(error: minijinja::Error) -> Problem {
    let cause = error.detail().map_or_else(|| error.kind().to_string(), |detail| format!("{}: {detail}", error.kind()));
    Problem::new(format!("cannot fill in the parameters: {cause}"))
        .help("write a placeholder as {{ name }}; keep other braces as text with {% raw %}…{% endraw %}")
}
