-- VTA's passes, on schedules that a user might write.

local fails = require("spec.support.fails")
local tvm = require("tvm")
local vta = require("spec.examples.vta.load")

local convolution = require("vta.convolution")
local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir

local function bytes(name, shape) return te.placeholder(shape, { name = name, dtype = "int8" }) end
local function words(name, shape) return te.placeholder(shape, { name = name, dtype = "int32" }) end

local function build(s, args, ...)
  local passes = { table.unpack(vta.passes) }
  table.move({ ... }, 1, select("#", ...), #passes + 1, passes)
  return tvm.build(s, args, { passes = passes })
end

-- Checks the schedule against the interpreter's plain loops, and gives the counters.
local function check(s, args, size)
  local tensors = {}
  for i, arg in ipairs(args) do
    local shape = {}
    for axis, extent in ipairs(arg.shape) do shape[axis] = math.type(extent) and extent or size end
    tensors[i] = nd.random(shape, { dtype = arg.dtype, low = -128, high = 128, seed = i })
  end
  local counters = vta.measure(build(s, args), table.unpack(tensors))
  local result = tensors[#tensors]:totable()
  tvm.interpret(args)(table.unpack(tensors))
  assert.are.same(tensors[#tensors]:totable(), result)
  assert.is_true(counters.runs > 0)
  return counters
end

-- A dense layer of 32 outputs, which narrows its sums to bytes.
local function dense(rows, how)
  local blocks = how.blocks or 4
  local X, W = bytes("X", { rows, blocks, 16 }), bytes("W", { 2, blocks, 16, 16 })
  local block, k = te.reduce_axis({ 0, blocks }, { name = "block" }), te.reduce_axis({ 0, 16 })
  local Y = te.compute({ rows, 2, 16 }, function(row, output, lane)
    local term = X(row, block, k):astype("int32") * W(output, block, lane, k):astype("int32")
    return te.max(te.min(te.sum(term, { axis = { block, k } }) >> 9, 127), -128):astype("int8")
  end, { name = "Y" })
  local s = te.create_schedule(Y)
  local inputs, weights = s[s:cache_read(X, "local", Y)], s[s:cache_read(W, "local", Y)]
  local row, output, lane = s[Y]:axes()
  local tile, tile_row = s[Y]:split(row, how.rows or 4, { tail = how.tail })
  s[Y]:reorder(tile, block, tile_row, output, lane, k):tensorize(lane, vta.gemm)
  if how.is_parallel then s[Y]:parallel(tile) end
  if how.threads_sum then block = vta.virtual_threads(s[Y], block, 2) end
  vta.virtual_threads(s[Y], tile, how.threads or 1)
  vta.set_scope(inputs, how.input_scope or "input"):compute_at(s[Y], block)
  vta.set_scope(weights, "weight")
  if not how.keeps_weights then weights:compute_at(s[Y], block) end
  return s, { X, W, Y }
end

-- The formula of two tensors, a tile at a time.
local function elementwise(formula, size, threads)
  local A, B = words("A", { size }), words("B", { size })
  local C = te.compute({ size }, function(i) return formula(A(i), B(i)) end, { name = "C" })
  local s = te.create_schedule(C)
  local tile = vta.virtual_threads(s[C], s[C]:split(s[C]:axes(), 32), threads or 1)
  for _, input in ipairs({ A, B }) do
    vta.set_scope(s[s:cache_read(input, "local", C)], "accumulator"):compute_at(s[C], tile)
  end
  return s, { A, B, C }
end

local function tokens_of(s, args)
  local channels = {}
  for _, call in ipairs(ir.collect(tvm.lower(s, args, { passes = vta.passes }), "Foreign")) do
    if call.callee == "vta.push" then
      channels[call.args[1].text .. " " .. call.args[2].text] = true
    end
  end
  return channels
end

describe("VTA's passes", function()
  it("run a dense layer and its epilogue on the chip", function()
    local counters = check(dense(8, {}))
    assert.are.equal(8 * 2 * 4, counters.gemm_steps)
    assert.are.equal(8 * 2 * 3, counters.alu_steps)
    assert.are.equal(8 * 32, counters.stored_bytes)
  end)

  it("take partial tiles, and open sizes", function()
    for _, tail in ipairs({ "guard", "peel", "shift" }) do check(dense(7, { tail = tail })) end
    local s, args = dense(te.var("n"), {})
    check(s, args, 9)
  end)

  it("overlap loads with other threads' steps, with the same tiles and the same work", function()
    local function counters(threads)
      return check(dense(48, { rows = 24, blocks = 16, threads = threads }))
    end
    local one, two = counters(1), counters(2)
    assert.are.equal(one.gemm_steps, two.gemm_steps)
    assert.is_true(two.load_cycles >= one.load_cycles)
    assert.is_true(one.cycles > one.load_cycles + one.gemm_steps)
    assert.is_true(one.cycles - two.cycles > one.gemm_steps // 2, two.cycles .. " " .. one.cycles)
    check(dense(12, { threads = 3 }))
  end)

  it("let threads share what was loaded outside them", function()
    local counters = check(dense(16, { threads = 2, keeps_weights = true }))
    assert.are.equal(1, counters.runs)
    assert.is_true(counters.loaded_bytes < 2 * 8 * 256)
  end)

  it("compute formulas on the ALU, and keep the operands that are needed again", function()
    for _, formula in ipairs({
      function(a, b) return a + b end,
      function(a, b) return (a - b) * a + b end,
      function(a, b) return te.max(a * b, a + 3) - te.min(b << 2, 7 - a) end,
      function(a, b)
        local shared = a * b
        return ((shared >> 3) + shared * shared):astype("int8")
      end,
    }) do
      check(elementwise(formula, 128, 2))
    end
    assert.are.equal(8, check(elementwise(function(a, b) return a + b end, 128)).alu_steps)
  end)

  it("keep a stage in the accumulators, and leave other stages to the CPU", function()
    local A = words("A", { 4, 16 })
    local before = te.compute(A.shape, function(i, j) return A(3 - i, j) // 3 end)
    local kept = te.compute(A.shape, function(i, j) return before(i, j) + 1 end)
    local stored = te.compute(A.shape, function(i, j) return kept(i, j) * kept(0, j) end)
    local after = te.compute(A.shape, function(i, j) return stored(i, 15 - j) % 7 end)
    local s = te.create_schedule(after)
    vta.set_scope(s[s:cache_read(before, "local", kept)], "accumulator")
    vta.set_scope(s[kept], "accumulator")
    check(s, { A, after })
  end)

  it("end a run before what it stored is loaded again", function()
    local A = words("A", { 64 })
    local B = te.compute(A.shape, function(i) return A(i) + 1 end)
    local C = te.compute(A.shape, function(i) return B(i) * 2 end)
    local s = te.create_schedule(C)
    vta.set_scope(s[s:cache_read(A, "local", B)], "accumulator")
    vta.set_scope(s[s:cache_read(B, "local", C)], "accumulator")
    assert.is_true(check(s, { A, C }).runs > 1)
  end)

  it("end a run before the CPU reads an index that it stored", function()
    local I, A = words("I", { 16 }), words("A", { 4, 16 })
    local J = te.compute({ 16 }, function(i) return te.max(te.min(I(i), 3), 2) end)
    local row = te.compute({ 16 }, function(lane) return A(J(0), lane) end)
    local B = te.compute({ 16 }, function(lane) return row(lane) + 1 end)
    local s = te.create_schedule(B)
    vta.set_scope(s[s:cache_read(I, "local", J)], "accumulator")
    vta.set_scope(s[row], "accumulator")
    assert.is_true(check(s, { I, A, J, B }).runs > 1)
  end)

  it("reduce on the ALU, in any order of the loops outside the lanes", function()
    local function pool(reducer, order)
      local A, k = words("A", { 4, 6, 16 }), te.reduce_axis({ 0, 6 })
      local pooled = te.compute({ 4, 16 }, function(i, lane)
        return reducer(A(i, k, lane) * 3 - A(0, k, lane), { axis = k })
      end)
      local B = te.compute(pooled.shape, function(i, lane) return pooled(i, lane) + 1 end)
      local s = te.create_schedule(B)
      local cache = vta.set_scope(s[s:cache_read(A, "local", pooled)], "accumulator")
      local i, lane = s[pooled]:axes()
      local outer, inner = s[pooled]:split(k, 3)
      if order == "whole" then s[pooled]:reorder(i, outer, inner, lane) end
      if order == "in parts" then
        s[pooled]:reorder(outer, i, inner, lane)
        cache:compute_at(s[pooled], outer)
      end
      vta.set_scope(s[pooled], "accumulator")
      return s, { A, B }
    end
    for _, reducer in ipairs({ te.sum, te.max, te.min }) do
      for _, order in ipairs({ "whole", "in parts" }) do check(pool(reducer, order)) end
    end
    fails("must run along the last axis", build, pool(te.sum))
    local compound = te.comm_reducer(function(a, b) return a + b + a * b end,
      function(dtype) return te.const(0, dtype) end)
    fails("the ALU cannot compute the reduction", build, pool(compound, "whole"))
  end)

  it("refuse a strided view in DRAM", function()
    local A = words("A", { 2, 16 })
    local B = A + 1
    local s = te.create_schedule(B)
    vta.set_scope(s[s:cache_read(A, "local", B)], "accumulator")
    local function zeros(width) return nd.zeros({ 2, width }, { dtype = "int32" }) end
    fails("give it a compact copy", build(s, { A, B }), zeros(32):slice(1, 0, 16), zeros(16))
  end)

  it("pass tokens only where two modules share a buffer", function()
    local function add(a, b) return a + b end
    assert.are.same({ ["compute store"] = true }, tokens_of(elementwise(add, 32)))
    assert.are.same({ ["compute store"] = true, ["store compute"] = true },
      tokens_of(elementwise(add, 64)))
    assert.are.same({ ["compute store"] = true, ["load compute"] = true, ["compute load"] = true },
      tokens_of(dense(4, {})))
  end)

  it("place no token that could be left out", function()
    local s, args = dense(16, { threads = 2 })
    local function run_without(from, to, ...)
      local is_dropped = {}
      for _, name in ipairs({ ... }) do is_dropped[name] = true end
      local drop = tir.pass("drop", function(func)
        return tir.rewrite(func, { Evaluate = function(statement)
          local call = statement.value
          return is_dropped[call.callee] and call.args[1].text == from and call.args[2].text == to
            and {}
        end })
      end)
      local function empty(tensor) return nd.zeros(tensor.shape, { dtype = "int8" }) end
      build(s, args, drop)(empty(args[1]), empty(args[2]), empty(args[3]))
    end
    local channels = "load compute, compute load, compute store, store compute"
    for from, to in channels:gmatch("(%a+) (%a+)") do
      fails("vta: hazard", run_without, from, to, "vta.push", "vta.pop")
      fails("vta: deadlock", run_without, from, to, "vta.push")
    end
  end)

  local function check_convolution(seed)
    math.randomseed(seed)
    local tile = { threads = math.random(3), inputs = math.random(2), outputs = math.random(2),
      rows = math.random(2), columns = math.random(3),
      threaded = ({ "outputs", "rows", "columns" })[math.random(3)] }
    local function whole(axis)
      return tile[axis] * math.random(2) * (axis == tile.threaded and tile.threads or 1)
    end
    local function window(axis)
      local taps = math.random(3)
      return { count = whole(axis), size = math.random(2, 6), taps = taps, stride = math.random(2),
        dilation = math.random(2), before = math.random(0, taps - 1) }
    end
    local s, args = convolution({ inputs = whole("inputs"), outputs = whole("outputs"),
      rows = window("rows"), columns = window("columns"), padding = math.random(-128, 127) }, tile)
    assert.are.equal(2, check(s, args, 2).runs, seed)
  end

  it("order a convolution of any tiles, on any threads", function()
    for seed = 1, 2 do check_convolution(seed) end
  end)

  it("do so in many more cases #heavy", function()
    for seed = 3, tonumber(os.getenv("TVM_FUZZ_SEEDS")) or 30 do check_convolution(seed) end
  end)

  it("refuse what the accelerator cannot do", function()
    fails("the input memory would need 4096 elements", build, dense(4096, { rows = 4096 }))
    fails('give it the scope "input"', build, dense(16, { rows = 16, input_scope = "weight" }))
    fails("the accumulator memory holds int32", build, dense(4, { input_scope = "accumulator" }))
    fails("need a loop whose extent they divide", build, dense(12, { threads = 2 }))
    fails("need a loop whose extent they divide", build, dense(4, { threads = 2 }))
    fails("uses the chip, so it cannot be parallel", build, dense(8, { is_parallel = true }))
    fails("it has a partial tile", build, dense(7, { threads = 2, tail = "peel" }))
    fails("would all write 'Y_tile'", build, dense(4, { threads_sum = true }))
    fails("the ALU cannot compute", build, elementwise(function(a, b) return a // b end, 32))
    fails("whole elements of 16", build, elementwise(function(a, b) return a + b end, 40))
    fails('a scope is "input"', dense, 4, { input_scope = "cache" })
  end)
end)
