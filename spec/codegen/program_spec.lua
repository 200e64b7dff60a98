local tvm = require("tvm")
local p = require("spec.support.programs")

local ir, nd, tir = tvm.ir, tvm.nd, tvm.tir

local function increment(x) return x + 1 end

local function chain(length, extent, is_in_place)
  local func = p.elementwise(extent, 1, increment, is_in_place)
  local buffers, invokes = { [0] = p.buffer("x", { extent }) }, {}
  for i = 1, length do
    buffers[i] = p.buffer("t" .. i, { extent })
    invokes[i] = p.invoke("step" .. i, func, { buffers[i - 1], buffers[i] })
  end
  return p.model({ params = { buffers[0], buffers[length] }, invokes = invokes })
end

local function fill(buffer, value)
  return p.loop("parallel", buffer.shape[1], function(i)
    return p.store(buffer, { i }, value(i))
  end)
end

describe("the arena", function()
  it("reuses the space of dead tensors", function()
    local model = chain(10, 1024)
    assert.are.equal(2 * 4096, model.memory.arena)
    assert.are.equal(10, model(nd.zeros({ 1024 })):get(1023))
  end)

  it("gives an output the place of an input that dies", function()
    local model = chain(10, 1024, true)
    assert.are.equal(4096, model.memory.arena)
    local x = nd.zeros({ 1024 })
    assert.are.same({ 10, 0 }, { model(x):get(1023), x:get(1023) })
  end)

  it("keeps every live tensor of a random graph intact", function()
    local n = p.size("n")
    local sizes = { 1, 16, 40, 300, n, n * 3 + 1 }
    local funcs = {}
    -- c[i] = (a[i % #a] + b[i % #b] * 3 + i) % 251, in place where a and c have one size
    local function mix(a_size, b_size, c_size)
      local key = a_size .. " " .. b_size .. " " .. c_size
      local a, b = p.buffer("a", { sizes[a_size] }), p.buffer("b", { sizes[b_size] })
      local c = p.buffer("c", { sizes[c_size] })
      funcs[key] = funcs[key] or p.func({ a, b, c }, fill(c, function(i)
        local sum = p.load(a, i % sizes[a_size]) + p.load(b, i % sizes[b_size]) * 3
        return (sum + i:astype("float32")) % 251
      end), { a_size == c_size and ir.make("InPlace", { input = a, output = c }) or nil })
      return funcs[key]
    end

    math.randomseed(7)
    local nodes, invokes = { { size = 5, buffer = p.buffer("x", { n }) } }, {}
    for i = 2, 120 do
      local a, b = nodes[i - 1], nodes[math.random(math.max(1, i - 15), i - 1)]
      local size = math.random(2) == 1 and a.size or math.random(#sizes)
      nodes[i] = { size = size, a = a, b = b, buffer = p.buffer("t", { sizes[size] }) }
      invokes[i - 1] = p.invoke("mix", mix(a.size, b.size, size),
        { a.buffer, b.buffer, nodes[i].buffer })
    end
    local model = p.model({ params = { nodes[1].buffer, nodes[#nodes].buffer }, invokes = invokes })

    for _, count in ipairs({ 20, 500, 3 }) do
      local lengths = { 1, 16, 40, 300, count, count * 3 + 1 }
      for _, node in ipairs(nodes) do
        node.values = {}
        for i = 0, lengths[node.size] - 1 do
          local a = node.a and node.a.values[i % #node.a.values + 1] or 0
          local b = node.b and node.b.values[i % #node.b.values + 1] or 0
          node.values[i + 1] = (a + b * 3 + i) % 251
        end
      end
      assert.are.same(nodes[#nodes].values, model(nd.array(nodes[1].values)):totable())
    end
  end)

  it("serves 20000 steps, with one kernel", function()
    local model = chain(20000, p.size("n"))
    assert.are.same({ 20001, 20002 }, model(nd.array({ 1, 2 })):totable())
    assert.are.equal(1, model.kernel_count)
  end)
end)

describe("a function's body", function()
  local n = p.size("n")
  local X, Y = p.buffer("x", { n }), p.buffer("y", { n })

  it("is cut at parallel loops, and keeps serial neighbours together", function()
    local T = p.buffer("t", { n })
    local model = p.model_of({ X, Y }, p.allocate(T, p.seq({
      fill(T, function(i) return p.load(X, i) * 2 end),
      p.store(T, { 0 }, 7),
      p.store(T, { 1 }, 8),
      fill(Y, function(i) return p.load(T, n - 1 - i) end),
    })))
    assert.are.same({ 6, 8, 7 }, model(nd.array({ 1, 2, 3 })):totable())
    assert.are.same({ 3, 64 }, { model.step_count, model.memory.arena })
  end)

  it("is cut through Lets and Ifs on sizes", function()
    local half, T = p.scalar("half"), p.buffer("t", { n - 4 })
    local branch = ir.make("If", {
      condition = half:gt(2),
      if_true = p.allocate(T, p.seq({
        fill(T, function() return half:astype("float32") end),
        fill(Y, function() return p.load(T, 0) end),
      })),
      if_false = fill(Y, function(i) return -p.load(X, i) end),
    })
    local body = ir.make("Let", { var = half, value = n // 2, body = branch })
    local model = p.model_of({ X, Y }, body)
    assert.are.same({ 3, 3, 3, 3, 3, 3 }, model(nd.zeros({ 6 })):totable())
    assert.are.same({ -1, -2 }, model(nd.array({ 1, 2 })):totable())
    assert.are.equal(1, #model:profile({ x = nd.zeros({ 2 }) }))
  end)

  it("may have a parallel loop whose extent is data", function()
    local count = tir.min(p.load(X, 0):astype("int64"), n)
    local model = p.model_of({ X, Y }, p.seq({
      fill(Y, function() return 0 end),
      p.loop("parallel", count, function(i) return p.store(Y, { i }, 1) end),
    }))
    assert.are.same({ 1, 1, 0 }, model(nd.array({ 2, 0, 0 })):totable())
  end)

  it("may be empty", function()
    assert.are.same({ 2 }, p.model_of({ X, Y }, p.seq({}))(nd.zeros({ 2 })).shape)
  end)

  it("takes each Invoke's own scalars", function()
    local step, T = p.scalar("step", "float32"), p.buffer("t", { n })
    local add = p.func({ X, step, Y }, fill(Y, function(i) return p.load(X, i) + step end))
    local model = p.model({ params = { X, Y }, invokes = {
      p.invoke("a", add, { X, tir.const(0.5, "float32"), T }),
      p.invoke("b", add, { T, n:astype("float32") / 8, Y }),
    } })
    assert.are.same({ 1.75, 2.75 }, model(nd.array({ 1, 2 })):totable())
  end)

  it("calls packed functions, whose errors come back unchanged", function()
    local model, action
    tvm.register_func("spec.program.step", function(...) action(...) end, { override = true })
    local call = ir.make("CallPacked", { name = "spec.program.step", args = { X, Y, n + 1 } })
    model = p.model_of({ X, Y }, call)
    local x, failure = nd.array({ 1, 2 }), {}

    action = function() error(failure) end
    assert.are.equal(failure, select(2, pcall(model, x)))
    action = function() model(x) end
    assert.error_matches(function() model(x) end, "already running")
    action = function(from, to, extra) to:copyfrom({ from:get(1), extra }) end
    assert.are.same({ 2, 3 }, model(x):totable())

    model = p.model_of({ X, Y }, call:with({ name = "spec.program.absent" }))
    assert.error_matches(function() model(x) end, "no function named 'spec.program.absent'")
  end)
end)

describe("a program's sizes", function()
  local n, m = p.size("n"), p.size("m")

  local function with_temporary(shape)
    local X, Y = p.buffer("x", { n, m }), p.buffer("y", { 1 })
    local T, first = p.buffer("t", shape), {}
    for axis = 1, #shape do first[axis] = 0 end
    return p.model_of({ X, Y }, p.allocate(T, p.seq({
      p.store(T, first, 5),
      fill(Y, function() return p.load(T, table.unpack(first)) end),
    })))
  end

  for _, case in ipairs({
    { "a negative extent", { n - 2 }, 1, "'t' would have shape { -1 }, which has a negative" },
    { "a product that overflows", { n, n }, 1 << 32, "which is too large (n = 4294967296, m = 0)" },
    { "an extent that overflows", { n * n + 1 }, 1 << 32, "is too large (n = 4294967296, m = 0)" },
    { "more memory than there is", { n, 32 }, 1 << 47, "out of memory" },
    { "an extent beyond the limit", { n }, (1 << 48) + 1, "input 'x' has an extent above 2^48" },
  }) do
    it("fail a call on " .. case[1] .. ", and not the next", function()
      local model = with_temporary(case[2])
      for _ = 1, 2 do
        assert.error_matches(function() model(nd.empty({ case[3], 0 })) end, case[4], nil, true)
      end
      assert.are.same({ 5 }, model(nd.empty({ 3, 0 })):totable())
    end)
  end

  it("meet its requirements", function()
    local X, Y = p.buffer("x", { n }), p.buffer("y", { n // 2 })
    local func = p.func({ X, Y }, fill(Y, function(i) return p.load(X, 2 * i + 1) end))
    local model = p.model({
      params = { X, Y },
      requirements = { ir.make("Requirement", { condition = (n % 2):eq(0), message = "%s odd" }) },
      invokes = { p.invoke("odds", func, { X, Y }) },
    })
    assert.error_matches(function() model(nd.zeros({ 3 })) end, "net: %s odd (n = 3)", nil, true)
    assert.are.same({ 2, 4 }, model(nd.array({ 1, 2, 3, 4 })):totable())
    assert.error_matches(function() model:run({ x = nd.zeros({ 4 }) }, { y = nd.zeros({ 3 }) }) end,
      "must have shape { n // 2 }, got { 3 }; n // 2 is 2", nil, true)
  end)

  it("must be told by some argument", function()
    local X, Y = p.buffer("x", { n + 1 }), p.buffer("y", { 1 })
    assert.error_matches(function() p.model_of({ X, Y }, p.seq({})) end, "the value of 'n' cannot")
  end)
end)

describe("a program's weights", function()
  local X, W, Y = p.buffer("x", { 2 }), p.buffer("w", { 2 }), p.buffer("y", { 2 })
  local add = p.elementwise(2, 2, function(a, b) return a + b end)

  local function with_weight(data, args)
    return p.model({
      params = { X, Y },
      weights = { ir.make("Weight", { buffer = W, data = data }) },
      invokes = { p.invoke("add", add, args) },
    })
  end

  it("are copied, from any strides", function()
    local source = nd.array({ { 1, 2 }, { 3, 4 } })
    local model = with_weight(source:slice(1, 1, 2), { X, W, Y })
    source:copyfrom({ 0, 0, 0, 0 })
    assert.are.same({ 12, 24 }, model(nd.array({ 10, 20 })):totable())
  end)

  it("must fit their buffers, and are never written", function()
    assert.error_matches(function() with_weight(nd.zeros({ 3 }), { X, W, Y }) end, "weight 'w'")
    assert.error_matches(function() with_weight(nd.zeros({ 2 }), { X, Y, W }) end, "writes to")
    assert.error_matches(function()
      with_weight(nd.zeros({ 2 }), { X, W, p.buffer("short", { 1 }) })
    end, "argument 3 of 'add' does not fit")
  end)
end)
