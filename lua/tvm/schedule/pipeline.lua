-- Compute a chain of stages a band at a time, so that what passes between them stays in cache.
--
--   before:  all of max(x), then all of exp(x - max), then all of sum(exp), then all of exp / sum
--   after:   for each band of rows: its max, its exp, its sum, its result
--
-- An axis of the last stage can be cut into bands if an axis of each earlier stage follows it.
-- A stencil needs a margin around its band, which neighbouring bands both compute.

local Formula = require("tvm.schedule.formula")
local arith = require("tvm.arith")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lanes = require("tvm.schedule.lanes")
local lists = require("tvm.runtime.lists")

---A band is this many times its margin, so that little is computed twice.
local BAND_PER_MARGIN = 16
---A wider margin is no stencil's: it comes from an offset that depends on a size, or on data.
local MOST_MARGIN = 1024
---Reductions along rows want this many in flight.
local LEAST_ROWS = 4
---An open batch is often 1, and still steps through the tiles of a whole band.
local MOST_OPEN_ROWS = 8

---How an axis follows one of the last stage: a band of n there is `scale * (n - 1) + 1 + margin`.
---@class tvm.Following
---@field leader tvm.Axis
---@field scale integer
---@field margin integer

---@class tvm.PipelineMember
---@field stage tvm.Stage
---@field state tvm.Node
---@field follows table<tvm.Axis, tvm.Following>

local pipeline = {}

---The leader that an index follows, at what scale, and the range of what is added to that.
local function analyse_index(reader, index)
  for axis, following in pairs(reader.follows) do
    if ir.mentions(index, axis) then
      local base, stride = arith.split_linear(index, axis)
      if not base or math.type(stride) ~= "integer" or stride < 1 then return nil end
      for _, other in ipairs(reader.state.axis) do
        if other ~= axis and ir.mentions(base, other) then return nil end
      end
      local low, high = arith.bounds(base)
      if not (low and high) then return nil end
      return {
        leader = following.leader,
        scale = stride * following.scale,
        low = low,
        high = high + stride * following.margin,
      }
    end
  end
end

---@return tvm.Following?
local function find_following(tensor, position, readers)
  local first, lowest, highest = nil, math.maxinteger, math.mininteger
  for _, reader in ipairs(readers) do
    for _, read in ipairs(Formula.reads_of(reader.state, tensor)) do
      local found = analyse_index(reader, read.indices[position])
      first = first or found
      if not (found and first) or found.leader ~= first.leader or found.scale ~= first.scale then
        return nil
      end
      lowest, highest = math.min(lowest, found.low), math.max(highest, found.high)
    end
  end
  if not first or highest - lowest > MOST_MARGIN then return nil end
  return { leader = first.leader, scale = first.scale, margin = highest - lowest }
end

local function is_contraction(stage, target)
  local formula = Formula.new(stage, target)
  local choice = #formula.reduce_axes > 0 and lanes.choose(formula)
  return choice and choice.is_shared
end

---@param stage tvm.Stage
---@param readers tvm.PipelineMember[] All of the stage's.
---@return tvm.PipelineMember
function pipeline.member(stage, readers)
  local state, follows = stage:state(), {}
  for position, axis in ipairs(state.axis) do
    follows[axis] = find_following(state.tensor, position, readers)
  end
  return { stage = stage, state = state, follows = follows }
end

---@param formula tvm.Formula
---@return tvm.PipelineMember
function pipeline.last_member(formula)
  local last = { stage = formula.stage, state = formula.stage:state(), follows = {} }
  for _, axis in ipairs(formula.axes) do
    last.follows[axis] = { leader = axis, scale = 1, margin = 0 }
  end
  return last
end

---Make a member of a stage whose readers are all members, and narrow `leaders` to what it follows.
local function try_join(stage, readers, leaders, target)
  local member, followed = pipeline.member(stage, readers), {}
  local state = member.state
  for _, following in pairs(member.follows) do followed[following.leader] = true end
  local kept = Formula.separate(leaders, function(axis) return followed[axis] end)
  -- A stage as small as a table of scales is not worth giving up the outermost leader for.
  local is_small = Formula.count(lists.join(state.axis, state.reduce_axis))
    * Formula.count({ leaders[1] }) <= Formula.count(readers[1].state.axis)
  if #kept == 0 or kept[1] ~= leaders[1] and is_small or is_contraction(stage, target) then
    return nil, leaders
  end
  return member, kept
end

---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.PipelineMember[] members The last stage first.
---@return tvm.Axis[] leaders
local function gather(formula, flow)
  local last = pipeline.last_member(formula)
  local members, leaders = { last }, formula.axes
  local by_tensor = { [formula.stage.tensor] = last }
  for _, member in ipairs(members) do
    for _, input in ipairs(ir.collect(member.state.body, "TeTensor")) do
      local readers = not by_tensor[input] and flow:readers_among(input, by_tensor)
      if readers and #members < flow.MOST_STAGES_MERGED then
        by_tensor[input], leaders =
          try_join(formula.stage.schedule[input], readers, leaders, formula.target)
        members[#members + 1] = by_tensor[input]
      end
    end
  end
  return members, leaders
end

---The widest margin around a leader, and the bytes that one step of it takes in all members.
---@param members tvm.PipelineMember[]
---@param leader tvm.Axis
---@param outside table<tvm.Axis, any> The leaders that go a step at a time.
---@return number margin
---@return number bytes
function pipeline.measure(members, leader, outside)
  local margin, bytes = 0, 0
  for _, member in ipairs(members) do
    local size = Formula.bytes_of(member.state.tensor.dtype)
    for _, axis in ipairs(member.state.axis) do
      local following = member.follows[axis]
      if following and following.leader == leader then
        margin = math.max(margin, following.margin / following.scale)
      elseif not (following and outside[following.leader]) then
        size = size * Formula.count({ axis })
      end
    end
    bytes = bytes + size
  end
  return margin, bytes
end

---The size of a band along each leader that is cut; outer ones go a step at a time.
local function choose_bands(formula, members, leaders)
  local sizes = {}
  for position, leader in ipairs(leaders) do
    local margin, bytes = pipeline.measure(members, leader, sizes)
    local fitting = formula.target.l1_bytes // 2 // math.max(bytes, 1)
    local is_row = leader == formula.axes[#formula.axes]
    if formula.is_open[leader] and position == 1 then
      fitting = math.min(fitting, MOST_OPEN_ROWS)
    end
    local next_leader = leaders[position + 1]
    local goes_on = next_leader and next_leader ~= formula.axes[#formula.axes]
    if margin < 1 and fitting < 1 and goes_on then
      sizes[leader] = 1
    else
      local least = is_row and LEAST_ROWS * formula.lanes
        or bytes * LEAST_ROWS > formula.target.l2_bytes / 2 and 1 or LEAST_ROWS
      local size = math.max(least, BAND_PER_MARGIN * math.floor(margin), fitting // least * least)
      if size > formula.lanes then size = size // formula.lanes * formula.lanes end
      local count = Formula.count({ leader })
      sizes[leader] = knobs.size("band", math.floor(math.max(math.min(size, count), 1)), count)
      break
    end
  end
  return sizes
end

---Split the axes that follow a cut, so that the stage's own schedule sees their true extents.
local function narrow(member, sizes, tail)
  local inner, outer = {}, {}
  for _, axis in ipairs(member.state.axis) do
    local following = member.follows[axis]
    local size = following and sizes[following.leader]
    if size then
      size = following.scale * (size - 1) + 1 + following.margin
      outer[#outer + 1], inner[axis] = member.stage:split(axis, size, { tail = tail })
    end
  end
  return inner, outer
end

---Start each long row on a vector's boundary, so that no store of it straddles two cache lines.
---@param formula tvm.Formula
function pipeline.align_rows(formula)
  local axes = formula.stage:state().storage
  if #axes > 1 and Formula.count({ axes[#axes] }) >= 4 * formula.lanes then
    formula.stage:storage_align(axes[#axes - 1], formula.lanes)
  end
end

---Compute the members inside the last one's loop over bands.
---@param formula tvm.Formula
---@param members tvm.PipelineMember[]
---@param sizes table<tvm.Axis, integer> A band's, along each leader that is cut.
---@return tvm.Formula[] formulas What is left to schedule of each member.
function pipeline.cut(formula, members, sizes)
  local inner, tasks = narrow(members[1], sizes, "shift")
  formula:order(lists.join(tasks, Formula.without({ formula.stage:loops() }, tasks)))
  local task = formula:parallelize(tasks)
  local formulas = { Formula.new(formula.stage, formula.target, inner) }
  for position = 2, #members do
    local member = members[position]
    member.stage:compute_at(formula.stage, task --[[@as tvm.Axis]])
    formulas[position] = Formula.new(member.stage, formula.target, (narrow(member, sizes, "guard")))
    pipeline.align_rows(formulas[position])
  end
  return formulas
end

---Put the stage's private producers into its loops.
---@param formula tvm.Formula
---@param flow tvm.StageFlow
---@return tvm.Formula[] formulas What is left to schedule of it, and of each of them.
function pipeline.fuse(formula, flow)
  local members, leaders = gather(formula, flow)
  if #members == 1 then return { formula } end
  return pipeline.cut(formula, members, choose_bands(formula, members, leaders))
end

return pipeline
