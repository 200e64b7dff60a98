-- Tensor intrinsics, against the plain schedule: a C micro-kernel, vector loops and scripts.

local L = require("spec.support.loops")
local fails = require("spec.support.fails")
local shell = require("spec.support.shell")
local tvm = require("tvm")

local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir

local MICRO_KERNEL = [[
  #include <stdint.h>
  static int64_t calls;
  int64_t spec_calls(void) { return __atomic_exchange_n(&calls, 0, __ATOMIC_RELAXED); }
  void spec_reset(float *c, int64_t ldc) {
    for (int i = 0; i < 2; i++) for (int j = 0; j < 4; j++) c[i * ldc + j] = 0;
  }
  void spec_update(float *c, int64_t ldc, const float *a, int64_t lda,
                   const float *b, int64_t ldb) {
    __atomic_add_fetch(&calls, 1, __ATOMIC_RELAXED);
    for (int i = 0; i < 2; i++) for (int j = 0; j < 4; j++) for (int k = 0; k < 3; k++)
      c[i * ldc + j] += a[i * lda + k] * b[k * ldb + j];
  }
]]

local function product(rows, columns, terms, epilogue)
  local A = te.placeholder({ rows, terms }, { name = "A" })
  local B = te.placeholder({ terms, columns }, { name = "B" })
  local k = te.reduce_axis({ 0, terms })
  return te.compute({ rows, columns }, function(i, j)
    local sum = te.sum(A(i, k) * B(k, j), { axis = k })
    return epilogue and epilogue(sum) or sum
  end, { name = "C" }), A, B
end

local function vector(formula, length)
  local x = te.placeholder({ length }, { name = "x" })
  return te.compute({ length }, function(i) return formula(x, i) end, { name = "y" }), x
end

local function doubled(x, i) return x(i) * 2 end

local function assert_agrees(kernel, args, inputs, shape)
  local results = {}
  for i, run in ipairs({ tvm.interpret(args), kernel }) do
    local operands = { table.unpack(inputs) }
    table.insert(operands, nd.full(shape, 77))
    run(table.unpack(operands))
    results[i] = operands[#operands]:totable()
  end
  assert.are.same(results[1], results[2])
end

local function tiled(stage)
  local i, j = stage:axes()
  local rows, columns, row, column = stage:tile(i, j, 2, 4)
  local block, term = stage:split(stage:reduce_axes(), 3)
  stage:reorder(rows, columns, block, row, column, term)
  return row, columns, block
end

describe("a C micro-kernel", function()
  local folder, gemm
  local m, n, terms = te.var("m"), te.var("n"), te.var("terms")
  local C, A, B = product(m, n, terms, function(sum) return te.max(sum, 0) end)
  local a, b = L.whole_numbers({ 5, 7 }), L.whole_numbers({ 7, 9 })

  local function calls_made()
    local count = te.compute({}, function() return te.call_extern("int64", "spec_calls") end)
    local out = nd.empty({}, { dtype = "int64" })
    tvm.build({ count })(out)
    return out:item()
  end

  setup(function()
    folder = shell.new_folder()
    shell.write(folder .. "/micro.c", MICRO_KERNEL)
    shell.run("cc -O2 -shared -fPIC %s -o %s", folder .. "/micro.c", folder .. "/micro.so")
    assert(package.loadlib(folder .. "/micro.so", "*"))
    gemm = te.decl_tensor_intrin(product(2, 4, 3), function(ins, outs)
      local x, y, z = ins[1], ins[2], outs[1]
      local out = tir.address_of(z(0, 0), "w")
      return nil, tir.call_extern("void", "spec_reset", out, z.strides[1]),
        tir.call_extern("void", "spec_update", out, z.strides[1], tir.address_of(x(0, 0)),
          x.strides[1], tir.address_of(y(0, 0)), y.strides[1])
    end)
  end)
  teardown(function() shell.remove(folder) end)

  local layouts = {
    ["as they are"] = function() end,
    ["in aligned local storage"] = function(s, columns)
      local panel = s[s:cache_read(B, "local", C)]
      panel:compute_at(s[C], columns):storage_align(panel:axes(), 8, 5)
    end,
    ["with gaps between elements"] = function(s)
      local panel = s[s:cache_read(B, "local", C)]
      panel:storage_align(select(2, panel:axes()), 3)
    end,
    ["stored transposed"] = function(s)
      local panel = s[s:cache_read(A, "local", C)]
      local i, k = panel:axes()
      panel:reorder_storage(k, i)
    end,
    ["in a sliding window"] = function(s, _, block)
      s[s:cache_read(B, "local", C)]:compute_at(s[C], block):store_root()
    end,
  }
  for name, lay_out in pairs(layouts) do
    it("computes the full tiles, from operands " .. name, function()
      local s = te.create_schedule(C)
      local row, columns, block = tiled(s[C])
      s[C]:tensorize(row, gemm)
      lay_out(s, columns, block)
      assert_agrees(tvm.build(s, { A, B, C }), { A, B, C }, { a, b }, { 5, 9 })
      assert.are.equal(2 * 2 * 2, calls_made())
    end)
  end

  it("gets the strides of arguments with padded rows", function()
    local fixed, left, right = product(4, 8, 6)
    local s, args = te.create_schedule(fixed), { left, right, fixed }
    s[fixed]:tensorize((tiled(s[fixed])), gemm)
    local kernel = tvm.build(s, args)
    local padded = { a:slice(0, 0, 4):slice(1, 1, 7), b:slice(0, 0, 6):slice(1, 0, 8) }
    assert_agrees(kernel, args, padded, { 4, 8 })
    assert.are.equal(8, calls_made())
  end)

  it("is refused at the call, with what differs", function()
    local function refused(message, tensor, prepare)
      local stage = te.create_schedule(tensor)[tensor]
      fails(message, function() stage:tensorize((prepare(stage)), gemm) end)
    end
    local function over(term, reducer)
      local k = te.reduce_axis({ 0, terms })
      return te.compute({ m, n }, function(i, j) return reducer(term(i, j, k), { axis = k }) end)
    end
    refused("'i' has the extent m, but its axis 'i' has 2", C, function(c) return (c:axes()) end)
    refused("1 of them are spatial loops", C, function(c) return select(2, c:axes()) end)
    refused("by the float32 'max', and it by the float32 'sum'",
      over(function(i, j, k) return A(i, k) * B(k, j) end, te.max), tiled)
    refused("write the two alike", over(function(i, j, k) return A(i, k) + B(k, j) end, te.sum),
      tiled)
    refused("at one plain offset", over(function(i, j, k) return A(i, k) * B(j, k) end, te.sum),
      tiled)
  end)

  it("keeps later primitives from spoiling the match", function()
    local s = te.create_schedule(C)
    local row, _, block = tiled(s[C])
    s[C]:tensorize(row, gemm)
    fails("do not match", function() s[C]:reorder(row, block) end)
    fails("'k_outer' is vectorized", function()
      local fixed = product(2, 4, 6)
      local stage = te.create_schedule(fixed)[fixed]
      local first, _, outer = tiled(stage)
      stage:tensorize(first, gemm):vectorize(outer)
    end)
    fails("inside the tensorized loop", function()
      s[s:cache_read(A, "local", C)]:compute_at(s[C], row)
    end)
  end)
end)

describe("an intrinsic of loops", function()
  local function ramp()
    return ir.make("Ramp", { base = tir.convert(0), stride = tir.convert(1), dtype = "int64x4" })
  end
  local bodies = {
    ["a vectorized loop"] = function(x, y)
      return L.vectorized(4, function(i) return L.store(y, { i }, x(i) + x(i)) end)
    end,
    ["an LLVM intrinsic on vectors"] = function(x, y)
      local lanes = ir.make("Load", { buffer = x, indices = { ramp() } })
      local twice = tir.call_llvm_pure_intrin("float32x4", "llvm.fmuladd", lanes, lanes * 0 + 1,
        lanes)
      return ir.make("Store", { buffer = y, indices = { ramp() }, value = twice })
    end,
    ["a store of some lanes only"] = function(x, y)
      local twice = ir.make("Load", { buffer = x, indices = { ramp() } }) * 2
      local all = ir.make("Store", { buffer = y, indices = { ramp() }, value = twice })
      return L.seq(all, all:with({ value = twice + 1, predicate = twice:gt(100) }))
    end,
    ["a script that writes twice"] = function()
      return "function(x, y) for _ in range(2) do for i in range(4) do "
        .. "y[i] = x[i] * (_ + 1) end end end"
    end,
  }
  for name, body in pairs(bodies) do
    it("is " .. name .. ", under each tail", function()
      local twice = te.decl_tensor_intrin(vector(doubled, 4),
        function(ins, outs) return body(ins[1], outs[1]) end)
      local Y, X = vector(doubled, te.var("n"))
      for _, tail in ipairs({ "guard", "mask", "peel", "shift" }) do
        local s = te.create_schedule(Y)
        local outer, inner = s[Y]:split(s[Y]:axes(), 4, { tail = tail })
        s[Y]:parallel(outer):tensorize(inner, twice)
        local kernel = tvm.build(s, { X, Y })
        for _, size in ipairs({ 3, 8, 11 }) do
          assert_agrees(kernel, { X, Y }, { L.whole_numbers({ size }) }, { size })
        end
      end
    end)
  end

  it("needs an update if a reduce loop stands outside", function()
    local whole = te.decl_tensor_intrin(product(2, 4, 3), function()
      return [[function(a, b, c)
        for i in range(2) do for j in range(4) do
          c[i][j] = a[i][0] * b[0][j] + a[i][1] * b[1][j] + a[i][2] * b[2][j]
        end end
      end]]
    end)
    local C, A, B = product(5, 9, 3)
    local s = te.create_schedule(C)
    s[C]:tensorize((tiled(s[C])), whole)
    assert_agrees(tvm.build(s, { A, B, C }), { A, B, C },
      { L.whole_numbers({ 5, 3 }), L.whole_numbers({ 3, 9 }) }, { 5, 9 })
    local long = product(2, 4, 6)
    local stage = te.create_schedule(long)[long]
    fails("it needs an update", function() stage:tensorize((tiled(stage)), whole) end)
  end)

  it("is verified when it is declared", function()
    local function declare(body, length)
      return te.decl_tensor_intrin(vector(doubled, length or 4),
        function(ins, outs) return body(ins[1], outs[1]) end)
    end
    fails("must be positive numbers", declare, nil, te.var("n"))
    fails("must return a body", declare, function() end)
    fails("writes to the input 'x'", declare, function(x) return L.store(x, { 0 }, 1) end)
    fails("its body is refused", declare, function(_, y) return L.store(y, { L.var("i") }, 1) end)
    local Y, X = vector(doubled, 4)
    local s = te.create_schedule(Y)
    s[Y]:tensorize(s[Y]:axes(), declare(function(x, y)
      return L.serial(4, function(i) return L.store(y, { i }, x(i + 1)) end)
    end))
    fails("axis 0 of 'x'", tvm.build(s, { X, Y }), nd.zeros({ 4 }), nd.zeros({ 4 }))
  end)
end)
