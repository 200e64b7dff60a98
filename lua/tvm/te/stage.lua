-- A stage: how one tensor of a schedule is computed. Methods that make no loop return the stage.

local errors = require("tvm.runtime.errors")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local plugin = require("tvm.plugin")

---@alias tvm.Axis tvm.Expr
---@alias tvm.Tail "guard"|"mask"|"peel"|"shift"
---@alias tvm.MemoryScope "local"|"global"|"shared"|"warp"
local TAILS = { guard = true, mask = true, peel = true, shift = true }

---@class tvm.Stage
---@field schedule tvm.Schedule
---@field tensor tvm.TeTensor
local Stage = {}
Stage.__index = Stage

---@param schedule tvm.Schedule
---@param tensor tvm.TeTensor
---@return tvm.Stage
function Stage.new(schedule, tensor)
  local stage = setmetatable({ schedule = schedule, tensor = tensor }, Stage)
  stage:state()
  return stage
end

local function check_call(stage, primitive, ...)
  if getmetatable(stage) ~= Stage then
    errors.raise("%s is a method: call it with a colon, as in s[C]:%s(...)", primitive, primitive)
  end
  for i = 1, select("#", ...) do
    local axis = select(i, ...)
    if native.type_of(axis) ~= "Var" then
      errors.raise("%s takes loops one by one, as s[C]:axes() and split give them, but got %s",
        primitive, errors.describe(axis))
    end
  end
end

local function check_factor(primitive, factor)
  if type(factor) == "number" and math.tointeger(factor) then return end
  errors.raise("%s: a factor must be a whole number, not %s", primitive, errors.describe(factor))
end

local function call(stage, primitive, ...)
  check_call(stage, primitive)
  return plugin["te." .. primitive](stage.schedule, stage.tensor, ...)
end

---Run several primitives as one: if any is refused, the schedule is left as it was.
---@return any ...
local function all_or_nothing(stage, steps)
  local before = stage.schedule.stages
  local results = table.pack(pcall(steps))
  if results[1] then return table.unpack(results, 2, results.n) end
  plugin["te.restore_stages"](stage.schedule, before)
  error(results[2], 0)
end

function Stage:__tostring() return ("stage '%s'"):format(self.tensor.name) end

function Stage:__eq(other)
  return self.schedule == other.schedule and self.tensor == other.tensor
end

---The Stage node that holds the formula and the primitives applied so far.
---@return tvm.Node
function Stage:state() return call(self, "stage") end

---The tensor's own axes, as they were before any split.
---@return tvm.Axis ...
function Stage:axes() return table.unpack(call(self, "stage").axis) end

---The axes of its reduction, or of the one that was inlined into it.
---@return tvm.Axis ...
function Stage:reduce_axes() return table.unpack(call(self, "stage").reduce_axis) end

---Its loops as they are now, outermost first.
---@return tvm.Axis ...
function Stage:loops()
  local axes = {}
  for i, loop in ipairs(call(self, "stage").loops) do axes[i] = loop.axis end
  return table.unpack(axes)
end

---@class tvm.SplitOptions
---@field factor? integer The extent of the inner loop.
---@field nparts? integer The extent of the outer loop.
---@field tail? tvm.Tail What to do with a last tile that is not full; "guard" by default.

---Split a loop in two.
---@param axis tvm.Axis
---@param factor integer|tvm.SplitOptions
---@param given? tvm.SplitOptions
---@return tvm.Axis outer
---@return tvm.Axis inner
function Stage:split(axis, factor, given)
  check_call(self, "split", axis)
  local size = type(factor) ~= "table" and factor or nil
  local settings = options.check("split", type(factor) == "table" and factor or given,
    { factor = "integer", nparts = "integer", tail = "string" })
  size = size or settings.factor
  if (size == nil) == (settings.nparts == nil) then
    errors.raise("split needs either a factor or { nparts = n }")
  end
  local count, tail = size or settings.nparts, settings.tail or "guard"
  check_factor("split", count)
  if not TAILS[tail] then
    errors.raise('split: the tail must be "guard", "mask", "peel" or "shift", not %s',
      errors.describe(tail))
  end
  local parts = call(self, "split", axis, count, size == nil, tail)
  return parts[1], parts[2]
end

---Split two loops, and put both outer ones first.
---@param x tvm.Axis
---@param y tvm.Axis
---@param x_factor integer
---@param y_factor integer
---@param given? { tail?: tvm.Tail }
---@return tvm.Axis x_outer
---@return tvm.Axis y_outer
---@return tvm.Axis x_inner
---@return tvm.Axis y_inner
function Stage:tile(x, y, x_factor, y_factor, given)
  check_call(self, "tile", x, y)
  check_factor("tile", x_factor)
  check_factor("tile", y_factor)
  local settings = options.check("tile", given, { tail = "string" })
  return all_or_nothing(self, function()
    local x_outer, x_inner = self:split(x, x_factor, settings)
    local y_outer, y_inner = self:split(y, y_factor, settings)
    self:reorder(x_outer, y_outer, x_inner, y_inner)
    return x_outer, y_outer, x_inner, y_inner
  end)
end

---Make one loop of several, each directly inside the one before.
---@param outer tvm.Axis
---@param ... tvm.Axis
---@return tvm.Axis
function Stage:fuse(outer, ...)
  check_call(self, "fuse", outer, ...)
  local fused, inner_loops = outer, { ... }
  return all_or_nothing(self, function()
    for _, inner in ipairs(inner_loops) do fused = call(self, "fuse", fused, inner) end
    return fused
  end)
end

local function chained(primitive)
  return function(stage, ...)
    check_call(stage, primitive, ...)
    call(stage, primitive, ...)
    return stage
  end
end

---Put the named loops in this order, within the places that they hold.
---@type fun(self: tvm.Stage, ...: tvm.Axis): tvm.Stage
Stage.reorder = chained("reorder")
---Copy the body once for each trip of a loop of constant extent.
---@type fun(self: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.unroll = chained("unroll")
---Make the trips of a loop of constant extent the lanes of a vector.
---@type fun(self: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.vectorize = chained("vectorize")
---Share the trips of a spatial loop among threads.
---@type fun(self: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.parallel = chained("parallel")
---Give separate code to the iterations in which every `te.if_then_else` on indices is true, and
---no index is clamped.
---@type fun(self: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.partition = chained("partition")
---Keep the reduction's tile of accumulators inside this loop, whatever reduce loops are outside.
---@type fun(self: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.accumulate_at = chained("accumulate_at")
---Of a formula `te.if_then_else(c, a, b)`: where `c` is false, sum nothing and store nothing.
---@type fun(self: tvm.Stage): tvm.Stage
Stage.skip_else = chained("skip_else")
---Put the formula in place of each read. A reduction hands its loops over to its reader.
---@type fun(self: tvm.Stage): tvm.Stage
Stage.compute_inline = chained("compute_inline")
---Compute the whole tensor before its readers, as by default.
---@type fun(self: tvm.Stage): tvm.Stage
Stage.compute_root = chained("compute_root")

---Run a loop on a GPU's blocks, threads or virtual threads. Threads may share a reduce loop.
---@param axis tvm.Axis
---@param thread tvm.Axis From `te.thread_axis`.
---@return tvm.Stage
function Stage:bind(axis, thread)
  check_call(self, "bind", axis)
  if native.type_of(thread) ~= "Var" then
    errors.raise('bind: after the loop comes an axis such as te.thread_axis("threadIdx.x"), not %s',
      errors.describe(thread))
  end
  call(self, "bind", axis, thread)
  return self
end

---Compute the stage one trip ahead of the loop that it is computed at, into a second buffer.
---@type fun(self: tvm.Stage): tvm.Stage
Stage.double_buffer = chained("double_buffer")

local function taking_value(primitive, convert)
  return function(stage, value)
    call(stage, primitive, convert and convert(value) or value)
    return stage
  end
end

---Say which threads see one copy of the tensor.
---@type fun(self: tvm.Stage, scope: tvm.MemoryScope): tvm.Stage
Stage.set_scope = taking_value("set_scope")
---Store the result only in the threads where a condition on thread axes holds.
---@type fun(self: tvm.Stage, condition: tvm.Expr): tvm.Stage
Stage.set_store_predicate = taking_value("set_store_predicate")
---Launch the kernel of a scan, or of a stage at the root, with at least these axes' ranges.
---@type fun(self: tvm.Stage, threads: tvm.Axis|tvm.Axis[]): tvm.Stage
Stage.env_threads = taking_value("env_threads", lists.of)

local function at_loop(primitive)
  return function(stage, host, axis)
    check_call(stage, primitive)
    if getmetatable(host) ~= Stage or host.schedule ~= stage.schedule then
      errors.raise("%s needs a stage of the same schedule, as in s[B]:%s(s[C], i)", primitive,
        primitive)
    end
    check_call(stage, primitive, axis)
    call(stage, primitive, host.tensor, axis)
    return stage
  end
end

---In each iteration of another stage's loop, compute just the part that is read there.
---@type fun(self: tvm.Stage, host: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.compute_at = at_loop("compute_at")
---Keep the tensor at a loop outside the one that it is computed at. Each iteration of that one then
---computes only what the one before did not.
---@type fun(self: tvm.Stage, host: tvm.Stage, axis: tvm.Axis): tvm.Stage
Stage.store_at = at_loop("store_at")

---`store_at`, outside all loops.
---@return tvm.Stage
function Stage:store_root()
  call(self, "store_at")
  return self
end

---Pad the storage, so that the axis's stride in elements leaves `offset` when divided by `factor`.
---@param axis tvm.Axis
---@param factor integer
---@param offset? integer
---@return tvm.Stage
function Stage:storage_align(axis, factor, offset)
  check_call(self, "storage_align", axis)
  call(self, "storage_align", axis, factor, offset or 0)
  return self
end

---In each iteration of a loop, start to fetch what the iteration `offset` later reads of a tensor.
---Or fetch one element, whose indices may use any of this stage's axes and loops. Without an
---`offset`, that one is taken to be needed much later, and stays out of the first cache level.
---@param target tvm.TeTensor|tvm.Expr
---@param axis tvm.Axis
---@param offset? integer
---@return tvm.Stage
function Stage:prefetch(target, axis, offset)
  check_call(self, "prefetch", axis)
  call(self, "prefetch", target, axis, offset or 0)
  return self
end

---Leave a note on a loop, for a pass. With "auto_unroll_max_step", unroll the loops from there
---inwards that come to at most that many stores.
---@param axis tvm.Axis
---@param key string
---@param value? number|string|boolean
---@return tvm.Stage
function Stage:pragma(axis, key, value)
  check_call(self, "pragma", axis)
  call(self, "pragma", axis, key, value == nil or value)
  return self
end

---Replace the loops from this one inwards by an intrinsic that computes the same.
---@param axis tvm.Axis
---@param intrinsic tvm.Node From `te.decl_tensor_intrin`.
---@return tvm.Stage
function Stage:tensorize(axis, intrinsic)
  check_call(self, "tensorize", axis)
  call(self, "tensorize", axis, intrinsic)
  return self
end

---Lay the tensor out in memory with its axes in this order, the contiguous one last.
---@param ... tvm.Axis
---@return tvm.Stage
function Stage:reorder_storage(...)
  check_call(self, "reorder_storage", ...)
  call(self, "reorder_storage", { ... })
  return self
end

return Stage
