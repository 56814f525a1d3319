//! The host functions. Whatever touches files or runs a command goes through the calling context's executor.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use mlua::chunk::ChunkMode;
use mlua::{BString, Error, FromLua, FromLuaMulti, IntoLua, Lua, LuaSerdeExt, LuaString, MultiValue, Table, UserData};
use mlua::{UserDataRef, Value as LuaValue, Variadic};
use serde_json::{Value, json};

use super::fields::Fields;
use super::http;
use super::natives::Natives;
use super::scripts::Scripts;
use super::value::{Json, as_text};
use crate::executor::{Command, Output};
use crate::thread::Change;
use crate::workspace::FileDiff;
use crate::{template, text, yaml};

/// How long a command may take unless the script says otherwise.
const EXEC_TIMEOUT: Duration = Duration::from_secs(600);
/// The lines that one call may log, so that a loop cannot flood the journal.
const LOG_LINES: usize = 1000;

/// The part of `nac` that is not functions.
pub fn constants(lua: &Lua, scripts: &Scripts) -> mlua::Result<Table> {
    let params = Table::from_lua(lua.to_value(&scripts.params)?, lua)?;
    // The prelude cannot freeze a list: `table.freeze` refuses the protected metatable that marks it as one.
    params.for_each(|_: LuaValue, value: LuaValue| {
        if let Some(list) = value.as_table() {
            list.set_readonly(true);
        }
        Ok(())
    })?;
    lua.create_table_from([("params", LuaValue::Table(params)), ("null", lua.null())])
}

pub fn install(natives: &Natives, scripts: &Arc<Scripts>) -> mlua::Result<()> {
    workspace(natives)?;
    session(natives)?;
    data(natives)?;
    language(natives, scripts)?;
    let shared = scripts.clone();
    natives.waiting("http", move |_, request: http::Request| {
        let scripts = shared.clone();
        async move { scripts.http.send(request).await }
    })?;
    let scripts = scripts.clone();
    natives.immediate("env", move |_, name: String| {
        let unnamed = || Error::runtime(format!("add {name} to the job's `sandbox.env` to let scripts read it"));
        scripts.env.get(&name).cloned().ok_or_else(unnamed)
    })
}

fn workspace(natives: &Natives) -> mlua::Result<()> {
    natives
        .waiting("exec", |host, Exec(command)| async move { Ok(ExecResult(host.executor().exec(command).await?)) })?;
    natives.waiting(
        "fs.read",
        |host, path: String| async move { Ok(BString::from(host.executor().read(&path).await?)) },
    )?;
    natives.waiting("fs.write", |host, (path, content): (String, BString)| async move {
        Ok(host.executor().write(&path, &content).await?)
    })?;
    natives.waiting("fs.exists", |host, path: String| async move { Ok(host.executor().exists(&path).await?) })?;
    natives.waiting("fs.glob", |host, (pattern, under): (String, Option<String>)| async move {
        Ok(Json(host.executor().glob(&pattern, under.as_deref()).await?.into()))
    })?;
    natives.waiting("fs.grep", |host, (pattern, under): (String, Option<String>)| async move {
        Ok(Json(json!(host.executor().grep(&pattern, under.as_deref()).await?)))
    })
}

/// A state value exactly as it was read, which Lua's numbers might not keep.
struct Snapshot(Value);

impl UserData for Snapshot {}

fn session(natives: &Natives) -> mlua::Result<()> {
    natives.waiting("ask", |host, Ask { prompt, light }| async move { host.services().ask(&prompt, light).await })?;
    natives.waiting("diff", |host, thread: Option<String>| async move {
        let as_data = |FileDiff { path, existed, exists, ignored, added, removed, patch, .. }| {
            let change = Change::of(existed, exists);
            json!({"path": path, "change": change, "ignored": ignored, "added": added, "removed": removed, "patch": patch})
        };
        Ok(Json(host.services().diff(thread.as_deref()).await?.into_iter().map(as_data).collect()))
    })?;
    natives.waiting("state.get", |host, key: String| async move { host.services().state(&key).map(unless_null) })?;
    natives.waiting("state.set", |host, (key, Json(new)): (String, Json)| async move {
        host.services().swap_state(&key, None, new).await.map(drop)
    })?;
    natives
        .waiting("private.snapshot", |host, key: String| async move { host.services().state(&key).map(Snapshot) })?;
    natives.immediate("private.thaw", |_, seen: UserDataRef<Snapshot>| Ok(unless_null(seen.0.clone())))?;
    natives.waiting("private.swap", |host, (key, seen, Json(new)): (String, UserDataRef<Snapshot>, Json)| {
        let seen = seen.0.clone();
        async move { host.services().swap_state(&key, Some(&seen), new).await }
    })?;

    let meter = natives.meter.clone();
    natives.immediate("log", move |lua, values: Variadic<LuaValue>| {
        let call = meter.call();
        // The top level runs again for each worker, so what it prints would only repeat.
        let Ok(host) = call.host() else { return Ok(()) };
        match call.logged.fetch_add(1, Ordering::Relaxed) {
            ..LOG_LINES => {
                let show = |value: &LuaValue| Json::from_lua(value.clone(), lua).map(|json| as_text(json.0));
                let words = values.iter().map(|value| show(value).or_else(|_| value.to_string()));
                host.services().log(&words.collect::<mlua::Result<Vec<_>>>()?.join(" "));
            }
            LOG_LINES => {
                host.services().log(&format!("[this call has logged {LOG_LINES} lines; the rest is left out]"))
            }
            _ => {}
        }
        Ok(())
    })
}

fn unless_null(value: Value) -> Option<Json> {
    (!value.is_null()).then_some(Json(value))
}

fn data(natives: &Natives) -> mlua::Result<()> {
    natives.immediate("json.decode", |_, text: LuaString| {
        serde_json::from_str(&crate::text::decode(&text.as_bytes()).text).map(Json).map_err(Error::runtime)
    })?;
    natives.immediate("json.encode", |lua, (Json(value), options): (Json, Option<Table>)| {
        let pretty = Fields::new(lua, options, &["pretty"])?.flag("pretty")?;
        Ok(if pretty { format!("{value:#}") } else { value.to_string() })
    })?;
    natives.immediate("list", |lua, items: Option<Table>| {
        let list = items.map_or_else(|| lua.create_table(), Ok)?;
        list.set_metatable(Some(lua.array_metatable()))?;
        Ok(list)
    })?;
    natives.immediate("yaml.decode", |_, text: LuaString| {
        yaml::parse(Path::new("text"), &text.to_string_lossy()).map(Json).map_err(Error::runtime)
    })?;
    natives.immediate("yaml.encode", |_, Json(value)| serde_yaml::to_string(&value).map_err(Error::runtime))?;
    natives.immediate("render", |_, (source, values): (LuaString, Option<Json>)| {
        let values = values.map_or(json!({}), |values| values.0);
        template::render(&source.to_string_lossy(), &values).map_err(Error::runtime)
    })
}

/// What the prelude needs for `require`, for suggestions, and for searches that take linear time.
fn language(natives: &Natives, scripts: &Arc<Scripts>) -> mlua::Result<()> {
    let shared = scripts.clone();
    natives.immediate("private.resolve", move |_, (from, name): (String, String)| {
        shared.resolve(&from, &name).map_err(Error::runtime)
    })?;
    let scripts = scripts.clone();
    natives.immediate("private.chunk", move |lua, (path, globals): (String, Table)| {
        let chunk = lua.load(scripts.bytecode(&path).map_err(Error::runtime)?).set_mode(ChunkMode::Binary);
        chunk.set_name(format!("={path}")).set_environment(globals).into_function()
    })?;
    natives.immediate("private.suggest", |_, (typed, names): (String, Vec<String>)| {
        Ok(text::suggest(&typed, names.iter().map(String::as_str)))
    })?;
    natives.immediate("private.find", |_, (text, needle, from): (LuaString, LuaString, isize)| {
        let text = text.as_bytes();
        let skip = if from < 0 { text.len().saturating_add_signed(from) } else { (from as usize).saturating_sub(1) };
        Ok(text.get(skip..).and_then(|rest| memchr::memmem::find(rest, &needle.as_bytes())).map(|at| skip + at + 1))
    })?;
    natives.immediate("private.split", |lua, (text, separator): (LuaString, LuaString)| {
        let text = text.as_bytes();
        let separator = separator.as_bytes();
        lua.create_sequence_from(bstr::ByteSlice::split_str(&*text, &*separator).map(bstr::BStr::new))
    })
}

/// The arguments of `nac.exec`.
struct Exec(Command);

impl FromLuaMulti for Exec {
    fn from_lua_multi(arguments: MultiValue, lua: &Lua) -> mlua::Result<Self> {
        let (Json(command), options) = lua.unpack_multi(arguments)?;
        let options = Fields::new(lua, options, &["timeout", "stdin", "env", "dir", "merge"])?;
        let is_word = |word: &Value| word.is_string() || word.is_number();
        let mut command = match command {
            Value::String(line) => Command::shell(line),
            Value::Array(words) if !words.is_empty() && words.iter().all(is_word) => {
                Command::argv(words.into_iter().map(as_text))
            }
            _ => return Err(Error::runtime(r#"the command must be a list of words, as in { "ls", path }, or a line"#)),
        };
        command = command.timeout(options.timeout(EXEC_TIMEOUT)?);
        command = command.stdin(options.optional::<BString>("stdin")?.unwrap_or_default());
        for (name, value) in options.optional::<BTreeMap<String, String>>("env")?.unwrap_or_default() {
            command = command.env(name, value);
        }
        if let Some(dir) = options.optional::<String>("dir")? {
            command = command.dir(dir);
        }
        Ok(Self(if options.flag("merge")? { command.merged() } else { command }))
    }
}

/// The result of `nac.exec`.
struct ExecResult(Output);

impl IntoLua for ExecResult {
    fn into_lua(self, lua: &Lua) -> mlua::Result<LuaValue> {
        let Output { code, timed_out, stdout, stderr, cut, .. } = self.0;
        let result = lua.create_table_from([("ok", code == Some(0)), ("timed_out", timed_out), ("cut", cut)])?;
        result.set("code", code)?;
        result.set("stdout", BString::from(stdout))?;
        result.set("stderr", BString::from(stderr))?;
        result.into_lua(lua)
    }
}

/// The arguments of `nac.ask`.
struct Ask {
    prompt: String,
    light: bool,
}

impl FromLuaMulti for Ask {
    fn from_lua_multi(arguments: MultiValue, lua: &Lua) -> mlua::Result<Self> {
        let (prompt, options): (LuaString, _) = lua.unpack_multi(arguments)?;
        Ok(Self { prompt: prompt.to_string_lossy(), light: Fields::new(lua, options, &["light"])?.flag("light")? })
    }
}
