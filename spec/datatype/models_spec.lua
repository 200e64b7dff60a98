local Sandbox = require("spec.support.sandbox")
local fails = require("spec.support.fails")
local hosts = require("spec.support.hosts")
local lfs = require("lfs")
local number_types = require("spec.support.number_types")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local nd, nn, relay = tvm.nd, tvm.relay.nn, tvm.relay

local FIXED, COARSE = "custom[fixed]16", "custom[q4float]16"
local round, round_coarsely = number_types.fixed("fixed", 8), number_types.fixed("q4float", 4)

local function compile(body, shape, datatype)
  return tvm.compile(body, { inputs = { { name = "x", shape = shape } }, datatype = datatype })
end

local function flat(tensor) return tensor:reshape({ tensor.size }):totable() end

local function random(shape, seed, reach)
  return nd.random(shape, { seed = seed, low = -(reach or 1), high = reach or 1 })
end

local function each(tensor, compute)
  local results = flat(tensor)
  for i, element in ipairs(results) do results[i] = compute(element) end
  return results
end

describe("a model that is changed to a custom type", function()
  it("saturates each sum in order, with no scale folded, and stores its weights' bits", function()
    local x, w = random({ 3, 40 }, 1, 12), random({ 20, 40 }, 2, 8)
    local model = compile(function(data) return nn.dense(data, w) * 0.1 end, { "n", 40 }, FIXED)
    local expected = {}
    for place = 0, 59 do
      local total = 0
      for k = 0, 39 do
        total = round(total + round(round(x:get(place // 20, k)) * round(w:get(place % 20, k))))
      end
      expected[place + 1] = round(total * round(0.1))
    end
    assert.are.same(expected, flat(model(x)))
    assert.are.equal(32 * 40 * 2, model.memory.weights)
  end)

  it("takes an infinite constant for the extreme, and leaves out what it is told to", function()
    local mask = nd.array({ 0, -math.huge, 0 })
    local function body(x) return nn.softmax(x + mask) end
    assert.are.same({ 0.5, 0, 0.5 }, flat(compile(body, { 3 }, FIXED)(nd.array({ 1, 2, 1 }))))
    local model = compile(body, { 3 }, { dtype = FIXED, skip = { "nn.softmax" } })
    assert.is_near(1 / (1 + math.exp(round(0.3))), model(nd.array({ 0, 0, 0.3 })):get(0), 1e-7)
  end)

  it("keeps an infinite constant infinite if the type's extremes are", function()
    number_types.scrambled("endless")
    local function is_infinite(x) return relay.logical_or(x:eq(math.huge), x:le(-math.huge)) end
    local model = compile(is_infinite, { 4 }, "custom[endless]32")
    local largest = tvm.tir.max_value("float32").value
    assert.are.same({ true, false, false, true },
      flat(model(nd.array({ math.huge, largest, -largest, -math.huge }))))
  end)

  it("passes ONNX's cases where the type is float32 in other bits #heavy", function()
    local cases = "/usr/share/libonnx-testdata/data/node"
    if not lfs.attributes(cases) then return pending(cases .. " is not there") end
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    -- The name has those of built-in dtypes in it, which must mislead nothing.
    sandbox:write("type.lua", 'require("spec.support.number_types").scrambled("float16int8")')
    local out = shell.run("lua5.4 rocks/bin/tvm check --require %s --datatype %s "
      .. "$(ls -d %s/test_* | grep -E %s)", sandbox:path("type.lua"), "custom[float16int8]32",
      cases, "test_(averagepool|conv|cumsum|gemm|gru|hardmax|if|isinf|isnan|layer_normalization_2d|"
      .. "logsoftmax_large|loop|lstm|max_|mod_|nonmax|nonzero|reduce_.*_keepdims_random|"
      .. "resize_up|round|scan|scatter|top_k|training_dropout_zero|unique)")
    assert.is_true(tonumber(out:match("(%d+) passed, 0 failed")) > 100)
  end)

  it("computes from sizes alone as before", function()
    local model = compile(function(x)
      return x * (1 / relay.shape_of(x):astype("float32") * 100)
    end, { "n" }, FIXED)
    assert.are.equal(round(0.1), model(nd.full({ 1000 }, 1)):get(0))
  end)

  it("divides by counts that the type does not reach", function()
    local SIDE, FILL = 14, 0.25
    for _, mean in ipairs({ relay.mean, nn.global_avg_pool2d,
      function(x) return nn.avg_pool2d(x, { pool_size = SIDE }) end,
      function(x) return nn.adaptive_avg_pool2d(x, { output_size = 1 }) end }) do
      local shape = { 1, 1, SIDE, SIDE }
      assert.are.same({ FILL }, flat(compile(mean, shape, FIXED)(nd.full(shape, FILL))))
    end
    local halves, signs = {}, {}
    for i = 1, 200 do halves[i], signs[i] = i % 2, i % 2 * 2 - 1 end
    assert.are.equal(0.25, compile(relay.variance, { 200 }, FIXED)(nd.array(halves)):item())
    local function norm(x) return nn.layer_norm(x, nd.full({ 200 }, 1), nd.zeros({ 200 })) end
    assert.are.same(signs, flat(compile(norm, { 200 }, FIXED)(nd.array(halves))))
    local function loss(x) return nn.nll_loss(x, nd.zeros({ 200 }, { dtype = "int64" })) end
    assert.are.equal(FILL, compile(loss, { 200, 1 }, FIXED)(nd.full({ 200, 1 }, -FILL)):item())
    local slope = tvm.jit(tvm.grad(function(x)
      return (relay.mean(x:astype(FIXED)) * 100):astype("float32")
    end))
    assert.are.equal(0.5, slope(nd.array(halves)):get(0))
  end)

  it("samples images at coordinates that the type does not reach", function()
    local image, shape = relay.image, { 1, 1, 1, 200 }
    local pixels = nd.array(each(random(shape, 3), round)):reshape(shape)
    local grid = nd.array({ { { { 0.5, 0 }, { -0.25, 0 } } } })
    local box = nd.array({ { 0, 0.25, 1, 1 } })
    for _, sample in ipairs({
      function(x) return image.resize(x, { size = { 1, 301 } }) end,
      function(x) return image.grid_sample(x, grid) end,
      function(x)
        local offsets = relay.concatenate({ x * 0, x * 0 + 0.5 }, { axis = 1 })
        return nn.deformable_conv2d(x, nd.full({ 1, 1, 1, 1 }, 1), offsets)
      end,
      function(x)
        return image.crop_and_resize(x, box, nd.zeros({ 1 }, { dtype = "int64" }),
          { crop_size = { 1, 150 } })
      end,
      function(x)
        local matrix = relay.take(relay.reshape(x, { newshape = { -1 } }),
          nd.array({ { { 0, 1, 2 }, { 3, 4, 5 } } }, { dtype = "int64" }))
        return image.affine_grid(matrix, { target_shape = { 2, 200 } })
      end,
    }) do
      local expected = flat(compile(sample, shape, "float64")(pixels))
      for i, found in ipairs(flat(compile(sample, shape, FIXED)(pixels))) do
        assert.is_near(expected[i], found, 1 / 512 + 1e-6)
      end
    end
  end)

  it("is changed within its loops", function()
    local model = compile(function(x)
      return (relay.loop(true, { x }, function(value) return value:lt(50), { value * 1.7 } end))
    end, {}, FIXED)
    local expected = round(0.3)
    repeat
      local goes_on = expected < 50
      expected = round(expected * round(1.7))
    until not goes_on
    assert.are.equal(expected, model(nd.full({}, 0.3)):item())
  end)

  it("refuses what is no float, quantising and tuning", function()
    local function same(x) return x end
    fails("int8 is neither a float nor a custom type", compile, same, { 1 }, "int8")
    fails("without its lanes", compile, same, { 1 }, FIXED .. "x4")
    fails("there is no operator 'softmx'", compile, same, { 1 },
      { dtype = FIXED, skip = { "softmx" } })
    fails("each item of `skip` must be a string", compile, same, { 1 },
      { dtype = FIXED, skip = { ["nn.softmax"] = true } })
    fails("not both", tvm.compile, same, { datatype = FIXED, quantize = nd.zeros({ 1 }) })
    fails("computes in custom[fixed]16 cannot be tuned", tvm.tune, compile(relay.exp, { 1 }, FIXED),
      { seconds = 1 })
  end)
end)

describe("a graph that is written in a custom type", function()
  it("folds small and large constants by the lowerings of each type", function()
    for _, count in ipairs({ 1, 3, 5000 }) do
      local c = random({ count }, count, 20)
      for dtype, own_round in pairs({ [FIXED] = round, [COARSE] = round_coarsely }) do
        local value = relay.const(c):astype(dtype)
        local main = relay.func({}, (value * value):astype("float32"))
        local module = relay.transform.FoldConstant()(relay.module({ main = main }))
        assert.are.same(each(c, function(x) return own_round(own_round(x) ^ 2) end),
          flat(module.functions.main.body.data))
      end
    end
  end)

  it("takes and gives bits, as parameters, in views and on the VM", function()
    local x = relay.var("x", { shape = { 2 }, dtype = FIXED })
    local w = relay.var("w", { shape = { 2 }, dtype = FIXED })
    local function bits(...) return nd.array({ ... }, { dtype = "uint16" }) end
    local joined = relay.concatenate({ x * w, x + 0.5 })
    local chosen = relay.branch(relay.max(x):gt(1), function() return joined end,
      function() return -joined end)
    for _, body in ipairs({ joined, chosen }) do
      local module = relay.module({ main = relay.func({ x, w }, body) })
      local model = relay.build(module, { params = { w = bits(512, 128) } })
      assert.are.equal("uint16", model.outputs[1].dtype)
      assert.are.same({ 512, 384, 384, 896 }, model(bits(256, 768)):totable())
      fails("bind a tensor of its bits", relay.build, module, { params = { w = 1 } })
    end
  end)

  it("counts past the type's range in a ramp, and takes true for 1", function()
    local ramp = relay.arange({ stop = 1, step = 1 / 256, dtype = FIXED })
    local main = relay.func({}, (ramp + relay.const(true, FIXED)):astype("float32"))
    assert.are.equal(1 + 255 / 256, relay.build(relay.module({ main = main }))():get(255))
  end)

  it("sorts by value, and has gradients", function()
    local x = nd.array({ 2, -1.5, 0.25, -3 })
    local order = compile(function(data) return relay.argsort(data:astype(COARSE)) end, { 4 })
    assert.are.same({ 3, 1, 2, 0 }, order(x):totable())
    local slope = tvm.jit(tvm.grad(function(data)
      local value = data:astype(FIXED)
      return relay.sum(value * value * 3):astype("float32")
    end))
    assert.are.same({ 12, -9, 1.5, -18 }, slope(x):totable())
  end)

  it("is printed, parsed, saved and partly evaluated", function()
    local module = relay.parse([[
      def @power(%x: custom[fixed]16, %n: int32) -> custom[fixed]16 {
        if (%n == 1) { %x } else { %x * @power(%x, %n - 1) }
      }
      def @main(%x: Tensor[(1), custom[fixed]16]) {
        cast(%x * @power(cast(1.3f, dtype="custom[fixed]16"), 3), dtype="float32")
      }
    ]])
    local base = round(1.3)
    for _, copy in ipairs({ relay.parse(module:astext()), relay.transform.PartialEvaluate()(module),
      tvm.ir.load_json(tvm.ir.save_json(module)) }) do
      assert.are.equal(2 * round(base * round(base * base)),
        relay.build(copy)(nd.array({ 512 }, { dtype = "uint16" })):item())
    end
  end)
end)

describe("one name with two meanings", function()
  local sandbox
  before_each(function() sandbox = Sandbox.new() end)
  after_each(function() sandbox:remove() end)

  local function run(fraction_bits, script)
    sandbox:write("script.lua", ([[
      local tvm, folder = require("tvm"), arg[1]
      require("spec.support.number_types").fixed("twice", %d)
    ]]):format(fraction_bits) .. script)
    return shell.run("TVM_CACHE_MB=9 TVM_CACHE_DIR=%s lua5.4 %s %s", sandbox:path("cache/"),
      sandbox:path("script.lua"), sandbox.folder)
  end

  it("is never served from the disk cache", function()
    sandbox:write("model.rly", [[
      def @main(%x: float32) { cast(cast(%x, dtype="custom[twice]8"), dtype="float32") }
    ]])
    local script = 'io.write(tvm.compile(folder .. "/model.rly")(tvm.nd.full({}, 0.3)):item())'
    assert.are.equal("0.5", run(1, script))
    assert.are.equal("0.25", run(2, script))
  end)

  it("does not share a file of weights #heavy", function()
    local script = [[
      local w = tvm.nd.array({ WEIGHT, 1 })
      tvm.compile(function(x) return x + w end,
        { inputs = { { shape = { 2 } } }, datatype = "custom[twice]8" })
        :export(folder .. "/NAME.so", { weights = folder .. "/NAME.weights" })
    ]]
    for name, how in pairs({ first = { 2, 2 }, retrained = { 2, 3 }, other = { 3, 3 } }) do
      run(how[1], (script:gsub("NAME", name):gsub("WEIGHT", how[2])))
    end
    local model = tvm.runtime.load(sandbox:path("first.so"))
    model:load_weights(sandbox:path("retrained.weights"))
    assert.are.same({ 3, 1 }, model(nd.zeros({ 2 })):totable())
    fails("they are for other code", model.load_weights, model, sandbox:path("other.weights"))
  end)

  it("has each in its own Lua state #heavy", function()
    local host = hosts.new()
    finally(function() host:remove() end)
    host:run("datatypes", { states = 3 })
  end)
end)
