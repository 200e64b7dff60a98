-- Spell operators in one way, so that fewer patterns find them. No result changes.
--
--   before:  const(c) * x       x - const(c)       squeeze(x)       f(t) + g(t), t = widen(x)
--   after:   x * const(c)       x + const(-c)      reshape(x, s)    f(widen(x)) + g(widen(x))

local access = require("tvm.relay.access")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local signature = require("tvm.relay.signature")

local function op_of(value)
  local known = signature.of(value)
  return known and known.op
end

local function canonical(value, args)
  local op = op_of(value)
  if not op or value.is_constant then return nil end
  -- One that keeps the shape is a mark, such as an annotation or a stop to gradients.
  if access.of(value).is_reshape and not extents.same_shape(value.shape, args[1].shape) then
    return rearrange.reshape(args[1], value.shape, value.name)
  end
  if (op == "add" or op == "multiply") and make.is_constant(args[1]) then
    return graph.with_args(value, { args[2], args[1] })
  elseif op == "subtract" and make.is_constant(args[2]) and dtypes.is_float(value.dtype) then
    return make.call("add", { args[1], make.call("negative", { args[2] }) }, {}, value.name)
  end
end

local function is_widening(value)
  return op_of(value) == "cast" and dtypes.bits(value.dtype) > dtypes.bits(value.args[1].dtype)
end

local function own_casts(value, args, flow)
  local copies = {}
  for position, old in ipairs(flow.args[value]) do
    if is_widening(old) and not rawequal(flow.users[old][1], value) then
      copies[old] = copies[old] or make.call("cast", args[position].args, old.attrs, old.name)
      args[position] = copies[old]
    end
  end
  return graph.with_args(value, args)
end

---@return fun(): tvm.Pass
local function pass_of(name, rule)
  return function() return graph.pass(name, function(func) return graph.rewrite(func, rule) end) end
end

return {
  ---Put constants last in sums and products, and spell whatever only reshapes as `reshape`.
  CanonicalizeOps = pass_of("CanonicalizeOps", canonical),
  ---Each user of a widening cast gets one of its own to fuse with, so the narrow tensor is stored.
  CanonicalizeCast = pass_of("CanonicalizeCast", own_casts),
}
