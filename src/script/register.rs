//! `nac.tool`, `nac.on`, `nac.check` and `nac.test`: what a script declares, checked as it does so.

use std::sync::Arc;

use mlua::{Error, Function, MultiValue, Table, Value};
use serde_json::json;

use super::fields::Fields;
use super::hook_point::HookPoint;
use super::natives::Natives;
use super::registry::{Declared, Registry};
use super::scripts::Scripts;
use super::tool_schema::{full_schema, short_schema};
use super::value::Json;
use crate::message::ToolSpec;

/// Adds the functions that register.
pub fn install(natives: &Natives, scripts: &Arc<Scripts>, registry: &Arc<Registry>) -> mlua::Result<()> {
    let adder = || {
        let scripts = scripts.clone();
        let registry = registry.clone();
        move |declared, function| registry.add(&scripts.taken, declared, function)
    };
    let add = adder();
    let first_vm = scripts.declared.get().is_none();
    natives.immediate("tool", move |lua, table: Table| {
        let fields = Fields::new(lua, Some(table), &["name", "description", "params", "schema", "read_only", "run"])?;
        let spec = spec(&fields)?;
        if first_vm
            && fields.optional::<Table>("schema")?.is_some()
            && let Err(fault) = crate::schema::Schema::new(&spec.schema)
        {
            return Err(Error::runtime(format!("`schema` is no valid JSON Schema: {fault}")));
        }
        add(Declared::Tool { spec, read_only: fields.flag("read_only")? }, fields.required("run")?)
    })?;
    let add = adder();
    natives.immediate("on", move |_, (name, function): (String, Function)| {
        add(Declared::Hook(HookPoint::named(&name).map_err(Error::runtime)?), function)
    })?;
    let add = adder();
    natives.immediate("check", move |lua, arguments: MultiValue| {
        let Some(table) = arguments.front().and_then(Value::as_table) else {
            let (name, function) = lua.unpack_multi(arguments)?;
            return add(Declared::Check { name, description: None }, function);
        };
        let fields = Fields::new(lua, Some(table.clone()), &["name", "description", "run"])?;
        let check = Declared::Check { name: fields.required("name")?, description: fields.optional("description")? };
        add(check, fields.required("run")?)
    })?;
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
