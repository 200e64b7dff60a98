-- A model's inputs: those that --input names, and seeded random ones for the rest.

local console = require("tvm.cli.console")
local errors = require("tvm.runtime.errors")
local lfs = require("lfs")
local lists = require("tvm.runtime.lists")
local media = require("tvm.cli.media")
local nd = require("tvm.runtime.nd")
local random_inputs = require("tvm.random_inputs")

local inputs = {}

---@class tvm.GivenInput
---@field name? string
---@field path string
---@field tensor tvm.NDArray
---@field rate? integer Of a sound.

---@param parser table An argparse command.
function inputs.declare(parser)
  parser:option("-i --input", "Read an input from a .npy, .pb, .png, .jpg or .wav file, or "
    .. "several from a .npz or .safetensors file. The name may be left out if the model has one "
    .. "input."):argname("[NAME=]FILE"):count("*")
end

---Both a name and a path may contain "=", so the split is where it leaves a file that exists.
local function split(text)
  if lfs.attributes(text) then return nil, text end
  for position in text:gmatch("()=") do
    local path = text:sub(position + 1)
    if lfs.attributes(path) then return text:sub(1, position - 1), path end
  end
  local name, path = text:match("^(.-)=(.*)$")
  return name, path or text
end

---Read the files. It needs no model, so that a wrong path is found before a slow compile.
---@param arguments string[] The values of --input.
---@return tvm.GivenInput[]
function inputs.load(arguments)
  local given = {}
  for _, text in ipairs(arguments) do
    local name, path = split(text)
    local value, rate = nd.load(path)
    if nd.is_tensor(value) then
      given[#given + 1] = { name = name, path = path, tensor = value, rate = rate }
    elseif name then
      local tensor = value[name] or errors.raise("'%s' has no tensor '%s'", path, name)
      given[#given + 1] = { name = name, path = path, tensor = tensor }
    else
      for own, tensor in pairs(value) do
        given[#given + 1] = { name = own, path = path, tensor = tensor }
      end
    end
  end
  return given
end

local function by_name(model, given, args)
  local names, known, tensors = {}, {}, {}
  for position, input in ipairs(model.inputs) do
    names[position], known[input.name] = input.name, input
  end
  local choices = #names == 0 and "it takes none" or "its inputs are: " .. table.concat(names, ", ")
  for _, entry in ipairs(given) do
    if not entry.name and #names ~= 1 then
      errors.raise("--input needs NAME=FILE for this model; %s", choices)
    end
    local name = entry.name or names[1]
    if not known[name] then errors.raise("the model has no input '%s'; %s", name, choices) end
    if tensors[name] then errors.raise("--input is given twice for '%s'", name) end
    tensors[name] = media.fit(entry, known[name], args)
  end
  return tensors
end

---The open sizes that the given tensors settle, by name.
local function sizes_of(model, tensors)
  local sizes = {}
  for _, input in ipairs(model.inputs) do
    local shape = tensors[input.name] and tensors[input.name].shape or {}
    for position, dim in ipairs(input.shape or {}) do
      if type(dim) == "string" and dim ~= "?" then sizes[dim] = sizes[dim] or shape[position] end
    end
  end
  return sizes
end

local function make_up(input, sizes, seed)
  if not input.shape then
    errors.raise("input '%s' has no declared shape; give it with --input or --shape", input.name)
  end
  local tensor, chosen = random_inputs.tensor(input, sizes, seed)
  local note = "using random values for " .. console.signature(input.name, tensor)
  if #chosen > 0 then
    note = ("%s, with %s (see --shape)"):format(note, table.concat(chosen, ", "))
  end
  console.note(note)
  return tensor
end

---A tensor for each input of the model, with a note for each that is made up.
---@param model tvm.Model
---@param given tvm.GivenInput[]
---@param args table What argparse gave.
---@return tvm.Tensors
function inputs.complete(model, given, args)
  for _, port in ipairs(lists.join(model.inputs, model.outputs)) do
    if port.data then
      errors.raise("'%s' has the type %s, which only Lua can pass; the command line passes tensors",
        port.name, port.dtype)
    end
  end
  local tensors = by_name(model, given, args)
  local sizes = sizes_of(model, tensors)
  for position, input in ipairs(model.inputs) do
    local tensor = tensors[input.name] or not input.is_optional and make_up(input, sizes, position)
    -- The command line gives a sequence one tensor.
    tensors[input.name] = tensor and input.is_sequence and { tensor } or tensor or nil
  end
  return tensors
end

return inputs
