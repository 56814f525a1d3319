--- A `min_tests` check: the tests pass, and at least so many ran. Deleting or skipping tests cannot satisfy it.
local report = require("report")

local min_tests = {}

---@class min_tests.Options
---@field minimum? integer How many must pass; by default the job's parameter `min_tests`.
---@field command? string|string[] By default `cargo test` where there is a Cargo.toml, and else pytest.
---@field pattern? string A Lua pattern for the lines to count. If it captures a number, that is added instead.
---@field timeout? number Seconds that the tests may take; 1800.

--- How Cargo, pytest, Jest and Vitest, and `go test -v` report passes.
local PATTERNS = {
  "^test result: %a+%. (%d+) passed",
  "(%d+) passed[%w%s,]* in [%d.]+s",
  "^%s*Tests:? .-(%d+) passed",
  "^%-%-%- PASS: ",
}

---@param output string
---@param patterns string[]
---@return number
local function count(output, patterns)
  local passed = 0
  for _, line in ipairs(output:gsub("\27%[[%d;]*m", ""):split("\n")) do
    for _, pattern in ipairs(patterns) do
      local found, _, number = line:find(pattern)
      if found then
        passed = passed + (tonumber(number or "") or 1)
        break
      end
    end
  end
  return passed
end

---@param given? min_tests.Options
function min_tests.setup(given)
  local options = require("options")(given, { minimum = false, command = false, pattern = false, timeout = 1800 })
  local minimum = tonumber(options.minimum or nac.params.min_tests or "")
    or error('give the job a parameter `min_tests`, or call require("min_tests").setup { minimum = 40 }', 0)

  nac.check {
    name = "min_tests",
    description = ("The tests pass, and there are at least %d of them."):format(minimum),
    run = function()
      local command = options.command or (nac.fs.exists("Cargo.toml") and "cargo test" or "python3 -m pytest -q")
      local result = nac.exec(command, { merge = true, timeout = options.timeout })
      if not result.ok then
        return false, ("the tests %s:\n%s"):format(report.ending(result), report.clip(result.stdout, 60))
      end
      local passed = count(result.stdout, options.pattern and { options.pattern } or PATTERNS)
      return passed >= minimum, ("%d tests passed, and at least %d must"):format(passed, minimum)
    end,
  }
end

return min_tests
