-- What this machine can do at best, and so the least time that some work can take.

local peers = require("bench.peers")
local tvm = require("tvm")

-- The best of many short tries: whatever else the machine does can only slow one down.
local PEAK_TRIES, BANDWIDTH_TRIES = 300, 8

local limits = {}

local measured = {}

local function probe(name, vector_bytes, threads, ...)
  local key = table.concat({ name, vector_bytes, threads, ... }, " ")
  if not measured[key] then
    local probes = peers.module("probes")
    probes.wait_for_quiet()
    measured[key] = probes[name](vector_bytes, threads, ...)
  end
  return measured[key]
end

---@param target? string
---@return integer
function limits.vector_bytes(target)
  local machine = tvm.target.create(target)
  return machine.has_fma and machine.vector_bytes or 16
end

---Float32 operations a second, in a loop of nothing but multiply-adds.
---@param threads integer
---@param target? string
---@return number
function limits.peak(threads, target)
  return probe("peak", limits.vector_bytes(target), threads, PEAK_TRIES)
end

---Operations on bytes a second, in a loop of nothing but dot products. Without VNNI, it is taken
---to be four times the float peak, which no processor exceeds outside a matrix unit.
---@param threads integer
---@return number
function limits.integer_peak(threads)
  if tvm.target.create().byte_dot ~= "vnni" then return 4 * limits.peak(threads) end
  return probe("integer_peak", limits.vector_bytes(), threads, PEAK_TRIES)
end

---Bytes read a second, from whichever cache holds that many.
---@param threads integer
---@param bytes integer
---@return number
function limits.bandwidth(threads, bytes)
  local power_of_two = 1 << math.floor(math.log(math.max(bytes, 1), 2))
  return probe("bandwidth", limits.vector_bytes(), threads, BANDWIDTH_TRIES, power_of_two)
end

---@class bench.Work
---@field operations number A multiply-add counts as two.
---@field byte_operations? number How many of those are on 8-bit integers.
---@field bytes integer What a call must read.
---@field target? string This machine by default.

---@class bench.Limit
---@field seconds number
---@field bound "FMA"|"int8"|"memory"
---@field operations number
---@field peak number

---@param work bench.Work
---@param threads integer
---@return bench.Limit
function limits.of(work, threads)
  local peak = limits.peak(threads, work.target)
  local of_bytes, unit = work.byte_operations or 0, "FMA"
  local computing = (work.operations - of_bytes) / peak
  if of_bytes > 0 then
    computing, unit = computing + of_bytes / limits.integer_peak(threads), "int8"
    peak = work.operations / computing
  end
  local reading = work.bytes / limits.bandwidth(threads, work.bytes)
  return {
    seconds = math.max(computing, reading),
    bound = computing >= reading and unit or "memory",
    operations = work.operations,
    peak = peak,
  }
end

return limits
