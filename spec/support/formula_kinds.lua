-- Formulas of each kind that the automatic schedules know, each with its oracle in plain loops.

local arrays = require("spec.support.arrays")
local numbers = require("spec.support.numbers")
local tvm = require("tvm")

local te = tvm.te

local function total(count, term)
  return numbers.fold(count, 0, function(sum, k) return sum + term(k) end)
end

local function summed(extent, term)
  local k = te.reduce_axis({ 0, extent })
  return te.sum(term(k), { axis = k })
end

local function product(is_transposed)
  local function right(b, k, j)
    if is_transposed then return b(j, k) end
    return b(k, j)
  end
  return {
    shapes = function(m, n, k) return { m, k }, is_transposed and { n, k } or { k, n } end,
    sizes = { { 1, 37, 50 }, { 29, 70, 9 }, { 40, 1, 40 }, { 26, 130, 21 }, { 5, 20, 0 } },
    formula = function(a, b)
      return te.compute({ a:dim(0), b:dim(is_transposed and 0 or 1) }, function(i, j)
        return te.max(summed(a:dim(1), function(k) return a(i, k) * right(b, k, j) end) + 1, 0)
      end)
    end,
    oracle = function(a, b)
      return arrays.generate({ a.shape[1], b.shape[is_transposed and 1 or 2] }, function(i, j)
        return math.max(total(a.shape[2], function(k) return a(i, k) * right(b, k, j) end) + 1, 0)
      end)
    end,
  }
end

local function matrix(m, n) return { m, n } end

local KINDS = {
  matmul = product(false),
  ["transposed matmul"] = product(true),
  transpose = {
    shapes = matrix,
    sizes = { { 16, 16 }, { 37, 70 }, { 5, 19 }, { 3, 40 } },
    formula = function(x)
      return te.compute({ x:dim(1), x:dim(0) }, function(i, j) return x(j, i) * 2 end)
    end,
    oracle = function(x)
      return arrays.generate({ x.shape[2], x.shape[1] }, function(i, j) return x(j, i) * 2 end)
    end,
  },
  diagonal = {
    shapes = function(m) return { m, m } end,
    sizes = { { 20 } },
    formula = function(x) return te.compute({ x:dim(0) }, function(i) return x(i, i) end) end,
    oracle = function(x) return arrays.generate({ x.shape[1] }, function(i) return x(i, i) end) end,
  },
  ["sum of columns"] = {
    shapes = matrix,
    sizes = { { 35, 300 }, { 3, 20 }, { 0, 270 } },
    formula = function(x)
      return te.compute({ x:dim(1) }, function(j)
        return summed(x:dim(0), function(k) return x(k, j) end) / 2
      end)
    end,
    oracle = function(x)
      return arrays.generate({ x.shape[2] }, function(j)
        return total(x.shape[1], function(k) return x(k, j) end) / 2
      end)
    end,
  },
  ["sum of everything"] = {
    shapes = matrix,
    sizes = { { 400, 401 }, { 3, 5 }, { 1, 1 }, { 0, 4 } },
    formula = function(x)
      local i, j = te.reduce_axis({ 0, x:dim(0) }), te.reduce_axis({ 0, x:dim(1) })
      return te.compute({}, function() return te.sum(x(i, j), { axis = { i, j } }) end)
    end,
    oracle = function(x)
      return arrays.of({}, { total(#x.values, function(k) return x.values[k + 1] end) })
    end,
  },
  ["stencil that clamps and wraps"] = {
    shapes = matrix,
    sizes = { { 6, 100 }, { 1, 1 }, { 3, 17 } },
    formula = function(x)
      return te.compute(x.shape, function(i, j)
        local clamped = summed(3, function(k) return x(i, te.min(j + k, x:dim(1) - 1)) end)
        return clamped + x((i + 1) % x:dim(0), (j - 1) % x:dim(1))
      end)
    end,
    oracle = function(x)
      local rows, columns = table.unpack(x.shape)
      return arrays.generate(x.shape, function(i, j)
        local clamped = total(3, function(k) return x(i, math.min(j + k, columns - 1)) end)
        return clamped + x((i + 1) % rows, (j - 1) % columns)
      end)
    end,
  },
  blur = {
    shapes = matrix,
    sizes = { { 75, 40 }, { 3, 3 }, { 10, 131 } },
    formula = function(x)
      local across = te.compute({ x:dim(0), x:dim(1) - 2 }, function(i, j)
        return x(i, j) + x(i, j + 1) + x(i, j + 2)
      end)
      return te.compute({ x:dim(0) - 2, x:dim(1) - 2 }, function(i, j)
        return across(i, j) + across(i + 1, j) + across(i + 2, j)
      end)
    end,
    oracle = function(x)
      return arrays.generate({ x.shape[1] - 2, x.shape[2] - 2 }, function(i, j)
        return total(9, function(k) return x(i + k // 3, j + k % 3) end)
      end)
    end,
  },
}

for axis = 0, 1 do
  KINDS["softmax along axis " .. axis] = {
    shapes = matrix,
    sizes = { { 70, 2 }, { 9, 100 }, { 1, 17 } },
    tolerance = 1e-6,
    formula = function(x) return tvm.topi.nn.softmax(x, { axis = axis }) end,
    oracle = function(x)
      return arrays.generate(x.shape, function(i, j)
        return math.exp(x(i, j)) / total(x.shape[axis + 1], function(k)
          return math.exp(axis == 0 and x(k, j) or x(i, k))
        end)
      end)
    end,
  }
end

local function arguments(kind, sizes)
  local inputs = {}
  for position, shape in ipairs({ kind.shapes(table.unpack(sizes)) }) do
    inputs[position] = te.placeholder(shape)
  end
  inputs[#inputs + 1] = kind.formula(table.unpack(inputs))
  return inputs
end

local function check(kind, sizes, kernel)
  local inputs, tensors = {}, {}
  for position, shape in ipairs({ kind.shapes(table.unpack(sizes)) }) do
    inputs[position] = arrays.random(shape)
    tensors[position] = arrays.to_tensor(inputs[position])
  end
  local expected = kind.oracle(table.unpack(inputs))
  tensors[#tensors + 1] = tvm.nd.full(expected.shape, 0 / 0)
  kernel(table.unpack(tensors))
  arrays.assert_equal(expected, tensors[#tensors], kind.tolerance or 0)
end

return { all = KINDS, arguments = arguments, check = check }
