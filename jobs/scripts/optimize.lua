--- Measures the benchmark before any work, for workers on request, and at the end.
local report = require("report")

local params = nac.params
if params.runs < 1 or params.gain <= 0 then error("`runs` must be at least 1, and `gain` above 0", 0) end

--- The sign of an improvement.
local BETTER = params.score == "higher" and 1 or -1

---@class optimize.Measurement
---@field median number
---@field best number
---@field worst number

--- The score of one run.
---@return number
local function score()
  local start = os.clock()
  local result = nac.exec(params.benchmark, { timeout = 3600 })
  local seconds = os.clock() - start
  if not result.ok then
    error(("the benchmark %s\n%s"):format(report.ending(result), report.clip(result.stdout .. result.stderr, 40)), 0)
  end
  if params.score == "time" then return seconds end
  local last
  for word in result.stdout:gsub("(%d),(%d%d%d)", "%1%2"):gmatch("%-?%d*%.?%d+[eE]?[+-]?%d*") do
    last = tonumber(word) or tonumber(word:match("^%-?[%d.]+"))
  end
  return last or error("the benchmark printed no number on standard output; print one, or use -p score=time", 0)
end

---@return optimize.Measurement
local function measure()
  score() -- builds, and warms the caches
  local scores = {}
  for run = 1, params.runs do scores[run] = score() end
  table.sort(scores, function(a, b) return BETTER * a > BETTER * b end)
  local middle = (#scores + 1) / 2
  local median = (scores[math.floor(middle)] + scores[math.ceil(middle)]) / 2
  return { median = median, best = scores[1], worst = scores[#scores] }
end

---@param measured optimize.Measurement
---@return string
local function show(measured)
  local unit = params.score == "time" and " s" or ""
  return ("%.5g%s (best %.5g, worst %.5g)"):format(measured.median, unit, measured.best, measured.worst)
end

--- By how many percent `new` is better than `old`.
---@param old number
---@param new number
---@return number
local function gain(old, new)
  return 100 * (BETTER * new - BETTER * old) / math.abs(old)
end

--- A score is comparable only with one of the same command, which an edit to the job may change.
local BASELINE = ("optimize.baseline %s %s"):format(params.score, params.benchmark)

---@return boolean, string
local function improved()
  local before = nac.state.get(BASELINE) or error("there is no score from before the work to compare with", 0)
  local now = measure()
  local gained, clear = gain(before.median, now.median), gain(before.best, now.median) > 0
  local text = ("Before: %s. Now: %s."):format(show(before), show(now))
    .. (" The gain is %.1f%%, and %g%% is wanted."):format(gained, params.gain)
  if gained > 0 and not clear then text = text .. " That is within the noise." end
  nac.log(text)
  return gained >= params.gain and clear, text
end

nac.on("prompt", function(prompt)
  if prompt.role ~= "orchestrator" then return end
  local before = nac.state.get(BASELINE)
  if not before then
    before = measure()
    if before.median == 0 then error("the benchmark scores 0, so no gain can be given in percent", 0) end
    nac.state.set(BASELINE, before)
  end
  return { text = ("%s\n\nThe benchmark's score before any work: %s."):format(prompt.text, show(before)) }
end)

nac.tool {
  name = "measure",
  description = "Run the benchmark several times, and compare its median score with that from before any work.",
  run = function() return (select(2, improved())) end,
}

nac.check { name = "improved", description = "The `measure` tool shows the gain, beyond the noise.", run = improved }
