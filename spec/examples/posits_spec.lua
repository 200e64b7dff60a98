local Sandbox = require("spec.support.sandbox")
local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local lfs = require("lfs")
local oracle = require("spec.support.posits")
local tvm = require("tvm")

dofile("examples/posits/posit.lua")

local nd, nn, te = tvm.nd, tvm.relay.nn, tvm.te

local function dtype_of(width) return "custom[posit]" .. width end

local function flat(tensor) return tensor:reshape({ tensor.size }):totable() end

local FORMULAS = {
  add = function(a, b) return a + b end,
  subtract = function(a, b) return a - b end,
  multiply = function(a, b) return a * b end,
  divide = function(a, b) return a / b end,
  sqrt = function(a) return te.sqrt(a) end,
  max = function(a, b) return te.max(a, b) end,
  min = function(a, b) return te.min(a, b) end,
  less = function(a, b) return a:lt(b) end,
}

local function apply(formula, dtype, storage, xs, ys, result_storage)
  local A = te.placeholder({ #xs }, { dtype = dtype })
  local B = te.placeholder({ #xs }, { dtype = dtype })
  local C = te.compute({ #xs }, function(i) return formula(A(i), B(i)) end)
  local c = nd.empty({ #xs }, { dtype = C.dtype == "bool" and "bool" or result_storage or storage })
  tvm.build({ A, B, C })(nd.array(xs, { dtype = storage }), nd.array(ys, { dtype = storage }), c)
  return c:totable()
end

local function check_pairs(width, xs, ys, names)
  local posits = oracle(width)
  for name in (names or "add subtract multiply divide sqrt max min less"):gmatch("%S+") do
    for i, found in ipairs(apply(FORMULAS[name], dtype_of(width), "uint" .. width, xs, ys)) do
      local expected = posits[name](xs[i], ys[i])
      if found ~= expected then
        error(("%s(%x, %x) is %s, not %s"):format(name, xs[i], ys[i], found, expected))
      end
    end
  end
end

local function special_and_random_pairs(width, count)
  local posits, xs, ys = oracle(width), {}, {}
  local special = { 0, 1, 2, posits.ONE, posits.ONE + 1, posits.HIGHEST - 1, posits.HIGHEST,
    posits.NAR, posits.LOWEST, 3 * posits.ONE, 2 * posits.NAR - 1 }
  for _, x in ipairs(special) do
    for _, y in ipairs(special) do xs[#xs + 1], ys[#ys + 1] = x, y end
  end
  math.randomseed(width)
  local function draw()
    local bits = math.random(0) >> (64 - width)
    -- Uniform bits would seldom have a long regime, or so few digits that they make a tie.
    if math.random(3) == 1 then bits = bits >> math.random(width - 1) end
    if math.random(3) == 1 then bits = bits & -1 << math.random(width - 3) end
    return math.random(2) == 1 and bits or (bits ~ posits.HIGHEST)
  end
  for _ = 1, count do xs[#xs + 1], ys[#ys + 1] = draw(), draw() end
  return xs, ys
end

describe("the oracle", function()
  it("has the values and the rounding that the standard gives a posit8", function()
    local posits = oracle(8)
    for bits, number in pairs({ [0x40] = 1, [0x41] = 1.125, [0x3F] = 0.9375, [0xC0] = -1,
      [0x7F] = 2 ^ 24, [0x01] = 2 ^ -24, [0x7D] = 2 ^ 18, [0x6C] = 128, [0x6D] = 160 }) do
      assert.are.equal(number, posits.to_number(bits))
    end
    -- Nearer to 2^16, but above 2^17, which is the posit9 between the two.
    assert.are.equal(0x7D, posits.from_number(144179.2))
  end)
end)

describe("posits", function()
  for _, width in ipairs({ 8, 16, 32 }) do
    local posits, dtype, storage = oracle(width), dtype_of(width), "uint" .. width

    it(("of %d bits are rounded correctly"):format(width), function()
      check_pairs(width, special_and_random_pairs(width, 500))
    end)

    it(("of %d bits convert exactly, tie to even and saturate"):format(width), function()
      local xs, wider = special_and_random_pairs(width, 300), oracle(width + 1)
      local numbers = { 1e300, -1e300, 5e-324, -5e-324, -0.0, math.huge, -math.huge, 0 / 0 }
      local function widen(a) return a:astype("float64") end
      for i, found in ipairs(apply(widen, dtype, storage, xs, xs, "float64")) do
        assert.is_true(found == posits.to_number(xs[i]) or xs[i] == posits.NAR and found ~= found)
        local tie = wider.to_number(2 * xs[i] + 1)
        table.move({ tie, tie * (1 + 2 ^ -52), tie * (1 - 2 ^ -53) }, 1, 3, #numbers + 1, numbers)
      end
      local function narrow(a) return a:astype(dtype) end
      for i, found in ipairs(apply(narrow, "float64", "float64", numbers, numbers, storage)) do
        assert.are.equal(posits.from_number(numbers[i]), found)
      end
    end)
  end

  it("of 8 bits are rounded correctly for every pair #heavy", function()
    local xs, ys = {}, {}
    for pair = 0, 65535 do xs[pair + 1], ys[pair + 1] = pair >> 8, pair & 255 end
    check_pairs(8, xs, ys)
  end)

  it("of 16 and 32 bits are rounded correctly for many pairs #heavy", function()
    for _, width in ipairs({ 16, 32 }) do
      check_pairs(width, special_and_random_pairs(width, 10000))
    end
  end)

  it("of 32 bits are right where float64 would round to a false tie", function()
    local posits, STEP = oracle(32), 2 ^ -27
    local function check(name, a, b, in_floats)
      local x, y = posits.from_number(a), posits.from_number(b)
      assert.are_not.equal(posits.from_number(in_floats), posits[name](x, y))
      check_pairs(32, { x }, { y }, name)
    end
    check("multiply", 1 + STEP, 1.5 + STEP, (1 + STEP) * (1.5 + STEP))
    check("multiply", 1 + STEP, 1.5 - 2 * STEP, (1 + STEP) * (1.5 - 2 * STEP))
    check("divide", 1, 2 - STEP, 1 / (2 - STEP))
    check("divide", 2 - STEP, 2 - 2 * STEP, (2 - STEP) / (2 - 2 * STEP))
    check("sqrt", 1 + 3 * STEP, 1, math.sqrt(1 + 3 * STEP))
  end)

  it("saturate in exp, and refuse a width that float64 cannot hold", function()
    local posits = oracle(16)
    local xs = { posits.HIGHEST, posits.LOWEST, posits.NAR, posits.ONE }
    assert.are.same({ posits.HIGHEST, 1, posits.NAR, posits.from_number(math.exp(1)) },
      apply(function(a) return te.exp(a) end, dtype_of(16), "uint16", xs, xs))
    fails("custom[posit]64 has no lowering of 'Add'", apply, FORMULAS.add, dtype_of(64), "uint64",
      xs, xs)
  end)
end)

describe("a network in posits", function()
  local CHANNELS, SIDE, FILTERS, CLASSES = 2, 6, 3, 5
  local function random(shape, seed) return nd.random(shape, { seed = seed, low = -1 }) end
  local filters, bias = random({ FILTERS, CHANNELS, 3, 3 }, 1), random({ FILTERS, 1, 1 }, 2)
  local weights = random({ CLASSES, FILTERS * SIDE * SIDE // 4 }, 3)
  local image = random({ 1, CHANNELS, SIDE, SIDE }, 4)

  local function network(x)
    x = nn.relu(nn.conv2d(x, filters, { padding = 1 }) + bias)
    x = nn.batch_flatten(nn.max_pool2d(x, { pool_size = 2, strides = 2 }))
    return (nn.dense(x, weights) * 0.3):astype("float64")
  end

  local function by_hand(posits)
    local function at(tensor, ...) return posits.from_number(tensor:get(...)) end
    local function activation(filter, y, x)
      local total = 0
      for tap = 0, 9 * CHANNELS - 1 do
        local i, j, channel = tap // CHANNELS // 3, tap // CHANNELS % 3, tap % CHANNELS
        local row, column = y + i - 1, x + j - 1
        local is_inside = math.min(row, column) >= 0 and math.max(row, column) < SIDE
        total = posits.add(total, posits.multiply(is_inside and at(image, 0, channel, row, column)
          or 0, at(filters, filter, channel, i, j)))
      end
      return posits.max(posits.add(total, at(bias, filter, 0, 0)), 0)
    end
    local pooled, half, scores = {}, SIDE // 2, {}
    for place = 0, FILTERS * half * half - 1 do
      pooled[place] = posits.LOWEST
      for corner = 0, 3 do
        pooled[place] = posits.max(pooled[place], activation(place // half // half,
          place // half % half * 2 + corner // 2, place % half * 2 + corner % 2))
      end
    end
    for class = 0, CLASSES - 1 do
      local total = 0
      for place = 0, #pooled do
        total = posits.add(total, posits.multiply(pooled[place], at(weights, class, place)))
      end
      scores[class + 1] = posits.to_number(posits.multiply(total, at(nd.full({}, 0.3))))
    end
    return scores
  end

  local function check(width, target)
    local model = tvm.compile(network,
      { inputs = { { shape = image.shape } }, datatype = dtype_of(width), target = target })
    assert.are.same(by_hand(oracle(width)), flat(model(image)))
    return model
  end

  it("has every bit of plain Lua's", function() check(8) end)

  it("has them at each width, in C, and in an export #heavy", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    check(8, "c")
    check(32)
    check(16):export(sandbox:path("network.so"))
    assert.are.same(by_hand(oracle(16)), flat(tvm.runtime.load(sandbox:path("network.so"))(image)))
  end)

  drivers.each("running", function(kind)
    it("has every bit of plain Lua's", function() check(16, kind) end)
  end)

  it("reads digits nearly as well as in floats #heavy", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    assert.are.equal(0, (sandbox:lua("examples/digits/train.lua", "digits.onnx")))
    local status, out, remarks = sandbox:lua("examples/posits/digits.lua", "digits.onnx")
    assert.are.equal(0, status, remarks)
    for name, least in pairs({ float32 = 980, posit32 = 980, posit16 = 980, posit8 = 950 }) do
      assert.is_true(tonumber(out:match(name .. " +(%d+) of 1000")) >= least, out)
    end
  end)

  it("passes `tvm check` with models from elsewhere #heavy", function()
    local folder = lfs.currentdir() .. "/../shared/models/onnx/"
    if not lfs.attributes(folder) then return pending("there is no ../shared") end
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    local status, out, remarks = sandbox:tvm("check", folder .. "mnist", folder .. "dtln_1",
      "--require", lfs.currentdir() .. "/examples/posits/posit.lua", "--datatype", dtype_of(32),
      "--scaled", "1e-5")
    assert.are.equal(0, status, out .. remarks)
  end)
end)
