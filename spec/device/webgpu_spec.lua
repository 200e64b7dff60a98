-- What only WGSL and WebGPU ask for. The specs of every driver run on WebGPU too.

local codegen = require("spec.support.codegen")
local drivers = require("spec.support.drivers")
local fails = require("spec.support.fails")
local files = require("tvm.runtime.files")
local ir = require("tvm.ir")
local manual = require("spec.support.manual")
local module_bytes = require("spec.support.module_bytes")
local numbers = require("spec.support.numbers")
local Sandbox = require("spec.support.sandbox")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local function binary(kind) return function(a, b) return codegen.binary(kind, a, b) end end

local function call(name, count)
  return function(...) return codegen.call(name, table.unpack({ ... }, 1, count)) end
end

-- The oracle is the CPU's code, which other specs hold to plain Lua.
local function check_against_cpu(columns, formulas, tolerance)
  local expected = codegen.map(columns, formulas, 1, "llvm")
  for position, results in ipairs(codegen.map(columns, formulas, 1, "webgpu")) do
    for row, got in ipairs(results) do
      local right = expected[position][row]
      local is_near = tolerance and math.abs(got / right - 1) < tolerance
      if not numbers.same(right, got) and not is_near then
        error(("formula %d of %s and %s: %s, not %s"):format(position, columns[1]:get(row - 1),
          columns[#columns]:get(row - 1), got, right))
      end
    end
  end
end

drivers.on("webgpu", "WGSL", function(target)
  for _, dtype in ipairs({ "int64", "uint64", "int8", "uint16" }) do
    it(("has %s of any size"):format(dtype), function()
      math.randomseed(1)
      local columns = { {}, {} }
      for row = 1, 2000 do
        for _, column in ipairs(columns) do
          local size = math.random(0) >> math.random(0, 63)
          column[row] = numbers.wrap(dtype, math.random(2) == 1 and size or -size)
        end
        -- A quotient is hardest to estimate next to a whole number.
        if row % 2 == 0 then
          local multiple = columns[1][row] // (columns[2][row] | 1) * columns[2][row]
          columns[1][row] = numbers.wrap(dtype, multiple - math.random(0, 1))
        end
      end
      for i, column in ipairs(columns) do columns[i] = nd.array(column, { dtype = dtype }) end
      local function to_float(a) return a:astype("float32") end
      check_against_cpu(columns, { binary("Div"), binary("FloorMod"), binary("Mul"), binary("Sub"),
        binary("LE"), binary("Max"), call("shift_left", 2), call("shift_right", 2), call("clz", 1),
        call("popcount", 1), to_float, function(a) return (to_float(a) * 1.5):astype(dtype) end })
    end)
  end

  it("keeps the digits of exp and its kin, and what is not finite", function()
    local values = { 0, 0 / 0, math.huge, -math.huge, 1e-30, 3e38 }
    for x = -80, 80, 0.37 do values[#values + 1] = x end
    local largest = te.const(3.4028234663852886e38, "float32")
    check_against_cpu({ nd.array(values) }, { te.exp, te.log, te.tanh, te.sigmoid, te.erf,
      function(a) return te.max(a, 0) end, function(a) return a * 0 end,
      function(a) return te.min(a, largest) end,
      function(a) return te.if_then_else(te.logical_not(a:lt(1)), a - a, 2) end }, 4e-7)
  end)

  it("takes constants that overflow together", function()
    local function constants(kind, dtype, a, b)
      return function() return codegen.binary(kind, te.const(a, dtype), te.const(b, dtype)) end
    end
    check_against_cpu({ nd.zeros({ 1 }) }, { constants("Mul", "float32", 3e38, 3e38),
      constants("Div", "float32", 1, 0), constants("Sub", "uint32", 0, 1),
      constants("Add", "int32", -1 << 31, -1), constants("Mul", "int8", 100, 100) })
  end)

  it("shares words of shared memory among threads, and adds floats there atomically", function()
    local A, B = codegen.buffer("A", "int8", 61), codegen.buffer("B", "float32", 61)
    local bytes = codegen.buffer("bytes", "int8", 61, "shared")
    local total = codegen.buffer("total", "float32", 1, "shared")
    local barrier = ir.make("Barrier", {})
    local run = codegen.compile({ A }, { B }, codegen.loop("blockIdx.x", 1, function()
      return codegen.loop("threadIdx.x", 61, function(t)
        local other = codegen.load(bytes, 60 - t):astype("float32")
        return codegen.allocate(bytes, { codegen.allocate(total, {
          codegen.store(bytes, t, codegen.load(A, t)),
          codegen.store(total, 0, te.const(0, "float32")), barrier,
          ir.make("AtomicAdd", { buffer = total, indices = { t * 0 }, value = other }), barrier,
          codegen.store(B, t, other + codegen.load(total, 0)),
        }) })
      end)
    end), { target = target })
    local values, expected = {}, {}
    for i = 1, 61 do values[i], expected[62 - i] = i - 40, i - 40 - 549 end
    assert.are.same(expected, run(nd.array(values, { dtype = "int8" })):totable())
  end)

  it("refuses an atomic addition of 64 bits, and more buffers than a browser gives", function()
    local count = tvm.script("function(y) for i in parallel(9) do atomic_add(y, 0, 1) end end",
      { target = target })
    fails("an atomic addition of int64", count, nd.zeros({ 1 }, { dtype = "int64" }))
    assert.are.equal(8, tvm.target.portable(target).gpu.max_buffers)
  end)

  it("makes an error of code that WebGPU refuses, and then goes on", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    local A, x = te.placeholder({ 2 }), nd.array({ 1, 2 })
    tvm.build({ A, A + A }, { target = target }):export(sandbox:path("twice.so"))
    local module = module_bytes.bare(files.read(sandbox:path("twice.so")))
    local function edited(right, wrong)
      return tvm.runtime.load_bytes(module_bytes.with_parts(module,
        function(parts) return (parts:gsub(right, wrong)) end))
    end
    fails("WebGPU cannot read its code", edited("@compute", "@commute"), x, x)
    fails("WebGPU cannot build a kernel", edited("binding%(2%)", "binding(9)"), x, x)
    fails("WebGPU cannot submit its work",
      edited("read_write> ([%w_]+): array<f32>;", "read_write>%1:array<f32,9>;"), x, x)
    edited("@compute", "@compute")(x, x)
    assert.are.same({ 2, 4 }, x:totable())
  end)

  it("runs as the manual writes it", function()
    local sandbox = Sandbox.new()
    finally(function() sandbox:remove() end)
    manual.check(sandbox, "docs/webgpu.md")
  end)
end)
