-- Choose the axis along which a reduction's vectors run, by what each choice would cost.
--
-- Along a spatial axis, each lane is another result. Along a reduce axis, the lanes are added up
-- at the end. An operand that is not contiguous along the axis is gathered, or, if it is used
-- often enough, packed once into a copy that is.

local Formula = require("tvm.schedule.formula")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")

-- Rough costs in cycles.
local VECTOR_OPERATION, GATHERED_LANE, SHUFFLED_PAIR, COMBINING_LANES = 0.5, 0.75, 1.5, 6
---What an open size is taken to be where a wrong guess would cost most if it is small.
local SMALL_BATCH = 4
local MOST_NARROW_COLUMNS = 8
local MOST_CHOICES_TRIED = 3

---@class tvm.Lanes: tvm.Costed
---@field axis tvm.Axis
---@field width integer
---@field is_reduced boolean The axis is a reduce axis.
---@field vectors tvm.Expr[] The reads that differ from lane to lane.
---@field scalars tvm.Expr[] The others.
---@field scattered tvm.Expr[] Those of `vectors` that are not contiguous.
---@field is_gathered? boolean One of those cannot be packed. Its code is long, so is not unrolled.
---@field is_shared boolean Vectors serve several results: it is a contraction.

local lanes = {}

local function other_axes(formula, axis) return Formula.without(formula.axes, { axis }) end

---How many results use each element of a read.
local function reuse_of(formula, axis, read)
  local sharing = Formula.separate(other_axes(formula, axis), function(other)
    return not Formula.any_moves({ read }, other)
  end)
  -- Packing for a few columns gains little on a large batch, and costs much on a small one.
  local is_narrow = Formula.count({ axis }) <= MOST_NARROW_COLUMNS
  if is_narrow and #sharing == 1 and not Formula.constant_extent(sharing[1]) then
    return SMALL_BATCH
  end
  return Formula.count(sharing)
end

local function is_any_reused(formula, axis, reads)
  for _, read in ipairs(reads) do
    if reuse_of(formula, axis, read) > 1 then return true end
  end
  return false
end

local function evaluate(formula, axis, width)
  local choice = { axis = axis, width = width, is_reduced = axis.role == "reduce" }
  choice.vectors, choice.scalars, choice.scattered = {}, {}, {}
  -- With lanes along the sum both operands are vectors, so there are more loads for each product.
  local per_vector = VECTOR_OPERATION * (choice.is_reduced and 1.5 or 1)
  for _, read in ipairs(formula.reads) do
    local stride = Formula.lane_stride(read, axis, width)
    table.insert(stride == 0 and choice.scalars or choice.vectors, read)
    if stride ~= 0 and stride ~= 1 then
      table.insert(choice.scattered, read)
      local is_packable = Formula.stride(read, axis) and formula:may_pack(read)
      local reuse = is_packable and reuse_of(formula, axis, read) or 1
      local is_shuffled = reuse <= 1 and stride == 2 and axis == formula.axes[#formula.axes]
      choice.is_gathered = choice.is_gathered or reuse <= 1 and not is_shuffled
      per_vector = per_vector + (is_shuffled and SHUFFLED_PAIR or GATHERED_LANE * width / reuse)
    end
  end
  for _, other in ipairs(other_axes(formula, axis)) do
    choice.is_shared = choice.is_shared or not Formula.any_moves(choice.vectors, other)
  end
  if choice.is_reduced then choice.is_shared = is_any_reused(formula, axis, choice.vectors) end
  local extent, terms = math.max(Formula.count({ axis }), 1), Formula.count(formula.reduce_axes)
  -- A gather costs as much with its lanes empty.
  if choice.is_gathered and formula.is_open[axis] then extent = math.min(extent, SMALL_BATCH) end
  choice.cost = terms * per_vector * math.ceil(extent / width) / extent
    + (choice.is_reduced and COMBINING_LANES or 0)
  return choice
end

---Results are stored along the last axis, so lanes along any other are scattered.
local function store_cost(formula, axis)
  return (axis.role == "reduce" or axis == formula.axes[#formula.axes]) and 0 or 2 * GATHERED_LANE
end

---@param formula tvm.Formula
---@param axis tvm.Axis
---@return tvm.Lanes
function lanes.along(formula, axis)
  return evaluate(formula, axis, formula:width_for(Formula.constant_extent(axis)))
end

local function choose(formula)
  local choices = {}
  local sums = formula:may_reorder() and formula.reduce_axes or {}
  for position, axis in ipairs(lists.join(formula.axes, sums)) do
    local width = formula:width_for(Formula.constant_extent(axis))
    local is_likely = axis == formula.axes[#formula.axes]
    -- Narrower vectors may fit within the groups of a grouped convolution.
    repeat
      local choice = evaluate(formula, axis, width)
      if choice.is_gathered and width > Formula.MOST_GATHERED_LANES then
        choice = evaluate(formula, axis, Formula.MOST_GATHERED_LANES)
      end
      choice.cost = choice.cost + store_cost(formula, axis)
      choice.name, choices[#choices + 1] = ("%d of axis %d"):format(choice.width, position), choice
      width = width // 2
    until width < 4 or #choice.scattered == 0 or not is_likely
  end
  return knobs.cheapest("lanes", choices, MOST_CHOICES_TRIED)
end

---@param formula tvm.Formula
---@return tvm.Lanes? choice Nil if there is no axis to choose.
function lanes.choose(formula)
  formula.chosen_lanes = formula.chosen_lanes or choose(formula)
  return formula.chosen_lanes
end

return lanes
