-- Valid models at the edges: wide, deep, of high rank, empty, and past 2^31 elements.

local Sandbox = require("spec.support.sandbox")
local files = require("tvm.runtime.files")
local large_graphs = require("spec.support.large_graphs")
local lists = require("tvm.runtime.lists")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local nd, relay = tvm.nd, tvm.relay

local function compile(func, shape, dtype)
  return tvm.compile(func, { inputs = { { name = "x", shape = shape, dtype = dtype } } })
end

local function flat(tensor) return tensor:reshape({ tensor.size }):totable() end

describe("a graph of 150 operators", function()
  for _, name in ipairs(lists.sorted_keys(large_graphs.shapes)) do
    it("is right in the shape of " .. name, function()
      local sandbox = Sandbox.new()
      finally(function() sandbox:remove() end)
      large_graphs.check(name, 150, sandbox:path("model.onnx"))
    end)
  end
end)

it("keeps the order of a concatenation of 700 parts", function()
  local model = compile(function(x)
    local parts = {}
    for number = 1, 700 do parts[number] = x * relay.const(nd.array({ number, -number })) end
    return relay.concatenate(parts)
  end, { 2 })
  local joined = model(nd.array({ 1, 1 })):totable()
  for number = 1, 700 do
    assert.are.same({ number, -number }, { joined[2 * number - 1], joined[2 * number] })
  end
end)

it("does not take a tensor with no name for an input that is left out", function()
  local sandbox = Sandbox.new()
  finally(function() sandbox:remove() end)
  files.write(sandbox:path("model.onnx"), writer.model({
    inputs = { { "x", { 3 } } },
    initializers = { [""] = { shape = {}, 2 }, top = { shape = {}, 4 } },
    nodes = { { "Clip", { "x", "", "top" }, "y" } },
    outputs = { "y" },
  }))
  local model = tvm.compile(sandbox:path("model.onnx"))
  assert.are.same({ 1, 3, 4 }, model(nd.array({ 1, 3, 5 })):totable())
end)

it("transposes, broadcasts and reduces at rank 8", function()
  local shape, values, expected = { 2, 2, 2, 2, 2, 2, 2, 2 }, {}, {}
  for offset = 0, 255 do
    local reversed = 0
    for bit = 0, 7 do reversed = reversed | (offset >> bit & 1) << 7 - bit end
    values[offset + 1] = offset
    local place = reversed % 128 + 1
    expected[place] = (expected[place] or 0) + offset + 10 * (reversed & 1)
  end
  local model = compile(function(x)
    local turned = relay.transpose(x, { axes = { 7, 6, 5, 4, 3, 2, 1, 0 } })
    return relay.sum(turned + relay.const(nd.array({ 0, 10 })), { axis = 0 })
  end, shape)
  assert.are.same(expected, flat(model(nd.array(values):reshape(shape))))
end)

describe("a reduction over nothing", function()
  local IDENTITIES = { sum = 0, prod = 1, max = -math.huge, min = math.huge,
    logsumexp = -math.huge }

  for _, extent in ipairs({ 0, "n" }) do
    it("gives its identity, for an extent of " .. extent, function()
      for name, identity in pairs(IDENTITIES) do
        local model = compile(function(x) return relay[name](x, { axis = 1 }) end, { 2, extent })
        assert.are.same({ identity, identity }, model(nd.zeros({ 2, 0 })):totable(), name)
      end
      local product = compile(function(x) return relay.nn.dense(x, x) end, { 2, extent })
      assert.are.same({ 0, 0, 0, 0 }, flat(product(nd.zeros({ 2, 0 }))))
    end)
  end
end)

it("keeps open sizes plain through layers with SAME padding", function()
  local x = relay.var("x", { shape = { 1, 1, tvm.te.var("h"), 64 } })
  for _ = 1, 5 do
    x = relay.nn.max_pool2d(x, { pool_size = 3, strides = 2, padding = "same_upper" })
  end
  assert.are.equal("{ 1, 1, (h + 31) // 32, 2 }", tostring(x.shape))
end)

it("places windows with SAME padding rightly, at each value of an open size", function()
  local CASES = { { 3, 2, "same_upper" }, { 4, 3, "same_lower" }, { 2, 3, "same_upper" } }
  for _, case in ipairs(CASES) do
    local taps, stride, mode = table.unpack(case)
    local model = compile(function(x)
      return relay.nn.avg_pool1d(x, { pool_size = taps, strides = stride, padding = mode })
    end, { 1, 1, "n" })
    for size = 1, 8 do
      local values, expected, count = {}, {}, math.ceil(size / stride)
      for place = 1, size do values[place] = place end
      local total = math.max((count - 1) * stride + taps - size, 0)
      local before = mode == "same_upper" and total // 2 or total - total // 2
      for window = 1, count do
        local first = (window - 1) * stride - before + 1
        expected[window] = (math.max(first, 1) + math.min(first + taps - 1, size)) / 2
      end
      assert.are.same(expected, flat(model(nd.array({ { values } }))))
    end
  end
end)

describe("a tensor past 2^31 elements #stress", function()
  local ROWS, COLUMNS = (1 << 16) + 1, (1 << 15) + 1

  for _, rows in ipairs({ ROWS, "n" }) do
    it(("is mapped, reduced, sliced and transposed, with %s rows"):format(rows), function()
      local x <close> = nd.zeros({ ROWS, COLUMNS }, { dtype = "uint8" })
      x:set(ROWS - 1, COLUMNS - 2, 7)
      local function run(func) return compile(func, { rows, COLUMNS }, "uint8")(x) end
      do
        local y <close> = run(function(value) return value + 1 end)
        assert.are.same({ 8, 1 }, { y:get(ROWS - 1, COLUMNS - 2), y:get(ROWS - 1, COLUMNS - 1) })
      end
      do
        local y <close> = run(function(value) return relay.transpose(value) end)
        assert.are.same({ 7, 0 }, { y:get(COLUMNS - 2, ROWS - 1), y:get(COLUMNS - 1, ROWS - 1) })
      end
      assert.are.equal(ROWS * COLUMNS + 7,
        run(function(value) return relay.sum(value:astype("int64") + 1) end):item())
      assert.are.equal(ROWS * COLUMNS - 2, run(function(value)
        return relay.argmax(relay.reshape(value, { newshape = { -1 } }), { axis = 0 })
      end):item())
      assert.are.equal(7, run(function(value)
        return relay.take(value, relay.const(-1, "int64"))
      end):get(COLUMNS - 2))
    end)
  end
end)
