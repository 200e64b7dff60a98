-- The inputs that a model is tuned with. It must gain on the first sample, and lose on none.

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local nd = require("tvm.runtime.nd")
local random_inputs = require("tvm.random_inputs")

local samples = {}

local LARGE_BATCH = 32

local function random_sample(model, batch)
  local sample, sizes = {}, {}
  for position, input in ipairs(model.inputs) do
    if input.shape and not (input.data or input.is_sequence) then
      sample[input.name] = random_inputs.tensor(input, sizes, position, batch)
    elseif not input.is_optional then
      errors.raise("tvm.tune: input '%s' is no tensor of a known rank; give `inputs`", input.name)
    end
  end
  return sample
end

local function has_open_batch(model)
  for _, input in ipairs(model.inputs) do
    if input.shape and type(input.shape[1]) == "string" then return true end
  end
  return false
end

---A model that compiles on first use has code for only one sample.
---@param model tvm.Model
---@return tvm.Tensors[]
function samples.random(model)
  if rawget(model, "family") or not has_open_batch(model) then return { random_sample(model) } end
  return { random_sample(model), random_sample(model, LARGE_BATCH) }
end

---@param inputs tvm.Tensors|tvm.Tensors[]
---@return tvm.Tensors[]
function samples.given(inputs)
  local listed = inputs[1] and inputs or { inputs }
  for _, sample in ipairs(listed) do
    if type(sample) ~= "table" then
      errors.raise("tvm.tune: `inputs` must be tensors by name, or a list of such tables")
    end
  end
  return listed
end

---Saved IR has no GPU's tensors, and no table with both a name and items, as a program's data is.
local function packed(value)
  if nd.is_tensor(value) then return value:to("cpu") end
  if type(value) ~= "table" then return value end
  if type(value.tag) == "string" then
    return { tag = value.tag, fields = lists.map(value, packed) }
  end
  local copy = {}
  for name, item in pairs(value) do copy[name] = packed(item) end
  return copy
end

local function unpacked(value)
  if type(value) ~= "table" then return value end
  local is_data = type(value.tag) == "string"
  local copy = { tag = is_data and value.tag or nil }
  for name, item in pairs(is_data and value.fields or value) do copy[name] = unpacked(item) end
  return copy
end

---@param listed tvm.Tensors[]
---@return string text For another process.
function samples.save(listed) return ir.save_json(packed(listed)) end

---@param text string
---@return tvm.Tensors[]
function samples.load(text) return unpacked(ir.load_json(text)) end

---@param listed tvm.Tensors[]
---@param model tvm.Model
---@return table<string, integer>[] sizes For each sample, the open sizes by name.
function samples.sizes(listed, model)
  return lists.map(listed, function(sample)
    local sizes = {}
    for _, input in ipairs(model.inputs) do
      local shape = nd.is_tensor(sample[input.name]) and sample[input.name].shape or {}
      for axis, dim in ipairs(input.shape or {}) do
        if type(dim) ~= "number" then sizes[tostring(dim)] = shape[axis] end
      end
    end
    return sizes
  end)
end

return samples
