--- Denies commands that publish, or that destroy work. It is policy, not a boundary: only the sandbox can stop
--- what a command does inside.
local shell = require("shell")

local guard = {}

---@class guard.Options
---@field deny? string[] More commands to deny, such as "terraform apply" or "git commit --amend".
---@field allow? string[] Default rules to lift, written as they are below.

local DEFAULTS = {
  "sudo", "git push", "git reset --hard", "git clean -f", "git clean --force", "git checkout .", "git restore .",
  "git stash drop", "git stash clear", "git branch -D", "git commit --no-verify",
  "cargo publish", "npm publish", "pnpm publish", "yarn publish", "twine upload", "uv publish", "docker push",
}

--- Options that come before a subcommand and take a value.
local VALUED = { "-C", "-c", "--git-dir", "--work-tree", "--context", "--namespace", "-n" }

--- Whether `words` are the rule's program, start with its other words, and have its options anywhere.
---@param words string[]
---@param rule string[]
---@return boolean
local function breaks(words, rule)
  local plain, flags = {}, {}
  for position, word in ipairs(words) do
    flags[word:match("^[^=]*")] = true
    for letter in (word:match("^%-(%a+)$") or ""):gmatch(".") do flags["-" .. letter] = true end
    local is_value = #plain == 1 and table.find(VALUED, words[position - 1])
    if not (word:find("^[-+]") or is_value) then table.insert(plain, word) end
  end
  for _, word in ipairs(rule) do
    if word:find("^%-") then
      if not flags[word] then return false end
    elseif table.remove(plain, 1) ~= word then
      return false
    end
  end
  return true
end

---@param given? guard.Options
function guard.setup(given)
  local options = require("options")(given, { deny = {}, allow = {} })
  local texts = table.clone(DEFAULTS)
  for _, text in ipairs(options.allow) do
    local unknown = ("`%s` is no default rule; choose from %s"):format(text, table.concat(DEFAULTS, ", "))
    table.remove(texts, table.find(texts, text) or error(unknown, 0))
  end
  local rules = {}
  for _, text in ipairs(require("report").words(texts, options.deny)) do
    table.insert(rules, shell.commands(text)[1] or error(("the rule `%s` names no program"):format(text), 0))
  end

  nac.on("tool_call", function(call)
    local line = (call.tool == "shell" or call.tool == "process" or call.tool == "cargo") and call.args.command
    if type(line) ~= "string" then return end
    for _, words in ipairs(shell.commands(call.tool == "cargo" and "cargo " .. line or line)) do
      for _, rule in ipairs(rules) do
        if rule[1] == words[1] and breaks(words, rule) then
          local reason = "`%s` is not allowed in this job. Do without it, or say in your handoff that it is needed."
          return { deny = reason:format(table.concat(rule, " ")) }
        end
      end
    end
  end)
end

return guard
