-- What a GPU schedule binds its loops to, and the intrinsic of a warp's tensor cores.

local errors = require("tvm.runtime.errors")
local intrinsic = require("tvm.te.intrinsic")
local ir = require("tvm.ir")
local options = require("tvm.runtime.options")
local reducer = require("tvm.te.reducer")
local tensor = require("tvm.te.tensor")

local threads = {}

local TILE = 16

local function is_tag(tag)
  return type(tag) == "string"
    and (tag == "vthread" or tag:match("^blockIdx%.[xyz]$") or tag:match("^threadIdx%.[xyz]$"))
end

---An axis for `stage:bind`. Two with one tag are the same threads, except that each loop bound to
---"vthread" has virtual threads of its own.
---@param range { [1]: integer, [2]: tvm.Dim } From 0; a loop that is longer is refused.
---@param tag string "blockIdx.x", "threadIdx.x", the same with y or z, or "vthread".
---@return tvm.Axis
---@overload fun(tag: string): tvm.Axis
function threads.axis(range, tag)
  local bounds = type(range) == "table" and range or nil
  local name = bounds and tag or range
  if not is_tag(name) then
    errors.raise('thread_axis: the tag must be "blockIdx.x", "threadIdx.x", the same with y or z, '
      .. 'or "vthread", not %s', errors.describe(name))
  end
  if not bounds then return ir.make("Var", { name = name, role = "scalar", dtype = "int64" }) end
  local is_empty = type(bounds[2]) == "number" and bounds[2] < 1
  if not rawequal(math.tointeger(bounds[1]), 0) or #bounds ~= 2 or is_empty then
    errors.raise("thread_axis: a range starts at 0 and is not empty, as in { 0, 64 }")
  end
  return ir.make("Var",
    { name = name, role = "spatial", dtype = "int64", min = 0, extent = bounds[2] })
end

local function first_of(buffer, is_written)
  local element = ir.make("Load", { buffer = buffer, indices = { 0, 0 } })
  return ir.make("Address", { element = element, is_written = is_written })
end

---The intrinsic with which a warp computes 16 by 16 sums of 16 terms each, on CUDA's tensor cores:
---`sum(a(i, k):astype("float32") * b(k, j):astype("float32"))`, or with `b(j, k)` if transposed.
---@param given? { dtype?: "float16"|"bfloat16", transpose_b?: boolean }
---@return tvm.Node
function threads.mma_intrin(given)
  local settings = options.check("mma_intrin", given, { dtype = "string", transpose_b = "boolean" })
  local dtype, is_transposed = settings.dtype or "float16", settings.transpose_b or false
  if dtype ~= "float16" and dtype ~= "bfloat16" then
    errors.raise('mma_intrin: the dtype must be "float16" or "bfloat16", not "%s"', dtype)
  end
  local a = tensor.placeholder({ TILE, TILE }, { name = "a", dtype = dtype })
  local b = tensor.placeholder({ TILE, TILE }, { name = "b", dtype = dtype })
  local k = reducer.reduce_axis({ 0, TILE }, { name = "k" })
  local c = tensor.compute({ TILE, TILE }, function(i, j)
    local right = is_transposed and b(j, k) or b(k, j)
    return reducer.sum(a(i, k):astype("float32") * right:astype("float32"), { axis = k })
  end, { name = "mma" })
  return intrinsic.declare(c, function(ins, outs)
    local sums = outs[1]
    return nil,
      ir.make("TileMultiply", { c = first_of(sums, true), pitches = { sums.strides[1] } }),
      ir.make("TileMultiply", {
        c = first_of(sums, true), a = first_of(ins[1], false), b = first_of(ins[2], false),
        pitches = { sums.strides[1], ins[1].strides[1], ins[2].strides[1] },
        is_transposed = is_transposed,
      })
  end)
end

return threads
