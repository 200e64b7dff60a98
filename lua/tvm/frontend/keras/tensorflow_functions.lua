-- The TensorFlow functions that Keras 2 saves as TFOpLambda layers, as the operations of Keras 3.
-- Only a function's name is in the file, and nothing is called by it.

local tensorflow_functions = {}

-- A row has the operation, its parameters, of which "theirs=ours" renames one, and the functions.
local ROWS = [[
  Abs x | math.abs                              Negative x | math.negative
  Add x=x1 y=x2 | math.add __operators__.add    Subtract x=x1 y=x2 | math.subtract
  Multiply x=x1 y=x2 | math.multiply            Divide x=x1 y=x2 | math.truediv math.divide
  Maximum x=x1 y=x2 | math.maximum              Minimum x=x1 y=x2 | math.minimum
  Power x=x1 y=x2 | math.pow                    Greater x=x1 y=x2 | math.greater
  Less x=x1 y=x2 | math.less                    NotEqual x=x1 y=x2 | math.not_equal
  Equal x=x1 y=x2 | math.equal                  Matmul a=x1 b=x2 | linalg.matmul
  Exp x | math.exp                              Log x | math.log
  Sqrt x | math.sqrt                            Rsqrt x | math.rsqrt
  Square x | math.square                        Erf x | math.erf
  Sin x | math.sin                              Cos x | math.cos
  Sigmoid x | math.sigmoid                      Tanh x | math.tanh
  Softplus x | math.softplus                    Relu x | nn.relu
  Relu6 x | nn.relu6                            Silu x | nn.silu
  Gelu x | nn.gelu                              LeakyRelu x alpha=negative_slope | nn.leaky_relu
  Softmax x | nn.softmax                        LogSoftmax x | nn.log_softmax
  Mean x | math.reduce_mean                     Sum x | math.reduce_sum
  Max x | math.reduce_max                       Min x | math.reduce_min
  Normalize x | math.l2_normalize               Cast x | cast
  Copy x | identity                             StopGradient x | stop_gradient
  Where condition x=x1 y=x2 | where             Concatenate xs | concat
  Stack xs | stack                              Reshape x | reshape
  ExpandDims x | expand_dims                    Squeeze x | squeeze compat.v1.squeeze
  Shape x | shape compat.v1.shape
  Transpose x perm=axes | transpose compat.v1.transpose
  Tile x multiples=repeats | tile               GetItem x slice_spec=key | __operators__.getitem
  Split x num_or_size_splits=indices_or_sections | split
  Clip x clip_value_min=x_min clip_value_max=x_max | clip_by_value
]]

local KNOWN = {}
for op, parameters, names in (ROWS:gsub("  +", "\n")):gmatch("(%u%w*) ([^|]*)| ([^\n]*)") do
  local row = { op = "ops::" .. op, parameters = {} }
  for position, parameter in parameters:gmatch("()(%S+)") do
    local theirs, ours = parameter:match("^(.*)=(.*)$")
    row.parameters[theirs or parameter] = ours
    if position == 1 then row.parameters[1] = ours or parameter end
  end
  for name in names:gmatch("%S+") do KNOWN[name] = row end
end

---Make a layer that stands for a function an operation. One that we lack is "tf::" and its name.
---@param layer tvm.KerasLayer
function tensorflow_functions.resolve(layer)
  if layer.op ~= "TFOpLambda" and layer.op ~= "SlicingOpLambda" then return end
  local name = tostring(layer.config["function"])
  local known = KNOWN[name] or { op = "tf::" .. name }
  layer.op, layer.parameters, layer.is_operation = known.op, known.parameters, true
  layer.config = { epsilon = name == "math.l2_normalize" and 1e-12 or nil }
end

return tensorflow_functions
