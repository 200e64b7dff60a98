-- Arguments: LOOP ROUNDS
--
-- Goes round a loop, and prints how many bytes the heap grew by after the first quarter, in which
-- caches fill, and how many the peak of resident memory did. The loops never collect garbage.

local holdings = require("spec.reliability.hosted.holdings")
local lists = require("tvm.runtime.lists")
local runtime = require("tvm.runtime")
local uses = require("spec.reliability.hosted.uses")

local nd = runtime.nd

local name, rounds = ...

local function running(path, method)
  local model, inputs = runtime.load(path), { x = nd.zeros({ 1, 256 }) }
  return function()
    local result = model[method](model, inputs)
    if method ~= "run" then result:wait() end
  end
end

local loops = {
  table = function() return running("table.so", "run") end,
  vm = function() return running("vm.so", "run") end,
  jobs = function() return running("vm.so", "start") end,
  program = function()
    local model, count = runtime.load("program.so"), nd.full({}, 3, { dtype = "int32" })
    return function() model(count) end
  end,
  loads = function() return uses.vm end,
  large = function() return function() nd.full({ 4 << 20 }, 1) end end,
  -- No two of these are alike, so no cache can stand in for the compiler.
  kernels = function() return uses.compile_kernel end,
  scripts = function() return uses.compile_script end,
  models = function() return uses.compile_model end,
  files = function() return uses.compile_file end,
  imports = function()
    local names = lists.sorted_keys(require("spec.reliability.hosted.models"))
    return function(round) uses[names[round % #names + 1]]() end
  end,
}

local function measure()
  local peak = holdings.status("VmHWM")
  holdings.collect()
  return select(2, host.memory()), peak
end

local body, quarter = loops[name](), rounds // 4
for round = 1, quarter do body(round) end
local heap, peak = measure()
for round = quarter + 1, 4 * quarter do body(round) end
local later_heap, later_peak = measure()
print(later_heap - heap, later_peak - peak)
