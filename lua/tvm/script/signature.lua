-- A script as a function of loops, for the dtypes and ranks of one call.
--
-- Each tensor has extents of its own. What the script returns goes into tensors of rank 0, which
-- follow the arguments.

local emit = require("tvm.script.emit")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local native = require("tvm.native")
local outline = require("tvm.script.outline")
local tensors = require("tvm.script.tensors")
local translate = require("tvm.script.translate")
local values = require("tvm.script.values")

local signature = {}

---Where one returned value is found.
---@class tvm.ScriptResult
---@field value? integer The position of its tensor among the results' tensors.
---@field when? integer The position of the tensor that says whether there is a value.
---@field absent? false What is returned if there is none.

local function buffer_for(name, tensor)
  local shape = {}
  for axis = 1, tensor.ndim do
    shape[axis] = ir.make("Var", { name = name .. "_" .. axis - 1, role = "size", dtype = "int64" })
  end
  return ir.make("Buffer", { name = name, dtype = tensor.dtype, shape = shape })
end

local function param_for(script, position, argument)
  local name = script.func.parameters[position].name
  if native.type_of(argument) == "Tensor" then
    local buffer = buffer_for(name, argument)
    return buffer, tensors.whole(buffer)
  end
  if type(argument) ~= "number" and type(argument) ~= "boolean" then
    errors.raise("%s: argument %d ('%s') must be a tensor, a number or a boolean, not %s%s",
      script.name, position, name, errors.describe(argument),
      type(argument) == "table" and "; tvm.nd.array makes a tensor of a table" or "")
  end
  local type_name = values.of_constant(argument).type
  local var = outline.var(name, values.dtype(type_name))
  return var, values.new(type_name, var)
end

local function write_results(unit, results)
  local buffers, places = {}, {}
  local function write(expression)
    if not expression then return nil end
    local buffer = ir.make("Buffer", { name = "result", dtype = expression.dtype })
    unit:write(buffer, expression)
    buffers[#buffers + 1] = buffer
    return #buffers
  end
  for i, result in ipairs(results) do
    if not result.expr and result.type ~= "nil" then
      unit:refuse("a script returns numbers and booleans, not %s", values.describe(result))
    end
    places[i] = { value = write(result.expr), when = write(result.when) }
    if result.absent == "false" then places[i].absent = false end
  end
  return buffers, places
end

---@param script tvm.Script
---@param ... any The arguments of a call.
---@return tvm.Node func
---@return tvm.Node[] result_buffers
---@return tvm.ScriptResult[] results
function signature.lower(script, ...)
  local count, expected = select("#", ...), #script.func.parameters
  if count ~= expected then
    errors.raise("%s: expected %d argument%s, got %d", script.name, expected,
      expected == 1 and "" or "s", count)
  end
  local params, arguments = {}, {}
  for position = 1, count do
    params[position], arguments[position] = param_for(script, position, (select(position, ...)))
  end
  local unit, results = translate.outline({
    func = script.func, source_name = script.name, env = script.env, arguments = arguments,
  })
  local buffers, places = write_results(unit, results)
  local func = ir.make("PrimFunc", {
    name = script.name, params = outline.joined(params, buffers),
    body = emit.body(unit, script.is_for_gpu),
  })
  return func, buffers, places
end

return signature
