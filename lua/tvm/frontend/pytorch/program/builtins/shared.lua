-- The table of Python's own operators, and what their definitions share.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local values = require("tvm.frontend.pytorch.program.values")

local NONE = values.NONE
local items_of = values.items
local kind_of = values.kind

local LONGEST_LIST = 1 << 20

---@type table<string, fun(node: tvm.TorchCall, ...: any): any>
local by_name = {}

local function define(names, apply)
  for name in names:gmatch("%S+") do
    by_name[name:find("::") and name or "aten::" .. name] = apply
  end
end

local function check_length(length)
  if length > LONGEST_LIST then errors.raise("a list or string is longer than %d", LONGEST_LIST) end
end

local function is_sequence(list) return kind_of(list) == "list" and type(list.items) ~= "table" end

local function known_integer(node, value)
  return values.expect(scalars.known(node, value, "an index or a count"), "int")
end

local function fold(node, op, items, total)
  for _, item in ipairs(items) do
    if total == nil then total = item else total = scalars.combine(node, op, total, item) end
  end
  if total == nil then errors.raise("the list is empty") end
  return total
end

local function are_equal(node, a, b)
  if scalars.dtype(a) and scalars.dtype(b) then return scalars.combine(node, "equal", a, b) end
  if kind_of(a) == "enum" and kind_of(b) == "enum" then return a.value == b.value end
  if kind_of(a) == "tensor" then errors.raise("lists of tensors cannot be compared") end
  if not (values.has_items(a) and values.has_items(b)) then return rawequal(a, b) end
  local left, right, equalities = items_of(a), items_of(b), {}
  if #left ~= #right then return false end
  for position, item in ipairs(left) do
    equalities[position] = are_equal(node, item, right[position])
    if equalities[position] == false then return false end
  end
  return fold(node, "bitwise_and", equalities, true)
end

local function text_of(value)
  if values.has_items(value) and not is_sequence(value) then
    return "[" .. table.concat(lists.map(value.items, function(item)
      return type(item) == "table" and "?" or tostring(item)
    end), ", ") .. "]"
  end
  if type(value) == "boolean" then return value and "True" or "False" end
  return value == NONE and "None" or type(value) == "table" and "?" or tostring(value)
end

return {
  by_name = by_name,
  define = define,
  check_length = check_length,
  is_sequence = is_sequence,
  known_integer = known_integer,
  fold = fold,
  are_equal = are_equal,
  text_of = text_of,
}
