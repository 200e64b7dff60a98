-- Fetch the next panel of packed weights while the current one is in use.
--
-- A panel is read once from memory and then again and again from the cache, so left alone the
-- memory is busy for the first pass and idle for the rest. Panels follow each other in memory, and
-- a prefetch or two in each step of the sum spreads the next one's fetch over all the passes.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local te = require("tvm.te")
local tir = require("tvm.tir")

local CACHE_LINE_BYTES = 64
---Weights up to this share of the second cache level stay there.
local CACHED_SHARE = 0.6
---Steps of a sum that cover the latency of the third cache level.
local STEPS_AHEAD = 8
---Converting weights fills the processor's window, so only these prefetches keep the memory busy.
local NARROW_BYTES_AHEAD = 12288
---About what memory delivers in the time of one step.
local MOST_LINES_PER_STEP = 2

local stream = {}

---@param weight_bytes number
---@param target tvm.Target
---@return boolean
function stream.stays_cached(weight_bytes, target)
  return weight_bytes <= CACHED_SHARE * target.l2_bytes
end

---The number of the current step among all those of some loops, and how many there are.
---@param most_open integer An open loop counts as this long, and repeats its last step from there.
local function count_steps(loops, most_open)
  local step, steps = te.const(0), 1
  for _, loop in ipairs(loops) do
    local extent = Formula.constant_extent(loop)
    local count = extent or most_open
    step, steps = step * count + (extent and loop or tir.min(loop, count - 1)), steps * count
    if not extent then most_open = 1 end
  end
  return step, steps
end

---@param formula tvm.Formula
---@param start tvm.Expr The read of the current panel's first element.
---@param panel_elements number
---@param loops tvm.Axis[] Those that run while one panel is in use, outermost first.
function stream.prefetch_next(formula, start, panel_elements, loops)
  local lines = panel_elements * formula.element_bytes / CACHE_LINE_BYTES
  local _, fixed_steps = count_steps(loops, 1)
  -- An open number of passes may be small, so the first few fetch all.
  local passes = math.ceil(lines / MOST_LINES_PER_STEP / math.max(fixed_steps, 1))
  local step, steps = count_steps(loops, passes)
  local stride = math.ceil(panel_elements / math.max(steps, 1))
  local line = CACHE_LINE_BYTES // formula.element_bytes
  -- With so few passes the memory is never idle, and the processor's own prefetching keeps up.
  if stride > MOST_LINES_PER_STEP * line then return end
  for within = 0, stride - 1, line do
    local indices = start.indices
    indices[#indices] = indices[#indices] + math.tointeger(panel_elements) + step * stride + within
    formula.stage:prefetch(start.tensor(table.unpack(indices)), loops[#loops])
  end
end

---For weights that are read once, in the order of memory: fetch a little way into the first cache.
---Within the second level the processor does better alone.
---@param formula tvm.Formula
---@param weights tvm.Expr Their read.
---@param columns integer How many each step of the sum takes.
---@param bytes number Of all of them.
function stream.prefetch_ahead(formula, weights, columns, bytes)
  if bytes < formula.target.l2_bytes then return end
  local sums = Formula.separate({ formula.stage:loops() }, function(loop)
    return loop.role == "reduce" and Formula.is_long(loop)
  end)
  local stored = Formula.bytes_of(weights.dtype)
  local steps = stored < formula.element_bytes and NARROW_BYTES_AHEAD // (columns * stored)
  for column = 0, columns - 1, CACHE_LINE_BYTES // stored do
    local indices = weights.indices
    indices[#indices] = indices[#indices] + column
    formula.stage:prefetch(weights.tensor(table.unpack(indices)), sums[#sums], steps or STEPS_AHEAD)
  end
end

---The read with some of its axes at 0.
---@param read tvm.Expr
---@param axes tvm.Axis[]
---@return tvm.Expr
function stream.at_start(read, axes)
  local zeros = {}
  for _, axis in ipairs(axes) do zeros[axis] = te.const(0) end
  return ir.substitute(read, zeros)
end

return stream
