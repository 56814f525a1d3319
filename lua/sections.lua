--- Has every episode carry certain sections: workers are told, and sent back if one is missing or empty.
local sections = {}

---@class sections.Options
---@field required? string[] The headings; by default Changed, Verified and Open.

--- If `line` opens the section `name`, as a heading, in bold or before a colon: what follows on that line.
---@param line string
---@param name string
---@return string?
local function opens(line, name)
  local bare = line:gsub("^[%s#*_%d.)-]*", "")
  if bare:sub(1, #name):lower() ~= name:lower() then return nil end
  local rest = bare:sub(#name + 1)
  return rest:match("^[*_]*%s*:[*_]*(.*)") or rest:match("^%*%*(.*)") or rest:match("^[%s#_]*$") and ""
end

--- The `required` sections that `text` lacks or leaves empty.
---@param text string
---@param required string[]
---@return string[]
local function missing(text, required)
  local filled, current = {}, nil
  for _, line in ipairs(text:split("\n")) do
    local content = line
    for _, name in ipairs(required) do
      local rest = opens(line, name)
      if rest then current, content = name, rest end
    end
    if current and content:find("%S") then filled[current] = true end
  end
  local lacking = {}
  for _, name in ipairs(required) do
    if not filled[name] then table.insert(lacking, name) end
  end
  return lacking
end

---@param given? sections.Options
function sections.setup(given)
  local required = require("options")(given, { required = { "Changed", "Verified", "Open" } }).required
  local how = 'each under its own heading, with "none" where there is nothing to say'

  nac.on("prompt", function(prompt)
    if prompt.role ~= "worker" then return end
    local rule = ("Your handoff must have these sections, %s: %s."):format(how, table.concat(required, ", "))
    return { text = prompt.text .. "\n\n" .. rule }
  end)

  nac.on("episode", function(episode)
    local lacking = missing(episode.text, required)
    if not lacking[1] then return end
    return { retry = ("Write the whole handoff again and add, %s: %s."):format(how, table.concat(lacking, ", ")) }
  end)
end

return sections
