-- Round a weight to int8, with a scale for each output channel, or to float16.

local constants = require("tvm.relay.constants")
local context = require("tvm.transform.context")
local make = require("tvm.relay.make")
local relay = require("tvm.relay")
local te = require("tvm.te")

---The codes are symmetric, so -128 is not used.
local LARGEST_CODE = 127
local SMALLEST_SCALE = 2 ^ -126

---@class tvm.RoundedWeight
---@field codes tvm.Value A constant of the weight's shape.
---@field scales? tvm.NDArray One for each place along its first axis.
---@field error number Relative to its root mean square. Not finite if an element is not.

local function rounding_graph(dtype)
  local weight = relay.var("weight", { shape = { te.var("rows"), te.var("columns") } })
  local largest = relay.max(relay.abs(weight), { axis = 1, keepdims = true })
  local scales = relay.maximum(largest / LARGEST_CODE, SMALLEST_SCALE)
  local codes, restored = weight:astype(dtype), weight:astype(dtype):astype("float32")
  if dtype == "int8" then
    codes = make.call("qnn.round", { weight / scales, make.const(0, dtype) })
    restored = codes:astype("float32") * scales
  end
  local function energy(x) return relay.sum(relay.sum(x * x, { axis = 1 }):astype("float64")) end
  return relay.func({ weight },
    relay.tuple({ codes, scales, energy(restored - weight), energy(weight) }))
end

local rounders = {}

---@param weight tvm.Value A float32 constant.
---@param dtype "int8"|"float16"
---@return tvm.RoundedWeight
return function(weight, dtype)
  rounders[dtype] = rounders[dtype]
    or context.default:run(relay.build, relay.module({ main = rounding_graph(dtype) }))
  local data = constants.data(weight)
  local rows = data:dim(0)
  local codes, scales, noise, signal = rounders[dtype](data:reshape({ rows, data.size // rows }))
  return {
    codes = make.const(codes:reshape(weight.shape)),
    scales = dtype == "int8" and scales:reshape({ rows }) or nil,
    error = noise:item() == 0 and 0 or math.sqrt(noise:item() / signal:item()),
  }
end
