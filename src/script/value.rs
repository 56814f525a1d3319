//! How values cross between JSON and Lua.
//!
//! A list keeps a mark, so that it is still a list when it is empty; any other empty table is an object. Null is
//! `nac.null`. Bytes that are not UTF-8 become U+FFFD. What JSON cannot hold is an error, never dropped.

use mlua::{FromLua, IntoLua, Lua, LuaSerdeExt, Table, Value as LuaValue};
use serde_json::{Map, Number, Value};

/// Deeper tables all but surely contain themselves.
const DEPTH: usize = 100;
/// Tables that share parts can stand for far more than the VM holds.
const SIZE: usize = 128 << 20;

/// JSON on its way into or out of Lua.
pub struct Json(pub Value);

impl IntoLua for Json {
    fn into_lua(self, lua: &Lua) -> mlua::Result<LuaValue> {
        lua.to_value(&self.0)
    }
}

impl FromLua for Json {
    fn from_lua(value: LuaValue, lua: &Lua) -> mlua::Result<Self> {
        Encoder { list_mark: lua.array_metatable(), room: SIZE }.value(value, 0).map(Json)
    }
}

/// `value` without the fields that are null, for arguments and events: there, `args.x or default` must work.
pub fn without_nulls(value: Value) -> Value {
    match value {
        Value::Object(fields) => fields
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .map(|(name, value)| (name, without_nulls(value)))
            .collect(),
        Value::Array(items) => items.into_iter().map(without_nulls).collect(),
        other => other,
    }
}

/// Lua cannot tell an empty list from an empty map, so where a list is wanted `{}` is one.
pub fn as_list(value: &mut Value) {
    if value.as_object().is_some_and(Map::is_empty) {
        *value = Value::Array(vec![]);
    }
}

/// A string as it is, and anything else as JSON.
pub fn as_text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        other => other.to_string(),
    }
}

struct Encoder {
    list_mark: Table,
    room: usize,
}

impl Encoder {
    fn value(&mut self, value: LuaValue, depth: usize) -> mlua::Result<Value> {
        let size = size_of::<Value>() + value.as_string().map_or(0, |text| text.as_bytes().len());
        self.room = self.room.checked_sub(size).ok_or_else(|| refusal(format!("over {} MB", SIZE >> 20)))?;
        Ok(match value {
            LuaValue::Boolean(flag) => flag.into(),
            LuaValue::Integer(number) => number.into(),
            LuaValue::Number(number) => Number::from_f64(number).ok_or_else(|| refusal(number))?.into(),
            LuaValue::String(text) => text.to_string_lossy().into(),
            LuaValue::Table(_) if depth == DEPTH => {
                return Err(refusal(format!("a table that contains itself or is over {DEPTH} deep")));
            }
            LuaValue::Table(table) => self.table(&table, depth + 1)?,
            nothing if nothing.is_nil() || nothing.is_null() => Value::Null,
            other => return Err(refusal(format!("a {}", other.type_name()))),
        })
    }

    fn table(&mut self, table: &Table, depth: usize) -> mlua::Result<Value> {
        let mut items = vec![];
        let mut fields = vec![];
        table.for_each(|key: LuaValue, value: LuaValue| {
            match (self.value(key, depth)?, self.value(value, depth)?) {
                (Value::String(name), value) => fields.push((name, value)),
                (index, value) => items.push((index.as_u64().unwrap_or(0), value)),
            }
            Ok(())
        })?;
        // Lua's own order changes from one VM to the next, which would spoil prompt caches and replays.
        items.sort_by_key(|(index, _)| *index);
        fields.sort_by(|a, b| a.0.cmp(&b.0));
        if items.is_empty() && (!fields.is_empty() || table.metatable().as_ref() != Some(&self.list_mark)) {
            return Ok(fields.into_iter().collect());
        }
        if !fields.is_empty() {
            return Err(refusal("a table that has both list items and named fields"));
        }
        if !items.iter().map(|(index, _)| *index).eq(1..=items.len() as u64) {
            return Err(refusal("a list with a gap (an item is nil) or with keys other than 1, 2, 3 and so on"));
        }
        Ok(items.into_iter().map(|(_, value)| value).collect())
    }
}

fn refusal(what: impl std::fmt::Display) -> mlua::Error {
    mlua::Error::runtime(format!("{what} cannot be passed on as data"))
}
