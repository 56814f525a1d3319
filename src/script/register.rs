//! `nac.tool`, `nac.on`, `nac.check` and `nac.test`: what a script declares, checked as it does so.

use std::sync::Arc;

use mlua::{Error, Function, Table};
use parking_lot::Mutex;
use serde_json::{Map, Value, json};

use super::fields::{Fields, unknown};
use super::hooks::Point;
use super::program::Program;
use super::value::{Json, as_list};
use super::vm::Natives;
use crate::message::ToolSpec;

/// What a script said of one of its functions.
#[derive(Debug, Clone, PartialEq)]
pub enum Declared {
    Tool { spec: ToolSpec, read_only: bool },
    Hook(&'static Point),
    Check(String),
    Test(String),
}

impl Declared {
    /// What kind of thing it is and its name, where that must be unique.
    fn identity(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Tool { spec, .. } => Some(("tool", &spec.name)),
            Self::Check(name) => Some(("check", name)),
            Self::Test(name) => Some(("test", name)),
            Self::Hook(_) => None,
        }
    }
}

/// The functions that the scripts of one VM registered. Elsewhere, each is known by its position here.
#[derive(Default)]
pub struct Registry(Mutex<Vec<(Declared, Function)>>);

impl Registry {
    pub fn declared(&self) -> Vec<Declared> {
        self.0.lock().iter().map(|(declared, _)| declared.clone()).collect()
    }

    /// The function at `position` and, if it is a hook, the fields of its event.
    pub fn function(&self, position: usize) -> Option<(Function, Option<&'static [&'static str]>)> {
        self.0.lock().get(position).map(|(declared, function)| match declared {
            Declared::Hook(point) => (function.clone(), Some(point.sees)),
            _ => (function.clone(), None),
        })
    }

    fn add(&self, program: &Program, declared: Declared, function: Function) -> mlua::Result<()> {
        let mut entries = self.0.lock();
        if let Some((kind, name)) = declared.identity() {
            if let Some((_, first)) = entries.iter().find(|(other, _)| other.identity() == Some((kind, name))) {
                let first = first.info();
                let place = format!("{}:{}", first.short_src.unwrap_or_default(), first.line_defined.unwrap_or(1));
                return Err(Error::runtime(format!("there is a {kind} `{name}` already, at {place}; rename one")));
            }
            if kind != "test" && program.taken.iter().any(|taken| taken == name) {
                return Err(Error::runtime(format!("the name `{name}` is built in; give this {kind} another")));
            }
        }
        entries.push((declared, function));
        Ok(())
    }
}

/// Adds the functions that register.
pub fn install(natives: &Natives, program: &Arc<Program>, registry: &Arc<Registry>) -> mlua::Result<()> {
    let adder = || {
        let program = program.clone();
        let registry = registry.clone();
        move |declared, function| registry.add(&program, declared, function)
    };
    let add = adder();
    let first_vm = program.declared.get().is_none();
    natives.immediate("tool", move |lua, table: Table| {
        let fields = Fields::new(lua, Some(table), &["name", "description", "params", "schema", "read_only", "run"])?;
        let spec = spec(&fields)?;
        if first_vm
            && fields.optional::<Table>("schema")?.is_some()
            && let Err(fault) = jsonschema::validator_for(&spec.schema)
        {
            return Err(Error::runtime(format!(
                "`schema` is no valid JSON Schema at {}: {fault}",
                fault.instance_path()
            )));
        }
        add(Declared::Tool { spec, read_only: fields.flag("read_only")? }, fields.required("run")?)
    })?;
    let add = adder();
    natives.immediate("on", move |_, (name, function): (String, Function)| {
        add(Declared::Hook(Point::named(&name).map_err(Error::runtime)?), function)
    })?;
    let add = adder();
    natives.immediate("check", move |_, (name, function): (String, Function)| add(Declared::Check(name), function))?;
    let add = adder();
    natives.immediate("test", move |_, (name, function): (String, Function)| add(Declared::Test(name), function))
}

fn spec(fields: &Fields) -> mlua::Result<ToolSpec> {
    let name: String = fields.required("name")?;
    if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c)) {
        return Err(Error::runtime(format!("`{name}` cannot name a tool; use up to 64 letters, digits, _ and -")));
    }
    let schema = match (fields.optional("params")?, fields.optional("schema")?) {
        (Some(_), Some(_)) => Err("give either `params` or `schema`, not both".into()),
        (None, Some(Json(schema))) => full_schema(schema),
        (Some(Json(params)), None) => short_schema(params),
        (None, None) => short_schema(json!({})),
    };
    Ok(ToolSpec::new(name, fields.required::<String>("description")?, schema.map_err(Error::runtime)?))
}

/// The schema of `params = { path = "string: the file", words = "string[]?" }`.
fn short_schema(params: Value) -> Result<Value, String> {
    const TYPES: &[&str] = &["string", "number", "integer", "boolean", "object", "array"];
    const FORM: &str = r#"write `params` as { name = "TYPE: description" }, with TYPE? for an optional one"#;
    let Value::Object(params) = params else { return Err(FORM.into()) };
    let mut properties = Map::new();
    let mut required = vec![];
    for (name, param) in params {
        let param = param.as_str().ok_or(FORM)?;
        let (kind, description) = param.split_once(':').unwrap_or((param, ""));
        let kind = kind.trim().strip_suffix('?').unwrap_or_else(|| {
            required.push(name.clone());
            kind.trim()
        });
        let item = kind.strip_suffix("[]");
        let mut property = match item.unwrap_or(kind) {
            "array" => json!({"type": "array", "items": {}}),
            known if TYPES.contains(&known) => json!({"type": known}),
            other => return Err(format!("parameter `{name}` has the {}", unknown("type", other, TYPES))),
        };
        if item.is_some() {
            property = json!({"type": "array", "items": property});
        }
        if !description.trim().is_empty() {
            property["description"] = description.trim().into();
        }
        properties.insert(name, property);
    }
    Ok(json!({"type": "object", "properties": properties, "required": required}))
}

fn full_schema(mut schema: Value) -> Result<Value, String> {
    let Some(keywords) = schema.as_object_mut() else { return Err("`schema` must be a table".into()) };
    if keywords.entry("type").or_insert("object".into()) != "object" {
        return Err(r#"a tool's arguments are an object, so its `schema` needs type = "object""#.into());
    }
    mend_required(&mut schema);
    Ok(schema)
}

/// Makes each `required = {}` the empty list that was meant.
fn mend_required(schema: &mut Value) {
    match schema {
        Value::Array(schemas) => schemas.iter_mut().for_each(mend_required),
        Value::Object(keywords) => keywords.iter_mut().for_each(|(keyword, value)| match (keyword.as_str(), value) {
            ("required", value) => as_list(value),
            ("properties", Value::Object(properties)) => properties.values_mut().for_each(mend_required),
            (_, value) => mend_required(value),
        }),
        _ => {}
    }
}
