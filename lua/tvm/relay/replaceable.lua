-- Make a fused graph's code independent of what training changes, so that other weights fit it.
--
--   before:  group(x, const(b))  group(y, const(b))     group(x) = x * full(0.25)
--   after:   group(x, const(b))  group(y, const(b'))    group(x, const(0.25)), of x * s
--
-- Small constants that happen to be equal have been merged, here or by the model's exporter, and
-- those of one element have gone into the code. An exponent stays there, as it picks the formula.

local graph = require("tvm.relay.graph")
local ir = require("tvm.ir")
local make = require("tvm.relay.make")
local nd = require("tvm.runtime.nd")
local signature = require("tvm.relay.signature")

---Biases and scales are smaller, and weights that layers really share are mostly larger.
local MOST_ELEMENTS_UNSHARED = 8192

local function is_float(value) return value.dtype:find("^b?float") ~= nil end

---The constant that a `full` of one element stands for.
local function constant_of(value)
  local known = signature.of(value)
  if not (known and known.op == "full" and is_float(value)) then return nil end
  for _, extent in ipairs(value.shape) do
    if extent ~= 1 then return nil end
  end
  return make.const(nd.full(value.shape, known.attrs.value, { dtype = value.dtype }))
end

---The group with a new param for each use of a literal, whose constants are added to `args`.
local function open_literals(group, args)
  local params = group.params
  local opened = graph.rewrite(group, function(value, operands)
    local known = signature.of(value)
    if not known then return nil end
    for position, operand in ipairs(operands) do
      local constant = not (known.op == "power" and position == 2) and constant_of(operand)
      if constant then
        operands[position] = make.var_of_type("input" .. (#params + 1), operand.type)
        params[#params + 1], args[#args + 1] = operands[position], constant
      end
    end
    return graph.with_args(value, operands)
  end)
  return #params > #group.params and opened:with({ params = params }) or group
end

---A rule for `graph.rewrite`.
---@param value tvm.Value
---@param args tvm.Value[]
---@return tvm.Value?
return function(value, args)
  if ir.kind(value) ~= "GraphCall" or ir.kind(value.op) ~= "Function" then return nil end
  for position, arg in ipairs(args) do
    if ir.kind(arg) == "Constant" and is_float(arg) and arg.data.size <= MOST_ELEMENTS_UNSHARED then
      args[position] = make.const(arg.data:copy())
    end
  end
  local group = open_literals(value.op, args)
  return value:with({ op = group, args = args })
end
