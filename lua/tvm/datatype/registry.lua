-- The custom types of this Lua state, with the lowerings that each has been given.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local plugin = require("tvm.plugin")

---What a lowering is told, after its operands.
---@class tvm.DatatypeOperation
---@field name string "Add", "Cast", "sqrt", ...
---@field bits integer The custom type's width.
---@field dtype string Of what it must return: for a custom result, the unsigned integer.

---Takes an expression for each operand, a custom one as its bits, and a tvm.DatatypeOperation.
---@alias tvm.Lowering fun(...: any): tvm.Operand

---@class tvm.CustomType
---@field lowerings table<string, tvm.Lowering> By width, if it is for one, and by operation.
---@field is_used? boolean

---@type table<string, tvm.CustomType>
local types = {}

local registry = {}

---@return boolean
function registry.is_empty() return next(types) == nil end

---@param name string
function registry.add_type(name)
  if types[name] then errors.raise("the datatype '%s' is already registered", name) end
  plugin["ir.add_custom_name"](name)
  types[name] = { lowerings = {} }
end

local function type_named(name)
  return types[name]
    or errors.raise("the datatype '%s' is not registered; call tvm.target.datatype.register", name)
end

local function key_of(operation, bits) return ("%s %s"):format(bits or "any", operation) end

---Kernels are kept, and models are lowered again for an export, so a meaning never changes.
---@param name string
---@param bits integer? Nil for every width.
---@param operation string "Add", "Cast to float64", "Cast from int8", "lowest", ...
---@param lowering tvm.Lowering
function registry.add_lowering(name, bits, operation, lowering)
  local custom, key = type_named(name), key_of(operation, bits)
  if custom.lowerings[key] then errors.raise("'%s' already has its '%s'", name, operation) end
  if custom.is_used then
    errors.raise("code has been made with '%s', so it cannot be given '%s' now; register all of a "
      .. "type before using it", name, operation)
  end
  custom.lowerings[key] = lowering
end

---@param dtype string A custom one.
---@param operation string
---@return tvm.Lowering?
function registry.find(dtype, operation)
  local custom = type_named(dtypes.custom_name(dtype))
  return custom.lowerings[key_of(operation, dtypes.bits(dtype))]
    or custom.lowerings[key_of(operation)]
end

---Say that code now depends on what a type has, and on what it lacks.
---@param dtype string A custom one.
function registry.mark_used(dtype) type_named(dtypes.custom_name(dtype)).is_used = true end

return registry
