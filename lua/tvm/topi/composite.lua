-- Operators that are made of other operators.
--
-- Such an operator has `expand` in place of `compute`: it takes a tvm.Composer and then the inputs.
-- The same function serves te tensors and graph values. A graph holds only the parts, so that its
-- passes fold, pack and fuse them, and drop those whose results nobody uses.

local errors = require("tvm.runtime.errors")
local operator = require("tvm.topi.operator")
local shapes = require("tvm.topi.shapes")

---@class tvm.Composer
---@field apply fun(op: string, args: any[], attrs?: table): any, ...
local Composer = {}
Composer.__index = Composer

---@param shape tvm.Dim[]
---@param value number|tvm.Expr
---@param dtype string
---@return any
function Composer:full(shape, value, dtype)
  return self.apply("full", {}, { shape = shape, dtype = dtype, value = value })
end

---Call an operator. A number among the inputs takes the dtype of the last tensor.
---@param op string
---@param args any[]
---@param attrs? table
---@return any ...
function Composer:call(op, args, attrs)
  local inputs, dtype = {}, nil
  for _, arg in ipairs(args) do dtype = type(arg) ~= "number" and arg.dtype or dtype end
  for position, arg in ipairs(args) do
    inputs[position] = type(arg) == "number" and self:full({}, arg, dtype or "float32") or arg
  end
  return self.apply(op, inputs, attrs)
end

function Composer:add(a, b) return self:call("add", { a, b }) end
function Composer:subtract(a, b) return self:call("subtract", { a, b }) end
function Composer:multiply(a, b) return self:call("multiply", { a, b }) end
function Composer:divide(a, b) return self:call("divide", { a, b }) end
function Composer:transpose(x, axes) return self:call("transpose", { x }, { axes = axes }) end
function Composer:join(list, axis) return self:call("concatenate", list, { axis = axis }) end

function Composer:cast(x, dtype)
  return x.dtype == dtype and x or self:call("cast", { x }, { dtype = dtype })
end

---In `shape`, 0 means 0.
function Composer:reshape(x, shape)
  return self:call("reshape", { x }, { newshape = shape, allowzero = true })
end

---Of one axis, from `first` up to `stop`.
function Composer:slice(x, axis, first, stop)
  return self:call("strided_slice", { x }, { axes = { axis }, begin = { first }, stop = { stop } })
end

---One place on an axis, which goes away.
function Composer:pick(x, axis, place)
  return self:call("squeeze", { self:slice(x, axis, place, place + 1) }, { axis = axis })
end

---A vector, shaped so that it broadcasts along one axis of a tensor of some rank.
function Composer:along(vector, axis, rank)
  shapes.expect(vector, { false }, ("the vector for axis %s"):format(axis))
  local shape = { vector.shape[1] }
  for _ = shapes.position(axis, rank) + 1, rank do shape[#shape + 1] = 1 end
  return self:reshape(vector, shape)
end

local composite = {}

---@param apply fun(op: string, args: any[], attrs?: table): any, ...
---@return tvm.Composer
function composite.composer(apply) return setmetatable({ apply = apply }, Composer) end

---Makes te tensors, within an operator's compute.
composite.tensors = composite.composer(function(op, args, attrs)
  return table.unpack(operator.results((operator.apply(op, args, attrs))))
end)

---Define an operator that is made of others, for te tensors and graph values alike.
---@param name string
---@param definition tvm.OperatorDefinition With `expand`.
function composite.define(name, definition)
  definition.compute = function(...) return definition.expand(composite.tensors, ...) end
  operator.define(name, definition)
end

---Check the inputs of a composite operator, and make its parts with `apply`.
---@param op string
---@param args any[]
---@param attrs? table
---@param apply fun(op: string, args: any[], attrs?: table): any, ...
---@param source? string The name of the node, which the parts' errors start with.
---@return any ...
function composite.expand(op, args, attrs, apply, source)
  local ok, result = pcall(operator.apply, op, args, attrs, function(...)
    return operator.get(op).expand(composite.composer(apply), ...)
  end)
  if ok then return table.unpack(operator.results(result)) end
  local message = errors.message(result)
  local place = source and source ~= "" and ("node '%s': "):format(source) or ""
  local first, last = message:find(place, 1, true)
  if first then message = message:sub(1, first - 1) .. message:sub(last + 1) end
  errors.raise("%s%s", place, message)
end

return composite
