-- The translation of each Keras layer and operation, and the passing of masks between them.
--
-- In Keras a tensor may carry a mask, which says which of its steps are real. A layer reads those
-- of its inputs, and its output has one only if the layer keeps or makes it.

local defaults = require("tvm.frontend.common.defaults")
local errors = require("tvm.runtime.errors")
local families = require("tvm.frontend.common.families")
local lists = require("tvm.runtime.lists")
local tables = require("tvm.tables")

---@class tvm.KerasOperator
---@field call? string Its parameters, in order; "x" by default. After a name, "?" marks one that
---may be left out, "*" a list, and "!" one that is passed as the file has it. One that is also
---among `attributes` is no tensor.
---@field is_variadic? boolean Its first parameter is the list of all positional arguments.
---@field attributes? table As common/defaults.lua reads them.
---@field unread? string Settings that the shapes of the weights repeat, or that only training uses.
---@field weights? string|fun(config: table): string Their names. "bias:use_bias" is there only if
---that setting is true, and "cell/bias" belongs to the layer's attribute `cell`.
---@field outputs? integer
---@field broadcasts? integer
---@field keeps_mask? boolean
---@field is_internal? boolean Only our reader makes it.
---@field translate fun(node: tvm.KerasCall, ...: any): tvm.Value, ...

local FAMILIES = { "activations", "attention", "convolution", "core", "merging", "norms",
  "operations", "recurrent", "reshaping", "shape_operations" }

local POLICIES = { "float32", "float64", "float16", "bfloat16", "mixed_float16", "mixed_bfloat16",
  "bool", "uint8", "int32", "int64" }

---For each import, the masks by the names of their tensors.
local masks_by_import = setmetatable({}, { __mode = "k" })

local function gather_masks(node, known)
  node.masks = {}
  for position, name in ipairs(node.input_names) do
    local mask = not node.source.has_lost_mask[position] and known[name]
    node.masks[node.inputs[position]] = mask or node.masks[node.inputs[position]]
  end
end

---A mask that the call names takes the place of the one that its tensor carries.
local function add_given_masks(node, data)
  local given = node.source.arguments.mask
  if not given then return end
  given = type(given) == "table" and #given > 0 and given or { given }
  for position, tensor in ipairs(lists.of(data)) do
    if given[position] then
      node.masks[tensor] = node:cast(node:operand(given[position]), "bool")
    end
  end
end

local function arguments_of(node, parameters)
  local args = {}
  for position, parameter in ipairs(parameters) do
    local given = node.source.arguments[parameter.name]
    if given == nil and not parameter.mark:find("?", 1, true) then
      errors.raise("argument '%s' is missing", parameter.name)
    end
    args[position] = given and (parameter.mark:find("*", 1, true) and node:operands(given)
      or parameter.mark == "!" and given or node:operand(given))
  end
  return args
end

local function translate(node, operator, parameters)
  local known = masks_by_import[node.demands] or {}
  masks_by_import[node.demands] = known
  gather_masks(node, known)
  local args = arguments_of(node, parameters)
  add_given_masks(node, args[1])
  local results = table.pack(operator.translate(node, table.unpack(args, 1, #parameters)))
  local kept = operator.keeps_mask and node.masks[args[1]] or nil
  known[node.output_names[1] or ""] = node.result_mask or kept
  return table.unpack(results, 1, results.n)
end

local function weight_names(operator, values, config)
  local names, listed = {}, operator.weights or ""
  if type(listed) == "function" then listed = listed(config) end
  for name, flag in listed:gmatch("([^%s:]+):?(%S*)") do
    local is_there = config[flag]
    if is_there == nil then is_there = flag == "" or values[flag] end
    names[#names + 1] = is_there and is_there ~= 0 and name or nil
  end
  return names
end

---@return tvm.Translation
local function translation_of(name, operator)
  local is_layer, unread = not name:find("^ops::"), {}
  for setting in (operator.unread or ""):gmatch("%S+") do unread[setting] = "any" end
  local kinds, values =
    defaults.split(is_layer and { dtype = POLICIES } or nil, unread, operator.attributes)
  local names, tensors, takes = {}, {}, { mask = is_layer }
  for parameter, mark in (operator.call or "x"):gmatch("([%w_]+)(%p*)") do
    names[#names + 1] = parameter
    if not kinds[parameter] then
      tensors[#tensors + 1], takes[parameter] = { name = parameter, mark = mark }, true
    end
  end
  return {
    operator = operator,
    inputs = { 0, math.huge },
    outputs = operator.outputs,
    broadcasts = operator.broadcasts,
    attributes = kinds,
    parameters = names,
    takes = takes,
    is_variadic = operator.is_variadic,
    weight_names = function(config) return weight_names(operator, values, config) end,
    refuse = function(_, _, node) return node.layer.problem end,
    translate = function(node)
      node.attributes = tables.with(values, node.attributes)
      return translate(node, operator, tensors)
    end,
  }
end

---@type table<string, tvm.Translation|table>
local translations = families.gather("tvm.frontend.keras.layers.", FAMILIES, translation_of)

return translations
