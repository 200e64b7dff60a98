-- A small network with seeded weights, as an ONNX model and as plain Lua loops.
--
--   y = PRelu(x * w1 + b1, slope) * w2 + b2,  with one output and an open batch

local Perceptron = { INPUTS = 5, HIDDEN = 20 }
Perceptron.__index = Perceptron

local function filled(shape, next_number)
  local tensor, count = { shape = shape }, 1
  for _, extent in ipairs(shape) do count = count * extent end
  for i = 1, count do tensor[i] = next_number() end
  return tensor
end

---Weights are multiples of 1/16, so that every order of summing gives the same.
---@param seed integer
---@param hidden? integer
function Perceptron.new(seed, hidden)
  hidden = hidden or Perceptron.HIDDEN
  local function next_number()
    seed = (seed * 1103515245 + 12345) % 2147483648
    return (seed // 65536 % 31 - 15) / 16
  end
  local weights = {}
  for _, entry in ipairs({ { "w1", Perceptron.INPUTS, hidden }, { "b1", hidden }, { "b0", hidden },
    { "slope", 1 }, { "w2", hidden, 1 }, { "b2", 1 } }) do
    weights[entry[1]] = filled({ table.unpack(entry, 2) }, next_number)
  end
  return setmetatable({ weights = weights, hidden = hidden }, Perceptron)
end

function Perceptron:model()
  return {
    inputs = { { "x", { "n", Perceptron.INPUTS } } },
    initializers = self.weights,
    nodes = {
      { "Gemm", { "x", "w1", "b1" }, "h" },
      { "PRelu", { "h", "slope" }, "a" },
      { "Add", { "a", "b0" }, "s" },
      { "Gemm", { "s", "w2", "b2" }, "y" },
    },
    outputs = { "y" },
  }
end

function Perceptron:apply(rows)
  local w, results = self.weights, {}
  for r, row in ipairs(rows) do
    local y = w.b2[1]
    for j = 1, self.hidden do
      local h = w.b1[j]
      for i, x in ipairs(row) do h = h + x * w.w1[(i - 1) * self.hidden + j] end
      y = y + ((h < 0 and h * w.slope[1] or h) + w.b0[j]) * w.w2[j]
    end
    results[r] = { y }
  end
  return results
end

Perceptron.ROWS = { { 1, -2, 3, 0, 1 }, { -1, 0, 2, 2, -3 }, { 0, 1, -1, 4, 2 } }

return Perceptron
