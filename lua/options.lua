--- Reads a plugin's options: `require("options")(given, defaults)`.
---
--- Gives `defaults` overlaid with `given`, and refuses a name that has no default or a value of another type than
--- its default. An option whose default is `false` may be of any type.
---@param given? table
---@param defaults table
---@return table<string, any>
return function(given, defaults)
  local options = table.clone(defaults)
  for name, value in pairs(given or {}) do
    local default = defaults[name]
    if default == nil then
      local names = {}
      for known in pairs(defaults) do table.insert(names, known) end
      table.sort(names)
      error(("unknown option `%s`; choose from %s"):format(tostring(name), table.concat(names, ", ")), 0)
    end
    if default and type(value) ~= type(default) then
      error(("the option `%s` must be a %s, not a %s"):format(name, type(default), type(value)), 0)
    end
    options[name] = value
  end
  return options
end
