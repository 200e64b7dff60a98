-- Make one call of several products that share their data, whether or not that is faster.
--
--   before:  conv2d(x, u),  conv2d(x, v),  conv2d(x, w)
--   after:   y = conv2d(x, [u; v; w]);  slice(y, 0), slice(y, 1), slice(y, 2)

local contraction = require("tvm.relay.contraction")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local key = require("tvm.relay.key")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

---Where a weight has its output channels.
local function weight_position(call) return call.op == "matmul" and #call.args[2].shape or 1 end

---A weight that is computed from another branch's result could not be joined with it.
local function is_given(weight)
  local known = signature.of(weight)
  if known and known.op == "transpose" then weight = weight.args[1] end
  return make.is_constant(weight) or ir.kind(weight) == "GraphVar"
end

---@return table<tvm.Value, tvm.Value[]> siblings The calls that each may be combined with.
local function find_siblings(flow, op)
  local sets, siblings = {}, {}
  for _, call in ipairs(flow.order) do
    local known = signature.of(call)
    local weight = known and known.op == op and (known.attrs.groups or 1) == 1 and call.args[2]
    if weight and #weight.shape > 1 and is_given(weight) then
      local others = shapes.without(weight.shape, weight_position(call))
      local kind = key.of({ ("%p"):format(call.args[1]), call.attrs, others, weight.dtype })
      sets[kind] = sets[kind] or {}
      table.insert(sets[kind], call)
      siblings[call] = sets[kind]
    end
  end
  return siblings
end

local function combine(func, op, fewest)
  local siblings, parts = find_siblings(graph.dataflow(func), op), {}
  return graph.rewrite(func, function(first, args)
    local calls = siblings[first]
    if parts[first] or not calls or #calls < fewest then return parts[first] end
    local weights = make.call("concatenate", lists.map(calls, function(own) return own.args[2] end),
      { axis = weight_position(first) - 1 })
    local whole = graph.with_args(first, { args[1], weights })
    local begin = 0 ---@type tvm.Dim
    local position = contraction.channel_position(first)
    for _, call in ipairs(calls) do
      local range = { axis = position - 1, begin = begin, length = call.shape[position] }
      parts[call], begin = make.call("narrow", { whole }, range, call.name), begin + range.length
    end
    return parts[first]
  end)
end

local passes = {}

for name, op in pairs({ Conv2D = "nn.conv2d", Dense = "nn.dense", BatchMatmul = "matmul" }) do
  name = "CombineParallel" .. name
  passes[name] = function(given)
    local fewest = options.check(name, given, { min_num_branches = "integer" }).min_num_branches
    return graph.pass(name, function(func) return combine(func, op, math.max(fewest or 3, 2)) end)
  end
end

return passes
