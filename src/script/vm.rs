//! One Luau VM: making it, giving it functions, calling into it, and putting its errors into words.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};

use mlua::chunk::{ChunkMode, Compiler};
use mlua::{
    Error, FromLuaMulti, Function, IntoLuaMulti, Lua, LuaOptions, LuaSerdeExt, MultiValue, StdLib, Table, VmState,
};
use serde_json::Value;

use super::meter::{self, Call, Meter};
use super::program::Program;
use super::register::{self, Registry};
use super::value::Json;
use super::{api, testing};
use crate::plugin::{self, Host};

/// The line between an error's message and its frames.
pub const TRACEBACK: &str = "stack traceback:";
/// What nac's own Lua is called in tracebacks, from which its frames are left out.
const OWN: &str = "=[nac]";

type Bytecode = LazyLock<mlua::Result<Vec<u8>>>;
static PRELUDE: Bytecode = LazyLock::new(|| Compiler::new().compile(include_str!("prelude.lua")));
static TESTING: Bytecode = LazyLock::new(|| Compiler::new().compile(include_str!("testing.lua")));

/// A VM in which the scripts have run.
pub struct Vm {
    pub registry: Arc<Registry>,
    meter: Arc<Meter>,
    /// The prelude's way in to a registered function.
    enter: Function,
    _lua: Lua,
}

impl Vm {
    pub fn start(program: &Arc<Program>, meter: Arc<Meter>) -> Result<Self, String> {
        let vm =
            meter.charge(Some(Call::new(None)), || Self::build(program, &meter)).map_err(|error| report(&error))?;
        if program.declared.get().is_some_and(|declared| *declared != vm.registry.declared()) {
            return Err("the scripts registered other things than when the job loaded; \
                        what they register must not depend on the time or on chance"
                .into());
        }
        Ok(vm)
    }

    fn build(program: &Arc<Program>, meter: &Arc<Meter>) -> mlua::Result<Self> {
        let lua = Lua::new_with(StdLib::ALL_SAFE, LuaOptions::new().thread_pool_size(4))?;
        lua.set_memory_limit(meter::MEMORY)?;
        // mlua locks the metatable that marks lists, which would make `table.clone` and `table.freeze` refuse them.
        lua.array_metatable().raw_remove("__metatable")?;
        lua.array_metatable().set_readonly(true);
        let metered = meter.clone();
        lua.set_interrupt(move |lua| match metered.check() {
            Ok(()) => Ok(VmState::Continue),
            Err(why) => Err(Error::runtime(lua.traceback(Some(&why), 0)?.to_string_lossy())),
        });

        let natives = Natives { lua: &lua, table: lua.create_table()?, meter };
        let registry = Arc::default();
        register::install(&natives, program, &registry)?;
        api::install(&natives, program)?;

        let own = |bytecode: &mlua::Result<Vec<u8>>| {
            lua.load(bytecode.as_deref().map_err(Error::clone)?)
                .set_name(OWN)
                .set_mode(ChunkMode::Binary)
                .into_function()
        };
        let testing = program.stage.as_ref().map(|stage| {
            testing::install(&natives, program, &registry, stage)?;
            own(&TESTING)
        });
        let arguments = (&natives.table, api::constants(&lua, program)?, testing.transpose()?);
        let (run_scripts, enter): (Function, Function) = own(&PRELUDE)?.call(arguments)?;
        run_scripts.call::<()>(program.scripts.as_slice())?;
        Ok(Self { registry, meter: meter.clone(), enter, _lua: lua.clone() })
    }

    /// Calls the function at `position` in the registry, and gives its first three results.
    pub async fn call(&self, position: usize, argument: Value, call: Arc<Call>) -> Result<[Value; 3], String> {
        let (function, sees) = self.registry.function(position).ok_or("the function is no longer registered")?;
        let mut running = pin!(self.enter.call_async((function, Json(argument), sees)));
        let result = poll_fn(|context| self.meter.charge(Some(call.clone()), || running.as_mut().poll(context))).await;
        result.map(|(Json(first), Json(second), Json(third))| [first, second, third]).map_err(|error| {
            if matches!(root(&error), Error::MemoryError(_)) {
                self.meter.spend();
            }
            report(&error)
        })
    }
}

/// The Rust functions of one VM, by dotted name. The prelude builds `nac` from them.
///
/// Each takes first whether it may yield, and returns whether it worked and then its result or error. The prelude
/// raises that error, so that scripts catch a plain string that points at their own line.
pub struct Natives<'a> {
    lua: &'a Lua,
    table: Table,
    pub meter: &'a Arc<Meter>,
}

impl Natives<'_> {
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
                let done = match may_yield {
                    true => work.await,
                    false => meter.charge(None, || tokio::runtime::Handle::current().block_on(work)),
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

fn root(error: &Error) -> &Error {
    match error {
        Error::CallbackError { cause, .. } => root(cause),
        _ => error,
    }
}

/// What went wrong, without mlua's own words around it.
pub fn explain(error: &Error) -> String {
    match root(error) {
        Error::RuntimeError(message) => message.clone(),
        Error::MemoryError(_) => meter::out_of_memory(),
        Error::FromLuaConversionError { from, to, .. } => {
            let wanted = match to.as_str() {
                "f64" | "i64" | "usize" => "number".into(),
                "Vec" => "list".into(),
                name => name.to_lowercase(),
            };
            format!("expected a {wanted}, got {}", if *from == "integer" { "number" } else { from })
        }
        other => other.to_string(),
    }
}

/// An error with the frames of its traceback that are in scripts.
fn report(error: &Error) -> String {
    let message = explain(error);
    let (message, frames) = match error {
        Error::CallbackError { traceback, .. } => (message.as_str(), traceback.as_str()),
        _ => message.rsplit_once(TRACEBACK).unwrap_or((&message, "")),
    };
    let message = message.trim_end();
    // An error that a built-in function raises through the prelude carries the prelude's line.
    let message =
        message.strip_prefix(&OWN[1..]).and_then(|rest| rest.split_once(' ')).map_or(message, |(_, rest)| rest);
    let scripted =
        |frame: &&str| !frame.is_empty() && !["[", "__mlua", TRACEBACK].iter().any(|own| frame.starts_with(own));
    let frames: String = frames.lines().map(str::trim).filter(scripted).map(|frame| format!("\n  {frame}")).collect();
    if frames.is_empty() { message.into() } else { format!("{message}\n{TRACEBACK}{frames}") }
}
