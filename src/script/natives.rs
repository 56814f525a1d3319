//! Gives Rust functions to Lua.

use std::sync::Arc;

use mlua::{Error, FromLuaMulti, IntoLuaMulti, Lua, MultiValue, Table};

use super::errors::explain;
use super::meter::{self, Meter};
use crate::plugin::{self, Host};

/// The Rust functions of one VM, by dotted name. The prelude builds `nac` from them.
///
/// Each takes first whether it may yield, and returns whether it worked and then its result or error. The prelude
/// raises that error, so that scripts catch a plain string that points at their own line.
pub struct Natives<'a> {
    lua: &'a Lua,
    pub table: Table,
    pub meter: &'a Arc<Meter>,
}

impl<'a> Natives<'a> {
    pub fn new(lua: &'a Lua, meter: &'a Arc<Meter>) -> mlua::Result<Self> {
        Ok(Self { lua, table: lua.create_table()?, meter })
    }

    /// Adds a function that never waits.
    pub fn immediate<A: FromLuaMulti, R: IntoLuaMulti>(
        &self,
        name: &str,
        function: impl Fn(&Lua, A) -> mlua::Result<R> + Send + 'static,
    ) -> mlua::Result<()> {
        let native = move |lua: &Lua, (_, arguments): (bool, MultiValue)| {
            outcome(lua, lua.unpack_multi(arguments).and_then(|arguments| function(lua, arguments)))
        };
        self.table.raw_set(name, self.lua.create_function(native)?)
    }

    /// Adds a function that waits on the world, and looks like any other to a script.
    pub fn waiting<A, R, F>(
        &self,
        name: &str,
        function: impl Fn(Host, A) -> F + Clone + Send + 'static,
    ) -> mlua::Result<()>
    where
        A: FromLuaMulti + Send + 'static,
        R: IntoLuaMulti + Send,
        F: Future<Output = Result<R, plugin::Error>> + Send,
    {
        let meter = self.meter.clone();
        let native = move |lua: Lua, (may_yield, arguments): (bool, MultiValue)| {
            let function = function.clone();
            let meter = meter.clone();
            let arguments = lua.unpack_multi(arguments);
            let result = async move {
                let call = meter.call();
                let work = call.abandoned.run_until_cancelled(function(call.host()?.clone(), arguments?));
                // Lua cannot yield inside `gsub`, `sort`, an iterator or a script's own coroutine.
                let done = if may_yield {
                    work.await
                } else {
                    meter.charge(None, || tokio::runtime::Handle::current().block_on(work))
                };
                done.ok_or_else(|| Error::runtime(meter::ABANDONED))?.map_err(Error::runtime)
            };
            async move { outcome(&lua, result.await) }
        };
        self.table.raw_set(name, self.lua.create_async_function(native)?)
    }
}

fn outcome(lua: &Lua, result: mlua::Result<impl IntoLuaMulti>) -> mlua::Result<(bool, MultiValue)> {
    match result {
        Ok(value) => Ok((true, value.into_lua_multi(lua)?)),
        Err(error @ Error::MemoryError(_)) => Err(error),
        Err(error) => Ok((false, explain(&error).into_lua_multi(lua)?)),
    }
}
