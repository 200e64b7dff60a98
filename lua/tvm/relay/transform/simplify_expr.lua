-- Remove operators that do nothing, and spell the rest in one way. No result changes.
--
--   before:  squeeze(reshape(cast(x, x.dtype), s))     after:  reshape(x, t)
--            transpose(transpose(x, p), q)                     transpose(x, pq), or x
--            transpose(x) that moves only unit axes            reshape(x, t)
--            matmul(x, constant matrix)                        dense(x, transpose(matrix))

local access = require("tvm.relay.access")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local signature = require("tvm.relay.signature")

local function simplify(value, args)
  local known = signature.of(value)
  if not known then return nil end
  local permutation = rearrange.permutation_of(value)
  if permutation then return rearrange.transpose(args[1], permutation, value.name) end
  if access.of(value).is_reshape then return rearrange.reshape(args[1], known.shape, value.name) end
  if known.op == "matmul" and make.is_constant(args[2]) and #args[2].shape == 2 then
    local weight = rearrange.transpose(args[2], { 2, 1 })
    return make.call("nn.dense", { args[1], weight }, known.attrs, value.name)
  end
end

---@return tvm.Pass
return function()
  return graph.pass("SimplifyExpr", function(func) return graph.rewrite(func, simplify) end)
end
