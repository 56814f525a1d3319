--- Sets the measured results beside the paper's, and measures them once more to see that they repeat.
local report = require("report")
local reported = require("./reported")

local out, tolerance = nac.params.out, nac.params.tolerance

---@class paper.Claim
---@field name string
---@field value number
---@field where string

---@return paper.Claim[]
local function read_claims()
  local claims = nac.yaml.decode(nac.fs.read(out .. "/claims.yaml"))
  if type(claims) ~= "table" or not claims[1] then error(out .. "/claims.yaml must be a list of claims", 0) end
  for position, claim in ipairs(claims) do
    if type(claim) ~= "table" or type(claim.name) ~= "string" or type(claim.value) ~= "number" or not claim.where then
      error(("claim %d of %s/claims.yaml needs `name`, `where` and a number as `value`"):format(position, out), 0)
    end
  end
  return claims
end

--- The numbers on the `RESULT` lines of `output`, by name.
---@param output string
---@return table<string, number>
local function results(output)
  local found = {}
  for name, value in ("\n" .. output):gmatch("\nRESULT +(%S+) +(%S+)") do found[name] = tonumber(value) end
  return found
end

---@return table<string, number>
local function logged() return results(nac.exec({ "grep", "-a", "^RESULT ", "run.log" }, { dir = out }).stdout) end

---@param value number
---@param reference number
---@return boolean
local function close(value, reference) return math.abs(value - reference) <= math.abs(reference) * tolerance / 100 end

reported("scorecard", "Make the report's table from claims.yaml and run.log.", function()
  local rows = { ("| claim | where | paper | measured | within %g%% |"):format(tolerance), "|---|---|---|---|---|" }
  local faults, claims, measured = {}, read_claims(), logged()
  for _, claim in ipairs(claims) do
    local value = measured[claim.name]
    if value then
      local holds = close(value, claim.value) and "yes" or "no"
      local cells = { claim.name, claim.where, ("%.6g"):format(claim.value), ("%.6g"):format(value), holds }
      table.insert(rows, "| " .. table.concat(cells, " | ") .. " |")
    else
      table.insert(faults, ("%s/run.log has no line `RESULT %s NUMBER`"):format(out, claim.name))
    end
  end
  return table.concat(rows, "\n"), faults
end)

nac.check {
  name = "repeatable",
  description = "run.sh is run again, and gives the results that are in run.log.",
  run = function()
    local claims, before = read_claims(), logged()
    local run = nac.exec({ "bash", "run.sh" }, { dir = out, timeout = nac.params.hours * 3600, merge = true })
    if not run.ok then return false, ("run.sh %s\n%s"):format(report.ending(run), report.clip(run.stdout, 40)) end
    local faults, now = {}, results(run.stdout)
    for _, claim in ipairs(claims) do
      local old, new = before[claim.name], now[claim.name]
      if not (old and new and close(new, old) and close(new, claim.value) == close(old, claim.value)) then
        table.insert(faults, claim.name .. " is " .. (old or "missing") .. " in run.log, and now " .. (new or "missing"))
      end
    end
    return #faults == 0, table.concat(faults, "\n")
  end,
}
