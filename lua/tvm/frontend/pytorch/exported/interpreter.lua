-- Running a graph from torch.export, with its branches and loops.

local Call = require("tvm.frontend.pytorch.program.call")
local Run = require("tvm.frontend.pytorch.program.run")
local control = require("tvm.frontend.pytorch.program.control")
local dispatch = require("tvm.frontend.pytorch.program.dispatch")
local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local relay = require("tvm.relay")
local scalars = require("tvm.frontend.pytorch.program.scalars")
local shapes = require("tvm.topi.shapes")
local tensors = require("tvm.frontend.pytorch.program.tensors")
local values = require("tvm.frontend.pytorch.program.values")

local interpreter = {}

local function value_of(argument, named)
  local kind = values.kind(argument)
  if kind == "several" then
    return values.list(lists.map(argument.items, function(item) return value_of(item, named) end))
  elseif kind ~= "name" then
    return argument
  elseif named[argument.name] == nil then
    errors.raise("it reads '%s', which has no value", argument.name)
  end
  return named[argument.name]
end

local function bind(target, value, named)
  if values.kind(target) == "name" then named[target.name] = value end
  if values.kind(target) ~= "several" then return end
  local items = values.items(value)
  if #items < #target.items then
    errors.raise("it has %d results, not %d", #items, #target.items)
  end
  for position, item in ipairs(target.items) do bind(item, items[position], named) end
end

local function truth_of(node, value)
  if values.kind(value) == "tensor" then return scalars.of(node, tensors.read(value), "bool") end
  return scalars.convert(node, value, "bool")
end

local function call_graph(node, body, ...)
  return values.tuple((interpreter.run(node.run, values.expect(body, "graph"), lists.join(...))))
end

local function read_all(list)
  return lists.map(values.items(list), function(item)
    return tensors.read(values.expect(item, "tensor"))
  end)
end

---Call a body on the slices of some tensors: it gives its next state, and then rows to stack.
local function scan(node, body, initial, scanned, others)
  local count = #initial
  if #scanned == 0 then errors.raise("there is nothing to scan") end
  local length = scanned[1]:dim(0)
  local failures = node.run:possible_failures()
  local results = node:loop(relay.dims({ length }, {}), nil, initial, function(trip, ...)
    local args = lists.join({ ... },
      lists.map(scanned, function(x) return node:call("take", { x, trip }) end))
    local outputs = read_all(call_graph(node, body, lists.map(args, tensors.new), others))
    return shapes.slice(outputs, 1, count), shapes.slice(outputs, count + 1)
  end)
  if #node.run:possible_failures() > #failures then
    errors.raise("an assertion in its body is not supported")
  end
  for position = count + 1, #results do
    results[position] =
      node:reshape(results[position], shapes.with(results[position].shape, 1, length))
  end
  return values.tuple(lists.map(results, tensors.new))
end

---The operators that take graphs.
local HIGHER_ORDER = {
  cond = function(node, condition, if_true, if_false, operands)
    local holder = values.container({})
    local function side(body)
      return function()
        node.run.heap:set(holder, "results", call_graph(node, body, values.items(operands)))
      end
    end
    control.branch(node, truth_of(node, condition), side(if_true), side(if_false))
    return holder.results
  end,
  while_loop = function(node, test, body, initial, others)
    local holder = values.container({ state = values.tuple(values.items(initial)) })
    local function goes_on()
      return truth_of(node,
        call_graph(node, test, holder.state.items, values.items(others)).items[1])
    end
    control.loop(node, goes_on(), function()
      node.run.heap:set(holder, "state", call_graph(node, body, holder.state.items, others.items))
      return goes_on()
    end)
    return holder.state
  end,
  scan = function(node, body, initial, scanned, others)
    return scan(node, body, read_all(initial), read_all(scanned), values.items(others))
  end,
  map_impl = function(node, body, scanned, others)
    return scan(node, body, {}, read_all(scanned), values.items(others))
  end,
  wrap_with_set_grad_enabled = function(node, _, body, ...)
    return call_graph(node, body, { ... })
  end,
  wrap_with_autocast = function(node, _, _, is_enabled, _, body, ...)
    if is_enabled ~= false then
      errors.raise("autocast is not supported; convert the model's dtype")
    end
    return call_graph(node, body, { ... })
  end,
}

local function higher_order(op) return HIGHER_ORDER[op:match("^higher_order::(.*)")] end

---@param op string
---@return boolean
function interpreter.is_known(op) return higher_order(op) ~= nil or dispatch.is_known(op) end

local function run_node(run, source, named)
  local node, keywords = Call.within(run, source.name), {}
  local args = lists.map(source.args, function(argument) return value_of(argument, named) end)
  for name, argument in pairs(source.keywords) do keywords[name] = value_of(argument, named) end
  local result
  if higher_order(source.op) then
    result = higher_order(source.op)(node, table.unpack(args))
  else
    result = dispatch.call(node, source.op, args, keywords)
  end
  local targets = source.results
  local is_one =
    #targets == 1 and (values.kind(result) ~= "tuple" or values.kind(targets[1]) == "several")
  if #targets > 0 then
    bind(is_one and targets[1] or { kind = "several", items = targets }, result, named)
  end
end

---@param run tvm.TorchRun
---@param body table A graph.
---@param args any[]
---@return any[] outputs
---@return table<string, any> named Every value in it.
function interpreter.run(run, body, args)
  local named = {}
  if #args ~= #body.inputs then
    errors.raise("a graph has %d inputs, not %d", #body.inputs, #args)
  end
  for position, input in ipairs(body.inputs) do bind(input, args[position], named) end
  for _, source in ipairs(body.nodes) do
    Run.at(source.name, run_node, run, source, named)
    for _, name in ipairs(source.outputs) do
      if values.kind(named[name]) == "tensor" and named[name].is_contiguous == nil then
        named[name].is_contiguous = body.is_contiguous[name]
      end
    end
  end
  return lists.map(body.outputs, function(output) return value_of(output, named) end), named
end

return interpreter
