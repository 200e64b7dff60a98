-- A built kernel: called with one argument for each of the build's, outputs among them.

local errors = require("tvm.runtime.errors")
local executable = require("tvm.runtime.executable")
local methods = require("tvm.runtime.methods")
local timer = require("tvm.runtime.timer")

local kernel = {}

---@class tvm.Kernel
---@field name string
---@field params tvm.Param[]
---@field variant? string Which of an export's it runs, as in "avx2".
---@field results? tvm.Results Of a script that returns numbers.
---@field package executable tvm.Executable
---@overload fun(...: tvm.NDArray|number|boolean)
local Kernel = {}

---Call the kernel many times, for about a quarter of a second.
---@param ... tvm.NDArray|number|boolean
---@return tvm.Timing
function Kernel:time(...)
  return timer.measure(self, ...)
end

---Its code, as text.
---@param format? tvm.SourceFormat By default "ll", or "c" for that target.
---@return string
function Kernel:get_source(format)
  return executable.get_source(self.executable, format)
end

---Write the kernel to a file, in the form that the path's extension names.
---@param path string
---@param given? tvm.ExportOptions
function Kernel:export(path, given)
  executable.export(self.executable, path, given, { results = self.results })
end

methods.guard(Kernel, "a kernel", function(value)
  return type(value) == "table" and value.executable ~= nil
end)

local function describe(self)
  return "kernel " .. self.name .. "(" .. executable.format_params(self.params) .. ")"
end

---@param compiled tvm.Executable Made for compact tensors.
---@param compile_strided fun(): tvm.Executable Called once, when a tensor first is not.
---@return tvm.Kernel
function kernel.new(compiled, compile_strided)
  local strided
  local function refuse()
    errors.raise("%s: a strided view was given for an argument that a pass has flattened; give it "
      .. "a compact copy", compiled.summary.name)
  end
  local function call_strided(...)
    strided = strided or compile_strided():new_instance():kernel_caller(refuse)
    strided(nil, ...)
  end
  local self = { name = compiled.summary.name, params = compiled.params, executable = compiled }
  local instance = compiled:new_instance()
  return setmetatable(self, {
    instance:new_function(), -- what C gets in place of the kernel
    __index = Kernel,
    __call = instance:kernel_caller(call_strided),
    __tostring = describe,
  })
end

return kernel
