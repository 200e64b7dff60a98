-- A model that compiles on first use, and has no state: each version goes to the device when a
-- call first needs it.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")

---@class tvm.remote.SpecializingModel
---@field package here tvm.SpecializingModel
---@field package load fun(version: tvm.Model): tvm.remote.Model
---@field package loaded table<tvm.Model, tvm.remote.Model> For as long as `here` keeps the version.
---@field package latest_seed? integer
---@field package inputs tvm.Param[]
---@field package outputs tvm.Param[]
local Model = {}
Model.__index = Model

local function loaded_for(self, inputs)
  local version = self.here:version_for(inputs)
  -- A TorchScript module's state is known only once a version is compiled.
  if version.state[1] then
    errors.raise("%s has state, so it cannot compile on first use for a remote device; give "
      .. "`shapes`", self.name)
  end
  if not self.loaded[version] then
    self.loaded[version] = self.load(version)
    if self.latest_seed then self.loaded[version]:seed(self.latest_seed) end
  end
  self.outputs = self.loaded[version].outputs
  return self.loaded[version]
end

for _, name in ipairs({ "run", "time", "profile", "stopwatch" }) do
  Model[name] = function(self, inputs, out)
    local model = loaded_for(self, inputs)
    return model[name](model, inputs, out)
  end
end

function Model:sample(seconds, inputs) return loaded_for(self, inputs):sample(seconds, inputs) end

function Model:__call(...)
  local inputs = {}
  for position, input in ipairs(self.inputs) do inputs[input.name] = select(position, ...) end
  return loaded_for(self, inputs)(...)
end

function Model:seed(seed)
  self.latest_seed = executable.checked_seed(seed)
  for _, model in pairs(self.loaded) do model:seed(seed) end
end

function Model.reset() end

function Model:free()
  for version, model in pairs(self.loaded) do
    model:free()
    self.loaded[version] = nil
  end
end
Model.__close = Model.free

function Model:__tostring() return "remote " .. executable.describe(self --[[@as any]]) end

---@param here tvm.SpecializingModel
---@param load fun(version: tvm.Model): tvm.remote.Model
---@return tvm.remote.SpecializingModel
return function(here, load)
  return setmetatable({
    name = here.name, inputs = here.inputs, outputs = here.outputs, state = here.state,
    here = here, load = load, loaded = setmetatable({}, { __mode = "k" }),
  }, Model)
end
