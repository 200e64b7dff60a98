-- The calls of a functional Keras model, each made after those whose results it takes.
--
-- A tensor is written as { layer, call, output }. Keras 3 marks it as a __keras_tensor__ among a
-- call's `args` and `kwargs`. Keras 2 lists the tensors of the first argument, each with the other
-- arguments after it.

local errors = require("tvm.runtime.errors")
local json = require("tvm.frontend.keras.json")
local lists = require("tvm.runtime.lists")
local nodes = require("tvm.frontend.keras.nodes")

local MOST_DEPTH = 10000

---@class tvm.KerasCalls
---@field model tvm.KerasLayer
---@field inputs tvm.KerasLayer[]
---@field layers table<string, tvm.KerasLayer>
---@field results table<tvm.KerasLayer, table> Of each call; false while it is being made.
local Calls = {}
Calls.__index = Calls

local function is_reference(item)
  return type(item[1]) == "string" and math.type(item[2]) == "integer"
    and math.type(item[3]) == "integer"
end

local function references_in(structure)
  local found = {}
  nodes.map(json.expect(structure, "table", "a model's list of inputs or outputs"), function(item)
    found[#found + 1] = is_reference(item) and item or nil
    return is_reference(item) and item
  end)
  return found
end

---@param structure table
---@return string[] keys Those of a dictionary, in order; none for a list.
function Calls.keys_of(structure) return #structure == 0 and lists.sorted_keys(structure) or {} end

---@param model tvm.KerasLayer
---@return tvm.KerasCalls
function Calls.new(model)
  local self = setmetatable({ model = model, layers = {}, results = {}, depth = 0 }, Calls)
  for _, layer in ipairs(model.children) do
    if self.layers[layer.name] then errors.raise("two layers are named '%s'", layer.name) end
    self.layers[layer.name], self.results[layer] = layer, {}
  end
  self.inputs = lists.map(references_in(model.config.input_layers), function(reference)
    return self:layer_named(reference[1])
  end)
  return self
end

function Calls:layer_named(name)
  return self.layers[name] or errors.raise("'%s' has no layer '%s'", self.model.name, name)
end

---Whether a model's own construction counts as its first call.
local function has_own_call(layer)
  if not layer.is_model then return false end
  if layer.op ~= "Sequential" then return true end
  local first = layer.children[1] or { config = {} }
  return layer.version < 300 and first.config.batch_input_shape ~= nil
end

---@param counts_own boolean Keras 3 counts that call only in a model's list of outputs.
function Calls:tensor(reference, counts_own)
  local layer, number = self:layer_named(reference[1]), reference[2] + 1
  if counts_own and has_own_call(layer) then number = math.max(number - 1, 1) end
  return self:result(layer, number)(reference[3])
end

function Calls:arguments_of(stored)
  json.expect(stored, "table", "a layer's call")
  local others = {}
  local function replace(item)
    if item.class_name == "__keras_tensor__" then
      local history = json.expect(item.config, "table", "a tensor").keras_history
      return nodes.tensor(self:tensor(references_in(history)[1] or { "?", 0, 0 }, false))
    elseif item[1] == "_CONSTANT_VALUE" then
      others = item[4] or others
      return item[3]
    elseif self.model.version < 300 and is_reference(item) then
      others = item[4] or others
      return nodes.tensor(self:tensor(item, true))
    end
  end
  local function keywords(value)
    local found = nodes.map(value, replace)
    if type(found) == "table" and #found == 0 and not nodes.is_tensor(found) then return found end
    errors.raise("its description is damaged: a call's keywords are no dictionary")
  end
  if stored.args then
    local args = json.expect(nodes.map(stored.args, replace), "table", "a list of arguments")
    return { args = args, kwargs = keywords(stored.kwargs or {}) }
  end
  local first = nodes.map(stored, replace)
  if type(first) == "table" and #first == 1 and nodes.is_tensor(first[1]) then first = first[1] end
  return { args = { first }, kwargs = keywords(others) }
end

---@return tvm.KerasResults
function Calls:result(layer, number)
  local results = self.results[layer]
  if results[number] == false then errors.raise("'%s' depends on its own output", layer.name) end
  if not results[number] then
    local stored =
      layer.calls[number] or errors.raise("'%s' has no call %d", layer.name, number - 1)
    results[number], self.depth = false, self.depth + 1
    if self.depth > MOST_DEPTH then errors.raise("its layers are too far out of order") end
    results[number] = self.apply(layer, self:arguments_of(stored))
    self.depth = self.depth - 1
  end
  return results[number]
end

---@param inputs string[]
---@param apply fun(layer: tvm.KerasLayer, call: tvm.KerasArguments): tvm.KerasResults
---@return string[] outputs
function Calls:run(inputs, apply)
  if #inputs ~= #self.inputs then
    errors.raise("'%s' takes %d inputs, not %d", self.model.name, #self.inputs, #inputs)
  end
  self.apply = apply
  for position, layer in ipairs(self.inputs) do
    self.results[layer][1] = function() return inputs[position] end
  end
  for _, layer in ipairs(self.model.children) do
    for number in ipairs(layer.calls) do self:result(layer, number) end
  end
  return lists.map(references_in(self.model.config.output_layers), function(reference)
    return self:tensor(reference, true)
  end)
end

return Calls
