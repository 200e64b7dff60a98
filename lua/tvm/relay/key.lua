-- Strings that stand for attributes, shapes and types in look-up tables.
--
-- Equal keys mean equal things. Size variables are told apart by identity, never by name.

local Memo = require("tvm.memo")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")

local expressions_by_hash = Memo.new(4096)
local expression_count = 0

local function new_table() return {} end

local function expression_key(expression)
  local seen = expressions_by_hash:get(ir.structural_hash(expression), new_table)
  for other, name in pairs(seen) do
    if ir.structural_equal(expression, other) then return name end
  end
  expression_count = expression_count + 1
  seen[expression] = "#" .. expression_count
  return seen[expression]
end

local key = {}

local IS_LITERAL = { ["nil"] = true, boolean = true, number = true, string = true }

---@param value any A number, boolean, string or expression, or a list or map of them.
---@return string
function key.of(value)
  if type(value) == "userdata" then return expression_key(value) end
  if IS_LITERAL[type(value)] then return ("%q"):format(value) end
  if type(value) ~= "table" then
    errors.raise("an attribute cannot be %s", errors.describe(value))
  end
  local parts = {}
  if #value > 0 then
    for position, element in ipairs(value) do
      parts[position] = key.of(element)
    end
  else
    for name, element in pairs(value) do
      parts[#parts + 1] = tostring(name) .. "=" .. key.of(element)
    end
    table.sort(parts)
  end
  return "{" .. table.concat(parts, ",") .. "}"
end

---@param text string A key.
---@return boolean # A string in it may make this true as well.
function key.has_expression(text) return text:find("#", 1, true) ~= nil end

local type_keys = setmetatable({}, { __mode = "k" })

---@param tensor_type tvm.TensorType
---@return string
function key.of_type(tensor_type)
  local text = type_keys[tensor_type]
  if not text then
    text = tensor_type.dtype .. key.of(tensor_type.shape)
    type_keys[tensor_type] = text
  end
  return text
end

return key
