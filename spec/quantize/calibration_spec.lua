local Histogram = require("tvm.relay.quantize.histogram")
local quantizing = require("spec.support.quantizing")
local steps_of = require("tvm.relay.quantize.ranges")
local tvm = require("tvm")

local nd, random = tvm.nd, quantizing.random

local function histogram_of(...)
  local histogram = Histogram.new(true)
  for _, values in ipairs({ ... }) do histogram:add(nd.array(values)) end
  return histogram
end

local function ends_of(steps) return -steps.zero * steps.scale, (255 - steps.zero) * steps.scale end

-- Laplace's distribution, whose tails are worth cutting.
local function long_tailed(count)
  local values = nd.random({ count }, { seed = 1, low = -1, high = 1 }):totable()
  for position, value in ipairs(values) do
    values[position] = math.log(math.abs(value)) * (value < 0 and 1 or -1)
  end
  return values
end

describe("calibration", function()
  local values = long_tailed(200000)
  local histogram = histogram_of(values)

  local function squared_error(steps)
    local sum = 0
    for _, value in ipairs(values) do
      local code = math.min(math.max(math.floor(value / steps.scale + 0.5) + steps.zero, 0), 255)
      sum = sum + ((code - steps.zero) * steps.scale - value) ^ 2
    end
    return sum
  end

  it("counts alike in any order of the samples, and leaves out zeros", function()
    local small, large = { 0.001, -0.3, 0, 0.25 }, { 700, -1024, 3 }
    local counts, start, width = histogram_of(small, large):bins()
    assert.are.same({ counts, start, width }, { histogram_of(large, small):bins() })
    for _, value in ipairs({ 0.001, -0.3, 0.25, 700, -1024, 3 }) do
      local bin = math.floor((value - start) / width) + 1
      counts[bin] = counts[bin] - 1
    end
    assert.are.same({ 0, 0 }, { math.min(table.unpack(counts)), math.max(table.unpack(counts)) })
  end)

  it("by min-max spans the values and 0", function()
    assert.are.same({ scale = 2, zero = 0 }, steps_of(histogram_of({ 7, 510 }), "minmax"))
    assert.are.same({ scale = 2, zero = 255 }, steps_of(histogram_of({ -7 }, { -510 }), "minmax"))
  end)

  it("by percentile cuts that share from each end", function()
    local sorted = table.move(values, 1, #values, 1, {})
    table.sort(sorted)
    local low, high = ends_of(steps_of(histogram, "percentile", 99))
    assert.is_near(sorted[2000], low, 0.03)
    assert.is_near(sorted[198000], high, 0.03)
  end)

  it("by mse has less squared error than the others", function()
    local least = squared_error(steps_of(histogram, "mse"))
    for _, method in ipairs({ "minmax", "percentile", "kl" }) do
      assert.is_true(least < squared_error(steps_of(histogram, method, 99.9)), method)
    end
  end)

  it("by KL drops a lone outlier, but keeps the whole of an even spread", function()
    local low, high = ends_of(steps_of(histogram_of(values, { 100 }), "kl"))
    assert.is_true(low < -5 and high > 5 and high < 30, high)
    low, high = ends_of(steps_of(histogram_of(random({ 200000 }, 1):totable()), "kl"))
    assert.is_true(low < -0.99 and high > 0.99)
  end)

  it("gives a usable scale for any finite values", function()
    for _, odd in ipairs({ { 0 }, { 1e-44 }, { -3e38, 3e38 }, { 5, 5 }, { -5 } }) do
      for _, method in ipairs({ "minmax", "percentile", "kl", "mse" }) do
        local steps = steps_of(histogram_of(odd), method, 99.99)
        assert.is_true(steps.scale > 1e-30 and steps.scale < 1e37, method)
        assert.is_true(steps.zero >= 0 and steps.zero <= 255, method)
        assert.is_near(odd[#odd], math.max(math.min(odd[#odd], select(2, ends_of(steps))),
          (ends_of(steps))), math.abs(odd[#odd]) / 100)
      end
    end
  end)
end)

describe("samples", function()
  local weight, stack = random({ 16, 32 }, 1), random({ 5, 32 }, 2)
  local function layer(x) return tvm.relay.nn.dense(x, weight) end
  local function compile(quantize, given)
    given = given or {}
    given.inputs, given.quantize = { { name = "x", shape = { 1, 32 } } }, quantize
    return tvm.compile(layer, given)
  end

  local function seen_in(samples, inputs)
    local seen = {}
    require("tvm.relay.quantize.samples")(samples, inputs, function(sample)
      for name, tensor in pairs(sample) do sample[name] = tensor:totable() end
      seen[#seen + 1] = sample
    end)
    return seen
  end

  it("may be a stack, a list, tables by name or by position, or an iterator", function()
    local inputs = { { name = "x", shape = { 1, 2 }, dtype = "float32" } }
    local first, second = nd.array({ { 1, 2 } }), nd.array({ 3, 4 }, { dtype = "float64" })
    local both = nd.array({ { 1, 2 }, { 3, 4 } })
    for _, samples in ipairs({ both, both:reshape({ 2, 1, 2 }), { x = both }, { first, second },
      { { x = first }, { second } }, coroutine.wrap(function() coroutine.yield(both) end) }) do
      assert.are.same({ { x = { { 1, 2 } } }, { x = { { 3, 4 } } } }, seen_in(samples, inputs))
    end
    inputs[2] = { name = "rate", shape = {}, dtype = "float32" }
    assert.are.same({ x = { { 3, 4 } }, rate = 8 },
      seen_in({ x = both, rate = nd.array(8) }, inputs)[2])
  end)

  it("take no more memory for being many, and may reuse one tensor", function()
    local count, x, sizes = 0, nd.empty({ 1, 32 }), {}
    local model = compile(function()
      count = count + 1
      if count % 2000 == 0 then
        for _ = 1, 2 do collectgarbage() end
        sizes[#sizes + 1] = collectgarbage("count")
      end
      return count <= 8000 and x:copyfrom(stack:slice(0, count % 5, count % 5 + 1)) or nil
    end)
    assert.are.equal(8000, model.quantization.samples)
    -- Keeping the 6,000 between would take 3,000 kB. Lua's own tables vary by about a hundred.
    assert.is_true(sizes[4] - sizes[1] < 500, sizes[4] - sizes[1])
    assert.is_true(model.quantization.seconds > 0 and model.quantization.float_seconds > 0)
    local expected = quantizing.dense(x:totable(), weight:totable())
    assert.is_true(quantizing.error(model(x), expected) < 0.02)
  end)

  it("and options that are wrong are refused", function()
    local row = stack:slice(0, 0, 1)
    for message, quantize in pairs({
      ["there are no samples"] = {},
      ["sample 2: model: .*'x'"] = { row, nd.zeros({ 3 }) },
      ["sample 1: model: .*'y'"] = { { y = row } },
      ["a sample must be a tensor or a table of them, not"] = { 7 },
      ["a sample has 2 of the model's 1 inputs"] = { { row, row } },
      ["must be a Tensor or table or function"] = "photos",
      ["did you mean 'weights'"] = { weight = "int8" },
      ["`weights` must be one of int8, float16, not 'int4'"] = { weights = "int4" },
      ["needs `samples`"] = { calibration = "kl" },
      ["there is no calibration"] = { weights = "int8", calibration = "kl" },
      ["`percentile` must be above 50"] = { samples = row, percentile = 0.999 },
      ["`tolerance` must be at least 0"] = { samples = row, tolerance = 0 / 0 },
      ["no layer 'dense' to skip"] = { samples = row, skip = { "dense" } },
    }) do
      assert.error_matches(function() compile(quantize) end, message)
    end
    assert.error_matches(function() compile(row, { exact = true }) end, "cannot be `exact`")
  end)
end)
