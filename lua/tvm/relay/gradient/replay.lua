-- Make the values of a function's body again, from other arguments and in the current scope.
--
-- Branches and loops are traced anew, and the sizes that the body reads get fresh symbols.

local control = require("tvm.relay.control")
local errors = require("tvm.runtime.errors")
local forms = require("tvm.relay.forms")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local sizes = require("tvm.relay.sizes")
local tables = require("tvm.tables")

local replay = {}

local function renamed(value, names)
  if type(value) == "userdata" then return ir.substitute(value, names) end
  if type(value) ~= "table" then return value end
  local copy = {}
  for key, element in pairs(value) do copy[key] = renamed(element, names) end
  return copy
end

---A loop's arguments, without its condition and its empty stacks.
---@param node tvm.Value A Repeat.
---@param args tvm.Value[]
---@return tvm.Value[] state
---@return tvm.Value[] captures
function replay.loop_arguments(node, args)
  local state_count = #node.bodies[1].params - node.capture_count
  return shapes.slice(args, 2, state_count + 1), shapes.slice(args, #args - node.capture_count + 1)
end

---@return tvm.Value[] results
local function replay_control(node, args, names)
  local function run(number, params) return replay.body(node.bodies[number], params, names) end
  if ir.kind(node) == "Branch" then
    local function arm(number)
      return function() return table.unpack(run(number, shapes.slice(args, 2))) end
    end
    return { control.branch(args[1], arm(1), arm(2), node.name) }
  end
  local initial, captures = replay.loop_arguments(node, args)
  return { control.loop(args[1], initial, function(...)
    local outputs = run(1, lists.join({ ... }, captures))
    return outputs[1], shapes.slice(outputs, 2, #initial + 1), shapes.slice(outputs, #initial + 2)
  end, node.name) }
end

---@return tvm.Value|tvm.Value[] made A list in place of a branch or a loop.
local function replay_value(value, args, names)
  local kind, known = ir.kind(value), signature.of(value)
  if known and known.is_impure then
    errors.raise("cannot differentiate a branch or a loop that calls %s, since its body runs "
      .. "again on the way back; call it outside, and use the result inside", known.op)
  elseif known then
    return make.call(known.op, args, renamed(known.attrs, names), value.name)
  elseif kind == "Item" then
    return type(args[1]) == "table" and args[1][value.index + 1] or make.item(args[1], value.index)
  elseif kind == "Branch" or kind == "Repeat" then
    return replay_control(value, args, names)
  elseif kind == "Builtin" then
    if value.op == "name_shape" then return args[1] end
    return forms.builtin(value.op, args, renamed(forms.of(value), names), value.name, value.attrs)
  end
  return graph.with_args(value, args)
end

local function name_sizes(symbols, source, names)
  for _, symbol in ipairs(symbols or {}) do
    local origin = symbol.origin
    names[symbol] = origin.is_extent and source.shape[origin.index + 1] or sizes.new({
      source = source,
      index = origin.index,
      bound = origin.bound and ir.substitute(origin.bound, names),
      name = origin.name,
    }, symbol.name)
  end
end

---@param func tvm.Function
---@param args tvm.Value[]
---@param outer_names? table<tvm.Expr, tvm.Dim> What the sizes of the bodies around it are now.
---@return tvm.Value[] outputs
function replay.body(func, args, outer_names)
  local flow, made, names, symbols = graph.dataflow(func), {}, tables.with(outer_names or {}), {}
  for position, param in ipairs(func.params) do made[param] = args[position] end
  for position, source in ipairs(func.attrs.size_sources or {}) do
    symbols[source] = lists.join(symbols[source] or {}, { func.attrs.sizes[position] })
  end
  for _, value in ipairs(flow.order) do
    made[value] = made[value] or replay_value(value, graph.look_up(flow.args[value], made), names)
    name_sizes(symbols[value], made[value], names)
  end
  return graph.look_up(graph.outputs(func), made)
end

return replay
