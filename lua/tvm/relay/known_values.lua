-- The elements of small tensors that depend only on constants and sizes.
--
--   graph:   concatenate({ take(shape_of(x), { 0 }), { -1 } })     x is { batch, 3, 4 }
--   values:  { batch, -1 }
--
-- Each element comes from the operator's own compute, with constant indices put into its body.

local arith = require("tvm.arith")
local dtypes = require("tvm.ir.dtypes")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local run = require("tvm.relay.evaluate")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local te = require("tvm.te")
local tir = require("tvm.tir")

local MOST_ELEMENTS = 1024
local MOST_ELEMENTS_IN_PART = 32

---Thrown when an element cannot be known: it is read from an input, or from a place that
---depends on a size.
local UNKNOWN = {}

local function integer_of(expression)
  local value = arith.simplify(expression)
  return math.type(value) == "integer" and value or error(UNKNOWN)
end

---Calls `visit` with each list of indices into a shape, in row-major order.
local function each_index(shape, visit)
  for offset = 0, extents.count(shape) - 1 do
    local indices, rest = {}, offset
    for position = #shape, 1, -1 do
      indices[position], rest = rest % shape[position], rest // shape[position]
    end
    visit(indices)
  end
end

---An expression of a compute's body, given `scope`: the values of its variables, and the elements
---of its placeholders.
local evaluate

local function element_of(tensor, indices, scope)
  local shape = tensor.shape
  for position, index in ipairs(indices) do
    if index < 0 or index >= integer_of(shape[position]) then error(UNKNOWN) end
  end
  if scope[tensor] then
    local element = scope[tensor][shapes.ravel(indices, shape) + 1]
    return tir.convert(element or error(UNKNOWN), tensor.dtype)
  end
  local op = tensor.op
  if ir.kind(op) ~= "ComputeOp" then error(UNKNOWN) end
  for position, axis in ipairs(op.axis) do
    scope[axis] = tir.const(indices[position], "int64")
  end
  return evaluate(op.body, scope)
end

local function evaluate_binary(node, scope)
  return node:with({ a = evaluate(node.a, scope), b = evaluate(node.b, scope) })
end

local rules = {}

function rules.IntImm(node) return node end
function rules.FloatImm(node) return node end
function rules.Var(node, scope) return scope[node] or node end
function rules.Not(node, scope) return tir.logical_not(evaluate(node.a, scope)) end
function rules.Cast(node, scope) return evaluate(node.value, scope):astype(node.dtype) end

function rules.Component() error(UNKNOWN) end

function rules.Bind(node, scope)
  scope[node.var] = evaluate(node.value, scope)
  return evaluate(node.body, scope)
end

function rules.Call(node, scope)
  local args = {}
  for position, arg in ipairs(node.args) do
    args[position] = evaluate(arg, scope)
  end
  return node:with({ args = args })
end

-- Only the chosen arm's reads need be in range.
function rules.Select(node, scope)
  local condition = evaluate(node.condition, scope)
  if arith.prove(condition) then return evaluate(node.if_true, scope) end
  if arith.prove(tir.logical_not(condition)) then return evaluate(node.if_false, scope) end
  return tir.if_then_else(condition, evaluate(node.if_true, scope), evaluate(node.if_false, scope))
end

function rules.Read(node, scope)
  local indices = {}
  for position, index in ipairs(node.indices) do
    indices[position] = integer_of(evaluate(index, scope))
  end
  return element_of(node.tensor, indices, scope)
end

function rules.Reduce(node, scope)
  local reducer, axes, trips = node.reducer, node.axis, {}
  for position, axis in ipairs(axes) do
    trips[position] = integer_of(axis.extent)
  end
  if extents.count(trips) > MOST_ELEMENTS then error(UNKNOWN) end
  local total = reducer.identity
  each_index(trips, function(indices)
    for position, axis in ipairs(axes) do
      scope[axis] = tir.const(integer_of(axis.min) + indices[position], "int64")
    end
    local term = evaluate(node.source, scope)
    scope[reducer.lhs[1]], scope[reducer.rhs[1]] = total, term
    total = evaluate(reducer.result, scope)
  end)
  return total
end

function evaluate(node, scope)
  return (rules[ir.kind(node)] or evaluate_binary)(node, scope)
end

local function flat_elements(data)
  local elements = data:reshape({ data.size }):totable()
  for position, element in ipairs(elements) do
    if type(element) == "boolean" then elements[position] = element and 1 or 0 end
  end
  return elements
end

---A number, unless the expression mentions a size.
local function settle(expression)
  local simplified = arith.simplify(expression)
  if type(simplified) == "boolean" then return simplified and 1 or 0 end
  local number = tir.constant_value(simplified)
  if number or #ir.collect(simplified, "Var") > 0 then return number or simplified end
  -- The simplifier leaves maths functions alone.
  local result = nd.empty({}, { dtype = simplified.dtype })
  require("tvm.build").interpret({ te.compute({}, function() return simplified end) })(result)
  return flat_elements(result)[1]
end

---@alias tvm.Elements (number|tvm.Expr|false)[] False stands for one that is not known.

---@return tvm.Elements
local function elements_of_result(known, output, arg_elements)
  local scope, elements = {}, {}
  for position, input in ipairs(known.inputs) do
    scope[input] = arg_elements[position] or {}
  end
  each_index(output.shape, function(indices)
    local ok, element = pcall(element_of, output, indices, scope)
    if not ok and element ~= UNKNOWN then error(element, 0) end
    elements[#elements + 1] = ok and settle(element)
  end)
  return elements
end

local function all_are(elements, test)
  for _, element in ipairs(elements) do
    if not test(element) then return false end
  end
  return true
end

local function is_complete(elements)
  return elements and all_are(elements, function(element) return element end)
end

local function is_numeric(elements)
  return elements and all_are(elements, function(element) return type(element) == "number" end)
end

---Plain loops have no formula to put indices into, so they run.
local function elements_by_running(call, known, index, arg_elements)
  local tensors = {}
  for position, input in ipairs(known.inputs) do
    local wide = nd.empty(input.shape, { dtype = input.dtype == "bool" and "uint8" or input.dtype })
    if wide.size > 0 then wide:copyfrom(arg_elements[position]) end
    tensors[position] = nd.frombytes(wide:tobytes(), input.shape, { dtype = input.dtype })
  end
  local result = run(call, tensors)
  return flat_elements(#known.outputs > 1 and result[index] or result)
end

---For each value that was asked about, its elements, or false. A tuple's call has those
---of its arguments.
local answers = setmetatable({}, { __mode = "k" })

local function is_small(value)
  if not make.is_tensor(value) then return make.is_tuple(value) end
  return extents.count(value.shape) <= MOST_ELEMENTS
end

---Only a tensor that may be a shape is worth knowing in part.
local function is_worth_trying(value, operands)
  if all_are(operands, is_complete) then return true end
  local is_shape = value.dtype:find("^int") and extents.count(value.shape) <= MOST_ELEMENTS_IN_PART
  return is_shape and not all_are(operands, function(elements) return not elements end)
end

local function answer(value, args)
  if not is_small(value) or dtypes.is_custom(value.dtype) then return false end
  if ir.kind(value) == "Constant" then return flat_elements(value.data) end
  local is_item = ir.kind(value) == "Item"
  local call, index = is_item and args[1] or value, is_item and value.index + 1 or 1
  local known = signature.of(call)
  if not known or known.is_impure then return false end
  local operands = is_item and answers[call] or graph.look_up(args, answers)
  if make.is_tuple(value) then return operands end
  if not is_worth_trying(value, operands) then return false end
  local elements = elements_of_result(known, known.outputs[index], operands)
  if is_complete(elements) then return elements end
  if all_are(operands, is_numeric) and not known.has_open_sizes then
    return elements_by_running(call, known, index, operands)
  end
  return not all_are(elements, function(element) return not element end) and elements
end

local function is_settled(value)
  return answers[value] ~= nil or not is_small(value)
end

local function answer_for(root)
  local order, args = graph.order({ root }, is_settled)
  for _, value in ipairs(order) do
    if answers[value] == nil then answers[value] = answer(value, args[value]) end
  end
  return answers[root]
end

local known_values = {}

---The elements of a small value in row-major order, or nil if they depend on an input's elements.
---Booleans are 0 and 1.
---@param value tvm.Value
---@return (number|tvm.Expr)[]?
function known_values.all(value)
  local elements = answer_for(make.lifted(value))
  return is_complete(elements) and native.list(shapes.slice(elements, 1)) or nil
end

---The same, for a tensor of a fixed shape, with false for each that is not known.
---@param value tvm.Value
---@return tvm.Elements
function known_values.partly(value)
  local elements, known = {}, answer_for(value) or {}
  for position = 1, extents.count(value.shape) do
    elements[position] = known[position] or false
  end
  return elements
end

return known_values
