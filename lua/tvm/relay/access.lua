-- How an operator reads its inputs, worked out from the index expressions of its compute.
--
--   elementwise  out(i, j) = f(x(i, j))
--   broadcast    out(i, j) = f(x(i, j), y(j))          some input is stretched, as in NumPy
--   injective    out(i, j) = x(j, i + 1)               any other indices, and no reduction
--   reduction    out(i) = sum(x(i, k))                 in any of its stages
--   opaque       plain loops, a call of an outside function, or several results

local arith = require("tvm.arith")
local extents = require("tvm.relay.extents")
local ir = require("tvm.ir")
local shapes = require("tvm.topi.shapes")
local signature = require("tvm.relay.signature")
local tir = require("tvm.tir")

---@class tvm.Access
---@field class "elementwise"|"broadcast"|"injective"|"reduction"|"opaque"
---@field is_aligned boolean The class is elementwise or broadcast.
---@field is_pointwise? boolean Aligned, and commutes with any rearrangement of the elements.
---@field is_reshape? boolean The output is the first input's elements, in their order.

local access = { CLASSES = { "elementwise", "broadcast", "injective", "reduction", "opaque" } }

local COST = {}
for position, class in ipairs(access.CLASSES) do COST[class] = position end

local function costlier(a, b) return COST[a] > COST[b] and a or b end

local function class_of_read(read, stage)
  local from, to, axes = read.tensor.shape, stage.shape, stage.op.axis
  local skipped = #to - #from
  if skipped < 0 then return "injective" end
  local class = skipped == 0 and "elementwise" or "broadcast"
  for position, index in ipairs(read.indices) do
    local is_same = extents.equal(from[position], to[position + skipped])
    if from[position] == 1 and tir.constant_value(index) == 0 then
      if not is_same then class = "broadcast" end
    elseif not (is_same and rawequal(index, axes[position + skipped])) then
      return "injective"
    end
  end
  return class
end

---The class of a te graph, and its computed stages.
local function classify(output)
  local class, tensors, seen, stages = "elementwise", { output }, { [output] = true }, {}
  for _, tensor in ipairs(tensors) do
    local op = tensor.op
    if ir.kind(op) ~= "PlaceholderOp" then
      if ir.kind(op) ~= "ComputeOp" or #ir.collect(op.body, "Address") > 0 then
        return "opaque", stages
      end
      stages[#stages + 1] = tensor
      if #ir.collect(op.body, "Reduce") > 0 then class = "reduction" end
      for _, read in ipairs(ir.collect(op.body, "Read")) do
        class = costlier(class, class_of_read(read, tensor))
        if not seen[read.tensor] then tensors[#tensors + 1] = read.tensor end
        seen[read.tensor] = true
      end
    end
  end
  return class, stages
end

local function operands_of(node)
  local kind = ir.kind(node)
  if kind == "Read" or kind == "Var" or kind == "IntImm" or kind == "FloatImm" then return {} end
  if kind == "Text" then return {} end
  if kind == "Call" or kind == "Foreign" then return node.args end
  if kind == "Select" then return { node.condition, node.if_true, node.if_false } end
  if kind == "Bind" then return { node.value, node.body } end
  if kind == "Cast" then return { node.value } end
  return kind == "Not" and { node.a } or { node.a, node.b }
end

---Whether a stage uses one of its axes as a number, rather than only to read with.
local function depends_on_position(stage)
  local nodes, seen = { stage.op.body }, {}
  for _, node in ipairs(nodes) do
    if ir.kind(node) == "Var" and node.role == "spatial" then return true end
    for _, operand in ipairs(operands_of(node)) do
      if not seen[operand] then nodes[#nodes + 1] = operand end
      seen[operand] = true
    end
  end
  return false
end

-- A slice or a tile can happen to be aligned, but its attributes are tied to these very axes.
local function names_axes(attrs)
  for name, value in pairs(attrs) do
    -- A derivative holds the attributes of its operator.
    local is_list = type(value) == "table" and (name ~= "attrs" or names_axes(value))
    if name == "axis" or name == "layout" or is_list then return true end
  end
  return false
end

local function inputs_span_output(known)
  for position, extent in ipairs(known.shape) do
    local is_spanned = false
    for _, input in ipairs(known.inputs) do
      local own = position - (#known.shape - #input.shape)
      is_spanned = is_spanned or (own >= 1 and extents.equal(input.shape[own], extent))
    end
    if not is_spanned then return false end
  end
  return #known.inputs > 0
end

local function is_pointwise(known, stages)
  for _, stage in ipairs(stages) do
    if depends_on_position(stage) then return false end
  end
  return not names_axes(known.attrs) and inputs_span_output(known)
end

-- With open sizes, the divisions in these operators' indices can be beyond proof.
local RESHAPES = { reshape = true, ["nn.batch_flatten"] = true }

local function is_reshape(known)
  local input, op = known.inputs[1], known.output.op
  if RESHAPES[known.op] or rawequal(known.output, input) then return true end
  if ir.kind(op) ~= "ComputeOp" then return false end
  local read = op.body
  return ir.kind(read) == "Read"
    and rawequal(read.tensor, input)
    and extents.equal(shapes.product(input.shape), shapes.product(known.shape))
    and arith.equal(shapes.ravel(read.indices, input.shape), shapes.ravel(op.axis, known.shape))
end

local OPAQUE = { class = "opaque", is_aligned = false }
local by_signature = setmetatable({}, { __mode = "k" })

---@param value tvm.Value Anything but a call of an operator is opaque.
---@return tvm.Access
function access.of(value)
  local known = signature.of(value)
  if not known or #known.outputs > 1 then return OPAQUE end
  if not by_signature[known] then
    local class, stages = classify(known.output)
    local is_aligned = COST[class] <= COST.broadcast
    by_signature[known] = {
      class = class,
      is_aligned = is_aligned,
      is_pointwise = is_aligned and is_pointwise(known, stages),
      is_reshape = is_reshape(known),
    }
  end
  return by_signature[known]
end

return access
