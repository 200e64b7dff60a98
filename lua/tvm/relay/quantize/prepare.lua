-- The float graph that is quantised: channels last, in float32, and with norms folded into layers.
--
--   before:  batch_norm(conv2d(x, w))                       float16, channels first
--   after:   conv2d(cast(x), cast(w) * s) + b               float32, channels last

local errors = require("tvm.runtime.errors")
local graph = require("tvm.relay.graph")
local make = require("tvm.relay.make")
local quantized = require("tvm.relay.quantized")
local transform = require("tvm.relay.transform")

local function cast(value, dtype) return make.call("cast", { value }, { dtype = dtype }) end

local function is_half(value)
  return make.is_tensor(value) and (value.dtype == "float16" or value.dtype == "bfloat16")
end

---Halves between two layers of bytes would only cost conversions.
local function widen_halves(func)
  local wide = {}
  return graph.rewrite(func, function(value, args, flow)
    local op = quantized.op_of(value)
    if not (op and is_half(value) and is_half(args[1] or value)) or op == "reinterpret" then
      return nil
    end
    for position, arg in ipairs(flow.args[value]) do
      args[position] = wide[arg] or is_half(arg) and cast(args[position], "float32")
        or args[position]
    end
    local result = graph.with_args(value, args)
    if result.dtype ~= "float32" then return result end
    wide[value] = result
    return cast(result, value.dtype)
  end)
end

---@param module tvm.Module
---@param params table<string, tvm.NDArray>
---@return tvm.Function main With the functions that it calls inlined.
return function(module, params)
  module = transform.BindParams(params)(module)
  if module.functions.main.attrs.is_program then
    module = require("tvm.relay.language.prepare")(module, function(graphs) return graphs end)
  end
  if module.functions.main.attrs.is_program then
    errors.raise("quantize: 'main' must be a graph of tensors, with no recursion, closures or data "
      .. "types, and no calls that cannot be inlined")
  end
  module = make.module({ main = module.functions.main })
  for _, pass in ipairs({
    transform.function_pass(widen_halves, { name = "WidenHalves" }),
    transform.FakeQuantizationToInteger(),
    transform.SimplifyExpr(),
    transform.EliminateCommonSubexpr(),
    transform.RecognizeLogSoftmax(),
    transform.RecognizeLayerNorm(),
    transform.SimplifyInference(),
    transform.FoldScaleAxis(),
    transform.ForwardFoldScaleAxis(),
    transform.PoolBeforeLayers(),
    transform.ConvertLayout(),
    transform.SinkReshapes(),
    transform.EliminateCommonSubexpr(),
    transform.FoldScaleAxis(),
  }) do
    module = pass(module)
  end
  return module.functions.main
end
