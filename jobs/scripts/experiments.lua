--- Opens each stage only once the user has been asked, and computes the results from the logs.
local reported = require("./reported")

local stages, logs = nac.params.stages, nac.params.out .. "/logs"

--- The number of the stage that `thread` belongs to.
---@param thread string
---@return integer?
local function stage_of(thread) return table.find(stages, thread:match("^[^/]*")) end

--- The last stage that has an episode.
---@return integer
local function reached() return nac.state.get("experiments.reached") or 0 end

nac.on("dispatch", function(dispatch)
  local stage, open = stage_of(dispatch.name), nac.state.get("experiments.open") or 1
  if not stage then
    return { deny = "name the thread STAGE/SOMETHING, where STAGE is one of " .. table.concat(stages, ", ") }
  elseif stage > open then
    return { deny = ("finish the stage %s, then use ask_user before the next"):format(stages[open]) }
  end
end)

nac.on("episode", function(episode)
  nac.state.update("experiments.reached", function(old) return math.max(old or 0, stage_of(episode.thread) or 0) end)
end)

nac.on("finish", function(outcome)
  if outcome.status == "waiting" then nac.state.set("experiments.open", reached() + 1) end
end)

nac.check {
  name = "staged",
  description = "A thread has worked on each stage.",
  run = function()
    local missing = stages[reached() + 1]
    return not missing, missing and "no thread has worked on the stage " .. missing
  end,
}

---@class experiments.Configuration
---@field name string
---@field values number[]
---@field failed integer Runs without a result.

--- Every log counts, also those that version control ignores.
---@return experiments.Configuration[]
local function read_logs()
  local paths = nac.exec({ "find", ".", "-name", "*.log" }, { dir = logs }).stdout:split("\n")
  table.sort(paths)
  local configurations, by_name = {}, {}
  for _, path in ipairs(paths) do
    local name = path:match("^%./(.+)/[^/]+$")
    if name then
      if not by_name[name] then
        by_name[name] = { name = name, values = {}, failed = 0 }
        table.insert(configurations, by_name[name])
      end
      local configuration = by_name[name]
      local lines = nac.exec({ "grep", "-a", "^RESULT ", path }, { dir = logs }).stdout
      local value = tonumber(lines:match("RESULT +(%S+)%s*$") or "")
      if value and math.abs(value) < math.huge then
        table.insert(configuration.values, value)
      else
        configuration.failed = configuration.failed + 1
      end
    end
  end
  return configurations
end

--- The mean and the sample standard deviation, as text.
---@param values number[]
---@return string, string
local function summarise(values)
  local sum, squares = 0, 0
  for _, value in ipairs(values) do sum = sum + value end
  for _, value in ipairs(values) do squares = squares + (value - sum / #values) ^ 2 end
  return values[1] and ("%.5g"):format(sum / #values) or "-",
    values[2] and ("%.2g"):format(math.sqrt(squares / (#values - 1))) or "-"
end

reported("results", "Compute the report's table from the logs, and say which runs are missing.", function()
  local rows = { "| configuration | runs | failed | mean | standard deviation |", "|---|---|---|---|---|" }
  local faults, complete = {}, 0
  for _, found in ipairs(nac.fs.exists(logs) and read_logs() or {}) do
    local mean, spread = summarise(found.values)
    table.insert(rows, ("| %s | %d | %d | %s | %s |"):format(found.name, #found.values, found.failed, mean, spread))
    if #found.values >= nac.params.seeds then complete = complete + 1 end
    if #found.values + found.failed < nac.params.seeds then
      table.insert(faults, ("%s needs runs with %d seeds"):format(found.name, nac.params.seeds))
    end
  end
  if complete < 2 then
    table.insert(faults, ("%s needs two configurations with %d results each"):format(logs, nac.params.seeds))
  end
  return table.concat(rows, "\n"), faults
end)
