-- GPUs by name: what each can do, waiting for it, and its streams.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")

local device = {}

---"cpu", a kind such as "vulkan" for its default device, "vulkan:1", or a device itself.
---@alias tvm.DeviceName string|tvm.Device

-- DLPack's numbers
local TYPES = { cpu = 1, cuda = 2, opencl = 4, vulkan = 7, metal = 8, rocm = 10, webgpu = 15 }

---@class tvm.Device
---@field kind "cuda"|"rocm"|"opencl"|"vulkan"|"webgpu"
---@field number integer
---@field name string
---@field is_gpu boolean And not a driver that computes on the CPU.
---@field version integer Ten times CUDA's compute capability, AMD's gfx number as hexadecimal,
---or the API's version.
---@field units integer Multiprocessors; 0 if the API does not tell.
---@field warp_size integer 1 if the API does not tell.
---@field max_threads integer Of a block.
---@field max_block integer[]
---@field max_grid integer[] Of one launch; a larger grid takes several.
---@field max_buffers integer Of one kernel.
---@field max_shared_bytes integer
---@field max_buffer_bytes integer
---@field memory_bytes integer
---@field float16 boolean
---@field float64 boolean
---@field int8 boolean
---@field int16 boolean
---@field int64 boolean
---@field int64_atomics boolean
---@field shuffle boolean
local Device = {}
Device.__index = Device

function Device:__tostring() return self.kind .. ":" .. self.number end

local function call(name, ...)
  local found = native.find_function("device." .. name)
  if not found then errors.raise("this runtime is for the CPU alone: require tvm.gpu_runtime") end
  return found(...)
end

---@param caller string
---@param name any
---@return integer type
---@return integer number -1 for the default one.
---@return string kind
function device.parse(caller, name)
  if getmetatable(name) == Device then name = tostring(name) end
  local kind, number = tostring(name):match("^(%l+):(%d%d?%d?)$")
  kind = kind or name
  if not TYPES[kind] then
    errors.raise('%s: a device is "cpu", a kind such as "vulkan", or as in "cuda:1", not %s',
      caller, errors.describe(name))
  end
  return TYPES[kind], tonumber(number) or -1, kind
end

local function parse_gpu(caller, name)
  local type, number, kind = device.parse(caller, name)
  if kind == "cpu" then errors.raise("%s: the CPU has no driver to ask", caller) end
  return type, number, kind
end

---A GPU by its name. Its driver is loaded now, if it was not before.
---@param name tvm.DeviceName
---@return tvm.Device
function device.open(name)
  local type, number, kind = parse_gpu("device", name)
  local self = call("info", type, number)
  self.kind = kind
  return setmetatable(self, Device)
end

---All the devices of one kind, GPUs first.
---@param kind string
---@return tvm.Device[] devices
---@return string? reason Why there are none.
function device.list(kind)
  local type, _, name = parse_gpu("devices", kind)
  local is_there, count = pcall(call, "count", type, -1)
  local devices = native.list({})
  for i = 1, is_there and count or 0 do devices[i] = device.open(name .. ":" .. (i - 1)) end
  return devices, not is_there and count or nil
end

---Whether the tensor is on that device.
---@param caller string
---@param name any
---@param tensor tvm.NDArray
---@return boolean
function device.holds(caller, name, tensor)
  local _, _, kind = device.parse(caller, name)
  return tensor.device == (kind == "cpu" and kind or tostring(device.open(name)))
end

local function ask(self, name)
  local type, number = parse_gpu(name, self)
  return call(name, type, number)
end

---Wait for the work on all its streams.
function Device:sync() ask(self, "sync") end

---From now on its kind alone names it, and code whose tensors are on the host runs there.
function Device:set_default() ask(self, "set_default") end

---Work on one stream happens in order, and is not ordered with another's.
---@class tvm.Stream
---@field sync fun(self: tvm.Stream) Wait for its work.
---@field run fun(self: tvm.Stream, action: function, ...: any): ... Its calls and copies go here.

---A stream of work of its own.
---@return tvm.Stream
function Device:new_stream() return ask(self, "new_stream") end

local function leave(before, is_ok, ...)
  call("swap_stream", before)
  if not is_ok then error((...), 0) end
  return ...
end

local Stream = native.class("Stream")

local function checked(self)
  if native.type_of(self) ~= "Stream" then errors.raise("call a stream's methods with ':'") end
  return self
end

function Stream:sync() call("sync", checked(self)) end

function Stream:run(action, ...)
  return leave(call("swap_stream", checked(self)), pcall(action, ...))
end

return device
