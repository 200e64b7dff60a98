-- The values of a PyTorch program while it is imported.
--
-- Numbers, booleans and strings that are known now are Lua's own, and a size that is open is an
-- expression. Anything else is a table with a `kind`: among them "tensor" (tensors.lua), and
-- "scalar" for a number that only a run knows (scalars.lua).

local errors = require("tvm.runtime.errors")

local values = {}

values.NONE = { kind = "None" }
---What TorchScript assigns on a path that never reads it.
values.UNINITIALIZED = { kind = "uninitialized" }
values.DEVICE = { kind = "device" }

---Keys of a container that no name of the program's can meet.
values.BORN, values.NAME = {}, {}

local clock = 0

---A later call gives a larger number.
---@return integer
function values.now()
  clock = clock + 1
  return clock
end

---Mark a table whose fields the program may change; see heap.lua.
---@generic T: table
---@param fields T
---@return T
function values.container(fields)
  fields[values.BORN] = values.now()
  return fields
end

---@param items any[]|tvm.Value A sequence, if only a run knows how many there are.
---@return table
function values.list(items) return values.container({ kind = "list", items = items }) end

---@param items any[]
---@param names? string[] Of a named tuple.
---@return table
function values.tuple(items, names) return { kind = "tuple", items = items, names = names } end

---@param items table[] A tuple of a key and a value for each entry, in order.
---@return table
function values.dict(items) return values.container({ kind = "dict", items = items }) end

local LUA_KINDS = { boolean = "bool", string = "str", userdata = "size", ["nil"] = "nothing" }

---@param value any
---@return string
function values.kind(value)
  if type(value) == "table" then return value.kind or "table" end
  if type(value) ~= "number" then return LUA_KINDS[type(value)] or type(value) end
  return math.type(value) == "integer" and "int" or "float"
end

---Raise unless a value is of a kind.
---@param value any
---@param kind string
---@return any value
function values.expect(value, kind)
  if values.kind(value) == kind then return value end
  errors.raise("expected %s, not %s", kind, values.kind(value))
end

---@param value any
---@return boolean
function values.has_items(value)
  local kind = values.kind(value)
  return kind == "list" or kind == "tuple"
end

---The items of a list or a tuple. They must not be changed.
---@param value any
---@return any[]
function values.items(value)
  if not values.has_items(value) then
    errors.raise("expected a list or a tuple, not %s", values.kind(value))
  elseif type(value.items) ~= "table" then
    errors.raise("the length of this list depends on data, so it can only be appended to, "
      .. "indexed, stacked and concatenated")
  end
  return value.items
end

---@param dict table
---@param key any
---@return any value
---@return integer? position
function values.look_up(dict, key)
  for position, entry in ipairs(values.expect(dict, "dict").items) do
    if entry.items[1] == key then return entry.items[2], position end
  end
end

return values
