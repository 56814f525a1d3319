--- Compares a port with the original, case by case: the `compare` tool and the `same_behaviour` check.
local report = require("report")

local source, original, out = nac.params.source, nac.params.original:match("^(.-)%s*$"), nac.params.out
require("cargo").setup({ dir = out })

--- How many cases the workers must write where the user has none.
local ENOUGH = 20
local SAMPLE = "examples/port-to-rust/"

--- The folder of the user's cases. The default is the sample's, which says nothing about another program.
---@type string?
local given = nac.params.cases
if given == "" or (given == SAMPLE .. "cases" and not source:find(SAMPLE, 1, true)) then given = nil end
--- The folder of the cases that workers write. Only the original itself can say what those should print.
---@type string?
local added = original ~= "" and out .. "/cases" or nil
if not (given or added) then
  error('the port needs something to be compared with; add -p original="COMMAND", -p cases=FOLDER or both', 0)
end

---@param path string
---@return string
local function plain(path) return (("/" .. path .. "/"):gsub("/%./", "/"):gsub("/+", "/")) end
for _, path in ipairs({ source, given }) do
  if plain(path):find(plain(out), 1, true) == 1 then
    error(("%s would be unprotected inside `out`; give the port a folder of its own"):format(path), 0)
  end
end

---@class port.Behaviour
---@field stdout? string
---@field code? integer

---@class port.Case: port.Behaviour
---@field name string
---@field run string A shell line in which `program` stands for the original or the port.
---@field folder string

--- The shell that runs before each case. From another folder the original might not find its own files, and its
--- failure would pass for behaviour.
local SETUP = [[
WORKSPACE=$PWD
program() {
  if [ -n "$ORIGINAL" ] && [ "$PWD" != "$WORKSPACE" ]; then
    echo 'a case must not cd before it calls program' >&2; kill -USR1 $$; exit 126
  fi
  %s "$@"
}
trap 'exit 126' USR1
SCRATCH=$(mktemp -d -t scratch-XXXXXXXX) && export SCRATCH || exit 126
trap "rm -rf '$SCRATCH'" EXIT]]

---@param folder string
---@return port.Case[]
local function read_cases(folder)
  local file, cases = folder .. "/cases.yaml", {}
  local listed = nac.yaml.decode(nac.fs.read(file))
  if type(listed) ~= "table" or not listed[1] then error(file .. " must be a list of cases", 0) end
  for position, case in ipairs(listed) do
    ---@param problem string
    local function refuse(problem) error(("case %d of %s %s"):format(position, file, problem), 0) end
    if type(case) ~= "table" or type(case.run) ~= "string" or not case.run:find("%f[%w_]program%f[^%w_]") then
      refuse("needs a `run` that calls `program`")
    end
    for key, value in pairs(case) do
      local kind = ({ name = "string", run = "string", stdout = "string", code = "number" })[key]
      if not kind then refuse(("has the key `%s`; a case has name, run, stdout and code"):format(key)) end
      if type(value) ~= kind then refuse(("needs a %s for `%s`"):format(kind, key)) end
    end
    if not (case.stdout or added) then refuse('has no `stdout`; give one, or add -p original="COMMAND"') end
    case.name, case.folder = case.name or case.run, folder
    table.insert(cases, case)
  end
  return cases
end

---@param command string
---@param case port.Case
---@return nac.ExecResult
local function run(command, case)
  -- Python would otherwise add its caches to the protected original.
  local env = { SETUP = SETUP:format(command), CASES = case.folder, PYTHONDONTWRITEBYTECODE = "1" }
  env.ORIGINAL = command == original and "1" or ""
  local result = nac.exec('eval "$SETUP"; ' .. case.run, { env = env, timeout = 60 })
  -- Each run has a folder of its own, whose name must not count as a difference.
  result.stdout = result.stdout:gsub("/scratch%-" .. ("%w"):rep(8), "/scratch")
  return result
end

---@param case port.Case
---@return port.Behaviour
local function expected(case)
  if case.folder == given and case.stdout then return { stdout = case.stdout, code = case.code or 0 } end
  local result = run(original, case)
  if result.timed_out or result.cut or result.code == 126 or result.code == 127 then
    local why = result.cut and "too much output" or report.ending(result)
    error(("the original could not run the case `%s`: %s\n%s"):format(case.name, why, result.stderr), 0)
  end
  return { stdout = result.stdout, code = case.folder == given and case.code or result.code }
end

--- Builds the port, and gives the command that runs it, or else why there is none.
---@return string?, string?
local function build()
  local manifest, binaries = out .. "/Cargo.toml", {}
  local format = "--message-format=json-render-diagnostics"
  local built = nac.exec({ "cargo", "build", "--manifest-path", manifest, "--quiet", format })
  if not built.ok then return nil, "The port does not build:\n" .. report.clip(built.stderr, 60) end
  for path in built.stdout:gmatch('"executable":(".-"),"fresh"') do table.insert(binaries, nac.json.decode(path)) end
  if #binaries ~= 1 then return nil, ("%s must build one binary, not %d."):format(manifest, #binaries) end
  return "'" .. binaries[1]:gsub("'", [['\'']]) .. "'"
end

--- The first way in which `got` differs from `wanted`, if any.
---@param wanted port.Behaviour
---@param got nac.ExecResult
---@return string?
local function difference(wanted, got)
  if got.timed_out then return "timed out" end
  if got.code ~= wanted.code then
    return ("exit status %d, expected %d\n%s"):format(got.code, wanted.code, report.clip(got.stderr, 6))
  end
  if got.stdout == wanted.stdout then return nil end
  local ours, theirs, line = got.stdout:split("\n"), wanted.stdout:split("\n"), 1
  while ours[line] == theirs[line] do line = line + 1 end
  local mine, other, column = ours[line] or "", theirs[line] or "", 1
  while column <= #mine and mine:byte(column) == other:byte(column) do column = column + 1 end
  local from = math.max(1, column - 100)
  ---@param text string?
  ---@return string
  local function show(text)
    if not text then return "the end of the output" end
    return (from > 1 and "…" or "") .. nac.json.encode(text:sub(from, from + 300)) .. (#text > from + 300 and "…" or "")
  end
  return ("line %d of the output\n  expected %s\n  got      %s"):format(line, show(theirs[line]), show(ours[line]))
end

---@return boolean, string, string?
local function compare()
  local cases = given and read_cases(given) or {}
  if added and nac.fs.exists(added .. "/cases.yaml") then
    for _, case in ipairs(read_cases(added)) do table.insert(cases, case) end
  end
  local port, fault = build()
  if not port then return false, fault or "" end

  local differences, seen, distinct = {}, {}, 0
  for _, case in ipairs(cases) do
    local wanted = expected(case)
    local behaviour = wanted.code .. " " .. wanted.stdout
    if not seen[behaviour] then seen[behaviour], distinct = true, distinct + 1 end
    local found = difference(wanted, run(port, case))
    if found then
      table.insert(differences, { line = case.name, detail = ("%s\n$ %s\n%s"):format(case.name, case.run, found) })
    end
  end
  local parts = { ("%d of %d cases agree."):format(#cases - #differences, #cases) }
  report.add(parts, differences, 8)
  local too_few = not given and distinct < ENOUGH
  if too_few then
    table.insert(parts, ("%s/cases.yaml gives %d different results; %d are needed."):format(added, distinct, ENOUGH))
  end
  local saw = ("%s They give %d different results."):format(parts[1], distinct)
  return #differences == 0 and not too_few, table.concat(parts, "\n\n"), saw
end

nac.tool {
  name = "compare",
  description = "Build the port, run every case, and show where its behaviour differs from the original's.",
  run = function() return (select(2, compare())) end,
}

nac.check { name = "same_behaviour", description = "The `compare` tool finds no difference.", run = compare }

local BRIEFING = [[


# Comparing the port
The workers' `compare` tool, like the criterion `same behaviour`, compares standard output and exit status for each
case. A case's `run` is a shell line, run from the workspace, in which `program` is the program under test, $CASES the
cases' folder and $SCRATCH an empty folder; it may not `cd` before `program`. The criterion `no unwrap` allows
`unwrap()` only in tests.
{%- if given %} The user's cases are in {{ given }}/cases.yaml.{% endif %}
{%- if added %} The original runs as `{{ original }}`. Write cases in {{ added }}/cases.yaml, as a list of `name` and
`run`, for every feature and error{% if given %} that those miss{% else %}, with at least {{ enough }} different
results{% endif %}; the original supplies the expected output. To compare a file that the program writes, `cat` it.
{%- endif %}]]

nac.on("prompt", function(prompt)
  -- The orchestrator's prompt comes first, so a wrong parameter ends the run before it costs anything.
  if prompt.role == "orchestrator" then
    if not nac.fs.exists(source) then error("there is no " .. source .. "; name the program with -p source=PATH", 0) end
    if given then read_cases(given) end
  end
  local values = { given = given or false, added = added or false, original = original, enough = ENOUGH }
  return { text = prompt.text .. nac.render(BRIEFING, values) }
end)
