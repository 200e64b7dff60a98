-- Runs a folder laid out as in ONNX's test suite: model.onnx and test_data_set_N/*.pb.

local lfs = require("lfs")
local nd = require("tvm.runtime.nd")
local onnx = require("tvm.frontend.onnx")
local tensor_file = require("tvm.frontend.onnx.tensor_file")

local cases = {}

function cases.exists(path) return lfs.attributes(path) ~= nil end

-- The names of the models' folders under `root`, sorted; none if `root` is absent.
function cases.list(root, file)
  local names = {}
  if not cases.exists(root) then return names end
  for name in lfs.dir(root) do
    local path = ("%s/%s/%s"):format(root, name, file or "model.onnx")
    if cases.exists(path) then names[#names + 1] = name end
  end
  table.sort(names)
  return names
end

local function path_of(folder, kind, position)
  return ("%s/test_data_set_0/%s_%d.pb"):format(folder, kind, position - 1)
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

local function compare_values(expected, actual, scaled, what)
  if type(expected) ~= type(actual) or (type(expected) == "table" and #expected ~= #actual) then
    error(("%s is not of the expected kind or length"):format(what), 0)
  end
  if type(expected) == "userdata" then return compare(expected, actual, scaled, what) end
  for position, item in ipairs(expected or {}) do
    compare(item, actual[position], scaled, ("%s, item %d"):format(what, position))
  end
end

-- Raises unless the model gives the folder's outputs.
function cases.check(folder, scaled)
  local path = folder .. "/model.onnx"
  local declared, model = onnx.describe(path), require("tvm.compile")(path)
  local feeds = {}
  for position, input in ipairs(declared.inputs) do
    feeds[input.name] = tensor_file.load_as(path_of(folder, "input", position), input)
  end
  local results = model:run(feeds)
  for position, output in ipairs(declared.outputs) do
    local expected = path_of(folder, "output", position)
    if cases.exists(expected) then
      compare_values(tensor_file.load_as(expected, output), results[output.name], scaled,
        ("output '%s'"):format(output.name))
    end
  end
end

return cases
