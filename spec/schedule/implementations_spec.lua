-- Every faster form of a convolution, whatever the cost model would choose, against plain loops.

local arrays = require("spec.support.arrays")
local codegen = require("spec.support.codegen")
local cost = require("tvm.schedule.cost")
local grouping = require("tvm.schedule.grouping")
local tvm = require("tvm")

local relay, te = tvm.relay, tvm.te

local function pick(list) return list[math.random(#list)] end

local function random_axis(points, is_strided, extent)
  local stride = is_strided and pick({ 1, 2, 3 }) or 1
  local short = points == 1 and 1 or math.random(2, points - 1)
  local taps = short * stride - math.random(0, stride - 1)
  return {
    stride = stride,
    taps = taps,
    size = points + 1 - short,
    before = math.random(0, 2),
    after = math.random(0, 2),
    extent = taps + math.random(0, extent),
  }
end

local function random_case()
  local points = pick({ { 4, 4 }, { 6, 6 }, { 6, 6 }, { 1, 8 }, { 8, 1 }, { 1, 4 }, { 1, 6 } })
  local is_live, is_wide = math.random(3) == 1, math.random(4) == 1
  local is_line = points[1] == 1 and math.random(2) == 1
  local is_strided = not is_live and math.random(2) == 1
  return {
    rows = is_line and { stride = 1, taps = 1, size = 1, before = 0, after = 0, extent = 1 }
      or random_axis(points[1], is_strided, 6),
    columns = random_axis(points[2], is_strided, is_wide and 70 or 9),
    batch = pick({ 1, 1, 2 }),
    inputs = is_wide and pick({ 1, 3 }) or pick({ 2, 16, 19 }),
    outputs = is_wide and pick({ 2, 17 }) or pick({ 1, 5, 16, 37 }),
    is_live = is_live,
    is_line = is_line,
    is_open = math.random(3) == 1,
  }
end

local function convolve(case, x, w)
  local function count(axis)
    return (axis.extent + axis.before + axis.after - axis.taps) // axis.stride + 1
  end
  local rows, columns = case.rows, case.columns
  local shape = { case.batch, count(rows), count(columns), case.outputs }
  return arrays.generate(shape, function(n, y, z, o)
    local sum = 0
    for i = 0, rows.taps - 1 do
      for j = 0, columns.taps - 1 do
        local row = y * rows.stride + i - rows.before
        local column = z * columns.stride + j - columns.before
        for c = 0, x(n, row, column, 0) and case.inputs - 1 or -1 do
          sum = sum + x(n, row, column, c) * w(o, c, i, j)
        end
      end
    end
    return sum
  end)
end

local function build(case, w, target)
  local rows, columns = case.rows, case.columns
  local shape = { case.batch, rows.extent, columns.extent, case.inputs }
  if case.is_open then
    shape = { te.var("n"), case.is_line and 1 or te.var("h"), te.var("w"), case.inputs }
  end
  local x = relay.var("x", { shape = shape })
  local data, weight = x, relay.const(arrays.to_tensor(w))
  local attrs = {
    strides = { rows.stride, columns.stride },
    padding = { rows.before, columns.before, rows.after, columns.after },
    layout = "channels_last",
  }
  if case.is_line then
    data, weight = relay.squeeze(x, { axis = 1 }), relay.squeeze(weight, { axis = 2 })
    attrs.strides, attrs.padding = columns.stride, { columns.before, columns.after }
  end
  local y = (case.is_line and relay.nn.conv1d or relay.nn.conv2d)(data, weight, attrs)
  if case.is_line then y = relay.expand_dims(y, { axis = 1 }) end
  return relay.build(relay.module({ main = relay.func({ x }, y) }), { target = target })
end

-- A copy with `value` in a few elements, or in all channels of a rectangle, as missing data is.
local function spoiled(x, value)
  local _, height, width = table.unpack(x.shape)
  local top, left, side = math.random(height) - 1, math.random(width) - 1, pick({ 0, 0, 1, 2, 5 })
  local copy = arrays.generate(x.shape, function(n, y, z, c)
    local is_missing = y >= top and y < top + side and z >= left and z < left + side
    return is_missing and value or x(n, y, z, c)
  end)
  for _ = 1, side == 0 and math.random(3) or 0 do copy.values[math.random(#copy.values)] = value end
  return copy
end

-- Each result may be off only by a share of the inputs in its own window.
local function assert_unspoiled(case, x, w, result)
  local magnitudes = arrays.generate(x.shape, function(...) return math.abs(x(...)) end)
  local ones = arrays.generate(w.shape, function() return 1 end)
  local expected, scales = convolve(case, x, w), convolve(case, magnitudes, ones)
  for position, got in ipairs(result:reshape({ #expected.values }):totable()) do
    local want, scale = expected.values[position], scales.values[position]
    local is_close = scale < math.huge and math.abs(got - want) <= 2e-4 * math.max(scale, 1)
    assert(is_close or got == want or got ~= got and want ~= want,
      ("element %d is %s, not %s"):format(position - 1, got, want))
  end
end

describe("a convolution", function()
  local choose = grouping.choose
  after_each(function() grouping.choose = choose end)

  local function check(case, count, plan)
    local asked = 0
    grouping.choose = function()
      asked = asked + 1
      return count, plan
    end
    local x = arrays.random({ case.batch, case.rows.extent, case.columns.extent, case.inputs })
    local w = arrays.random({ case.outputs, case.inputs, case.rows.taps, case.columns.taps })
    local model = build(case, w, pick(codegen.targets))
    assert.equal(1, asked)
    arrays.assert_equal(convolve(case, x, w), model(arrays.to_tensor(x)), plan and 2e-4 or 0)
    for _, value in ipairs({ pick({ 1 / 0, -1 / 0 }), 0 / 0, pick({ -2 ^ 100, 2 ^ 30 }) }) do
      local odd = spoiled(x, value)
      assert_unspoiled(case, odd, w, model(arrays.to_tensor(odd)))
    end
  end

  local seeds = tonumber(os.getenv("TVM_FUZZ_SEEDS")) or 16
  for seed = 1, seeds do
    it("by Winograd's method agrees with plain loops, for seed " .. seed, function()
      math.randomseed(seed)
      local case = random_case()
      check(case, 1, { size = { case.rows.size, case.columns.size }, is_live = case.is_live })
    end)
  end

  for seed = 1, seeds // 2 do
    it("with results taken in groups agrees with plain loops, for seed " .. seed, function()
      math.randomseed(seed)
      local case, count = random_case(), math.random(2, 5)
      local columns = case.columns
      case.outputs = pick({ 1, 3, 8 })
      local window = columns.taps + (count - 1) * columns.stride
      local taps = math.ceil(window / (count * columns.stride))
      local size = { case.rows.size, taps == 1 and 1 or 7 - taps }
      check(case, count, seed % 2 == 0 and { size = size, is_live = false } or nil)
    end)
  end

  local function choice_for(weight, side)
    local attrs = { strides = 1, dilation = 1, groups = 1 }
    return grouping.choose(cost.describe(weight, { 1, side, side, weight[1] }, attrs))
  end

  it("keeps transformed weights only if its image is large", function()
    assert.is_false(select(2, choice_for({ 64, 64, 3, 3 }, 60)).is_live)
    assert.is_true(select(2, choice_for({ 384, 384, 3, 3 }, 8)).is_live)
  end)

  it("takes results in groups if it has a long window or few channels", function()
    assert.is_true(choice_for({ 8, 8, 3, 31 }, 200) > 1)
    assert.is_true(choice_for({ 4, 1, 7, 7 }, 200) > 1)
    assert.same({ 1 }, { choice_for({ 8, 64, 1, 1 }, 200) })
  end)
end)
