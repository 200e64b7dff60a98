-- Compute equal values once.
--
--   before:  exp(x) + exp(x)
--   after:   t + t                t = exp(x)

local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local key = require("tvm.relay.key")
local signature = require("tvm.relay.signature")

---Larger constants are equal only if they are the very same tensor.
local MOST_ELEMENTS_COMPARED = 64

local function identity_of(value, args)
  if ir.kind(value) == "Constant" then
    if extents.count(value.shape) > MOST_ELEMENTS_COMPARED then return value.data end
    return key.of_type(value.type) .. value.data:tobytes()
  end
  if ir.kind(value) == "Item" then return ("%p %d"):format(args[1], value.index) end
  local known = signature.of(value)
  if not known or known.is_impure then return value end
  local parts = { known.key }
  for position, arg in ipairs(args) do
    parts[position + 1] = ("%p"):format(arg)
  end
  return table.concat(parts, " ")
end

local function eliminate(func)
  local first = {}
  return graph.rewrite(func, function(value, args)
    local identity = identity_of(value, args)
    first[identity] = first[identity] or graph.with_args(value, args)
    return first[identity]
  end)
end

---@return tvm.Pass
return function() return graph.pass("EliminateCommonSubexpr", eliminate) end
