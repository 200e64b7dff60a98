-- Move pointwise operators ahead of a reshape, where they can join the kernel that feeds it.
--
--   before:  sigmoid(reshape(conv2d(x, w)))
--   after:   reshape(sigmoid(conv2d(x, w)))

local access = require("tvm.relay.access")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

---An operand of the reshaped value, as an operand of its source. That is possible if it varies
---only along trailing axes, which hold the same elements as some trailing axes of the source.
local function operand_for(operand, source_shape, shape)
  local own, first = operand.shape, 1
  while first <= #own and own[first] == 1 do
    first = first + 1
  end
  local varying = shapes.slice(own, first)
  if not extents.same_shape(varying, shapes.slice(shape, #shape - #varying + 1)) then return nil end
  local count = shapes.product(varying)
  for start = #source_shape + 1, 1, -1 do
    local trailing = shapes.slice(source_shape, start)
    if extents.equal(shapes.product(trailing), count) then
      local is_whole = extents.equal(shapes.product(source_shape), count)
      return rearrange.reshape(operand, is_whole and #varying > 0 and source_shape or trailing)
    end
  end
  return nil
end

local function hoisted(value, args, reshaped)
  local source, shape = reshaped.args[1], reshaped.shape
  if not extents.same_shape(shape, value.shape) then return nil end
  local operands = {}
  for position, arg in ipairs(args) do
    operands[position] = rawequal(arg, reshaped) and source or operand_for(arg, source.shape, shape)
    if not operands[position] then return nil end
  end
  return rearrange.reshape(graph.with_args(value, operands), shape, reshaped.name)
end

local function is_reshape(value)
  local known = signature.of(value)
  return known and known.op == "reshape"
end

local function has_only_pointwise_users(value, flow)
  for _, user in ipairs(flow.users[value]) do
    if not access.of(user).is_pointwise then return false end
  end
  return not flow.is_output[value]
end

---The operand whose reshape the call should move ahead of: the one that is computed last.
local function choose_operand(sources, args, sinking)
  local chosen
  for position, source in ipairs(sources) do
    local is_later = not chosen or (sinking[source] or 0) > sinking[sources[chosen]]
    if sinking[source] and is_later and is_reshape(args[position]) then chosen = position end
  end
  return chosen
end

local function sink_reshapes(func)
  -- The values that have become a reshape of a call which nothing else needs, numbered in order.
  local sinking, count = {}, 0
  local function note(value, flow)
    count = count + 1
    sinking[value] = has_only_pointwise_users(value, flow) and count or nil
  end
  return graph.rewrite(func, function(value, args, flow)
    local sources = flow.args[value]
    if is_reshape(value) then
      local is_computed = ir.kind(sources[1]) == "GraphCall" and not value.is_constant
      if is_computed and flow:has_one_user(sources[1]) then note(value, flow) end
      return rearrange.reshape(args[1], value.shape, value.name)
    end
    if not access.of(value).is_pointwise or value.is_constant then return nil end
    local position = choose_operand(sources, args, sinking)
    local result = position and hoisted(value, args, args[position])
    if result then note(value, flow) end
    return result
  end)
end

---@return tvm.Pass
return function() return graph.pass("SinkReshapes", sink_reshapes) end
