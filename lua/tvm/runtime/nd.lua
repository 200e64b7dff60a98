-- Making tensors. Their methods are written in C, under csrc/lua/, and declared here.

local errors = require("tvm.runtime.errors")
local native = require("tvm.native")
local options = require("tvm.runtime.options")

---@alias tvm.Element number|boolean

---Indices and axes count from 0, and a negative axis counts from the end.
---@class tvm.NDArray
---@field shape integer[]
---@field strides integer[] In elements.
---@field dtype string
---@field device string "cpu", or as in "vulkan:0".
---@field to fun(self: tvm.NDArray, device: tvm.DeviceName): tvm.NDArray
---Itself if it is on that device, and otherwise a copy there.
---@field ndim integer
---@field size integer The number of elements.
---@field dim fun(self: tvm.NDArray, axis: integer): integer The extent of an axis.
---@field get fun(self: tvm.NDArray, ...: integer): any The element at these indices.
---@field set fun(self: tvm.NDArray, ...: tvm.Element) Takes the indices, and then the value.
---@field item fun(self: tvm.NDArray): any The element of a tensor that has exactly one.
---@field totable fun(self: tvm.NDArray, into?: table): any
---Nested tables, which reuse `into` and its rows. A number at rank 0.
---@field tobytes fun(self: tvm.NDArray): string The elements, in row-major order.
---@field copyfrom fun(self: tvm.NDArray, source: any, caller?: string): tvm.NDArray
---Fill it from a flat or nested table, a string of bytes, or a tensor of its shape and dtype.
---@field fill fun(self: tvm.NDArray, value: tvm.Element, caller?: string): tvm.NDArray
---Set every element.
---@field copy fun(self: tvm.NDArray): tvm.NDArray A new, compact tensor.
---@field astype fun(self: tvm.NDArray, dtype: string): tvm.NDArray
---A new tensor, with each element converted.
---@field slice fun(self: tvm.NDArray, axis: integer, begin: integer, stop?: integer): tvm.NDArray
---A view of `begin` up to, not including, `stop`, which by default is the end.
---@field reshape fun(self: tvm.NDArray, shape: integer[]): tvm.NDArray
---A view of a compact tensor. One extent may be -1.
---@field data fun(self: tvm.NDArray): lightuserdata The first element's address.
---@field free fun(self: tvm.NDArray) Let go of the memory now, as a `<close>` variable does.
---@field lt fun(self: tvm.NDArray, other: any): any Bools: where it is less than `other`.
---@field le fun(self: tvm.NDArray, other: any): any Bools: where it is at most `other`.
---@field gt fun(self: tvm.NDArray, other: any): any Bools: where it is greater than `other`.
---@field ge fun(self: tvm.NDArray, other: any): any Bools: where it is at least `other`.
---@field eq fun(self: tvm.NDArray, other: any): any Bools: where it is equal to `other`.
---@field ne fun(self: tvm.NDArray, other: any): any Bools: where it is not equal to `other`.
---@operator add(tvm.NDArray|number): tvm.NDArray
---@operator sub(tvm.NDArray|number): tvm.NDArray
---@operator mul(tvm.NDArray|number): tvm.NDArray
---@operator div(tvm.NDArray|number): tvm.NDArray
---@operator unm: tvm.NDArray

local nd = {}

local DEFAULT_DTYPE = "float32"
local MAX_RANK = 16
local DTYPE_OPTION = { dtype = "string", device = "any" }

local function load_method(name)
  if not require("tvm.runtime.registry").has_compiler() then
    errors.raise("arithmetic on tensors needs the compiler, and this is only the runtime")
  end
  return require("tvm.jit.eager").method(name)
end

-- Each operator loads on first use.
local ARITHMETIC = "__add __sub __mul __div __idiv __mod __pow __unm lt le gt ge eq ne"
for name in ARITHMETIC:gmatch("%S+") do
  local method
  native.class("Tensor")[name] = function(a, b)
    method = method or load_method(name)
    return method(a, b)
  end
end

---@return tvm.NDArray
local function empty_on(device, caller, shape, dtype)
  if not device then return native.empty(caller, shape, dtype) end
  return native.empty(caller, shape, dtype, require("tvm.runtime.device").parse(caller, device))
end

---@return tvm.NDArray
local function allocate(caller, shape, given)
  local settings = options.check(caller, given, DTYPE_OPTION)
  return empty_on(settings.device, caller, shape, settings.dtype or DEFAULT_DTYPE)
end

---The tensor itself if it is there, and otherwise a copy.
local function move(caller, tensor, device)
  if not nd.is_tensor(tensor) then errors.raise("to is a method; write tensor:to(...)") end
  if require("tvm.runtime.device").holds(caller, device, tensor) then return tensor end
  return empty_on(device, caller, tensor.shape, tensor.dtype):copyfrom(tensor)
end

native.class("Tensor").to = function(self, device) return move("to", self, device) end

---Whether a value is a tensor of this module.
---@param value any
---@return boolean
function nd.is_tensor(value)
  return native.type_of(value) == "Tensor"
end

---A tensor whose elements are not initialised.
---@param shape integer[]
---@param given? { dtype?: string, device?: tvm.DeviceName }
---@return tvm.NDArray
function nd.empty(shape, given)
  return allocate("nd.empty", shape, given)
end

---A tensor of zeros.
---@param shape integer[]
---@param given? { dtype?: string, device?: tvm.DeviceName }
---@return tvm.NDArray
function nd.zeros(shape, given)
  return allocate("nd.zeros", shape, given):fill(0)
end

---A tensor with one value everywhere.
---@param shape integer[]
---@param value tvm.Element
---@param given? { dtype?: string, device?: tvm.DeviceName }
---@return tvm.NDArray
function nd.full(shape, value, given)
  return allocate("nd.full", shape, given):fill(value, "nd.full")
end

---The shape that nested tables have along their first items, and the first element.
local function measure(rows)
  local shape = {}
  while type(rows) == "table" do
    if #shape == MAX_RANK then
      errors.raise("nd.array: the table contains itself, or is nested more than %d deep", MAX_RANK)
    end
    if #rows == 0 and next(rows) ~= nil then
      errors.raise("nd.array: the table must be a list that counts from 1")
    end
    shape[#shape + 1] = #rows
    rows = rawget(rows, 1)
  end
  return shape, rows
end

---A new tensor with these elements. Numbers give float32, booleans bool, and a tensor its dtype.
---@param source table|tvm.Element|tvm.NDArray
---@param given? { dtype?: string, device?: tvm.DeviceName }
---@return tvm.NDArray
function nd.array(source, given)
  local settings = options.check("nd.array", given, DTYPE_OPTION)
  local dtype, device = settings.dtype, settings.device
  if nd.is_tensor(source) then
    ---@cast source tvm.NDArray
    local moved = device and move("nd.array", source, device) or source
    dtype = dtype or source.dtype
    return not rawequal(moved, source) and dtype == source.dtype and moved or moved:astype(dtype)
  end
  local kind = type(source)
  if kind ~= "table" and kind ~= "number" and kind ~= "boolean" then
    errors.raise("nd.array: expected a table, a number or a tensor, not %s",
      errors.describe(source))
  end
  local shape, first = measure(source)
  dtype = dtype or type(first) == "boolean" and "bool" or DEFAULT_DTYPE
  return empty_on(device, "nd.array", shape, dtype):copyfrom(source, "nd.array")
end

---A new tensor from its elements in row-major order, each in this machine's byte order.
---@param bytes string
---@param shape integer[]
---@param given? { dtype?: string, device?: tvm.DeviceName }
---@return tvm.NDArray
function nd.frombytes(bytes, shape, given)
  if type(bytes) ~= "string" then
    errors.raise("nd.frombytes: the bytes must be a string, not %s", errors.describe(bytes))
  end
  return allocate("nd.frombytes", shape, given):copyfrom(bytes, "nd.frombytes")
end

local RANDOM_OPTIONS =
  { dtype = "string", seed = "integer", low = "number", high = "number", device = "any" }

---Uniform from `low` (0) up to, not including, `high` (1 for floats, 100 for integers).
---Without a seed, one is drawn from math.random.
---@param shape integer[]
---@param given? { dtype?: string, seed?: integer, low?: number, high?: number, device?: any }
---@return tvm.NDArray
function nd.random(shape, given)
  local settings = options.check("nd.random", given, RANDOM_OPTIONS)
  local dtype = settings.dtype or DEFAULT_DTYPE
  local tensor = native.empty("nd.random", shape, dtype)
  local low = settings.low or 0
  local high = settings.high or dtype == "bool" and 2 or dtype:find("int") and 100 or 1
  if low >= high then errors.raise("nd.random: low (%s) must be less than high (%s)", low, high) end
  native.randomize(tensor, settings.seed or math.random(0, 2 ^ 53), low, high)
  return settings.device and move("nd.random", tensor, settings.device) or tensor
end

local WRAP_OPTIONS = { dtype = "string", strides = "table", offset = "integer", owner = "any" }

---A view of memory that something else owns. The view keeps `owner` alive.
---`strides` are in elements, and `offset` is in bytes.
---@param pointer lightuserdata
---@param shape integer[]
---@param given? { dtype?: string, strides?: integer[], offset?: integer, owner?: any }
---@return tvm.NDArray
function nd.wrap(pointer, shape, given)
  local settings = options.check("nd.wrap", given, WRAP_OPTIONS)
  return native.wrap(pointer, shape, settings.dtype or DEFAULT_DTYPE, settings.strides,
    settings.offset or 0, settings.owner)
end

---Write a tensor in the format that the path's extension names: whole, or not at all.
---@param path string
---@param value tvm.NDArray|tvm.Tensors A table, which may be nested, for .npz and .safetensors.
---@param given? { rate: integer } For .wav.
function nd.save(path, value, given)
  require("tvm.runtime.formats").save(path, value, given)
end

---Read a tensor in the format that the path's extension names.
---@param path string
---@param given? { nested: boolean?, into: table? } Split names at dots; or fill these tensors.
---@return any value A tensor, or from .npz and .safetensors a table of them.
---@return integer? rate The frames a second of a .wav file.
function nd.load(path, given)
  return require("tvm.runtime.formats").load(path, given)
end

return nd
