-- tvm.compile: from a model file to a model that runs.

local errors = require("tvm.runtime.errors")
local options = require("tvm.runtime.options")
local relay = require("tvm.relay")
local specialize = require("tvm.specialize")
local target = require("tvm.target")

---@class tvm.CompileOptions
---@field shapes? table<string, integer[]> Fixes what the file leaves open, by input name.
---@field constants? table<string, tvm.NDArray|table|number|boolean> Binds inputs now.
---@field outputs? string[] The tensors to return, of any in the model.
---@field target? string|table|tvm.Target
---@field threads? integer
---@field exact? boolean Use no identity that holds only in real arithmetic.
---@field progress? tvm.Progress

local OPTIONS = {
  shapes = "table",
  constants = "table",
  outputs = "table",
  target = "string|table|Target",
  threads = "integer",
  exact = "boolean",
  progress = "function",
}

local UNSUPPORTED_OPTIONS = { "dims", "inputs", "operators", "quantize", "realtime", "state" }

---Formats that are known by their extension, and have no importer. Any other file is read as ONNX.
local UNSUPPORTED_FORMATS = {
  cfg = "Darknet",
  h5 = "Keras",
  keras = "Keras",
  mlmodel = "Core ML",
  pt = "PyTorch",
  pth = "PyTorch",
  tflite = "TensorFlow Lite",
}

local function check_path(path)
  if type(path) == "function" then
    errors.raise("tvm.compile: compiling a function is not supported yet; use relay.build")
  elseif type(path) ~= "string" then
    errors.raise("tvm.compile: expected the path of a model, not %s", errors.describe(path))
  end
  local format = UNSUPPORTED_FORMATS[path:lower():match("%.(%w+)$")]
  if format then
    errors.raise("tvm.compile: '%s': %s is not supported yet; export it to ONNX", path, format)
  end
end

---The file's name, without its folder and extension.
local function name_of(path)
  local file = path:match("[^/]*$")
  return file:match("^(.+)%.[^.]*$") or file
end

local function check_options(given)
  for _, name in ipairs(UNSUPPORTED_OPTIONS) do
    if type(given) == "table" and given[name] ~= nil then
      errors.raise("tvm.compile: option '%s' is not supported yet", name)
    end
  end
  given = options.check("tvm.compile", given, OPTIONS)
  local names = given.outputs
  if names and #names == 0 then errors.raise("tvm.compile: `outputs` lists no name") end
  for _, name in ipairs(names or {}) do
    if type(name) ~= "string" then
      errors.raise("tvm.compile: `outputs` must list names, not %s", errors.describe(name))
    end
  end
  return given
end

---@param path string
---@param given? tvm.CompileOptions
---@return tvm.Model
return function(path, given)
  check_path(path)
  given = check_options(given)
  local machine = target.create(given.target)
  if given.progress then given.progress("importing", 0) end
  local source = require("tvm.frontend.onnx").open(path, {
    shapes = given.shapes,
    constants = given.constants,
    outputs = given.outputs,
  })
  local name, threads, exact = name_of(path), given.threads, given.exact
  local function build(module, params, progress)
    return relay.build(module, {
      name = name,
      params = params,
      target = machine,
      threads = threads,
      exact = exact,
      progress = progress,
    })
  end
  local module, found = source.import({})
  if module then return build(module, found, given.progress) end
  return specialize({
    name = name,
    inputs = source.inputs,
    outputs = source.outputs,
    demands = found,
    compile = function(facts)
      local own, params = source.import(facts)
      if own then return build(own, params) end
      return nil, params
    end,
  })
end
