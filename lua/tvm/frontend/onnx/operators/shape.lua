-- ONNX's operators that reshape, reorder, join, repeat and pad.

local broadcasting = require("tvm.frontend.common.broadcasting")
local computed = require("tvm.frontend.common.computed")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.Reshape = {
  inputs = { 2, 2 },
  attributes = { allowzero = "int" },
  translate = function(node, x) return computed.reshape(node, x, node:flag("allowzero")) end,
}

operators.Flatten = {
  inputs = { 1, 1 },
  attributes = { axis = "int" },
  translate = function(node, x) return node:call("nn.batch_flatten", { x }, node.attributes) end,
}

operators.Unsqueeze = {
  inputs = { 1, 2 },
  attributes = { axes = "ints" },
  translate = function(node, x)
    return node:call("expand_dims", { x }, { axis = node:required_setting("axes", 2) })
  end,
}

operators.Squeeze = {
  inputs = { 1, 2 },
  attributes = { axes = "ints" },
  translate = function(node, x) return computed.squeeze(node, x, node:setting("axes", 2)) end,
}

operators.Transpose = {
  inputs = { 1, 1 },
  attributes = { perm = "ints" },
  translate = function(node, x)
    return node:call("transpose", { x }, { axes = node.attributes.perm })
  end,
}

operators.Concat = {
  inputs = { 1, math.huge },
  attributes = { axis = "int" },
  translate = function(node)
    return node:call("concatenate", node.inputs, { axis = node:required("axis") })
  end,
}

-- The shape stretches to the data as well: where it is short or 1, the data's dimension stays.
operators.Expand = {
  inputs = { 2, 2 },
  translate = function(node, x)
    local wanted = node:sizes(2) or {}
    x = broadcasting.against(node, x, wanted)
    local own = x.shape
    local shape = shapes.join(shapes.slice(own, 1, #own - #wanted), wanted)
    local checked = {}
    for position, dim in ipairs(own) do
      local place = position + #shape - #own
      local is_stretched = broadcasting.stretches(node) and not shapes.is(dim, 1)
        and not (type(dim) == "number" and type(shape[place]) == "number")
      if shapes.is(shape[place], 1) or is_stretched then shape[place] = dim end
      -- A size that a run gives may be 1 too.
      local is_read = ir.kind(shape[place]) == "Var" and shape[place].origin
      if is_read and not (is_stretched or shapes.is(dim, 1)) then
        checked[place], shape[place] = tir.if_then_else(shape[place]:eq(1), dim, shape[place]), dim
      end
    end
    if not next(checked) then return node:call("broadcast_to", { x }, { shape = shape }) end
    for place, dim in ipairs(shape) do checked[place] = checked[place] or dim end
    return node:reshape(node:call("broadcast_to", { x }, { shape = checked }), shape)
  end,
}

operators.Tile = {
  inputs = { 2, 2 },
  translate = function(node, x) return node:call("tile", { x }, { reps = node:sizes(2) }) end,
}

operators.Pad = {
  inputs = { 1, 4 },
  attributes = { mode = { "constant", "edge", "reflect", "wrap" }, pads = "ints", value = "float" },
  translate = function(node, x, _, value)
    local pads, rank = node.attributes.pads or node:sizes(2, { signed = true }), #x.shape
    if not pads then errors.raise("'pads' is missing") end
    local positions = shapes.positions(node:known(4), rank)
    if #pads ~= 2 * #positions then
      errors.raise("pads must have %d entries, not %d", 2 * #positions, #pads)
    end
    local before, after = {}, {}
    for position = 1, rank do before[position], after[position] = 0, 0 end
    for entry, position in ipairs(positions) do
      before[position], after[position] = pads[entry], pads[#positions + entry]
    end
    local attrs = { pad_before = before, pad_after = after, pad_mode = node.attributes.mode }
    attrs.pad_value = node.attributes.value
    return computed.pad(node, x, attrs, value)
  end,
}

return operators
