-- Single nodes, most of them ONNX Runtime's own, against the answers that it gave.

local arrays = require("spec.support.arrays")
local files = require("tvm.runtime.files")
local tvm = require("tvm")
local writer = require("tvm.frontend.onnx.writer")

local function filled(tensor, position)
  local k = 0
  arrays.each(tensor.step and tensor.shape or { 0 }, function()
    tensor[k + 1] = ((k * k * 7 + k * 5 + position * 11) % 23 - 11) * tensor.step + tensor.middle
    k = k + 1
  end)
  return tensor
end

local function array_of(tensor)
  return arrays.of(tensor.shape, { table.unpack(tensor) }, tensor.dtype)
end

-- The first input is fed, and the others are weights.
local function run(case)
  local first = filled(case.inputs[1], 1)
  local node = { case.op, { "x" }, {}, case.attributes, domain = case.domain }
  local model = { initializers = {}, nodes = { node }, outputs = {} }
  model.inputs = { { "x", first.shape, first.dtype } }
  for position = 2, #case.inputs do
    local input, name = case.inputs[position], "input" .. position
    node[2][position] = input and name or ""
    model.initializers[name] = input and filled(input, position) or nil
  end
  for position, output in ipairs(case.outputs) do
    node[3][position] = output and "output" .. position or ""
    if output then table.insert(model.outputs, node[3][position]) end
  end
  local stem = os.tmpname()
  finally(function()
    os.remove(stem)
    os.remove(stem .. ".onnx")
  end)
  files.write(stem .. ".onnx", writer.model(model))
  return tvm.compile(stem .. ".onnx"):run({ x = arrays.to_tensor(array_of(first)) })
end

describe("as in ONNX Runtime", function()
  for _, case in ipairs(require("spec.frontend.onnxruntime_answers")) do
    it(case.op, function()
      local results = run(case)
      for position, output in ipairs(case.outputs) do
        -- The answers are stored to five digits.
        local result = output and results["output" .. position]
        if output then arrays.assert_equal(array_of(output), result, 1e-4) end
      end
    end)
  end
end)
