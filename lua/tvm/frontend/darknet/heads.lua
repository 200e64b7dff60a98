-- Darknet's [yolo] and [region] layers. Each gives a row for each cell and anchor:
--
--   x, y, width, height, objectness, objectness * the probability of each class
--
-- where x and y are the box's middle, and all four are fractions of the image.

local errors = require("tvm.runtime.errors")
local pointwise = require("tvm.frontend.common.pointwise")
local relay = require("tvm.relay")
local nd = require("tvm.runtime.nd")
local shapes = require("tvm.topi.shapes")

local heads = {}

local FIELDS = 4

local function anchors_of(given, mask)
  local chosen = {}
  for position = 1, math.min(mask and #mask or given.num, #given.anchors + 1) do
    local number = mask and mask[position] or position - 1
    chosen[position] = { given.anchors[2 * number + 1], given.anchors[2 * number + 2] }
    if number < 0 or #chosen[position] < 2 then
      errors.raise("anchor %d is needed, but there are %d", number, #given.anchors // 2)
    end
  end
  return relay.const(nd.array(chosen))
end

---The offsets, sizes, objectness and classes, each { batch, rows, columns, anchors, fields }.
local function fields_of(node, x, anchors, classes)
  local ops, count = node:composer(), anchors:dim(0)
  if x:dim(1) ~= count * (classes + 5) then
    errors.raise("%d anchors and %d classes need filters=%d in the layer before, not %s", count,
      classes, count * (classes + 5), x:dim(1))
  end
  local cells = ops:reshape(ops:transpose(x, { 0, 2, 3, 1 }),
    { x:dim(0), x:dim(2), x:dim(3), count, classes + 5 })
  return table.unpack(node:split(cells, FIELDS, { 2, 2, 1, classes }))
end

local function sides(ops, width, height)
  return ops:cast(relay.dims({ width, height }, { 2 }), "float32")
end

local function rows_of(node, offsets, sizes, objectness, classes)
  local ops, batch, height, width, anchors = node:composer(), table.unpack(offsets.shape)
  local function places(count, axis)
    local along = ops:along(ops:call("arange", {}, { stop = count }), axis, 4)
    return ops:call("broadcast_to", { along }, { shape = { height, width, 1, 1 } })
  end
  local corners = ops:join({ places(width, 1), places(height, 0) }, 3)
  local middles = ops:divide(ops:add(offsets, corners), sides(ops, width, height))
  local rows = ops:join({ middles, sizes, objectness, ops:multiply(objectness, classes) }, FIELDS)
  return ops:reshape(rows, { batch, shapes.product({ height, width, anchors }), rows:dim(FIELDS) })
end

---What Darknet itself holds as the layer's output, and a later layer reads.
local function map_of(ops, x, fields)
  local cells = ops:reshape(ops:join(fields, FIELDS), { x:dim(0), x:dim(2), x:dim(3), x:dim(1) })
  return ops:transpose(cells, { 0, 3, 1, 2 })
end

---Its anchors are in pixels of the image.
---@param node tvm.ImportCall
---@param given table
---@param x tvm.Value
---@param image tvm.Value
---@return tvm.Value rows
---@return tvm.Value map
function heads.yolo(node, given, x, image)
  local ops, anchors = node:composer(), anchors_of(given, given.mask)
  local offsets, sizes, objectness, classes = fields_of(node, x, anchors, given.classes)
  local function squashed(value)
    return given.new_coords and value or ops:call("sigmoid", { value })
  end
  offsets = pointwise.affine(node, squashed(offsets), given.scale_x_y, (1 - given.scale_x_y) / 2)
  objectness, classes = squashed(objectness), squashed(classes)
  local factors = given.new_coords and ops:multiply(ops:multiply(sizes, sizes), 4)
    or ops:call("exp", { sizes })
  local fractions = ops:divide(anchors, sides(ops, image:dim(3), image:dim(2)))
  return rows_of(node, offsets, ops:multiply(factors, fractions), objectness, classes),
    map_of(ops, x, { offsets, sizes, objectness, classes })
end

---Its anchors are in cells.
---@param node tvm.ImportCall
---@param given table
---@param x tvm.Value
---@return tvm.Value rows
---@return tvm.Value map
function heads.region(node, given, x)
  local ops, anchors = node:composer(), anchors_of(given)
  local offsets, sizes, objectness, classes = fields_of(node, x, anchors, given.classes)
  offsets, objectness = ops:call("sigmoid", { offsets }), ops:call("sigmoid", { objectness })
  classes = ops:call(given.softmax and "nn.softmax" or "sigmoid", { classes })
  local fractions = ops:divide(anchors, sides(ops, x:dim(3), x:dim(2)))
  local lengths = ops:multiply(ops:call("exp", { sizes }), fractions)
  return rows_of(node, offsets, lengths, objectness, classes),
    map_of(ops, x, { offsets, sizes, objectness, classes })
end

return heads
