-- The translation of each TensorFlow operator.

local defaults = require("tvm.frontend.common.defaults")
local families = require("tvm.frontend.common.families")
local sizes = require("tvm.frontend.common.tensorflow.sizes")
local support = require("tvm.frontend.common.support")
local tables = require("tvm.tables")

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

---The inputs that give sizes or bounds.
local SIZES = {
  BatchToSpaceND = { 3 },
  BroadcastTo = { 2 },
  Conv2DBackpropInput = { 1 },
  Conv3DBackpropInputV2 = { 1 },
  Fill = { 1 },
  MirrorPad = { 2 },
  OneHot = { 2 },
  Pad = { 2 },
  PadV2 = { 2 },
  RandomStandardNormal = { 1 },
  RandomUniform = { 1 },
  Reshape = { 2 },
  ResizeBicubic = { 2 },
  ResizeBilinear = { 2 },
  ResizeNearestNeighbor = { 2 },
  ScatterNd = { 3 },
  Slice = { 2, 3 },
  SpaceToBatchND = { 3 },
  SplitV = { 2 },
  StridedSlice = { 2, 3 },
  TensorArrayV3 = { 1 },
  TensorListReserve = { 1, 2 },
  Tile = { 2 },
  TopKV2 = { 2 },
}

---@return tvm.Translation
local function translation_of(name, operator)
  local kinds, values = defaults.split(operator.attributes)
  local inputs, places, count = operator.inputs, {}, 0
  for result in (operator.results or "output"):gmatch("%S+") do
    places[result], count = count, count + 1
  end
  return {
    inputs = type(inputs) == "table" and inputs or { inputs, inputs },
    outputs = operator.outputs or operator.parts and support.MANY or count,
    results = places,
    parts = operator.parts,
    attributes = kinds,
    broadcasts = operator.broadcasts,
    takes_containers = operator.takes_containers,
    refuse = function(_, _, node) return node.problem end,
    translate = function(node)
      node.attributes = tables.with(values, node.attributes)
      sizes.widen_inputs(node, SIZES[name])
      return operator.translate(node, table.unpack(node.inputs))
    end,
  }
end

---@type table<string, tvm.Translation|table>
local translations = families.gather("tvm.frontend.tensorflow.operators.", FAMILIES, translation_of)

return translations
