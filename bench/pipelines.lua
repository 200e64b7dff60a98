-- The pipelines of bench/peers/pipelines.py, in te. Each takes a matrix and its extents, and gives
-- any further inputs and then the output.

local te = require("tvm").te

local STENCIL_STAGES = 4

---@type table<string, fun(A: tvm.TeTensor, rows: integer, columns: integer): tvm.TeTensor, ...>
local pipelines = {}

function pipelines.blur(A, rows, columns)
  local across = te.compute({ rows, columns - 2 }, function(y, x)
    return (A(y, x) + A(y, x + 1) + A(y, x + 2)) * (1 / 3)
  end, { name = "across" })
  return te.compute({ rows - 2, columns - 2 }, function(y, x)
    return (across(y, x) + across(y + 1, x) + across(y + 2, x)) * (1 / 3)
  end, { name = "down" })
end

function pipelines.stencil(A, rows, columns)
  for stage = 1, STENCIL_STAGES do
    A = te.compute({ rows - 2 * stage, columns - 2 * stage }, function(y, x)
      local around = A(y, x + 1) + A(y + 1, x) + A(y + 1, x + 2) + A(y + 2, x + 1)
      return A(y + 1, x + 1) * 0.5 + around * 0.125
    end, { name = "stage" .. stage })
  end
  return A
end

---For each of `count` results, `reduce` of `term(position, r)` for r below `extent`.
local function reduction(name, reduce, count, extent, term)
  local r = te.reduce_axis({ 0, extent }, { name = "r" })
  return te.compute({ count }, function(position)
    return reduce(term(position, r), { axis = r })
  end, { name = name })
end

function pipelines.softmax(A, rows, columns)
  local largest = reduction("largest", te.max, rows, columns, A)
  local power = te.compute(A.shape, function(y, x)
    return te.exp(A(y, x) - largest(y))
  end, { name = "power" })
  local total = reduction("total", te.sum, rows, columns, power)
  return te.compute(A.shape, function(y, x) return power(y, x) / total(y) end, { name = "share" })
end

function pipelines.layer_norm(A, rows, columns)
  local gain = te.placeholder({ columns }, { name = "gain" })
  local bias = te.placeholder({ columns }, { name = "bias" })
  local total = reduction("total", te.sum, rows, columns, A)
  local mean = te.compute({ rows }, function(y) return total(y) / columns end, { name = "mean" })
  local squares = reduction("squares", te.sum, rows, columns, function(y, r)
    return (A(y, r) - mean(y)) * (A(y, r) - mean(y))
  end)
  local scale = te.compute({ rows }, function(y)
    return 1 / te.sqrt(squares(y) / columns + 1e-5)
  end, { name = "scale" })
  return gain, bias, te.compute(A.shape, function(y, x)
    return (A(y, x) - mean(y)) * scale(y) * gain(x) + bias(x)
  end, { name = "normal" })
end

function pipelines.sum_rows(A, rows, columns)
  return reduction("total", te.sum, rows, columns, A)
end

function pipelines.sum_columns(A, rows, columns)
  return reduction("total", te.sum, columns, rows, function(x, r) return A(r, x) end)
end

function pipelines.sum_all(A, rows, columns)
  local y, x = te.reduce_axis({ 0, rows }), te.reduce_axis({ 0, columns })
  return te.compute({ 1 }, function(_)
    return te.sum(A(y, x), { axis = { y, x } })
  end, { name = "total" })
end

function pipelines.transpose(A, rows, columns)
  return te.compute({ columns, rows }, function(x, y) return A(y, x) end, { name = "turned" })
end

return pipelines
