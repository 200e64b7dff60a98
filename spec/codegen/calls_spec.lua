local codegen = require("spec.support.codegen")
local L = require("spec.support.loops")
local random_schedule = require("spec.support.random_schedule")
local tvm = require("tvm")
local ir, nd, te, tir = tvm.ir, tvm.nd, tvm.te, tvm.tir

local function register(name, fn) tvm.register_func("spec." .. name, fn, { override = true }) end

-- The results of formula(A, i) over the values. `how` may give a dtype, a maker and a schedule.
local function mapped(values, formula, how)
  how = how or {}
  local dtype = how.dtype or "int32"
  local A = te.placeholder({ #values }, { name = "A", dtype = dtype })
  local B = te.compute({ #values }, function(i) return formula(A, i) end, { name = "B" })
  local args, b = { A, B }, nd.empty({ #values }, { dtype = B.dtype })
  local make, run = how.make or tvm.build, nil
  if how.schedule then
    local schedule = te.create_schedule(B)
    how.schedule(schedule[B])
    run = make(schedule, args)
  end
  (run or make(args, how.options))(nd.array(values, { dtype = dtype }), b)
  return b:totable()
end

local function build_in_c(args) return tvm.build(args, { target = "c" }) end

local MAKERS = { compiled = tvm.build, ["compiled as C"] = build_in_c, interpreted = tvm.interpret }

for maker, make in pairs(MAKERS) do
  describe("a packed call, " .. maker, function()
    local seen
    local function note(x) return tir.call_packed_as("int32", "spec.note", x) end
    local function notes_of(formula)
      seen = {}
      return mapped({ 5, -6, 7 }, formula, { make = make }), seen
    end

    setup(function()
      register("note", function(x)
        seen[#seen + 1] = x
        return #seen
      end)
    end)

    it("carries each kind of value there and back", function()
      local got
      register("take", function(...)
        got = { ... }
        return 2
      end)
      assert.are.same({ 2.0 }, mapped({ -3 }, function(A, i)
        return tir.call_packed_as("float16", "spec.take", A(i), A(i) / 2, A(i):lt(0), "a %s",
          A(i):astype("uint8"), A(i):astype("bfloat16"))
      end, { make = make }))
      assert.are.same({ -3, -1.5, true, "a %s", 253, -3.0 }, got)
    end)

    it("is neither dropped, merged nor repeated", function()
      assert.are.same({ { 0, 0, 0 }, { 5, -6, 7 } }, { notes_of(function(A, i)
        return note(A(i)) * 0
      end) })
      assert.are.same({ { -1, -1, -1 }, { 0, 0, 0, 0, 0, 0 } }, { notes_of(function()
        return note(0) - note(0)
      end) })
      assert.are.same({ { 1, 4, 9 }, { 0, 1, 2 } }, { notes_of(function(_, i)
        local count = note(i)
        return count * count + (count - count)
      end) })
    end)

    it("is made only in the chosen arm, and once if several choose it", function()
      assert.are.same({ { 2, 0, 4 }, { 5, 7 } }, { notes_of(function(A, i)
        local count = note(A(i))
        return te.if_then_else(A(i):gt(0), count, 0) + te.if_then_else(i:ne(1), count, 0)
      end) })
    end)

    it("is made once for each term of a reduction", function()
      assert.are.same({ { 3, 7, 11 }, { 0, 1, 0, 1, 0, 1 } }, { notes_of(function()
        local k = te.reduce_axis({ 0, 2 })
        return te.sum(note(k), { axis = k })
      end) })
    end)

    it("traces values, and gives the last", function()
      assert.are.same({ { 6, -5, 8 }, { 0, 1, 2 } }, { notes_of(function(A, i)
        return tir.trace({ i, A(i) }, "spec.note") + 1
      end) })
    end)

    it("passes an error on unchanged", function()
      local thrown = {}
      register("throw", function() error(thrown) end)
      local _, caught = pcall(notes_of, function() return tir.call_packed("spec.throw") end)
      assert.are.equal(thrown, caught)
    end)

    it("names a missing function, and a result of the wrong type", function()
      assert.error_matches(function()
        notes_of(function() return tir.call_packed("spec.absent") end)
      end, "no function named 'spec.absent'")
      register("word", function() return "two" end)
      assert.error_matches(function()
        notes_of(function() return tir.call_packed_as("int32", "spec.word") end)
      end, "the result of 'spec.word' must be")
    end)
  end)
end

describe("a packed call in loops", function()
  it("runs on the caller's thread, in order, whatever the schedule", function()
    local values, count = {}, 0
    for i = 1, 20003 do values[i] = i end
    register("count", function()
      count = count + 1
      return count
    end)
    assert.are.same(values, mapped(values, function()
      return tir.call_packed_as("int32", "spec.count")
    end, { schedule = function(stage)
      local outer, inner = stage:split(stage:axes(), 8)
      stage:parallel(outer)
      stage:vectorize(inner)
    end }))
  end)

  it("is made before each trip of a While, and for a value that is not used", function()
    local left = 4
    register("more", function()
      left = left - 1
      return left > 0
    end)
    local B = L.buffer("B", { 1 }, "int32")
    local more = tir.call_packed_as("bool", "spec.more")
    local b = nd.zeros({ 1 }, { dtype = "int32" })
    L.compile(L.func({ B }, L.seq(
      ir.make("While", { condition = more, body = L.store(B, { 0 }, L.load(B, 0) + 1) }),
      L.let(more, function() return L.seq() end))))(b)
    assert.are.same({ 3, -1 }, { b:totable()[1], left })
  end)
end)

describe("a schedule", function()
  local A = te.placeholder({ 8 }, { name = "A" })

  it("may not repeat or drop an impure call", function()
    local T = te.compute({ 8 }, function() return tir.call_extern("int32", "rand") end)
    local B = te.compute({ 8 }, function(i) return T(i) + T(7 - i) end)
    local schedule = te.create_schedule(B)
    assert.error_matches(function() schedule[T]:compute_inline() end, "once for each element")
    assert.error_matches(function() schedule[T]:compute_at(schedule[B], schedule[B]:axes()) end,
      "once for each element")
    assert.are.equal(1, #ir.collect(te.lower(schedule, { B }), "Foreign"))
  end)

  it("makes an impure call once for each term, whatever else it does", function()
    local counts
    register("term", function(i, j, k)
      local key = i * 100 + j * 10 + k
      counts[key] = (counts[key] or 0) + 1
      return key
    end)
    local k = te.reduce_axis({ 0, 6 })
    local T = te.compute({ 3, 7 }, function(i, j)
      return te.sum(tir.call_packed_as("int32", "spec.term", i, j, k), { axis = k })
    end)
    local B = te.compute({ 3, 7 }, function(i, j) return T(i, j) + T(i, 6 - j) end)
    local built = 0
    for seed = 1, 40 do
      math.randomseed(seed)
      local is_accepted, kernel = pcall(tvm.build, (random_schedule({ B })), { B })
      if is_accepted then
        counts, built = {}, built + 1
        local b, calls = nd.empty({ 3, 7 }, { dtype = "int32" }), 0
        kernel(b)
        for _, count in pairs(counts) do calls = calls + (count == 1 and 1 or math.huge) end
        assert.are.same({ 3 * 7 * 6, 2790 }, { calls, b:totable()[3][2] }, "seed " .. seed)
      end
    end
    assert.is_true(built >= 30)
  end)

  it("may not inline a tensor whose address is taken", function()
    local T = te.compute({ 8 }, function(i) return A(i) + 1 end)
    local B = te.compute({ 8 }, function(i)
      return tir.call_pure_extern("int64", "strlen", tir.address_of(T(i)))
    end)
    assert.error_matches(function() te.create_schedule(B)[T]:compute_inline() end,
      "takes its address")
  end)
end)

for _, target in ipairs({ "llvm", "c" }) do
  local options = { target = target }

  describe("a call of a C function on " .. target, function()
    it("passes floats, integers and strings", function()
      assert.are.same({ 2.0, -3.0 }, mapped({ 8, -27 }, function(A, i)
        return tir.call_pure_extern("float32", "cbrtf", A(i))
      end, { dtype = "float32", options = options }))
      assert.are.same({ 45, 170 }, mapped({ -3, -128 }, function(A, i)
        return tir.call_extern("int32", "abs", A(i)) + tir.call_extern("int32", "atoi", "42")
      end, { dtype = "int8", options = options }))
    end)

    it("reads and writes through addresses", function()
      assert.are.same({ 2, 1, 0 }, mapped({ 7, 7, 0 }, function(A, i)
        return tir.call_pure_extern("int64", "strlen", tir.address_of(A(i)))
      end, { dtype = "uint8", options = options }))
      local B, b = L.buffer("B", { 2, 3 }, "uint8"), nd.zeros({ 2, 3 }, { dtype = "uint8" })
      L.compile(L.func({ B }, L.serial(2, function(i)
        local row = tir.address_of(L.load(B, i, 1), "w")
        return ir.make("Evaluate", { value = tir.call_extern("void", "memset", row, i + 4, 2) })
      end)), target)(b)
      assert.are.same({ { 0, 4, 4 }, { 0, 5, 5 } }, b:totable())
    end)

    it("names a symbol that is missing or malformed", function()
      assert.error_matches(function()
        mapped({ 1 }, function() return tir.call_extern("int32", "no_such_function") end,
          { options = options })
      end, "no C function 'no_such_function'")
      assert.error_matches(function() tir.call_extern("int32", "llvm.trap") end, "cannot name")
      assert.error_matches(function() tir.call_extern("int32", "f", {}) end, "argument 1 of 'f'")
      assert.error_matches(function() tir.address_of(tir.const(1)) end, "one element of a tensor")
    end)
  end)
end

describe("a call of an intrinsic", function()
  local function calling(dtype, name, operands, options)
    return mapped({ 1, 65536 }, function(A, i)
      return tir.call_llvm_intrin(dtype, name, operands(A(i)))
    end, { options = options })
  end

  it("is declared from its overloaded types only", function()
    for _, name in ipairs({ "llvm.ctlz", "llvm.ctlz.i32" }) do
      assert.are.same({ 31, 15 }, calling("int32", name, function(x) return x, false end))
    end
    assert.are.same({ 0, 0 }, calling("void", "llvm.prefetch", function(x)
      return tir.address_of(x), tir.const(0, "int32"), tir.const(3, "int32"), tir.const(1, "int32")
    end))
    assert.are.same({ 1, 127 }, calling("int8", "llvm.fptosi.sat", function(x) return x / 1 end))
  end)

  it("takes and gives vectors", function()
    local B, b = L.buffer("B", { 4 }, "int32"), nd.array({ 1, 2, 3, 7 }, { dtype = "int32" })
    local all = codegen.ramp(0, 1, 4)
    local counts = tir.call_llvm_intrin("int32x4", "llvm.ctpop", codegen.load(B, all))
    L.compile(L.func({ B }, codegen.store(B, all, counts + 1)))(b)
    assert.are.same({ 2, 2, 3, 4 }, b:totable())
  end)

  it("refuses an unknown name and a wrong signature", function()
    for message, call in pairs({
      ["no intrinsic 'llvm.nothing'"] = { "int32", "llvm.nothing", function(x) return x end },
      ["no intrinsic 'abs'"] = { "int32", "abs", function(x) return x end },
      ["as float %(i32, i1%)"] = { "float32", "llvm.ctlz", function(x) return x, false end },
      ["as i32 %(i32%)"] = { "int32", "llvm.ctlz", function(x) return x end },
      ["non%-immediate"] = { "int32", "llvm.ctlz", function(x) return x, x:eq(0) end },
    }) do
      assert.error_matches(function() calling(table.unpack(call)) end, message)
    end
  end)

  it("refuses an instruction that the target lacks", function()
    local function twice(x) return x, x end
    local foreign = codegen.on_x86 and "llvm.aarch64.crc32w" or "llvm.x86.bmi.pdep.32"
    assert.error_matches(function() calling("int32", foreign, twice) end, "no instruction for")
    if not codegen.on_x86 then return end
    assert.error_matches(function()
      calling("int32", "llvm.x86.bmi.pdep.32", twice, { target = "llvm -mcpu=x86-64" })
    end, "no instruction for llvm.x86.bmi.pdep.32")
  end)

  it("reaches tir's own by name", function()
    assert.are.equal(3.0, tir.call_intrin("float64", "sqrt", 9).value)
    assert.error_matches(function() tir.call_intrin("float32", "nothing", 1) end, "no intrinsic")
  end)
end)
