-- Sizes that depend on data: symbols that a model reads from its own tensors while it runs.
--
--   local count = relay.sizes(found, { max = n })[1]        found is an integer tensor
--   local kept = relay.narrow(x, { length = count })        its shape is { count }

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local known_values = require("tvm.relay.known_values")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local MOST_ELEMENTS = 1024

local sizes = {}

---@param fields table Those of a Size node.
---@param label string The symbol's name.
---@return tvm.Expr
function sizes.new(fields, label)
  local origin = ir.make("Size", fields)
  return ir.make("Var", { name = label, role = "size", dtype = "int64", origin = origin })
end

local function check_source(value)
  if not make.is_tensor(value) then
    errors.raise("relay.sizes: expected a graph tensor, got %s", errors.describe(value))
  end
  if dtypes.is_float(value.dtype) or extents.count(value.shape) > MOST_ELEMENTS then
    errors.raise("sizes must come from a small integer tensor of a fixed shape, not %s %s",
      value.dtype, shapes.text(value.shape))
  end
end

local function positive_part(value)
  return make.call("maximum", { value, make.const(0, value.dtype) })
end

---@class tvm.SizeOptions
---@field max? tvm.Dim What memory is planned for. A larger size costs an allocation.
---@field signed? boolean They may be negative. Otherwise a negative one fails the run.
---@field name? string For the symbols, and for messages.

---The elements of a small integer tensor, for use in attributes. Those that are not known now are
---fresh symbols.
---@param value tvm.Value
---@param given? tvm.SizeOptions
---@return tvm.Dim[]
function sizes.read(value, given)
  given = options.check("relay.sizes", given, { max = "any", signed = "boolean", name = "string" })
  value = make.lifted(value)
  check_source(value)
  if value.dtype ~= "int64" then value = make.call("cast", { value }, { dtype = "int64" }) end
  local elements, name = known_values.partly(value), given.name or "size"
  local above = given.signed and positive_part(value) or value
  local below = given.signed and positive_part(make.call("negative", { value }))
  local bound = given.max and tir.convert(given.max, "int64")
  for position, element in ipairs(elements) do
    local function read(source, suffix)
      local label = (#elements > 1 and ("%s[%d]"):format(name, position - 1) or name) .. suffix
      return sizes.new({ source = source, index = position - 1, bound = bound, name = name }, label)
    end
    elements[position] = element or below and read(above, "+") - read(below, "-") or read(above, "")
  end
  return native.list(elements)
end

return sizes
