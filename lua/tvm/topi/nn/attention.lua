-- Attention, on tensors { batch, heads, sequence, size }, and rotary embeddings.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

-- Scores { batch, heads, queries, keys }, with -inf for each key that a query may not see: one more
-- than `before` places before it or `after` places after it, or beyond its item's length. Query i
-- is at place i + offset; without an offset, the queries are the last of the keys.
operator.define("nn.band_mask", {
  attrs = { before = operator.optional, after = operator.optional, offset = operator.optional },
  optional_inputs = 1,
  check = function(scores, lengths)
    dtypes.expect("float", scores)
    shapes.expect(scores, { false, false, false, false }, "the scores")
    if lengths then shapes.expect(lengths, { scores.shape[1] }, "the lengths") end
  end,
  compute = function(scores, lengths, attrs)
    return shapes.compute("band_mask", scores.shape, function(index)
      local key, length = index[4], lengths and lengths(index[1]):astype("int64") or scores.shape[4]
      local place = index[3] + (attrs.offset or length - scores.shape[3])
      local is_seen = key:lt(length)
      if attrs.before then is_seen = tir.all(is_seen, key:ge(place - attrs.before)) end
      if attrs.after then is_seen = tir.all(is_seen, key:le(place + attrs.after)) end
      return tir.if_then_else(is_seen, shapes.read(scores, index), -math.huge)
    end)
  end,
})

---Several heads of `a` may share one of `b`: their rows then make one matrix.
local function grouped_product(ops, a, b)
  local batch, heads, rows, size = table.unpack(a.shape)
  local group = shapes.divide(heads, b.shape[2], "number of query heads")
  local stacked = ops:reshape(a, { batch, b.shape[2], group * rows, size })
  return ops:reshape(ops:call("matmul", { stacked, b }), { batch, heads, rows, b.shape[4] })
end

---Both factors take the root of the scale, so that 16-bit products do not overflow.
local function scaled_product(ops, query, key, scale)
  local size = tir.convert(query.shape[4], "int64"):astype("float64")
  local root = scale and math.sqrt(math.abs(scale))
    or tir.constant_value(query.shape[4]) and query.shape[4] ^ -0.25
    or tir.rsqrt(tir.sqrt(size))
  local factor = ops:full({}, root, query.dtype)
  local columns = ops:transpose(ops:multiply(key, factor), { 0, 1, 3, 2 })
  if scale and scale < 0 then factor = ops:call("negative", { factor }) end
  return grouped_product(ops, ops:multiply(query, factor), columns)
end

local function masked(ops, scores, mask, lengths, attrs)
  if mask then
    shapes.expect_broadcast(mask.shape, scores.shape)
    scores = mask.dtype == "bool" and ops:call("where", { mask, scores, -math.huge })
      or ops:add(scores, ops:cast(mask, scores.dtype))
  end
  local after = attrs.causal and 0 or attrs.after
  if not (after or attrs.before or lengths) then return scores end
  return ops:call("nn.band_mask", { scores, lengths },
    { before = attrs.before, after = after, offset = attrs.offset })
end

-- softmax(query * key * scale + mask) * value. A query that may see no key gives zeros. `scores`
-- asks for a second result: the scores at one of their stages.
composite.define("nn.attention", {
  attrs = {
    scale = operator.optional,
    softcap = 0.0,
    causal = false,
    before = operator.optional,
    after = operator.optional,
    offset = operator.optional,
    scores = operator.one_of("none", "product", "capped", "masked", "weights"),
  },
  optional_inputs = 2,
  check = function(query, key, value)
    dtypes.expect("float", query, key)
    shapes.expect(query, { false, false, false, false }, "the query")
    shapes.expect(key, { query.shape[1], false, false, query.shape[4] }, "the key")
    shapes.expect(value, shapes.with(key.shape, 4, false), "the value")
  end,
  expand = function(ops, query, key, value, mask, lengths, attrs)
    local stages, cap = { product = scaled_product(ops, query, key, attrs.scale) }, attrs.softcap
    stages.capped = cap <= 0 and stages.product
      or ops:multiply(ops:call("tanh", { ops:divide(stages.product, cap) }), cap)
    stages.masked = masked(ops, stages.capped, mask, lengths, attrs)
    stages.weights = ops:call("nn.masked_softmax", { stages.masked })
    local result = grouped_product(ops, stages.weights, ops:cast(value, query.dtype))
    if attrs.scores == "none" then return result end
    return result, stages[attrs.scores]
  end,
})

-- Turns pairs of the last axis: i and i + n, or neighbours if `interleaved`, where n is the last
-- extent of `cos` and `sin`. Their other axes broadcast. Elements beyond 2 * n are kept.
operator.define("nn.rotary_embedding", {
  attrs = { interleaved = false },
  check = function(x, cos, sin)
    dtypes.expect("float", x, cos, sin)
    if #x.shape == 0 or #cos.shape == 0 then errors.raise("needs tensors of rank 1 or more") end
    shapes.expect(sin, cos.shape, "sin")
    shapes.expect_broadcast(cos.shape, shapes.with(x.shape, #x.shape, cos.shape[#cos.shape]))
    operator.require(tir.le(2 * cos.shape[#cos.shape], x.shape[#x.shape]),
      "there are more angles than pairs")
  end,
  compute = function(x, cos, sin, attrs)
    local last, count = #x.shape, cos.shape[#cos.shape]
    return shapes.compute("rotary_embedding", x.shape, function(index)
      local function at(tensor, place)
        local source = shapes.broadcast_index(tensor.shape, shapes.with(index, last, place))
        return dtypes.widen(shapes.read(tensor, source))
      end
      local place = index[last]
      local pair = attrs.interleaved and place // 2 or place % count
      local is_first = attrs.interleaved and tir.eq(place % 2, 0) or place:lt(count)
      local first = at(x, attrs.interleaved and 2 * pair or pair)
      local second = at(x, attrs.interleaved and 2 * pair + 1 or pair + count)
      local c, s = at(cos, pair), at(sin, pair)
      local turned = tir.if_then_else(is_first, c * first - s * second, s * first + c * second)
      return tir.if_then_else(place:lt(2 * count), turned:astype(x.dtype), shapes.read(x, index))
    end)
  end,
})
