local L = require("spec.support.loops")
local fails = require("spec.support.fails")
local tvm = require("tvm")
local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir

local function rewriting(handlers)
  return tir.pass("mine", function(func) return tir.rewrite(func, handlers) end)
end

local function kind_of(name, kind)
  return rewriting({ For = function(loop) return loop.var.name == name and loop:with(kind) end })
end

local function atomic_add(buffer, row)
  return ir.make("AtomicAdd", { buffer = buffer, indices = { row, 0 }, value = 1.0 })
end

describe("tir.rewrite", function()
  local x, i = L.var("x", "float32"), L.var("i")

  it("calls Lua only for the kinds and families given, children first", function()
    local seen = {}
    local function note(node) table.insert(seen, ir.kind(node)) end
    local shared = x + 1
    local expression = shared * shared
    assert.are.equal(expression, tir.rewrite(expression, { Add = note, Mul = note, For = note }))
    assert.are.same({ "Add", "Mul" }, seen)
    seen = {}
    tir.post_order_visit(expression, { Expr = note, Var = function() return print end })
    assert.are.same({ "FloatImm", "Add", "Mul" }, seen)
  end)

  it("takes numbers for expressions and lists for statements", function()
    local A = L.buffer("A", { 4 })
    local store = L.store(A, { 0 }, x)
    local result = tir.rewrite(L.seq(store, L.store(A, { 1 }, 7)), {
      Var = function() return 2 end,
      Store = function(node) return node.value.value == 2 and { node, node } or {} end,
    })
    L.assert_same(L.seq(L.store(A, { 0 }, 2), L.store(A, { 0 }, 2)), result)
  end)

  it("replaces a buffer where it is bound too", function()
    local A, T = L.buffer("A", { 1 }), L.buffer("T", { 1 })
    local body = L.allocate(T, L.seq(L.store(T, { 0 }, 1), L.store(A, { 0 }, L.load(T, 0))))
    local func = tir.rewrite(L.func({ A }, body),
      { Buffer = function(buffer) return buffer:with({ name = "new" }) end })
    assert.are.same({ "new", "new" }, { func.params[1].name, func.body.buffer.name })
    assert.is_true(tir.analysis.verify_ssa(func))
  end)

  it("refuses what does not fit", function()
    local function giving(value) return { Var = function() return value end } end
    fails("same dtype", tir.rewrite, x + 1, giving(i))
    fails("cannot replace", tir.rewrite, x + 1, giving(L.seq()))
    fails("cannot replace", tir.rewrite, x + 1, giving("x"))
    fails("cannot replace", tir.rewrite, L.var("p", "bool"), giving(false))
    fails("tir.rewrite", tir.rewrite, i + 1, giving(0.5))
    fails("has rank 3", tir.rewrite, L.load(L.buffer("A", { 2, 2 }), 0, 0),
      { Buffer = function() return L.buffer("B", { 2, 2, 2 }) end })
    fails("did you mean 'For'", tir.rewrite, x, { Fro = print })
    fails("must be a function", tir.rewrite, x, { For = 1 })
    fails("not a TeTensor", tir.rewrite, te.placeholder({ 1 }), {})
  end)

  it("hands an error back unchanged", function()
    local problem = {}
    local _, caught = pcall(tir.rewrite, x + 1, { Add = function() error(problem) end })
    assert.is_true(rawequal(problem, caught))
  end)

  it("takes any depth", function()
    local chain, count = x, 0
    for _ = 1, 50000 do chain = chain + x end
    tir.rewrite(chain, { Var = function() return 1 end, Add = function() count = count + 1 end })
    assert.are.equal(50000, count)
  end)
end)

describe("a build with passes", function()
  local n = te.var("n")
  local A = te.placeholder({ n, 4 }, { name = "A" })
  local k = te.reduce_axis({ 0, 4 }, { name = "k" })
  local B = te.compute({ n, 4 }, function(i, j) return A(i, j) * 2 end, { name = "B" })
  local C = te.compute({ n }, function(i) return te.sum(A(i, k), { axis = k }) end, { name = "C" })
  local rows = { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } }
  local doubled = { { 2, 4, 6, 8 }, { 10, 12, 14, 16 } }

  local function build(output, ...)
    return tvm.build(te.create_schedule(output), { A, output }, { passes = { ... } })
  end

  local function run(kernel, input)
    local b = nd.zeros({ 2, 4 })
    kernel(input or nd.array(rows), b)
    return b:totable()
  end

  local function replacing_body(make)
    return tir.pass("mine", function(func)
      return func:with({ body = make(table.unpack(func.params)) })
    end)
  end

  it("runs them in order, on strided tensors too", function()
    local plus_one = rewriting({ Store = function(s) return s:with({ value = s.value + 1 }) end })
    local halved = rewriting({ Store = function(s) return s:with({ value = s.value / 2 }) end })
    local kernel = build(B, plus_one, halved)
    local expected = { { 1.5, 2.5, 3.5, 4.5 }, { 5.5, 6.5, 7.5, 8.5 } }
    assert.are.same(expected, run(kernel))
    local wide = nd.array({ { 1, 2, 3, 4, 0 }, { 5, 6, 7, 8, 0 } })
    assert.are.same(expected, run(kernel, wide:slice(1, 0, 4)))
    assert.is_nil(kernel:get_source("tir"):find("checked_index"))
  end)

  it("takes the built-in passes among them", function()
    local T = tir.transform
    local kernel = build(B, kind_of("j", { kind = "vectorized" }), T.VectorizeLoop(),
      T.StorageFlatten(), T.Simplify(), T.VerifySSA())
    assert.are.same(doubled, run(kernel))
    assert.has_error(function() run(kernel, nd.zeros({ 2, 5 }):slice(1, 0, 4)) end)
  end)

  it("accepts loops that provably do not race", function()
    assert.are.same(doubled, run(build(B, kind_of("i", { kind = "parallel" }))))
    assert.are.same(doubled, run(build(B, kind_of("j", { kind = "vectorized" }))))
    build(C, kind_of("i", { kind = "parallel" }))
    build(B, replacing_body(function(_, b)
      return L.parallel(n, function() return atomic_add(b, 0) end)
    end))
    build(B, replacing_body(function(_, b)
      return L.parallel(n * 4, function(f) return L.store(b, { f // 4, f % 4 }, 1) end)
    end))
  end)

  it("refuses loops that would race", function()
    fails("the parallel loop 'k' may race", build, C, kind_of("k", { kind = "parallel" }))
    fails("the vectorized loop 'k' may race", build, C, kind_of("k", { kind = "vectorized" }))
    for _, body in ipairs({
      function(_, b, i) return L.store(b, { i, 0 }, L.load(b, i + 1, 0)) end,
      function(_, b, i) return L.store(b, { i + 1, 0 }, L.load(b, i, 0)) end,
      function(_, b, i) return L.store(b, { i // 2, 0 }, 1) end,
      function(a, b, i) return L.store(b, { i + L.load(a, i, 0):astype("int64"), 0 }, 1) end,
      function(_, b, i) return L.serial(2, function(j) return L.store(b, { i + j, 0 }, 1) end) end,
    }) do
      fails("pass 'mine' is refused", build, B, replacing_body(function(a, b)
        return L.parallel(n, function(i) return body(a, b, i) end)
      end))
    end
  end)

  it("refuses what is not well formed", function()
    local T, free = L.buffer("T", { 4 }), L.var("free")
    for message, body in pairs({
      ["'free' is used where"] = function(_, b) return L.store(b, { free, 0 }, 1) end,
      ["'T' is used where"] = function()
        return L.seq(L.allocate(T, L.seq()), L.store(T, { 0 }, 1))
      end,
      ["'B' is bound again"] = function(_, b) return L.allocate(b, L.seq()) end,
      ["belongs in a te.compute"] = function(_, b) return L.store(b, { 0, 0 }, A(0, 0)) end,
      ["is a size or an axis"] = function()
        return ir.make("Let", { var = L.size("m"), value = -1, body = L.seq() })
      end,
      ["may use only sizes"] = function()
        return L.serial(4, function(i) return L.allocate(L.buffer("U", { i }), L.seq()) end)
      end,
      ["may not hold its elements"] = function()
        return L.allocate(L.buffer("U", { 4, 4 }):with({ strides = { 1, 1 } }), L.seq())
      end,
      ["may be out of range in some lane"] = function()
        local tile = L.buffer("tile", { 2 }, "float32", "register")
        return L.allocate(tile, L.vectorized(8, function(i)
          return L.when(i:lt(2), L.store(tile, { i }, 1))
        end))
      end,
    }) do
      fails(message, build, B, replacing_body(body))
    end
    fails("must return a PrimFunc, not nil", build, B, tir.pass("mine", function() end))
    fails("make one with tvm.tir.pass", build, B, tir.transform.Simplify)
  end)

  it("checks the accesses that it cannot prove", function()
    for _, body in ipairs({
      function(_, b) return L.store(b, { 1 << 40, 0 }, 1) end,
      function(_, b) return L.store(b, { -1 }, 1) end,
      function(_, b) return atomic_add(b, n) end,
      function(a, b) return L.store(b, { 0, 0 }, L.load(a, L.load(a, 1, 3):astype("int64"), 0)) end,
      function(_, b) return L.vectorized(16, function(i) return L.store(b, { 0, i }, 1) end) end,
      function(_, b) return L.parallel(n + 9, function(i) return L.store(b, { i, 0 }, 1) end) end,
    }) do
      fails("index", run, build(B, replacing_body(body)))
    end
  end)

  it("trusts neither a dropped requirement nor the old right to work in place", function()
    local m = te.var("m")
    local D = te.compute({ m }, function(i) return A(i + 1, 0) end)
    local kernel = build(D, tir.pass("mine", function(f) return f:with({ requirements = {} }) end))
    fails("index", kernel, nd.array(rows), nd.empty({ 2 }))
    local mirrored = rewriting({
      Load = function(load) return L.load(load.buffer, load.indices[1], 3 - load.indices[2]) end,
    })
    local a = nd.array(rows)
    assert.has_error(function() build(B, mirrored)(a, a) end)
  end)
end)

describe("a pass on a tiled product", function()
  it("unrolls its short loops, and adds no check", function()
    local A, B = te.placeholder({ te.var("n"), 4 }), te.placeholder({ 4, 32 })
    local k = te.reduce_axis({ 0, 4 })
    local C = te.compute({ A:dim(0), 32 }, function(i, j)
      return te.sum(A(i, k) * B(k, j), { axis = k })
    end)
    local s = te.create_schedule(C)
    local i, j = s[C]:axes()
    local io, ii = s[C]:split(i, 4, { tail = "peel" })
    local jo, ji = s[C]:split(j, 16)
    s[C]:reorder(io, jo, k, ii, ji):unroll(ii):vectorize(ji):parallel(io)
    local unroll_short = rewriting({
      For = function(loop)
        local trips = tir.constant_value(loop.extent)
        if trips and trips <= 4 then return loop:with({ kind = "unrolled" }) end
      end,
    })
    local kernel = tvm.build(s, { A, B, C }, { passes = { unroll_short } })
    local source = kernel:get_source("tir")
    assert.is_nil(source:find("range(", 1, true) or source:find("checked_index"))
    local a, b = L.whole_numbers({ 7, 4 }), L.whole_numbers({ 4, 32 })
    local c, expected = nd.empty({ 7, 32 }), nd.empty({ 7, 32 })
    kernel(a, b, c)
    tvm.interpret({ A, B, C })(a, b, expected)
    assert.are.same(expected:totable(), c:totable())
  end)
end)

describe("passes on randomly scheduled loops", function()
  it("are not refused when they change only values", function()
    local nudged = rewriting({
      Store = function(store) return store:with({ value = tir.max(store.value, store.value) }) end,
      For = function(loop) return loop:with({}) end,
    })
    local recast = rewriting({ FloatImm = function(constant) return constant.value + 1 end })
    for seed = 1, 40 do
      math.randomseed(seed)
      local case = require("spec.support.random_compute")()
      local schedule = require("spec.support.random_schedule")(case.outputs)
      if pcall(tvm.lower, schedule, case.args) then
        tvm.lower(schedule, case.args, { passes = { nudged, recast } })
      end
    end
  end)
end)

describe("tir.analysis", function()
  local analysis, A = tir.analysis, L.buffer("A", { 4 })

  it("verifies bindings", function()
    local loop = L.serial(4, function(i) return L.store(A, { i }, 0) end)
    assert.is_true(analysis.verify_ssa(L.func({ A }, L.seq(loop, loop))))
    local holds, reason = analysis.verify_ssa(L.func({ A }, loop:with({ body = loop })))
    assert.is_false(holds)
    assert.matches("bound again", reason)
  end)

  it("verifies memory", function()
    local func = L.func({ A }, L.serial(5, function(i) return L.store(A, { i }, 0) end))
    assert.matches("neither proved", select(2, analysis.verify_memory(func)))
    assert.is_true(analysis.verify_memory(tir.transform.InstrumentBoundCheckers()(func)))
  end)

  it("compares expressions without renaming", function()
    local function binding() return L.let(2, function(x) return x * x end) end
    local one = binding()
    assert.is_true(analysis.expr_deep_equal(one, one:with({})))
    assert.is_true(ir.structural_equal(one, binding()))
    assert.is_false(analysis.expr_deep_equal(one, binding()))
  end)
end)

describe("a script", function()
  local text = "function(x) for i in parallel(#x) do x[i] = x[i] + 1 end return #x end"
  local doubling = rewriting({ FloatImm = function(constant) return constant.value * 2 end })

  it("runs the context's passes and its own", function()
    local x = nd.zeros({ 3 })
    local config = { ["tir.add_lower_pass"] = { doubling } }
    local context = tvm.transform.PassContext({ config = config })
    assert.are.equal(3, context:run(tvm.script(text, { passes = { doubling } }), x))
    assert.are.same({ 4, 4, 4 }, x:totable())
  end)
end)

describe("the pass on calls", function()
  it("is seen by the context", function()
    local B = te.compute({ 2 }, function(i) return te.call_pure_extern("int64", "labs", i) end)
    local context = tvm.transform.PassContext()
    context:run(tvm.build, { B })
    assert.matches("SerializeCalls", tostring(context:times()))
  end)
end)

describe("loops that are built as they are", function()
  local A = te.placeholder({ te.var("n") }, { name = "A" })
  local B = te.compute(A.shape, function(i) return A(i) * 2 end, { name = "B" })
  local s = te.create_schedule(B)
  s[B]:parallel(s[B]:axes())
  local func = tvm.lower(s, { A, B })
  local function edited(from, to) return tir.parse((tostring(func):gsub(from, to))) end

  it("run when they were loaded or parsed", function()
    for _, again in ipairs({ ir.load_json(ir.save_json(func)), tir.parse(tostring(func)) }) do
      for _, make in ipairs({ tvm.build, tvm.interpret }) do
        local b = nd.zeros({ 2 })
        make(again)(nd.array({ 1, 2 }), b)
        assert.are.same({ 2, 4 }, b:totable())
      end
    end
  end)

  it("may be parallel over tiles with any tail that does not overlap", function()
    for _, tail in ipairs({ "guard", "mask", "peel" }) do
      local tiled = te.create_schedule(B)
      local outer, inner = tiled[B]:split(B.op.axis[1], 4, { tail = tail })
      tiled[B]:parallel(outer):unroll(inner)
      assert.is_true((tir.analysis.verify_memory(tvm.lower(tiled, { A, B }))))
    end
  end)

  it("are checked", function()
    fails("is refused", tvm.build, edited("B%[i%]", "B[0]"))
    fails("out of range", tvm.build(edited("A%[i%]", "A[i + 1]")), nd.zeros({ 2 }), nd.zeros({ 2 }))
  end)
end)
