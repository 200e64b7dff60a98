-- Random sums of products, as layers for spec/support/gpu_layers.lua: any axes in any order, some
-- open, with an epilogue.

local choices = require("spec.support.choices")
local te = require("tvm.te")

local chance, pick, shuffled = choices.chance, choices.pick, choices.shuffled

local GROUPS = { { 8 }, { 12 }, { 17 }, { 36 }, { 70 }, { 2, 8 }, { 3, 5 }, { 5, 1, 4 }, { 3 } }

local function new_axes(extents)
  local axes = {}
  for position, extent in ipairs(extents) do axes[position] = { extent = extent } end
  return axes
end

local function mixed(...)
  local axes = {}
  for _, group in ipairs({ ... }) do table.move(group, 1, #group, #axes + 1, axes) end
  return chance(0.5) and shuffled(axes) or axes
end

local function each(axes, convert)
  local values = {}
  for position, axis in ipairs(axes) do values[position] = convert(axis, position) end
  return values
end

return function()
  local batch = new_axes(pick({ {}, {}, { 2 } }))
  local rows, columns = new_axes(pick(GROUPS)), new_axes(pick(GROUPS))
  local terms = new_axes(pick(GROUPS))
  local left, right = mixed(batch, rows, terms), mixed(batch, terms, columns)
  local result = mixed(batch, rows, columns)
  local function extent_of(axis) return axis.extent end
  local function make(a, b)
    local dims, index = {}, {}
    each(left, function(axis, position) dims[axis] = a.shape[position] end)
    each(right, function(axis, position) dims[axis] = b.shape[position] end)
    local function read(tensor, axes)
      local indices = each(axes, function(axis) return index[axis] end)
      return tensor(table.unpack(indices)):astype("float32")
    end
    return te.compute(each(result, function(axis) return dims[axis] end), function(...)
      for position, axis in ipairs(result) do index[axis] = select(position, ...) end
      for _, axis in ipairs(terms) do index[axis] = te.reduce_axis({ 0, dims[axis] }) end
      local reduced = each(terms, function(axis) return index[axis] end)
      return te.sum(read(a, left) * read(b, right), { axis = reduced }) + ...
    end)
  end
  return {
    shapes = { each(left, extent_of), each(right, extent_of) }, make = make,
    dtype = pick({ "float32", "float16" }), open = chance(0.4) and { pick(left).extent } or nil,
  }
end
