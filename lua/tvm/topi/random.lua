-- Random tensors. Only `random.key` is random: it takes the next number of the generator that the
-- running instance owns. An element is a hash of a key and its own position, so it is the same
-- under any schedule and any number of threads.

local composite = require("tvm.topi.composite")
local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")
local tir = require("tvm.tir")

local SIGNIFICANT_BITS = { bfloat16 = 8, float16 = 11, float32 = 24, float64 = 53 }

local function word(bits) return tir.const(bits, "int64"):astype("uint64") end

---Draw number `count`, from 0, of SplitMix64 started at the key.
local function draw(key, count)
  local bits = key() + tir.convert(count + 1):astype("uint64") * word(0x9E3779B97F4A7C15)
  bits = (bits ~ bits >> 30) * word(0xBF58476D1CE4E5B9)
  bits = (bits ~ bits >> 27) * word(0x94D049BB133111EB)
  return bits ~ bits >> 31
end

---Uniform in [0, 1), in the working precision, and exact in `dtype`.
local function fraction(key, count, dtype)
  local kept = SIGNIFICANT_BITS[dtype] or errors.raise("needs a float dtype, not %s", dtype)
  local whole = (draw(key, count) >> (64 - kept)):astype(kept < 32 and "int32" or "int64")
  return whole:astype(dtypes.working(dtype)) * 2.0 ^ -kept
end

local function check_key(key)
  if key.dtype ~= "uint64" or #key.shape > 0 then
    errors.raise("a key is one uint64, as from random.key; this is %s %s", key.dtype,
      shapes.text(key.shape))
  end
end

local function define_distribution(name, attrs, sample)
  attrs.shape, attrs.dtype = operator.required, "float32"
  operator.define("random." .. name, {
    attrs = attrs,
    check = check_key,
    compute = function(key, given)
      local shape = shapes.dims(given.shape, "shape")
      return shapes.compute(name, shape, function(index)
        return sample(key, shapes.ravel(index, shape), given):astype(given.dtype)
      end)
    end,
  })
end

operator.define("random.key", {
  impure = true,
  compute = function()
    return te.extern({}, {}, "runtime.random_key", { name = "key", dtype = "uint64" })
  end,
})

define_distribution("uniform", { low = 0.0, high = 1.0 }, function(key, position, attrs)
  return attrs.low + fraction(key, position, attrs.dtype) * (attrs.high - attrs.low)
end)

-- By Box and Muller's transform.
define_distribution("normal", { mean = 0.0, scale = 1.0 }, function(key, position, attrs)
  local dtype = dtypes.working(attrs.dtype)
  local radius = tir.sqrt(-2 * tir.log(1 - fraction(key, 2 * position, dtype)))
  local angle = fraction(key, 2 * position + 1, dtype) * (2 * math.pi)
  return attrs.mean + radius * tir.cos(angle) * attrs.scale
end)

operator.define("random.bernoulli", {
  check = function(key, probabilities)
    check_key(key)
    dtypes.expect("float", probabilities)
  end,
  compute = function(key, probabilities)
    return shapes.compute("bernoulli", probabilities.shape, function(index)
      local chance = dtypes.widen(shapes.read(probabilities, index))
      return fraction(key, shapes.ravel(index, probabilities.shape), chance.dtype):lt(chance)
    end)
  end,
})

-- Each sample is the first class at which the running sum of the weights passes its draw.
local CHOOSE = [[
  function(logits, draws, chosen)
    local classes = logits:dim(1)
    for row in parallel(#logits) do
      local peak, total = -math.huge, 0.0
      local sums = allocate({ classes }, "float64")
      for class in range(classes) do peak = math.max(peak, logits[row][class]) end
      for class in range(classes) do
        total = total + math.exp(logits[row][class] - peak)
        sums[class] = total
      end
      for sample in range(draws:dim(1)) do
        local target, low, high = draws[row][sample] * total, 0, classes - 1
        while low < high do
          local middle = (low + high) // 2
          if sums[middle] > target then high = middle else low = middle + 1 end
        end
        chosen[row][sample] = low
      end
    end
  end
]]

-- `logits` is { rows, classes }: logarithms of weights, which need not add up to 1.
operator.define("random.multinomial", {
  attrs = { sample_size = 1, dtype = operator.one_of("int32", "int64") },
  check = function(_, logits)
    dtypes.expect("float", logits)
    shapes.expect(logits, { false, false }, "the logits")
    operator.require(tir.gt(logits:dim(1), 0), "there are no classes")
  end,
  compute = function(key, logits, attrs)
    local shape = { logits:dim(0), attrs.sample_size }
    local draws = operator.apply("random.uniform", { key }, { shape = shape, dtype = "float64" })
    return te.kernel(shape, { logits, draws }, CHOOSE,
      { name = "multinomial", dtype = attrs.dtype })
  end,
})

-- For training: zeros in place of a share of the elements, and the rest scaled to keep the mean.
composite.define("random.dropout", {
  attrs = { rate = 0.5 },
  check = function(_, x, attrs)
    dtypes.expect("float", x)
    if not (attrs.rate >= 0 and attrs.rate < 1) then errors.raise("rate must be from 0 up to 1") end
  end,
  expand = function(ops, key, x, attrs)
    local draws = ops:call("random.uniform", { key }, { shape = x.shape })
    local is_dropped = ops:call("less", { draws, attrs.rate })
    return ops:call("where", { is_dropped, 0, ops:multiply(x, 1 / (1 - attrs.rate)) })
  end,
})
