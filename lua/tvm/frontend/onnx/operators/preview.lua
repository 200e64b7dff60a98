-- Operators of ONNX's preview domains: optimizers, and attention with subgraphs.

local dtypes = require("tvm.topi.dtypes")
local errors = require("tvm.runtime.errors")
local shapes = require("tvm.topi.shapes")
local support = require("tvm.frontend.common.support")

---@type table<string, tvm.OnnxTranslation>
local operators = {}

-- After the rate and the count come all the tensors, all their gradients, and each moment of all.
-- The outputs are in that order too.
local function optimizer(op, moment_count, attributes)
  attributes.norm_coefficient = "float"
  local function translate(node, rate, count)
    local rest, attrs, outputs = node:inputs_from(3), node.attributes, {}
    local tensors = #rest // (2 + moment_count)
    if #rest % (2 + moment_count) ~= 0 then
      errors.raise("each tensor needs its gradient and %d moment(s)", moment_count)
    end
    if attrs.mode then attrs.nesterov, attrs.mode = attrs.mode == "nesterov", nil end
    for number = 1, tensors do
      local args = { rate, count }
      for position = number, #rest, tensors do args[#args + 1] = rest[position] end
      for kind, result in ipairs({ node:call(op, args, attrs) }) do
        outputs[(kind - 1) * tensors + number] = result
      end
    end
    return table.unpack(outputs)
  end
  return {
    inputs = { 4 + moment_count, math.huge },
    outputs = support.MANY,
    attributes = attributes,
    translate = translate,
  }
end

operators["ai.onnx.preview.training::Adagrad"] =
  optimizer("optimizer.adagrad", 1, { decay_factor = "float", epsilon = "float" })
operators["ai.onnx.preview.training::Adam"] = optimizer("optimizer.adam", 2,
  { alpha = "float", beta = "float", epsilon = "float", norm_coefficient_post = "float" })
operators["ai.onnx.preview.training::Momentum"] = optimizer("optimizer.momentum", 1,
  { alpha = "float", beta = "float", mode = { "standard", "nesterov" } })

operators["ai.onnx.preview::FlexAttention"] = {
  inputs = { 3, 3 },
  attributes = {
    scale = "float",
    softmax_precision = "int",
    score_mod = "graph",
    prob_mod = "graph",
  },
  translate = function(node, query, key, value)
    for _, input in ipairs({ query, key, value }) do
      shapes.expect(input, { false, false, false, false }, "an input")
    end
    local ops = node:composer()
    local dtype = node:dtype("softmax_precision") or dtypes.working(query.dtype)
    local function shared(x)
      local repeats = query:dim(1) // x:dim(1)
      return ops:call("repeat", { ops:cast(x, dtype) }, { axis = 1, repeats = repeats })
    end
    local function modified(name, x)
      return node.attributes[name] and node:subgraph(name, { x })[1] or x
    end
    local scores =
      ops:call("matmul", { ops:cast(query, dtype), ops:transpose(shared(key), { 0, 1, 3, 2 }) })
    local scale = node.attributes.scale or ops:call("rsqrt", { ops:full({}, query:dim(3), dtype) })
    scores = modified("score_mod", ops:multiply(scores, scale))
    local weights = modified("prob_mod", ops:call("nn.masked_softmax", { scores }))
    return ops:cast(ops:call("matmul", { weights, shared(value) }), query.dtype)
  end,
}

return operators
