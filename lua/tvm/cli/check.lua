-- tvm check: run each folder's model on its stored inputs, and compare with its stored results.

local compare = require("tvm.cli.compare")
local compiler = require("tvm.cli.compiler")
local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local progress = require("tvm.cli.progress")
local tensor_file = require("tvm.frontend.onnx.tensor_file")
local test_folder = require("tvm.cli.test_folder")

---@class tvm.CheckCommand: tvm.Command
local check = {
  summary = "Compare models' results with stored ones.",
  description = "Run each folder's model.onnx on its test_data_set_*/input_N.pb. Compare with "
    .. "each output_N.pb there, and each taps/*.pb with the tensor of its name. The status is 1 "
    .. "if any folder fails or compares nothing.",
}

local function add_tolerance(parser, flag, argname, description)
  parser:option(flag, description):argname(argname):convert(function(text)
    local number = tonumber(text)
    if number and number >= 0 and number < math.huge then return number end
    return nil, ("%s takes a number of at least 0, not '%s'"):format(flag, text)
  end)
end

function check.declare(parser)
  parser:argument("DIR", "Folders laid out as in ONNX's test suite."):target("folders"):args("+")
  add_tolerance(parser, "--rtol", "R", ("Allow R times each expected magnitude. By default %g "
    .. "for floats, and 0 for integers."):format(compare.RTOL))
  add_tolerance(parser, "--atol", "A", ("Also allow A. By default %g."):format(compare.ATOL))
  add_tolerance(parser, "--scaled", "S",
    "Also allow S times the tensor's largest expected magnitude.")
  compiler.declare(parser)
end

---What input_N.pb or output_N.pb holds, and the name of the input or output that it is for.
local function load_numbered(file, declared, role)
  local entry = declared[file.number + 1]
  if entry then return tensor_file.load_as(file.path, entry), entry.name end
  errors.raise("there is an %s, but the model has %s", file.name, console.count(#declared, role))
end

local function load_tap(file)
  local tensor, name = tensor_file.load(file.path)
  if name == "" then errors.raise("the tensor in taps/%s has no name", file.name) end
  return tensor, name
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
    for _, file in ipairs(set.taps) do add(select(2, load_tap(file))) end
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

---Raise the first difference. Taps come first, as they are nearer to its cause.
local function compare_results(results, set, declared, tolerance)
  local differences = {}
  local function judge(role, expected, name)
    local difference = compare.difference(results[name], expected, tolerance)
    differences[#differences + 1] = difference and ("%s '%s' %s"):format(role, name, difference)
  end
  for _, file in ipairs(set.taps) do judge("tap", load_tap(file)) end
  for _, file in ipairs(set.outputs) do
    judge("output", load_numbered(file, declared.outputs, "output"))
  end
  if #differences == 0 then return end
  local others = #differences > 1 and (" (and %s)"):format(
    console.count(#differences - 1, "more tensor"))
  errors.raise(differences[1] .. (others or ""))
end

---Raise, or give the number of tensors compared.
local function check_folder(folder, options, tolerance)
  local path, sets = test_folder.read(folder)
  local declared = require("tvm.frontend.onnx").describe(path, options.operators)
  options.outputs = outputs_with_taps(declared, sets)
  local model = compiler.compile(path, options)
  local meter <close> = progress.start(folder)
  local compared = 0
  for position, set in ipairs(sets) do
    meter("checking", (position - 1) / #sets)
    local ok, failure = console.try(function()
      local results = model:run(load_inputs(set, declared, options.constants))
      compare_results(results, set, declared, tolerance)
    end)
    if not ok then errors.raise("%s: %s", set.name, failure) end
    compared = compared + #set.taps + #set.outputs
  end
  if compared == 0 then errors.raise("compared nothing: it has no output_N.pb or taps/*.pb") end
  return compared
end

function check.execute(args)
  local options = compiler.options(args)
  local tolerance = { rtol = args.rtol, atol = args.atol, scaled = args.scaled }
  local failed = 0
  for _, folder in ipairs(args.folders) do
    local ok, result = console.try(check_folder, folder, options, tolerance)
    local line = ok and ("PASS %s (%s)"):format(folder, console.count(result, "tensor"))
    console.print(console.escape(line or ("FAIL %s: %s"):format(folder, result)))
    if not ok then failed = failed + 1 end
  end
  console.print(("%d passed, %d failed"):format(#args.folders - failed, failed))
  return failed == 0
end

return check
