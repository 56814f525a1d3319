//! Gives each parameter its one value: the caller's, or else that of the topmost `with`, or else the topmost default.
//!
//! Text from a file may use other parameters; text from the caller is never looked into.

use std::collections::{BTreeMap, HashSet};

use indexmap::IndexMap;
use serde_json::Value;

use super::declared::{Declared, Key, declared};
use super::fill::{self, Language, Values};
use super::layer::Layer;
use super::param::{Param, ParamType, as_text, variable};
use crate::problem::Problem;
use crate::text;
use crate::yaml::Literal;

/// The parameters of a job, with their values.
pub(super) struct Binding<'l> {
    pub declared: IndexMap<String, Declared<'l>>,
    /// What the caller gave.
    pub given: BTreeMap<String, Vec<&'l str>>,
    /// The values as placeholders get them.
    pub values: Values,
    /// The values as the job stores them.
    pub params: BTreeMap<String, Value>,
    /// The parameters that wait for another's value.
    waiting: Vec<String>,
}

impl<'l> Binding<'l> {
    pub fn new(layers: &'l [Layer], arguments: &'l [(String, String)]) -> Result<Self, Problem> {
        let declared = declared(layers)?;
        let undeclared = undeclared_keys(layers);
        let mut unknown: Vec<_> = undeclared.iter().map(|key| key.name.value.as_str()).collect();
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
            let wanted_at = |name: &&str| key_under_with(layers, name).unwrap_or(declared[*name].key);
            return Err(match undeclared.first().copied().or(missing.first().map(wanted_at)) {
                Some(key) => key.blame(problem),
                None => problem,
            });
        }
        let names: Vec<_> = declared.keys().cloned().collect();
        let mut binding = Self { declared, given, values: Values::default(), params: BTreeMap::new(), waiting: vec![] };
        for name in &names {
            binding.bind(name)?;
        }
        Ok(binding)
    }

    fn bind(&mut self, name: &str) -> Result<(), Problem> {
        let Some(known) = self.declared.get(name).filter(|_| !self.params.contains_key(name)) else { return Ok(()) };
        let param = known.param.clone();
        let key = known.key;
        let value = match (self.given.get(name), known.written) {
            (Some(texts), _) if param.kind == ParamType::List => {
                param.value(texts.iter().flat_map(|text| items(text)).collect())
            }
            (Some(texts), _) => param.value(texts.last().map(|text| text.to_string()).into_iter().collect()),
            (None, Some((layer, literal))) => {
                let blame = layer.blame(literal.spelled.first().unwrap_or(key.name).position);
                self.texts(&param, layer, literal).and_then(|texts| param.value(texts)).map_err(blame)
            }
            (None, None) => param.value(Vec::new()),
        };
        let value = value.map_err(|problem| key.blame(problem))?;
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
                for used in fill::names_used(&text.value)? {
                    self.bind(&used)?;
                }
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
        Ok(items) => items.iter().map(as_text).collect(),
        Err(_) => text.lines().map(str::trim).filter(|line| !line.is_empty()).map(String::from).collect(),
    }
}

/// The keys under `with` that no layer before theirs declares.
fn undeclared_keys(layers: &[Layer]) -> Vec<Key<'_>> {
    let mut known = HashSet::new();
    let mut undeclared = Vec::new();
    for layer in layers {
        for name in layer.file.with.keys() {
            if !known.contains(&name.value) {
                undeclared.push(Key { layer, name });
            }
        }
        known.extend(layer.file.params.iter().flatten().map(|(name, _)| &name.value));
    }
    undeclared
}

/// The topmost key under `with` that names the parameter `wanted`.
fn key_under_with<'l>(layers: &'l [Layer], wanted: &str) -> Option<Key<'l>> {
    layers.iter().rev().find_map(|layer| {
        let name = layer.file.with.keys().find(|name| name.value == wanted)?;
        Some(Key { layer, name })
    })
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
    let mut help = String::from(if all.is_empty() {
        "there are no parameters to give; a file declares its own under `params`"
    } else {
        "give values with `-p KEY=VALUE`, or under `with` in a job that extends this one:"
    });
    for known in all.values() {
        help += &format!("\n  {}", known.param);
    }
    Problem::new(faults.join(", ")).help(help)
}
