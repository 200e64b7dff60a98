-- Schedules: `s[tensor]` is a tensor's stage, and lowering turns them all into loops.

local Stage = require("tvm.te.stage")
local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local native = require("tvm.native")
local options = require("tvm.runtime.options")
local pipeline = require("tvm.tir.pipeline")
local plugin = require("tvm.plugin")

local schedule = {}

---@class tvm.Schedule
---@field outputs tvm.TeTensor[]
---@field stages tvm.Node[] The state of each stage, producers first.
---@field [tvm.TeTensor] tvm.Stage
local Schedule = native.class("Schedule")

local function refuse_operation(value, spelling)
  if select(2, native.type_of(value)) ~= "Operation" then return end
  errors.raise("a schedule takes the tensor itself, not its .op: write %s", spelling)
end

function Schedule:__index(tensor)
  refuse_operation(tensor, "s[C]")
  if ir.kind(tensor) ~= "TeTensor" then
    errors.raise("a schedule is indexed by a te tensor, as in s[C], not by %s",
      errors.describe(tensor))
  end
  return Stage.new(self, tensor)
end

local function check_scope(primitive, scope)
  if scope == "local" or scope == "global" or scope == "shared" or scope == "warp" then return end
  errors.raise('%s: after the tensor comes its scope, "local" or "global", or on a GPU "shared" or '
    .. '"warp", not %s', primitive, errors.describe(scope))
end

---Add a copy of a tensor, which the given readers then read instead.
---@param tensor tvm.TeTensor
---@param scope tvm.MemoryScope
---@param readers tvm.TeTensor|tvm.TeTensor[]
---@return tvm.TeTensor cache
function Schedule:cache_read(tensor, scope, readers)
  check_scope("cache_read", scope)
  return plugin["te.cache_read"](self, tensor, scope, lists.of(readers))
end

---Add a tensor that takes over this one's formula and reduce axes. This one then copies it.
---@param tensor tvm.TeTensor
---@param scope tvm.MemoryScope
---@return tvm.TeTensor ... A cache for each of its stage's results.
function Schedule:cache_write(tensor, scope)
  check_scope("cache_write", scope)
  return table.unpack(plugin["te.cache_write"](self, tensor, scope))
end

---Add a tensor of partial results, with one for each iteration of a reduce loop. That loop is then
---a spatial axis there, and this tensor only combines the partial results.
---@param tensor tvm.TeTensor
---@param axis tvm.Axis
---@param given? { factor_axis?: integer } Where the new axis goes; first by default.
---@return tvm.TeTensor ... One for each value that the reducer carries.
function Schedule:rfactor(tensor, axis, given)
  local place = options.check("rfactor", given, { factor_axis = "integer" }).factor_axis or 0
  return table.unpack(plugin["te.rfactor"](self, tensor, axis, place))
end

---The plain schedule: each tensor is computed whole, by loops in the order of its axes.
---@param outputs tvm.TeTensor|tvm.TeTensor[]
---@return tvm.Schedule
function schedule.create(outputs)
  local tensors = lists.of(outputs)
  for _, tensor in ipairs(tensors) do refuse_operation(tensor, "te.create_schedule(C)") end
  return plugin["te.create_schedule"](tensors)
end

---The loops that a schedule stands for. They print readably.
---@param scheduled tvm.Schedule
---@param args (tvm.TeTensor|tvm.Expr)[] The inputs, outputs and scalars, in the order of a call.
---@param given? { name?: string, passes?: tvm.Pass[] }
---@return tvm.Node func A PrimFunc.
function schedule.lower(scheduled, args, given)
  if native.type_of(scheduled) ~= "Schedule" or type(args) ~= "table" then
    errors.raise("lower needs a schedule and the arguments, as in "
      .. "tvm.lower(te.create_schedule(C), { A, B, C })")
  end
  local settings = options.check("lower", given, { name = "string", passes = "table" })
  local func = pipeline.call("te.lower", scheduled, args, settings.name or "kernel")
  return pipeline.add_passes(func, settings.passes)
end

return schedule
