local codegen = require("spec.support.codegen")
local ir = require("tvm.ir")
local nd = require("tvm.runtime.nd")
local tir = require("tvm.tir")

local load, store, loop = codegen.load, codegen.store, codegen.loop

local function int64(value) return tir.const(value, "int64") end

local function specify(target)
  local function compile(inputs, outputs, body, threads)
    return codegen.compile(inputs, outputs, body, { target = target, threads = threads })
  end

  it("floor a loop's variable on both sides of zero", function()
    local B = codegen.buffer("B", "int64", 20)
    local body = loop("serial", { -10, 20 }, function(i)
      return store(B, i + 10, (i // 3) * 1000 + (i % 4) * 100 + (i + 10) // 7 + 60 % (i + 11))
    end)
    local expected = {}
    for i = -10, 9 do
      expected[i + 11] = (i // 3) * 1000 + (i % 4) * 100 + (i + 10) // 7 + 60 % (i + 11)
    end
    assert.are.same(expected, compile({}, { B }, body)():totable())
  end)

  it("skip a loop whose extent is zero or negative", function()
    local N, B = codegen.buffer("N", "int64", 1), codegen.buffer("B", "int64", 1)
    local run = compile({ N }, { B }, codegen.seq({
      store(B, 0, int64(0)),
      loop("serial", load(N, 0), function() return store(B, 0, load(B, 0) + 1) end),
    }))
    for extent, trips in pairs({ [3] = 3, [0] = 0, [-2] = 0 }) do
      assert.are.equal(trips, run(nd.array({ extent }, { dtype = "int64" })):item())
    end
  end)

  -- Each size is on the other side of a limit: the stack, or the scratch.
  for _, size in ipairs({ 8, 500, 5000 }) do
    it(("keep nested and neighbouring buffers of %d elements apart"):format(size), function()
      local B = codegen.buffer("B", "int64", 64)
      local function filled(value, statement)
        local T = codegen.buffer("T", "int64", size, "local")
        return codegen.allocate(T, {
          loop("serial", size, function(j) return store(T, j, value + j) end),
          statement(T),
        })
      end
      local function add_to(i, T)
        return loop("serial", size, function(j) return store(B, i, load(B, i) + load(T, j)) end)
      end
      local body = filled(int64(1), function(outer)
        return loop("parallel", 64, function(i)
          return codegen.seq({
            store(B, i, int64(0)),
            filled(i, function(first)
              local second = filled(i * 2, function(T) return add_to(i, T) end)
              return codegen.seq({ second, add_to(i, first) })
            end),
            filled(i * 4, function(T) return add_to(i, T) end),
            add_to(i, outer),
          })
        end)
      end)
      local expected = {}
      for i = 0, 63 do expected[i + 1] = (7 * i + 1) * size + 2 * size * (size - 1) end
      assert.are.same(expected, compile({}, { B }, body, 3)():totable())
    end)
  end

  it("give an inner parallel loop the scalars and buffers around it", function()
    local n = codegen.var("n", "int64", "size")
    local A, B = codegen.buffer("A", "float32", n), codegen.buffer("B", "float32", n * 3)
    local body = loop("serial", 3, function(row)
      local T = codegen.buffer("T", "float32", n, "local")
      local scale = codegen.var("scale", "float32")
      local tasks = loop("parallel", { 5, n }, function(i)
        local U = codegen.buffer("U", "float32", 2000, "local")
        return codegen.allocate(U, {
          loop("parallel", 2000, function(j) return store(U, j, load(T, i - 5) * scale) end),
          store(B, row * n + i - 5, load(U, i * 7 % 2000)),
        })
      end)
      return codegen.allocate(T, {
        loop("serial", n, function(i) return store(T, i, load(A, i) + 1) end),
        ir.make("Let", { var = scale, value = load(A, row), body = tasks }),
      })
    end)
    local values, expected = {}, {}
    for i = 1, 300 do values[i] = i + 0.5 end
    for row = 1, 3 do
      for i = 1, 300 do table.insert(expected, (values[i] + 1) * values[row]) end
    end
    local run = compile({ A }, { B }, body, 3)
    assert.are.same(expected, run(nd.array(values)):totable())
  end)

  it("carry a bad index out of an inner parallel loop", function()
    local I, B = codegen.buffer("I", "int64", 2), codegen.buffer("B", "int64", 4)
    local body = loop("serial", 2, function(row)
      return loop("parallel", 2, function(i)
        local checked = codegen.call("checked_index", load(I, i), int64(9), tir.const(true, "bool"))
        return store(B, row * 2 + i, checked)
      end)
    end)
    local run = compile({ I }, { B }, body, 2)
    assert.error_matches(function() run(nd.array({ 0, 41 }, { dtype = "int64" })) end, "41.*9")
  end)

  it("link many kernels, compiled on several threads", function()
    local B, nests = codegen.buffer("B", "int64", 64), {}
    nests[1] = loop("parallel", 64, function(i) return store(B, i, i) end)
    for step = 1, 20 do
      local function update(i) return store(B, i, load(B, i) * 2 + step) end
      nests[step + 1] = loop("parallel", 64, update)
    end
    local expected = {}
    for i = 0, 63 do
      expected[i + 1] = i
      for step = 1, 20 do expected[i + 1] = expected[i + 1] * 2 + step end
    end
    assert.are.same(expected, compile({}, { B }, codegen.seq(nests))():totable())
  end)

  it("emit a shared expression once", function()
    local A, B = codegen.buffer("A", "float64", 1), codegen.buffer("B", "float64", 1)
    local value = load(A, 0)
    for _ = 1, 100 do value = codegen.binary("Add", value, value) end
    local run = compile({ A }, { B }, store(B, 0, value))
    assert.are.equal(2.0 ^ 100, run(nd.array({ 1 }, { dtype = "float64" })):item())
  end)

  it("emit what operators with special cases share once", function()
    local A, B = codegen.buffer("A", "float64", 2), codegen.buffer("B", "float64", 1)
    local value = load(A, 0)
    for _ = 1, 40 do value = tir.max(load(A, 1), value) + tir.max(load(A, 1), value) end
    local run = compile({ A }, { B }, store(B, 0, value))
    assert.are.equal(2.0 ^ 40, run(nd.array({ 1, 0 }, { dtype = "float64" })):item())
  end)

  it("give a shared expression each value of its variable", function()
    local A, B = codegen.buffer("A", "int64", 2), codegen.buffer("B", "int64", 1)
    local x = codegen.var("x")
    local square = x * x
    local function at(value) return ir.make("Bind", { var = x, value = value, body = square }) end
    local run = compile({ A }, { B }, store(B, 0, at(load(A, 0)) + at(load(A, 1))))
    assert.are.equal(25, run(nd.array({ 3, 4 }, { dtype = "int64" })):item())
  end)

  for _, dtype in ipairs({ "int32", "float32", "float64" }) do
    it("add atomically in " .. dtype, function()
      local B = codegen.buffer("B", dtype, 1)
      local add = ir.make("AtomicAdd",
        { buffer = B, indices = { int64(0) }, value = tir.const(3, dtype) })
      local hint = ir.make("Prefetch", { buffer = B, indices = { int64(1 << 44) }, locality = 3 })
      local body = codegen.seq({
        store(B, 0, tir.const(0, dtype)),
        loop("parallel", 100000, function() return codegen.seq({ hint, add }) end),
      })
      assert.are.equal(300000, compile({}, { B }, body, 3)():item())
    end)
  end
end

for _, target in ipairs({ "llvm", "c" }) do
  describe("statements on " .. target, function() specify(target) end)
end
