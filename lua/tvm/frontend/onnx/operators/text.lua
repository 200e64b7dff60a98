-- ONNX's operator on numbered words.

local errors = require("tvm.runtime.errors")
local nd = require("tvm.runtime.nd")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

local function constant(list, dtype) return relay.const(nd.array(list, { dtype = dtype })) end

---{ rows, n-grams }, in the pool's order: the single tokens, then the pairs, and so on.
local function count_pool(node, tokens)
  local pool, starts, parts = node:required("pool_int64s"), node:required("ngram_counts"), {}
  for length, start in ipairs(starts) do
    local stop = starts[length + 1] or #pool
    if start < 0 or stop < start or stop > #pool or (stop - start) % length ~= 0 then
      errors.raise("ngram_counts does not fit the pool")
    end
    if stop > start then
      local grams = node:reshape(constant(shapes.slice(pool, start + 1, stop), "int64"),
        { (stop - start) // length, length })
      local counts = node:call("count_ngrams", { tokens, grams },
        { max_skip_count = node:required("max_skip_count") })
      local is_wanted =
        length >= node:required("min_gram_length") and length <= node:required("max_gram_length")
      parts[#parts + 1] = is_wanted and counts or node:call("zeros_like", { counts })
    end
  end
  return node:cast(node:call("concatenate", parts, { axis = 1 }), "float32")
end

operators.TfIdfVectorizer = {
  inputs = { 1, 1 },
  attributes = {
    max_gram_length = "int",
    max_skip_count = "int",
    min_gram_length = "int",
    mode = { "TF", "IDF", "TFIDF" },
    ngram_counts = "ints",
    ngram_indexes = "ints",
    pool_int64s = "ints",
    weights = "floats",
  },
  translate = function(node, x)
    local rows, mode = #x.shape == 1 and 1 or x:dim(0), node:required("mode")
    local counts = count_pool(node, node:cast(node:reshape(x, { rows, x:dim(-1) }), "int64"))
    if mode == "IDF" then counts = node:call("sign", { counts }) end
    if mode ~= "TF" and node.attributes.weights then
      counts = node:call("multiply", { counts, constant(node.attributes.weights, "float32") })
    end
    local places = constant(node:required("ngram_indexes"), "int64")
    local width = 0
    for _, place in ipairs(node.attributes.ngram_indexes) do width = math.max(width, place + 1) end
    local vectors = node:call("scatter", {
      node:call("zeros", {}, { shape = { rows, width } }),
      node:call("broadcast_to", { places }, { shape = counts.shape }),
      counts,
    }, { axis = 1, reduction = "add" })
    return node:reshape(vectors, shapes.with(x.shape, #x.shape, width))
  end,
}

return operators
