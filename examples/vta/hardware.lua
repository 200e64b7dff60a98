-- Loads the simulator, and tells its sizes and what it has done.

local tvm = require("tvm")

local function load_simulator()
  local _ = tvm.nd -- The simulator registers its functions with the runtime, so that comes first.
  local path = package.searchpath("vta.simulator", package.cpath)
  if not path then error("vta: the simulator is not built; run `make -C examples/vta`", 0) end
  assert(package.loadlib(path, "*"))
end

local function figures(name)
  local list, by_name = tvm.get_global_func(name)(), {}
  for i = 1, #list, 2 do by_name[list[i]] = list[i + 1] end
  return by_name
end

load_simulator()

local constants = figures("vta.constants")
local LANES = constants.lanes

---@alias vta.MemoryName "input"|"weight"|"accumulator"

---@class vta.Memory
---@field name vta.MemoryName
---@field dtype string
---@field lanes integer The numbers in one element.
---@field bytes integer Of one element.
---@field depth integer Its elements.
---@field loader string The module that fills it from DRAM.

local function memory(name, dtype, lanes, loader)
  local bytes = lanes * (dtype == "int32" and 4 or 1)
  return { name = name, dtype = dtype, lanes = lanes, bytes = bytes,
    depth = constants[name], loader = loader }
end

local hardware = {
  LANES = LANES,
  DRAM_LATENCY = constants.dram_latency,
  BUS_BYTES = constants.bus_bytes,
  ALU_CYCLES = constants.alu_cycles,
  ---@type table<vta.MemoryName, vta.Memory>
  MEMORIES = {
    input = memory("input", "int8", LANES, "load"),
    weight = memory("weight", "int8", LANES * LANES, "load"),
    accumulator = memory("accumulator", "int32", LANES, "compute"),
  },
}

---Call a function, and count what the accelerator does meanwhile on this thread.
---@param body function|tvm.Kernel|tvm.Model
---@param ... any Its arguments.
---@return table<string, integer> counters
---@return any ... Its results.
function hardware.measure(body, ...)
  local before = figures("vta.counters")
  local results = table.pack(body(...))
  local counters = figures("vta.counters")
  for name, count in pairs(before) do counters[name] = counters[name] - count end
  return counters, table.unpack(results, 1, results.n)
end

return hardware
