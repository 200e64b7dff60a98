-- VTA's simulator, with instructions that are written by hand.

local fails = require("spec.support.fails")
local tvm = require("tvm")
local vta = require("spec.examples.vta.load")

local nd = tvm.nd

local device = setmetatable({}, {
  __index = function(_, name) return tvm.get_global_func("vta." .. name) end,
})

local LANES = { input = 16, weight = 256, accumulator = 16 }

local function random(shape, dtype, seed)
  return nd.random(shape, { dtype = dtype, low = -128, high = 128, seed = seed })
end

-- The tensors that the instructions so far have named.
local regions = {}

local function region(tensor)
  table.insert(regions, tensor)
  return #regions - 1
end

local function run()
  local tensors, args = regions, {}
  regions = {}
  for i, tensor in ipairs(tensors) do
    args[2 * i - 1], args[2 * i] = tensor:data(), #tensor:tobytes()
  end
  device.run(table.unpack(args))
end

local function load(memory, address, tensor)
  device.load(memory, address, region(tensor), 0, 1, tensor.size // LANES[memory], 0, 0, 0, 0, 0, 0)
end

local function store(address, tensor)
  device.store(tensor.dtype, address, region(tensor), 0, 1, tensor.size // 16, 0)
end

-- `trips` steps, each on the next accumulators and inputs.
local function steps(operation, trips, target, source, ...)
  device.micro_op(target, source, 0)
  device.compute(operation, 1, 0, 0, 0, trips, 1, 1, 0, ...)
end

local function token(from, to)
  device.push(from, to)
  device.pop(from, to)
end

local function product(x, w)
  local rows = {}
  for i, row in ipairs(x:totable()) do
    rows[i] = {}
    for j, column in ipairs(w:totable()) do
      rows[i][j] = 0
      for k = 1, 16 do rows[i][j] = rows[i][j] + row[k] * column[k] end
    end
  end
  return rows
end

describe("VTA's simulator", function()
  local x, y = random({ 4, 16 }, "int8", 1), random({ 4, 16 }, "int8", 2)
  local w = random({ 16, 16 }, "int8", 3)
  local first = nd.empty({ 4, 16 }, { dtype = "int32" })
  local second = first:copy()

  before_each(function() device.begin() end)

  -- Two products through the same inputs and accumulators, which takes all four kinds of token.
  local function two_products(left_out)
    local function order(from, to)
      if from .. " " .. to ~= left_out then token(from, to) end
    end
    load("weight", 0, w)
    for round, tensors in ipairs({ { x, first }, { y, second } }) do
      if round == 2 then
        order("compute", "load")
        order("store", "compute")
      end
      load("input", 0, tensors[1])
      order("load", "compute")
      steps("reset", 4, 0, 0)
      steps("gemm", 4, 0, 0)
      order("compute", "store")
      store(0, tensors[2])
    end
    run()
  end

  it("multiplies as plain loops do", function()
    two_products()
    assert.are.same(product(x, w), first:totable())
    assert.are.same(product(y, w), second:totable())
  end)

  it("finds the hazard of each missing token", function()
    for left_out, element in pairs({
      ["load compute"] = "weight 0", ["compute load"] = "input 0",
      ["compute store"] = "accumulator 0", ["store compute"] = "accumulator 0",
    }) do
      local message = fails(element .. ", which instruction", two_products, left_out)
      for module in left_out:gmatch("%a+") do
        assert.matches("hazard.*no token between.* " .. module .. " ", message)
      end
    end
  end)

  it("finds a hazard that the timing hides", function()
    load("input", 0, x)
    steps("reset", 2000, 0, 0)
    steps("gemm", 4, 0, 0)
    fails("hazard: instruction 4 (gemm) reads input 0, which instruction 1 writes", run)
  end)

  it("reports a token that never comes, a cycle of waits, and a spare token", function()
    device.pop("load", "compute")
    steps("reset", 1, 0, 0)
    fails("deadlock: from cycle 0 the compute module waits at instruction 1", run)

    device.pop("compute", "load")
    load("input", 0, x)
    token("load", "compute")
    steps("gemm", 4, 0, 0)
    device.push("compute", "load")
    fails("the load module waits at instruction 1 (load) for a token that the compute", run)

    device.push("store", "compute")
    fails("from the store module to the compute module is left over", run)
    fails("no tokens pass from the load module to the store module", device.push, "load", "store")
  end)

  it("runs the modules side by side, unless a token says otherwise", function()
    local inputs = nd.zeros({ 500, 16 }, { dtype = "int8" })
    local sums = nd.empty({ 50, 16 }, { dtype = "int32" })
    local function cycles(order)
      load("input", 0, inputs)
      order("load", "compute")
      steps("add", 300, 100, 0, 1)
      order("compute", "store")
      store(0, sums)
      return vta.measure(run).cycles
    end
    local loading, storing = 1 + 32 + 500 * 16 // 8, 1 + 32 + 50 * 64 // 8
    local computing = (1 + 32 + 1) + (1 + 300 * 2)
    assert.are.equal(loading + computing + storing, cycles(token))
    assert.are.equal(math.max(loading, computing, storing), cycles(function() end))
  end)

  it("loads rows with padding around them, and stores low bytes", function()
    local source = nd.random({ 3, 4, 16 }, { dtype = "int32", low = -999, high = 999, seed = 4 })
    local out = nd.empty({ 3, 5, 16 }, { dtype = "int8" })
    device.load("accumulator", 7, region(source), 5, 2, 2, 4, 1, 0, 2, 1, 300)
    token("compute", "store")
    store(7, out)
    run()
    for row = 0, 2 do
      for column = 0, 4 do
        local is_inside = row >= 1 and column >= 2 and column < 4
        local value = is_inside and source:get(row, column - 1, 9) or 300
        assert.are.equal((value + 128) % 256 - 128, out:get(row, column, 9))
      end
    end
  end)

  it("has an ALU whose operand is a number or other accumulators", function()
    local a, b = random({ 4, 16 }, "int32", 5), nd.full({ 4, 16 }, -3, { dtype = "int32" })
    for operation, expected in pairs({
      add = function(value) return value - 3 end,
      multiply = function(value) return value * -3 end,
      min = function(value) return math.min(value, -3) end,
      max = function(value) return math.max(value, -3) end,
      shift_right = function(value) return value * 8 end,
    }) do
      load("accumulator", 0, a)
      load("accumulator", 4, a)
      load("accumulator", 8, b)
      steps(operation, 4, 0, 8)
      steps(operation, 4, 4, 0, -3)
      token("compute", "store")
      store(0, first)
      store(4, second)
      run()
      for lane = 0, 15 do
        assert.are.equal(expected(a:get(3, lane)), first:get(3, lane))
        assert.are.equal(expected(a:get(3, lane)), second:get(3, lane))
      end
    end
  end)

  it("loads equal micro-ops once, and again after they were overwritten", function()
    local function clear(count, target)
      for _ = 1, count do device.micro_op(target, 0, 0) end
      device.compute("reset", 1, 0, 0, 0, 1, 0, 0, 0)
    end
    for _, target in ipairs({ 0, 0, 1, 0 }) do clear(3000, target) end
    assert.are.equal(2 * 3000 * 4, vta.measure(run).loaded_bytes)
    for _, target in ipairs({ 0, 1, 2, 0 }) do clear(3000, target) end
    assert.are.equal(4 * 3000 * 4, vta.measure(run).loaded_bytes)
    fails("at most 8192 micro-ops", clear, 8193, 0)
  end)

  it("keeps within its memories and the DRAM", function()
    load("input", 2045, x)
    fails("(load) uses input 2048, but there are 2048", run)
    steps("gemm", 4, 2046, 0)
    fails("(gemm) uses accumulator 2048", run)
    store(2047, first)
    fails("(store) uses accumulator 2048", run)
    fails("argument 3 is 1024, not from 0 to 1023", device.micro_op, 0, 0, 1024)
    local function store_two_rows(offset, stride)
      device.store("int32", 0, region(first), offset, 2, 2, stride)
      run()
    end
    fails("from 1 up to 5 are not within the 4 in DRAM", store_two_rows, 1, 2)
    fails("from -2 up to 2 are not", store_two_rows, 0, -2)
    fails("argument 1 cannot be 'cache'", device.load, "cache")
    fails("argument 3 must be of the type", device.store, "int8", 0, first)
    store(0, first)
    fails("the run is given no region", device.run)
    fails("vta.run: argument 2 must be of the type", device.run, first:data())
  end)

  it("forgets the instructions of a run that was never started", function()
    store(0, first)
    device.begin()
    assert.are.equal(0, vta.measure(run).instructions)
  end)
end)
