local fails = require("spec.support.fails")
local probe = require("spec.support.probe")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

describe("a kernel", function()
  local n, m = te.var("n"), te.var("m")
  local A, B = te.placeholder({ n, m }, { name = "A" }), te.placeholder({ m }, { name = "B" })
  local alpha = te.var("alpha", { dtype = "float32" })
  local C = te.compute({ n, m }, function(i, j) return A(i, j) * alpha + B(j) end, { name = "C" })
  local scale, a, b, c

  setup(function() scale = tvm.build({ A, B, alpha, C }, { name = "scale" }) end)
  before_each(function()
    a, b, c = nd.array({ { 1, 2, 3 }, { 4, 5, 6 } }), nd.array({ 10, 20, 30 }), nd.zeros({ 2, 3 })
  end)

  local expected = { { 12, 24, 36 }, { 18, 30, 42 } }

  local function refuses(message, ...)
    local args = table.pack(...)
    for _ = 1, 2 do
      assert.error_matches(function() scale(table.unpack(args, 1, args.n)) end, message, nil, true)
    end
    scale(a, b, 2, c)
    assert.are.same(expected, c:totable())
  end

  it("is built with or without a schedule, or interpreted", function()
    local args = { A, B, alpha, C }
    local schedule = te.create_schedule(C)
    for _, run in ipairs({
      scale, tvm.build(schedule, args), tvm.interpret(args), tvm.interpret(schedule, args),
    }) do
      local result = nd.zeros({ 2, 3 })
      run(a, b, 2, result)
      assert.are.same(expected, result:totable())
    end
  end)

  it("takes a new scalar in each call", function()
    for _, factor in ipairs({ 0.5, -1, 3 }) do
      scale(a, b, factor, c)
      assert.are.equal(6 * factor + 30, c:get(1, 2))
    end
  end)

  it("checks a new tensor that has the address of a freed one", function()
    local X = te.placeholder({ 3 }, { name = "X" })
    local copy = tvm.build({ X, te.compute({ 3 }, function(i) return X(i) end) })
    for _ = 1, 20 do
      local right = nd.zeros({ 3 })
      copy(right, b)
      right:free()
      fails("must have shape", copy, nd.zeros({ 2 }), b)
      copy(nd.zeros({ 3 }), b)
      fails("must have dtype", copy, nd.zeros({ 3 }, { dtype = "int32" }), b)
    end
  end)

  it("is a packed function to C, which takes tensors or DLTensors", function()
    for _, call in ipairs({ probe.call, probe.lend }) do
      local wide = nd.zeros({ 2, 5 })
      for _, result in ipairs({ nd.zeros({ 2, 3 }), wide:slice(1, 1, 4) }) do
        call(scale, a, b, 2, result)
        assert.are.same(expected, result:totable())
      end
      fails("scale: takes 4 arguments", call, scale, a, b)
      fails("must be a tensor", call, scale, "a", b, 2, c)
      fails("must have shape", call, scale, a, b, 2, wide)
    end
  end)

  it("is called by a registered name, from any thread, until that is overridden", function()
    tvm.register_func("spec.scale", scale, { override = true })
    probe.call_named("spec.scale", a, b, 2, c)
    assert.are.same(expected, c:totable())
    assert.is_true(probe.call_named_on_thread("spec.scale", a, b, 3, c))
    assert.are.equal(48, c:get(1, 2))
    tvm.register_func("spec.scale", print, { override = true })
    assert.is_false(probe.call_named_on_thread("spec.scale", a, b, 3, c))
  end)

  it("serves te.extern by a registered name", function()
    local X = te.placeholder({ n }, { name = "X" })
    local twice = te.compute({ n }, function(i) return X(i) * 2 end)
    tvm.register_func("spec.twice", tvm.build({ X, twice }), { override = true })
    collectgarbage()
    local result = nd.zeros({ 3 })
    tvm.build({ X, te.extern({ n }, { X }, "spec.twice") })(b, result)
    assert.are.same({ 20, 40, 60 }, result:totable())
  end)

  it("takes empty tensors", function()
    scale(nd.empty({ 0, 3 }), b, 2, nd.empty({ 0, 3 }))
    scale(nd.empty({ 2, 0 }), nd.empty({ 0 }), 2, nd.empty({ 2, 0 }))
  end)

  it("takes rank 0, and an output that is not last", function()
    local X = te.placeholder({}, { name = "X" })
    local y = nd.zeros({})
    tvm.build({ te.compute({}, function() return X() + 1 end), X })(y, nd.full({}, 2.5))
    assert.are.equal(3.5, y:item())
  end)

  it("makes no garbage", function()
    collectgarbage("stop")
    finally(function() collectgarbage("restart") end)
    scale(a, b, 2, c)
    local before = collectgarbage("count")
    for _ = 1, 1000 do scale(a, b, 2, c) end
    local after = collectgarbage("count")
    assert.are.equal(before, after)
  end)

  it("refuses the wrong number or kind of arguments", function()
    refuses("scale: takes 4 arguments (A, B, alpha, C), got 3", a, b, c)
    refuses("got 5", a, b, 2, c, c)
    refuses("argument 2 ('B') must be a tensor, got nil", a, nil, 2, c)
    refuses("argument 1 ('A') must be a tensor, got a TeTensor", A, b, 2, c)
    refuses("argument 3 ('alpha') must be a number, got a string", a, b, "2", c)
    refuses("argument 3 ('alpha') must be a scalar of dtype float32", a, b, true, c)
    local freed = nd.zeros({ 3 })
    freed:free()
    refuses("got a freed Tensor", a, freed, 2, c)
  end)

  it("refuses the wrong dtype or shape", function()
    refuses("('B') must have dtype float32, got int32",
      a, nd.zeros({ 3 }, { dtype = "int32" }), 2, c)
    refuses("('A') must have shape { n, m }, got { 3 }", b, b, 2, c)
    refuses("('B') must have shape { m }, got { 4 }; m is 3, from axis 1 of argument 1 ('A')",
      a, nd.zeros({ 4 }), 2, c)
  end)

  it("works in place, but refuses any other overlap", function()
    local rows = nd.zeros({ 3, 3 })
    refuses("argument 4 ('C') is written, but overlaps argument 1 ('A')",
      rows:slice(0, 0, 2), b, 2, rows:slice(0, 1, 3))
    refuses("overlaps argument 2 ('B')", a, nd.wrap(c:data(), { 3 }, { owner = c }), 2, c)
    refuses("its elements overlap each other",
      a, b, 2, nd.wrap(c:data(), { 2, 3 }, { strides = { 0, 1 }, owner = c }))
    scale(a, b, 2, a)
    assert.are.same(expected, a:totable())
  end)

  it("takes any outer strides", function()
    local both = nd.array({ { 1, 2, 3, -1, 0, 0, 0 }, { 4, 5, 6, -1, 0, 0, 0 } })
    scale(both:slice(1, 0, 3), b, 2, both:slice(1, 4, 7))
    assert.are.same({ { 1, 2, 3, -1, 12, 24, 36 }, { 4, 5, 6, -1, 18, 30, 42 } }, both:totable())
    refuses("overlaps argument 1", both:slice(1, 0, 3), b, 2, both:slice(1, 2, 5))

    scale(nd.wrap(a:slice(0, 1, 2):data(), { 2, 3 }, { strides = { -3, 1 }, owner = a }), b, 2, c)
    assert.are.same({ expected[2], expected[1] }, c:totable())
    scale(nd.wrap(a:data(), { 2, 3 }, { strides = { 0, 1 }, owner = a }), b, 2, c)
    assert.are.same({ expected[1], expected[1] }, c:totable())
  end)

  it("refuses an innermost stride other than 1", function()
    refuses("('A') must have stride 1 on its innermost axis 1, got strides { 1, 2 }",
      nd.wrap(a:data(), { 2, 3 }, { strides = { 1, 2 }, owner = a }), b, 2, c)
    refuses("('B') must have stride 1",
      a, nd.wrap(a:data(), { 3 }, { strides = { 2 }, owner = a }), 2, c)
  end)

  it("checks integer scalars against their dtype", function()
    local count, byte = te.var("count"), te.var("byte", { dtype = "uint8" })
    local fill = tvm.build({ count, byte, te.compute({ count }, function() return byte end) })
    local out = nd.zeros({ 2 }, { dtype = "uint8" })
    fill(4 / 2, 255, out)
    assert.are.same({ 255, 255 }, out:totable())
    assert.error_matches(function() fill(2, 256, out) end, "of dtype uint8, got 256")
    assert.error_matches(function() fill(2, 1.5, out) end, "of dtype uint8, got 1.5")
    assert.error_matches(function() fill(-1, 1, out) end, "must be a size from 0")
    assert.error_matches(function() fill(3, 1, out) end, "count is 3, from argument 1")
  end)

  it("reports an index that is out of range, from any thread", function()
    local I = te.placeholder({ n }, { name = "I", dtype = "int32" })
    local G = te.compute({ n }, function(i) return B(I(i)) end, { name = "G" })
    local schedule = te.create_schedule(G)
    schedule[G]:parallel((schedule[G]:axes()))
    local gather = tvm.build(schedule, { B, I, G }, { threads = 3 })
    local indices, out = nd.zeros({ 100000 }, { dtype = "int32" }), nd.empty({ 100000 })
    indices:set(77777, -4)
    assert.error_matches(function() gather(b, indices, out) end,
      "index -4 is out of range for axis 0 of 'B' of extent 3, in 'G'", nil, true)
    indices:set(77777, 2)
    gather(b, indices, out)
    assert.are.equal(30, out:get(77777))
  end)

  it("sums to the same bits on 1, 2 and 5 threads, and with padded rows", function()
    local X, Y = te.placeholder({ n, 150 }), te.placeholder({ 150, 99 })
    local k = te.reduce_axis({ 0, 150 })
    local Z = te.compute({ n, 99 }, function(i, j)
      return te.sum(X(i, k) * Y(k, j), { axis = k })
    end)
    local tiled = te.create_schedule(Z)
    local i, j = tiled[Z]:axes()
    local io, ii = tiled[Z]:split(i, 4, { tail = "peel" })
    local jo, ji = tiled[Z]:split(j, 16)
    tiled[Z]:reorder(io, jo, k, ii, ji):unroll(ii):vectorize(ji):parallel(io)

    local x = nd.random({ 403, 160 }, { seed = 1 }):slice(1, 3, 153)
    local y = nd.random({ 150, 100 }, { seed = 2 }):slice(1, 1, 100)
    local before = tvm.runtime.get_threads()
    finally(function() tvm.runtime.set_threads(before) end)
    for _, matmul in ipairs({ tvm.build({ X, Y, Z }), tvm.build(tiled, { X, Y, Z }) }) do
      local compact = nd.zeros({ 403, 99 })
      matmul(nd.array(x), nd.array(y), compact)
      for _, threads in ipairs({ 1, 2, 5 }) do
        local z = nd.zeros({ 403, 101 }):slice(1, 0, 99)
        tvm.runtime.set_threads(threads)
        matmul(x, y, z)
        assert.is_true(compact:tobytes() == z:tobytes())
      end
    end
  end)

  it("shows its code and its time", function()
    assert.matches("alpha", scale:get_source("tir"))
    assert.matches("define", scale:get_source("ll"))
    assert.matches("%.text", scale:get_source("asm"))
    assert.error_matches(function() scale:get_source("x") end, "'tir', 'll', 'asm' or 'c'")
    assert.matches("^[%d.]+ %a?s %(min ", tostring(scale:time(a, b, 2, c)))
  end)

  it("is not built from bad arguments or options", function()
    local args = { A, B, alpha, C }
    assert.error_matches(function() tvm.build(C) end, "expected a list of tensors")
    assert.error_matches(function() tvm.build({ A, 3, C }) end, "item 2 of the arguments")
    assert.error_matches(function() tvm.build({ A, B }) end, "no argument is computed")
    assert.error_matches(function() tvm.build({ A, B, C }) end, "'alpha'")
    assert.error_matches(function() tvm.build(args, { thread = 1 }) end, "did you mean 'threads'")
    assert.error_matches(function() tvm.build(args, { threads = 0 }) end, "from 1 to 256")
  end)
end)
