-- The state of a model that compiles on first use; see specialize.lua.
--
-- The specialisation that ran last holds it, and hands it to the next. Until one runs, it is
-- `pending`.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local usage = require("tvm.relay.usage")

local carried = {}

---@return tvm.Tensors
function carried.tensors(self)
  return self.pending or self.latest:get_state().tensors --[[@as tvm.Tensors]]
end

---Make a specialisation the one that holds the state.
function carried.hand_to(self, model)
  local state = { seed = model.instance:get_seed(), tensors = carried.tensors(self) }
  if not self.family.may_find_state then return model:set_state(state) end
  local ok, failure = pcall(model.set_state, model, state)
  if not ok then
    errors.raise("%s: its state was made for other inputs than these; call reset() first (%s)",
      self.name, errors.message(failure))
  end
  table.move(model.state, #self.state + 1, #model.state, #self.state + 1, self.state)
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

local function has_shape_of(self, position, tensor)
  for axis = 0, tensor.ndim - 1 do
    if self.latest.instance:state_extent(position, axis) ~= tensor:dim(axis) then return false end
  end
  return true
end

---A tensor that answers a demand as the state does. An earlier one serves if only its shape counts.
local function stand_in(self, position, demand, inputs)
  local state = self.state[position]
  local earlier = not self.pending and demand.kind ~= "value" and self.with_state[state.name]
  if earlier and has_shape_of(self, position, earlier) then return earlier end
  return carried.tensors(self)[state.name] or zeros_for(self, state, inputs)
end

---What demands are answered from: the inputs, and the state.
function carried.tensors_for(self, inputs, demand)
  for position, state in ipairs(self.state) do
    if state.name == demand.input then
      self.with_state[state.name] = stand_in(self, position, demand, inputs)
      return self.with_state
    end
  end
  return inputs
end

---Sort the declared inputs and outputs into those that a caller sees, and the state.
function carried.set_up(self, family)
  self.pending, self.growing_axes, self.with_state = {}, {}, {}
  self.inputs, self.outputs, self.state = native.list({}), native.list({}), native.list({})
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

function carried.reset(self)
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
function carried.get_state(self, format)
  if format ~= nil then return latest_for_bytes(self):get_state(format) end
  local seed = self.latest and self.latest.instance:get_seed() or self.latest_seed
  return { seed = seed, tensors = copies_of(carried.tensors(self)) }
end

---The tensors are checked by the specialisation that next runs.
function carried.set_state(self, state)
  if type(state) == "string" then return latest_for_bytes(self):set_state(state) end
  local params = self.state
  if self.family.may_find_state and type(state) == "table" and type(state.tensors) == "table" then
    params = {}
    for name in pairs(state.tensors) do params[#params + 1] = { name = name } end
  end
  local seed, tensors = executable.split_state(self.name, params, state)
  tensors = copies_of(tensors)
  self:seed(seed)
  self.pending = tensors
end

return carried
