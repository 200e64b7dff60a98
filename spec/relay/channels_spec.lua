local graphs = require("spec.support.graphs")
local tvm = require("tvm")

local relay, nn, random = tvm.relay, tvm.relay.nn, math.random

local function shuffled(x, groups)
  local _, channels, height, width = table.unpack(x.shape)
  local cut = relay.reshape(x, { newshape = { -1, groups, channels // groups, height, width } })
  local swapped = relay.transpose(cut, { axes = { 0, 2, 1, 3, 4 } })
  return relay.reshape(swapped, { newshape = { -1, channels, height, width } })
end

local function conv(x, outputs, groups, taps, strides)
  local weight = graphs.const({ outputs, x:dim(1) // groups, taps, taps })
  local y = nn.conv2d(x, weight, { groups = groups, padding = taps // 2, strides = strides })
  return nn.relu(y + graphs.const({ outputs, 1, 1 }))
end

local function count(pattern, module)
  return select(2, graphs.outline(relay.optimize(module)):gsub(pattern, ""))
end

describe("a shuffle of channels", function()
  local x = graphs.var("x", { 1, 12, 5, 6 })

  for _, groups in ipairs({ 1, 3 }) do
    it(("passes a depthwise layer, and vanishes in one of %d groups"):format(groups), function()
      local y = conv(shuffled(conv(x, 18, 3, 1), 3), 18, 18, 3)
      local module = graphs.module({ x }, conv(y, 15, groups, 1))
      assert.are.equal(2, count("transpose", module)) -- of the input and of the output
      graphs.assert_compiles(module)
    end)
  end

  it("is made once when two operators read it", function()
    local y = shuffled(conv(x, 12, 1, 1), 2)
    graphs.assert_compiles(graphs.module({ x }, conv(y, 12, 2, 1) + y))
  end)
end)

describe("grouped convolutions", function()
  local function compare(seed)
    math.randomseed(seed)
    local groups, batch = random(2, 4), seed % 2 == 0 and tvm.te.size_var("batch") or 1
    local shape = { batch, groups * random(9), random(9), random(9) }
    local x = graphs.var("x", shape)
    local y = x
    for _ = 1, 4 do
      local channels, choice = y:dim(1), random(3)
      if random(2) == 1 then y = shuffled(y, random(2) == 1 and groups or channels // groups) end
      y = choice == 1 and conv(y, channels, channels, 3, random(2))
        or conv(y, groups * random(20), choice == 2 and groups or 1, random(2) * 2 - 1)
    end
    local module = graphs.module({ x }, y)
    shape[1] = batch == 1 and 1 or 3
    local input = graphs.tensor(shape)
    graphs.assert_same_tensors({ relay.build(module, { opt_level = 0 })(input) },
      { relay.build(module, { exact = true })(input) }, "seed " .. seed)
  end

  it("keep their bias, residual and activation in one kernel", function()
    local x = graphs.var("x", { 1, 4, 5, 36 })
    local y = nn.conv2d(x, graphs.const({ 36, 18, 1, 1 }), { groups = 2, layout = "channels_last" })
    local module = graphs.module({ x }, nn.relu(y + graphs.const({ 36 }) + x))
    assert.are.equal(1, relay.build(module).step_count)
    graphs.assert_compiles(module)
  end)

  it("agree with plain kernels on random networks with shuffles", function()
    for seed = 1, 3 do compare(seed) end
  end)

  it("do so by the dozen #heavy", function()
    for seed = 4, 36 do compare(seed) end
  end)
end)
