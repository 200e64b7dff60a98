-- tvm.target.datatype: registering a number type of one's own, and how to compute with it.

local dtypes = require("tvm.ir.dtypes")
local errors = require("tvm.runtime.errors")
local operations = require("tvm.datatype.operations")
local options = require("tvm.runtime.options")
local registry = require("tvm.datatype.registry")
local tables = require("tvm.tables")
local tir = require("tvm.tir")

---@class tvm.target.datatype
local datatype = {}

---Make "custom[name]8", and the same with 16, 32 and 64, dtypes of this Lua state.
---@param name string
function datatype.register(name)
  options.argument("datatype.register", "the name", name, "string")
  if not name:find("^[A-Za-z_][A-Za-z0-9_]*$") then
    errors.raise("datatype.register: a name is a word of letters, digits and '_', such as 'posit'")
  elseif pcall(tir.const, 0, name) then
    errors.raise("datatype.register: '%s' is a dtype already", name)
  end
  registry.add_type(name)
end

---@param caller string
---@param given any The name of a custom type, or a dtype.
---@return string? name Nil for a built-in dtype.
---@return integer? bits Nil for a name.
local function read_type(caller, given)
  options.argument(caller, "a type", given, "string")
  local is_dtype, constant = pcall(tir.const, 0, given)
  if not is_dtype and dtypes.is_custom(given) then error(constant, 0) end
  if not is_dtype then return given end
  if given:find("x%d+$") then errors.raise("%s: name '%s' without its lanes", caller, given) end
  return dtypes.custom_name(given), dtypes.bits(given)
end

local function add(caller, type_name, operation, lowering)
  options.argument(caller, "the lowering", lowering, "function")
  local name, bits = read_type(caller, type_name)
  if not name then errors.raise("%s: '%s' is no custom type", caller, type_name) end
  registry.add_lowering(name --[[@as string]], bits, operation, lowering)
end

local function add_cast(lowering, source, destination)
  local is_from_custom = read_type("register_op", source) ~= nil
  if is_from_custom == (read_type("register_op", destination) ~= nil) then
    errors.raise("register_op: a Cast is between a custom type and a dtype such as 'float64', not "
      .. "from '%s' to '%s'", source, destination)
  end
  add("register_op", is_from_custom and source or destination,
    is_from_custom and "Cast to " .. destination or "Cast from " .. source, lowering)
end

---Say how to compute an operation. A type is a name, or for one width a dtype.
---@param lowering tvm.Lowering
---@param op_name string "Cast"; a kind of node, such as "Add" or "LT"; or a function, like "sqrt".
---@param type_name string Of the operands.
---@param dest_type_name? string Of a Cast's result.
function datatype.register_op(lowering, op_name, type_name, dest_type_name)
  options.argument("register_op", "the operation", op_name, "string")
  if op_name == "Cast" then return add_cast(lowering, type_name, dest_type_name) end
  if not tables.set_of(operations.NAMES)[op_name] then
    errors.raise("register_op: there is no operation '%s'; choose from: Cast, %s", op_name,
      table.concat(operations.NAMES, ", "))
  elseif dest_type_name ~= nil then
    errors.raise("register_op: only a Cast has a second type")
  end
  add("register_op", type_name, op_name, lowering)
end

---Give the value that no other is below, from which a maximum starts.
---@param lowering fun(operation: tvm.DatatypeOperation): tvm.Operand Returns its bits.
---@param type_name string
function datatype.register_min_func(lowering, type_name)
  add("register_min_func", type_name, "lowest", lowering)
end

---Give the value that no other is above, from which a minimum starts.
---@param lowering fun(operation: tvm.DatatypeOperation): tvm.Operand Returns its bits.
---@param type_name string
function datatype.register_max_func(lowering, type_name)
  add("register_max_func", type_name, "highest", lowering)
end

---A lowering that calls a C function of the process, whose result follows from its arguments.
---@param callees string|table<integer, string> Its name, or one for each width.
---@return tvm.Lowering
function datatype.create_lower_func(callees)
  options.argument("create_lower_func", "the function's name", callees, "string|table")
  local by_width = type(callees) == "table" and tables.with(callees) or {}
  for bits, callee in pairs(by_width) do
    if math.type(bits) ~= "integer" or bits < 8 or type(callee) ~= "string" then
      errors.raise('create_lower_func: expected names by width, as in { [16] = "add16" }')
    end
  end
  return function(...)
    local operands = { ... }
    local operation = table.remove(operands)
    local callee = type(callees) == "string" and callees or by_width[operation.bits]
      or errors.raise("no C function is named for %d bits", operation.bits)
    return tir.call_pure_extern(operation.dtype, callee, table.unpack(operands))
  end
end

return datatype
