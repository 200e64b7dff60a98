-- A model whose ranks or axes depend on its inputs. It is compiled on first use, for the facts
-- about them that its importer asks for, and each call looks its code up by those facts.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local usage = require("tvm.relay.usage")

local MOST_KEPT = 16
local MOST_ELEMENTS = 1024

---Something that must be known about one input.
---@class tvm.Demand
---@field kind "value"|"rank"|"extent"|"unit" The last is whether an extent is 1.
---@field input string
---@field axis? integer

---A demand and its answer: a tensor, a number, or a boolean.
---@class tvm.Fact: tvm.Demand
---@field answer any

---What the clones of one model share.
---@class tvm.Family
---@field name string
---@field inputs tvm.Param[]
---@field outputs tvm.Param[] As the file declares them.
---@field usage? tvm.Usage
---@field demands tvm.Demand[]
---@field compile fun(facts: tvm.Fact[]): tvm.Model?, tvm.Demand[]? A model, or more demands.
---@field kept? { keys: any[], model: tvm.Model }[] The most recently used first.

local function tensor_for(family, demand, inputs)
  local given = inputs[demand.input]
  -- A sequence has the rank of its first tensor.
  if demand.kind == "rank" and type(given) == "table" then given = given[1] end
  if nd.is_tensor(given) then return given end
  for _, input in ipairs(family.inputs) do
    local may_lack = input.is_sequence or input.is_optional
    if input.name == demand.input and may_lack and given == nil then return nil end
  end
  errors.raise("%s: input '%s' %s", family.name, demand.input,
    given == nil and "is missing" or "must be a tensor, got " .. errors.describe(given))
end

---Equal for inputs that give equal answers. A wrong rank or dtype is left for the model to refuse.
local function key_for(family, demand, inputs)
  local tensor = tensor_for(family, demand, inputs)
  if demand.kind == "rank" then return tensor and tensor.ndim or 1 end
  ---@cast tensor -?
  if demand.kind == "value" then
    if tensor.size <= MOST_ELEMENTS then return tensor:tobytes() end
    errors.raise("%s: input '%s' decides ranks or axes, so it may have at most %d elements",
      family.name, demand.input, MOST_ELEMENTS)
  end
  local extent = demand.axis < tensor.ndim and tensor:dim(demand.axis) or 1
  if demand.kind == "unit" then return extent == 1 end
  return extent
end

local function fits(family, entry, inputs)
  for position, demand in ipairs(family.demands) do
    local key = entry.keys[position]
    if key == nil then return true end
    if key ~= key_for(family, demand, inputs) then return false end
  end
  return true
end

local function compile_for(family, inputs)
  while true do
    local facts, keys = {}, {}
    for position, demand in ipairs(family.demands) do
      keys[position] = key_for(family, demand, inputs)
      local answer = keys[position]
      if demand.kind == "value" then answer = inputs[demand.input]:copy() end
      facts[position] =
        { kind = demand.kind, input = demand.input, axis = demand.axis, answer = answer }
    end
    local model, demands = family.compile(facts)
    if model then return { keys = keys, model = model } end
    for _, demand in ipairs(demands --[[@as table]]) do table.insert(family.demands, demand) end
  end
end

---The code for these inputs, which becomes the most recently used.
local function entry_for(family, inputs)
  if type(inputs) ~= "table" then
    errors.raise("%s: the inputs must be a table of tensors by name, not %s", family.name,
      errors.describe(inputs))
  end
  local kept, position = family.kept, 1
  while kept[position] and not fits(family, kept[position], inputs) do position = position + 1 end
  local entry = kept[position] and table.remove(kept, position) or compile_for(family, inputs)
  table.insert(kept, 1, entry)
  kept[MOST_KEPT + 1] = nil
  return entry
end

---@class tvm.SpecializingModel: tvm.Model
---@field package family tvm.Family
---@field package own table<table, tvm.Model> Its clone of each kept model that it has run.
---@field package latest_seed number
---@field specializations integer How many are kept now.
---@field package latest? tvm.Model It holds the state, unless that is `pending`.
---@field package pending? tvm.Tensors
---@field package growing_axes table<string, integer> Of each input that is state.
local Model = {}

local function check_method(self, name) executable.check_method(self, Model, name) end

local NO_INPUTS = {}

---@return tvm.Tensors
local function state_tensors(self)
  return self.pending or self.latest:get_state().tensors --[[@as tvm.Tensors]]
end

---What a state starts as, by the rule that the runtime follows.
local function zeros_for(self, state, inputs)
  local extents, shape = {}, {}
  for _, input in ipairs(self.inputs) do
    local tensor = inputs[input.name]
    for position, dim in ipairs(nd.is_tensor(tensor) and input.shape or {}) do
      extents[dim] = dim ~= "?" and tensor.shape[position] or nil
    end
  end
  for position, dim in ipairs(state.shape) do
    local grows = self.growing_axes[state.name] >> position - 1 & 1 == 1
    shape[position] = type(dim) == "number" and dim or extents[dim] or grows and 0 or 1
  end
  return nd.zeros(shape, { dtype = state.dtype })
end

---The inputs and the state, for facts to be read from.
local function with_state(self, inputs)
  if #self.state == 0 or type(inputs) ~= "table" then return inputs end
  local tensors
  return setmetatable({}, {
    __index = function(_, name)
      if not self.growing_axes[name] then return inputs[name] end
      tensors = tensors or state_tensors(self)
      for _, state in ipairs(self.state) do
        if state.name == name then return tensors[name] or zeros_for(self, state, inputs) end
      end
    end,
  })
end

local function model_for(self, inputs)
  local entry = entry_for(self.family, with_state(self, inputs == nil and NO_INPUTS or inputs))
  if not self.own[entry] then
    self.own[entry] = entry.model:clone()
    self.own[entry]:set_state({ seed = self.latest_seed })
  end
  local model = self.own[entry]
  if model ~= self.latest or self.pending then
    model:set_state({ seed = model.instance:get_seed(), tensors = state_tensors(self) })
  end
  self.latest, self.pending, self.outputs = model, nil, model.outputs
  return model
end

for _, name in ipairs({ "run", "new_outputs", "time", "profile", "start", "steps" }) do
  Model[name] = function(self, inputs, out)
    check_method(self, name)
    local model = model_for(self, inputs)
    return model[name](model, inputs, out)
  end
end

local function call(self, ...)
  local inputs = {}
  for position, input in ipairs(self.inputs) do inputs[input.name] = select(position, ...) end
  return model_for(self, inputs)(...)
end

---Each specialisation draws its own numbers, from this seed.
function Model:seed(seed)
  check_method(self, "seed")
  self.latest_seed = executable.checked_seed(seed)
  for _, model in pairs(self.own) do model:seed(seed) end
end

function Model:reset()
  check_method(self, "reset")
  self.pending = {}
end

local function latest_for_bytes(self)
  if not self.latest then
    errors.raise("%s compiles on first use, and has no state as bytes until then", self.name)
  end
  if self.pending then
    self.latest:set_state({ seed = self.latest.instance:get_seed(), tensors = self.pending })
  end
  self.pending = nil
  return self.latest
end

local function copies_of(tensors)
  local copies = {}
  for name, tensor in pairs(tensors) do
    if not nd.is_tensor(tensor) then
      errors.raise("a state must be a Tensor, not %s", errors.describe(tensor))
    end
    copies[name] = tensor:copy()
  end
  return copies
end

---The seed is that of the specialisation that ran last.
function Model:get_state(format)
  check_method(self, "get_state")
  if format ~= nil then return latest_for_bytes(self):get_state(format) end
  local seed = self.latest and self.latest.instance:get_seed() or self.latest_seed
  return { seed = seed, tensors = copies_of(state_tensors(self)) }
end

---The tensors are checked by the specialisation that next runs.
function Model:set_state(state)
  check_method(self, "set_state")
  if type(state) == "string" then return latest_for_bytes(self):set_state(state) end
  local seed, tensors = executable.split_state(self.name, self.state, state)
  tensors = copies_of(tensors)
  self:seed(seed)
  self.pending = tensors
end

function Model:get_source(format)
  check_method(self, "get_source")
  if self.latest then return self.latest:get_source(format) end
  errors.raise("%s has no code until it is first called", self.name)
end

function Model:export()
  check_method(self, "export")
  local demand = self.family.demands[1]
  errors.raise("export: the code of %s depends on the %s of input '%s'; fix that with the option "
    .. "`%s` of tvm.compile", self.name, demand.kind == "value" and "value" or "shape",
    demand.input, demand.kind == "value" and "constants" or "shapes")
end

local BEFORE_FIRST_USE = { kernel_count = 0, step_count = 0, memory = { weights = 0 } }

local function index(self, key)
  if key == "specializations" then return #self.family.kept end
  if BEFORE_FIRST_USE[key] then return (self.latest or BEFORE_FIRST_USE)[key] end
  return Model[key]
end

---Sort the declared inputs and outputs into those that a caller sees, and the state.
local function sort_params(self, family)
  local wanted, outputs, is_fed = family.usage or {}, {}, {}
  for _, output in ipairs(family.outputs) do outputs[output.name] = output end
  for _, input in ipairs(family.inputs) do
    local name = (wanted.state or {})[input.name]
    table.insert(name and self.state or self.inputs, input)
    if name then
      self.growing_axes[input.name] = usage.growing_axes(input, outputs[name])
      is_fed[name] = not wanted.shown[name]
    end
  end
  for _, output in ipairs(family.outputs) do
    if not is_fed[output.name] then table.insert(self.outputs, output) end
  end
end

---@param family tvm.Family
---@return tvm.Model
local function new(family)
  family.kept = family.kept or {}
  local self = { name = family.name, pending = {}, growing_axes = {} }
  self.inputs, self.outputs, self.state = native.list({}), native.list({}), native.list({})
  sort_params(self, family)
  self.family, self.own, self.latest_seed = family, setmetatable({}, { __mode = "k" }), 0
  return setmetatable(self, { __index = index, __call = call, __tostring = executable.describe })
end

function Model:clone()
  check_method(self, "clone")
  return new(self.family)
end

return new
