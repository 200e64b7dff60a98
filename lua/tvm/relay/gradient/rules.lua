-- The table of written gradient rules, and those of the basic operators.
--
-- An operator needs a rule only if its compute has plain loops, or if other operators say it better
-- than the derived formula: they can use its result, and the graph's passes understand them.

local Reduction = require("tvm.topi.reduction")
local dtypes = require("tvm.topi.dtypes")
local extents = require("tvm.relay.extents")
local lists = require("tvm.runtime.lists")
local make = require("tvm.relay.make")
local operator = require("tvm.topi.operator")
local relay = require("tvm.relay")
local shapes = require("tvm.topi.shapes")
local tables = require("tvm.tables")

local rules = {
  ---@type table<string, fun(step: tvm.GradientStep): tvm.Gradients>
  by_name = {},
}

---@param shape tvm.Dim[]
---@param value number|tvm.Expr
---@param dtype string
---@return tvm.Value
function rules.full(shape, value, dtype)
  return make.call("full", {}, { shape = shape, dtype = dtype, value = value })
end

---@param x tvm.Value It does not become an argument.
---@return tvm.Value
function rules.zeros_like(x) return rules.full(x.shape, 0, x.dtype) end

---@param x tvm.Value
---@param shape tvm.Dim[]
---@return tvm.Value
function rules.reshape(x, shape)
  if extents.same_shape(x.shape, shape) then return x end
  return relay.reshape(x, { newshape = shape, allowzero = true })
end

---Undo a broadcast from `shape`, by summing.
---@param x tvm.Value
---@param shape tvm.Dim[]
---@return tvm.Value
function rules.collapse(x, shape)
  local axes, added = {}, #x.shape - #shape
  for position, dim in ipairs(x.shape) do
    local is_stretched = position <= added or shapes.is(shape[position - added], 1)
    if is_stretched and not shapes.is(dim, 1) then axes[#axes + 1] = position - 1 end
  end
  return rules.reshape(#axes > 0 and relay.sum(x, { axis = axes }) or x, shape)
end

---Write an operator's rule as a function for each input, of `(dy, y, attrs, inputs...)`.
---@param names string One or more.
---@param ... function|false
function rules.define(names, ...)
  local by_input = { ... }
  for name in names:gmatch("%S+") do
    rules.by_name[name] = function(step)
      local gradients = {}
      for position, rule in ipairs(by_input) do
        if rule and step.wanted[position] then
          gradients[position] =
            rule(step.heads[1], step.results[1], step.attrs, table.unpack(step.args))
        end
      end
      return gradients
    end
  end
end

---The gradients of an operator, through other operators that give the same results.
---@param step tvm.GradientStep
---@param same fun(attrs: table, ...: tvm.Value): tvm.Value, ...
---@return tvm.Gradients
function rules.through(step, same)
  local args, inputs, positions = lists.join(step.args), {}, {}
  for position, arg in ipairs(args) do
    if step.wanted[position] then
      args[position] = make.distinct(arg)
      inputs[#inputs + 1], positions[#positions + 1] = args[position], position
    end
  end
  local is_given = {}
  for _, arg in ipairs(args) do is_given[arg] = true end
  local found = step.backward({ same(step.attrs, table.unpack(args)) }, step.heads, inputs,
    function(value) return is_given[value] end)
  local gradients = {}
  for number, position in ipairs(positions) do gradients[position] = found[number] end
  return gradients
end

---Write an operator's rule as other operators that give the same results.
---@param name string
---@param same fun(attrs: table, ...: tvm.Value): tvm.Value, ...
function rules.define_as(name, same)
  rules.by_name[name] = function(step) return rules.through(step, same) end
end

---The gradients of a channels-first operator, in the layout that it will run in.
---@param step tvm.GradientStep
---@return tvm.Gradients
function rules.in_channels_last(step)
  local rank = #step.args[1].shape
  local to_last = lists.join({ 0 }, shapes.axes_from(2, rank), { 1 })
  local to_first = lists.join({ 0, rank - 1 }, shapes.axes_from(1, rank - 1))
  return rules.through(step, function(attrs, ...)
    local args = { ... }
    for position = 1, operator.get(step.op).inputs_in_layout or 1 do
      args[position] = relay.transpose(args[position], { axes = to_last })
    end
    local result = make.call(step.op, args, tables.with(attrs, { layout = "channels_last" }))
    return relay.transpose(result, { axes = to_first })
  end)
end

local define, collapse = rules.define, rules.collapse

local function to_first(dy, _, _, a) return collapse(dy, a.shape) end

define("copy identity", function(dy) return dy end)
define("negative", function(dy) return -dy end)
define("cast", function(dy, _, _, x) return dy:astype(x.dtype) end)
define("broadcast_to", to_first)
define("add", to_first, function(dy, _, _, _, b) return collapse(dy, b.shape) end)
define("subtract", to_first, function(dy, _, _, _, b) return -collapse(dy, b.shape) end)

define("multiply",
  function(dy, _, _, a, b) return collapse(dy * b, a.shape) end,
  function(dy, _, _, a, b) return collapse(dy * a, b.shape) end)

define("divide",
  function(dy, _, _, a, b) return collapse(dy / b, a.shape) end,
  function(dy, y, _, _, b) return -collapse(dy * y, b.shape) / b end)

define("where", false,
  function(dy, _, _, condition, a) return collapse(relay.where(condition, dy, 0), a.shape) end,
  function(dy, _, _, condition, _, b) return collapse(relay.where(condition, 0, dy), b.shape) end)

define("exp fast_exp", function(dy, y) return dy * y end)
define("tanh fast_tanh", function(dy, y) return dy * (1 - y * y) end)
define("sigmoid", function(dy, y) return dy * y * (1 - y) end)

define("reshape reshape_like squeeze expand_dims nn.batch_flatten",
  function(dy, _, _, x) return rules.reshape(dy, x.shape) end)

define("transpose", function(dy, _, attrs, x)
  local inverse = attrs.axes and {}
  for number, position in ipairs(attrs.axes and shapes.positions(attrs.axes, #x.shape) or {}) do
    inverse[position] = number - 1
  end
  return relay.transpose(dy, { axes = inverse })
end)

function rules.by_name.concatenate(step)
  local gradients, axis = {}, step.attrs.axis
  local begin = 0 ---@type tvm.Dim
  for position, arg in ipairs(step.args) do
    local part = { axis = axis, begin = begin, length = arg:dim(axis) }
    if step.wanted[position] then gradients[position] = relay.narrow(step.heads[1], part) end
    begin = begin + arg:dim(axis)
  end
  return gradients
end

---A reduction's result with the reduced axes back as extents of 1, and how many terms it has.
local function with_kept_axes(result, attrs, x)
  local reduction = Reduction.new(x.shape, attrs.axis, true)
  return rules.reshape(result, reduction.shape), reduction.count
end

define("sum", function(dy, _, attrs, x)
  return relay.broadcast_to(with_kept_axes(dy, attrs, x), { shape = x.shape })
end)

define("mean", function(dy, _, attrs, x)
  local kept, count = with_kept_axes(dy, attrs, x)
  local share = (kept:astype(dtypes.counting(x.dtype)) / count):astype(x.dtype)
  return relay.broadcast_to(share, { shape = x.shape })
end)

define("logsumexp", function(dy, y, attrs, x)
  return with_kept_axes(dy, attrs, x) * relay.exp(x - with_kept_axes(y, attrs, x))
end)

return rules
