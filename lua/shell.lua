--- Reads a shell line well enough to tell which programs it names, for hooks that judge commands.
--- It does not expand variables or look into scripts, so it catches mistakes, not evasion.
local shell = {}

--- Words that only lead up to the real program.
local LEADING = {
  "!", "{", "if", "then", "elif", "else", "while", "until", "do",
  "command", "env", "exec", "nice", "nohup", "setsid", "time", "timeout", "xargs",
}
local SHELLS = { "sh", "bash", "zsh", "dash" }

--- The position of the quote that closes the double quote at `start`, or the one past the end.
---@param line string
---@param start integer
---@return integer
local function closing_quote(line, start)
  local at = line:find('["\\]', start + 1)
  while at and line:sub(at, at) == "\\" do at = line:find('["\\]', at + 2) end
  return at or #line + 1
end

--- The words of each simple command, without their quotes. Comments and here-documents are left out.
---@param line string
---@return string[][]
local function split(line)
  local commands, words, word, documents, at = {}, {}, nil, {}, 1
  local function end_word()
    if word then table.insert(words, word) end
    word = nil
  end
  local function end_command()
    end_word()
    table.insert(commands, words)
    words = {}
  end
  while at <= #line do
    local char, stop = line:sub(at, at), at
    local opener, delimiter = line:match("^(<<%-?[ \t]*['\"\\]?([%a_][%w_]*)['\"]?)", at)
    if char == "'" or char == '"' then
      stop = char == '"' and closing_quote(line, at) or line:find("'", at + 1, true) or #line + 1
      local quoted = line:sub(at + 1, stop - 1)
      word = (word or "") .. quoted
      for inner in (char == '"' and quoted or ""):gmatch("%$(%b())") do
        for _, found in ipairs(split(inner)) do table.insert(commands, found) end
      end
    elseif char == "\\" then
      stop = at + 1
      if line:sub(stop, stop) ~= "\n" then word = (word or "") .. line:sub(stop, stop) end
    elseif char == "#" and not word then
      stop = (line:find("\n", at, true) or #line + 1) - 1
    elseif line:sub(at, at + 2) == "<<<" then
      end_word()
      stop = at + 2
    elseif opener then
      table.insert(documents, delimiter)
      stop = at + #opener - 1
    elseif char:find("[;&|()`\n]") then
      end_command()
      while char == "\n" and documents[1] do
        stop = select(2, (line .. "\n"):find("\n\t*" .. table.remove(documents, 1) .. "\r?\n", stop)) or #line
      end
    elseif char:find("%s") then
      end_word()
    else
      stop = select(2, line:find("^[%w_./=-]*", at + 1))
      word = (word or "") .. line:sub(at, stop)
    end
    at = stop + 1
  end
  end_command()
  return commands
end

--- The commands in `line`, each as its program's name and then its arguments. It looks through pipes, lists,
--- `$(...)`, `NAME=value`, wrappers such as `env` and `timeout`, and `sh -c`.
---@param line string
---@return string[][]
function shell.commands(line)
  local commands = {}
  for _, words in ipairs(split(line)) do
    while words[1] and (table.find(LEADING, words[1]) or words[1]:find("^[%d-]") or words[1]:find("^[%w_]+=")) do
      table.remove(words, 1)
    end
    if words[1] then
      words[1] = words[1]:gsub("^.*/", "")
      table.insert(commands, words)
    end
    for position = 2, table.find(SHELLS, words[1] or "") and #words - 1 or 0 do
      if words[position]:find("^%-%a*c$") then
        for _, inner in ipairs(shell.commands(words[position + 1])) do table.insert(commands, inner) end
      end
    end
  end
  return commands
end

return shell
