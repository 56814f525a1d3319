--- A `pytest` tool that reports only the failures and the totals.
local report = require("report")

local pytest = {}

---@class pytest.Options
---@field command? string[] How to start pytest; by default with the Python of `.venv`, or else `python3`.
---@field dir? string Where to run it; by default the workspace.
---@field timeout? number Seconds that one run may take; 900.
---@field detail? integer How many failures are shown in full; 8.

--- The failures and errors in pytest's report, and its last line.
---@param stdout string
---@return report.Item[] failures, string? totals
local function read_report(stdout)
  local blocks, block, section, totals = {}, nil, nil, nil
  for _, line in ipairs(stdout:split("\n")) do
    local heading, title = line:match("^=+ (.+) =+$"), line:match("^_+ (.*[^_ ].*) _+$")
    totals = (heading or line):match("^(.+) in [%d.]+s[%s%d:()]*$") or totals
    if heading then
      section, block = heading, nil
    elseif title and (section == "FAILURES" or section == "ERRORS") then
      block = { section == "ERRORS" and title or "FAILED " .. title }
      table.insert(blocks, block)
    elseif block and line ~= "" then
      table.insert(block, line)
    end
  end
  return report.items(blocks), totals
end

---@param given? pytest.Options
function pytest.setup(given)
  local options = require("options")(given, { command = {}, dir = ".", timeout = 900, detail = 8 })
  nac.tool {
    name = "pytest",
    description = "Run pytest and get only the failures and the totals. Prefer it to running pytest in the shell.",
    params = { args = "string[]?: what to run and how, such as tests/test_a.py::test_b, or -k and a word" },
    run = function(args)
      local command = options.command
      if not command[1] then
        local venv = nac.fs.exists(options.dir .. "/.venv/bin/python")
        command = { venv and ".venv/bin/python" or "python3", "-m", "pytest" }
      end
      local words = report.words(report.words(command, { "-q", "--tb=short", "--color=no", "-rfE" }), args.args)
      local result = nac.exec(words, { dir = options.dir, timeout = options.timeout, merge = true })
      local failures, totals = read_report(result.stdout)
      local parts = { "pytest: " .. report.ending(result) .. (totals and "; " .. totals or "") }
      report.add(parts, failures, options.detail)
      -- A bad option, a missing module or a listing has no failures to show, so it is shown as it came.
      local explained = failures[1] or (result.ok and totals and totals:find("passed"))
      if not explained or table.find(words, "-s") then table.insert(parts, report.clip(result.stdout, 60)) end
      return table.concat(parts, "\n\n")
    end,
  }
end

return pytest
