-- Runs a folder laid out as in ONNX's test suite: model.onnx and test_data_set_N/*.pb.

local lfs = require("lfs")
local model_file = require("tvm.frontend.onnx.model_file")
local nd = require("tvm.runtime.nd")
local onnx = require("tvm.frontend.onnx")
local relay = require("tvm.relay")
local tensor_file = require("tvm.frontend.onnx.tensor_file")

local cases = {}

function cases.exists(path) return lfs.attributes(path) ~= nil end

-- The names of the models' folders under `root`, sorted; none if `root` is absent.
function cases.list(root)
  local names = {}
  if not cases.exists(root) then return names end
  for name in lfs.dir(root) do
    if cases.exists(("%s/%s/model.onnx"):format(root, name)) then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

local function load_tensors(folder, kind)
  local tensors = {}
  while true do
    local path = ("%s/test_data_set_0/%s_%d.pb"):format(folder, kind, #tensors)
    if not cases.exists(path) then return tensors end
    tensors[#tensors + 1] = tensor_file.load(path)
  end
end

local function elements(tensor)
  local count = 1
  for _, extent in ipairs(tensor.shape) do count = count * extent end
  return nd.frombytes(tensor:tobytes(), { count }, { dtype = tensor.dtype }):totable()
end

local function largest_magnitude(values)
  local largest = 0
  for _, value in ipairs(values) do largest = math.max(largest, math.abs(value)) end
  return largest
end

-- The suite's own tolerance, plus `scaled` times the largest expected magnitude.
local function compare(expected, actual, scaled, what)
  local function describe(tensor) return tensor.dtype .. " " .. tostring(tensor.shape) end
  if describe(expected) ~= describe(actual) then
    error(("%s is %s, not %s"):format(what, describe(actual), describe(expected)), 0)
  end
  local wanted, found = elements(expected), elements(actual)
  local is_float = expected.dtype:find("float") ~= nil
  local absolute = 1e-7 + (is_float and scaled and scaled * largest_magnitude(wanted) or 0)
  for position, want in ipairs(wanted) do
    local got = found[position]
    local is_finite = is_float and math.abs(want) < math.huge
    local close = is_finite and math.abs(got - want) <= absolute + 1e-3 * math.abs(want)
    if not (close or got == want or (got ~= got and want ~= want)) then
      error(("%s: element %d is %s, not %s"):format(what, position - 1, got, want), 0)
    end
  end
end

-- For each operator, the position from which its inputs give shapes, axes or the like.
local COMPILE_TIME_INPUTS = {
  ConstantOfShape = 1,
  Dropout = 2,
  Expand = 2,
  Pad = 2,
  Range = 1,
  Reshape = 2,
  Resize = 2,
  Slice = 2,
  Split = 2,
  Squeeze = 2,
  Tile = 2,
  Unsqueeze = 2,
  Upsample = 2,
}

-- The tensors that such inputs are made from: the suite feeds them, where real models hold them.
local function compile_time_names(path)
  local names, nodes = {}, model_file.read(path).nodes
  for number = #nodes, 1, -1 do
    local node = nodes[number]
    local first = COMPILE_TIME_INPUTS[node.op] or node.op:find("^Reduce") and 2 or math.huge
    if names[node.outputs[1]] and node.op ~= "Shape" and node.op ~= "Size" then first = 1 end
    for position, name in ipairs(node.inputs) do names[name] = names[name] or position >= first end
  end
  return names
end

-- Raises unless the model gives the folder's outputs.
function cases.check(folder, scaled)
  local path = folder .. "/model.onnx"
  local tensors, is_constant = load_tensors(folder, "input"), compile_time_names(path)
  local constants, feeds = {}, {}
  for position, input in ipairs(onnx.describe(path).inputs) do
    local destination = is_constant[input.name] and constants or feeds
    destination[input.name] = tensors[position]
  end
  local mod, params = onnx.from_onnx(path, { constants = constants })
  local model = relay.build(mod, { params = params })
  local results = model:run(feeds)
  for position, expected in ipairs(load_tensors(folder, "output")) do
    local name = model.outputs[position].name
    compare(expected, results[name], scaled, ("output '%s'"):format(name))
  end
end

return cases
