-- In the judge's process: kernels and models behind one interface, here or on a remote device.

local codegen = require("tvm.codegen")
local files = require("tvm.runtime.files")
local ir = require("tvm.ir")
local lists = require("tvm.runtime.lists")
local loading = require("tvm.runtime.loading")
local nd = require("tvm.runtime.nd")
local plugin = require("tvm.plugin")
local timer = require("tvm.runtime.timer")

local contestants = {}

---@class tvm.Contestant
---@field results fun(): table Runs once, into tensors of its own.
---@field stopwatch tvm.Stopwatch
---@field profile? fun(): tvm.Profile

---@class tvm.Ring
---@field target tvm.Target
---@field threads? integer
---@field device? tvm.remote.Device

---Sums of these stay in range. Wide integers are often indices, so they are 0 or 1.
local function random_tensor(argument, seed)
  local dtype = argument.dtype
  local low, high = 0, 2
  if dtype:find("float") then low, high = -0.5, 0.5 end
  if dtype:find("int8$") then low, high = dtype == "int8" and -100 or 0, 100 end
  return nd.random(argument.shape, { dtype = dtype, seed = seed, low = low, high = high })
end

---@param described tvm.Argument[]
---@return (tvm.NDArray|number)[]
function contestants.arguments(described)
  local arguments = {}
  for position, argument in ipairs(described) do
    arguments[position] = argument.value or random_tensor(argument, position)
  end
  return arguments
end

local function stopwatch_of(callee, ...)
  local arguments = table.pack(...)
  local function repeat_calls(repeats, ...)
    -- The other side has had the caches, so one run is not counted, unless it is long.
    if repeats > 1 then callee(...) end
    return timer.time_repeats(repeats, callee, ...) / repeats
  end
  return function(repeats) return repeat_calls(repeats, table.unpack(arguments, 1, arguments.n)) end
end

local function copied(argument) return nd.is_tensor(argument) and argument:copy() or argument end

---In a model, a GPU's kernel finds its tensors on the GPU, so no copy is timed.
local function placed(arguments, func, ring)
  if ring.device or not (ring.target.gpu and plugin["tir.uses_gpu"](func)) then return arguments end
  return lists.map(arguments, function(argument)
    return nd.is_tensor(argument) and argument:to(ring.target.kind) or argument
  end)
end

---@param path string Of a lowered function, as saved IR.
---@param ring tvm.Ring
---@return fun(arguments: any[]): tvm.Contestant
function contestants.kernel(path, ring)
  local func = ir.load_json(files.read(path))
  local kernel = codegen.kernel(func, { target = ring.target, threads = ring.threads })
  if ring.device then kernel = ring.device:load(kernel, { target = ring.target }) end
  return function(given)
    local arguments = placed(given, func, ring)
    return {
      results = function()
        local own = lists.map(arguments, copied)
        kernel(table.unpack(own))
        return own
      end,
      stopwatch = ring.device and kernel:stopwatch(table.unpack(arguments))
        or stopwatch_of(kernel, table.unpack(arguments)),
    }
  end
end

---Each contestant has weights and an arena at new addresses, whose luck in the caches differs.
---@param path string Of a module.
---@param ring tvm.Ring
---@return fun(inputs: tvm.Tensors): tvm.Contestant
function contestants.model(path, ring)
  return function(inputs)
    local model = ring.device and ring.device:load(path) or loading.load(path)
    local results = model:run(inputs)
    model:reset()
    local function run(out)
      -- A state that grows would make each run slower than the last.
      if model.state[1] then model:reset() end
      model:run(inputs, out)
    end
    return {
      results = function() return results end,
      stopwatch = ring.device and model:stopwatch(inputs) or stopwatch_of(run, model:run(inputs)),
      profile = function() return model:profile(inputs) end,
    }
  end
end

return contestants
