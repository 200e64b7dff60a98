-- Linear attention: each head keeps a matrix { key size, value size } from token to token.
--
--   state = state * exp(decay)
--   state = state + key (x) value       or with `delta`:  key (x) beta * (value - key * state)
--   result = query * state * scale
--
-- Query, key and value are { batch, time, heads, size }. The state has a head for each of value's;
-- the others' heads are shared out evenly.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local LOOPS = [[
  function(query, key, value, initial, decay, beta, result, last, history)
    local function add_row(sums, factor, row)
      for j in range(#row) do sums[j] = sums[j] + factor * row[j] end
    end
    for b in range(#value) do
      for h in parallel(value:dim(2)) do
        local state = last[b][h]
        for i in range(#state) do add_row(state[i], 1, initial[b][h][i]) end
        for t in range(value:dim(1)) do
          local k = key[b][t][h // HEADS_PER_KEY]
          local change = allocate({ value:dim(3) }, DTYPE)
          for i in range(#state) do
            local row, kept = state[i], math.exp(decay[b][t][h][i])
            for j in range(#row) do row[j] = row[j] * kept end
            if DELTA then add_row(change, -k[i], row) end
          end
          add_row(change, 1, value[b][t][h])
          for i in range(#state) do
            add_row(state[i], k[i] * beta[b][t][h], change)
            if HISTORY then add_row(history[b][t][h][i], 1, state[i]) end
            for g in range(result:dim(3)) do
              local q = query[b][t][(h * result:dim(3) + g) // HEADS_PER_QUERY]
              add_row(result[b][t][h][g], q[i], state[i])
            end
          end
        end
      end
    end
  end
]]

-- Decay broadcasts to { batch, time, heads, key size }, and beta to { batch, time, heads }. The
-- results are the output, the last state, and with `history` the state after each token.
operator.define("nn.linear_attention", {
  attrs = { scale = operator.optional, delta = false, history = false },
  check = function(query, key, value, state)
    dtypes.expect("float", query, key, value)
    shapes.expect(query, { false, false, false, false }, "the query")
    local batch, time, _, size = table.unpack(query.shape)
    shapes.expect(key, { batch, time, false, size }, "the key")
    shapes.expect(value, { batch, time, false, false }, "the value")
    shapes.expect(state, { batch, value.shape[3], size, value.shape[4] }, "the state")
  end,
  compute = function(query, key, value, state, decay, beta, attrs)
    local ops, dtype = composite.tensors, dtypes.working(query.dtype)
    local batch, time, heads, width = table.unpack(value.shape)
    local size = key.shape[4]
    local outputs = shapes.product({ tir.max(heads, query.shape[3]) })
    local group = shapes.divide(outputs, heads, "number of query heads")
    local function spread(x, shape) return ops:call("broadcast_to", { x }, { shape = shape }) end
    local sums, last, history = te.kernel({
      { batch, time, heads, group, width },
      state.shape,
      { batch, attrs.history and time or 0, heads, size, width },
    }, {
      query, key, value, state,
      spread(decay, { batch, time, heads, size }), spread(beta, { batch, time, heads }),
    }, LOOPS, {
      name = "linear_attention",
      dtype = dtype,
      env = {
        DELTA = attrs.delta,
        DTYPE = dtype,
        HISTORY = attrs.history,
        HEADS_PER_KEY = shapes.divide(heads, key.shape[3], "number of value heads"),
        HEADS_PER_QUERY = shapes.divide(outputs, query.shape[3], "number of value heads"),
      },
    })
    local scale = attrs.scale
      or tir.rsqrt(tir.convert(size, "int64"):astype(dtypes.counting(dtype)))
    local scaled = ops:cast(ops:multiply(sums, ops:full({}, scale, dtype)), query.dtype)
    local result = ops:reshape(scaled, { batch, time, outputs, width })
    if not attrs.history then return result, ops:cast(last, state.dtype) end
    return result, ops:cast(last, state.dtype), ops:cast(history, state.dtype)
  end,
})
