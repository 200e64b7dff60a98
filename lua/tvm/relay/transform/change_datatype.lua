-- Compute in another dtype, such as a custom one. A function's inputs and outputs keep theirs.
--
--   before:  relu(dense(x, w))                                        float32
--   after:   cast(relu(dense(cast(x), cast(w))), "float32")           custom[posit]16 inside
--
-- What follows from constants and sizes alone is computed as before, and then rounded once.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operations = require("tvm.datatype.operations")
local operator = require("tvm.topi.operator")
local options = require("tvm.runtime.options")
local signature = require("tvm.relay.signature")
local tables = require("tvm.tables")
local tir = require("tvm.tir")
local transform = require("tvm.transform")

---Each of these takes its operand's very bits, or draws as many as its float has.
local ALWAYS_SKIPPED = { "reinterpret", "extern", "random.bernoulli" }

---@class tvm.DatatypeChange
---@field is_source table<string, boolean>
---@field dtype string
---@field is_skipped table<string, boolean> By operator.

local function cast(value, dtype)
  return value.dtype == dtype and value or make.call("cast", { value }, { dtype = dtype })
end

---A mask's infinity should become the type's extreme, where a cast might make it no number.
local function cast_constant(value, dtype)
  local result = cast(value, dtype)
  for _, infinity in ipairs({ -math.huge, math.huge }) do
    if dtypes.is_custom(dtype) and operations.has_extreme(infinity, dtype) then
      local is_infinite = make.call("equal", { value, make.const(infinity, value.dtype) })
      result = make.call("where", { is_infinite, make.const(infinity, dtype), result })
    end
  end
  return result
end

---@param change tvm.DatatypeChange
local function changed_call(call, args, change)
  local attrs = tables.with(signature.of(call).attrs)
  for _, key in ipairs({ "dtype", "out_dtype" }) do
    if change.is_source[attrs[key]] then attrs[key] = change.dtype end
  end
  local ok, result = pcall(make.call, call.op, args, attrs, call.name)
  return ok and result or errors.raise("%s; to leave it out of %s, list '%s' in `skip`",
    errors.message(result), change.dtype, call.op)
end

---@param change tvm.DatatypeChange
local function should_change(value, args, change)
  if not signature.of(value) or change.is_skipped[value.op] then return false end
  for _, arg in ipairs(args) do
    if change.is_source[arg.dtype] then return true end
  end
  return value.op == "cast" and change.is_source[value.dtype]
end

local function find_variable(flow)
  local is_variable = {}
  for _, value in ipairs(flow.order) do
    is_variable[value] = ir.kind(value) == "GraphVar" or graph.is_control(value)
    for _, arg in ipairs(flow.args[value]) do
      is_variable[value] = is_variable[value] or is_variable[arg]
    end
  end
  return is_variable
end

---@param change tvm.DatatypeChange
local function change_function(func, change)
  local flow, rewritten, converted = graph.dataflow(func), {}, {}
  local is_variable = find_variable(flow)
  local function as_before(value)
    return make.is_tensor(value) and cast(rewritten[value], value.dtype) or rewritten[value]
  end
  local function as_changed(value)
    local is_coordinates = signature.of(value) and value.op == "nn.deformed_grid"
    if is_coordinates or not change.is_source[value.dtype] then return rewritten[value] end
    local convert = is_variable[value] and cast or cast_constant
    converted[value] = converted[value] or convert(rewritten[value], change.dtype)
    return converted[value]
  end
  for _, value in ipairs(flow.order) do
    local args = flow.args[value]
    rewritten[value] = is_variable[value] and should_change(value, args, change)
      and changed_call(value, lists.map(args, as_changed), change)
      or graph.with_args(value, lists.map(args, as_before))
  end
  return graph.with_outputs(func, flow, lists.map(flow.outputs, as_before))
end

local function check_float(dtype)
  options.argument("ChangeDatatype", "a dtype", dtype, "string")
  if dtype:find("%dx%d+$") then errors.raise("ChangeDatatype: name %s without its lanes", dtype) end
  if not dtypes.is_float(tir.const(0, dtype).dtype) then
    errors.raise("ChangeDatatype: %s is neither a float nor a custom type", dtype)
  end
  return dtype
end

---Compute in another dtype, such as a custom one. Inputs and outputs keep theirs.
---@param source string|string[] The dtype to replace, or several.
---@param dtype string
---@param given? { skip: string[]? } Operators that compute as before.
---@return tvm.Pass
return function(source, dtype, given)
  local skipped = options.check("ChangeDatatype", given, { skip = "table" }).skip or {}
  local is_skipped = tables.set_of(ALWAYS_SKIPPED)
  for _, op in pairs(skipped) do
    options.argument("ChangeDatatype", "each item of `skip`", op, "string")
    if operator.get(op).expand then
      errors.raise("ChangeDatatype: a graph holds the parts of '%s'; skip those", op)
    end
    is_skipped[op] = true
  end
  local change = {
    is_source = tables.set_of(lists.map(lists.of(source or false), check_float)),
    dtype = check_float(dtype),
    is_skipped = is_skipped,
  }
  return transform.function_pass(function(func) return change_function(func, change) end,
    { name = "ChangeDatatype" })
end
