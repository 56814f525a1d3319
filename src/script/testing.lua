-- Makes the `t` that a Lua test is given.

---@type table<string, function>, fun(subject: table, label: string): table
local private, strict = ...

local t = {}
local encode = nac.json.encode

---@param value any
---@return string
local function show(value)
  local encoded, json = pcall(encode, value)
  return encoded and value ~= nil and json or tostring(value)
end

---@param a any
---@param b any
---@return boolean
local function same(a, b)
  if type(a) ~= "table" or type(b) ~= "table" then return a == b end
  for key, value in pairs(a) do
    if not same(value, rawget(b, key)) then return false end
  end
  for key in pairs(b) do
    if rawget(a, key) == nil then return false end
  end
  return true
end

---@param actual any
---@param expected any
function t.equal(actual, expected)
  if not same(actual, expected) then
    error(("not equal\nexpected: %s\n  actual: %s"):format(show(expected), show(actual)), 2)
  end
end

---@param text any
---@param part string
function t.contains(text, part)
  if type(text) ~= "string" or not text:find(part, 1, true) then
    error(("%s is not in\n%s"):format(show(part), type(text) == "string" and text or show(text)), 2)
  end
end

---@param action function
---@param part? string
---@return string
function t.fails(action, part)
  local worked, failure = pcall(action)
  if worked then error("expected an error, but there was none", 2) end
  failure = tostring(failure)
  if part and not failure:find(part, 1, true) then
    error(("%s is not in the error\n%s"):format(show(part), failure), 2)
  end
  return failure
end

---@param name string
---@param replacement any
function t.stub(name, replacement)
  local group, member = name:match("^(%w+)%.(.+)$")
  local holder = group and nac[group] or nac
  -- Reading it first refuses a mistyped name.
  local _ = holder[member or name]
  holder[member or name] = replacement
end

-- These call back into this VM, so the test must be able to stand aside meanwhile.
for _, name in ipairs({ "tool", "check", "fire" }) do
  t[name] = function(...)
    if not private.may_yield() then
      error("t." .. name .. " cannot be used in a callback such as gsub's or sort's", 2)
    end
    return private[name](...)
  end
end

t.job = private.job

return strict(t, "t")
