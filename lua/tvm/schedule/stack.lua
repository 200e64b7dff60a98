-- Compute layers on an image a band of lines at a time, each with its own schedule.
--
--   before:  all of depthwise(x), then all of pointwise(that)
--   after:   for each band of lines: its depthwise, its pointwise

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local pipeline = require("tvm.schedule.pipeline")
local window = require("tvm.schedule.window")

local ENOUGH_TASKS = 8
---What starting a band costs, as a part of one line's work.
local BAND_OVERHEAD = 0.25
local LINES_IF_OPEN, LINES_PER_MARGIN_IF_OPEN = 2, 8

local stack = {}

local function is_layer(state)
  return state.tensor.ndim == 4 and #state.reduce_axis > 0
end

---The layer that only this one reads, if its images and lines follow those of the last.
---@return tvm.PipelineMember?
local function layer_below(member, flow, image, line)
  local schedule = member.stage.schedule
  for _, input in ipairs(ir.collect(ir.collect(member.state.body, "Reduce")[1], "TeTensor")) do
    local readers = flow:readers_among(input, { [member.stage.tensor] = member })
    local below = readers and is_layer(schedule[input]:state())
      and pipeline.member(schedule[input], readers)
    if below then
      local own_image, own_line = table.unpack(below.state.axis)
      local follows_image = not Formula.is_long(image)
        or below.follows[own_image] and below.follows[own_image].leader == image
      local follows_line = below.follows[own_line] and below.follows[own_line].leader == line
      return follows_image and follows_line and below or nil
    end
  end
end

---The lines of a band that waste the least, of those that fit the cache and leave enough tasks.
local function choose_lines(members, line, target)
  local margin, bytes = pipeline.measure(members, line, { [members[1].state.axis[1]] = true })
  local count = Formula.constant_extent(line)
  if not count then return math.max(LINES_IF_OPEN, math.ceil(margin * LINES_PER_MARGIN_IF_OPEN)) end
  local most = math.min(target.l2_bytes / 4 // bytes, count // ENOUGH_TASKS)
  local best, least = 1, math.huge
  if margin == 0 then most = math.min(most, window.LINES_TOGETHER) end
  for lines = 1, math.max(most, 1) do
    local cost = math.ceil(count / lines / 2) * (lines + margin + BAND_OVERHEAD)
    if cost < least then best, least = lines, cost end
  end
  return best
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Formula[]? bands One for each layer, left to schedule; nil if there is only one.
function stack.fuse(formula, flow)
  local stage = formula.stage
  if not (formula.reduce and is_layer(stage:state())) then return nil end
  local image, line = stage:axes()
  local members = { pipeline.last_member(formula) }
  for _, member in ipairs(members) do
    members[#members + 1] = layer_below(member, flow, image, line)
  end
  if #members == 1 then return nil end
  local lines = choose_lines(members, line, formula.target)
  local sizes = { [line] = knobs.size("stack_lines", lines, Formula.count({ line })) }
  sizes[image] = Formula.is_long(image) and 1 or nil
  return pipeline.cut(formula, members, sizes)
end

return stack
