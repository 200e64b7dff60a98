-- Keras's attention layers.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local shapes = require("tvm.topi.shapes")
local shared = require("tvm.frontend.common.tensorflow.layers")

---@type table<string, tvm.KerasOperator>
local layers = {}

-- Added to a score, it leaves nothing of it: a query that may see no key then sees all alike.
local HIDDEN = -1e30

local function both(node, a, b)
  return a and b and node:call("logical_and", { a, b }) or a or b
end

local function causal_mask(node, queries, keys)
  local function places(count) return node:call("arange", {}, { stop = count, dtype = "int32" }) end
  return node:call("greater_equal", { node:expanded(places(queries), -1), places(keys) })
end

---A projection whose kernel has `read` axes for its input, and then those of its output.
local function project(node, x, name, read)
  local kernel, bias = node:weight(name .. "_dense/kernel"), node:weight(name .. "_dense/bias")
  local sizes = shapes.slice(kernel.shape, read + 1)
  local width = shapes.product(sizes)
  kernel = node:reshape(kernel, { shapes.product(shapes.slice(kernel.shape, 1, read)), width })
  local product = shared.dense(node, node:real(x), kernel)
  return node:add_bias(product, bias and node:reshape(bias, { width }), -1), sizes
end

---As { batch, heads, places, size }. All the axes between the batch and the features are places.
local function heads_of(node, x, name)
  local projected, sizes = project(node, x, name, 1)
  local places = shapes.product(shapes.slice(x.shape, 2, #x.shape - 1))
  return node:composer():transpose(node:reshape(projected, lists.join({ x:dim(0), places }, sizes)),
    { 0, 2, 1, 3 })
end

local function expect_all_axes(node, query)
  local axes = node.attributes.attention_axes or shapes.axes_from(1, #query.shape - 1)
  local fits = #axes == #query.shape - 2
  for position, axis in ipairs(axes) do
    fits = fits and shapes.position(axis, #query.shape) == position + 1
  end
  if not fits then
    errors.raise("attention_axes must be all those between the batch and the last")
  end
end

local function mask_of(node, inputs, given)
  local mask = given.attention and node:cast(given.attention, "bool")
  for _, name in ipairs({ "query", "value", "key" }) do
    local own = given[name] or inputs[name] and node.masks[inputs[name]]
    mask =
      both(node, mask, own and node:expanded(node:cast(own, "bool"), name == "query" and -1 or -2))
  end
  if mask and #inputs.query.shape ~= 3 then errors.raise("a mask needs sequences of one axis") end
  if mask and node.attributes.use_causal_mask then
    mask = both(node, mask, causal_mask(node, inputs.query:dim(1), inputs.value:dim(1)))
  end
  return mask and #mask.shape == 3 and node:expanded(mask, 1) or mask
end

local function attend(node, query, value, key, query_mask, value_mask, key_mask, attention_mask)
  local ops, given = node:composer(), node.attributes
  expect_all_axes(node, query)
  local mask = mask_of(node, { query = query, value = value, key = key },
    { query = query_mask, value = value_mask, key = key_mask, attention = attention_mask })
  local args = { heads_of(node, query, "query"), heads_of(node, key or value, "key"),
    heads_of(node, value, "value") }
  local shows_scores = given.return_attention_scores
  local gives_zeros =
    node:is_modern() and (shows_scores or (node.source.layer.config.dropout or 0) ~= 0)
  args[4] = mask and (gives_zeros and mask
    or ops:call("where", { mask, ops:full({}, 0, args[1].dtype), HIDDEN }))
  local heads, scores = ops:call("nn.attention", args, { offset = 0,
    causal = given.use_causal_mask and not mask, scores = shows_scores and "weights" or nil })
  local outer = shapes.slice(query.shape, 1, #query.shape - 1)
  local joined = ops:reshape(ops:transpose(heads, { 0, 2, 1, 3 }),
    lists.join(outer, { heads:dim(1) * heads:dim(3) }))
  local result, sizes = project(node, joined, "output", 2)
  local places = lists.join(shapes.slice(outer, 2), shapes.slice(value.shape, 2, #value.shape - 1))
  return ops:reshape(result, lists.join(outer, sizes)),
    scores and ops:reshape(scores, lists.join(shapes.slice(scores.shape, 1, 2), places))
end

local PROJECTIONS = ("query key value output"):gsub("%a+", "%0_dense/kernel %0_dense/bias:use_bias")

for name, unread in pairs({
  MultiHeadAttention = "num_heads key_dim value_dim output_shape query_shape key_shape value_shape",
  GroupedQueryAttention = "head_dim num_query_heads num_key_value_heads",
}) do
  layers[name] = {
    call = "query value key? query_mask? value_mask? key_mask? attention_mask?",
    attributes = {
      attention_axes = "ints",
      return_attention_scores = false,
      use_bias = true,
      use_causal_mask = false,
      use_gate = { false },
    },
    unread = unread .. " flash_attention softmax_robust_masking",
    weights = PROJECTIONS,
    outputs = 2,
    keeps_mask = true,
    translate = attend,
  }
end

local function additive_scores(node, query, key, inner, outer)
  local ops = node:composer()
  local sums = ops:add(node:expanded(query, -2), node:expanded(key, -3))
  local terms = ops:call("tanh", { inner and ops:multiply(sums, inner) or sums })
  return ops:call("sum", { outer and ops:multiply(terms, outer) or terms }, { axis = -1 })
end

local function luong_scores(node, query, key)
  local ops, scale = node:composer(), node:weight("scale")
  if node.attributes.score_mode == "concat" then
    return additive_scores(node, query, key, scale, node:weight("concat_score_weight"))
  end
  local scores = ops:call("nn.batch_matmul", { query, key })
  return scale and ops:multiply(scores, scale) or scores
end

local function define_simple(name, use_scale, weights, scores_of)
  layers[name] = {
    call = "inputs*",
    attributes = {
      causal = false,
      return_attention_scores = false,
      score_mode = { "dot", "concat" },
      use_causal_mask = false,
      use_scale = use_scale,
    },
    weights = weights,
    outputs = 2,
    translate = function(node, inputs)
      if #inputs < 2 or #inputs > 3 then errors.raise("takes 2 or 3 tensors, not %d", #inputs) end
      local ops, given, query, value = node:composer(), node.attributes, inputs[1], inputs[2]
      local scores = scores_of(node, node:real(query), node:real(inputs[3] or value))
      local mask = both(node, node.masks[value] and node:expanded(node.masks[value], -2),
        (given.use_causal_mask or given.causal)
          and causal_mask(node, scores:dim(-2), scores:dim(-1)))
      local shares =
        ops:call("nn.softmax", { mask and ops:call("where", { mask, scores, HIDDEN }) or scores })
      if mask and node:is_modern() then shares = ops:call("where", { mask, shares, 0 }) end
      local result = ops:call("matmul", { shares, node:real(value) })
      node.result_mask = node.masks[query]
      if not node.result_mask then return result, shares end
      return ops:call("where", { node:expanded(node.result_mask, -1), result, 0 }), shares
    end,
  }
end

define_simple("Attention", false, function(config)
  return "scale:use_scale" .. (config.score_mode == "concat" and " concat_score_weight" or "")
end, luong_scores)

define_simple("AdditiveAttention", true, "scale:use_scale", function(node, query, key)
  return additive_scores(node, query, key, nil, node:weight("scale"))
end)

return layers
