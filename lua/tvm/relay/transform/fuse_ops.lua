-- Gather operators into groups, each a function that becomes one kernel.
--
--   before:  relu(conv2d(transpose(x), unpack(p)) + b)
--   after:   function(a, b, c) return relu(conv2d(transpose(a), unpack(b)) + c) end (x, p, b)
--
-- relay/groups.lua chooses them.

local choose_groups = require("tvm.relay.groups")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local options = require("tvm.runtime.options")
local outline = require("tvm.relay.outline")
local targets = require("tvm.target")

---Compile time and the depth of inlined expressions both grow with a group.
local MOST_MEMBERS = 48

local function literal_for(value)
  if not make.is_literal(value) then return nil end
  local attrs = { shape = value.shape, dtype = value.dtype, value = value.data:item() }
  return make.call("full", {}, attrs)
end

local function call_of(group, flow, fused)
  local inner, params, args = {}, {}, {}
  for _, member in ipairs(group.members) do
    for _, arg in ipairs(flow.args[member]) do
      inner[arg] = inner[arg] or (not group.is_closed and literal_for(arg))
      if not inner[arg] then
        inner[arg] = make.var_of_type("input" .. (#params + 1), arg.type)
        params[#params + 1], args[#args + 1] = inner[arg], fused[arg]
      end
    end
    inner[member] = graph.with_args(member, graph.look_up(flow.args[member], inner))
  end
  local root = group.root
  return ir.make("GraphCall", {
    op = make.func(params, inner[root]),
    args = args,
    attrs = {},
    type = root.type,
    dtype = root.dtype,
    name = outline.name_of(group.members),
    is_constant = false,
  })
end

local function fuse(func, limit, gpu)
  local flow, fused = graph.dataflow(func), {}
  local groups = choose_groups(flow, limit, gpu)
  for _, value in ipairs(flow.order) do
    local group = groups[value]
    if not group then
      fused[value] = graph.with_args(value, graph.look_up(flow.args[value], fused))
    elseif rawequal(group.root, value) then
      fused[value] = call_of(group, flow, fused)
    end
  end
  return graph.with_outputs(func, flow, graph.look_up(flow.outputs, fused))
end

---@param given? { max_depth: integer?, target: tvm.TargetLike? } The most operators in a group.
---@return tvm.Pass
return function(given)
  given = options.check("FuseOps", given, { max_depth = "integer", target = "string|table|Target" })
  local limit, gpu = given.max_depth, given.target and targets.create(given.target).gpu
  return require("tvm.transform").function_pass(function(func, _, context)
    return fuse(func, limit or context.config["relay.FuseOps.max_depth"] or MOST_MEMBERS, gpu)
  end, { name = "FuseOps", opt_level = 1 })
end
