-- What the automatic schedules need to know of one stage: its axes, and how its reads move.

local arith = require("tvm.arith")
local dtypes = require("tvm.topi.dtypes")
local hvx = require("tvm.schedule.hvx")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local rows = require("tvm.schedule.rows")
local tables = require("tvm.tables")
local te = require("tvm.te")

---What an open size is taken to be when two plans are compared.
local TYPICAL_OPEN_SIZE = 512

---@class tvm.Formula
---@field stage tvm.Stage
---@field target tvm.Target
---@field body tvm.Expr
---@field reduce? tvm.Expr
---@field axes tvm.Axis[] Without those of extent 1, and likewise below.
---@field stored_axes tvm.Axis[] In the order of memory.
---@field reduce_axes tvm.Axis[]
---@field reads tvm.Expr[] All of them, or with a reduction only those inside it.
---@field element_bytes integer Of the widest values that it computes with.
---@field lanes integer How many of those fill a vector register.
---@field is_open table<tvm.Axis, boolean> For each of `axes`: it, or what it is a band of, is open.
---@field is_root boolean It is not inside another stage's loops, so it may use threads.
---@field chosen_lanes? tvm.Lanes
---@field step? tvm.Axis Of a scan's cell, whose weights may be packed once for all steps.
local Formula = {
  ---A gather is a few instructions for each lane, so a wider one is only more code.
  MOST_GATHERED_LANES = 16,
}
Formula.__index = Formula

---@param dtype string
---@return integer
function Formula.bytes_of(dtype) return dtypes.bytes(dtype) end

---@param axis tvm.Axis
---@return integer? extent Nil if it is open.
function Formula.constant_extent(axis) return te.constant_value(axis.extent) end

---The number of iterations of some axes, with a guess for those that are open.
---@param axes tvm.Axis[]
---@return number
function Formula.count(axes)
  local count = 1.0
  for _, axis in ipairs(axes) do
    count = count * math.max(Formula.constant_extent(axis) or TYPICAL_OPEN_SIZE, 1)
  end
  return count
end

---@generic T
---@param list T[]
---@param test fun(item: T): any
---@return T[] passed
---@return T[] failed
function Formula.separate(list, test)
  local passed, failed = {}, {}
  for _, item in ipairs(list) do table.insert(test(item) and passed or failed, item) end
  return passed, failed
end

---@param axes tvm.Axis[]
---@param unwanted tvm.Axis[]
---@return tvm.Axis[]
function Formula.without(axes, unwanted)
  local is_unwanted = tables.set_of(unwanted)
  return (select(2, Formula.separate(axes, function(axis) return is_unwanted[axis] end)))
end

---@param axis tvm.Axis
---@return boolean
function Formula.is_long(axis) return Formula.constant_extent(axis) ~= 1 end

---@param reads tvm.Expr[]
---@param axis tvm.Axis
---@return boolean
function Formula.any_moves(reads, axis)
  for _, read in ipairs(reads) do
    if ir.mentions(read, axis) then return true end
  end
  return false
end

---@param state { body: tvm.Expr } A stage's.
---@param tensor tvm.TeTensor
---@return tvm.Expr[]
function Formula.reads_of(state, tensor)
  return (Formula.separate(ir.collect(state.body, "Read"), function(read)
    return read.tensor == tensor
  end))
end

local function axes_in(expr)
  return (Formula.separate(ir.collect(expr, "Var"), function(var) return var.role ~= "size" end))
end

local function wraps_around(index)
  local axes = ir.kind(index) == "FloorMod" and axes_in(index.a) or {}
  return #Formula.separate(axes, function(axis)
    return axis.extent and ir.structural_equal(axis.extent, index.b)
  end) > 0
end

---What an index that is clamped or wraps around is, away from the edges.
local function interior(index)
  local kind = ir.kind(index)
  if wraps_around(index) then return index.a end
  if kind == "Select" and #ir.collect(index.condition, "Read") == 0 then return index.if_true end
  if kind ~= "Min" and kind ~= "Max" then return index end
  if #axes_in(index.b) == 0 then return interior(index.a) end
  return #axes_in(index.a) == 0 and interior(index.b) or index
end

local function offset_of(read)
  local offset, shape = te.const(0), rows.stored_shape(read.tensor)
  for position, index in ipairs(read.indices) do
    offset = offset * shape[position] + interior(index)
  end
  return offset
end

---How many elements a read moves for each step of an axis.
---@param read tvm.Expr
---@param axis tvm.Axis
---@return tvm.Extent? stride Nil if the steps are uneven.
function Formula.stride(read, axis)
  if not ir.mentions(read, axis) then return 0 end
  return select(2, arith.split_linear(offset_of(read), axis))
end

---The same, within each aligned run of `width` steps, which is all that a vector needs.
---@param read tvm.Expr
---@param axis tvm.Axis
---@param width integer
---@return tvm.Extent? stride
function Formula.lane_stride(read, axis, width)
  local stride = Formula.stride(read, axis)
  if stride then return stride end
  local run, lane = te.reduce_axis({ 0, axis.extent }), te.reduce_axis({ 0, width })
  local offset = ir.substitute(offset_of(read), { [axis] = run * width + lane })
  return select(2, arith.split_linear(offset, lane))
end

---Whether each read moves through `outer` and `inner` as through one long axis.
---@param reads tvm.Expr[]
---@param outer tvm.Axis
---@param inner tvm.Axis
---@return boolean
function Formula.is_seamless(reads, outer, inner)
  for _, read in ipairs(reads) do
    local long, short = Formula.stride(read, outer), Formula.stride(read, inner)
    if not (long and short and arith.equal(long, short * inner.extent)) then return false end
  end
  return true
end

---Whether the terms of its reduction may be taken in any order.
---@return boolean
function Formula:may_reorder() return self.reduce.reducer.is_commutative end

---Whether its own tensor can hold partial results between blocks of the reduction.
---@return boolean
function Formula:may_block()
  return self:may_reorder() and ir.kind(self.reduce.source) ~= "Group"
    and ir.kind(self.body) ~= "Group" and self.reduce.dtype == self.stage.tensor.dtype
end

---Whether no other read has the same tensor, and no data decides where this one reads.
---@param read tvm.Expr
---@return boolean
function Formula:is_only_read(read)
  for _, other in ipairs(ir.collect(self.body, "Read")) do
    if other.tensor == read.tensor and other ~= read then return false end
  end
  return #ir.collect(read, "Read") == 1
end

local function is_state(cell, tensor)
  for _, state in ipairs(cell:state().host.op.states) do
    if state == tensor then return true end
  end
  return false
end

---Whether a read may be given a copy of its tensor, made before the stage's loops.
---@param read tvm.Expr
---@return boolean
function Formula:may_pack(read)
  local is_weight = self.step ~= nil and ir.kind(read.tensor.op) == "PlaceholderOp"
    and not ir.mentions(read, self.step) and not is_state(self.stage, read.tensor)
  return (self.is_root or is_weight) and self:is_only_read(read)
end

---Whether the edges of the axis are special: padded, clamped, or wrapped around.
---@param axis tvm.Axis
---@return boolean
function Formula:tests(axis)
  for _, choice in ipairs(ir.collect(self.body, "Select")) do
    local condition = choice.condition
    if ir.mentions(condition, axis) and #ir.collect(condition, "Read") == 0 then return true end
  end
  for _, read in ipairs(ir.collect(self.body, "Read")) do
    for _, index in ipairs(read.indices) do
      if interior(index) ~= index and ir.mentions(index, axis) then return true end
    end
  end
  return false
end

---The last of `axes` that can be fused into one loop with no division left in any index.
---@param axes tvm.Axis[] In the order of the loops.
---@return tvm.Axis[]
function Formula:seamless_tail(axes)
  local reads, tail = ir.collect(self.body, "Read"), { axes[#axes] }
  for position = #axes - 1, 1, -1 do
    local outer, inner = axes[position], tail[1]
    if rows.is_stepped_by(self.stage.tensor, outer) then break end
    if self:tests(outer) or self:tests(inner) or not Formula.is_seamless(reads, outer, inner) then
      break
    end
    table.insert(tail, 1, outer)
  end
  return tail
end

---The widest vector that is worth using for an axis: a power of two.
---@param extent integer? Nil if it is open.
---@return integer
function Formula:width_for(extent)
  local width = self.lanes
  if hvx.wants_whole_vectors(self.target, extent) then return width end
  while extent and width > 1 and width // 2 >= extent do width = width // 2 end
  return width
end

---Order the loops as given. The others, which are a band's or run once, go outside.
---@param loops tvm.Axis[]
function Formula:order(loops)
  local others = Formula.without({ self.stage:loops() }, loops)
  self.stage:reorder(table.unpack(lists.join(others, loops)))
end

---Make the outermost loops into the stage's tasks.
---@param loops tvm.Axis[]
---@return tvm.Axis? task
function Formula:parallelize(loops)
  if #loops == 0 then return nil end
  local task = self.stage:fuse(table.unpack(loops))
  if self.is_root then self.stage:parallel(task) end
  return task
end

local function computed_bytes(dtype)
  if dtypes.is_custom(dtype) then return Formula.bytes_of("float64") end
  return dtype:find("float16") and 4 or Formula.bytes_of(dtype)
end

local function widest_bytes(dtype, reads)
  local bytes = computed_bytes(dtype)
  for _, read in ipairs(reads) do bytes = math.max(bytes, computed_bytes(read.dtype)) end
  return bytes
end

---@param stage tvm.Stage
---@param target tvm.Target
---@param inner? table<tvm.Axis, tvm.Axis> For axes that are already cut into bands, their loops
---within a band. The formula then describes one band.
---@return tvm.Formula
function Formula.new(stage, target, inner)
  local state = stage:state()
  local function long_loops(axes)
    local loops = {}
    for position, axis in ipairs(axes) do loops[position] = inner and inner[axis] or axis end
    return (Formula.separate(loops, Formula.is_long))
  end
  local body = inner and ir.substitute(state.body, inner) or state.body
  local reduce = ir.collect(body, "Reduce")[1]
  local reads = ir.collect(reduce or body, "Read")
  local stored_axes = long_loops(state.storage)
  local row = not reduce and stored_axes[#stored_axes]
  -- A read that is the same all along a long row, such as a gather's index, is no vector.
  local vectors = Formula.separate(reads, function(read)
    return not row or Formula.count({ row }) < target.vector_bytes or ir.mentions(read, row)
  end)
  local element_bytes = widest_bytes((reduce or body).dtype, vectors)
  target = hvx.target_for(target, body, reduce, element_bytes)
  local is_open = {}
  for _, axis in ipairs(state.axis) do
    is_open[inner and inner[axis] or axis] = not Formula.constant_extent(axis)
  end
  return setmetatable({
    stage = stage,
    is_open = is_open,
    target = target,
    body = body,
    reduce = reduce,
    axes = long_loops(state.axis),
    stored_axes = stored_axes,
    reduce_axes = long_loops(state.reduce_axis),
    reads = reads,
    element_bytes = element_bytes,
    lanes = target.vector_bytes // element_bytes,
    is_root = state.host == nil and inner == nil,
  }, Formula)
end

return Formula
