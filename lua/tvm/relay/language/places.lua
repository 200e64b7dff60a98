-- Where in a source an expression is. Its `name` holds that as "file:line", if it is known.

local errors = require("tvm.runtime.errors")
local syntax = require("tvm.relay.language.syntax")

local places = {}

local HAS_NO_PLACE = { Item = true, Tuple = true, Constant = true, GraphVar = true }

---@param name string
---@return boolean
function places.is_place(name) return name:find(":%d+$") ~= nil end

---@param node tvm.Value
---@return string?
function places.of(node)
  local name = not HAS_NO_PLACE[syntax.kind(node)] and node.name
  return name and places.is_place(name) and name or nil
end

---@param place string A place, or what is known of it.
---@param format string
function places.raise(place, format, ...)
  local message = ("%s: %s"):format(place, format:format(...))
  if places.is_place(place) then error(message, 0) end
  errors.raise(message)
end

---Call a function, and put the place in front of its error.
---@param place string
---@param func function
---@return any
function places.protect(place, func, ...)
  local ok, result = pcall(func, ...)
  if ok then return result end
  local message = tostring(result):gsub("^.-node '[^\n]-:%d+': ", "")
  places.raise(place, "%s", errors.message(message))
end

return places
