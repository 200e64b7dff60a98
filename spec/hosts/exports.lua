-- The exports that each host's spec loads, and what plain Lua says that the digit reader gives.

local drawing = require("examples.digits.drawing")
local files = require("tvm.runtime.files")
local model_file = require("tvm.frontend.onnx.model_file")
local tvm = require("tvm")

local nd, relay, te = tvm.nd, tvm.relay, tvm.te

local exports = {}

local DTYPES = { "int8", "int16", "int32", "int64", "uint8", "uint16", "uint32", "uint64",
  "float16", "float32", "float64", "bfloat16", "bool" }

local function layer(inputs, weights, bias)
  local outputs = {}
  for column, sum in ipairs(bias[1]) do
    for row, input in ipairs(inputs) do sum = sum + input * weights[row][column] end
    outputs[column] = sum
  end
  return outputs
end

local function probabilities_of(pixels, weights)
  local hidden, total = layer(pixels, weights.w1, weights.b1), 0
  for i, value in ipairs(hidden) do hidden[i] = math.max(value, 0) end
  local odds = layer(hidden, weights.w2, weights.b2)
  for i, logit in ipairs(odds) do odds[i], total = math.exp(logit), total + math.exp(logit) end
  for i = 1, #odds do odds[i] = odds[i] / total end
  return odds
end

local function floats(list) return ("<" .. ("f"):rep(#list)):pack(table.unpack(list)) end

-- Trains the network, and writes digits.so, a drawing of each digit, and their probabilities.
function exports.digits(sandbox, target)
  local path = sandbox:path("digits.onnx")
  assert(sandbox:lua("examples/digits/train.lua", path) == 0)
  tvm.compile(path, { target = target }):export(sandbox:path("digits.so"))
  local weights, pixels, expected = {}, {}, {}
  for _, stored in ipairs(model_file.read(path).initializers) do
    weights[stored.name] = stored.data:totable()
  end
  math.randomseed(2)
  for digit = 0, 9 do
    local image = drawing.draw(digit)
    local probabilities = probabilities_of(image, weights)
    assert(drawing.likeliest(probabilities) == digit)
    pixels[digit + 1], expected[digit + 1] = floats(image), floats(probabilities)
  end
  sandbox:write("pixels.f32", table.concat(pixels))
  sandbox:write("probabilities.f32", table.concat(expected))
end

local function input(name, shape, dtype) return { name = name, shape = shape, dtype = dtype } end

local function weighted(factor)
  local weights = relay.const(nd.array({ factor, 10 * factor }))
  return tvm.compile(function(x) return x * weights end, { inputs = { input("x", { 2 }) } })
end

local function quantised(sandbox)
  local graph = require("spec.support.tflite.builder").new()
  local x = graph:input({ 1 }, { dtype = "int8", scale = 0.25, zero_point = -3 })
  local y = graph:op("QUANTIZE", { x }, { shape = {}, dtype = "int8", scale = 0.5, zero_point = 9 })
  return tvm.compile(graph:save(sandbox:path("scaled.tflite"), { y }))
end

local function from_onnx(sandbox, name, model)
  sandbox:write_model(name .. ".onnx", model)
  return tvm.compile(sandbox:path(name .. ".onnx"))
end

local function models(sandbox)
  local each_dtype = {}
  for i, dtype in ipairs(DTYPES) do each_dtype[i] = input(dtype, { 2 }, dtype) end
  return {
    -- y is twice the sum of the inputs so far.
    total = tvm.compile(function(x, sum) return { y = 2 * (x + sum), next = x + sum } end,
      { inputs = { input("x", { "n" }), input("sum", { "n" }) }, state = { sum = "next" } }),
    -- y is the flags of the run before.
    delay = tvm.compile(function(flags, last) return { y = last, next = flags } end,
      { inputs = { input("flags", { 4 }, "bool"), input("last", { 4 }, "bool") },
        state = { last = "next" } }),
    noise = tvm.compile(function(x)
      return x + relay.random.uniform(relay.random.key(), { shape = { 4 } })
    end, { inputs = { input("x", { 4 }) } }),
    -- The positions of the true flags; and the numbers below a limit, whose count has no bound.
    where = tvm.compile(relay.argwhere, { inputs = { input("größe𝑥", { "n" }, "bool") } }),
    range = from_onnx(sandbox, "range", {
      inputs = { { "limit", {} } },
      initializers = { zero = { shape = {}, 0 }, one = { shape = {}, 1 } },
      nodes = { { "Range", { "zero", "limit", "one" }, "y" } },
      outputs = { "y" },
    }),
    sequence = from_onnx(sandbox, "sequence", {
      inputs = { { "x", { 2 } } },
      nodes = { { "SplitToSequence", { "x" }, "rows" } },
      outputs = { "rows" },
    }),
    reverse = tvm.compile(function(...)
      local reversed = {}
      for i, x in ipairs({ ... }) do reversed[i] = relay.reverse(x, { axis = 0 }) end
      return table.unpack(reversed)
    end, { inputs = each_dtype }),
    scaled = quantised(sandbox),
  }
end

local function kernels()
  local n, alpha = te.var("n"), te.var("alpha", { dtype = "float32" })
  local A = te.placeholder({ n, 3 }, { name = "A" })
  local B = te.compute({ n, 3 }, function(i, j) return A(i, j) * alpha end, { name = "B" })
  local ramp = te.compute({ n }, function(i) return i:astype("int32") end, { name = "R" })
  local bump = tvm.script([[
    function(counts, step, is_on)
      local total = 0
      for i in range(#counts) do
        if is_on then counts[i] = counts[i] + step end
        total = total + counts[i]
      end
      return total
    end]])
  return {
    scale = tvm.build({ A, alpha, B }, { name = "scale" }),
    ramp = tvm.build({ ramp }, { name = "ramp" }),
    bump = bump:specialize(nd.zeros({ 1 }, { dtype = "int64" }), 1, true),
  }
end

-- A state of `delay` with a right checksum, whose flags are the bytes 0, 1, 2 and 255.
local function forged_state(delay)
  delay(nd.zeros({ 4 }, { dtype = "bool" }))
  local state = delay:get_state("bytes")
  local body, checksum = state:sub(25, -5) .. "\0\1\2\255", 0xcbf29ce484222325
  for at = 1, #body do checksum = (checksum ~ body:byte(at)) * 0x100000001b3 end
  return state:sub(1, 16) .. ("<i8"):pack(checksum) .. body
end

function exports.all(sandbox)
  exports.digits(sandbox)
  local compiled = models(sandbox)
  for _, group in ipairs({ compiled, kernels() }) do
    for name, one in pairs(group) do
      one:export(sandbox:path(name .. ".so"), { target = "llvm" })
    end
  end
  for factor, name in ipairs({ "apart", "twice" }) do
    weighted(factor):export(sandbox:path(name .. ".so"),
      { target = "llvm", weights = sandbox:path(name .. ".weights") })
  end
  from_onnx(sandbox, "stretch", {
    inputs = { { "a", { "n" } }, { "b", { "n" } } },
    nodes = { { "Add", { "a", "b" }, "sum" }, { "Neg", { "a" }, "negated" } },
    outputs = { "sum", "negated" },
  }):export(sandbox:path("stretch.so"), { target = "llvm", stretch = true })
  sandbox:write("ordner ü 𝑥/summe.so", files.read(sandbox:path("total.so")))
  sandbox:write("forged.state", forged_state(compiled.delay))
  compiled.total(nd.array({ 10, 20 }))
  sandbox:write("lua.state", compiled.total:get_state("bytes"))
end

return exports
