-- ONNX Runtime's attention operators, in the domain com.microsoft.

local arith = require("tvm.arith")
local errors = require("tvm.runtime.errors")
local heads = require("tvm.frontend.common.heads")
local quantized = require("tvm.frontend.onnx.operators.quantized")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

local integer_product = quantized["com.microsoft::MatMulIntegerToFloat"].translate

---@type table<string, tvm.OnnxTranslation>
local operators = {}

---Which keys count. A vector holds each item's end, and then perhaps each item's start; other
---masks are { batch, keys } or { batch, queries, keys }.
local function counted_keys(ops, mask, batch, keys)
  local rank = #mask.shape
  if rank > 3 then errors.raise("a mask of shape %s is not supported", shapes.text(mask.shape)) end
  if rank > 1 then
    local counted = ops:call("greater", { mask, 0 })
    return ops:call("expand_dims", { counted }, { axis = rank == 2 and { 1, 2 } or 1 })
  end
  local places = ops:call("arange", {}, { stop = keys, dtype = mask.dtype })
  local rows = arith.simplify(tir.min(mask.shape[1] // tir.max(batch, 1), 2))
  local limits = ops:call("nn.pad", { ops:reshape(mask, { rows, batch }) },
    { pad_before = { 0, 0 }, pad_after = { 2 - rows, 0 } })
  local function compared(op, row)
    return ops:call(op, { places, ops:along(ops:pick(limits, 0, row), 0, 4) })
  end
  return ops:call("logical_and", { compared("less", 0), compared("greater_equal", 1) })
end

local function attend(node, query, key, value, mask, bias)
  local ops = node:composer()
  if mask then
    local counted = counted_keys(ops, mask, query:dim(0), key:dim(2))
    local filter = ops:full({}, node.attributes.mask_filter_value or -10000, query.dtype)
    local penalty = ops:call("where", { counted, 0, filter })
    bias = bias and ops:add(bias, penalty) or penalty
  end
  return heads.merge(ops, ops:call("nn.attention", { query, key, value, bias }, {
    scale = node:flag("scale") and node.attributes.scale or nil,
    causal = node:flag("unidirectional"),
  }))
end

local function attributes(own)
  own.mask_filter_value, own.scale = "float", "float"
  own.num_heads, own.unidirectional = "int", "int"
  return own
end

---Query, key and value, which lie end to end on the last axis.
local function thirds(ops, x, sizes)
  local parts = {}
  for part = 0, 2 do
    parts[part + 1] = ops:call("split", { x }, { sizes = sizes, part = part, axis = -1 })
  end
  return parts
end

local function attend_to_self(node, projected, bias, mask, past, score_bias)
  local ops, third = node:composer(), projected:dim(-1) // 3
  local parts = thirds(ops, bias and ops:add(projected, bias) or projected,
    node.attributes.qkv_hidden_sizes or { third, third, third })
  for position, part in ipairs(parts) do
    local earlier = position > 1 and past and ops:pick(past, 0, position - 2) or nil
    local apart = heads.split(ops, part, node:required("num_heads"))
    parts[position] = heads.after(ops, earlier, apart)
  end
  local result = attend(node, parts[1], parts[2], parts[3], mask, score_bias)
  if not node:wants_output(2) then return result end
  local present = ops:join({ parts[2], parts[3] }, 0)
  return result, ops:reshape(present, shapes.join({ 2 }, parts[2].shape))
end

operators["com.microsoft::Attention"] = {
  inputs = { 2, 6 },
  outputs = 2,
  attributes = attributes({
    do_rotary = { 0 },
    past_present_share_buffer = { 0 },
    qkv_hidden_sizes = "ints",
    rotary_embedding_dim = "int",
  }),
  translate = function(node, x, weight, ...)
    return attend_to_self(node, node:call("matmul", { x, weight }), ...)
  end,
}

operators["com.microsoft::QAttention"] = {
  inputs = { 5, 9 },
  outputs = 2,
  attributes = attributes({ do_rotary = { 0 }, past_present_share_buffer = { 0 } }),
  translate = function(node, x, weight, bias, x_scale, weight_scale, mask, x_zero, zero, past)
    local projected = integer_product(node, x, weight, x_scale, weight_scale, x_zero, zero)
    return attend_to_self(node, projected, bias, mask, past)
  end,
}

---Query, key and value apart. One of rank 5, { batch, time, heads, n, size }, holds n of them.
local function unstacked(ops, inputs)
  local parts = {}
  for _, input in ipairs(inputs) do
    for part = 0, #input.shape == 5 and input:dim(3) - 1 or 0 do
      parts[#parts + 1] = #input.shape == 5 and heads.pack(ops, ops:pick(input, 3, part)) or input
    end
  end
  if #parts ~= 3 then errors.raise("needs a query, a key and a value") end
  return parts
end

operators["com.microsoft::MultiHeadAttention"] = {
  inputs = { 1, 8 },
  outputs = 3,
  attributes = attributes({}),
  translate = function(node, query, key, value, bias, mask, score_bias, past_key, past_value)
    local ops, pasts = node:composer(), { nil, past_key, past_value }
    local parts = unstacked(ops, { query, key, value })
    local width = parts[1]:dim(2)
    local biases = bias and thirds(ops, bias, { width, width, bias:dim(0) - 2 * width })
    for position, part in ipairs(parts) do
      -- Keys and values that come with their heads apart have had their bias.
      if #part.shape == 3 then
        part = biases and ops:add(part, biases[position]) or part
        part = heads.split(ops, part, node:required("num_heads"))
      end
      parts[position] = heads.after(ops, pasts[position], part)
    end
    return attend(node, parts[1], parts[2], parts[3], mask, score_bias), parts[2], parts[3]
  end,
}

return operators
