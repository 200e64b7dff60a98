-- A model that feeds some of its outputs back as inputs, and keeps them between runs.
--
-- Each has two tensors, which swap after a run that succeeds. So nothing is copied, and a run that
-- fails leaves the state as it was.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")

---@class tvm.Feedback
---@field input tvm.Param
---@field output tvm.Param
---@field grows table<integer, boolean> By position in the shape.
---@field value? tvm.NDArray Nil until a run has settled its shape.
---@field spare? tvm.NDArray

---@class tvm.StatefulModel: tvm.Model
---@field package inner tvm.Model
---@field package links table<string, string>
---@field package shown table<string, boolean>
---@field package feedbacks tvm.Feedback[]
---@field package all { input: tvm.Tensors, output: tvm.Tensors } Reused, to make no garbage.
local Model = {}

local function check_method(self, name) executable.check_method(self, Model, name) end

local NONE = {}

---The caller's tensors, in the table that the inner model gets.
local function gather(self, role, params, given)
  local all = self.all[role]
  executable.check_names(self.name, role, params, given)
  for _, param in ipairs(params) do all[param.name] = given[param.name] end
  return all
end

local function shared_extent(self, dim, inputs)
  for _, input in ipairs(self.inputs) do
    local tensor = inputs[input.name]
    for position, own in ipairs(nd.is_tensor(tensor) and input.shape or NONE) do
      if own == dim and dim ~= "?" then return tensor.shape[position] end
    end
  end
end

local function zeros_for(self, feedback, inputs)
  local shape = {}
  for position, dim in ipairs(feedback.input.shape) do
    shape[position] = type(dim) == "number" and dim or shared_extent(self, dim, inputs)
      or feedback.grows[position] and 0 or 1
  end
  return nd.zeros(shape, { dtype = feedback.input.dtype })
end

local function all_inputs(self, inputs)
  local all = gather(self, "input", self.inputs, inputs or NONE)
  for _, feedback in ipairs(self.feedbacks) do
    all[feedback.input.name] = feedback.value or zeros_for(self, feedback, all)
  end
  return all
end

---@return tvm.Tensors
function Model:new_outputs(inputs)
  check_method(self, "new_outputs")
  local out = self.inner:new_outputs(inputs and all_inputs(self, inputs))
  for _, name in pairs(self.links) do out[name] = self.shown[name] and out[name] or nil end
  return out
end

function Model:run(inputs, out)
  check_method(self, "run")
  local given, needs_tensors = all_inputs(self, inputs), out == nil
  for _, feedback in ipairs(self.feedbacks) do
    needs_tensors = needs_tensors or not feedback.spare
  end
  local fresh = needs_tensors and self.inner:new_outputs(given) or NONE
  local results = out == nil and fresh or gather(self, "output", self.outputs, out)
  for _, feedback in ipairs(self.feedbacks) do
    local name = feedback.output.name
    if not self.shown[name] then results[name] = feedback.spare or fresh[name] end
  end
  self.inner:run(given, results)
  for _, feedback in ipairs(self.feedbacks) do
    local name, spare = feedback.output.name, feedback.spare
    feedback.spare = not next(feedback.grows) and feedback.value or nil
    if self.shown[name] then
      feedback.value = spare and spare:copyfrom(results[name]) or results[name]:copy()
    else
      feedback.value, results[name] = results[name], out and results[name]
    end
  end
  if out == nil then return results end
  for _, output in ipairs(self.outputs) do out[output.name] = results[output.name] end
  return out
end

---Forget the state, so that the next run starts from zeros.
function Model:reset()
  check_method(self, "reset")
  for _, feedback in ipairs(self.feedbacks) do feedback.value, feedback.spare = nil, nil end
end

function Model:get_state()
  check_method(self, "get_state")
  local state = self.inner:get_state()
  for _, feedback in ipairs(self.feedbacks) do
    state.tensors[feedback.input.name] = feedback.value and feedback.value:copy()
  end
  return state
end

local function check_fits(self, input, tensor)
  local fits = nd.is_tensor(tensor) and tensor.dtype == input.dtype and tensor.ndim == #input.shape
  for position, dim in ipairs(input.shape) do
    fits = fits and (type(dim) == "string" or dim == tensor.shape[position])
  end
  if fits then return end
  errors.raise("%s: the state must hold %s", self.name, executable.format_params({ input }))
end

function Model:set_state(state)
  check_method(self, "set_state")
  local seed, tensors = executable.split_state(state)
  local inputs = {}
  for position, feedback in ipairs(self.feedbacks) do
    local tensor = tensors[feedback.input.name]
    inputs[position] = feedback.input
    if tensor ~= nil then check_fits(self, feedback.input, tensor) end
  end
  executable.check_names(self.name, "state", inputs, tensors)
  self.inner:set_state({ seed = seed })
  for _, feedback in ipairs(self.feedbacks) do
    local tensor = tensors[feedback.input.name]
    feedback.value, feedback.spare = tensor and tensor:copy(), nil
  end
end

-- These leave the state as it is.
for _, name in ipairs({ "time", "profile" }) do
  Model[name] = function(self, inputs)
    check_method(self, name)
    return self.inner[name](self.inner, all_inputs(self, inputs))
  end
end

for _, name in ipairs({ "seed", "get_source" }) do
  Model[name] = function(self, argument)
    check_method(self, name)
    return self.inner[name](self.inner, argument)
  end
end

local function call(self, ...)
  local inputs, results = {}, {}
  if select("#", ...) > #self.inputs then
    errors.raise("%s: takes %d inputs, got %d", self.name, #self.inputs, select("#", ...))
  end
  for position, input in ipairs(self.inputs) do inputs[input.name] = select(position, ...) end
  local out = self:run(inputs)
  for position, output in ipairs(self.outputs) do results[position] = out[output.name] end
  return table.unpack(results, 1, #self.outputs)
end

local function index(self, key)
  local value = Model[key] or self.inner[key]
  return (Model[key] or type(value) ~= "function") and value or nil
end

local function feedback_for(input, output)
  if not input.shape or input.is_sequence or input.is_optional then
    errors.raise("state: input '%s' must be a tensor with a declared shape", input.name)
  elseif output.dtype and output.dtype ~= input.dtype then
    errors.raise("state: output '%s' is %s, but input '%s' is %s", output.name, output.dtype,
      input.name, input.dtype)
  end
  local grows = {}
  for position, dim in ipairs(input.shape) do
    local after = output.shape and output.shape[position] or dim
    if type(dim) == "number" and type(after) == "number" and dim ~= after then
      errors.raise("state: output '%s' has shape %s, but input '%s' has shape %s", output.name,
        tostring(output.shape), input.name, tostring(input.shape))
    end
    for term in tostring(after):gmatch("[^%s()+]+") do
      grows[position] = grows[position] or (term == dim and after ~= dim) or nil
    end
  end
  return { input = input, output = output, grows = grows }
end

---@param inner tvm.Model
---@param links table<string, string> For each input that is state, the output that feeds it.
---@param shown table<string, boolean> The outputs among those that the caller also gets.
---@return tvm.Model
local function new(inner, links, shown)
  local self = { inner = inner, links = links, shown = shown, feedbacks = {} }
  self.inputs, self.outputs = native.list({}), native.list({})
  self.all = { input = {}, output = {} }
  local outputs, is_fed = {}, {}
  for _, output in ipairs(inner.outputs) do outputs[output.name] = output end
  for _, input in ipairs(inner.inputs) do
    local name = links[input.name]
    if name then is_fed[name] = true end
    table.insert(name and self.feedbacks or self.inputs,
      name and feedback_for(input, outputs[name]) or input)
  end
  for _, output in ipairs(inner.outputs) do
    if shown[output.name] or not is_fed[output.name] then table.insert(self.outputs, output) end
  end
  return setmetatable(self, { __index = index, __call = call, __tostring = executable.describe })
end

---The clone starts from zeros.
function Model:clone()
  check_method(self, "clone")
  return new(self.inner:clone(), self.links, self.shown)
end

return new
