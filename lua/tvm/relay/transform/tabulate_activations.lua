-- Replace a costly function from bytes to bytes with a table of its 256 results.
--
--   before:  quantize(dequantize(x) * sigmoid(dequantize(x)))
--   after:   lookup(x, quantize(dequantize(all) * sigmoid(dequantize(all))))

local access = require("tvm.relay.access")
local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local quantized = require("tvm.relay.quantized")
local rearrange = require("tvm.relay.rearrange")
local signature = require("tvm.relay.signature")

local LOWEST = { int8 = -128, uint8 = 0 }

---Without one of these, computing a vector is faster than looking up each of its lanes.
local IS_COSTLY = {}
for name in ("exp expm1 log log1p sigmoid tanh erf power sin cos"):gmatch("%S+") do
  IS_COSTLY[name] = true
end

---A value whose elements each depend on nothing but the same element of `source`.
---@class tvm.Tabulated
---@field source tvm.Value Bytes.
---@field entries tvm.Value The constant that it would be if the source were every byte in turn.
---@field is_costly? boolean

local function every_byte(dtype)
  local bytes = {}
  for position = 1, 256 do bytes[position] = LOWEST[dtype] + position - 1 end
  return make.const(nd.array(bytes, { dtype = dtype }))
end

local function is_costly(call)
  local op = signature.of(call).output.op
  for _, part in ipairs(ir.kind(op) == "ComputeOp" and ir.collect(op.body, "Call") or {}) do
    if IS_COSTLY[part.intrinsic] then return true end
  end
  return false
end

---@return tvm.Tabulated?
local function tabulated(call, args, known)
  local result, operands = {}, {}
  for position, arg in ipairs(args) do
    local own = known[arg]
    if make.is_constant(arg) and quantized.is_single(arg) and #arg.shape <= #call.shape then
      operands[position] = arg
    elseif own and rawequal(own.source, result.source or own.source) then
      result.source, result.is_costly = own.source, result.is_costly or own.is_costly
      operands[position] = own.entries
    else
      return nil
    end
  end
  if not result.source or #result.source.shape ~= #call.shape then return nil end
  result.entries = rearrange.reshape(graph.with_args(call, operands), { 256 })
  result.is_costly = result.is_costly or is_costly(call)
  return result
end

local function tabulate(func)
  local known, all = {}, {}
  return graph.rewrite(func, function(value, args)
    if not make.is_tensor(value) or make.is_constant(value) then return nil end
    local found = access.of(value).is_pointwise and tabulated(value, args, known)
    if not (found or LOWEST[value.dtype]) then return nil end
    local result = found and found.is_costly and LOWEST[value.dtype]
      and make.call("qnn.lookup", { found.source, found.entries }, {}, value.name)
      or graph.with_args(value, args)
    if not found then all[value.dtype] = all[value.dtype] or every_byte(value.dtype) end
    known[result] = found or { source = result, entries = all[value.dtype] }
    return result
  end)
end

---@return tvm.Pass
return function() return graph.pass("TabulateActivations", tabulate) end
