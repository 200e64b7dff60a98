-- What the GPU schedules share: the axes to bind, sizes of blocks, and widths of vectors.

local Formula = require("tvm.schedule.formula")
local ir = require("tvm.ir")
local knobs = require("tvm.schedule.knobs")
local lists = require("tvm.runtime.lists")
local te = require("tvm.te")

local VECTOR_BYTES = 16

local threads = {
  ---About what a large GPU has. A kernel with fewer blocks leaves some of them idle.
  MULTIPROCESSORS = 128,
  WARP = 32,
  X = te.thread_axis("threadIdx.x"),
  Y = te.thread_axis("threadIdx.y"),
  Z = te.thread_axis("threadIdx.z"),
  VIRTUAL = te.thread_axis("vthread"),
  BLOCK_X = te.thread_axis("blockIdx.x"),
  BLOCK_Y = te.thread_axis("blockIdx.y"),
  BLOCK_Z = te.thread_axis("blockIdx.z"),
  ONE_BLOCK = te.thread_axis({ 0, 1 }, "blockIdx.x"),
}

---Whether the code goes through LLVM here, and not as source to a driver's compiler.
---@param target tvm.Target
---@return boolean
function threads.is_compiled_whole(target) return target.kind == "cuda" or target.kind == "rocm" end

---The least power of two that is at least `count`, or else the greatest that is at most `most`.
---@param count number
---@param most number
---@return integer
function threads.power_for(count, most)
  local power = 1
  while power < count and power * 2 <= most do power = power * 2 end
  return power
end

---A knob that is a power of two.
---@param name string
---@param default integer
---@param most integer
---@return integer
function threads.choose_power(name, default, most)
  return knobs.choose(name, default, function()
    return lists.map({ 2, 0.5, 4, 0.25 }, function(factor)
      return threads.power_for(default * factor, most)
    end)
  end)
end

---How many threads a block should have, out of `count` in all.
---@param target tvm.Target
---@param count number
---@return integer
function threads.in_block(target, count)
  local most = target.gpu.max_threads
  local wanted = math.min(count, count >= 256 * threads.MULTIPROCESSORS and 256 or 128)
  return threads.choose_power("threads", threads.power_for(wanted, most), most)
end

---Whether data decides where the expression reads, or a check may fail there.
---@param expr tvm.Expr
---@return boolean
function threads.gathers(expr)
  for _, read in ipairs(ir.collect(expr, "Read")) do
    if #ir.collect(read, "Read") > 1 or #ir.collect(read, "Call") > 0 then return true end
  end
  return false
end

---The widest vector that an expression can use along an axis, which it then divides.
---@param target tvm.Target
---@param expr tvm.Expr
---@param axis tvm.Axis
---@param extent integer? Nil if a last vector that is not full does no harm.
---@return integer
function threads.width(target, expr, axis, extent)
  if threads.gathers(expr) then return 1 end
  local reads, bytes = ir.collect(expr, "Read"), 1
  for _, read in ipairs(reads) do
    if ir.mentions(read, axis) then bytes = math.max(bytes, Formula.bytes_of(read.dtype)) end
  end
  local function fits(width)
    for _, read in ipairs(reads) do
      local stride = Formula.lane_stride(read, axis, width)
      if stride ~= 0 and stride ~= 1 then return false end
    end
    return not extent or extent % width == 0
  end
  local width = math.min(VECTOR_BYTES // bytes, threads.is_compiled_whole(target) and 8 or 4)
  while width > 1 and not fits(width) do width = width // 2 end
  return width
end

---One loop of some, which need not be neighbours, and the vector loop that is cut from its end.
---@param stage tvm.Stage
---@param axes tvm.Axis[] At least one.
---@param width integer
---@return tvm.Axis fused
---@return tvm.Axis[] lanes That loop, or none if `width` is 1.
function threads.fuse(stage, axes, width)
  local loops, lanes = table.move(axes, 1, #axes, 1, {}), {}
  if width > 1 then
    loops[#loops], lanes[1] = stage:split(loops[#loops], width)
    stage:vectorize(lanes[1])
  end
  threads.order(stage, lists.join(loops, lanes))
  return stage:fuse(table.unpack(loops)), lanes
end

---Make these the innermost loops, in this order.
---@param stage tvm.Stage
---@param loops tvm.Axis[]
function threads.order(stage, loops)
  stage:reorder(table.unpack(lists.join(Formula.without({ stage:loops() }, loops), loops)))
end

---Share a loop out among blocks, and `count` threads in each.
---@param stage tvm.Stage
---@param loop tvm.Axis
---@param count integer
---@param axis tvm.Axis A thread axis.
---@return tvm.Axis block
---@return tvm.Axis thread
function threads.spread(stage, loop, count, axis)
  local block, thread = stage:split(loop, count)
  stage:bind(block, threads.BLOCK_X):bind(thread, axis)
  return block, thread
end

---Let the threads take turns along a loop. A few turns are unrolled, so that their loads overlap.
---@param stage tvm.Stage
---@param loop tvm.Axis
---@param count integer
---@param axis tvm.Axis A thread axis.
---@return tvm.Axis[] loops The thread, and then its turns.
function threads.take_turns(stage, loop, count, axis)
  local turn, thread = stage:split(loop, count)
  stage:bind(thread, axis)
  if (Formula.constant_extent(turn) or math.huge) > 8 then return { thread, turn } end
  stage:unroll(turn)
  return { thread, turn }
end

---Let a block's threads fill a stage in shared memory together.
---@param stage tvm.Stage
---@param axes tvm.Axis[] Neighbouring threads take neighbours along the last.
---@param width integer
---@param counts integer[] Of the block's threads along x, and then y and z if it has those.
function threads.cooperate(stage, axes, width, counts)
  local rest = threads.fuse(stage, axes, width)
  for position, count in ipairs(counts) do
    local thread
    rest, thread = stage:split(rest, count)
    stage:bind(thread, ({ threads.X, threads.Y, threads.Z })[position])
  end
  stage:unroll(rest)
end

return threads
