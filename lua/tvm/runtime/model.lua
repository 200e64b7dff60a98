-- A compiled model: inputs and outputs by position or by name.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local native = require("tvm.native")
local profile = require("tvm.runtime.profile")
local timer = require("tvm.runtime.timer")

local model = {}

---@alias tvm.Tensors table<string, tvm.NDArray>

---@class tvm.Model
---@field name string
---@field inputs tvm.Param[]
---@field outputs tvm.Param[]
---@field kernel_count integer Of distinct kernels.
---@field step_count integer
---@field memory { weights: integer, arena: integer? } Bytes; the arena is for the latest shapes.
---@field run fun(self: tvm.Model, inputs: tvm.Tensors, out?: tvm.Tensors): tvm.Tensors
---@field reset fun(self: tvm.Model) Forget the state, of one that was compiled with `state`.
---@field set_state fun(self: tvm.Model, state: tvm.ModelState)
---@field on_clone? fun(clone: tvm.Model) Gives a clone what was added to this model.
---@field package executable tvm.Executable
---@field package bounds? tvm.Bounds
---@field package instance tvm.Instance
---@overload fun(...: tvm.NDArray): tvm.NDArray, ...
local Model = {}

---Append the tensors of a table to `args`, in the order of the model's inputs or outputs.
---@param self tvm.Model
---@param role "input"|"output"
---@param tensors tvm.Tensors
---@param args tvm.NDArray[]
---@return tvm.NDArray[] args
local function append_by_name(self, role, tensors, args)
  local params = role == "input" and self.inputs or self.outputs
  executable.check_names(self.name, role, params, tensors)
  local first = role == "input" and 0 or #self.inputs
  for i, param in ipairs(params) do
    local may_lack = param.is_optional or (role == "output" and param.is_sequence)
    if tensors[param.name] == nil and not may_lack then
      errors.raise("%s: %s '%s' is missing", self.name, role, param.name)
    end
    args[first + i] = tensors[param.name]
  end
  return args
end

---An output that is listed again has no entry of its own in `out`, so it gets a spare tensor.
---@return tvm.NDArray[]
local function arguments(self, inputs, out)
  local args = append_by_name(self, "output", out, append_by_name(self, "input", inputs, {}))
  local seen, spares = {}, nil
  for i, output in ipairs(self.outputs) do
    if seen[output.name] then
      spares = spares or { self.instance:new_outputs({ table.unpack(args, 1, #self.inputs) }) }
      args[#self.inputs + i] = spares[i]
    end
    seen[output.name] = true
  end
  return args
end

local function check_method(self, name) executable.check_method(self, Model, name) end

---`model:run` is a C function, which sends here whatever is not a complete call with `out`.
local function run_in_general(self, inputs, out)
  check_method(self, "run")
  if inputs == nil then inputs = {} end
  if out == nil then out = self:new_outputs(inputs) end
  self.instance:call(arguments(self, inputs, out))
  return out
end

---Allocate a table of outputs for `model:run`. Their elements are not initialised.
---@param inputs? tvm.Tensors May be left out if all shapes are fixed.
---@return tvm.Tensors
function Model:new_outputs(inputs)
  check_method(self, "new_outputs")
  local args = {}
  if inputs ~= nil then append_by_name(self, "input", inputs, args) end
  local out, tensors = {}, { self.instance:new_outputs(args) }
  for i, output in ipairs(self.outputs) do out[output.name] = tensors[i] end
  return out
end

---A model that shares the code and weights, and has an arena of its own.
---@return tvm.Model
function Model:clone()
  check_method(self, "clone")
  local clone = model.of(self.executable)
  if self.bounds then model.reserve(clone, self.bounds) end
  if self.on_clone then self.on_clone(clone) end
  return clone
end

---Restart the random operators: the runs after equal seeds draw equal numbers.
---@param seed integer A new model or clone has the seed 0.
function Model:seed(seed)
  check_method(self, "seed")
  self.instance:seed(executable.checked_seed(seed))
end

executable.add_stateless_methods(Model)

---A copy of all that one run hands on to the next.
---@return tvm.ModelState
function Model:get_state()
  check_method(self, "get_state")
  return { seed = self.instance:get_seed(), tensors = {} }
end

---Time `model:run(inputs, out)`, for about a quarter of a second.
---@param inputs tvm.Tensors
---@return tvm.Timing
function Model:time(inputs)
  check_method(self, "time")
  return timer.measure(self.run, self, inputs, self:new_outputs(inputs))
end

---Time each step.
---@param inputs tvm.Tensors
---@return tvm.Profile
function Model:profile(inputs)
  check_method(self, "profile")
  local args = arguments(self, inputs, self:new_outputs(inputs))
  return profile.measure(self.instance, self.executable.step_names, args)
end

---@param format? tvm.SourceFormat By default "ll", or "c" for that target.
---@return string
function Model:get_source(format)
  check_method(self, "get_source")
  local sources = {}
  for i, part in ipairs(type(self.executable) == "table" and self.executable.tables or {}) do
    sources[i] = executable.get_source(part, format)
  end
  return sources[1] and table.concat(sources) or executable.get_source(self.executable, format)
end

local function index(self, key)
  if key ~= "memory" then return Model[key] end
  return { weights = self.executable.summary.weight_bytes, arena = self.instance.arena_bytes }
end

---@param compiled tvm.Executable|tvm.Bytecode
---@return tvm.Model
function model.new(compiled)
  if native.type_of(compiled) == "Bytecode" then
    return model.of(require("tvm.runtime.vm").executable(compiled --[[@as tvm.Bytecode]]))
  end
  if native.type_of(compiled) ~= "Executable" then
    errors.raise("a model is made from an Executable, not %s", errors.describe(compiled))
  end
  return model.of(compiled --[[@as tvm.Executable]])
end

---@package
---@param compiled tvm.Executable Or what has its fields and methods.
---@return tvm.Model
function model.of(compiled)
  local summary, params, instance = compiled.summary, compiled.params, compiled:new_instance()
  local self = {
    name = summary.name,
    inputs = native.list({}),
    outputs = native.list({}),
    kernel_count = summary.kernel_count,
    step_count = summary.step_count,
    run = instance:model_runner(run_in_general),
    executable = compiled,
    instance = instance,
  }
  for i, param in ipairs(params) do
    table.insert(i > #params - summary.output_count and self.outputs or self.inputs, param)
  end
  local call = instance:model_caller()
  return setmetatable(self, { __index = index, __call = call, __tostring = executable.describe })
end

---Inputs of the largest sizes, whose memory is never touched; nil if a size has no bound.
local function largest_inputs(self)
  local inputs = {}
  for _, input in ipairs(self.inputs) do
    if input.is_sequence or input.is_optional then return nil end
    local shape = {}
    for i, dim in ipairs(input.shape) do
      shape[i] = type(dim) == "number" and dim or self.bounds[dim]
      if not shape[i] then return nil end
    end
    inputs[input.name] = native.empty(self.name, shape, input.dtype)
  end
  return inputs
end

---Plan the memory for the largest sizes, so that no smaller ones need a plan of their own.
---@param self tvm.Model
---@param bounds tvm.Bounds
function model.reserve(self, bounds)
  self.bounds = bounds
  self.instance:keep_layout()
  -- The bounds together may be sizes that the model refuses. Its memory then grows as it is used.
  pcall(function() self:new_outputs(largest_inputs(self)) end)
end

return model
