-- lua/tvm/gpu_target.lua: what a target knows of its GPU.
--
-- That is this machine's device, unless there is none or the target names another machine.

local errors = require("tvm.runtime.errors")
local plugin = require("tvm.plugin")

local gpu_target = {}

---@class tvm.Gpu
---@field arch string Like "sm_80" or "gfx90a"; empty except for CUDA and ROCm.
---@field warp_size integer 0 where it is not known.
---@field max_threads integer In a block.
---@field shared_bytes integer For a block.
---@field max_buffers integer That one kernel takes.
---@field has_float64 boolean
---@field has_int64 boolean
---@field has_small_types boolean Integers of 8 and 16 bits, and so bools and 16-bit floats.
---@field has_shuffles boolean
---@field has_tensor_cores boolean mma of 16 x 8 x 16, in float16 and bfloat16.
---@field libs string Like "cublas,cudnn".
---@field max_trips integer Unless it is 0, the driver may end a thread's loops after so many.

---@class tvm.GpuOptions
---@field arch? string
---@field thread_warp_size? integer
---@field max_num_threads? integer
---@field max_shared_memory_per_block? integer
---@field max_per_stage_descriptor_storage_buffer? integer
---@field supports_float64? boolean
---@field supports_int64? boolean
---@field supports_int8? boolean
---@field libs? string

gpu_target.KINDS = { "cuda", "rocm", "opencl", "vulkan", "metal", "webgpu" }

---Each of TVM's options, with the field that it sets and its type.
local OPTIONS = {
  arch = { "arch", "string" },
  thread_warp_size = { "warp_size", "integer" },
  max_num_threads = { "max_threads", "integer" },
  max_shared_memory_per_block = { "shared_bytes", "integer" },
  max_per_stage_descriptor_storage_buffer = { "max_buffers", "integer" },
  supports_float64 = { "has_float64", "boolean" },
  supports_int64 = { "has_int64", "boolean" },
  supports_int8 = { "has_small_types", "boolean" },
  libs = { "libs", "string" },
}

---@type table<string, string>
gpu_target.OPTION_TYPES = {}
for name, option in pairs(OPTIONS) do gpu_target.OPTION_TYPES[name] = option[2] end

---Mesa runs Vulkan on lavapipe where there is no GPU, so any export may meet its limit.
local LAVAPIPE_TRIPS = 65535

---What nearly every desktop device of each API has. Metal's are Apple's own, and WebGPU's are what
---a browser gives unasked.
local USUAL = {
  cuda = { arch = "sm_75", warp_size = 32, max_threads = 1024, shared_bytes = 48 << 10,
    max_buffers = 256, has_float64 = true, has_shuffles = true },
  rocm = { arch = "gfx90a", max_threads = 1024, shared_bytes = 64 << 10, max_buffers = 256,
    has_float64 = true, has_shuffles = true },
  opencl = { max_threads = 256, shared_bytes = 32 << 10, max_buffers = 64 },
  vulkan = { max_threads = 256, shared_bytes = 32 << 10, max_buffers = 30,
    max_trips = LAVAPIPE_TRIPS },
  metal = { warp_size = 32, max_threads = 1024, shared_bytes = 32 << 10, max_buffers = 30,
    has_shuffles = true },
  webgpu = { max_threads = 256, shared_bytes = 16 << 10, max_buffers = 8,
    max_trips = LAVAPIPE_TRIPS },
}

---Those that LLVM 18 knows. A later device runs the code of the last.
local ARCHITECTURES = { 53, 60, 61, 62, 70, 72, 75, 80, 86, 87, 89, 90 }
local FIRST_WITH_TENSOR_CORES = 80
local FIRST_AMD_GENERATION, FIRST_RDNA_GENERATION = 9, 10

---@param kind any
---@return boolean
function gpu_target.is_kind(kind) return USUAL[kind] ~= nil end

---@param arch string
---@return integer number The latest of ARCHITECTURES that such a device runs.
local function architecture_number(arch)
  local wanted, found = tonumber(arch:match("^sm_(%d%d%d?)a?$")) or 0, 0
  for _, number in ipairs(ARCHITECTURES) do
    if number <= wanted then found = number end
  end
  if found == 0 then
    errors.raise("target: 'arch' must be like sm_80, and sm_%d or later, but is '%s'",
      ARCHITECTURES[1], arch)
  end
  return found
end

---@param arch string
---@return integer threads Of a wave: 64 on CDNA and its forerunners, and 32 on RDNA.
local function wave_size(arch)
  local generation = tonumber(arch:match("^gfx([1-9]%d?)%d[%da-f]$")) or 0
  if generation < FIRST_AMD_GENERATION or not plugin["codegen.knows_amd_processor"](arch) then
    errors.raise("target: 'arch' must be like gfx90a or gfx1100, from gfx900 on, but is '%s'; "
      .. "`llc -mtriple=amdgcn -mcpu=help` lists those that this LLVM knows", arch)
  end
  return generation < FIRST_RDNA_GENERATION and 64 or 32
end

local function check(kind, given)
  for name, option in pairs(OPTIONS) do
    if option[2] == "integer" and (given[name] or 1) < 1 then
      errors.raise("target: '%s' must be positive", name)
    end
  end
  if given.arch and not USUAL[kind].arch then
    errors.raise("target: 'arch' is an option of 'cuda' and 'rocm' only")
  elseif given.libs and kind ~= "cuda" then
    errors.raise("target: 'libs' is an option of 'cuda' only")
  elseif kind == "cuda" and (given.thread_warp_size or 32) ~= 32 then
    errors.raise("target: a warp of 'cuda' has 32 threads")
  end
  if given.supports_float64 and (kind == "metal" or kind == "webgpu") then
    errors.raise("target: the language of '%s' has no float64", kind)
  elseif kind == "metal" and (given.max_per_stage_descriptor_storage_buffer or 1) > 30 then
    errors.raise("target: a kernel of 'metal' takes at most 30 buffers besides its scalars")
  end
  for library in (given.libs or ""):gmatch("[^,]+") do
    if library ~= "cublas" and library ~= "cudnn" then
      errors.raise("target: unknown library '%s'; 'libs' takes cublas and cudnn", library)
    end
  end
end

---The default device of an API, if it has a driver and a device here.
---@param kind string
---@return tvm.Device?
function gpu_target.local_device(kind)
  local is_there, found = pcall(require("tvm.runtime.device").open, kind)
  return is_there and found or nil
end

local function take_from_device(fields, device)
  -- Schedules spread a block's threads over x and y.
  fields.max_threads = math.min(device.max_threads, device.max_block[1], device.max_block[2])
  fields.shared_bytes, fields.max_buffers = device.max_shared_bytes, device.max_buffers
  fields.has_float64, fields.has_int64 = device.float64, device.int64
  fields.has_small_types = device.int8 and device.int16
  if not device.name:find("^llvmpipe") then fields.max_trips = 0 end
  if device.kind == "cuda" then fields.arch = "sm_" .. device.version end
end

---No AMD processor runs another's code, so this machine's is the best guess even for an export.
local function describe_amd(fields, given)
  local device = not given.arch and gpu_target.local_device("rocm")
  if device then fields.arch = ("gfx%x"):format(device.version) end
  fields.warp_size = wave_size(fields.arch)
  if (given.thread_warp_size or fields.warp_size) ~= fields.warp_size then
    errors.raise("target: a wave of %s has %d threads", fields.arch, fields.warp_size)
  end
end

---@param kind string One of KINDS.
---@param given tvm.TargetOptions
---@return tvm.Gpu
function gpu_target.describe(kind, given)
  check(kind, given)
  ---@type table<string, any>
  local fields = { arch = "", libs = "", has_int64 = true, has_small_types = true }
  for field, value in pairs(USUAL[kind]) do fields[field] = value end
  local is_for_here = not (given.mtriple or given.arch or given.mcpu and given.mcpu ~= "native")
  local device = is_for_here and gpu_target.local_device(kind)
  if device then take_from_device(fields, device) end
  for name, option in pairs(OPTIONS) do
    if given[name] ~= nil then fields[option[1]] = given[name] end
  end
  if kind == "cuda" then
    local number = architecture_number(fields.arch)
    fields.arch, fields.has_tensor_cores = "sm_" .. number, number >= FIRST_WITH_TENSOR_CORES
  end
  if kind == "rocm" then describe_amd(fields, given) end
  if kind == "metal" then fields.has_shuffles = fields.warp_size == USUAL.metal.warp_size end
  return plugin["ir.make"]("Gpu", fields)
end

return gpu_target
