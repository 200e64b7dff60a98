-- The least time that some work can take here, from two short measurements of one core.

local build = require("tvm.build").build
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local targets = require("tvm.target")
local te = require("tvm.te")

---Independent sums, enough to keep every multiply-add unit busy.
local VECTORS = 12
local SECONDS_MEASURED = 0.03
local FEWEST_BYTES, MOST_BYTES = 16 << 10, 64 << 20
---Each call does at least this much, so that its own cost does not count.
local BYTES_PER_CALL = 4 << 20
---No processor multiplies bytes faster than this beside floats, outside a matrix unit.
local BYTES_PER_FLOAT = 4

---@class tvm.Limits
---@field threads integer
---@field peak number Float32 operations a second, on all the threads.
---@field private rates table<integer, number> Bytes that one thread reads a second, by how many.
---@field private width integer
---@field private reader tvm.Kernel
local Limits = {}
Limits.__index = Limits

local function best_seconds(kernel, ...)
  local best, deadline = math.huge, native.seconds() + SECONDS_MEASURED
  repeat
    local start = native.seconds()
    kernel(...)
    best = math.min(best, native.seconds() - start)
  until start > deadline
  return best
end

---A kernel that adds `term(data, row, column)` into registers, for all rows, some number of times.
local function summing(width, target, term)
  local data = te.placeholder({ te.var("rows"), width })
  local trips = te.placeholder({ te.var("trips") })
  local trip, row = te.reduce_axis({ 0, trips:dim(0) }), te.reduce_axis({ 0, data:dim(0) })
  local sums = te.compute({ width }, function(column)
    return te.sum(term(data, row, column), { axis = { trip, row } })
  end)
  local schedule = te.create_schedule(sums)
  local vector, lane = schedule[sums]:split(schedule[sums]:axes(), width // VECTORS)
  schedule[sums]:reorder(trip, row, vector, lane):unroll(vector):vectorize(lane)
  return build(schedule, { data, trips, sums }, { target = target })
end

---Elements a second.
local function rate(kernel, width, bytes)
  local data <close> = nd.full({ bytes // (4 * width), width }, 1)
  local trips = nd.zeros({ math.max(BYTES_PER_CALL // bytes, 1) })
  return data.size * trips.size / best_seconds(kernel, data, trips, nd.empty({ width }))
end

---@param threads integer
---@param target? tvm.TargetLike
---@return tvm.Limits
function Limits.measure(threads, target)
  local width = VECTORS * targets.create(target).vector_bytes // 4
  local products = summing(width, target, function(data, row, column)
    return data(row, 0) * data(0, column)
  end)
  return setmetatable({
    threads = threads,
    peak = 2 * threads * rate(products, width, FEWEST_BYTES),
    width = width,
    reader = summing(width, target, function(data, row, column) return data(row, column) end),
    rates = {},
  }, Limits)
end

---From the smallest cache that could hold each thread's share.
---@param bytes number
---@return number bytes_per_second
function Limits:bandwidth(bytes)
  local size = FEWEST_BYTES
  while size < MOST_BYTES and 2 * size <= bytes / self.threads do size = 2 * size end
  self.rates[size] = self.rates[size] or (4 * rate(self.reader, self.width, size))
  return self.threads * self.rates[size]
end

---@param work { multiply_adds: number, bytes: number, is_integer: boolean? }
---@return number seconds
---@return "arithmetic"|"memory" bound
function Limits:of(work)
  local computing = 2 * work.multiply_adds / self.peak / (work.is_integer and BYTES_PER_FLOAT or 1)
  local moving = work.bytes / self:bandwidth(work.bytes)
  return math.max(computing, moving), computing > moving and "arithmetic" or "memory"
end

return Limits
