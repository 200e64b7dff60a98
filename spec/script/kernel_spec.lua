local fails = require("spec.support.fails")
local tvm = require("tvm")

local nd, te = tvm.nd, tvm.te

local SORT = [=[function(x, sorted, order)
  for row in parallel(#x) do
    local keys = allocate({ x:dim(1) }, x.dtype)
    for i in range(#keys) do
      local key, j = x[row][i], i
      while j > 0 and keys[j - 1] > key do
        keys[j], order[row][j] = keys[j - 1], order[row][j - 1]
        j = j - 1
      end
      keys[j], order[row][j] = key, i
    end
    for i in range(#keys) do sorted[row][i] = keys[i] end
  end
end]=]

local function sort_rows(input)
  return te.kernel({ input.shape, input.shape }, { input }, SORT,
    { name = "sort", dtype = { input.dtype, "int32" } })
end

describe("te.kernel", function()
  local m, n = te.var("m"), te.var("n")
  local A = te.placeholder({ m, n }, { name = "A" })
  local a = nd.array({ { 3, 1, 2, 5 }, { 0, 9, -4, 7 } })

  it("has several outputs, between other stages", function()
    local negated = te.compute(A.shape, function(i, j) return -A(i, j) end)
    local sorted, order = sort_rows(negated)
    local ranked = te.compute(A.shape, function(i, j) return order(i, j) * 100 - sorted(i, j) end)
    for _, make in ipairs({ tvm.build, tvm.interpret }) do
      local out, positions = nd.empty(a.shape), nd.empty(a.shape, { dtype = "int32" })
      make({ A, ranked, order })(a, out, positions)
      assert.are.same({ { 3, 0, 2, 1 }, { 1, 3, 0, 2 } }, positions:totable())
      assert.are.same({ { 305, 3, 202, 101 }, { 109, 307, 0, 196 } }, out:totable())
    end
  end)

  it("keeps an output that nothing reads to itself", function()
    local out = nd.empty({ 2, 3 })
    tvm.build({ A, (sort_rows(A)) })(a:slice(1, 1, 4), out)
    assert.are.same({ { 1, 2, 5 }, { -4, 7, 9 } }, out:totable())
  end)

  it("starts from zeros, and takes sizes and scalars from env", function()
    local decay = te.var("decay", { dtype = "float32" })
    local state = te.kernel({ m + 1, n }, { A }, [[function(x, state)
      for t in range(steps) do
        for j in range(#x[t]) do state[t + 1][j] = state[t][j] * decay + x[t][j] end
      end
    end]], { env = { decay = decay, steps = m } })
    local kernel, out = tvm.build({ A, decay, state }), nd.full({ 3, 4 }, 9)
    kernel(a, 0.5, out)
    assert.are.same({ { 0, 0, 0, 0 }, { 3, 1, 2, 5 }, { 1.5, 9.5, -3, 9.5 } }, out:totable())
    assert.is_nil(kernel:get_source("tir"):find("check(", 1, true))
  end)

  it("is an operator of graphs", function()
    local operator, relay = require("tvm.topi.operator"), tvm.relay
    operator.define("spec.sort_rows", { compute = function(x) return (sort_rows(x)) end })
    local x = relay.var("x", { shape = { 2, 4 } })
    local main = relay.func({ x }, relay.call("spec.sort_rows", { x * 2 }) + 1)
    local model = relay.build(relay.module({ main = main }))
    assert.are.same({ { 3, 5, 7, 11 }, { -7, 1, 15, 19 } }, model(a):totable())
  end)

  it("gives the script's line in its errors", function()
    local B = te.kernel({ 4 }, { A }, "function(x, y)\ny[x[0][3]] = 1 end", { name = "mark" })
    fails("mark:2: writing 'y': index 5 is out of range", tvm.build({ A, B }), a, nd.empty({ 4 }))
    fails("kernel:1: the input 'x' cannot be written", te.kernel, {}, { A },
      "function(x, y) x[0][0] = 1 end")
    fails("returns nothing", te.kernel, {}, {}, "function(y) return 1 end")
    fails("takes 1 tensors, but has 1 inputs", te.kernel, {}, { A }, "function(y) end")
    fails("input 1 must be a te tensor", te.kernel, {}, { n }, "function(n, y) end")
    fails("there are 2 shapes, but 1 dtypes", te.kernel, { {}, {} }, {}, "", { dtype = { "int8" } })
    fails("kernel:1: 'first' is a Read", te.kernel, {}, {}, "function(y) y:set(first) end",
      { env = { first = A(0, 0) } })
  end)
end)
