//! One Luau VM: making it, and calling into it.

use std::future::poll_fn;
use std::pin::pin;
use std::sync::{Arc, LazyLock};

use mlua::chunk::{ChunkMode, Compiler};
use mlua::{Error, Function, Lua, LuaOptions, LuaSerdeExt, StdLib, VmState};
use serde_json::Value;

use super::errors::{OWN, report, root};
use super::meter::{self, Call, Meter};
use super::natives::Natives;
use super::registry::Registry;
use super::scripts::Scripts;
use super::value::Json;
use super::{api, register};

type Bytecode = LazyLock<mlua::Result<Vec<u8>>>;
static PRELUDE: Bytecode = LazyLock::new(|| Compiler::new().compile(include_str!("prelude.lua")));
static TESTING: Bytecode = LazyLock::new(|| Compiler::new().compile(include_str!("testing.lua")));

/// A VM in which the scripts have run.
pub struct Vm {
    pub registry: Arc<Registry>,
    meter: Arc<Meter>,
    /// The prelude's way in to a registered function.
    enter: Function,
    lua: Lua,
}

impl Vm {
    pub fn start(scripts: &Arc<Scripts>, meter: Arc<Meter>) -> Result<Self, String> {
        let vm =
            meter.charge(Some(Call::new(None)), || Self::build(scripts, &meter)).map_err(|error| report(&error))?;
        if scripts.declared.get().is_some_and(|declared| *declared != vm.registry.declared()) {
            return Err("the scripts registered other things than when the job loaded; \
                        what they register must not depend on the time or on chance"
                .into());
        }
        Ok(vm)
    }

    fn build(scripts: &Arc<Scripts>, meter: &Arc<Meter>) -> mlua::Result<Self> {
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

        let natives = Natives::new(&lua, meter)?;
        let registry = Arc::default();
        register::install(&natives, scripts, &registry)?;
        api::install(&natives, scripts)?;

        let load = |bytecode: &mlua::Result<Vec<u8>>| {
            lua.load(bytecode.as_deref().map_err(Error::clone)?)
                .set_name(OWN)
                .set_mode(ChunkMode::Binary)
                .into_function()
        };
        let mut testing = None;
        if let Some(install) = &scripts.install_test_api {
            install(&natives, scripts, &registry)?;
            testing = Some(load(&TESTING)?);
        }
        let arguments = (&natives.table, api::constants(&lua, scripts)?, testing);
        let (run_scripts, enter): (Function, Function) = load(&PRELUDE)?.call(arguments)?;
        run_scripts.call::<()>(scripts.paths.as_slice())?;
        Ok(Self { registry, meter: meter.clone(), enter, lua: lua.clone() })
    }

    /// Calls the function at `position` in the registry, and gives its first three results.
    pub async fn call(&self, position: usize, argument: Value, call: Arc<Call>) -> Result<[Value; 3], String> {
        let (function, sees) = self.registry.function(position).ok_or("the function is no longer registered")?;
        let result = {
            let mut running = pin!(self.enter.call_async((function, Json(argument), sees)));
            poll_fn(|context| self.meter.charge(Some(call.clone()), || running.as_mut().poll(context))).await
        };
        if call.abandoned.is_cancelled() {
            // A host function that it was waiting for is now Lua's garbage, and keeps its locks until it is collected.
            self.lua.gc_collect().map_err(|error| report(&error))?;
        }
        result.map(|(Json(first), Json(second), Json(third))| [first, second, third]).map_err(|error| {
            if matches!(root(&error), Error::MemoryError(_)) {
                self.meter.retire();
            }
            report(&error)
        })
    }
}
