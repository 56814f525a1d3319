--- Pieces for tools that turn a long log into a short report.
local report = {}

--- `text` within `limit` lines: its start and its end, with a note of what is left out.
---@param text string
---@param limit integer
---@return string
function report.clip(text, limit)
  local lines = text:gsub("\r\n", "\n"):gsub("^\n+", ""):split("\n")
  while lines[1] and not lines[#lines]:find("%S") do table.remove(lines) end
  if #lines <= limit then return table.concat(lines, "\n") end
  local half = math.floor(limit / 2)
  local head, tail = table.concat(lines, "\n", 1, half), table.concat(lines, "\n", #lines - half + 1)
  return ("%s\n[… %d lines left out …]\n%s"):format(head, #lines - 2 * half, tail)
end

---@class report.Item
---@field line string What it is, in one line.
---@field detail string All of it.

--- An item for each block of lines, named by its first.
---@param blocks string[][]
---@return report.Item[]
function report.items(blocks)
  local items = {}
  for _, block in ipairs(blocks) do table.insert(items, { line = block[1], detail = table.concat(block, "\n") }) end
  return items
end

--- Adds `items` to `parts`: the first `limit` in full, and the rest a line each.
---@param parts string[]
---@param items report.Item[]
---@param limit integer
function report.add(parts, items, limit)
  local rest = {}
  for position, item in ipairs(items) do
    if position <= limit then table.insert(parts, report.clip(item.detail, 40)) else table.insert(rest, item.line) end
  end
  if rest[1] then table.insert(parts, report.clip(table.concat(rest, "\n"), 40)) end
end

--- How a command ended, in a few words.
---@param result nac.ExecResult
---@return string
function report.ending(result)
  if result.timed_out then return "timed out" end
  return result.ok and "ok" or ("failed (exit %d)"):format(result.code)
end

--- The words of `first`, and then those of `rest`.
---@param first string[]
---@param rest? string[]
---@return string[]
function report.words(first, rest)
  return table.move(rest or {}, 1, #(rest or {}), #first + 1, table.clone(first))
end

return report
