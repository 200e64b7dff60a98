-- tvm check: run each folder's model on its stored inputs, and compare with its stored results.

local compare = require("tvm.cli.compare")
local compiler = require("tvm.cli.compiler")
local console = require("tvm.cli.console")
local describe = require("tvm.frontend.common.describe")
local errors = require("tvm.runtime.errors")
local flags = require("tvm.cli.flags")
local formats = require("tvm.runtime.formats")
local importers = require("tvm.frontend.importers")
local layers_of = require("tvm.cli.layers")
local number_option = require("tvm.cli.number_option")
local progress = require("tvm.cli.progress")
local quantize = require("tvm.cli.quantize")
local remote = require("tvm.cli.remote")
local tensor_file = require("tvm.frontend.onnx.tensor_file")
local test_folder = require("tvm.cli.test_folder")

---@class tvm.CheckCommand: tvm.Command
local check = {
  summary = "Compare models' results with stored ones.",
  description = "Run each folder's model.onnx (or that of another format) on its "
    .. "test_data_set_*/input_N.pb (or .npy). Compare with each output_N.pb there, and each "
    .. "taps/*.pb with the tensor of its name. The status is 1 if any folder fails or compares "
    .. "nothing.",
}

local function add_tolerance(parser, flag, argname, description)
  number_option(parser, flag, "a number of at least 0", description):argname(argname)
end

function check.declare(parser)
  parser:argument("DIR", "Folders laid out as in ONNX's test suite."):target("folders"):args("+")
  add_tolerance(parser, "--rtol", "R", ("Allow R times each expected magnitude. By default %g "
    .. "for floats, and 0 for integers."):format(compare.RTOL))
  add_tolerance(parser, "--atol", "A", ("Also allow A. By default %g."):format(compare.ATOL))
  add_tolerance(parser, "--scaled", "S",
    "Also allow S times the tensor's largest expected magnitude.")
  parser:option("--module", "Check this export, in place of each folder's model.")
    :argname("PATH")
  remote.declare(parser)
  flags.declare(parser)
end

---What input_N.pb or output_N.pb holds, and the name of the input or output that it is for.
local function load_numbered(file, declared, role)
  local entry = declared[file.number + 1]
  if not entry then
    errors.raise("there is an %s, but the model has %s", file.name, console.count(#declared, role))
  end
  if file.name:find("%.npy$") then return formats.load(file.path), entry.name end
  return tensor_file.load_as(file.path, entry), entry.name
end

---@return { name: string, tensor: tvm.NDArray }[]
local function load_taps(set)
  local taps = {}
  for _, file in ipairs(set.taps) do
    if formats.holds_many(file.path) then
      for name, tensor in pairs(formats.load(file.path)) do
        taps[#taps + 1] = { name = name, tensor = tensor }
      end
    else
      local tensor, name = tensor_file.load(file.path)
      if name == "" then errors.raise("the tensor in taps/%s has no name", file.name) end
      taps[#taps + 1] = { name = name, tensor = tensor }
    end
  end
  table.sort(taps, function(a, b) return a.name < b.name end)
  return taps
end

---The model's outputs, and then the tensors that are tapped; nil if none is.
local function outputs_with_taps(declared, sets)
  local names, seen = {}, {}
  local function add(name)
    if not seen[name] then names[#names + 1], seen[name] = name, true end
  end
  for _, output in ipairs(declared.outputs) do add(output.name) end
  local own_count = #names
  for _, set in ipairs(sets) do
    for _, tap in ipairs(load_taps(set)) do add(tap.name) end
  end
  return #names > own_count and names or nil
end

local function load_inputs(set, declared, constants)
  local tensors = {}
  for _, file in ipairs(set.inputs) do
    local value, name = load_numbered(file, declared.inputs, "input")
    if constants[name] == nil then tensors[name] = value end
  end
  for position, input in ipairs(declared.inputs) do
    if not (tensors[input.name] or input.is_optional) and constants[input.name] == nil then
      errors.raise("there is no input_%d.pb, for '%s'", position - 1, input.name)
    end
  end
  return tensors
end

---Raise the difference in the earliest layer, or give the number of tensors compared.
local function compare_results(results, set, declared, tolerance)
  local layers, taps, first, count = layers_of(declared.nodes), load_taps(set), nil, 0
  local function judge(role, expected, name)
    local difference = compare.difference(results[name], expected, tolerance)
    if not difference then return end
    local layer = layers[name] or { position = 0 }
    if not first or layer.position < first.layer.position then
      first = { layer = layer, text = ("%s '%s' %s"):format(role, name, difference) }
    end
    count = count + 1
  end
  for _, tap in ipairs(taps) do judge("tap", tap.tensor, tap.name) end
  for _, file in ipairs(set.outputs) do
    judge("output", load_numbered(file, declared.outputs, "output"))
  end
  if not first then return #taps + #set.outputs end
  local node = #taps > 0 and first.layer.node
  errors.raise("%s%s%s", first.text,
    count > 1 and (" (and %s)"):format(console.count(count - 1, "more tensor")) or "",
    node and ("; the first layer to depart is '%s' (%s)"):format(node.name, node.op) or "")
end

local function names_of(params)
  local names = {}
  for _, param in ipairs(params) do names[param.name] = true end
  return names
end

---An export's files are numbered as its source's inputs and outputs, if that is there. It has no
---taps, and does not take the inputs that were bound when it was compiled.
local function prepare_export(model, source, sets)
  local declared = source or { inputs = model.inputs, outputs = model.outputs, nodes = {} }
  local is_input, is_output, bound = names_of(model.inputs), names_of(model.outputs), {}
  for _, input in ipairs(declared.inputs) do bound[input.name] = not is_input[input.name] or nil end
  for _, set in ipairs(sets) do
    local kept = {}
    for _, file in ipairs(set.outputs) do
      local output = declared.outputs[file.number + 1]
      kept[#kept + 1] = (not output or is_output[output.name]) and file or nil
    end
    set.outputs, set.taps = kept, {}
  end
  return model, declared, bound
end

---@return tvm.Model model
---@return table declared
---@return table constants The inputs that it does not take, by name.
local function prepare(place, path, module, sets, options)
  local is_export = compiler.is_export(path)
  local declared = not is_export and describe(importers.for_file("check", path), path, options)
  if module or is_export or place:is_bare() then
    options.outputs = nil
    return prepare_export(place:compile(module or path, options), declared, sets)
  end
  options.outputs = outputs_with_taps(declared, sets)
  return place:compile(path, options), declared --[[@as table]], options.constants
end

---Raise, or give the number of tensors compared.
local function check_folder(place, folder, module, options, tolerance)
  local path, sets = test_folder.read(folder, module)
  local model, declared, constants = prepare(place, path, module, sets, options)
  quantize.show_report(model)
  local meter <close> = progress.start(folder)
  local compared = 0
  for position, set in ipairs(sets) do
    meter("checking", (position - 1) / #sets)
    local ok, failure = console.try(function()
      model:reset()
      local results = model:run(load_inputs(set, declared, constants))
      compared = compared + compare_results(results, set, declared, tolerance)
    end)
    if not ok then errors.raise("%s: %s", set.name, failure) end
  end
  if compared == 0 then errors.raise("compared nothing: it has no output_N.pb or taps/*.pb") end
  return compared
end

function check.execute(args)
  local options = flags.options(args)
  local tolerance = { rtol = args.rtol, atol = args.atol, scaled = args.scaled }
  local place <close>, failed = remote.place(args), 0
  for _, folder in ipairs(args.folders) do
    local ok, result = console.try(check_folder, place, folder, args.module, options, tolerance)
    options.quantize = quantize.option(args)
    local line = ok and ("PASS %s (%s)"):format(folder, console.count(result, "tensor"))
    console.print(console.escape(line or ("FAIL %s: %s"):format(folder, result)))
    if not ok then failed = failed + 1 end
  end
  console.print(("%d passed, %d failed"):format(#args.folders - failed, failed))
  return failed == 0
end

return check
