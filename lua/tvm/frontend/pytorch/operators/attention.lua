-- PyTorch's attention, and the fused forms of its multi-head attention and encoder layers.

local broadcasting = require("tvm.frontend.common.broadcasting")
local define = require("tvm.frontend.pytorch.program.signatures").define
local errors = require("tvm.runtime.errors")
local extents = require("tvm.relay.extents")
local heads = require("tvm.frontend.common.heads")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local tensors = require("tvm.frontend.pytorch.program.tensors")

---Of any rank, as { batch, heads, rows, columns }, where its first axes broadcast to `batch`.
local function with_one_batch(node, x, batch)
  local shape = extents.padded(x.shape, #batch + 3)
  local last = shapes.slice(shape, #shape - 2)
  x = #x.shape == #shape and x or node:reshape(x, shape)
  x = node:broadcast(x, lists.join(batch, last))
  return #batch == 1 and x or node:reshape(x, lists.join({ shapes.product(batch) }, last))
end

local function attend(node, query, key, value, mask, dropout, is_causal, scale)
  if dropout > 0 then
    node.refuse_training()
  end
  -- Where the key has fewer heads than the query they are grouped, but one query head serves all.
  if #key.shape > 2 and #query.shape > 2 and type(key:dim(-3)) ~= "number"
    and type(query:dim(-3)) ~= "number" then
    query = broadcasting.against(node, query, { key:dim(-3), 1, 1 })
  end
  local rank, batch = math.max(#query.shape, #key.shape), {}
  for _, x in ipairs({ query, key, value }) do
    batch = node:common_shape(batch, shapes.slice(x.shape, 1, #x.shape - 3))
  end
  local args = lists.map({ query, key, value }, function(x)
    return with_one_batch(node, x, batch)
  end)
  args[4] = mask and #batch > 1 and with_one_batch(node, mask, batch) or mask
  local result = node:call("nn.attention", args,
    { scale = scale, causal = is_causal, offset = is_causal and 0 or nil })
  if rank == 4 then return result end
  return node:reshape(result, lists.join(batch, shapes.slice(result.shape, rank == 2 and 3 or 2)))
end

-- Several heads of the query may always share one of the keys.
define("scaled_dot_product_attention", [[query, key, value, attn_mask=None, dropout_p=0.0,
  is_causal=False, *, float scale=None, enable_gqa=False]], attend)

local OF_QUERIES, OF_KEYS = 0, 1

---A mask hides the keys where it is not zero.
local function visible(node, mask, kind, count)
  local is_seen = node:apply("logical_not", node:cast(mask, "bool"))
  if #mask.shape == 3 then return node:reshape(is_seen, { -1, count, mask:dim(1), mask:dim(2) }) end
  if #mask.shape ~= 2 or kind == OF_QUERIES then return is_seen end
  if kind ~= OF_KEYS then errors.raise("a mask of rank 2 needs its mask_type") end
  return node:reshape(is_seen, { mask:dim(0), 1, 1, mask:dim(1) })
end

---@param layer table `count`, `weight`, `bias`, and any `mask` and its `kind`.
---@return tvm.Value merged
---@return tvm.Value weights
local function multi_head(node, inputs, layer)
  local ops, width = node:composer(), layer.weight:dim(1)
  local thirds, projected = { width, width, width }, {}
  if rawequal(inputs[1], inputs[2]) and rawequal(inputs[1], inputs[3]) then
    projected = node:split(node:linear(inputs[1], layer.weight, layer.bias), -1, thirds)
  else
    local weights, biases = node:split(layer.weight, 0, thirds), node:split(layer.bias, 0, thirds)
    for number, x in ipairs(inputs) do
      projected[number] = node:linear(x, weights[number], biases[number])
    end
  end
  local args = lists.map(projected, function(x) return heads.split(ops, x, layer.count) end)
  args[4] = layer.mask and visible(node, layer.mask, layer.kind, layer.count)
  local result, weights = node:call("nn.attention", args, { scores = "weights" })
  return heads.merge(ops, result), weights
end

local NESTED = { takes_nested = true }

local function nested(value, is_present)
  local tensor = tensors.new(value, true)
  tensor.is_present = is_present
  return tensor
end

define("_nested_tensor_from_mask", "t, mask, mask_check=True", function(_, x, is_present)
  return nested(x, is_present)
end)

define("to_padded_tensor", "self, float padding, size[] output_size", function(node, x, fill, shape)
  local is_present = node.self.is_present or errors.raise("the tensor is not nested")
  shapes.expect(x, shape, "the padded tensor")
  return node:apply("where", node:apply("expand_dims", is_present, { axis = -1 }), x, fill)
end, NESTED)

local PROJECTIONS = "int embed_dim, int num_head, qkv_weight, qkv_bias, proj_weight, proj_bias, "

define("_native_multi_head_attention", "query, key, value, " .. PROJECTIONS
  .. "mask=None, need_weights=True, average_attn_weights=True, int mask_type=None",
  function(node, query, key, value, _, count, weight, bias, out_weight, out_bias, mask,
      needs_weights, averages, kind)
    local merged, weights = multi_head(node, { query, key, value },
      { count = count, weight = weight, bias = bias, mask = mask, kind = kind })
    if averages then weights = node:apply("mean", weights, { axis = 1 }) end
    return node:linear(merged, out_weight, out_bias), needs_weights and weights or nil
  end)

define("_transformer_encoder_layer_fwd", "src, " .. PROJECTIONS .. [[bool use_gelu, bool norm_first,
  float eps, norm_weight_1, norm_bias_1, norm_weight_2, norm_bias_2, ffn_weight_1, ffn_bias_1,
  ffn_weight_2, ffn_bias_2, mask=None, int mask_type=None]],
  function(node, x, _, count, weight, bias, out_weight, out_bias, uses_gelu, norms_first, epsilon,
      ...)
    local gamma1, beta1, gamma2, beta2, up, up_bias, down, down_bias, mask, kind = ...
    local is_present = node.self.is_present
    if is_present then mask, kind = node:apply("logical_not", is_present), OF_KEYS end
    local function residual(gamma, beta, block)
      local function norm(value)
        return node:apply("nn.layer_norm", value, gamma, beta, { epsilon = epsilon })
      end
      if norms_first then return node:apply("add", x, block(norm(x))) end
      return norm(node:apply("add", x, block(x)))
    end
    x = residual(gamma1, beta1, function(input)
      local layer = { count = count, weight = weight, bias = bias, mask = mask, kind = kind }
      return node:linear(multi_head(node, { input, input, input }, layer), out_weight, out_bias)
    end)
    x = residual(gamma2, beta2, function(input)
      local hidden =
        node:apply(uses_gelu and "nn.gelu" or "nn.relu", node:linear(input, up, up_bias))
      return node:linear(hidden, down, down_bias)
    end)
    return is_present and nested(x, is_present) or x
  end, NESTED)
