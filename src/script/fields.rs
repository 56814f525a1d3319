//! Tables of named options, read strictly: a mistyped name is an error, not a default.

use std::time::Duration;

use mlua::{Error, FromLua, Lua, Table, Value};

use super::errors::explain;
use crate::text;

/// The options of one call.
pub struct Fields<'a> {
    lua: &'a Lua,
    table: Option<Table>,
}

impl<'a> Fields<'a> {
    /// Refuses a table with any field that is not `known`.
    pub fn new(lua: &'a Lua, table: Option<Table>, known: &[&str]) -> mlua::Result<Self> {
        for pair in table.iter().flat_map(Table::pairs::<Value, Value>) {
            let name = pair?.0.to_string()?;
            if !known.contains(&name.as_str()) {
                return Err(Error::runtime(unknown("field", &name, known)));
            }
        }
        Ok(Self { lua, table })
    }

    pub fn optional<T: FromLua>(&self, name: &str) -> mlua::Result<Option<T>> {
        let Some(table) = &self.table else { return Ok(None) };
        let read = self.lua.unpack(table.get(name)?);
        read.map_err(|error| Error::runtime(format!("field `{name}`: {}", explain(&error))))
    }

    pub fn required<T: FromLua>(&self, name: &str) -> mlua::Result<T> {
        self.optional(name)?.ok_or_else(|| Error::runtime(format!("the field `{name}` is missing")))
    }

    /// A switch that is off unless it is `true`. Lua would take even "false" for on.
    pub fn flag(&self, name: &str) -> mlua::Result<bool> {
        let value = self.optional(name)?.unwrap_or(Value::Boolean(false));
        value.as_boolean().ok_or_else(|| Error::runtime(format!("the field `{name}` must be true or false")))
    }

    /// The field `timeout`, in seconds.
    pub fn timeout(&self, default: Duration) -> mlua::Result<Duration> {
        const YEAR: f64 = 365.0 * 86_400.0;
        match self.optional::<f64>("timeout")? {
            None => Ok(default),
            Some(seconds) if seconds > 0.0 => Ok(Duration::from_secs_f64(seconds.min(YEAR))),
            Some(_) => Err(Error::runtime("the field `timeout` must be a number of seconds above 0")),
        }
    }
}

/// The message for a name that is not among the `known` ones.
pub fn unknown(what: &str, name: &str, known: &[&str]) -> String {
    format!("unknown {what} `{name}`; {}", text::suggest(name, known.iter().copied()))
}
