-- A kernel or a packed function on a device. Tensors that it writes are copied back.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local nd = require("tvm.runtime.nd")
local tensors = require("tvm.remote.tensors")
local timer = require("tvm.runtime.timer")
local wire = require("tvm.remote.wire")

local kernel = {}

---@class tvm.remote.Kernel
---@field name string
---@field params? tvm.Param[] A packed function has none.
---@field variant? string
---@field results? tvm.Results Of a script that returns numbers.
---@field held tvm.remote.Held
---@overload fun(...: any): any
local Kernel = {}
Kernel.__index = Kernel

---Gives the call's own result.
local function copy_back(arguments, results)
  for i = 1, arguments.n do
    local written = results[1 + i]
    if nd.is_tensor(arguments[i]) and nd.is_tensor(written) then
      arguments[i]:copyfrom(written)
      written:free()
    end
  end
  return results[1]
end

function Kernel:__call(...)
  local arguments = wire.list(...)
  return copy_back(arguments, self.held.connection:request("call", self, arguments))
end

---The arguments of a call, and then tensors for the numbers that a script returns.
local function with_results(self, ...)
  local arguments = wire.list(...)
  for i = 1, self.results and self.results.count or 0 do
    local param = self.params[#self.params - self.results.count + i]
    arguments.n = arguments.n + 1
    arguments[arguments.n] = nd.zeros({}, { dtype = param.dtype })
  end
  return arguments
end

---The seconds of one call, as the device finds them at least five times in about so many seconds.
---@param seconds number
---@param ... any
---@return number[]
function Kernel:sample(seconds, ...)
  if type(seconds) ~= "number" then errors.raise("sample: the seconds come first") end
  local arguments = with_results(self, ...)
  local reply = self.held.connection:request("time", self, arguments, seconds + 0.0)
  copy_back(arguments, reply[1] or {})
  return reply[2]
end

---Call it many times on the device, for about a quarter of a second.
---@param ... any
---@return tvm.Timing
function Kernel:time(...)
  return timer.summarize(self:sample(timer.TOTAL_SECONDS, ...))
end

---A function that has the device make so many calls, and gives the seconds of one. The tensors go
---there once.
---@param ... any
---@return fun(repeats: integer): number
function Kernel:stopwatch(...) return tensors.stopwatch(self, with_results(self, ...)) end

---Let the device forget it. Collecting it does the same.
function Kernel:free() self.held:release() end
Kernel.__close = Kernel.free

function Kernel:__tostring()
  if not self.params then return "remote function " .. self.name end
  return ("remote kernel %s(%s)"):format(self.name, executable.format_params(self.params))
end

---@param held tvm.remote.Held
---@param described table What the server said of it.
---@return tvm.remote.Kernel
function kernel.new(held, described)
  local self = setmetatable({ held = held, name = described.name, params = described.params,
    variant = described.variant, results = described.results }, Kernel --[[@as table]])
  if not self.results then return self end
  local returning = require("tvm.runtime.returning")(self --[[@as any]], self.results) --[[@as any]]
  returning.held, getmetatable(returning).__close = held, Kernel.free
  return returning
end

return kernel
