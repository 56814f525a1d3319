--- Ties a report to its data: a tool gives workers a table, and a check of the same name finds it in the report.

---@param text string
---@return string
local function squeezed(text) return (text:gsub("%s+", "")) end

---@param name string
---@param description string
---@param tabulate fun(): string, string[] gives the table in Markdown, and what is wrong with its data
return function(name, description, tabulate)
  nac.tool {
    name = name,
    description = description,
    read_only = true,
    run = function()
      local markdown, faults = tabulate()
      return markdown .. "\n\n" .. table.concat(faults, "\n")
    end,
  }
  nac.check {
    name = name,
    description = ("REPORT.md holds the table from the `%s` tool as it stands."):format(name),
    run = function()
      local path = nac.params.out .. "/REPORT.md"
      if not nac.fs.exists(path) then return false, "there is no " .. path end
      local markdown, faults = tabulate()
      if not squeezed(nac.fs.read(path)):find(squeezed(markdown), 1, true) then
        table.insert(faults, ("%s must hold this table as it stands:\n%s"):format(path, markdown))
      end
      return #faults == 0, table.concat(faults, "\n")
    end,
  }
end
