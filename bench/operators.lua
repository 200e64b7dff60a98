-- The models of one operator each that networks/operators.py writes, ready to time.

local files = require("tvm.runtime.files")
local inference = require("bench.inference")
local json = require("dkjson")
local onnx = require("tvm.frontend.onnx")
local outputs = require("bench.outputs")
local peers = require("bench.peers")
local tvm = require("tvm")

---@class bench.OperatorCase
---@field family string
---@field name string
---@field file string
---@field ranges number[][] The low and high ends of each input.

local operators = {}

---@param path string Of a cases.json.
---@return bench.OperatorCase[]
function operators.list(path)
  local cases = json.decode(files.read(path)) --[[@as bench.OperatorCase[] ]]
  for _, case in ipairs(cases) do case.file = path:gsub("[^/]*$", case.file, 1) end
  return cases
end

local function random_inputs(case)
  local inputs = {}
  for position, declared in ipairs(onnx.describe(case.file).inputs) do
    local low, high = table.unpack(case.ranges[position])
    local dtype = declared.dtype:find("float") and "float32" or "int32"
    local range = { seed = position, low = low, high = high, dtype = dtype }
    inputs[declared.name] = tvm.nd.random(declared.shape, range):astype(declared.dtype)
  end
  return inputs
end

local function blanks_like(tensors)
  local blanks = {}
  for name, tensor in pairs(tensors) do blanks[name] = outputs.blank(tensor.shape, tensor.dtype) end
  return blanks
end

---@param case bench.OperatorCase
---@return bench.Side ours
---@return fun(threads: integer): bench.Side, table load_peer Checks the outputs. Its second result
---is the session, to close.
function operators.prepare(case)
  local model, inputs = tvm.compile(case.file), random_inputs(case)
  local found = model:run(inputs)
  -- Outputs whose sizes depend on the data cannot be given.
  local out = pcall(model.run, model, inputs, found) and found or nil
  local function ours(repeats)
    for _ = 1, repeats do model:run(inputs, out) end
  end
  return ours, function(threads)
    local session = peers.module("onnxruntime").load(case.file, threads)
    local bound = { session = session, out = blanks_like(found) }
    inference.bind(session, "input", inputs)
    inference.bind(session, "output", bound.out)
    session:run(1)
    for name, tensor in pairs(model:run(inputs)) do
      if tensor:tobytes() ~= bound.out[name]:tobytes() then
        outputs.check(case.name .. ", " .. name, tensor, outputs.elements(bound.out[name]))
      end
    end
    return function(repeats) bound.session:run(repeats) end, session
  end
end

return operators
