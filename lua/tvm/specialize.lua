-- A model whose ranks or axes depend on its inputs. It is compiled on first use, for the facts
-- about them that its importer asks for, and each call looks its code up by those facts.

local carried = require("tvm.specialized_state")
local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local nd = require("tvm.runtime.nd")

local MOST_KEPT = 16
local MOST_ELEMENTS = 1024

---Something that must be known about one input.
---@class tvm.Demand
---@field kind "value"|"dtype"|"rank"|"extent"|"unit" The last is whether an extent is 1.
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
---@field may_find_state? boolean A specialisation may have state that the file does not declare.
---@field files? string[] Those that were read besides the model's own.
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
  if demand.kind == "dtype" then return tensor.dtype end
  if demand.kind == "value" then
    if tensor.size <= MOST_ELEMENTS then return tensor:tobytes() end
    errors.raise("%s: input '%s' decides ranks or axes, so it may have at most %d elements",
      family.name, demand.input, MOST_ELEMENTS)
  end
  local extent = demand.axis < tensor.ndim and tensor:dim(demand.axis) or 1
  if demand.kind == "unit" then return extent == 1 end
  return extent
end

local function fits(self, entry, inputs)
  local family = self.family
  for position, demand in ipairs(family.demands) do
    local key = entry.keys[position]
    if key == nil then return true end
    if key ~= key_for(family, demand, carried.tensors_for(self, inputs, demand)) then
      return false
    end
  end
  return true
end

local function compile_for(self, inputs)
  local family = self.family
  while true do
    local facts, keys = {}, {}
    for position, demand in ipairs(family.demands) do
      local tensors = carried.tensors_for(self, inputs, demand)
      keys[position] = key_for(family, demand, tensors)
      local answer = keys[position]
      if demand.kind == "value" then answer = tensors[demand.input]:copy() end
      facts[position] =
        { kind = demand.kind, input = demand.input, axis = demand.axis, answer = answer }
    end
    local model, demands = family.compile(facts)
    if model then return { keys = keys, model = model } end
    for _, demand in ipairs(demands --[[@as table]]) do table.insert(family.demands, demand) end
  end
end

---The code for these inputs, which becomes the most recently used.
local function entry_for(self, inputs)
  local family = self.family
  if type(inputs) ~= "table" then
    errors.raise("%s: the inputs must be a table of tensors by name, not %s", family.name,
      errors.describe(inputs))
  end
  local kept, position = family.kept, 1
  while kept[position] and not fits(self, kept[position], inputs) do position = position + 1 end
  local entry = kept[position] and table.remove(kept, position) or compile_for(self, inputs)
  table.insert(kept, 1, entry)
  kept[MOST_KEPT + 1] = nil
  return entry
end

---@class tvm.SpecializingModel: tvm.Model
---@field package family tvm.Family
---@field package own table<table, tvm.Model> Its clone of each kept model that it has run.
---@field package latest_seed number
---@field specializations integer How many are kept now.
---@field latest? tvm.Model It holds the state, unless that is `pending`.
---@field package pending? tvm.Tensors
---@field package with_state tvm.Tensors Copies of the state that have answered demands.
---@field package growing_axes table<string, integer> Of each input that is state.
local Model = {}

local function check_method(self, name) executable.check_method(self, Model, name) end

local NO_INPUTS = {}

local function model_for(self, inputs)
  local entry = entry_for(self, inputs == nil and NO_INPUTS or inputs)
  if not self.own[entry] then
    self.own[entry] = entry.model:clone()
    self.own[entry]:set_state({ seed = self.latest_seed })
  end
  local model = self.own[entry]
  if model ~= self.latest or self.pending then carried.hand_to(self, model) end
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

---The model that is compiled for inputs like these. Clones share it, so it is not for running.
---@param inputs? tvm.Tensors
---@return tvm.Model
function Model:version_for(inputs)
  check_method(self, "version_for")
  return entry_for(self, inputs or NO_INPUTS).model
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

for _, name in ipairs({ "reset", "get_state", "set_state" }) do
  Model[name] = function(self, argument)
    check_method(self, name)
    return carried[name](self, argument)
  end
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

for _, name in ipairs({ "load_weights", "load_weights_bytes" }) do
  Model[name] = function()
    errors.raise("%s: only a model that was loaded from an export takes other weights", name)
  end
end

local BEFORE_FIRST_USE = { kernel_count = 0, step_count = 0, memory = { weights = 0 } }

local function index(self, key)
  if key == "specializations" then return #self.family.kept end
  if BEFORE_FIRST_USE[key] then return (self.latest or BEFORE_FIRST_USE)[key] end
  return Model[key]
end

---@param family tvm.Family
---@return tvm.Model
local function new(family)
  family.kept = family.kept or {}
  local self = { name = family.name }
  carried.set_up(self, family)
  self.family, self.own, self.latest_seed = family, setmetatable({}, { __mode = "k" }), 0
  return setmetatable(self, { __index = index, __call = call, __tostring = executable.describe })
end

function Model:clone()
  check_method(self, "clone")
  return new(self.family)
end

return new
