-- The translation of each TensorFlow operator.

local defaults = require("tvm.frontend.common.defaults")

---@class tvm.TensorflowOperator
---@field inputs integer|integer[] How many, or the fewest and the most.
---@field attributes? table As common/defaults.lua reads them.
---@field results? string The names of its outputs, if they have several.
---@field parts? string The attribute that counts its outputs.
---@field outputs? integer The most, if neither of those says.
---@field broadcasts? integer
---@field takes_containers? boolean Its inputs may be lists of tensors.
---@field translate fun(node: tvm.TensorflowCall, ...: any): any, ...

local FAMILIES = { "arithmetic", "control", "images", "indexing", "layers", "lists", "shape" }

local ANY = math.maxinteger - 1

---@return tvm.Translation
local function translation_of(operator)
  local kinds, values = defaults.split(operator.attributes)
  local inputs, places, count = operator.inputs, {}, 0
  for name in (operator.results or "output"):gmatch("%S+") do
    places[name], count = count, count + 1
  end
  return {
    inputs = type(inputs) == "table" and inputs or { inputs, inputs },
    outputs = operator.outputs or operator.parts and ANY or count,
    results = places,
    parts = operator.parts,
    attributes = kinds,
    broadcasts = operator.broadcasts,
    takes_containers = operator.takes_containers,
    refuse = function(_, _, node) return node.problem end,
    translate = function(node, ...)
      defaults.fill(node.attributes, values)
      return operator.translate(node, ...)
    end,
  }
end

---@type table<string, tvm.Translation|table>
local translations = {}

for _, family in ipairs(FAMILIES) do
  for name, operator in pairs(require("tvm.frontend.tensorflow.operators." .. family)) do
    assert(not translations[name], name .. " has two translations")
    translations[name] = translation_of(operator)
  end
end

return translations
