//! The parameters that a job's layers declare. All layers share one set of names.

use indexmap::IndexMap;
use serde_json::Value;

use super::amounts::bad;
use super::fill;
use super::layer::Layer;
use super::param::{Param, ParamType};
use super::written::Text;
use crate::problem::Problem;
use crate::yaml::Literal;

/// A parameter, with the value that the files give it.
pub(super) struct Declared<'l> {
    pub param: Param,
    /// The topmost `with` or default, and the layer that has it.
    pub written: Option<(&'l Layer, &'l Literal)>,
    /// Where it is first declared.
    pub key: Key<'l>,
}

/// A parameter's name where a layer writes it, under `params` or `with`.
#[derive(Clone, Copy)]
pub(super) struct Key<'l> {
    pub layer: &'l Layer,
    pub name: &'l Text,
}

impl Key<'_> {
    /// Puts `problem` here, unless it has a place already.
    pub fn blame(self, problem: Problem) -> Problem {
        self.layer.blame(self.name.position)(problem)
    }
}

/// The parameters of `layers`. A later layer may change what an earlier one says of a parameter.
pub(super) fn declared(layers: &[Layer]) -> Result<IndexMap<String, Declared<'_>>, Problem> {
    let mut all = IndexMap::<String, Declared<'_>>::new();
    for layer in layers {
        for (name, entry) in layer.file.params.iter().flatten() {
            let key = Key { layer, name };
            if !fill::is_identifier(&name.value) {
                let problem = bad(&name.value, "a parameter's name", "use letters, digits and `_`");
                return Err(key.blame(problem));
            }
            let kind = entry.default.as_ref().map_or(ParamType::String, type_of);
            let param = Param { name: name.value.clone(), description: None, kind, default: None, choices: vec![] };
            let known = all.entry(name.value.clone()).or_insert(Declared { param, written: None, key });
            if let Some(kind) = entry.r#type {
                known.param.kind = kind;
            }
            if let Some(description) = &entry.description {
                known.param.description = Some(description.clone());
            }
            if let Some(choices) = &entry.choices {
                known.param.choices = choices.spelled.iter().map(|choice| choice.value.clone()).collect();
            }
            if let Some(default) = &entry.default {
                known.give(layer, default);
            }
        }
        for (name, value) in &layer.file.with {
            // Passing a parameter on under its own name changes nothing, since the name is shared.
            let passed_on = layer.is_template() && value.typed.as_str().and_then(fill::sole_name) == Some(&name.value);
            if passed_on || value.typed.is_null() {
                continue;
            }
            if let Some(known) = all.get_mut(&name.value) {
                known.give(layer, value);
            }
        }
    }
    Ok(all)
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
