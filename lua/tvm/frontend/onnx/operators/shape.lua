-- ONNX's operators that reshape, reorder, join, repeat and pad.

local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

operators.Reshape = {
  inputs = { 2, 2 },
  attributes = { allowzero = "int" },
  translate = function(node, x)
    local attrs = { newshape = node:known(2), allowzero = node:flag("allowzero") }
    return node:call("reshape", { x }, attrs)
  end,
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
  translate = function(node, x)
    local axes = node:setting("axes", 2)
    return node:call("squeeze", { x }, { axis = axes and #axes > 0 and axes or nil })
  end,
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
    local own, wanted = x.shape, node:known(2) or {}
    local shape = shapes.join(shapes.slice(own, 1, #own - #wanted), wanted)
    for position, dim in ipairs(own) do
      local place = position + #shape - #own
      if shapes.is(shape[place], 1) then shape[place] = dim end
    end
    return node:call("broadcast_to", { x }, { shape = shape })
  end,
}

operators.Tile = {
  inputs = { 2, 2 },
  translate = function(node, x) return node:call("tile", { x }, { reps = node:known(2) }) end,
}

operators.Pad = {
  inputs = { 1, 4 },
  attributes = { mode = { "constant", "edge", "reflect", "wrap" }, pads = "ints", value = "float" },
  translate = function(node, x)
    local pads, rank = node:required_setting("pads", 2), #x.shape
    local positions = shapes.positions(node:known(4), rank)
    if #pads ~= 2 * #positions then
      errors.raise("pads must have %d entries, not %d", 2 * #positions, #pads)
    end
    local before, after = {}, {}
    for position = 1, rank do before[position], after[position] = 0, 0 end
    for entry, position in ipairs(positions) do
      before[position], after[position] = pads[entry], pads[#positions + entry]
    end
    return node:call("nn.pad", { x }, {
      pad_before = before,
      pad_after = after,
      pad_mode = node.attributes.mode,
      pad_value = node.attributes.value or (node:known(3) or {})[1],
    })
  end,
}

return operators
