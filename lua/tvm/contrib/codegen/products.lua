-- The code generator of a BLAS library, which computes dense layers and matrix products.

local blas = require("tvm.contrib.blas")
local dataflow = require("tvm.relay.dataflow_pattern")
local extents = require("tvm.relay.extents")
local make = require("tvm.relay.make")
local rearrange = require("tvm.relay.rearrange")
local shapes = require("tvm.topi.shapes")

local function leading(value, dropped)
  return shapes.slice(value.shape, 1, #value.shape - dropped)
end

---The value with all but its last `kept` axes as one.
local function flattened(value, kept)
  local last = shapes.slice(value.shape, #value.shape - kept + 1)
  return rearrange.reshape(value, shapes.join({ shapes.product(leading(value, kept)) }, last))
end

local function can_multiply(library, call)
  local a, b = table.unpack(call.args)
  return blas.takes(library, call.dtype) and a.dtype == call.dtype and b.dtype == call.dtype
    and (#b.shape == 2 or #b.shape > 2 and extents.same_shape(leading(a, 2), leading(b, 2)))
end

local function multiply(library, call)
  local a, b = table.unpack(call.args)
  local is_batch = #b.shape > 2
  a, b = flattened(a, is_batch and 2 or 1), is_batch and flattened(b, 2) or b
  local product = make.call("extern", { a, b }, {
    callee = library.prefix .. (is_batch and "batch_matmul" or "matmul"),
    shape = shapes.with(a.shape, #a.shape, call:dim(-1)),
    dtype = call.dtype,
    constants = { 0, call.op == "nn.dense" and 1 or 0 },
  }, call.name)
  return rearrange.reshape(product, call.shape)
end

---@param library tvm.Blas
---@return tvm.CodeGenerator
return function(library)
  local function check(call) return can_multiply(library, call) end
  local function lower(call) return multiply(library, call) end
  return {
    patterns = {
      { name = "dense", pattern = dataflow.is_op("nn.dense"), check = check, lower = lower },
      { name = "matmul", pattern = dataflow.is_op("matmul"), check = check, lower = lower },
    },
  }
end
