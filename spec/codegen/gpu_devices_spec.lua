-- What device code must mean, on each driver. `make stress` adds every operator, cast and access.

local codegen = require("spec.support.codegen")
local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local ir = require("tvm.ir")
local numbers = require("spec.support.numbers")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te
local load, store = codegen.load, codegen.store

local NAN = 0 / 0

local function check_pairs(target, dtype, values, cases)
  local lefts, rights, formulas = {}, {}, {}
  for _, a in ipairs(values) do
    for _, b in ipairs(values) do lefts[#lefts + 1], rights[#rights + 1] = a, b end
  end
  for position, case in ipairs(cases) do formulas[position] = case[1] end
  local columns = { codegen.column(lefts, dtype, 1), codegen.column(rights, dtype, 1) }
  lefts, rights = columns[1]:totable(), columns[2]:totable()
  for position, results in ipairs(codegen.map(columns, formulas, 1, target)) do
    for row, got in ipairs(results) do
      local expected = cases[position][2](lefts[row], rights[row])
      assert(numbers.same(expected, got), ("case %d of %s and %s: expected %s, got %s"):format(
        position, lefts[row], rights[row], expected, got))
    end
  end
end

local function binary(kind) return function(a, b) return codegen.binary(kind, a, b) end end

drivers.each("device code", function(target)
  for _, dtype in ipairs({ "int8", "int32", "int64" }) do
    it("floors, wraps and divides by zero in " .. dtype, function()
      local lowest, highest = numbers.limits(dtype)
      local function wrap(value) return numbers.wrap(dtype, value) end
      check_pairs(target, dtype, { 0, 1, -1, 7, -7, 3, lowest, highest }, {
        { binary("FloorDiv"), function(a, b) return b == 0 and 0 or wrap(a // b) end },
        { binary("FloorMod"), function(a, b) return b == 0 and 0 or a % b end },
        { binary("Mul"), function(a, b) return wrap(a * b) end },
        { function(a, b) return codegen.binary("LT", a, codegen.binary("Add", a, b)) end,
          function(a, b) return a < wrap(a + b) end },
      })
    end)
  end

  it("compares a widened int32 with a constant", function()
    local function widened(kind, constant)
      constant = te.const(constant, "int64")
      return function(a) return codegen.binary(kind, a:astype("int64"), constant) end
    end
    check_pairs(target, "int32", { 0, -5, 7, -1 << 31 }, {
      { widened("LT", 0), function(a) return a < 0 end },
      { widened("LE", 1 << 31), function() return true end },
      { widened("EQ", 7), function(a) return a == 7 end },
    })
  end)

  it("keeps NaN, and takes the exact remainder of floats", function()
    check_pairs(target, "float32", { 0, -2.5, 0.1, 7, 3e38, -1e-30, math.huge, NAN }, {
      { binary("Max"), function(a, b) return (a ~= a or b ~= b) and NAN or math.max(a, b) end },
      { binary("NE"), function(a, b) return a ~= b end },
      codegen.has_float64(target) and { binary("Mod"), math.fmod } or nil,
    })
  end)

  it("computes log1p and expm1 without float64", function()
    local values = { 0, 1e-30, math.huge, -1, -1 / 0, NAN, 88, -20, 1e30 }
    for exponent = -30, 3, 0.37 do
      table.move({ 2 ^ exponent, -2 ^ exponent }, 1, 2, #values + 1, values)
    end
    local function series(x, ratio)
      local term, sum = x, 0
      for n = 1, 9 do term, sum = term * x * ratio(n), sum + term end
      return sum
    end
    local oracles = {
      function(x)
        return math.abs(x) < 0.01 and series(x, function(n) return -n / (n + 1) end)
          or math.log(1 + x)
      end,
      function(x)
        return math.abs(x) < 0.01 and series(x, function(n) return 1 / (n + 1) end)
          or math.exp(x) - 1
      end,
    }
    local column = nd.array(values)
    local results = codegen.map({ column }, { te.log1p, te.expm1 }, 1,
      target .. " -supports_float64=0")
    for position, oracle in ipairs(oracles) do
      for row, x in ipairs(column:totable()) do
        local expected, got = oracle(x), results[position][row]
        assert(numbers.same(expected, got) or math.abs(got / expected - 1) < 1e-6,
          ("function %d of %s: expected %s, got %s"):format(position, x, expected, got))
      end
    end
  end)

  it("does not let the driver undo a rounding", function()
    local big = te.const(2 ^ 23, "float32")
    local function rounded(a) return codegen.binary("Sub", codegen.binary("Add", a, big), big) end
    assert.are.same({ { 1, 3 } }, codegen.map({ nd.array({ 1.25, 2.75 }) }, { rounded }, 1, target))
  end)

  for _, dtype in ipairs({ "int8", "uint8", "float16", "int32", "float32" }) do
    it("keeps the order of gathered lanes in " .. dtype, function()
      local A = te.placeholder({ 4, 2 }, { dtype = dtype })
      local B = te.compute({ 4, 4 }, function(j, k)
        return te.if_then_else(te.all(j:ge(1), j:lt(3)), A(k, j - 1), te.const(0, dtype))
      end)
      local s = te.create_schedule(B)
      local j, k = s[B]:axes()
      s[B]:bind(j, te.thread_axis("threadIdx.x")):vectorize(k)
      local b = nd.empty({ 4, 4 }, { dtype = dtype })
      tvm.build(s, { A, B }, { target = target })(
        nd.array({ { 0, 1 }, { 2, 3 }, { 4, 5 }, { 6, 7 } }, { dtype = dtype }), b)
      assert.are.same({ { 0, 0, 0, 0 }, { 0, 2, 4, 6 }, { 1, 3, 5, 7 }, { 0, 0, 0, 0 } },
        b:totable())
    end)
  end

  it("takes scalars of any dtype, and names that its language reserves", function()
    local scalars, sum = {}, te.const(0, "float32")
    local widest = codegen.has_float64(target) and "float64" or "int64"
    for position, dtype in ipairs({ "float32", "int8", "bool", "float16", widest }) do
      local name = ({ "gl", "gl_Position", "failure", "*/ __kernel", "first_x" })[position]
      scalars[position] = te.var(name, { dtype = dtype })
      sum = sum + scalars[position]:astype("float32")
    end
    local total, result = te.compute({ 1 }, function() return sum end), nd.empty({ 1 })
    tvm.build({ total, table.unpack(scalars) }, { target = target })(result, 0.5, -3, true, 16, 64)
    assert.are.equal(78.5, result:item())
  end)

  for _, rows in ipairs({ 5, te.var("rows") }) do
    it(("reports a bad index among %s from a kernel with barriers"):format(rows), function()
      local A, I = te.placeholder({ rows }), te.placeholder({ 2, 64 }, { dtype = "int64" })
      local k = te.reduce_axis({ 0, 64 })
      local B = te.compute({ 2 }, function(i) return te.sum(A(I(i, k)), { axis = k }) end)
      local s = te.create_schedule(B)
      s[B]:bind(s[B]:axes(), te.thread_axis("blockIdx.x")):bind(k, te.thread_axis("threadIdx.x"))
      local sum = tvm.build(s, { A, I, B }, { target = target })
      local a, b = nd.full({ 5 }, 2), nd.empty({ 2 })
      local indices = nd.full({ 2, 64 }, 4, { dtype = "int64" })
      indices:set(1, 17, -1 << 40)
      fails(tostring(-1 << 40), sum, a, indices, b)
      indices:set(1, 17, 0)
      sum(a, indices, b)
      assert.are.same({ 128, 128 }, b:totable())
    end)
  end

  for _, dtype in ipairs({ "int32", "uint32", "float32" }) do
    it("adds atomically in " .. dtype, function()
      local B = codegen.buffer("B", dtype, 2)
      local run = codegen.compile({}, { B }, codegen.seq({
        store(B, codegen.ramp(0, 1, 2), codegen.splat(te.const(0, dtype), 2)),
        codegen.loop("parallel", 600, function(i)
          return ir.make("AtomicAdd",
            { buffer = B, indices = { i % 2 }, value = (i % 2 + 1):astype(dtype) })
        end),
      }), { target = target })
      assert.are.same({ 300, 600 }, run():totable())
    end)
  end

  it("never gives the result of a loop that the driver has cut short", function()
    local sum = tvm.script([[function(x)
      local total = 0
      for i in range(#x) do total = total + x[i] end
      return total
    end]], { target = target })
    assert.are.equal(60000, sum(nd.full({ 60000 }, 1)))
    local long = nd.full({ 70000 }, 1)
    local sandbox = require("spec.support.sandbox").new()
    finally(function() sandbox:remove() end)
    sum:specialize(long):export(sandbox:path("sum.so"))
    for _, kernel in ipairs({ sum, tvm.runtime.load(sandbox:path("sum.so")) }) do
      if tvm.target.create(target).gpu.max_trips > 0 then
        fails("65535 trips", kernel, long)
      else
        assert.are.equal(70000, kernel(long))
      end
    end
  end)

  it("takes an access that is never made, at a constant place outside its buffer", function()
    local A, B = codegen.buffer("A", "int32", 3), codegen.buffer("B", "int32", 2)
    local places = codegen.ramp(-1, 1, 2)
    local is_on = codegen.binary("LE", codegen.splat(load(A, 0):astype("int64"), 2), places)
    local run = codegen.compile({ A }, { B }, store(B, codegen.ramp(0, 1, 2),
      load(A, codegen.ramp(-1, 2, 2), is_on)), { target = target })
    assert.are.same({ 0, 8 }, run(nd.array({ 0, 8, 9 }, { dtype = "int32" })):totable())
  end)
end)
