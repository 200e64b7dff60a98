-- tvm.topi: every operator as a function of te tensors, derived from its definition.
--
--   topi.nn.conv2d(data, weight, { padding = 1 })
--   topi.concatenate({ a, b }, { axis = 1 })

local errors = require("tvm.runtime.errors")
local ir = require("tvm.ir")
local native = require("tvm.native")
local operator = require("tvm.topi.operator")
local te = require("tvm.te")
local tir = require("tvm.tir")

require("tvm.topi.annotation")
require("tvm.topi.argwhere")
require("tvm.topi.assertion")
require("tvm.topi.bits")
require("tvm.topi.broadcast")
require("tvm.topi.create")
require("tvm.topi.cumulative")
require("tvm.topi.derivative")
require("tvm.topi.einsum")
require("tvm.topi.elementwise")
require("tvm.topi.exact_cast")
require("tvm.topi.gather")
require("tvm.topi.gguf")
require("tvm.topi.image.compare")
require("tvm.topi.image.decode")
require("tvm.topi.image.resize")
require("tvm.topi.image.warp")
require("tvm.topi.like")
require("tvm.topi.matrix")
require("tvm.topi.ngrams")
require("tvm.topi.nn.activation")
require("tvm.topi.nn.adaptive_pool")
require("tvm.topi.nn.attention")
require("tvm.topi.nn.backward")
require("tvm.topi.nn.bitserial")
require("tvm.topi.nn.blocks")
require("tvm.topi.nn.conv")
require("tvm.topi.nn.conv_transpose")
require("tvm.topi.nn.conv_transpose_open")
require("tvm.topi.nn.deformable")
require("tvm.topi.nn.dense")
require("tvm.topi.nn.linear_attention")
require("tvm.topi.nn.loss")
require("tvm.topi.nn.norm")
require("tvm.topi.nn.pad")
require("tvm.topi.nn.pool")
require("tvm.topi.nn.recurrent")
require("tvm.topi.nn.rescale")
require("tvm.topi.nn.softmax")
require("tvm.topi.nn.spacing")
require("tvm.topi.nn.unpool")
require("tvm.topi.optimizers")
require("tvm.topi.qnn")
require("tvm.topi.random")
require("tvm.topi.reduce")
require("tvm.topi.reshape")
require("tvm.topi.scatter")
require("tvm.topi.select")
require("tvm.topi.signal.chirp")
require("tvm.topi.signal.dft")
require("tvm.topi.signal.filters")
require("tvm.topi.sort")
require("tvm.topi.sparse")
require("tvm.topi.transform")
require("tvm.topi.trees")
require("tvm.topi.vision.anchors")
require("tvm.topi.vision.nms")
require("tvm.topi.vision.reorg")
require("tvm.topi.vision.roi")

---@type table<string, any>
local topi = { operator = operator }

local function is_tensor(value) return native.type_of(value) == "TeTensor" end

-- A Lua number or an expression stands for a scalar of the last tensor's dtype.
local function to_tensors(name, values)
  local dtype = "float32"
  for _, value in ipairs(values) do
    if is_tensor(value) then dtype = value.dtype end
  end
  local tensors = {}
  for position, value in ipairs(values) do
    if type(value) == "number" or tir.is_expr(value) then
      local wanted = operator.number_dtype(name, position) or dtype
      tensors[position] = te.compute({}, function() return tir.convert(value, wanted) end)
    elseif is_tensor(value) then
      tensors[position] = value
    else
      local found = native.type_of(value) or type(value)
      errors.raise("%s: input %d must be a te tensor, not a %s", name, position, found)
    end
  end
  return tensors
end

---The output, such that a kernel that uses it checks on entry what could not be proved.
local function with_requirements(name, inputs, output, requirements)
  if #requirements == 0 then return output end
  for _, input in ipairs(inputs) do
    if rawequal(input, output) then output = operator.apply("copy", { input }) end
  end
  local nodes = output.requirements
  for _, required in ipairs(requirements) do
    nodes[#nodes + 1] = ir.make("Requirement",
      { condition = required.condition, message = name .. ": " .. required.message })
  end
  return output:with({ requirements = nodes })
end

---The function that applies an operator to te tensors.
---@param name string
---@return function
function topi.derive(name)
  local variadic = operator.get(name).variadic
  return function(...)
    local inputs, attrs = { ... }, nil
    if variadic then
      inputs, attrs = ...
      if type(inputs) ~= "table" then errors.raise("%s: give the inputs as one list", name) end
    elseif type(inputs[#inputs]) == "table" then
      attrs = table.remove(inputs)
    end
    local tensors = to_tensors(name, inputs)
    local output, requirements = operator.apply(name, tensors, attrs)
    local results = operator.results(output)
    for position, result in ipairs(results) do
      results[position] = with_requirements(name, tensors, result, requirements)
    end
    return table.unpack(results)
  end
end

for _, name in ipairs(operator.names()) do
  local family, member = name:match("^(.+)%.(.+)$")
  if family then
    topi[family] = topi[family] or {}
    topi[family][member] = topi.derive(name)
  else
    topi[name] = topi.derive(name)
  end
end

return topi
