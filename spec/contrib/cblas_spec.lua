local tvm = require("tvm")

local cblas, nd, te = tvm.contrib.cblas, tvm.nd, tvm.te

local SIZES = { { 5, 7, 3 }, { 1, 4, 1 }, { 0, 2, 3 }, { 2, 0, 3 }, { 2, 3, 0 } }

-- Small integers, whose sums are exact in any order.
local function matrix(rows, columns, dtype)
  local result = nd.empty({ rows, columns }, { dtype = dtype })
  for i = 0, rows - 1 do
    for j = 0, columns - 1 do result:set(i, j, math.random(-9, 9)) end
  end
  return result
end

local function check_product(a, b, c, transa, transb)
  for i = 0, c.shape[1] - 1 do
    for j = 0, c.shape[2] - 1 do
      local sum = 0
      for k = 0, a.shape[transa and 1 or 2] - 1 do
        local left = transa and a:get(k, i) or a:get(i, k)
        sum = sum + left * (transb and b:get(j, k) or b:get(k, j))
      end
      assert.are.equal(sum, c:get(i, j))
    end
  end
end

local function open_matrix(name, dtype)
  return te.placeholder({ te.var("rows"), te.var("columns") }, { name = name, dtype = dtype })
end

describe("cblas.matmul", function()
  before_each(function() math.randomseed(3) end)

  for _, dtype in ipairs({ "float32", "float64" }) do
    for flags = 0, 3 do
      local transa, transb = flags & 1 == 1, flags & 2 == 2
      it(("multiplies %s, transposed: %s, %s"):format(dtype, transa, transb), function()
        local A, B = open_matrix("A", dtype), open_matrix("B", dtype)
        local matmul = tvm.build({ A, B, cblas.matmul(A, B, { transa = transa, transb = transb }) })
        for _, size in ipairs(SIZES) do
          local m, k, n = table.unpack(size)
          local a = transa and matrix(k, m, dtype) or matrix(m, k, dtype)
          local b = transb and matrix(n, k, dtype) or matrix(k, n, dtype)
          local c = matrix(m, n, dtype)
          matmul(a, b, c)
          check_product(a, b, c, transa, transb)
        end
      end)
    end
  end

  it("takes padded, reversed and repeated rows", function()
    local A, B = open_matrix("A"), open_matrix("B")
    local matmul = tvm.build({ A, B, cblas.matmul(A, B) })
    local b, wide = matrix(3, 9):slice(1, 2, 6), matrix(2, 8)
    for _, pitch in ipairs({ 8, -8, 0 }) do
      local start = pitch < 0 and wide:slice(0, 1, 2) or wide
      local a = nd.wrap(start:data(), { 2, 3 }, { strides = { pitch, 1 }, owner = wide })
      local c = matrix(2, 5):slice(1, 1, 5)
      matmul(a, b, c)
      check_product(a, b, c)
    end
  end)

  it("runs between other stages", function()
    local A = te.placeholder({ 2, 2 })
    local doubled = te.compute({ 2, 2 }, function(i, j) return A(i, j) * 2 end)
    local product = cblas.matmul(doubled, A)
    local c = nd.empty({ 2, 2 })
    local C = te.compute({ 2, 2 }, function(i, j) return product(i, j) + 1 end)
    tvm.build({ A, C })(nd.array({ { 1, 2 }, { 3, 4 } }), c)
    assert.are.same({ { 15, 21 }, { 31, 45 } }, c:totable())
  end)

  it("refuses factors that do not fit", function()
    local A, B, wide = open_matrix("A"), open_matrix("B"), te.placeholder({ 2, 3 })
    assert.error_matches(function() cblas.matmul(wide, wide) end, "inner extents differ: 3 and 2")
    assert.error_matches(function() cblas.matmul(A, te.placeholder({ 3 })) end, "must have 2 axes")
    assert.error_matches(function() cblas.matmul(A, open_matrix("B", "int32")) end, "two float32")
    assert.error_matches(function()
      tvm.build({ A, B, cblas.matmul(A, B) })(matrix(2, 3), matrix(4, 2), matrix(2, 2))
    end, "inner extents differ: 3 and 4")
  end)
end)
