-- An option of the command line whose value is a number.

local KINDS = {
  ["a number"] = function() return true end,
  ["a number of at least 0"] = function(number) return number >= 0 and number < math.huge end,
  ["a positive number"] = function(number) return number > 0 and number < math.huge end,
  ["a positive number of seconds"] = function(number) return number > 0 end,
}

---@param parser table An argparse command.
---@param flag string
---@param kind string One of KINDS.
---@param description string
---@return table option
return function(parser, flag, kind, description)
  return parser:option(flag, description):convert(function(text)
    local number = tonumber(text)
    if number and KINDS[kind](number) then return number end
    return nil, ("%s takes %s, not '%s'"):format(flag, kind, text)
  end)
end
