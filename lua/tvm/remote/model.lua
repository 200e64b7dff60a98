-- A model on a device, with the calls of a local one. Its state stays there.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local native = require("tvm.native")
local nd = require("tvm.runtime.nd")
local profile = require("tvm.runtime.profile")
local tensors = require("tvm.remote.tensors")
local timer = require("tvm.runtime.timer")
local wire = require("tvm.remote.wire")

local model = {}

---@class tvm.remote.Model
---@field name string
---@field inputs tvm.Param[]
---@field outputs tvm.Param[]
---@field state tvm.Param[]
---@field variant? string
---@field held tvm.remote.Held
---@field package step_names? string[] A board does not know them.
---@overload fun(...: tvm.NDArray): tvm.NDArray, ...
local Model = {}
Model.__index = Model

local function check_method(self, name)
  if getmetatable(self) ~= Model then
    errors.raise("%s is a method; write model:%s(...)", name, name)
  end
end

local function request(self, operation, ...)
  check_method(self, operation)
  return self.held.connection:request(operation, self, ...)
end

---A board's refusal cannot say this much.
local function check_fixed(self, input, given)
  if not (nd.is_tensor(given) and input.shape) or self.step_names then return end
  if given.dtype ~= input.dtype or tostring(given.shape) ~= tostring(input.shape) then
    errors.raise("%s: input '%s' must be %s %s, got %s %s", self.name, input.name, input.dtype,
      tostring(input.shape), given.dtype, tostring(given.shape))
  end
end

local function in_order(self, method, inputs)
  check_method(self, method)
  if inputs == nil then inputs = {} end
  executable.check_names(self.name, "input", self.inputs, inputs)
  local list = wire.list()
  for i, input in ipairs(self.inputs) do
    list[i], list.n = inputs[input.name], i
    if list[i] == nil and not input.is_optional then
      errors.raise("%s: input '%s' is missing", self.name, input.name)
    end
    check_fixed(self, input, list[i])
  end
  return list
end

function Model:__call(...)
  local count, most, inputs = select("#", ...), #self.inputs, {}
  if count > most then errors.raise("%s: takes %d inputs, got %d", self.name, most, count) end
  for i, input in ipairs(self.inputs) do inputs[input.name] = (select(i, ...)) end
  return table.unpack(request(self, "call", in_order(self, "call", inputs)), 1, #self.outputs)
end

local function is_like(a, b)
  return nd.is_tensor(a) and nd.is_tensor(b) and a.dtype == b.dtype
    and tostring(a.shape) == tostring(b.shape)
end

---Run it on the device, on inputs by name.
---@param inputs tvm.Tensors Tensors that the device keeps may be among them.
---@param out? tvm.Tensors Each of its output's dtype and shape is filled; others are replaced.
---@return tvm.Tensors
function Model:run(inputs, out)
  local list = in_order(self, "run", inputs)
  out = out or {}
  executable.check_names(self.name, "output", self.outputs, out)
  local results = request(self, "call", list)
  for i = #self.outputs, 1, -1 do
    local name = self.outputs[i].name
    out[name] = is_like(out[name], results[i]) and out[name]:copyfrom(results[i]) or results[i]
  end
  return out
end

---The seconds of one run, as the device finds them at least five times in about so many seconds.
---The state stays as it is.
---@param seconds number
---@param inputs tvm.Tensors
---@return number[]
function Model:sample(seconds, inputs)
  if type(seconds) ~= "number" then errors.raise("sample: the seconds come first") end
  return request(self, "time", in_order(self, "time", inputs), seconds + 0.0)[2]
end

---Time a run on the device, for about a quarter of a second.
---@param inputs tvm.Tensors
---@return tvm.Timing
function Model:time(inputs)
  check_method(self, "time")
  return timer.summarize(self:sample(timer.TOTAL_SECONDS, inputs))
end

---A function that has the device make so many runs, and gives the seconds of one. The inputs go
---there once, and the state stays as it is.
---@param inputs tvm.Tensors
---@return fun(repeats: integer): number
function Model:stopwatch(inputs)
  return tensors.stopwatch(self, in_order(self, "stopwatch", inputs))
end

---Time each step on the device. The state stays as it is.
---@param inputs tvm.Tensors
---@return tvm.Profile
function Model:profile(inputs)
  local runs = request(self, "profile", in_order(self, "profile", inputs), timer.TOTAL_SECONDS)
    :totable()
  for _, run in ipairs(runs) do
    for step, seconds in ipairs(run) do run[step] = seconds >= 0 and seconds end
  end
  return profile.summarize(self.step_names or {}, runs)
end

---Forget the state.
function Model:reset() request(self, "reset") end

---Restart the random operators.
---@param seed integer
function Model:seed(seed) request(self, "seed", executable.checked_seed(seed)) end

---The state and the seed, as bytes.
---@return string state As a local model's `get_state("bytes")`, except from a board.
function Model:get_state() return request(self, "get_state") end

---Go back to what `get_state` gave.
---@param state string
function Model:set_state(state)
  if type(state) ~= "string" then
    errors.raise("set_state: a remote model takes bytes, not %s", errors.describe(state))
  end
  request(self, "set_state", state)
end

---Let the device forget it. Collecting it does the same.
function Model:free() self.held:release() end
Model.__close = Model.free

function Model:__tostring() return "remote " .. executable.describe(self --[[@as any]]) end

---@param held tvm.remote.Held
---@param described table What the server said of it.
---@return tvm.remote.Model
function model.new(held, described)
  local self = { held = held, name = described.name, variant = described.variant,
    step_names = described.step_names }
  for _, param in ipairs(described.params) do
    if param.data then
      errors.raise("remote: '%s' of %s is not made of tensors alone, so it cannot be sent",
        param.name, self.name)
    end
    local scale = described.scales and described.scales[param.name]
    if scale then param.scale, param.zero_point = scale[1], scale[2] end
  end
  for _, role in ipairs({ "inputs", "outputs", "state" }) do
    self[role] = native.list({})
    for i, place in ipairs(described[role] or {}) do self[role][i] = described.params[place + 1] end
  end
  return setmetatable(self, Model --[[@as table]])
end

return model
