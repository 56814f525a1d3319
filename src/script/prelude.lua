-- Runs first in every VM. It builds `nac` from the Rust functions, closes the standard library's ways out of the
-- sandbox and past the CPU limit, and returns the two functions through which Rust runs scripts.

--- `testing` is given only under `nac test`, where a test may register at any time and replace parts of `nac`.
---@type table<string, function>, table<string, any>, function?
local natives, nac, testing = ...

--- The coroutines that Rust drives. Only these may yield in order to wait.
---@type table<thread, true>
local driven = setmetatable({}, { __mode = "k" })
local loading = true
--- What only nac's own Lua may call.
---@type table<string, function>
local private = {}

---@return boolean
function private.may_yield() return coroutine.isyieldable() and driven[coroutine.running()] or false end

--- A Rust function that raises its errors as strings, at the line of the script that called it.
---@param name string
---@param native function
---@return function
local function raising(name, native)
  local registers = table.find({ "tool", "on", "check", "test" }, name)
  local function unwrap(ok, ...)
    if ok then return ... end
    if name:match("^private") then error(..., 0) end
    error("nac." .. name .. ": " .. ..., 3)
  end
  return function(...)
    if registers and not loading then
      unwrap(false, "this works only while the script loads; move it to the top level")
    end
    return unwrap(native(private.may_yield(), ...))
  end
end

for name, native in pairs(natives) do
  local group, member = name:match("^(%w+)%.(.+)$")
  if group == "private" then
    private[member] = raising(name, native)
  elseif group then
    nac[group] = nac[group] or {}
    nac[group][member] = raising(name, native)
  else
    nac[name] = raising(name, native)
  end
end

---@param key string
---@param change fun(old: any): any
---@return any
function nac.state.update(key, change)
  while true do
    local seen = private.snapshot(key)
    local new = change(private.thaw(seen))
    if private.swap(key, seen, new) then return new end
  end
end

--- Makes reading a field that is neither there nor `known` an error.
---@param subject table
---@param label string
---@param known? string[]
---@return table
local function strict(subject, label, known)
  return setmetatable(subject, {
    __index = function(_, name)
      if known and table.find(known, name) then return nil end
      local names = table.clone(known or {})
      for other in pairs(known and {} or subject) do table.insert(names, other) end
      table.sort(names)
      error(label .. " has no field `" .. tostring(name) .. "`; " .. private.suggest(tostring(name), names), 2)
    end,
  })
end

-- What people reach for that is not here, and what to use in its place.
local files = "use nac.fs.read and nac.fs.write for files, and nac.exec for commands"
local modules = 'use require("./name") for code, and nac.json or nac.yaml for data'
local environments = "pass values as arguments"
local advice = {
  [_G] = {
    io = files, dofile = modules, load = modules, loadfile = modules, loadstring = modules, package = modules,
    getfenv = environments, setfenv = environments,
  },
  [os] = {
    execute = "use nac.exec", getenv = "use nac.env, for a variable that `sandbox.env` names",
    remove = 'use nac.exec({ "rm", path })', rename = 'use nac.exec({ "mv", old, new })',
    tmpname = 'use nac.exec({ "mktemp" })', exit = "use error(message)",
  },
}
for library, absent in pairs(advice) do
  for name in pairs(absent) do library[name] = nil end
  setmetatable(library, table.freeze({
    __index = function(_, name)
      if not absent[name] then return nil end
      error("`" .. (library == os and "os." or "") .. name .. "` is not available in nac; " .. absent[name], 2)
    end,
  }))
end

-- Luau's own plain search takes the product of the two lengths and cannot be stopped, so long needles go to Rust.
local LONG = 100
local find, split = string.find, string.split

---@param text string
---@param needle string
---@param from? integer
---@param plain? boolean
---@return any ...
function string.find(text, needle, from, plain)
  if type(needle) == "string" and #needle > LONG and (plain or not find(needle, "[%^%$%*%+%?%.%(%[%%%-]")) then
    local start = private.find(text, needle, from or 1)
    if not start then return nil end
    return start, start + #needle - 1
  end
  return find(text, needle, from, plain)
end

---@param text string
---@param separator? string
---@return string[]
function string.split(text, separator)
  return (type(separator) == "string" and #separator > LONG and private.split or split)(text, separator)
end

--- Freezes `subject` and all the tables in it.
---@param subject table
local function freeze(subject)
  table.freeze(subject)
  for _, member in pairs(subject) do
    if type(member) == "table" and not table.isfrozen(member) then freeze(member) end
  end
end

-- Each file has globals of its own, and all that files share is frozen, so a job's script cannot disarm a policy's.
for _, group in ipairs({ "fs", "json", "yaml", "state" }) do strict(nac[group], "nac." .. group) end
_G.nac, _G.print, _G.require = strict(nac, "nac"), nac.log, nil
local t = testing and testing(private, strict)
if not testing then
  freeze(_G)
  freeze(getmetatable(""))
end
local shared = table.freeze({ __index = _G })

local BUNDLED = "^lua/"
local LOADING = {}
--- What each file returned.
---@type table<string, any>
local loaded = {}
--- The bundled plugins that were required and have not been set up.
---@type table[]
local idle = {}

--- A bundled module as scripts get it: frozen and, if it is a plugin, noting when it is set up.
---@param module table
---@return table
local function bundled(module)
  local setup = module.setup
  if setup then
    table.insert(idle, module)
    function module.setup(...)
      local position = table.find(idle, module)
      if position then table.remove(idle, position) end
      return setup(...)
    end
  end
  return table.freeze(module)
end

--- A guard that is required but silently does nothing would be a trap, so it gets its defaults.
local function set_up_idle()
  while idle[1] do idle[1].setup({}) end
end

---@param path string
---@param is_test? boolean
---@return any
local function run(path, is_test)
  if loaded[path] == LOADING then error(path .. " requires itself, directly or through another module", 3) end
  if loaded[path] == nil then
    local globals = setmetatable({}, shared)
    globals._G = globals
    function globals.require(name)
      local required = private.resolve(path, name)
      local module = run(required)
      -- A test sets up bundled plugins itself, but the script under test loads as it would in a job.
      if is_test and not find(required, BUNDLED) then set_up_idle() end
      if is_test then table.clear(idle) end
      return module
    end
    local chunk = private.chunk(path, globals)
    loaded[path] = LOADING
    local module = chunk()
    if type(module) == "table" and find(path, BUNDLED) then module = bundled(module) end
    loaded[path] = module == nil or module
  end
  return loaded[path]
end

---@param scripts string[]
local function run_scripts(scripts)
  for _, path in ipairs(scripts) do
    local module = run(path, testing ~= nil)
    if type(module) == "table" and module.setup then module.setup({}) end
    set_up_idle()
  end
  loading = testing ~= nil
end

---@param registered function
---@param argument any nothing for a test
---@param fields? string[] those of a hook's event
---@return any, any
local function enter(registered, argument, fields)
  driven[coroutine.running()] = true
  if argument == nac.null then
    registered(t)
    return nil, nil
  end
  return registered(fields and strict(argument, "this hook's event", fields) or argument)
end

return run_scripts, enter
