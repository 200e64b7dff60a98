-- Turn a scatter whose constant indices fill a box into an assignment to a slice, which fuses.
-- PyTorch exports `x[:, 2:4] = y` in this way.
--
--   before:  scatter_nd(x, const({ { 0, 2 }, { 0, 3 }, { 1, 2 }, { 1, 3 } }), y)
--   after:   strided_set(x, reshape(y), { begin = { 0, 2 }, stop = { 2, 4 } })

local constants = require("tvm.relay.constants")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")

---The slice whose indices, in row-major order, are the tuples; nil if there is none.
local function box_of(coordinates, depth, shape)
  local box, lengths, period = { begin = {}, stop = {}, strides = {} }, {}, depth
  for position = depth, 1, -1 do
    local first, last = coordinates[position], coordinates[#coordinates - depth + position]
    local stride = last > first and (coordinates[period + position] or first) - first or 1
    local extent = shape[position]
    if stride < 1 or first < 0 or last < first or type(extent) ~= "number" or last >= extent then
      return nil
    end
    local length = (last - first) // stride + 1
    for at = position, #coordinates, depth do
      if coordinates[at] ~= first + (at - 1) // period % length * stride then return nil end
    end
    box.begin[position], box.stop[position], box.strides[position] = first, last + 1, stride
    lengths[position], period = length, period * length
  end
  if period == #coordinates then return box, lengths end
end

local function simplify(call, args)
  local known = signature.of(call)
  if not known or known.op ~= "scatter_nd" or known.attrs.reduction ~= "none" then return nil end
  local x, indices, updates = table.unpack(args)
  if known.attrs.coordinates ~= "last" or not make.is_constant(indices) then return nil end
  local data, depth = constants.data(indices), indices:dim(-1)
  if data.size == 0 then return nil end
  local box, lengths = box_of(data:reshape({ data.size }):totable(), depth, x.shape)
  if not box then return nil end
  local shape = shapes.join(lengths, shapes.slice(x.shape, depth + 1))
  updates = make.call("reshape", { updates }, { newshape = shape, allowzero = true }, call.name)
  return make.call("strided_set", { x, updates }, box, call.name)
end

---@return tvm.Pass
return function()
  return graph.pass("SimplifyScatter", function(func) return graph.rewrite(func, simplify) end)
end
