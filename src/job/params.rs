//! Parameters: what the layers declare, and the one value that each gets.
//!
//! All layers share one set of names. A value comes from the caller, or else from the topmost `with`, or else from the
//! topmost default. Text from a file may use other parameters; text from the caller is never looked into.

use std::collections::{BTreeMap, HashSet};
use std::fmt::{self, Write};
use std::path::Path;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::amounts::{bad, switch};
use super::fill::{self, Language, Values};
use super::layers::Layer;
use super::written::Text;
use super::{Job, files};
use crate::problem::Problem;
use crate::yaml::Literal;
use crate::{disk, text};

/// The most bytes in a value, which must fit in an environment variable.
const LARGEST: usize = 120_000;

/// What a parameter holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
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

/// A parameter as it is declared.
#[derive(Debug, Clone, PartialEq, Serialize)]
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

impl fmt::Display for Param {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let kind = match self.choices.as_slice() {
            [] => format!("{:?}", self.kind).to_lowercase(),
            choices => choices.join(" | "),
        };
        let default = self.default.as_ref().map_or("required".into(), |value| format!("default {value}"));
        write!(out, "{} ({kind}, {})", self.name, text::preview(&default, 70))?;
        self.description.iter().try_for_each(|description| write!(out, ": {}", text::preview(description, 300)))
    }
}

impl Job {
    /// The parameters as the variables that commands get: `NAC_PARAM_NAME`, with a line for each item of a list.
    pub fn param_variables(&self) -> BTreeMap<String, String> {
        self.params.iter().map(|(name, value)| (variable(name), plain(value))).collect()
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
            disk::decode(&path, &disk::read_bytes(&path, files::LARGEST).map_err(help)?)?.trim_end_matches('\n').into()
        }
        unescaped => unescaped.unwrap_or(value).into(),
    };
    Ok((key.trim().into(), value))
}

pub(super) fn variable(name: &str) -> String {
    format!("NAC_PARAM_{}", name.to_ascii_uppercase().replace('-', "_"))
}

pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join("\n"),
        other => other.to_string(),
    }
}

/// A parameter, with the value that the files give it.
pub(super) struct Declared<'l> {
    pub param: Param,
    pub written: Option<(&'l Layer, &'l Literal)>,
    at: (&'l Layer, &'l Text),
}

/// The parameters of `layers`. A later layer may change what an earlier one says of a parameter.
pub(super) fn declared(layers: &[Layer]) -> Result<IndexMap<String, Declared<'_>>, Problem> {
    let mut all = IndexMap::<String, Declared<'_>>::new();
    for layer in layers {
        for (name, entry) in layer.file.params.iter().flatten() {
            if !fill::is_identifier(&name.value) {
                let problem = bad(&name.value, "a parameter's name", "use letters, digits and `_`");
                return Err(layer.blame(name.position)(problem));
            }
            let kind = entry.default.as_ref().map_or(ParamType::String, type_of);
            let param = Param { name: name.value.clone(), description: None, kind, default: None, choices: vec![] };
            let known = all.entry(name.value.clone()).or_insert(Declared { param, written: None, at: (layer, name) });
            known.param.kind = entry.r#type.unwrap_or(known.param.kind);
            known.param.description = entry.description.clone().or(known.param.description.take());
            if let Some(choices) = &entry.choices {
                known.param.choices = choices.spelled.iter().map(|choice| choice.value.clone()).collect();
            }
            entry.default.iter().for_each(|default| known.give(layer, default));
        }
        for (name, value) in &layer.file.with {
            // Passing a parameter on under its own name changes nothing, since the name is shared.
            let passed_on = layer.is_template() && value.typed.as_str().and_then(fill::sole_name) == Some(&name.value);
            match all.get_mut(&name.value) {
                Some(known) if !passed_on && !value.typed.is_null() => known.give(layer, value),
                _ => {}
            }
        }
    }
    Ok(all)
}

/// The names under `with` that no layer before theirs declares.
fn strays(layers: &[Layer]) -> Vec<(&Layer, &Text)> {
    let mut known = HashSet::new();
    let mut strays = Vec::new();
    for layer in layers {
        strays.extend(layer.file.with.keys().filter(|name| !known.contains(&name.value)).map(|name| (layer, name)));
        known.extend(layer.file.params.iter().flatten().map(|(name, _)| &name.value));
    }
    strays
}

impl<'l> Declared<'l> {
    fn give(&mut self, layer: &'l Layer, value: &'l Literal) {
        self.written = Some((layer, value));
        self.param.default = Some(match (self.param.kind, value.spelled.as_slice()) {
            (ParamType::String | ParamType::Command, [text]) => text.value.as_str().into(),
            _ => value.typed.clone(),
        });
    }
}

/// The type that a default shows. A number that would not keep its spelling, such as `3.10`, is text.
fn type_of(default: &Literal) -> ParamType {
    match &default.typed {
        Value::Array(_) => ParamType::List,
        Value::Bool(_) => ParamType::Boolean,
        Value::Number(number) if default.spelled[0].value == number.to_string() => ParamType::Number,
        _ => ParamType::String,
    }
}

/// One problem for all the `unknown` and `missing` parameters.
fn mismatch(unknown: &[&str], missing: &[&str], all: &IndexMap<String, Declared<'_>>) -> Problem {
    let mut faults = Vec::new();
    for name in unknown {
        let nearest = text::nearest(name, all.keys().map(String::as_str));
        let hint = nearest.map(|nearest| format!(" (did you mean `{nearest}`?)")).unwrap_or_default();
        faults.push(format!("unknown parameter `{}`{hint}", text::preview(name, 60)));
    }
    faults.extend(missing.iter().map(|name| format!("missing parameter `{name}`")));
    let mut help = String::from(match all.is_empty() {
        true => "there are no parameters to give; a file declares its own under `params`",
        false => "give values with `-p KEY=VALUE`, or under `with` in a job that extends this one:",
    });
    for known in all.values() {
        let _ = write!(help, "\n  {}", known.param);
    }
    Problem::new(faults.join(", ")).help(help)
}

/// Gives every parameter its value.
pub(super) struct Binding<'l> {
    pub declared: IndexMap<String, Declared<'l>>,
    /// What the caller gave.
    pub given: BTreeMap<String, Vec<&'l str>>,
    pub values: Values,
    pub params: BTreeMap<String, Value>,
    /// The parameters that wait for another's value.
    waiting: Vec<String>,
}

impl<'l> Binding<'l> {
    pub fn new(layers: &'l [Layer], arguments: &'l [(String, String)]) -> Result<Self, Problem> {
        let declared = declared(layers)?;
        let strays = strays(layers);
        let mut unknown: Vec<_> = strays.iter().map(|(_, name)| name.value.as_str()).collect();
        let mut given = BTreeMap::<_, Vec<_>>::new();
        for (key, value) in arguments {
            match declared.keys().find(|name| variable(name) == variable(key)) {
                Some(name) => given.entry(name.clone()).or_default().push(value.as_str()),
                None => unknown.push(key.as_str()),
            }
        }
        // An empty value is most often a shell variable that was not set.
        let has = |name: &str| given.get(name).is_some_and(|texts| texts.iter().any(|text| !text.trim().is_empty()));
        let missing = declared.iter().filter(|(name, known)| known.written.is_none() && !has(name));
        let missing: Vec<_> = missing.map(|(name, _)| name.as_str()).collect();
        if !unknown.is_empty() || !missing.is_empty() {
            let problem = mismatch(&unknown, &missing, &declared);
            // A key that was left empty under `with` is nearer to the user than the template that declares it.
            let keys = || layers.iter().rev().flat_map(|layer| layer.file.with.keys().map(move |key| (layer, key)));
            let wanted_at = |name: &&str| keys().find(|(_, key)| key.value == *name).unwrap_or(declared[*name].at);
            let place = strays.first().copied().or(missing.first().map(wanted_at));
            return Err(place.into_iter().fold(problem, |problem, (layer, name)| layer.blame(name.position)(problem)));
        }
        let names: Vec<_> = declared.keys().cloned().collect();
        let mut binding = Self { declared, given, values: Values::default(), params: BTreeMap::new(), waiting: vec![] };
        names.iter().try_for_each(|name| binding.bind(name))?;
        Ok(binding)
    }

    fn bind(&mut self, name: &str) -> Result<(), Problem> {
        let Some(known) = self.declared.get(name).filter(|_| !self.params.contains_key(name)) else { return Ok(()) };
        let param = known.param.clone();
        let at = known.at;
        let value = match (self.given.get(name), known.written) {
            (Some(texts), _) if param.kind == ParamType::List => {
                param.value(texts.iter().flat_map(|text| items(text)).collect())
            }
            (Some(texts), _) => param.value(texts.last().map(|text| text.to_string()).into_iter().collect()),
            (None, Some((layer, literal))) => {
                let blame = layer.blame(literal.spelled.first().unwrap_or(at.1).position);
                self.texts(&param, layer, literal).and_then(|texts| param.value(texts)).map_err(blame)
            }
            (None, None) => param.value(Vec::new()),
        };
        let value = value.map_err(at.0.blame(at.1.position))?;
        self.values.insert(name, param.kind, &value);
        self.params.insert(name.into(), value);
        Ok(())
    }

    /// What a file gives `param`, with the parameters that it uses filled in.
    fn texts(&mut self, param: &Param, layer: &Layer, literal: &Literal) -> Result<Vec<String>, Problem> {
        if self.waiting.contains(&param.name) || self.waiting.len() > 100 {
            let circle = format!("parameters wait for each other: {} → {}", self.waiting.join(" → "), param.name);
            return Err(Problem::new(circle).help("a job and its bases share one set of names, so rename one"));
        }
        self.waiting.push(param.name.clone());
        let mut texts = Vec::new();
        for text in &literal.spelled {
            if layer.is_template() && fill::has_placeholders(&text.value) {
                fill::names_in(&text.value)?.iter().try_for_each(|used| self.bind(used))?;
            }
            match param.kind {
                ParamType::Command => texts.push(layer.fill(text, &self.values, Language::Shell)?),
                ParamType::List => texts.extend(layer.fill_many(text, &self.values, Language::Prose)?),
                _ => texts.push(layer.fill(text, &self.values, Language::Prose)?),
            }
        }
        self.waiting.pop();
        let one_text = literal.typed.as_str().is_some_and(|text| fill::sole_name(text).is_none());
        if !one_text || param.kind != ParamType::List {
            return Ok(texts);
        }
        if texts.concat().starts_with('@') {
            let help = format!("pass `-p {}=@FILE`, or list the items here, each behind a `-`", param.name);
            return Err(Problem::new("`@FILE` is read only on the command line").help(help));
        }
        Ok(items(&texts.concat()))
    }
}

/// The items of a list given as one text: a JSON array, or a line for each.
fn items(text: &str) -> Vec<String> {
    match serde_json::from_str::<Vec<Value>>(text) {
        Ok(items) => items.iter().map(plain).collect(),
        Err(_) => text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect(),
    }
}

impl Param {
    /// The value that `texts` spell.
    fn value(&self, texts: Vec<String>) -> Result<Value, Problem> {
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
