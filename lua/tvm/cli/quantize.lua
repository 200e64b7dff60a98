-- The flags that stand for the option `quantize`, and reading the samples that they name.

local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local media = require("tvm.cli.media")
local nd = require("tvm.runtime.nd")
local settings = require("tvm.relay.quantize.settings")

local quantize = {}

local IS_SAMPLE = {}
for extension in ("npy npz safetensors pb png jpg jpeg wav"):gmatch("%S+") do
  IS_SAMPLE[extension] = true
end

local function add_number(parser, flag, description)
  return parser:option(flag, description):argname("N"):convert(function(text)
    return tonumber(text), ("%s takes a number, not '%s'"):format(flag, text)
  end)
end

---@param parser table An argparse command.
function quantize.declare(parser)
  parser:group("Quantisation",
    parser:option("--quantize", "Compute in int8, calibrated on these inputs: a .npy or .npz file "
      .. "of stacked tensors, or a folder of images, sounds or tensors."):argname("SAMPLES"),
    parser:option("--quantize-weights", "Narrow the weights alone, which needs no samples.")
      :choices(settings.CHOICES.weights),
    parser:option("--calibration", "How ranges are chosen. By default, the best for the outputs.")
      :choices(settings.CHOICES.calibration),
    add_number(parser, "--percentile", "Calibrate by this percentile, as in 99.99."),
    add_number(parser, "--tolerance", "Leave layers in float until no output's relative error is "
      .. "above this. By default 0.05."),
    parser:option("--skip", "Leave this layer in float."):argname("LAYER"):count("*"),
    parser:option("--goal", "For size, also quantise the layers that will be no faster.")
      :choices(settings.CHOICES.goal))
  media.declare(parser)
end

local function entries_of(folder)
  local is_listed, next_name, listing = pcall(lfs.dir, folder)
  if not is_listed then errors.raise("--quantize: %s", next_name) end
  local names = {}
  for name in next_name, listing do names[name] = name:sub(1, 1) ~= "." or nil end
  return lists.sorted_keys(names)
end

---A folder of input_N.pb, as in ONNX's tests, is one sample.
local function is_test_set(path) return lfs.attributes(path .. "/input_0.pb") ~= nil end

local function is_sample(path)
  return IS_SAMPLE[path:lower():match("%.(%w+)$")] or is_test_set(path)
end

---Those of a folder, and of the folders in it, as when each class has its own.
local function find_samples(path, depth, found)
  if lfs.attributes(path, "mode") ~= "directory" or is_test_set(path) then
    found[#found + 1] = (depth == 0 or is_sample(path)) and path or nil
  elseif depth < 2 then
    for _, name in ipairs(entries_of(path)) do
      find_samples(path .. "/" .. name, depth + 1, found)
    end
  end
  return found
end

local function read_test_set(folder, inputs)
  local sample = {}
  for position, input in ipairs(inputs) do
    local path = ("%s/input_%d.pb"):format(folder, position - 1)
    local tensor, name = require("tvm.frontend.onnx.tensor_file").load(path)
    sample[name ~= "" and name or input.name] = tensor
  end
  return sample
end

local function reader_of(paths, args)
  local position, prepared = 0, {}
  return function(inputs)
    position = position + 1
    local path = paths[position]
    if not path then return nil end
    if is_test_set(path) then return read_test_set(path, inputs) end
    local value, rate = nd.load(path)
    if not nd.is_tensor(value) or #inputs ~= 1 then return value end
    return media.fit({ path = path, tensor = value, rate = rate }, inputs[1], args, prepared)
  end
end

local function samples_at(path, args)
  if not lfs.attributes(path) then errors.raise("--quantize: there is no '%s'", path) end
  local paths = find_samples(path, 0, {})
  if #paths == 0 then errors.raise("--quantize: '%s' has no images, sounds or tensors", path) end
  local is_stack = paths[1] == path and (path:find("%.np[yz]$") or path:find("%.safetensors$"))
  return is_stack and nd.load(path) or reader_of(paths, args)
end

---The option that the flags stand for. It serves one compile.
---@param args table What argparse gave.
---@return tvm.QuantizeOptions?
function quantize.option(args)
  local given = { calibration = args.calibration, percentile = args.percentile,
    tolerance = args.tolerance, goal = args.goal, skip = args.skip[1] and args.skip }
  if not (args.quantize or args.quantize_weights) then
    local name = lists.sorted_keys(given)[1]
    return name and errors.raise("--%s needs --quantize or --quantize-weights", name)
  end
  given.samples = args.quantize and samples_at(args.quantize, args)
  given.weights = args.quantize_weights
  return given
end

---@param model tvm.Model
---@param is_result? boolean Otherwise it is a remark, beside the command's own results.
function quantize.show_report(model, is_result)
  if not model.quantization then return end
  local text = tostring(model.quantization)
  if is_result then console.print(text) else io.stderr:write(text, "\n") end
end

return quantize
