-- ONNX's operators that reshape, reorder, join, repeat and pad.

local broadcasting = require("tvm.frontend.onnx.broadcasting")
local equal = require("tvm.relay.extents").equal
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local known_values = require("tvm.relay.known_values")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local tir = require("tvm.tir")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

---Whether an extent of a new shape is open, and might stand for another.
local function is_ambiguous(x, position, extent)
  return type(extent) ~= "number" and not (x.shape[position] and equal(extent, x.shape[position]))
end

local function can_take_as_is(node, x, newshape)
  for position, extent in ipairs(newshape) do
    if is_ambiguous(x, position, extent) then return node.demands:assume("reshape") end
  end
  return true
end

---A new shape that a run gives, whose 0 and -1 are resolved before it is read.
local function shape_from_tensor(node, x, allowzero)
  local wanted, own = node:reshape(node:fixed(2), { -1 }), {}
  for position = 1, wanted:dim(0) do own[position] = x.shape[position] or 0 end
  local kept = allowzero and wanted or relay.where(relay.equal(wanted, 0), relay.dims(own), wanted)
  local is_inferred = relay.equal(kept, -1)
  local rest = relay.dims({ shapes.product(x.shape) }, {})
    // relay.prod(relay.where(is_inferred, 1, kept))
  local shape = node:read_sizes(relay.where(is_inferred, rest, kept))
  for position, known in ipairs(known_values.partly(wanted)) do
    local is_resolved = known and known ~= -1
      and not (is_ambiguous(x, position, known) and not node.demands:assume("reshape"))
    if known == 0 and not allowzero then known = own[position] end
    if is_resolved then shape[position] = known end
  end
  return shape
end

operators.Reshape = {
  inputs = { 2, 2 },
  attributes = { allowzero = "int" },
  translate = function(node, x, shape)
    local attrs = { newshape = relay.known_values(shape), allowzero = node:flag("allowzero") }
    if attrs.newshape and can_take_as_is(node, x, attrs.newshape) then
      return node:call("reshape", { x }, attrs)
    end
    return node:reshape(x, shape_from_tensor(node, x, attrs.allowzero))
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
    if axes and #axes > 0 then return node:call("squeeze", { x }, { axis = axes }) end
    node.demands:on_units(x.shape)
    return node:call("squeeze", { x })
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
    local mode, known = node.attributes.mode or "constant", value and relay.known_values(value)
    local function padded(data, fill)
      local attrs = { pad_before = before, pad_after = after, pad_mode = mode, pad_value = fill }
      return node:call("nn.pad", { data }, attrs)
    end
    local result = padded(x, node.attributes.value or known and known[1])
    if known or not value or mode ~= "constant" then return result end
    local is_data = padded(node:call("full", {}, { shape = x.shape, dtype = "bool", value = 1 }))
    return node:call("where", { is_data, result, node:reshape(value, {}) })
  end,
}

return operators
