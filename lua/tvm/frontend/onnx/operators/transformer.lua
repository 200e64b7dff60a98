-- ONNX's operators for transformers and their kin.

local arith = require("tvm.arith")
local broadcasting = require("tvm.frontend.common.broadcasting")
local errors = require("tvm.runtime.errors")
local heads = require("tvm.frontend.common.heads")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.Einsum = {
  inputs = { 1, math.huge },
  attributes = { equation = "string" },
  translate = function(node)
    local operands = broadcasting.by_labels(node, node.inputs, node:required("equation"))
    return node:call("einsum", operands, node.attributes)
  end,
}

---A mask with fewer columns than there are keys hides the rest.
local function widened_mask(ops, mask, keys)
  local rank = #mask.shape
  if rank == 0 or arith.equal(mask.shape[rank], keys) then return mask end
  local none = {}
  for position = 1, rank do none[position] = 0 end
  return ops:call("nn.pad", { mask }, {
    pad_before = none,
    pad_after = shapes.with(none, rank, keys - mask.shape[rank]),
    pad_value = mask.dtype == "bool" and 0 or -math.huge,
  })
end

local function unless_negative(size) return size and size >= 0 and size or nil end

local SCORES = { [0] = "product", "capped", "masked", "weights" }

-- Softmax is computed in at least float32, whatever `softmax_precision` says.
operators.Attention = {
  inputs = { 3, 7 },
  outputs = 4,
  attributes = {
    is_causal = "int",
    kv_num_heads = "int",
    left_window_size = "int",
    q_num_heads = "int",
    qk_matmul_output_mode = { 0, 1, 2, 3 },
    right_window_size = "int",
    scale = "float",
    softcap = "float",
    softmax_precision = "int",
  },
  translate = function(node, query, key, value, mask, past_key, past_value, lengths)
    local ops, given, is_packed = node:composer(), node.attributes, #query.shape == 3
    if is_packed then
      query = heads.split(ops, query, node:required("q_num_heads"))
      key = heads.split(ops, key, node:required("kv_num_heads"))
      value = heads.split(ops, value, given.kv_num_heads)
    end
    key, value = heads.after(ops, past_key, key), heads.after(ops, past_value, value)
    mask = mask and widened_mask(ops, mask, key:dim(2)) or lengths and ops:full({}, 1, "bool")
    mask = mask and broadcasting.against(node, mask, query.shape, 1)
    local result, scores = ops:call("nn.attention", { query, key, value, mask, lengths }, {
      scale = given.scale,
      softcap = given.softcap,
      causal = node:flag("is_causal"),
      before = unless_negative(given.left_window_size),
      after = unless_negative(given.right_window_size),
      offset = past_key and past_key:dim(2) or not lengths and 0 or nil,
      scores = SCORES[given.qk_matmul_output_mode or 0],
    })
    return is_packed and heads.merge(ops, result) or result, key, value, scores
  end,
}

operators.RotaryEmbedding = {
  inputs = { 3, 4 },
  attributes = { interleaved = "int", num_heads = "int", rotary_embedding_dim = "int" },
  translate = function(node, x, cos, sin, positions)
    local ops, is_packed = node:composer(), #x.shape == 3
    local data = is_packed and heads.unpack(ops, x, node:required("num_heads")) or x
    local turned = node:flag("rotary_embedding_dim") and node.attributes.rotary_embedding_dim
    local function per_token(cache)
      if positions then cache = ops:call("take", { cache, positions }) end
      cache = ops:slice(cache, -1, 0, (turned or data:dim(-1)) // 2)
      return ops:call("expand_dims", { cache }, { axis = is_packed and 2 or 1 })
    end
    local result = ops:call("nn.rotary_embedding", { data, per_token(cos), per_token(sin) },
      { interleaved = node:flag("interleaved") })
    return is_packed and heads.pack(ops, result) or result
  end,
}

-- `chunk_size` is only a hint.
operators.LinearAttention = {
  inputs = { 3, 6 },
  outputs = 3,
  attributes = {
    chunk_size = "int",
    kv_num_heads = "int",
    q_num_heads = "int",
    scale = "float",
    update_rule = { "linear", "gated", "delta", "gated_delta" },
    v_num_heads = "int",
  },
  translate = function(node, query, key, value, state, decay, beta)
    local ops, given = node:composer(), node.attributes
    local rule = given.update_rule or "gated_delta"
    if rule ~= (decay and (beta and "gated_delta" or "gated") or beta and "delta" or "linear") then
      errors.raise("the inputs decay and beta do not suit update_rule '%s'", rule)
    end
    local count = node:flag("v_num_heads") and given.v_num_heads or node:required("kv_num_heads")
    query = heads.unpack(ops, query, node:required("q_num_heads"))
    key = heads.unpack(ops, key, node:required("kv_num_heads"))
    value = heads.unpack(ops, value, count)
    local result, last, history = ops:call("nn.linear_attention", {
      query, key, value,
      state or ops:full({ key.shape[1], count, key.shape[4], value.shape[4] }, 0, query.dtype),
      decay and heads.unpack(ops, decay, count) or 0,
      beta or 1,
    }, {
      scale = node:flag("scale") and given.scale or nil,
      delta = beta ~= nil,
      history = node:wants_output(3),
    })
    return heads.pack(ops, result), last, history
  end,
}

operators.CausalConvWithState = {
  inputs = { 2, 4 },
  outputs = 2,
  attributes = { activation = { "none", "silu", "swish" }, dilation = "int" },
  translate = function(node, x, weight, bias, past)
    local ops, dilation = node:composer(), node.attributes.dilation or 1
    local channels, length, history = x:dim(1), x:dim(2), (weight:dim(2) - 1) * dilation
    local whole = ops:join({ past or ops:full({ x:dim(0), channels, history }, 0, x.dtype), x }, 2)
    local result = shapes.is(length, 0) and x
      or ops:call("nn.conv1d", { whole, weight }, { dilation = dilation, groups = channels })
    if bias then result = ops:call("nn.bias_add", { result, bias }) end
    local is_plain = (node.attributes.activation or "none") == "none"
    return is_plain and result or ops:call("nn.swish", { result }),
      ops:slice(whole, 2, length, length + history)
  end,
}

for name, row in pairs({
  GeGLU = { "nn.gelu", { approximate = { "none", "tanh" } } },
  SwiGLU = { "nn.swish", { alpha = "float" } },
}) do
  operators[name] = {
    inputs = { 2, 2 },
    attributes = row[2],
    translate = function(node, gate, value)
      return node:call("multiply", { node:call(row[1], { gate }, node.attributes), value })
    end,
  }
end

operators.GroupedMatMul = {
  inputs = { 3, 4 },
  attributes = { transB = "int" },
  translate = function(node, x, weights, groups, bias)
    local ops = node:composer()
    if not node:flag("transB") then weights = ops:transpose(weights, { 0, 2, 1 }) end
    local product = ops:call("nn.grouped_dense", { x, weights, groups })
    return bias and ops:add(product, ops:call("take", { bias, groups })) or product
  end,
}

return operators
