-- Tensors that stay on a device, so that calls need not send them.

local nd = require("tvm.runtime.nd")

local tensors = {}

---@class tvm.remote.Tensor
---@field shape integer[]
---@field dtype string
---@field held tvm.remote.Held
local Tensor = {}
Tensor.__index = Tensor

---Bring its elements to this machine.
---@return tvm.NDArray copy
function Tensor:download() return self.held.connection:request("fetch", self) end

---Let the device forget it. Collecting it does the same.
function Tensor:free() self.held:release() end
Tensor.__close = Tensor.free

function Tensor:__tostring() return ("remote %s %s"):format(self.dtype, tostring(self.shape)) end

---@param connection tvm.remote.Connection
---@param tensor tvm.NDArray
---@return tvm.remote.Tensor
function tensors.upload(connection, tensor)
  local held = connection:hold(connection:request("keep", tensor))
  return setmetatable({ held = held, shape = tensor.shape, dtype = tensor.dtype }, Tensor)
end

---@param callee { held: tvm.remote.Held }
---@param arguments table From wire.list. Its tensors are replaced by copies on the device.
---@return fun(repeats: integer): number
function tensors.stopwatch(callee, arguments)
  local connection, copies = callee.held.connection, {}
  for i = 1, arguments.n do
    local given = arguments[i]
    if nd.is_tensor(given) then
      copies[given] = copies[given] or tensors.upload(connection, given)
      arguments[i] = copies[given]
    end
  end
  return function(repeats)
    return connection:request("repeat", callee, arguments, math.tointeger(repeats))
  end
end

return tensors
