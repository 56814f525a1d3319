--- A `cargo` tool that reports only what went wrong, and a `no_unwrap` check.
local report = require("report")

local cargo = {}

---@class cargo.Options
---@field dir? string The crate's folder; by default the workspace.
---@field timeout? number Seconds that one command may take; 900.
---@field detail? integer How many errors or failed tests are shown in full; 8.
---@field no_unwrap? boolean `false` leaves the check out.

--- The commands that can give their diagnostics as JSON.
local COMPILING = { "build", "check", "clippy", "test", "run", "doc", "bench" }

--- Parts Cargo's standard output into the compiler's errors, its warnings and all else.
---@param stdout string
---@return report.Item[] errors, report.Item[] warnings, string[] lines
local function sort_output(stdout)
  local errors, warnings, lines, seen = {}, {}, {}, {}
  for _, line in ipairs(stdout:split("\n")) do
    if line:find('^{"reason":"compiler%-message"') then
      local whole, record = pcall(nac.json.decode, line)
      local detail = whole and record.message.level ~= "failure-note" and record.message.rendered
      -- A library is compiled once more for its tests, and says the same again.
      if detail and not seen[detail] then
        seen[detail] = true
        local place = detail:match("%-%-> (%S+)")
        local item = { line = (place and place .. ": " or "") .. detail:match("[^\n]*"), detail = detail }
        table.insert(record.message.level:find("^error") and errors or warnings, item)
      end
    elseif not line:find('^{"reason":"') then
      table.insert(lines, line)
    end
  end
  return errors, warnings, lines
end

--- The failed tests in what the test harness printed, and the totals if it got that far.
---@param lines string[]
---@return report.Item[] failures, string? totals
local function read_tests(lines)
  local blocks, block, totals, passing = {}, nil, nil, false
  for _, line in ipairs(lines) do
    local passed, failed, ignored = line:match("^test result: %a+%. (%d+) passed; (%d+) failed; (%d+) ignored")
    if passed then
      totals = totals or { 0, 0, 0 }
      totals = { totals[1] + tonumber(passed), totals[2] + tonumber(failed), totals[3] + tonumber(ignored) }
    elseif line == "failures:" or line == "successes:" then
      block, passing = nil, line == "successes:"
    elseif not passing and line:find("^%-%-%-%- .+ stdout %-%-%-%-$") then
      block = { "FAILED " .. line:sub(6, -13) }
      table.insert(blocks, block)
    elseif block and line ~= "" and not line:find("^note: run with `RUST_BACKTRACE") then
      table.insert(block, line)
    end
  end
  return report.items(blocks), totals and ("%d passed, %d failed, %d ignored"):format(table.unpack(totals))
end

---@param words string[] the command that ran
---@param result nac.ExecResult
---@param detail integer
---@return string
local function summarise(words, result, detail)
  local errors, warnings, lines = sort_output(result.stdout)
  local failures, totals = read_tests(words[2] == "test" and lines or {})
  local counts = { report.ending(result) }
  if totals then table.insert(counts, totals) end
  if errors[1] then table.insert(counts, #errors .. " error(s)") end
  if warnings[1] then table.insert(counts, #warnings .. " warning(s)") end

  local parts = { ("cargo %s: %s"):format(words[2], table.concat(counts, "; ")) }
  report.add(parts, errors, detail)
  report.add(parts, failures, detail)
  report.add(parts, warnings, (errors[1] or failures[1]) and 0 or detail)
  -- What the diagnostics do not explain is shown as it came: a program's output, a bad manifest, a crash.
  local explained = errors[1] or failures[1] or (result.ok and totals)
  local line = table.concat(words, " ")
  local asked = line:find(" %-%-no%-?capture") or line:find(" %-%-show%-output")
  if asked or not explained or result.timed_out or result.stderr:find("(signal: ", 1, true) then
    for _, stream in ipairs({ table.concat(lines, "\n"), result.stderr }) do
      if stream:find("%S") then table.insert(parts, report.clip(stream, 60)) end
    end
  end
  return table.concat(parts, "\n\n")
end

--- The lines of a Rust file that call `unwrap()`, but for those in comments, strings and test-only items.
---@param source string
---@return integer[]
local function unwraps(source)
  local found, test_indent = {}, nil
  for number, line in ipairs(source:split("\n")) do
    local code = line:gsub("\\.", ""):gsub("'\"'", ""):gsub('"[^"]*"', '""'):gsub("//.*", "")
    local indent, rest = code:match("^(%s*)(.*)")
    if indent == "" and rest:find("^#!%[cfg%(test%)%]") then break end
    if rest:find("^#%[cfg%(test%)%]") or rest:find("^#%[[%w_:]*test%]") then test_indent = test_indent or indent end
    if not test_indent and rest:find("%.unwrap%(%)") then table.insert(found, number) end
    -- A test-only item ends where a line at its own depth closes it.
    if indent == test_indent and rest:find("[;,}]%s*$") then test_indent = nil end
  end
  return found
end

---@param dir string
---@return boolean, string
local function no_unwrap(dir)
  local files, places = nac.fs.exists(dir) and nac.fs.glob("**/src/**/*.rs", dir) or {}, {}
  if not files[1] then return false, "there is no Rust source in a src folder under " .. dir end
  for _, path in ipairs(files) do
    if not (("/" .. path):find("/target/") or path:find("/tests%.rs$")) then
      for _, number in ipairs(unwraps(nac.fs.read(path))) do table.insert(places, path .. ":" .. number) end
    end
  end
  local listed = report.clip(table.concat(places, "\n"), 40)
  return #places == 0, "handle the error in place of calling unwrap() at\n" .. listed
end

---@param given? cargo.Options
function cargo.setup(given)
  local options = require("options")(given, { dir = ".", timeout = 900, detail = 8, no_unwrap = true })
  nac.tool {
    name = "cargo",
    description = "Run cargo and get only what matters: compiler errors, warnings and failed tests. "
      .. "Prefer it to running cargo in the shell.",
    params = {
      command = "string: one word, such as check, build, test, clippy, run or fmt",
      args = "string[]?: more arguments, such as a test's name or --release",
      dir = "string?: the crate's folder; " .. options.dir .. " if left out",
    },
    run = function(args)
      if args.command:find("%s") then return nil, "`command` is one word; put the rest in `args`" end
      local json = table.find(COMPILING, args.command) and "--message-format=json" or nil
      local words = report.words({ "cargo", args.command, json }, args.args)
      local result = nac.exec(words, {
        dir = args.dir or options.dir,
        timeout = options.timeout,
        env = { CARGO_TERM_COLOR = "never", CARGO_TERM_QUIET = tostring(json ~= nil), RUST_BACKTRACE = "0" },
      })
      return summarise(words, result, options.detail)
    end,
  }
  if options.no_unwrap then
    nac.check {
      name = "no_unwrap",
      description = "Outside its tests, the code never calls `unwrap`.",
      run = function() return no_unwrap(options.dir) end,
    }
  end
end

return cargo
