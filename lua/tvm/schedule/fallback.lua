-- The direct sums that a faster form of a convolution falls back on, for data that would spoil it.
--
-- Those forms let an input reach results whose windows it is not in, and count on it to cancel, or
-- to be multiplied by zero. An infinity or a NaN does neither. So a cheap check says where the
-- direct sums are needed, and they run only there.

local Formula = require("tvm.schedule.formula")
local inline = require("tvm.schedule.inline")
local shapes = require("tvm.topi.shapes")
local te = require("tvm.te")

---Each sum waits for its last term, so this many vectors of them go together.
local IN_FLIGHT = 4
local DIRECT = "direct"

---A channels-last layer, whose channels are `together` neighbouring results as in grouping.lua.
---@class tvm.DirectLayer
---@field data tvm.TeTensor
---@field window tvm.Window
---@field weight fun(output: tvm.Expr, input: tvm.Expr, ...: tvm.Expr): tvm.Expr With the taps last.
---@field channels integer
---@field together integer

local fallback = {}

---A stage that checks for such data, or that mends what it spoils.
---@param name string
---@param shape tvm.Dim[]
---@param element fun(index: tvm.Expr[]): tvm.Expr
---@return tvm.TeTensor
function fallback.stage(name, shape, element)
  return shapes.compute(name, shape, element, inline.ASIDE)
end

---The window of each one of the results that are taken together.
---@param axis tvm.WindowAxis
---@param together integer
---@return tvm.Dim taps
---@return integer stride
function fallback.own_window(axis, together)
  local stride = axis.stride // together
  return axis.taps - (together - 1) * stride, stride
end

---The layer's own padded copy may exist only a band at a time, and a last tile passes its end.
---@param layer tvm.DirectLayer
---@param image tvm.Expr
---@param padded tvm.Expr[] A place on each spatial axis, counted from the start of the padding.
---@param input tvm.Expr
---@return tvm.Expr
function fallback.read(layer, image, padded, input)
  local place = layer.window:map(function(axis, number) return padded[number] - axis.before end)
  local is_inside = layer.window:map(function(axis, number)
    return te.all(place[number]:ge(0), place[number]:lt(axis.size))
  end)
  local value = shapes.read(layer.data, shapes.join({ image }, place, { input }))
  return te.if_then_else(te.all(table.unpack(is_inside)), value, 0)
end

local function direct_sum(layer, image, output, channel)
  local window = layer.window
  local taps, input = window:reduce_axes(), te.reduce_axis({ 0, layer.data:dim(-1) })
  local value = fallback.read(layer, image, window:place(output, taps), input)
  local own_taps, stride = fallback.own_window(window.axes[#taps], layer.together)
  local own_tap = taps[#taps] - channel // (layer.channels // layer.together) * stride
  return te.sum(value * layer.weight(channel, input, table.unpack(taps)), {
    axis = shapes.join(taps, { input }),
    where = layer.together > 1 and te.all(own_tap:ge(0), own_tap:lt(own_taps)) or nil,
  })
end

---@param layer tvm.DirectLayer
---@param shape tvm.Dim[] Of the results, with the image first and the channel last.
---@param is_needed fun(index: tvm.Expr[]): tvm.Expr
---@param place fun(index: tvm.Expr[]): tvm.Expr[] A result's, on each spatial axis.
---@return fun(index: tvm.Expr[], fast: tvm.Expr): tvm.Expr mend Gives the direct sum if needed.
function fallback.mender(layer, shape, is_needed, place)
  local direct = fallback.stage(DIRECT, shape, function(index)
    local sum = direct_sum(layer, index[1], place(index), index[#index])
    return te.if_then_else(is_needed(index), sum, 0)
  end)
  return function(index, fast)
    return te.if_then_else(is_needed(index), shapes.read(direct, index), fast)
  end
end

---@param tensor tvm.TeTensor
---@return boolean
function fallback.is_direct(tensor)
  return tensor.op.tag == inline.ASIDE and tensor.name == DIRECT
end

---Direct sums seldom run, so they are little code.
---@param formula tvm.Formula
function fallback.schedule(formula)
  local stage = formula.stage
  local channel = select(-1, stage:axes())
  local channels = Formula.constant_extent(channel)
  local width = formula:width_for(channels)
  local vectors = IN_FLIGHT
  while vectors > 1 and channels % (vectors * width) ~= 0 do vectors = vectors // 2 end
  local _, column = stage:split(channel, vectors * width, { tail = "mask" })
  local vector, lane = stage:split(column, width)
  formula:order(shapes.join({ stage:reduce_axes() }, { vector, lane }))
  stage:unroll(vector):vectorize(lane):skip_else()
end

---Each of the reader's tasks makes its own sums, which then need no buffer as large as the result.
---@param formula tvm.Formula
---@param flow tvm.StageFlow
function fallback.schedule_in_tasks(formula, flow)
  local stage = formula.stage
  local reader = stage.schedule[flow.readers[stage.tensor][1]]
  fallback.schedule(formula)
  for _, loop in ipairs(reader:state().loops) do
    if loop.kind == "parallel" then stage:compute_at(reader, loop.axis) end
  end
end

return fallback
