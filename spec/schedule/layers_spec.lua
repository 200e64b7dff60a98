-- Layers as a model runs them (packed weights, fused epilogues, Winograd), against plain loops.

local arrays = require("spec.support.arrays")
local codegen = require("spec.support.codegen")
local tvm = require("tvm")

local relay, te = tvm.relay, tvm.te

local function pick(list) return list[math.random(#list)] end

local function convolve(x, w, bias, layer)
  local outputs, members, rows, columns = table.unpack(w.shape)
  local function extent(size, taps)
    return (size + 2 * layer.padding - layer.dilation * (taps - 1) - 1) // layer.strides + 1
  end
  local shape = { x.shape[1], outputs, extent(x.shape[3], rows), extent(x.shape[4], columns) }
  return arrays.generate(shape, function(n, o, y, z)
    local first, sum = o // (outputs // layer.groups) * members, bias(o, 0, 0)
    for i = 0, rows - 1 do
      for j = 0, columns - 1 do
        local row = y * layer.strides + i * layer.dilation - layer.padding
        local column = z * layer.strides + j * layer.dilation - layer.padding
        for c = 0, x(n, 0, row, column) and members - 1 or -1 do
          sum = sum + x(n, first + c, row, column) * w(o, c, i, j)
        end
      end
    end
    return math.max(sum, 0)
  end)
end

local function module_of(shape, w, bias, layer)
  local x = relay.var("x", { shape = shape, dtype = "float32" })
  local sum = relay.nn.conv2d(x, relay.const(arrays.to_tensor(w)), layer)
  local result = relay.nn.relu(sum + relay.const(arrays.to_tensor(bias)))
  return relay.module({ main = relay.func({ x }, result) })
end

local function check_convolution(case, given)
  local x = arrays.random(case.shape)
  local channels_per_group = case.shape[2] // case.layer.groups
  local w = arrays.random({ case.outputs, channels_per_group, case.taps, case.taps })
  local bias = arrays.random({ case.outputs, 1, 1 })
  local shape = case.is_open and { te.var("n"), case.shape[2], te.var("h"), te.var("w") }
  local module = module_of(shape or case.shape, w, bias, case.layer)
  local model = relay.build(module, given)
  arrays.assert_equal(convolve(x, w, bias, case.layer), model(arrays.to_tensor(x)), case.tolerance)
  return tostring(relay.optimize(module, given))
end

local function random_case()
  local groups = pick({ 1, 1, 1, 2, 3, 20 })
  local members = groups == 20 and 1 or pick({ 1, 3, 5, 8 })
  return {
    shape = { pick({ 1, 2 }), groups * members, math.random(5, 9), math.random(5, 19) },
    outputs = groups * (groups == 20 and pick({ 1, 2 }) or pick({ 1, 2, 4, 9, 16, 21 })),
    taps = pick({ 1, 2, 3, 3 }),
    layer = {
      strides = pick({ 1, 1, 2 }),
      dilation = pick({ 1, 1, 2 }),
      padding = pick({ 0, 1, 2 }),
      groups = groups,
    },
    is_open = math.random(3) == 1,
    tolerance = 0,
  }
end

describe("a scheduled convolution", function()
  for seed = 1, 30 do
    it("is exact on exact data, for seed " .. seed, function()
      math.randomseed(seed)
      check_convolution(random_case(), { target = pick(codegen.targets), exact = true })
    end)
  end

  local function three_by_three(shape, outputs, padding, is_open)
    return {
      shape = shape,
      outputs = outputs,
      taps = 3,
      layer = { strides = 1, dilation = 1, padding = padding, groups = 1 },
      is_open = is_open,
      tolerance = 2e-4,
    }
  end

  for name, case in pairs({
    ["whole phases"] = three_by_three({ 2, 48, 7, 10 }, 50, 1),
    ["no padding"] = three_by_three({ 1, 50, 10, 9 }, 48, 0),
    ["bands of an open image"] = three_by_three({ 1, 40, 14, 17 }, 48, 1, true),
    ["an open image smaller than a tile"] = three_by_three({ 2, 40, 1, 2 }, 48, 2, true),
  }) do
    it("by Winograd's method is right with " .. name, function()
      math.randomseed(#name)
      assert.matches("winograd", check_convolution(case, { target = pick(codegen.targets) }))
    end)
  end

  it("does not use Winograd's method when asked to be exact", function()
    local case = three_by_three({ 1, 48, 8, 8 }, 48, 1)
    case.tolerance = 0
    assert.is_nil(check_convolution(case, { exact = true }):find("winograd"))
  end)
end)

describe("a scheduled dense layer", function()
  for _, target in ipairs(codegen.targets) do
    it("serves every batch from one compile on " .. target, function()
      math.randomseed(1)
      local w = arrays.random({ 70, 33 })
      local x = relay.var("x", { shape = { te.var("batch"), 33 }, dtype = "float32" })
      local body = relay.nn.dense(x, relay.const(arrays.to_tensor(w)))
      local module = relay.module({ main = relay.func({ x }, body) })
      local model = relay.build(module, { target = target })
      for batch = 0, 9 do
        local input = arrays.random({ batch, 33 })
        local expected = arrays.generate({ batch, 70 }, function(i, j)
          local sum = 0
          for k = 0, 32 do sum = sum + input(i, k) * w(j, k) end
          return sum
        end)
        arrays.assert_equal(expected, model(arrays.to_tensor(input)), 0)
      end
    end)
  end
end)
