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
---only along trailing axes that the reshape keeps.
local function operand_for(operand, source_shape, shape)
  local own, first = operand.shape, 1
  while first <= #own and own[first] == 1 do
    first = first + 1
  end
  local varying = shapes.slice(own, first)
  for _, whole in ipairs({ source_shape, shape }) do
    if #varying > #whole then return nil end
    if not extents.same_shape(varying, shapes.slice(whole, #whole - #varying + 1)) then
      return nil
    end
  end
  return rearrange.reshape(operand, varying)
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

local function sink_reshapes(func)
  -- The values that have become a reshape of a call which nothing else needs.
  local sinking = {}
  return graph.rewrite(func, function(value, args, flow)
    local sources = flow.args[value]
    if is_reshape(value) then
      sinking[value] = flow:has_one_user(sources[1]) and ir.kind(sources[1]) == "GraphCall"
      return rearrange.reshape(args[1], value.shape, value.name)
    end
    if not access.of(value).is_pointwise or value.is_constant then return nil end
    for position, source in ipairs(sources) do
      if sinking[source] and flow:has_one_user(source) and is_reshape(args[position]) then
        local result = hoisted(value, args, args[position])
        sinking[value] = result ~= nil
        if result then return result end
      end
    end
  end)
end

---@return tvm.Pass
return function() return graph.pass("SinkReshapes", sink_reshapes) end
